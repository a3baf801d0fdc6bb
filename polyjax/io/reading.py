"""From what the user typed to a trajectory: find the files, and tell their formats."""

import glob
import logging
import os
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

from polyjax.errors import PolyjaxError
from polyjax.frame import Frame
from polyjax.io import text
from polyjax.io.hoomd_gsd import GsdFile
from polyjax.io.lammps_data import DataFile
from polyjax.io.lammps_dump import DumpFile
from polyjax.io.trajectory import Source, Trajectory

PathLike = str | os.PathLike[str]

_GSD_MAGIC = bytes.fromhex("df65df65df65df65")
_OTHER_FORMATS = {
    ".xyz": "XYZ",
    ".extxyz": "extended XYZ",
    ".dcd": "DCD",
    ".pdb": "PDB",
    ".psf": "PSF",
    ".bin": "binary LAMMPS",
    **dict.fromkeys((".gro", ".tpr", ".xtc", ".trr"), "GROMACS"),
}
_KNOWN_FORMATS = "polyjax reads LAMMPS text dumps and data files, plain or as .gz, and GSD."

_log = logging.getLogger(__name__)


def read(path: PathLike | Sequence[PathLike], topology: PathLike | None = None) -> Trajectory:
    """Open a trajectory without loading its frames.

    Args:
        path: A file, a glob (in natural order: 2 before 10), or a list of either.
        topology: A LAMMPS data or GSD file with the bonds, where the trajectory has none.
    """
    patterns = [path] if isinstance(path, str | os.PathLike) else path
    if not patterns:
        raise PolyjaxError("The list of files is empty.", "Give at least one.")
    sources = [_open(file) for pattern in patterns for file in _expand(pattern)]
    entries = [(source, index) for source in sources for index in range(len(source))]
    trajectory = Trajectory(entries, None if topology is None else _read_topology(topology))
    for note in trajectory.notes:
        _log.warning(note)
    return trajectory


def _read_topology(path: PathLike) -> Frame:
    frame = read(path)[0]
    if frame.bonds is None and frame.molecules is None:
        raise PolyjaxError(
            f"The topology {path} has no bonds.", "Give a LAMMPS data or GSD file that has them."
        )
    return frame


def _expand(pattern: PathLike) -> list[Path]:
    path = Path(pattern).expanduser()
    if path.is_dir():
        raise PolyjaxError(
            f"{path} is a folder.", f"Give a file, or a glob such as '{path}/*.lammpstrj'."
        )
    if path.exists():
        return [path]
    if matches := glob.glob(str(path), recursive=True):  # noqa: PTH207 (may be absolute)
        return [Path(match) for match in sorted(matches, key=_natural_order)]
    raise PolyjaxError(
        f"No file matches {path}.", f"Check the path; relative ones start from {Path.cwd()}."
    )


def _natural_order(name: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _open(path: Path) -> Source:
    try:
        source = _recognise(path)
    except (OSError, EOFError, zlib.error) as error:
        raise PolyjaxError(
            f"{path} cannot be read: {error}", "Check that it is complete and that you may read it."
        ) from None
    if len(source) == 0:
        raise PolyjaxError(f"{path} has no frames.", "Check that the simulation wrote any.")
    return source


def _recognise(path: Path) -> Source:
    with text.open_binary(path) as file:
        start = file.read(2**16)
    opening = "\n".join(text.decode(start).lower().splitlines())
    if not opening.strip():
        raise PolyjaxError(f"{path} is empty.", "Check that the simulation wrote to it.")
    if start.startswith(_GSD_MAGIC):
        return GsdFile(path)
    if re.search(r"^[ \t]*item:", opening, re.MULTILINE):
        return DumpFile(path)
    if re.search(r"^[ \t]*\d+[ \t]+atoms\b", opening, re.MULTILINE):
        return DataFile(path)
    if name := _OTHER_FORMATS.get(path.suffix.lower()):
        raise PolyjaxError(f"{path}: {name} files are not supported.", _KNOWN_FORMATS)
    raise PolyjaxError(
        f"{path} is in no known format; it starts with {start[:40]!r}.", _KNOWN_FORMATS
    )
