"""What changes for `crystal_ae` when frames are added to those that it has labelled."""

from pathlib import Path

import numpy as np

from polyjax.crystal import SCHEMES, CrystalModel
from polyjax.crystal.counts import FrameCounts
from polyjax.crystal.frames import ChainFrames, FirstAndLast
from polyjax.crystal.labels import Labels
from polyjax.crystal.order import Phases
from polyjax.io import Trajectory
from polyjax.io.annotated import read_columns
from polyjax.results.streaming import Record
from polyjax.runtime.progress import track


def still_serves(trajectory: Trajectory, model: CrystalModel, done: int) -> bool:
    """False if the frames after the first `done` hold a phase that the model has not seen."""
    if model.only_phase is None:
        return True
    series = ChainFrames.prepare(FirstAndLast.of(trajectory), model.probe)
    newest_first = range(len(series) - 1, done - 1, -1)
    counts = series.measure(newest_first, lambda _, __, seen: np.asarray(seen.core_counts))
    unseen = "melt" if model.only_phase == "crystal" else "crystal"
    return not any(
        getattr(Phases.from_counts(each, series.n_analysed), unseen)
        for each in track(counts, "Checking phases", len(newest_first))
    )


def recount_survivors(last: Labels, records: list[Record], path: Path) -> list[Record]:
    """The first frames' records, with the labels in `path` counted against a new last frame."""
    at_end, field = np.stack(last.schemes) == 1, FrameCounts._fields.index("survivors")
    written = read_columns(path, SCHEMES)
    for record, columns in zip(track(records, "Counting survivors"), written, strict=False):
        crystalline = np.stack(list(columns.values())) == 1
        record["tally"][field] = (crystalline & at_end).sum(axis=1).tolist()
    return records
