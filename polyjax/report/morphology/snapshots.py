"""What is kept of frames for the report's pictures, as the frames pass."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from matplotlib.colors import to_rgba_array
from scipy.spatial import KDTree

from polyjax.morphology.aggregates import Aggregates
from polyjax.morphology.analysis import PlacedFrame
from polyjax.morphology.domains.kinds import KINDS
from polyjax.morphology.kernel import GLOBAL_BINS
from polyjax.morphology.maps import Palette
from polyjax.morphology.model import MorphologyModel
from polyjax.report.page import FAINT
from polyjax.report.view import DISTINCT_COLORS, Cloud
from polyjax.system.frame import Frame

MOST_PORTRAITS = 12

_MOST_PORTRAYED = 50_000  # beads
_SITES_COMPARED = 5000
_MOST_HELD_BEADS = 4_000_000  # in all frames together, which take about 250 MB


class Portrait(NamedTuple):
    """One aggregate, made whole, and turned so that it is seen from its widest side."""

    kind: str
    chains: int
    confidence: float
    positions: Float[np.ndarray, "beads 3"]
    """To the right, upwards, and towards the viewer."""
    sticky: Bool[np.ndarray, " beads"]
    radius: float

    @classmethod
    def of(cls, aggregates: Aggregates, number: int, radius: float) -> "Portrait":
        rows = np.flatnonzero(aggregates.of_bead == number)
        thinning = max(len(rows) / _MOST_PORTRAYED, 1)
        rows = np.random.default_rng(0).permutation(rows)[:_MOST_PORTRAYED]
        box, positions = aggregates.box, aggregates.whole[rows]
        fractions = np.floor(box.fractional(positions - box.origin)) * aggregates.spans[number]
        positions = positions - fractions @ box.matrix  # what spans the box is shown within it
        positions -= positions.mean(axis=0)
        axes = np.linalg.eigh(positions.T @ positions).eigenvectors[:, ::-1]
        shape, chains = aggregates.shapes[number], int(aggregates.chains[number])
        drawn = positions @ axes, aggregates.sticky[rows], radius * thinning ** (1 / 3)
        return cls(shape.kind, chains, shape.confidence, *drawn)


class MorphologySnapshot(NamedTuple):
    """Bare sites, or the core beads: in their sites' colours on a map, or else by aggregate."""

    spheres: Frame
    colors: Float[np.ndarray, "spheres 3"]
    radius: float
    histograms: list[np.ndarray]
    """On a map: the three-body histogram where the frame's sites lie most densely on the local
    map, and then the frame's global one, in three slices each."""
    portraits: list[Portrait]
    """Of the largest aggregates."""
    cloud: Cloud
    cloud_labels: Int[np.ndarray, "_ 3"]
    """Whether a bead is sticky, its aggregate, and the index of that one's kind."""

    @classmethod
    def take(cls, measured: PlacedFrame, model: MorphologyModel | None) -> "MorphologySnapshot":
        frame, placed, aggregates, radius, *_ = measured
        rows, count, histograms = np.flatnonzero(aggregates.sticky), len(aggregates.shapes), []
        if placed is None or model is None:
            own, palette = aggregates.of_bead[rows], to_rgba_array([*DISTINCT_COLORS, FAINT])
            colors = palette[np.where(own < count, own % len(DISTINCT_COLORS), -1), :3]
        else:
            site, rule = np.arange(len(frame)), model.lens.rule
            if rule.beads_per_site > 1:
                site = frame.chains.by_row(rule.site_of(frame.chains), len(frame), -1)
            rows = rows[site[rows] >= 0]
            colors = Palette.of(model.local_map)(placed.local)[site[rows]]
            some = placed.local[:_SITES_COMPARED]
            densest = KDTree(some).query(some, [max(len(some) // 20, 1)])[0].argmin()
            typical = np.array(placed.view.histograms[densest]).reshape(3, model.lens.bins, -1)
            histograms = [*typical, *placed.histogram.reshape(3, GLOBAL_BINS, -1)]

        cloud = Cloud.of(frame, aggregates.of_bead >= 0, aggregates.sticky)
        own = aggregates.of_bead[cloud.rows]
        kinds = np.array([KINDS.index(each.kind) for each in aggregates.shapes] + [0])
        return cls(
            Frame.from_arrays(
                frame.positions[rows] if len(rows) else frame.positions[:1], frame.box
            ),
            colors if len(rows) else np.ones((1, 3)),
            radius,
            histograms,
            [Portrait.of(aggregates, n, radius) for n in range(min(count, MOST_PORTRAITS))],
            cloud,
            np.column_stack([aggregates.sticky[cloud.rows], own, kinds[own.clip(max=count)]]),
        )


class MorphologySnapshots:
    """Of as many frames as fit a small share of the memory: only the map tells which are drawn."""

    def __init__(self, model: MorphologyModel | None) -> None:
        self._model, self._taken, self._beads = model, dict[int, MorphologySnapshot](), 0

    def watch(self, index: int, placed: PlacedFrame) -> None:
        self._beads += len(placed.frame)
        if self._beads <= _MOST_HELD_BEADS:
            self._taken[index] = MorphologySnapshot.take(placed, self._model)

    def choose(
        self, indices: Sequence[int], measure: Callable[[Sequence[int]], Iterator[PlacedFrame]]
    ) -> dict[int, MorphologySnapshot]:
        """Those that were not kept are taken again."""
        missing = sorted({*indices} - {*self._taken})
        for index, placed in zip(missing, measure(missing), strict=True):
            self._taken[index] = MorphologySnapshot.take(placed, self._model)
        return {index: self._taken[index] for index in indices}
