"""A stack of lamellae: the profile of the crystal along their normal, its period and its edges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import maximum_filter1d

from polyjax.estimates import Estimate, NotMeasurable
from polyjax.system import profiles
from polyjax.system.box import Box
from polyjax.system.grid import Grid

_HIGHEST_ORDER, _MOST_BEADS = 8, 100_000
_LEAST_COSINE = np.cos(np.radians(15))  # of the normal with a direction in which the box repeats
_VACUUM = 0.25  # of the usual number of beads in a slice
_PATCH = 5  # slices: the width of the parts of a layer that must each be crystalline
_MOSTLY, _LARGEST_HOLES = 0.7, 0.06

NO_LAYERS = "The crystal does not lie in flat layers that cross the box, with melt between them."


@dataclass(frozen=True, eq=False)
class Profile:
    """The crystalline share of the beads in slices of the box."""

    places: Float[np.ndarray, " slices"]
    shares: Float[np.ndarray, " slices"]
    is_periodic: bool
    """If not, the slices run from one surface of a film to the other."""

    @classmethod
    def along(
        cls,
        normal: Float[np.ndarray, "3"],
        positions: Float[np.ndarray, "beads 3"],
        is_crystal: Bool[np.ndarray, " beads"],
        box: Box,
        slice_width: float,
    ) -> "Profile":
        """In a periodic box, flat lamellae lie across one of its wave vectors: the strongest."""
        fractions = box.fractional(positions - box.origin)
        orders = np.mgrid[(slice(-_HIGHEST_ORDER, _HIGHEST_ORDER + 1),) * 3].reshape(3, -1).T
        orders = orders[orders.any(axis=1)]
        vectors = orders @ np.linalg.inv(box.matrix).T
        orders = orders[vectors @ normal > _LEAST_COSINE * np.linalg.norm(vectors, axis=1)]
        some = np.random.default_rng(0).permutation(len(positions))[:_MOST_BEADS]
        excess = is_crystal[some] - is_crystal.mean()
        phases = (2 * np.pi * fractions[some]).astype(np.float32)
        strengths = [
            abs(excess @ np.exp(1j * (phases @ each.astype(np.float32)))) for each in orders
        ]
        if not strengths:
            raise NotMeasurable("The box repeats in no direction near the normal of the lamella.")
        strongest = orders[np.argmax(strengths)]
        lowest = strongest // np.gcd.reduce(strongest)

        bins = profiles.slices(positions, box, lowest, slice_width)
        slices, places, count = bins.of_point, bins.places, len(bins.places)
        beads, crystal, repeat = bins.sums(), bins.sums(is_crystal), profiles.period_of(box, lowest)
        # Beads of a crystal may lie in planes, with empty slices between them.
        is_vacuum = maximum_filter1d(beads, 3, mode="wrap") < _VACUUM * np.median(beads[slices])
        is_filled = (beads > 0) & ~is_vacuum
        shares = np.interp(
            places, places[is_filled], crystal[is_filled] / beads[is_filled], period=repeat
        )
        if shares.max() < _MOSTLY or shares.min() > 0.25 * shares.max():
            raise NotMeasurable(NO_LAYERS)
        is_within = (shares > 0.9 * np.quantile(shares[shares > _MOSTLY], 0.5))[slices]
        _check_whole(positions[is_within], is_crystal[is_within], box, _PATCH * slice_width)

        is_periodic = not is_vacuum.any() and bool(np.array(box.periodic)[lowest != 0].all())
        order = np.roll(np.arange(count), -is_vacuum.argmax())
        shares = shares[order[~is_vacuum[order]]]
        return cls(places[: len(shares)], shares, is_periodic)

    @property
    def long_period(self) -> Estimate:
        """The mean distance from each face to the like face of the next lamella."""
        faces = self._faces[:, 1]
        if self.is_periodic and len(faces) > 2:
            faces = np.append(faces, faces[:2] + len(self.places) * self._width)
        if len(periods := faces[2:] - faces[:-2]) == 0:
            raise NotMeasurable("The box holds one lamella, or one gap, and so shows no period.")
        # The two faces of a lamella move together.
        means = [each.mean() for each in np.array_split(periods, -(-len(periods) // 2))]
        return Estimate.mean(means, self._width / 2)

    @property
    def interphase(self) -> Estimate:
        """The distance over which the profile falls from 90% to 10% of its range."""
        if len(self._faces) == 0:
            raise NotMeasurable(NO_LAYERS)
        return Estimate.mean(np.abs(self._faces[:, 2] - self._faces[:, 0]))

    @property
    def _width(self) -> float:
        return float(2 * self.places[0])

    @cached_property
    def _faces(self) -> Float[np.ndarray, "faces 3"]:
        """Where the profile passes 10%, 50% and 90%. If it is periodic, a rising face is first."""
        first = int(self.shares.argmin()) * self.is_periodic
        shares = np.roll(self.shares, -first)
        shares = np.append(shares, shares[: int(self.is_periodic)])
        # The plateaus, and not the extremes, which noise would set.
        middle = (shares.min() + shares.max()) / 2
        low, high = (
            np.quantile(shares[shares < middle], 0.3),
            np.quantile(shares[shares >= middle], 0.7),
        )
        level = (shares - low) / (high - low)
        settled = np.flatnonzero((level <= 0.1) | (level >= 0.9))
        turns = np.flatnonzero(np.diff(level[settled] > 0.5))
        faces = []
        for start, stop in zip(settled[turns], settled[turns + 1], strict=True):
            order = np.arange(start, stop + 1)[:: 1 if level[stop] > level[start] else -1]
            faces.append(np.interp([0.1, 0.5, 0.9], np.maximum.accumulate(level[order]), order))
        return (np.array(faces).reshape(-1, 3) + first + 0.5) * self._width


def _check_whole(
    positions: Float[np.ndarray, "beads 3"],
    is_crystal: Bool[np.ndarray, " beads"],
    box: Box,
    patch: float,
) -> None:
    """Of the beads in the crystalline slices: none of their parts may be left molten."""
    _, patches = np.unique(Grid.around(positions, box, patch, 1).of_beads, return_inverse=True)
    shares = np.bincount(patches, is_crystal) / np.bincount(patches)
    if np.mean(shares[patches] < 1 - _MOSTLY) > _LARGEST_HOLES:
        raise NotMeasurable(NO_LAYERS)
