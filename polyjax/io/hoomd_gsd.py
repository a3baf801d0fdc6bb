"""GSD files of the HOOMD schema."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from polyjax.box import Box
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame, check_bead_count
from polyjax.io import text
from polyjax.io.trajectory import Source
from polyjax.progress import atomic


class GsdFile(Source):
    """A GSD trajectory. Its particles get the ids 1, 2, 3, ..."""

    FORMAT = "GSD"
    ALWAYS_HAS_BOX = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._open() as snapshots, text.located(path):
            self.steps = list(_numbers(snapshots, "configuration/step"))
            check_bead_count(max(_numbers(snapshots, "particles/N"), default=0))

    def __len__(self) -> int:
        return len(self.steps)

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


def _numbers(snapshots: Any, name: str) -> list[int]:
    """Of each frame. What a frame leaves out is as in the first, or else 0."""
    numbers: list[int] = []
    for frame in range(len(snapshots)):
        is_stored = snapshots.file.chunk_exists(frame, name)
        numbers += (
            [int(snapshots.file.read_chunk(frame, name)[0])] if is_stored else numbers[:1] or [0]
        )
    return numbers


def _convert(snapshot: Any) -> Frame:
    lx, ly, lz, xy, xz, yz = snapshot.configuration.box.astype(float)
    matrix = text.restricted_cell(np.array([lx, ly, lz]), xy * ly, xz * lz, yz * lz)
    particles = snapshot.particles
    bonds = snapshot.bonds.group if snapshot.bonds.N else snapshot.constraints.group
    frame = Frame.from_arrays(particles.position, Box(matrix, -matrix.sum(axis=0) / 2), bonds)
    names = np.array([*particles.types, "?"])  # some writers give type ids but no names
    return replace(
        frame,
        step=int(snapshot.configuration.step),
        types=names.take(particles.typeid, mode="clip"),
    )


def append_frame(path: Path, frame: Frame, columns: Mapping[str, np.ndarray] | None = None) -> None:
    """Add a frame, with values per particle, to a file that is created if need be."""
    import gsd.hoomd

    cell = frame.box.upright
    (lx, _, _), (xy, ly, _), (xz, yz, lz) = cell
    images, fractions = np.divmod(frame.box.fractional(frame.positions - frame.box.origin), 1)
    names, type_ids = np.unique(frame.type_names, return_inverse=True)

    snapshot = gsd.hoomd.Frame()
    snapshot.configuration.step = frame.step
    snapshot.configuration.box = [lx, ly, lz, xy / ly, xz / lz, yz / lz]
    snapshot.particles.N = len(frame)
    snapshot.particles.position, snapshot.particles.image = (fractions - 0.5) @ cell, images
    snapshot.particles.types, snapshot.particles.typeid = names.tolist(), type_ids
    if frame.bonds is not None:
        snapshot.bonds.N, snapshot.bonds.types = len(frame.bonds), ["bond"]
        snapshot.bonds.group = frame.bonds
    for name, values in (columns or {}).items():
        snapshot.log[f"particles/{name}"] = values
    with gsd.hoomd.open(path, "a") as snapshots:
        snapshots.append(snapshot)


def keep_frames(path: Path, count: int) -> None:
    """Drop what follows the first frames, which a kill may have left half written."""
    import gsd.hoomd

    if count == 0:
        path.unlink(missing_ok=True)
        return
    # GSD cannot be cut short in place.
    with atomic(path) as draft, gsd.hoomd.open(path) as old, gsd.hoomd.open(draft, "w") as new:
        new.extend(old[:count])
