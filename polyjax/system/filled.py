"""The part of the box that the polymer fills: all of it, or a film, a fibre or droplets."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import gaussian_filter

from polyjax.system.box import Box
from polyjax.system.chains import Chains
from polyjax.system.frame import Frame
from polyjax.system.grid import Grid

_BLUR, _MARGIN = 1.4, 4  # in cells, which are half a link distance wide
_LEAST_VACUUM = 0.02  # of the box
_DEPTH = 8  # the power that confines a weight to the inside
_RESOLVED = 0.88  # of the blurred outline; a body that stays below is thinner than the blur
_UNIFORM = 0.13  # the scatter of the density inside a liquid, over its mean
_EDGE, _SPARSE = 0.4, 0.2  # of the usual density
_BEYOND_CHANCE = 0.3  # of the filled or the empty volume, whichever is less
_SAMPLE, _SHIFTS = 20_000, 4

_Points = Float[np.ndarray, "points 3"]
_Field = Float[np.ndarray, " cells"]


class _Density(NamedTuple):
    grid: Grid
    blurred: _Field
    usual: float
    """Where most beads are."""

    @classmethod
    def of(cls, positions: _Points, box: Box, width: float) -> "_Density":
        grid = Grid.around(positions, box, width, _MARGIN)
        counts = np.bincount(grid.of_beads, minlength=np.prod(grid.shape)).astype(np.float32)
        blurred = _blur(counts, grid)
        some = grid.of_beads[:: len(positions) // _SAMPLE + 1]
        return cls(grid, blurred, float(np.quantile(blurred[some], 0.7)))

    def volume_above(self, share: float) -> float:
        return float((self.blurred > share * self.usual).sum() * self.grid.cell_volume)


@dataclass(frozen=True, eq=False)
class FilledSpace:
    """A solution fills its box, whether or not the file has the solvent."""

    volume: float
    """What the chains would take at the density of their inside."""
    specific_volume: float
    """Per bead of any kind, there."""
    is_resolved: bool = True
    """If not, as in a film of one or two layers, both volumes are only upper bounds."""
    _density: _Density | None = None

    @classmethod
    def of(cls, frame: Frame, chains: Chains, link_distance: float) -> "FilledSpace":
        box = frame.box
        whole = cls(box.volume, box.volume / len(frame))
        density = _Density.of(frame.positions[chains.rows], box, link_distance / 2)
        grid = density.grid
        if all(box.periodic) and density.volume_above(_EDGE) > (1 - _LEAST_VACUUM) * box.volume:
            return whole
        inside = (density.blurred > _EDGE * density.usual).astype(np.float32)
        weight = _blur(inside, grid) ** _DEPTH * inside
        is_resolved = bool(weight.max() > _RESOLVED**_DEPTH)
        mean = np.average(density.blurred, weights=weight)
        scatter = np.sqrt(np.average((density.blurred / mean - 1) ** 2, weights=weight))
        if not (is_resolved and scatter < _UNIFORM) and not _is_condensed(frame, chains, density):
            return whole
        weighted = float(weight.sum(dtype=float)) * grid.cell_volume
        # Shifted across a cell, the planes of a crystal cannot beat against those of the grid.
        shifts = grid.width * ((np.arange(_SHIFTS) + 0.5) / _SHIFTS - 0.5)
        beads = np.mean([weight[grid.locate(frame.positions + each)] for each in shifts], axis=0)
        volume = len(chains.rows) * weighted / float(beads[chains.rows].sum(dtype=float))
        return cls(volume, weighted / float(beads.sum(dtype=float)), is_resolved, density)

    def contains(self, points: _Points) -> Bool[np.ndarray, " points"]:
        """Whether each lies in the densest cells that make up the volume."""
        if self._density is None:
            return np.ones(len(points), bool)
        return self._density.blurred[self._density.grid.locate(points)] >= self._level

    @cached_property
    def _level(self) -> float:
        assert self._density is not None
        share = self.volume / self._density.grid.cell_volume / len(self._density.blurred)
        return float(np.quantile(self._density.blurred, max(1 - share, 0)))


def _is_condensed(frame: Frame, chains: Chains, density: _Density) -> bool:
    """Whether the chains leave more of the box empty than they would at random places."""
    box = frame.box
    shifts = np.random.default_rng(0).random((len(chains), 3)) @ box.matrix
    periodic = Box(box.matrix, box.origin)
    scattered = chains.unwrapped(frame.positions, box) + shifts[chains.strand_of]
    by_chance = _Density.of(scattered, periodic, density.grid.width).volume_above(_SPARSE)
    taken = density.volume_above(_SPARSE)
    margin = _BEYOND_CHANCE * min(taken, max(box.volume - taken, 0)) + _LEAST_VACUUM * taken
    return by_chance > taken + margin


def _blur(values: _Field, grid: Grid) -> _Field:
    return gaussian_filter(values.reshape(grid.shape), _BLUR, mode="wrap", truncate=3).ravel()
