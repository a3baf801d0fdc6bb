"""Frames from the optional MDAnalysis, which reads the GROMACS, DCD, PDB and PSF formats.

MDAnalysis converts to ångström; GROMACS files are given back in their own nanometres.
"""

import io
import re
import sys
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

from polyjax.errors import PolyjaxError
from polyjax.io import text
from polyjax.io.formats.source import Named, Source
from polyjax.process import undisturbed
from polyjax.system.box import Box
from polyjax.system.frame import Frame

ANGSTROMS_PER_NANOMETRE = 10


@contextmanager
def library(path: Path, module: str = "MDAnalysis") -> Iterator[Any]:
    if find_spec("MDAnalysis") is None:
        raise PolyjaxError(
            f"{path} is read with MDAnalysis, which is not installed.",
            "Install it: pip install MDAnalysis",
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # about masses and names, which are not used
            if module not in sys.modules:
                with undisturbed("MDAnalysis.coordinates.AMBER"):  # noise on import
                    import_module(module)
            yield import_module(module)
    except PolyjaxError:
        raise
    except Exception as error:  # its parsers raise whatever they run into
        raise PolyjaxError(
            f"{path} cannot be read: {str(error)[:300]}", "Copy or write the file again."
        ) from None


def bare_frame(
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
    TIME_UNIT = "ps"

    def __init__(self, atoms: Any, angstroms_per_unit: float = 1) -> None:
        super().__init__(Path(str(atoms.universe.filename or "Universe")))
        self.unit = "Å" if angstroms_per_unit == 1 else "nm"
        self._atoms, self._scale = atoms.atoms.unique, angstroms_per_unit
        self.labels = _labels(self._atoms)
        self._frames = getattr(atoms.universe, "trajectory", None)
        self.has_steps = False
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
            frame = bare_frame(
                positions / self._scale, cell, self.steps[index] or 0 if self.steps else step
            )
            yield replace(frame, time=self.times[index] if self.times else None, **self.labels)

    def read_elements(self) -> Named | None:
        if self.labels["bonds"] is not None or not self.has_positions:
            return None
        (frame,) = self.read([0])
        symbols = getattr(self._atoms, "elements", frame.type_names).astype(str)
        return frame, np.where(symbols == "", frame.type_names, symbols)


def universe_of(path: Path, content: str, suffix: str) -> Any:
    with library(path) as mda:
        return mda.Universe(
            mda.lib.util.NamedStream(io.StringIO(content), f"text.{suffix}"), to_guess=()
        )


def open_psf(path: Path) -> UniverseSource:
    with text.open_binary(path) as file:
        content = text.decode(file.read())
    universe = universe_of(path, content, "psf")
    if not hasattr(universe, "bonds") and re.search(r"[1-9]\d* +!NBOND", content):
        raise PolyjaxError(f"{path} ends within its bonds.", "Copy or write the file again.")
    source = UniverseSource(universe)
    source.FORMAT, source.path = "PSF", path
    return source
