"""GROMACS, DCD, PDB and PSF files, and Universes, through the optional MDAnalysis.

MDAnalysis converts to ångström; GROMACS files are given back in their own nanometres.
"""

import io
import logging
import math
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from polyjax.box import Box
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame, check_bead_count
from polyjax.io import text
from polyjax.io.counted import CountedFile
from polyjax.io.trajectory import Named, Source

_ANGSTROMS_PER_NANOMETRE = 10


@contextmanager
def library(path: Path, module: str = "MDAnalysis") -> Iterator[Any]:
    if find_spec("MDAnalysis") is None:
        raise PolyjaxError(
            f"{path} is read with MDAnalysis, which is not installed.",
            "Install it: pip install MDAnalysis",
        )
    logging.getLogger("MDAnalysis.coordinates.AMBER").setLevel(logging.ERROR)  # noise on import
    try:
        with warnings.catch_warnings(action="ignore"):  # about masses and names, which are not used
            yield import_module(module)
    except PolyjaxError:
        raise
    except Exception as error:  # its parsers raise whatever they run into
        raise PolyjaxError(
            f"{path} cannot be read: {str(error)[:300]}", "Copy or write the file again."
        ) from None


def _bare_frame(
    positions: Float[np.ndarray, "beads 3"], cell: Float[np.ndarray, "3 3"] | None, step: int
) -> Frame:
    positions = positions.astype(float)
    box = Box.around(positions) if cell is None or not cell.any() else Box(cell.astype(float))
    return Frame(positions, box, np.arange(1, len(positions) + 1), step)


def _labels(atoms: Any) -> dict[str, Any]:
    """What a frame of these atoms holds besides positions."""
    row_of = np.full(len(atoms.universe.atoms), -1)
    row_of[atoms.ix] = np.arange(len(atoms))
    bonds = row_of[atoms.bonds.indices] if hasattr(atoms, "bonds") and len(atoms.bonds) else None
    names = atoms.names if hasattr(atoms, "names") else getattr(atoms, "types", None)
    return {
        "ids": atoms.ix.astype(np.int64) + 1,
        "types": None if names is None else names.astype(str),
        "molecules": 1 + getattr(atoms, "molnums", atoms.resindices).astype(np.int64),
        "bonds": None if bonds is None else bonds[(bonds >= 0).all(axis=1)],
    }


class UniverseSource(Source):
    """A Universe or a group of its atoms, in ångström."""

    FORMAT = "MDAnalysis Universe"

    def __init__(self, atoms: Any, angstroms_per_unit: float = 1) -> None:
        super().__init__(Path(str(atoms.universe.filename or "Universe")))
        self.unit = "Å" if angstroms_per_unit == 1 else "nm"
        self._atoms, self._scale = atoms.atoms.unique, angstroms_per_unit
        self._labels = _labels(self._atoms)
        self._frames = getattr(atoms.universe, "trajectory", None)
        self.has_positions = self._frames is not None

    def __len__(self) -> int:
        return 1 if self._frames is None else len(self._frames)

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        for index in indices:
            positions, cell, step = np.zeros((len(self._atoms), 3)), None, index
            if self._frames is not None:
                with library(self.path):
                    current = self._frames.ts.frame
                    snapshot = self._frames[index]
                    positions, cell = self._atoms.positions, snapshot.triclinic_dimensions
                    step = int(snapshot.data.get("step", index))
                    self._frames[current]  # the user's own Universe stays where it was
            cell = None if cell is None else cell / self._scale
            yield replace(_bare_frame(positions / self._scale, cell, step), **self._labels)

    def read_elements(self) -> Named | None:
        if self._labels["bonds"] is not None or not self.has_positions:
            return None
        (frame,) = self.read([0])
        symbols = getattr(self._atoms, "elements", frame.type_names).astype(str)
        return frame, np.where(symbols == "", frame.type_names, symbols)


def universe_of(path: Path, content: str, suffix: str) -> Any:
    with library(path) as mda:
        return mda.Universe(
            mda.lib.util.NamedStream(io.StringIO(content), f"text.{suffix}"), to_guess=()
        )


def open_tpr(path: Path) -> UniverseSource:
    with library(path) as mda:
        universe = mda.Universe(str(path), topology_format="TPR", format="TPR", to_guess=())
        source = UniverseSource(universe, _ANGSTROMS_PER_NANOMETRE)
    source.FORMAT, source.path = "TPR", path
    return source


def open_psf(path: Path) -> UniverseSource:
    with text.open_binary(path) as file:
        content = text.decode(file.read())
    universe = universe_of(path, content, "psf")
    if not hasattr(universe, "bonds") and re.search(r"[1-9]\d* +!NBOND", content):
        raise PolyjaxError(f"{path} ends within its bonds.", "Copy or write the file again.")
    source = UniverseSource(universe)
    source.FORMAT, source.path = "PSF", path
    return source


class GroFile(CountedFile):
    """Frame by frame, because MDAnalysis would read only the first."""

    FORMAT = "GRO"
    TITLE_FIRST = True
    ROWS_AFTER_ATOMS = 1

    def __init__(self, path: Path, most_bytes: float = math.inf) -> None:
        super().__init__(path, most_bytes)
        self.unit = "nm"

    def may_be_cut(self, last_rows: list[str]) -> bool:
        box = last_rows[-1].split()  # its numbers all have as many decimals
        return len(box) not in (3, 9) or text.may_be_cut(last_rows[-1], box, 1)

    def parse(self, lines: list[str], step: int, first_line: int) -> Frame:
        content = "\n".join([lines[0], *filter(str.strip, lines[1:]), ""])
        universe = universe_of(self.path, content, "gro")
        (frame,) = UniverseSource(universe, _ANGSTROMS_PER_NANOMETRE).read([0])
        return replace(frame, step=step)


class XdrFile(Source):
    """XTC or TRR, by the low-level readers: the usual ones write hidden files beside the data."""

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path)
        self.FORMAT, self.unit = name, "nm"
        with library(path), self._open() as file:
            check_bead_count(file.n_atoms)
            self._frames = list(range(len(file)))
            try:
                _read_xdr(file, self._frames[-1])
            except (OSError, StopIteration):
                self.note_incomplete("the last frame", "", len(self._frames) == 1)
                self._frames.pop()
            if name == "TRR":  # a frame may hold velocities or forces alone
                self._frames = [index for index in self._frames if _read_xdr(file, index).hasx]

    def __len__(self) -> int:
        return len(self._frames)

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        with self._open() as file:
            for index in indices:
                with library(self.path):
                    stored = _read_xdr(file, self._frames[index])
                yield _bare_frame(stored.x, stored.box, stored.step)

    def _open(self) -> Any:
        with library(self.path, "MDAnalysis.lib.formats.libmdaxdr") as xdr:
            return getattr(xdr, f"{self.FORMAT}File")(str(self.path))


def _read_xdr(file: Any, index: int) -> Any:
    file.seek(index)
    return file.read()


class DcdFile(Source):
    """It states no unit: LAMMPS writes its own, and most other programs ångström."""

    FORMAT = "DCD"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with library(path, "MDAnalysis.lib.formats.libdcd") as dcd, dcd.DCDFile(str(path)) as file:
            check_bead_count(file.header["natoms"])
            first, stride = file.header["istart"], file.header["nsavc"] or 1
            self.steps = [first + stride * index for index in range(len(file))]
            whole = file._header_size + file._firstframesize + (len(file) - 1) * file._framesize
        if path.stat().st_size > whole:
            self.note_incomplete("the last frame", "", not self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        with library(self.path, "MDAnalysis.coordinates.DCD") as dcd:
            reader = dcd.DCDReader(str(self.path))
        with reader:
            for index in indices:
                with library(self.path):
                    snapshot = reader[index]
                yield _bare_frame(
                    snapshot.positions, snapshot.triclinic_dimensions, self.steps[index] or 0
                )
