"""Learning the local and the global map from snapshots, without labels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from polyjax.arguments import checked
from polyjax.defaults import defaults
from polyjax.errors import PolyjaxError, check_seed
from polyjax.io import Trajectory
from polyjax.io.reading import TrajectoryLike, as_trajectory
from polyjax.io.text import located
from polyjax.learn.umap import Umap, fit_umap
from polyjax.morphology.kernel import Environments, SearchStatus, describe_sites
from polyjax.morphology.lens import KernelInputs, Lens, run_on_device
from polyjax.morphology.model import Fetched, MorphologyModel, fetch_places
from polyjax.morphology.molecules import Molecules
from polyjax.neighbors.pairs import padded_rows
from polyjax.runtime.parallel import on_devices
from polyjax.runtime.progress import track
from polyjax.runtime.xla import in_float32
from polyjax.store.checkpoints import NO_CHECKPOINTS, Checkpoints

FEWEST_FRAMES = 8
"""For a global map."""
TRAINING_SITES: int = defaults("experiment/morphology")["training_sites"]

_MOST_TRAINING_SITES = 2_000_000
_MOST_KEPT_BYTES = 2**28
_RANGE_TAIL = 0.02  # a few lone sites form far islands, which must not set the size of a bin

_Item = tuple[int, KernelInputs]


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
    lens, kept = lens or Lens.for_frame(trajectory[0]), dict[int, Environments]()
    model = fit_local_map(trajectory, lens, training_sites, seed, NO_CHECKPOINTS, kept)
    if len(trajectory) < FEWEST_FRAMES:
        return model

    def pool(item: _Item, fetched: Fetched) -> np.ndarray:
        lens.checked_neighbors(fetched.places.status, item[1].r_cut)
        return np.asarray(fetched.places.histogram)

    histograms = on_devices(
        lambda item: fetch_places(model, item[1], kept.pop(item[0], None)),
        _inputs(trajectory, lens, list(range(len(trajectory)))),
        pool,
    )
    pooled = track(histograms, "Pooling sites", len(trajectory))
    return with_global_map(model, np.stack(list(pooled)), NO_CHECKPOINTS)


@in_float32
def fit_local_map(
    frames: Trajectory,
    lens: Lens,
    training_sites: int,
    seed: int,
    checkpoints: Checkpoints,
    kept: dict[int, Environments],
) -> MorphologyModel:
    """No histogram is computed twice, beyond those of the sample.

    Small frames are described whole and `kept` for placing, by their index. Of large ones, only
    the sampled sites are described.
    """
    if not 100 <= training_sites <= _MOST_TRAINING_SITES:
        raise PolyjaxError(
            f"training_sites is {training_sites}.", f"Give 100 to {_MOST_TRAINING_SITES:,}."
        )
    everything, quota = range(len(frames)), -(-training_sites // len(frames))
    pair_counts: dict[int, int] = {}

    def describe(item: _Item) -> tuple[np.ndarray, SearchStatus]:
        (index, inputs), size = item, len(item[1].table.members)
        rows = np.random.default_rng([seed, index]).permutation(inputs.n_sites)[:quota]
        is_kept = len(frames) * size * 12 * lens.bins**2 <= _MOST_KEPT_BYTES
        filler = np.full(padded_rows(len(rows)) - len(rows), size + 1)
        chosen = None if is_kept else np.append(rows, filler)

        def attempt(sent: KernelInputs, capacity: int) -> tuple[Any, int]:
            found = describe_sites(*sent, lens.bins, capacity, chosen)
            if is_kept:
                kept[index] = found
            histograms, status = jax.device_get((found.histograms, found.status))
            return (histograms[rows if is_kept else slice(len(rows))], status), int(status.n_pairs)

        return run_on_device(attempt, inputs, pair_counts)

    def check(item: _Item, found: tuple[np.ndarray, SearchStatus]) -> tuple[np.ndarray, float]:
        with located(frames.entries[item[0]].source.path):
            return found[0], lens.checked_neighbors(found[1], item[1].r_cut)

    def sample(indices: list[int]) -> Iterator[tuple[np.ndarray, float]]:
        return on_devices(describe, _inputs(frames, lens, indices), check)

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


def _inputs(frames: Trajectory, lens: Lens, indices: list[int]) -> Iterator[_Item]:
    molecules = None
    for index, frame in zip(indices, frames[indices], strict=True):
        with located(frames.entries[index].source.path):
            if lens.rule.beads_per_site > 1:
                molecules = Molecules.of(frame, molecules)
            inputs = lens.inputs(lens.rule.traced(frame, molecules))
        yield index, inputs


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
