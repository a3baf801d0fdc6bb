"""A periodic grid over the beads of a frame, which skips the vacuum between them."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy.ndimage import maximum_filter1d

from polyjax.system.box import Box

_Points = Float[np.ndarray, "points 3"]

_FEWEST_ALLOWED, _ALLOWED_PER_BEAD = 2**21, 8  # cells; a sparser system gets wider ones
_MOST_PLANES = 2**20


@dataclass(frozen=True, eq=False)
class Grid:
    cell: Float[np.ndarray, "3 3"]
    """The box, with its open sides stretched."""
    planes: list[Int[np.ndarray, " _planes"]]
    """Along each cell vector, where each plane of the whole box lies in the grid."""
    shape: tuple[int, ...]
    width: float
    of_beads: Int[np.ndarray, " beads"]
    """The flat index of each bead's cell."""

    @classmethod
    def around(cls, positions: _Points, box: Box, width: float, margin: int) -> "Grid":
        """Of cells about so wide, with at least `margin` planes of any vacuum kept on each side."""
        cell = box.periodic_cell(positions, 2 * margin * width)
        counts = np.rint(Box(cell).heights / width).clip(1, _MOST_PLANES).astype(int)
        indices = _indices(positions, cell, counts)
        kept = [
            maximum_filter1d(np.bincount(own, minlength=count) > 0, 2 * margin + 1, mode="wrap")
            for own, count in zip(indices, counts, strict=True)
        ]
        shape = tuple(int(each.sum()) for each in kept)
        if np.prod(shape, dtype=float) > max(_FEWEST_ALLOWED, _ALLOWED_PER_BEAD * len(positions)):
            return cls.around(positions, box, 1.2 * width, margin)
        planes = [(np.cumsum(each) - 1) % size for each, size in zip(kept, shape, strict=True)]
        return cls(cell, planes, shape, width, _flat(indices, planes, shape))

    @property
    def cell_volume(self) -> float:
        return Box(self.cell).volume / float(np.prod(list(map(len, self.planes)), dtype=float))

    def locate(self, points: _Points) -> Int[np.ndarray, " points"]:
        """Flat indices. A point deep in the vacuum gets a cell at the edge of it."""
        counts = np.array(list(map(len, self.planes)))
        return _flat(_indices(points, self.cell, counts), self.planes, self.shape)


def _indices(points: _Points, cell: np.ndarray, counts: np.ndarray) -> Int[np.ndarray, "3 points"]:
    return np.floor((np.linalg.inv(cell) * counts).T @ points.T).astype(int) % counts[:, None]


def _flat(indices: np.ndarray, planes: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    a, b, c = (places[own] for places, own in zip(planes, indices, strict=True))
    return (a * shape[1] + b) * shape[2] + c
