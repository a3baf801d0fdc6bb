"""The outline of a map, along which its archetypes lie."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, QhullError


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
