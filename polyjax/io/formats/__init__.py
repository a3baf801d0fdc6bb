"""A module for each format. Here it is told from the content: users name files as they please."""

import math
import re
import zlib
from pathlib import Path

from polyjax.errors import PolyjaxError
from polyjax.io import text
from polyjax.io.formats.dcd import DcdFile
from polyjax.io.formats.gromacs import GroFile, XdrFile
from polyjax.io.formats.hoomd_gsd import GsdFile
from polyjax.io.formats.lammps_data import ATOM_COUNT, DataFile
from polyjax.io.formats.lammps_dump import DumpFile
from polyjax.io.formats.mdanalysis import open_psf
from polyjax.io.formats.pdb import PdbFile
from polyjax.io.formats.source import Source
from polyjax.io.formats.top import TopFile
from polyjax.io.formats.tpr import open_tpr
from polyjax.io.formats.xyz import XyzFile

_KNOWN_FORMATS = (
    "polyjax reads LAMMPS text dumps and data files, GSD, XYZ and TOP; and with MDAnalysis GRO, "
    "TPR, XTC, TRR, DCD, PDB and PSF. Text may be gzipped, or compressed as .bz2, .xz or .zst."
)


def open_source(path: Path, most_bytes: float = math.inf) -> Source:
    """With `most_bytes`, a text file is scanned only about that far, for its first frames."""
    try:
        source = _recognise(path, most_bytes)
    except (OSError, EOFError, zlib.error) as error:
        raise PolyjaxError(
            f"{path} cannot be read: {error}", "Check that it is complete and that you may read it."
        ) from None
    if len(source) == 0:
        raise PolyjaxError(f"{path} has no frames.", "Check that the simulation wrote any.")
    return source


def _recognise(path: Path, most_bytes: float) -> Source:
    with text.open_binary(path) as file:
        start = file.read(2**16)
    opening = "\n".join(text.decode(start).lower().splitlines())

    def has(pattern: str) -> bool:
        return bool(re.search(pattern, opening, re.MULTILINE))

    if not opening.strip():
        raise PolyjaxError(f"{path} is empty.", "Check that the simulation wrote to it.")
    if b"\0" in start[:16] and text.is_compressed(path):
        raise PolyjaxError(
            f"{path} is a compressed binary file.", "Unpack it first: only text is read so."
        )
    if start.startswith(bytes.fromhex("df65df65df65df65")):
        return GsdFile(path)
    if name := {1993: "TRR", 1995: "XTC", 2023: "XTC"}.get(int.from_bytes(start[:4])):
        return XdrFile(path, name)
    if b"CORD" in (start[4:8], start[8:12]) and b"\0" in start[:4]:
        return DcdFile(path)
    if start[8:15] == b"VERSION" and b"\0" in start[:4]:
        return open_tpr(path)
    if has(r"^[ \t]*item:"):
        return DumpFile(path, most_bytes)
    if has(r"\Apsf\b") and has("!ntitle|!natom"):
        return open_psf(path)
    if has(r"^[ \t]*\[\s*(defaults|atomtypes|moleculetype|system)\s*\]"):
        return TopFile(path)
    if has(r"\A.*\n[ \t]*\d+[ \t]*\n+[ \d]{4}\d.{15} *-?\d+\.\d+ *-?\d+\.\d"):
        text.check_line_ends(path, start)
        return GroFile(path, most_bytes)
    if ATOM_COUNT.search(opening) and (has(r"\b(xlo|avec)\b") or not has(r"\A\s*\d+[ \t]*$")):
        return DataFile(path)
    if has(r"\A(?:[ \t]*(?:#.*)?\n)*+[ \t]*\d+[ \t]*(#.*)?\n"):
        return XyzFile(path, most_bytes)
    if has(r"^(atom  |hetatm).{24}[ \d-]{4}\.\d{3}"):
        text.check_line_ends(path, start)
        return PdbFile(path)
    raise PolyjaxError(
        f"{path} is in no known format; it starts with {start[:40]!r}.", _KNOWN_FORMATS
    )
