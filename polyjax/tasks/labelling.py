"""The pass of `crystal_ae` through all frames: label, write, tally, and keep nothing else."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

from polyjax.crystal import SCHEMES, CrystalModel, Labels
from polyjax.crystal.probe import Measurement
from polyjax.crystal.series import Series
from polyjax.crystal.tally import tally
from polyjax.io.annotated import open_annotated
from polyjax.progress import track


def label_all(
    series: Series,
    model: CrystalModel,
    compactness_radius: float,
    labels_path: Path,
    journal_path: Path,
) -> tuple[list[dict[str, Any]], int]:
    """Label the frames that the journal does not list yet.

    Returns:
        A record per frame, and the frame that this call started from.
    """
    records = _read_journal(journal_path) if labels_path.exists() else []
    start = len(records)
    ((_, _, last),) = model.label_frames(series, [len(series) - 1])
    frames = model.label_frames(series, range(start, len(series)))
    with (
        open_annotated(labels_path, records[-1]["mark"] if records else 0) as writer,
        journal_path.open("a" if records else "w") as journal,
    ):
        for frame, measurement, labels in track(frames, "Labelling frames", len(series), start):
            counts = tally(measurement, series.strands, labels, last, compactness_radius)
            record = {
                "mark": writer.append(series.with_molecules(frame), _columns(measurement, labels)),
                "step": frame.step,
                "specific_volume": frame.box.volume / len(frame),
                "tally": [values.tolist() for values in jax.device_get(counts)],
            }
            print(json.dumps(record), file=journal, flush=True)
            records.append(record)
    return records, start


def _read_journal(path: Path) -> list[dict[str, Any]]:
    """The complete lines; one that an interruption cut short is removed."""
    with path.open("ab+") as file:
        file.seek(0)
        lines = file.read().split(b"\n")[:-1]
        file.truncate(sum(len(line) + 1 for line in lines))
    return [json.loads(line) for line in lines]


def _columns(measurement: Measurement, labels: Labels) -> dict[str, np.ndarray]:
    labels, orientation, stem_length = jax.device_get(
        (labels, measurement.description.orientation, measurement.description.stem_length)
    )
    # Viewers choke on NaN, and the labels already tell which beads were not analysed.
    return {
        **dict(zip(SCHEMES, labels.schemes, strict=True)),
        "probability": np.nan_to_num(labels.probability.round(4), nan=-1),
        "latent0": np.nan_to_num(labels.latent[:, 0]),
        "latent1": np.nan_to_num(labels.latent[:, 1]),
        "orientation": np.nan_to_num(orientation, nan=-1),
        "stem": np.asarray(stem_length),
    }
