"""What is kept of frames for the report's pictures, as the frames pass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from polyjax.io import Trajectory
from polyjax.morphology.lens import frame_scale
from polyjax.morphology.model import MorphologyModel, Placement
from polyjax.morphology.palette import Palette
from polyjax.morphology.sites import chains_if_any
from polyjax.system.frame import Frame

_SITE_RADIUS = 0.23  # of r_cut
_BEAD_RADIUS = 0.75
_SITES_COMPARED = 5000
_MOST_HELD_BEADS = 4_000_000  # in all frames together, which take about 250 MB


class Snapshot(NamedTuple):
    """Bare sites; or beads in their sites' colours, less any corona that would hide the cores."""

    spheres: Frame
    colors: Float[np.ndarray, "spheres 3"]
    radius: float
    typical_site: Float[np.ndarray, "3 bins bins"]
    """The three-body histogram where the frame's sites lie most densely on the local map."""
    pooled: Float[np.ndarray, "3 global_bins global_bins"]

    @classmethod
    def take(
        cls, frame: Frame, placed: Placement, model: MorphologyModel, sticky_type: str
    ) -> "Snapshot":
        colors, chains = Palette.of(model.local_map)(placed.local), chains_if_any(frame)
        positions, radius = frame.positions, _SITE_RADIUS * placed.view.r_cut
        if chains is not None:
            size, names = model.lens.rule.beads_per_site, frame.monomers
            colors = colors[chains.rows] if size == 1 else np.repeat(colors, size, axis=0)
            shown = np.ones(len(colors), bool)
            if names is not None and sticky_type in names[chains.rows]:
                shown = names[chains.rows] == sticky_type
            positions, colors = positions[chains.rows[shown]], colors[shown]
            radius = _BEAD_RADIUS * frame_scale(frame)

        some = placed.local[:_SITES_COMPARED]
        densest = KDTree(some).query(some, [max(len(some) // 20, 1)])[0].argmin()
        bins, side = model.lens.bins, round((len(placed.histogram) / 3) ** 0.5)
        typical = np.asarray(placed.view.histograms)[densest].reshape(3, bins, bins).copy()
        return cls(
            Frame.from_arrays(positions, frame.box),
            colors,
            radius,
            typical,
            placed.histogram.reshape(3, side, side),
        )


class Snapshots:
    """Of as many frames as fit a small share of the memory: only the map tells which are drawn."""

    def __init__(self, trajectory: Trajectory, model: MorphologyModel, sticky_type: str) -> None:
        self._trajectory, self._model, self._sticky_type = trajectory, model, sticky_type
        self._taken: dict[int, Snapshot] = {}
        self._beads = 0

    def watch(self, index: int, frame: Frame, placed: Placement) -> None:
        self._beads += len(frame)
        if self._beads <= _MOST_HELD_BEADS:
            self._take(index, frame, placed)

    def choose(self, indices: Sequence[int]) -> dict[int, Snapshot]:
        """Those that were not kept are placed again."""
        missing = [index for index in indices if index not in self._taken]
        for index, frame in zip(missing, self._trajectory[missing], strict=True):
            self._take(index, frame, self._model.place(frame))
        self._taken = {index: self._taken[index] for index in indices}
        self._beads = _MOST_HELD_BEADS  # no more are wanted
        return self._taken

    def _take(self, index: int, frame: Frame, placed: Placement) -> None:
        self._taken[index] = Snapshot.take(frame, placed, self._model, self._sticky_type)
