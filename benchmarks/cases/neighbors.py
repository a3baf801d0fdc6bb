"""A full pair list with displacements, 32 neighbours a bead, beside vesin and freud."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

import polyjax
from benchmarks.systems import Melt, random_melt
from benchmarks.timing import Row, measure, measure_peer, require

CUTOFF = 1.5


def with_polyjax(melt: Melt, cutoff: float) -> Any:
    return polyjax.neighbor_list(polyjax.Frame.from_arrays(melt.positions, [melt.side] * 3), cutoff)


def with_vesin(melt: Melt, cutoff: float, quantities: str = "ijD", full_list: bool = True) -> Any:
    import vesin

    search = vesin.NeighborList(cutoff=cutoff, full_list=full_list)
    return search.compute(melt.positions, melt.side * np.eye(3), True, quantities)


def with_freud(melt: Melt, cutoff: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    import freud

    points = melt.positions - melt.side / 2
    search = freud.locality.AABBQuery(freud.Box.cube(melt.side), points)
    pairs = search.query(points, {"r_max": cutoff, "exclude_ii": True}).toNeighborList()
    return pairs.query_point_indices, pairs.point_indices, pairs.distances


def compare(n_beads: int, repeats: int) -> Iterator[Row]:
    melt = random_melt(n_beads)
    repeats *= 3  # the time to get fresh memory from the system varies much
    tree, some = KDTree(melt.positions, boxsize=melt.side), slice(None, None, n_beads // 1000)
    expected = tree.query_ball_point(melt.positions[some], CUTOFF, return_length=True) - 1

    def check(pairs: Any) -> None:
        found = np.bincount(np.asarray(pairs[0]).astype(int), minlength=n_beads)[some]
        require((found != expected).mean() < 0.005, "the counts differ from a k-d tree's")

    yield (ours := measure("polyjax", partial(with_polyjax, melt, CUTOFF), check, repeats))
    for name, method in {"vesin": with_vesin, "freud": with_freud}.items():
        yield measure_peer(name, name, partial(method, melt, CUTOFF), check, ours, repeats)
