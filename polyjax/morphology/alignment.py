"""Bringing two maps onto each other, and naming places on them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import orthogonal_procrustes

from polyjax.errors import PolyjaxError

ARCHETYPES = [
    ("string", -4.32, 7.76),
    ("membrane", 1.21, 9.05),
    ("vesicle", 6.14, 10.73),
    ("liquid", 20.47, 2.37),
    ("spherical micelle", 2.77, -4.22),
    ("wormlike micelle", -4.63, 0.18),
    ("structured liquid", 14.86, 1.10),
    ("disordered micelle", 12.30, -2.79),
]
"""Where the sequences that Statt, Kleeblatt and Reinhart name lie on their published map."""

FEWEST_FOR_NAMES = 7
"""Shared frames. Three unrelated ones would agree by chance every other time."""
POOR_DISPARITY = 0.4
"""Above this, two maps have too little in common to carry names from one to the other."""

_Points = Float[np.ndarray, "points 2"]


class Similarity(NamedTuple):
    """A rotation or reflection, a uniform scaling, and a shift."""

    matrix: Float[np.ndarray, "2 2"]
    offset: Float[np.ndarray, "2"]

    @classmethod
    def identity(cls) -> "Similarity":
        return cls(np.eye(2), np.zeros(2))

    def __call__(self, points: _Points) -> _Points:
        return points @ self.matrix + self.offset

    def then(self, other: "Similarity") -> "Similarity":
        return Similarity(self.matrix @ other.matrix, other(self.offset[None])[0])


def procrustes(points: _Points, targets: _Points) -> tuple[Similarity, float]:
    """The similarity that brings points closest to their targets, and the disparity that is left.

    The disparity is the share of the targets' variance that is not met: 0 for equal shapes.
    """
    source, target = points - points.mean(axis=0), targets - targets.mean(axis=0)
    if not (source.any() and target.any()):
        raise PolyjaxError(
            "The shared frames all lie in one place.", "Align through frames that differ."
        )
    rotation, overlap = orthogonal_procrustes(source, target)
    matrix = rotation * overlap / (source**2).sum()
    disparity = ((source @ matrix - target) ** 2).sum() / (target**2).sum()
    return Similarity(matrix, targets.mean(axis=0) - points.mean(axis=0) @ matrix), float(disparity)
