"""What is read off the maps: their alignment and names, their outline, and their colours."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, QhullError

from polyjax.errors import PolyjaxError
from polyjax.learn.umap import Umap
from polyjax.runtime.xla import AnyArray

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

_LEVELS = np.linspace(0, 1, 33)


class Similarity(NamedTuple):
    """A rotation or reflection, a uniform scaling, and a shift."""

    matrix: Float[AnyArray, "2 2"]
    offset: Float[AnyArray, "2"]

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


class Periphery(NamedTuple):
    alpha: float
    area: float
    edges: Int[np.ndarray, "edges 2"]
    on_it: Bool[np.ndarray, " points"]


def periphery(
    points: Float[np.ndarray, "points 2"], alpha: float | None = None
) -> Periphery | None:
    """The outer boundary of the alpha shape, along which a disc of radius 1 / alpha rolls.

    By default alpha is the paper's 1, lowered until the shape is one piece that holds every point.
    Points on one line, or fewer than three, have none.
    """
    try:
        mesh = Delaunay(points)
    except (QhullError, ValueError):
        return None
    corners = points[mesh.simplices]
    sides = corners - np.roll(corners, 1, axis=1)
    areas = np.abs(np.linalg.det(sides[:, :2])) / 2
    radii = np.linalg.norm(sides, axis=2).prod(axis=1) / (4 * areas + 1e-300)
    # Qhull keeps one of several points in the same place.
    stand_in = np.arange(len(points))
    stand_in[mesh.coplanar[:, 0]] = mesh.coplanar[:, 2]

    trial = 1.0 if alpha is None else alpha
    while True:
        pieces = _pieces(mesh, radii * trial >= 1, with_outside=True)
        inside = pieces != pieces[-1]
        covered = np.isin(stand_in, mesh.simplices[inside[:-1]])
        in_one_piece = len(set(_pieces(mesh, inside[:-1], with_outside=False)[inside])) == 1
        if alpha is not None or (covered.all() and in_one_piece) or inside[:-1].all():
            break
        trial *= 0.9

    triangle, opposite = np.nonzero(inside[:-1, None] & ~inside[mesh.neighbors])
    edges = mesh.simplices[triangle[:, None], (opposite[:, None] + [1, 2]) % 3]
    return Periphery(
        trial, float(areas[inside[:-1]].sum()), edges, np.isin(stand_in, edges) | ~covered
    )


def _pieces(
    mesh: Delaunay, chosen: Bool[np.ndarray, " triangles"], with_outside: bool
) -> Int[np.ndarray, " nodes"]:
    """Labels that chosen triangles share if they touch. The last is that of the outside."""
    chosen = np.append(chosen, with_outside)
    triangle, side = np.nonzero(chosen[:-1, None] & chosen[mesh.neighbors])
    links = (triangle, mesh.neighbors[triangle, side] % len(chosen))
    graph = sparse.coo_array((np.ones(len(triangle)), links), shape=(len(chosen),) * 2)
    return connected_components(graph, directed=False)[1]


class Palette(NamedTuple):
    """Colours for the local map: hue goes round its first two axes, and the third is brightness."""

    quantiles: Float[np.ndarray, "levels 3"]

    @classmethod
    def of(cls, local_map: Umap) -> "Palette":
        return cls(np.quantile(local_map.embedding, _LEVELS, axis=0))

    def __call__(self, local: Float[np.ndarray, "sites 3"]) -> Float[np.ndarray, "sites 3"]:
        from matplotlib.colors import hsv_to_rgb  # slow to import

        x, y, z = (
            np.interp(local[:, axis], self.quantiles[:, axis], 2 * _LEVELS - 1) for axis in range(3)
        )
        saturation = 0.15 + 0.65 * np.hypot(x, y).clip(max=1)
        return hsv_to_rgb(
            np.column_stack([np.arctan2(y, x) / (2 * np.pi) % 1, saturation, 0.92 + 0.08 * z])
        )
