"""A stack of lamellae: the profile of the crystal along their normal, its period and its edges."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from polyjax.estimates import Estimate, NotMeasurable
from polyjax.system.box import Box

_HIGHEST_ORDER, _MOST_BEADS = 8, 100_000
_LEAST_COSINE = np.cos(
    np.radians(15)
)  # between the normal and a direction in which the box repeats
_LEAST_CONTRAST = 0.5


@dataclass(frozen=True, eq=False)
class Profile:
    """The crystalline share of the beads in slices of the box."""

    places: Float[np.ndarray, " slices"]
    shares: Float[np.ndarray, " slices"]
    is_periodic: bool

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
        repeat = 1 / np.linalg.norm(np.linalg.inv(box.matrix) @ lowest)

        count = max(int(repeat / slice_width), 4)
        slices = np.floor(fractions @ lowest * count).astype(int) % count
        beads, crystal = (
            np.bincount(slices, minlength=count),
            np.bincount(slices, is_crystal, count),
        )
        places, is_filled = (np.arange(count) + 0.5) * repeat / count, beads > 0
        shares = np.interp(
            places, places[is_filled], crystal[is_filled] / beads[is_filled], period=repeat
        )
        if np.ptp(shares) < _LEAST_CONTRAST or shares.min() > 0.25 * shares.max():
            raise NotMeasurable("The crystal does not lie in flat layers that cross the box.")
        return cls(places, shares, bool(np.array(box.periodic)[lowest != 0].all()))

    @property
    def long_period(self) -> Estimate:
        """The mean distance between the centres of neighbouring lamellae."""
        edges, repeat = self._edges(), len(self.places) * self._width
        centres = edges[:, 1].reshape(-1, 2).mean(axis=1)
        if len(centres) < 2:
            raise NotMeasurable("The box holds one lamella, so the period is only its own size.")
        periods = np.diff(np.append(centres, [centres[0] + repeat] * self.is_periodic))
        return Estimate.mean(periods, self._width / 2)

    @property
    def interphase(self) -> Estimate:
        """The distance over which the profile falls from 90% to 10% of its range."""
        edges = self._edges()
        return Estimate.mean(np.abs(edges[:, 2] - edges[:, 0]), self._width / 2)

    @property
    def _width(self) -> float:
        return float(2 * self.places[0])

    def _edges(self) -> Float[np.ndarray, "edges 3"]:
        """Where the profile passes 10%, 50% and 90% at each face, starting with a rising one."""
        first = int(self.shares.argmin())
        shares = np.roll(self.shares, -first)
        shares = np.append(shares, shares[0])
        # The plateaus, and not the extremes, which noise would set.
        middle = (shares.min() + shares.max()) / 2
        low, high = (
            np.quantile(shares[shares < middle], 0.3),
            np.quantile(shares[shares >= middle], 0.7),
        )
        level = (shares - low) / (high - low)
        settled = np.flatnonzero((level <= 0.1) | (level >= 0.9))
        turns = np.flatnonzero(np.diff(level[settled] > 0.5))
        edges = []
        for start, stop in zip(settled[turns], settled[turns + 1], strict=True):
            order = np.arange(start, stop + 1)[:: 1 if level[stop] > level[start] else -1]
            edges.append(np.interp([0.1, 0.5, 0.9], np.maximum.accumulate(level[order]), order))
        places = np.array(edges).reshape(-1, 2, 3) + first
        if not self.is_periodic:
            places -= (places[:, :, 1].mean(axis=1) // len(self.places) * len(self.places))[
                :, None, None
            ]
            places = places[np.argsort(places[:, 0, 1])]
        return places.reshape(-1, 3) * self._width
