"""What is kept of frames for the report's pictures, as the frames pass."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import KDTree

from polyjax.morphology.aggregates import Aggregates
from polyjax.morphology.analysis import PlacedFrame
from polyjax.morphology.kinds import KINDS
from polyjax.morphology.maps import Palette
from polyjax.morphology.model import MorphologyModel
from polyjax.morphology.sites import chains_if_any
from polyjax.report.view import Cloud
from polyjax.system.frame import Frame

MOST_PORTRAITS = 12

_MOST_PORTRAYED = 50_000  # beads
_SITE_RADIUS = 0.23  # of r_cut
_BEAD_RADIUS = 0.75
_SITES_COMPARED = 5000
_MOST_HELD_BEADS = 4_000_000  # in all frames together, which take about 250 MB


class Portrait(NamedTuple):
    """One aggregate, made whole, and turned so that it is seen from its widest side."""

    kind: str
    chains: int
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
        kind, chains = aggregates.shapes[number].kind, int(aggregates.chains[number])
        return cls(
            kind, chains, positions @ axes, aggregates.sticky[rows], radius * thinning ** (1 / 3)
        )


class MorphologySnapshot(NamedTuple):
    """Bare sites; or beads in their sites' colours, less any corona that would hide the cores."""

    spheres: Frame
    colors: Float[np.ndarray, "spheres 3"]
    radius: float
    typical_site: Float[np.ndarray, "3 bins bins"]
    """The three-body histogram where the frame's sites lie most densely on the local map."""
    pooled: Float[np.ndarray, "3 global_bins global_bins"]
    portraits: list[Portrait]
    """Of the largest aggregates."""
    cloud: Cloud
    cloud_labels: Int[np.ndarray, "_ 3"]
    """Whether a bead is sticky, its aggregate, and the index of that one's kind."""

    @classmethod
    def take(cls, measured: PlacedFrame, model: MorphologyModel) -> "MorphologySnapshot":
        frame, placed, aggregates, scale, _ = measured
        colors, chains = Palette.of(model.local_map)(placed.local), chains_if_any(frame)
        positions, radius = frame.positions, _SITE_RADIUS * placed.view.r_cut
        if chains is not None:
            rule, shown = model.lens.rule, aggregates.sticky[chains.rows]
            colors = colors[chains.rows if rule.beads_per_site == 1 else rule.site_of(chains)]
            shown |= not shown.any()
            positions, colors = positions[chains.rows[shown]], colors[shown]
            radius = _BEAD_RADIUS * scale

        some = placed.local[:_SITES_COMPARED]
        densest = KDTree(some).query(some, [max(len(some) // 20, 1)])[0].argmin()
        bins, side = model.lens.bins, round((len(placed.histogram) / 3) ** 0.5)
        typical = np.array(placed.view.histograms[densest]).reshape(3, bins, bins)
        cloud = Cloud.of(frame, aggregates.of_bead >= 0, aggregates.sticky)
        own = aggregates.of_bead[cloud.rows]
        kinds = np.array([KINDS.index(each) for each in aggregates.kinds])[own]
        return cls(
            Frame.from_arrays(positions, frame.box),
            colors,
            radius,
            typical,
            placed.histogram.reshape(3, side, side),
            [
                Portrait.of(aggregates, n, radius)
                for n in range(min(len(aggregates.shapes), MOST_PORTRAITS))
            ],
            cloud,
            np.column_stack([aggregates.sticky[cloud.rows], own, kinds]),
        )


class MorphologySnapshots:
    """Of as many frames as fit a small share of the memory: only the map tells which are drawn."""

    def __init__(self, model: MorphologyModel) -> None:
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
