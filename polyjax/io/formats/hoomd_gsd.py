"""GSD files of the HOOMD schema."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int

from polyjax.errors import PolyjaxError
from polyjax.io import text
from polyjax.io.formats.columns import restricted_cell
from polyjax.io.formats.source import Source
from polyjax.runtime.disk import atomic
from polyjax.system.box import Box
from polyjax.system.chains import Bonds, bond_graph
from polyjax.system.frame import Frame, check_bead_count

TIME = "polyjax/time"

_PERIODIC = "polyjax/periodic"  # the schema has no place for open sides


class GsdFile(Source):
    """A GSD trajectory. Its particles get the ids 1, 2, 3, ..."""

    FORMAT = "GSD"
    ALWAYS_HAS_BOX = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._open() as snapshots, text.located(path):
            self.steps = list(_numbers(snapshots, "configuration/step"))
            self.has_steps = any(self.steps)
            self.records_sides = bool(self.steps) and snapshots.file.chunk_exists(
                0, f"log/{_PERIODIC}"
            )
            self.times = _times(snapshots.file)
            check_bead_count(max(_numbers(snapshots, "particles/N"), default=0))

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        with self._open() as snapshots:
            for index in indices:
                with text.located(f"{self.path}, frame {index}"):
                    frame = _convert(snapshots[index])
                yield replace(frame, time=self.times[index]) if self.times else frame

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import gsd.hoomd  # the rest of polyjax works without it

        try:
            with gsd.hoomd.open(self.path) as snapshots:
                yield snapshots
        except RuntimeError as error:
            raise PolyjaxError(
                f"{self.path} cannot be read as a HOOMD GSD file: {error}",
                "A newer gsd wrote it: pip install --upgrade gsd"
                if "schema version" in str(error)
                else "Unpack it if it is compressed, or else copy or write it again.",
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


def _times(file: Any) -> list[float | None]:
    """Of each frame of a simulation of polyjax."""
    if not (file.nframes and file.chunk_exists(0, name := f"log/{TIME}")):
        return []
    return [
        float(file.read_chunk(frame, name)[0]) if file.chunk_exists(frame, name) else None
        for frame in range(file.nframes)
    ]


def _convert(snapshot: Any) -> Frame:
    lx, ly, lz, xy, xz, yz = snapshot.configuration.box.astype(float)
    periodic = tuple(map(bool, snapshot.log.get(_PERIODIC, (1, 1, 1))))
    if lz == 0 or (
        snapshot.configuration.dimensions == 2 and not np.ptp(snapshot.particles.position[:, 2])
    ):
        lz, xz, yz, periodic = lz or 1.0, 0.0, 0.0, (*periodic[:2], False)
    matrix = restricted_cell(np.array([lx, ly, lz]), xy * ly, xz * lz, yz * lz)
    particles = snapshot.particles
    box = Box(matrix, -matrix.sum(axis=0) / 2, periodic)
    bonds = np.vstack([snapshot.bonds.group, snapshot.constraints.group])
    frame = Frame.from_arrays(particles.position, box, bonds)
    if frame.bonds is not None and 0 < snapshot.bonds.N < len(bonds):
        frame = replace(
            frame, bonds=_without_angles(frame.bonds, int(snapshot.bonds.N), len(frame))
        )
    names = np.array([*particles.types, "?"])  # some writers give type ids but no names
    return replace(
        frame,
        step=int(snapshot.configuration.step),
        types=names.take(particles.typeid, mode="clip"),
    )


def _without_angles(pairs: Bonds, n_bonds: int, n_beads: int) -> Int[np.ndarray, "kept 2"]:
    """Of bonds and then constraints, less the constraints that repeat a bond or fix an angle."""
    bonds, constraints = pairs[:n_bonds], pairs[n_bonds:]
    graph = bond_graph(bonds[:, 0], bonds[:, 1], n_beads)
    is_joined = (graph + graph @ graph)[constraints[:, 0], constraints[:, 1]]
    return np.vstack([bonds, constraints[~is_joined]])


def _open_to_write(path: Path, mode: str) -> Any:
    """Schema 1.4: gsd 5 would write 2.0, which gsd 3 and 4, and so most HOOMDs, refuse."""
    import gsd.fl
    import gsd.hoomd

    return gsd.hoomd.HOOMDTrajectory(gsd.fl.open(str(path), mode, "polyjax", "hoomd", [1, 4]))


def append_frame(path: Path, frame: Frame, columns: Mapping[str, np.ndarray] | None = None) -> None:
    """Add a frame to a file that is created if need be.

    `columns` go under `log/`: values per particle, or anything whose name has a folder of its own.
    """
    import gsd.hoomd

    cell = frame.box.upright
    (lx, _, _), (xy, ly, _), (xz, yz, lz) = cell
    fractions = frame.box.fractional(frame.positions - frame.box.origin)
    # Beads beyond an open face are moved in together, where wrapping would cut them apart.
    low, high = fractions.min(axis=0), fractions.max(axis=0)
    is_beyond = ((low < 0) | (high >= 1)) & ~np.array(frame.box.periodic)
    fractions -= is_beyond * (low + high - 1) / 2
    images = np.floor(fractions) * frame.box.periodic
    fractions -= images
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
        # For viewers. Two digits, so that gsd need not store it again for each frame.
        width = np.median(np.linalg.norm(frame.bond_vectors(frame.bonds[:1000]), axis=1))
        snapshot.particles.diameter = np.full(len(frame), float(f"{width:.2g}"))
    if not all(frame.box.periodic):
        snapshot.log[_PERIODIC] = np.array(frame.box.periodic, np.uint8)
    for name, values in (columns or {}).items():
        snapshot.log[name if "/" in name else f"particles/{name}"] = values
    with _open_to_write(path, "a") as snapshots:
        snapshots.append(snapshot)


def keep_frames(path: Path, count: int) -> None:
    """Drop what follows the first frames, which a kill may have left half written."""
    import gsd.hoomd

    if count == 0:
        path.unlink(missing_ok=True)
        return
    # GSD cannot be cut short in place.
    with atomic(path) as draft, gsd.hoomd.open(path) as old, _open_to_write(draft, "w") as new:
        new.extend(old[:count])
