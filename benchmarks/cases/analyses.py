"""Both analyses from file to file, report included."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import polyjax
from benchmarks.cases.structure import MICELLES
from benchmarks.systems import replica
from benchmarks.timing import Row, measure, measure_peer, require
from polyjax import samples
from polyjax.cli import EXPERIMENTS
from polyjax.config import CrystalDataSettings, CrystalSettings, MorphologySettings
from polyjax.io.annotated import open_annotated
from polyjax.io.inputs import DataSettings
from polyjax.store.folder import read_summary

MODEL = Path(__file__).parents[2] / "tests" / "data" / "crystal_model_v1"
MAP = MODEL.with_name("morphology_model_v1")
FRAMES = [0, 5, 10, 14, 18, 22]
"""Of the sample, from the melt to the grown crystal."""

_TIMES = "seconds", "cpu_seconds", "host_seconds"


def _run(name: str, settings: Any, folder: Path | str) -> dict[str, Any]:
    EXPERIMENTS[name].run(settings, Path(folder, "results"))
    return read_summary(Path(folder, "results"))


@contextmanager
def _dump_of_copies(
    n_beads: int, frames: Sequence[int], run: Path = samples.PVA_TRAJECTORY
) -> Iterator[Path]:
    """A text dump of periodic copies of these frames of a sample."""
    sample = polyjax.read(run)
    with tempfile.TemporaryDirectory() as folder:
        with open_annotated(path := Path(folder, "run.lammpstrj")) as writer:
            for step, index in enumerate(frames):
                writer.append(replace(replica(sample[index], n_beads), step=step), {})
        yield path


def _measure_labelling(path: Path, repeats: int) -> Row:
    """With a stored model. The dump ends on the sample's last frame."""
    last = polyjax.read(samples.PVA_TRAJECTORY)[-1]
    expected = float(polyjax.load_model(MODEL).label(last).ae.mean())

    def check(summary: dict[str, Any]) -> None:
        found = summary["final_fraction"]["ae"]
        require(abs(found - expected) < 0.001, f"a frame has {expected}, and its copies {found}")

    data = CrystalDataSettings(str(path))
    settings = CrystalSettings(data=data, model=str(MODEL), overwrite=True)
    row = measure("polyjax", lambda: _run("crystal_ae", settings, path.parent), check, repeats)
    return row | {"stages": read_summary(path.with_name("results"))["seconds"]}


def crystal(n_beads: int, repeats: int) -> Iterator[Row]:
    """One more frame is the difference to a run with each frame thrice, and so the same report."""
    few = repeats if n_beads < 10**6 else (repeats + 1) // 2
    with _dump_of_copies(n_beads, FRAMES) as path:
        yield (ours := _measure_labelling(path, few))
        if not repeats:
            return
        with _dump_of_copies(n_beads, sorted(3 * FRAMES)) as thrice:
            longer = _measure_labelling(thrice, few)
        yield (frame := _one_more_frame(ours, longer, 2 * len(FRAMES)))

        def check(ordered: float) -> None:
            require(0 <= ordered < 0.5, f"templates of metals fit {ordered:.0%} of a polymer")

        with _dump_of_copies(n_beads, [FRAMES[len(FRAMES) // 2]]) as one:
            work = partial(_ovito_frame, one)
            yield measure_peer("OVITO: read, PTM, write a frame", "ovito", work, check, frame, few)


def _ovito_frame(path: Path) -> float:
    from ovito.io import export_file, import_file
    from ovito.modifiers import PolyhedralTemplateMatchingModifier

    pipeline = import_file(path)
    pipeline.modifiers.append(PolyhedralTemplateMatchingModifier())
    data = pipeline.compute()
    columns = ["Particle Identifier", "Molecule Identifier", "Particle Type", "Structure Type"]
    columns += [f"Position.{axis}" for axis in "XYZ"]
    export_file(data, path.with_name("ptm.dump"), "lammps/dump", columns=columns)
    return float(np.mean(data.particles["Structure Type"][...] > 0))


def long_crystal(n_frames: int, repeats: int) -> Iterator[Row]:
    """For its peak memory, which must not grow with the frames."""
    n_beads = 105_000 if n_frames >= 10 else 7000  # the quick size needs no weight
    frames = np.linspace(FRAMES[0], FRAMES[-1], n_frames).astype(int).tolist()
    with _dump_of_copies(n_beads, frames) as path:
        yield _measure_labelling(path, min(repeats, 1))


def morphology(n_frames: int, repeats: int) -> Iterator[Row]:
    """Fitting both maps to frames of the sample, and placing and measuring them."""
    paths = list(map(str, samples.COPOLYMER_RUNS))
    stride = len(polyjax.read(paths)) // n_frames
    settings = MorphologySettings(data=DataSettings(paths, frames=f"::{stride}"), overwrite=True)

    def check(summary: dict[str, Any]) -> None:
        require(summary["global_map"] and not summary["frames_outside"], summary["answer"])

    with tempfile.TemporaryDirectory() as folder:
        yield measure("polyjax", lambda: _run("morphology", settings, folder), check, repeats)


def large_morphology(n_beads: int, repeats: int) -> Iterator[Row]:
    """Two frames of copies of the sample's micelles, on a stored map, and then six."""

    def check(summary: dict[str, Any]) -> None:
        require("micelles" in summary["answer"], summary["answer"])

    def measured(frames: list[int]) -> Row:
        with _dump_of_copies(n_beads, frames, MICELLES) as path:
            data = DataSettings(str(path))
            settings = MorphologySettings(
                data=data, model=str(MAP), sticky_type="A", trajectories=True, overwrite=True
            )
            work = partial(_run, "morphology", settings, path.parent)
            row = measure("polyjax", work, check, min(repeats, 2))
            return row | {"stages": read_summary(path.with_name("results"))["seconds"]}

    yield (ours := measured([-2, -1]))
    if repeats:
        yield _one_more_frame(ours, measured([-2, -1] * 3), 4)


def _one_more_frame(short: Row, long: Row, frames: int) -> Row:
    more = {key: long[key] - short[key] for key in _TIMES}
    more["seconds_range"] = short["seconds_range"] + long["seconds_range"]
    return {key: round(each / frames, 5) for key, each in more.items()} | {
        "method": "one more frame"
    }
