"""Writing and reading one labelled frame, as text and as GSD."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import polyjax
from benchmarks.systems import replica
from benchmarks.timing import Row, measure, require
from polyjax.io.annotated import FORMATS, open_annotated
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
