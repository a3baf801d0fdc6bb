"""Both analyses from file to file, report included."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

import polyjax
from benchmarks.systems import replica
from benchmarks.timing import Row, beside, measure, require
from polyjax import samples
from polyjax.config import CrystalDataSettings, CrystalSettings, DataSettings, MorphologySettings
from polyjax.io.annotated import open_annotated
from polyjax.tasks import EXPERIMENTS
from polyjax.tasks.workspace import read_summary

MODEL = Path(__file__).parents[2] / "tests" / "data" / "crystal_model_v1"
FRAMES = [0, 5, 10, 14, 18, 22]
"""Of the sample, from the melt to the grown crystal."""


def _run(name: str, settings: Any, folder: str) -> dict[str, Any]:
    EXPERIMENTS[name].run(settings, Path(folder, "results"))
    return read_summary(Path(folder, "results"))


def crystal(n_beads: int, repeats: int) -> Iterator[Row]:
    """With a stored model, on a text dump of periodic copies of the sample."""
    sample = polyjax.read(samples.PVA_TRAJECTORY)[FRAMES]
    expected = float(polyjax.load_model(MODEL).label(sample[-1]).ae.mean())

    def check(summary: dict[str, Any]) -> None:
        found = summary["final_fraction"]["ae"]
        require(abs(found - expected) < 0.001, f"a frame has {expected}, and its copies {found}")

    with tempfile.TemporaryDirectory() as folder:
        with open_annotated(path := Path(folder, "run.lammpstrj")) as writer:
            for frame in sample:
                writer.append(replica(frame, n_beads), {})
        settings = CrystalSettings(
            data=CrystalDataSettings(str(path)), model=str(MODEL), overwrite=True
        )
        few = repeats if n_beads < 10**6 else (repeats + 1) // 2
        ours = measure("polyjax", lambda: _run("crystal_ae", settings, folder), check, few)
        yield ours | {"stages": read_summary(Path(folder, "results"))["seconds"]}

        def read_and_fingerprint() -> list[tuple[int, ...]]:
            return [
                jax.block_until_ready(polyjax.fingerprints(f)).shape for f in polyjax.read(path)
            ]

        def check_shapes(shapes: list[tuple[int, ...]]) -> None:
            require(
                shapes == [(n_beads, 17)] * len(FRAMES), f"the fingerprints have shapes {shapes}"
            )

        yield beside(
            measure("reading and fingerprints alone", read_and_fingerprint, check_shapes, few), ours
        )


def morphology(n_frames: int, repeats: int) -> Iterator[Row]:
    """Fitting both maps to frames of the sample, and placing and measuring them."""
    paths = list(map(str, samples.COPOLYMER_RUNS))
    stride = len(polyjax.read(paths)) // n_frames
    settings = MorphologySettings(data=DataSettings(paths, frames=f"::{stride}"), overwrite=True)

    def check(summary: dict[str, Any]) -> None:
        require(summary["global_map"] and not summary["frames_outside"], summary["answer"])

    with tempfile.TemporaryDirectory() as folder:
        yield measure("polyjax", lambda: _run("morphology", settings, folder), check, repeats)
