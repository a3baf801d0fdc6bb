"""Which phases a trajectory holds, and which beads to train on.

The fingerprints stay on the device. The host draws the random numbers, and needs only counts.
"""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from polyjax.crystal.measurement import Measurement
from polyjax.crystal.method import Method
from polyjax.crystal.order import HISTOGRAM_EDGES, Phases, environment_order, quorum, shell_volumes
from polyjax.crystal.polymer import TRAINING_FRAMES, PolymerFrames
from polyjax.descriptors import Descriptor
from polyjax.io.trajectory import evenly_spaced
from polyjax.runtime.parallel import on_this_device
from polyjax.runtime.sorting import sort_with_rows
from polyjax.runtime.xla import AnyArray, wide_jit
from polyjax.store.checkpoints import Checkpoints
from polyjax.system.frame import Frame

_ORDER_CLASSES = 10
_MUCH_MORE = 1.25


class TrainingSample(NamedTuple):
    phases: Phases
    frames: list[int]
    """The frames that the sample comes from."""
    fingerprints: Float[Array, "rows size"]
    """In random order. There are `Method.beads` rows, of which the first `size` count."""
    size: int
    order_histogram: Int[np.ndarray, " bins"]
    """Of all beads in those frames."""
    core_counts: Int[np.ndarray, "2"]
    """The most beads surely of crystal, and of melt, in any frame that was looked at."""


class _FrameSample(NamedTuple):
    fingerprints: Float[AnyArray, "rows size"]
    size: Int[np.ndarray, ""]
    order_histogram: Int[np.ndarray, " bins"]
    core_counts: Int[np.ndarray, "2"]


def draw_sample(
    frames: PolymerFrames, method: Method, seed: int, checkpoints: Checkpoints, search: bool
) -> TrainingSample:
    """From evenly spaced frames. With `search`, a phase that they lack is sought in the others."""
    spaced = evenly_spaced(len(frames), TRAINING_FRAMES)
    samples = dict(_sample_frames(frames, spaced, method, seed, checkpoints, "Sampling frames"))

    def most() -> Int[np.ndarray, "2"]:
        return np.max([sample.core_counts for sample in samples.values()], axis=0)

    def phases() -> Phases:
        return Phases.from_counts(most(), frames.n_analysed)

    others = [index for index in range(len(frames)) if index not in samples]
    if search and others and not all(phases()):
        missing = phases().index(False)
        label = f"Looking for {Phases._fields[missing]}"
        found = _sample_frames(frames, others, method, seed, checkpoints, label, missing)
        index, best = max(found, key=lambda each: each[1].core_counts[missing])
        if len(best.fingerprints):
            samples[index] = best

    is_balanced = method.sampling == "balanced"
    chosen = sorted(samples) if is_balanced else _fewest_frames(samples, frames.n_analysed)
    pool = _stacked(on_this_device([samples[index].fingerprints for index in chosen]))
    rows = np.hstack(
        [n * method.beads + np.arange(int(samples[index].size)) for n, index in enumerate(chosen)]
    )
    random = np.random.default_rng([seed, len(frames)])
    fingerprints, size, _ = _choose(pool, random.permutation(rows), frames.probe.descriptor, method)
    if is_balanced:
        shuffled = np.resize(random.permutation(int(size)), method.beads)
        fingerprints = take_rows(fingerprints, jax.device_put(shuffled))
    histogram = np.sum([samples[index].order_histogram for index in chosen], axis=0)
    return TrainingSample(phases(), chosen, fingerprints, int(size), histogram, most())


def shows_more(frames: PolymerFrames, start: int, core_counts: list[int]) -> bool:
    """Whether the frames from `start` on hold much more of a phase than a model has seen."""
    new = [index for index in evenly_spaced(len(frames), TRAINING_FRAMES) if index >= start]
    enough = np.maximum(_MUCH_MORE * np.array(core_counts), quorum(frames.n_analysed))
    counts = frames.measure(new, lambda *measured: jax.device_get(measured[-1].core_counts))
    return any((each > enough).any() for each in counts)


@jax.jit
def take_rows(values: Array, rows: Int[Array, " rows"]) -> Array:
    return values[rows]


_stacked = jax.jit(jnp.vstack)


def _sample_frames(
    frames: PolymerFrames,
    indices: list[int],
    method: Method,
    seed: int,
    checkpoints: Checkpoints,
    label: str,
    wanted: int | None = None,
) -> Iterator[tuple[int, _FrameSample]]:
    """If a phase is `wanted`, frames without it keep no fingerprints."""

    def sample(
        index: int, frame: Frame, fingerprints: Array, measurement: Measurement
    ) -> _FrameSample:
        rows = np.random.default_rng([seed, index]).permutation(frames.analysed_rows)
        if method.sampling == "slice" and len(rows) > method.beads:
            height = frame.box.fractional(frame.positions[rows] - frame.box.origin)[:, 2]
            rows = rows[np.argsort((height - method.slice_start) % 1)]
        found = _FrameSample(
            *_choose(fingerprints, rows, frames.probe.descriptor, method),
            jax.device_get(measurement.core_counts),
        )
        if wanted is None or Phases.from_counts(found.core_counts, frames.n_analysed)[wanted]:
            return found
        return found._replace(fingerprints=np.empty((0, 0), np.float32))

    samples = checkpoints.remember_each(
        "beads", indices, lambda missing: frames.measure(missing, sample), label
    )
    return zip(indices, map(_FrameSample._make, samples), strict=True)


def _choose(
    fingerprints: Float[Array, "beads size"],
    rows: Int[np.ndarray, " _"],
    descriptor: Descriptor,
    method: Method,
) -> tuple[Float[Array, "rows size"], Int[np.ndarray, ""], Int[np.ndarray, " bins"]]:
    """The first of these rows, how many those are, and the histogram of the order of all."""
    padded = np.pad(rows, (0, len(fingerprints) - len(rows)), constant_values=-1)
    is_balanced = method.sampling == "balanced"
    wanted, volumes = jax.device_put((padded, shell_volumes(descriptor)))
    chosen, *counts = _first_rows(fingerprints, wanted, volumes, method.beads, is_balanced)
    size, histogram = jax.device_get(counts)
    return chosen, size, histogram


@wide_jit("total", "is_balanced")
def _first_rows(
    fingerprints: Float[Array, "beads size"],
    rows: Int[Array, " beads"],
    shell_volumes: Float[Array, " shells"],
    total: int,
    is_balanced: bool,
) -> tuple[Float[Array, "rows size"], Int[Array, ""], Int[Array, " bins"]]:
    """If balanced, of each class of order, so that a small nucleus counts as much as its melt."""
    order, n_classes = (
        environment_order(fingerprints, shell_volumes)[rows],
        _ORDER_CLASSES if is_balanced else 1,
    )
    classes = (order * n_classes).astype(int).clip(0, n_classes - 1)
    classes, places = sort_with_rows(jnp.where(rows < 0, n_classes, classes))
    starts = jnp.searchsorted(classes, jnp.arange(n_classes + 1))
    sizes = jnp.minimum(jnp.diff(starts), total // n_classes)
    shifts = jnp.repeat(starts[:-1] - (sizes.cumsum() - sizes), sizes, total_repeat_length=total)
    chosen = rows[places[jnp.where(jnp.arange(total) < sizes.sum(), jnp.arange(total) + shifts, 0)]]

    (low, high), n_bins = HISTOGRAM_EDGES[[0, -1]].tolist(), len(HISTOGRAM_EDGES) - 1
    bins = ((order - low) / (high - low) * n_bins).astype(int).clip(0, n_bins - 1)
    return (
        fingerprints[chosen],
        sizes.sum(),
        jnp.bincount(bins, (rows >= 0).astype(int), length=n_bins),
    )


def _fewest_frames(samples: dict[int, _FrameSample], n_beads: int) -> list[int]:
    """The last frame, as in the paper, unless others hold both phases much better."""
    counts = {index: samples[index].core_counts for index in sorted(samples)}
    if not all(Phases.from_counts(np.max(list(counts.values()), axis=0), n_beads)):
        return [max(counts)]
    best = max(count.min() for count in counts.values())
    if all(Phases.from_counts(np.array([best, best]), n_beads)):
        return [max(index for index, count in counts.items() if 2 * count.min() >= best)]
    return sorted(max(counts, key=lambda index: counts[index][phase]) for phase in (0, 1))
