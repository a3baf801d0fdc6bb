"""Writing and reading one labelled frame, as text and as GSD; and reading dumps beside OVITO."""

import tempfile
from collections.abc import Iterator
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

import polyjax
from benchmarks.systems import replica
from benchmarks.timing import Row, measure, measure_peer, require
from polyjax.io.annotated import FORMATS, open_annotated
from polyjax.io.digits import format_rows
from polyjax.samples import PVA_TRAJECTORY


def compare(n_beads: int, repeats: int) -> Iterator[Row]:
    frame, random = replica(polyjax.read(PVA_TRAJECTORY)[-1], n_beads), np.random.default_rng(0)
    columns = {f"label{n}": random.integers(2, size=len(frame), dtype=np.int8) for n in range(7)}
    columns |= {f"value{n}": random.random(len(frame), np.float32) for n in range(4)}

    def write(path: Path, columns: dict[str, np.ndarray]) -> Path:
        with open_annotated(path) as writer:
            writer.append(frame, columns)
        return path

    def read(path: Path) -> polyjax.Frame:
        return polyjax.read(path)[0]

    def check(found: polyjax.Frame) -> None:
        moves = (found.positions - found.box.origin) - (frame.positions - frame.box.origin)
        require(np.abs(frame.box.minimum_image(moves)).max() < 1e-4, "the positions have changed")

    with tempfile.TemporaryDirectory() as folder:
        for suffix in FORMATS:
            path = Path(folder, f"frame.{suffix}")
            writing = partial(write, path, columns)
            yield measure(
                f"write labels, {suffix}", writing, lambda path: check(read(path)), repeats
            )
            reading = partial(read, write(path, {}))
            row = measure(f"open and read, {suffix}", reading, check, repeats)
            yield row | {"megabytes": round(path.stat().st_size / 1e6, 1)}
        for order, rows in (("sorted", np.arange), ("shuffled", random.permutation)):
            path = _dump(Path(folder, f"{order}.dump"), frame, rows(len(frame)))
            yield from _beside_ovito(order, path, frame, repeats)


def _dump(path: Path, frame: polyjax.Frame, rows: np.ndarray) -> Path:
    """Two frames, so that OVITO cannot answer from its memory of the last."""
    bounds = zip(frame.box.origin, frame.box.origin + np.diag(frame.box.matrix), strict=True)
    header = (
        f"ITEM: NUMBER OF ATOMS\n{len(frame)}\nITEM: BOX BOUNDS pp pp pp\n"
        + "".join(f"{low} {high}\n" for low, high in bounds)
        + "ITEM: ATOMS id mol type x y z\n"
    )
    columns = frame.ids, frame.molecules, frame.types, *frame.positions.T
    table = b"".join(format_rows([each[rows] for each in columns]))
    path.write_bytes(b"".join(f"ITEM: TIMESTEP\n{n}\n{header}".encode() + table for n in (0, 1)))
    return path


def _beside_ovito(order: str, path: Path, frame: polyjax.Frame, repeats: int) -> Iterator[Row]:
    """One more frame of a file that is open. Both give the beads in the order of their ids."""
    trajectory, indices = polyjax.read(path), cycle((0, 1))

    @cache
    def pipeline() -> Any:
        from ovito.io import import_file

        return import_file(str(path), sort_particles=True)

    def with_polyjax() -> np.ndarray:
        return trajectory[next(indices)].positions

    def with_ovito() -> np.ndarray:
        return np.asarray(pipeline().compute(next(indices)).particles.positions)

    def check(positions: np.ndarray) -> None:
        require(np.abs(positions - frame.positions).max() < 1e-4, "the positions have changed")

    yield (ours := measure(f"read a dump, ids {order}", with_polyjax, check, repeats))
    yield measure_peer(f"OVITO, ids {order}", "ovito", with_ovito, check, ours, repeats)
