"""Profiles: points sorted into slices across the box, or into shells about some centres."""

from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import KDTree

from polyjax.system.box import Box

_SHELL_POINTS = 400
_LEAST_SHARE = 0.1  # of a shell, which must lie nearer to its own centre than to any other

_Points = Float[np.ndarray, "points 3"]


class Bins(NamedTuple):
    of_point: Int[np.ndarray, " points"]
    """The number of bins, for a point in none."""
    places: Float[np.ndarray, " bins"]
    """Of their middles."""
    volumes: Float[np.ndarray, " bins"]

    def sums(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Of the points' weights, or else their number, in each bin."""
        return np.bincount(self.of_point, weights, len(self.places) + 1)[:-1]

    def densities(
        self, classes: Int[np.ndarray, " points"], count: int
    ) -> Float[np.ndarray, "count bins"]:
        """Of the points of each class, per volume."""
        found = np.bincount(self.of_point * count + classes, None, (len(self.places) + 1) * count)
        return found.reshape(-1, count)[:-1].T / self.volumes


def slices(
    positions: _Points,
    box: Box,
    orders: Int[np.ndarray, "3"],
    width: float,
    zero: float = 0.0,
    before: float = 0.0,
) -> Bins:
    """Through one period of the planes with these Miller indices, each about so wide.

    Places count from the plane at `zero` periods from the box's origin, and the first slice begins
    `before` periods in front of that.

    >>> bins = slices(np.array([[1.0, 1, 1]]), Box.from_array([2, 2, 4]), np.array([0, 0, 1]), 1.0)
    >>> bins.places.tolist(), bins.sums().tolist()
    ([0.5, 1.5, 2.5, 3.5], [0, 1, 0, 0])
    """
    period = period_of(box, orders)
    count = max(int(period / width), 4)
    phases = box.fractional(positions - box.origin) @ orders - zero + before
    places = ((np.arange(count) + 0.5) / count - before) * period
    of_point = np.floor(phases * count).astype(int) % count
    return Bins(of_point, places, np.full(count, box.volume / count))


def period_of(box: Box, orders: Int[np.ndarray, "3"]) -> float:
    """The distance between the planes with these Miller indices."""
    return float(1 / np.linalg.norm(np.linalg.inv(box.matrix) @ orders))


def shells(
    positions: _Points,
    box: Box,
    centres: Float[np.ndarray, "centres 3"],
    width: float,
    reach: float,
) -> Bins:
    """A point counts for its nearest centre, and so does the volume: neighbours add no bumps."""
    moves = np.array(list(product(*[(-1, 0, 1) if each else (0,) for each in box.periodic])))
    centres = box.wrap(centres)
    tree = KDTree((centres + (moves @ box.matrix)[:, None]).reshape(-1, 3), balanced_tree=False)
    edges = width * np.arange(int(reach / width) + 2)
    places, random = (edges[1:] + edges[:-1]) / 2, np.random.default_rng(0)
    normals = random.normal(size=(len(places), _SHELL_POINTS, 3))
    normals *= places[:, None, None] / np.linalg.norm(normals, axis=2, keepdims=True)
    trials = box.wrap((random.choice(centres, normals.shape[:2]) + normals).reshape(-1, 3))
    nearest = tree.query(trials)[0].reshape(len(places), -1)
    shares = (nearest > (1 - 1e-6) * places[:, None]).mean(axis=1)
    count = int(np.cumprod(shares > _LEAST_SHARE).sum())

    distances = tree.query(box.wrap(positions), distance_upper_bound=edges[count])[0]
    volumes = len(centres) * shares * 4 / 3 * np.pi * np.diff(edges**3)
    return Bins((distances / width).clip(max=count).astype(int), places[:count], volumes[:count])
