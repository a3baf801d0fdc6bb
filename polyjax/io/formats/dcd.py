"""DCD files, by MDAnalysis's low-level reader: its usual one fails on LAMMPS's `write_dump`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from polyjax.io.formats.mdanalysis import bare_frame, library
from polyjax.io.formats.source import Source
from polyjax.system.frame import Frame, check_bead_count


class DcdFile(Source):
    """It states no unit: LAMMPS writes its own, and most other programs ångström."""

    FORMAT = "DCD"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with library(path), self._open() as file:
            check_bead_count(file.header["natoms"])
            first, stride = file.header["istart"] % 2**32, file.header["nsavc"] or 1
            self.steps = [first + stride * index for index in range(len(file))]
            self.has_steps = first > 1 or stride > 1  # converters count the frames
            self._has_cell = bool(file.header["is_periodic"])
            whole = file._header_size + file._firstframesize + (len(file) - 1) * file._framesize
        if path.stat().st_size > whole:
            self.note_incomplete("the last frame", "", not self.steps)

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        with self._open() as file:
            for index in indices:
                with library(self.path, "MDAnalysis.lib.mdamath") as geometry:
                    file.seek(index)
                    stored = file.read()
                    cell = _cell(np.array(stored.unitcell), geometry) if self._has_cell else None
                yield bare_frame(stored.xyz, cell, self.steps[index] or 0)

    def _open(self) -> Any:
        with library(self.path, "MDAnalysis.lib.formats.libdcd") as dcd:
            return dcd.DCDFile(str(self.path))


def _cell(stored: Float[np.ndarray, "6"], geometry: Any) -> Float[np.ndarray, "3 3"]:
    """Sides with cosines (LAMMPS, NAMD), sides with degrees, or a symmetric matrix (CHARMM)."""
    sides, angles = stored[[0, 2, 5]], stored[[4, 3, 1]]
    if (np.abs(angles) <= 1).all():
        angles = 90 - np.degrees(np.arcsin(angles))
    elif (stored < 0).any() or (angles > 180).any():
        sides, angles = np.split(
            geometry.triclinic_box(*stored[[[0, 1, 3], [1, 2, 4], [3, 4, 5]]]), 2
        )
    return geometry.triclinic_vectors(np.append(sides, angles))
