"""Learning the local and the global map from snapshots, without labels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from polyjax.arguments import checked
from polyjax.defaults import defaults
from polyjax.errors import PolyjaxError, check_seed
from polyjax.io import Trajectory
from polyjax.io.reading import TrajectoryLike, as_trajectory
from polyjax.io.text import located
from polyjax.learn.umap import Umap, fit_umap
from polyjax.morphology.lens import Lens
from polyjax.morphology.model import MorphologyModel
from polyjax.runtime.parallel import on_devices
from polyjax.runtime.progress import track
from polyjax.runtime.xla import in_float32
from polyjax.store.checkpoints import NO_CHECKPOINTS, Checkpoints
from polyjax.system.frame import Frame

FEWEST_FRAMES = 8
"""For a global map."""
TRAINING_SITES: int = defaults("experiment/morphology")["training_sites"]

_MOST_TRAINING_SITES = 2_000_000
_RANGE_TAIL = 0.02  # a few lone sites form far islands, which must not set the size of a bin


@checked
def fit_morphology(
    frames: TrajectoryLike,
    lens: Lens | None = None,
    training_sites: int = TRAINING_SITES,
    seed: int = 0,
) -> MorphologyModel:
    """Fit the local and the global map of Statt, Kleeblatt and Reinhart.

    Args:
        frames: A trajectory, a path, or a list of frames, which may differ in size. With fewer
            than 8 different ones, the model has only a local map.
        lens: The sites and their descriptor; by default `Lens.for_frame` of the first frame.
        training_sites: The local map is fitted on about this many, equally many from each frame.
        seed: Of all randomness.

    Returns:
        The model, whose `place` takes any frame.

    >>> from polyjax import read, samples
    >>> frames = read(samples.COPOLYMER_RUNS)
    >>> model = fit_morphology(frames[::2], training_sites=3000)
    >>> model.place(frames[-1]).coordinates.shape
    (2,)
    """
    check_seed(seed)
    trajectory = as_trajectory(frames).holding([0])
    model = fit_local_map(
        trajectory, lens or Lens.for_frame(trajectory[0]), training_sites, seed, NO_CHECKPOINTS
    )
    if len(trajectory) < FEWEST_FRAMES:
        return model
    pooled = track(
        on_devices(lambda frame: model.place(frame).histogram, trajectory),
        "Pooling sites",
        len(trajectory),
    )
    return with_global_map(model, np.stack(list(pooled)), NO_CHECKPOINTS)


@in_float32
def fit_local_map(
    frames: Trajectory, lens: Lens, training_sites: int, seed: int, checkpoints: Checkpoints
) -> MorphologyModel:
    if not 100 <= training_sites <= _MOST_TRAINING_SITES:
        raise PolyjaxError(
            f"training_sites is {training_sites}.", f"Give 100 to {_MOST_TRAINING_SITES:,}."
        )
    everything, files = range(len(frames)), frames.files

    def sample_frame(numbered: tuple[int, Frame]) -> tuple[np.ndarray, float]:
        with located(files[numbered[0]]):
            view = lens.look(numbered[1])
        rows = np.random.default_rng([seed, numbered[0]]).permutation(len(view.sites))
        rows = rows[: -(-training_sites // len(frames))]
        return np.asarray(view.histograms)[rows], view.mean_neighbors

    def sample(indices: list[int]) -> Iterator[tuple[np.ndarray, float]]:
        return on_devices(sample_frame, zip(indices, frames[indices], strict=True))

    samples, crowding = zip(
        *checkpoints.remember_each("sample", everything, sample, "Sampling sites"), strict=True
    )
    lens.check_not_empty(float(np.max(crowding)))
    local_map = _fit_map("local", np.vstack(samples), 3, 10, 0.0, seed, checkpoints)
    return MorphologyModel(
        lens,
        local_map,
        np.quantile(local_map.embedding, [_RANGE_TAIL, 1 - _RANGE_TAIL], axis=0),
        global_map=None,
        training={"seed": seed, "frames": len(frames), "sites": len(local_map.rows)},
    )


@in_float32
def with_global_map(
    model: MorphologyModel, histograms: Float[np.ndarray, "frames size"], checkpoints: Checkpoints
) -> MorphologyModel:
    """Fitted to the global histograms of the training frames, if enough of them differ."""
    if len(histograms) < FEWEST_FRAMES:
        return model
    global_map = _fit_map("global", histograms, 2, 16, 1.0, model.training["seed"], checkpoints)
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
