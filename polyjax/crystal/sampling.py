"""A first look through a trajectory: which phases it holds, and which beads to train on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from polyjax.crystal.frames import ChainFrames
from polyjax.crystal.measurement import Measurement
from polyjax.crystal.method import Method
from polyjax.crystal.order import HISTOGRAM_EDGES, Phases, environment_order
from polyjax.runtime.progress import Checkpoints
from polyjax.system.frame import Frame

_FRAMES = 8
_ORDER_CLASSES = 10


class TrainingSample(NamedTuple):
    phases: Phases
    frames: list[int]
    """The frames that the sample comes from."""
    sample: Float[np.ndarray, "rows size"]
    """Fingerprints, in random order."""
    order_histogram: Int[np.ndarray, " bins"]
    """Of all beads in those frames."""


class _FrameSample(NamedTuple):
    """What is kept of one frame."""

    core_counts: Int[np.ndarray, "2"]
    sample: Float[np.ndarray, "rows size"]
    order_histogram: Int[np.ndarray, " bins"]


def survey(
    series: ChainFrames, method: Method, seed: int, checkpoints: Checkpoints
) -> TrainingSample:
    """Look at evenly spaced frames and, while a phase is missing, at all the others."""
    spaced = np.unique(np.linspace(0, len(series) - 1, _FRAMES).round().astype(int)).tolist()
    glances = dict(_glances(series, spaced, method, seed, checkpoints, "Sampling frames"))

    def phases() -> Phases:
        most = np.max([glance.core_counts for glance in glances.values()], axis=0)
        return Phases.from_counts(most, series.n_analysed)

    others = [index for index in range(len(series)) if index not in glances]
    if others and not all(phases()):
        missing = phases().index(False)
        label = f"Looking for {Phases._fields[missing]}"
        best = None
        for index, glance in _glances(series, others, method, seed, checkpoints, label, missing):
            if best is None or glance.core_counts[missing] > best[1].core_counts[missing]:
                best = index, glance
        if best is not None and len(best[1].sample):
            glances[best[0]] = best[1]

    frames = sorted(glances) if method.sampling == "balanced" else _fewest_frames(glances, series)
    pool = np.vstack([glances[index].sample for index in frames])
    random = np.random.default_rng([seed, len(series)])
    pool = random.permutation(pool)
    if method.sampling == "balanced":
        order = environment_order(pool, series.probe.descriptor)
        pool = pool[random.permutation(_balanced(order, method.beads))]
    histogram = np.sum([glances[index].order_histogram for index in frames], axis=0)
    return TrainingSample(phases(), frames, pool[: method.beads], histogram)


def _glances(
    series: ChainFrames,
    indices: list[int],
    method: Method,
    seed: int,
    checkpoints: Checkpoints,
    label: str,
    wanted: int | None = None,
) -> Iterator[tuple[int, _FrameSample]]:
    """Glance at frames. If a phase is `wanted`, those without it keep no sample."""

    def glance_at(index: int, frame: Frame, measurement: Measurement) -> _FrameSample:
        glance = _glance(frame, measurement, series, method, np.random.default_rng([seed, index]))
        phases = Phases.from_counts(glance.core_counts, series.n_analysed)
        is_wanted = wanted is None or phases[wanted]
        return glance if is_wanted else glance._replace(sample=glance.sample[:0])

    glances = checkpoints.remember_each(
        "survey", indices, lambda missing: series.measure(missing, glance_at), label
    )
    return zip(indices, map(_FrameSample._make, glances), strict=True)


def _glance(
    frame: Frame,
    measurement: Measurement,
    series: ChainFrames,
    method: Method,
    random: np.random.Generator,
) -> _FrameSample:
    fingerprints = np.asarray(measurement.description.fingerprint)
    order = environment_order(fingerprints, series.probe.descriptor)
    rows = random.permutation(np.flatnonzero(measurement.description.analysed))
    histogram, _ = np.histogram(order[rows].clip(-0.5, 1), HISTOGRAM_EDGES)
    if method.sampling == "balanced":
        rows = rows[_balanced(order[rows], method.beads)]
    elif method.sampling == "slice" and len(rows) > method.beads:
        height = frame.box.fractional(frame.positions[rows] - frame.box.origin)[:, 2]
        rows = rows[np.argsort((height - method.slice_start) % 1)]
    return _FrameSample(
        np.asarray(measurement.core_counts), fingerprints[rows[: method.beads]], histogram
    )


def _balanced(order: Float[np.ndarray, " rows"], total: int) -> Int[np.ndarray, " chosen"]:
    """The first rows of each class of order, so that a small nucleus counts as much as its melt."""
    classes = (order * _ORDER_CLASSES).astype(int).clip(0, _ORDER_CLASSES - 1)
    quota = total // _ORDER_CLASSES
    return np.hstack([np.flatnonzero(classes == c)[:quota] for c in range(_ORDER_CLASSES)])


def _fewest_frames(glances: dict[int, _FrameSample], series: ChainFrames) -> list[int]:
    """The last frame, as in the paper, unless others hold both phases much better."""
    counts = {index: glances[index].core_counts for index in sorted(glances)}
    most = np.max(list(counts.values()), axis=0)
    if not all(Phases.from_counts(most, series.n_analysed)):
        return [max(counts)]
    best = max(count.min() for count in counts.values())
    if all(Phases.from_counts(np.array([best, best]), series.n_analysed)):
        return [max(index for index, count in counts.items() if 2 * count.min() >= best)]
    return sorted(max(counts, key=lambda index: counts[index][phase]) for phase in (0, 1))
