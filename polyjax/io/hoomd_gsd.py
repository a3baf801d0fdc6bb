"""GSD files of the HOOMD schema."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from polyjax.box import Box
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame
from polyjax.io import text
from polyjax.io.trajectory import Source


class GsdFile(Source):
    """A GSD trajectory. Its particles get the ids 1, 2, 3, ..."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._open() as snapshots:
            self._length = len(snapshots)

    def __len__(self) -> int:
        return self._length

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        with self._open() as snapshots:
            for index in indices:
                with text.located(f"{self.path}, frame {index}"):
                    frame = _convert(snapshots[index])
                yield frame

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import gsd.hoomd  # the rest of polyjax works without it

        try:
            with gsd.hoomd.open(self.path) as snapshots:
                yield snapshots
        except RuntimeError as error:
            raise PolyjaxError(
                f"{self.path} cannot be read as a HOOMD GSD file: {error}",
                "Unpack it if it is compressed, or else copy or write it again.",
            ) from None


def _convert(snapshot: Any) -> Frame:
    lx, ly, lz, xy, xz, yz = snapshot.configuration.box.astype(float)
    matrix = text.restricted_cell(np.array([lx, ly, lz]), xy * ly, xz * lz, yz * lz)
    particles = snapshot.particles
    frame = Frame.from_arrays(
        particles.position, Box(matrix, -matrix.sum(axis=0) / 2), snapshot.bonds.group
    )
    names = np.array([*particles.types, "?"])  # some writers give type ids but no names
    return replace(
        frame,
        step=int(snapshot.configuration.step),
        types=names.take(particles.typeid, mode="clip"),
    )
