"""Learning the local and the global map from snapshots, without labels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.io.trajectory import Frames, pick
from polyjax.learn.umap import Umap, fit_umap
from polyjax.morphology.lens import Lens
from polyjax.morphology.model import MorphologyModel
from polyjax.runtime.parallel import on_devices
from polyjax.runtime.progress import NO_CHECKPOINTS, Checkpoints
from polyjax.runtime.xla import in_float32
from polyjax.system.frame import Frame

FEWEST_FRAMES = 8
"""For a global map."""
TRAINING_SITES = 20_000

_MOST_TRAINING_SITES = 2_000_000
_RANGE_TAIL = 0.02  # a few lone sites form far islands, which must not set the size of a bin


@in_float32
def fit_morphology(
    frames: Frames,
    lens: Lens | None = None,
    training_sites: int = TRAINING_SITES,
    seed: int = 0,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> MorphologyModel:
    """Fit both maps to a trajectory or a list of frames, which may differ in size.

    Args:
        lens: How to see a frame; by default `Lens.for_frame(frames[0])`.
        training_sites: The local map is fitted on about this many, equally many from each frame.
    """
    if len(frames) == 0:
        raise PolyjaxError("There are no frames to fit on.", "Give at least one.")
    if not 100 <= training_sites <= _MOST_TRAINING_SITES:
        raise PolyjaxError(
            f"training_sites is {training_sites}.", f"Give 100 to {_MOST_TRAINING_SITES:,}."
        )
    chosen_lens = lens or Lens.for_frame(frames[0])
    everything = range(len(frames))

    def sample_frame(numbered: tuple[int, Frame]) -> tuple[np.ndarray, float]:
        view = chosen_lens.look(numbered[1])
        rows = np.random.default_rng([seed, numbered[0]]).permutation(len(view.sites))
        rows = rows[: -(-training_sites // len(frames))]
        return np.asarray(view.histograms)[rows], view.mean_neighbors

    def sample(indices: list[int]) -> Iterator[tuple[np.ndarray, float]]:
        return on_devices(sample_frame, zip(indices, pick(frames, indices), strict=True))

    samples, crowding = zip(
        *checkpoints.remember_each("sample", everything, sample, "Sampling sites"), strict=True
    )
    chosen_lens.check_not_empty(float(np.max(crowding)))
    local_map = _fit_map("local", np.vstack(samples), 3, 10, 0.0, seed, checkpoints)
    model = MorphologyModel(
        chosen_lens,
        local_map,
        np.quantile(local_map.embedding, [_RANGE_TAIL, 1 - _RANGE_TAIL], axis=0),
        global_map=None,
        training={"seed": seed, "frames": len(frames), "sites": len(local_map.rows)},
    )
    if len(frames) < FEWEST_FRAMES:
        return model

    def pool(indices: list[int]) -> Iterator[list[np.ndarray]]:
        return on_devices(lambda frame: [model.place(frame).histogram], pick(frames, indices))

    histograms = np.vstack(
        list(checkpoints.remember_each("pooled", everything, pool, "Pooling sites"))
    )
    global_map = _fit_map("global", histograms, 2, 16, 1.0, seed, checkpoints)
    return replace(model, global_map=global_map if len(global_map.rows) >= FEWEST_FRAMES else None)


def _fit_map(
    name: str,
    rows: np.ndarray,
    dimensions: int,
    n_neighbors: int,
    min_dist: float,
    seed: int,
    checkpoints: Checkpoints,
) -> Umap:
    (arrays,) = checkpoints.remember_each(
        name,
        [0],
        lambda once: (fit_umap(rows, dimensions, n_neighbors, min_dist, seed) for _ in once),
        f"Fitting {name} map",
    )
    return Umap(*arrays)
