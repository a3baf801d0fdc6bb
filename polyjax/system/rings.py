"""Small rings, and the path through their centres that stands for them in a backbone."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int
from scipy import sparse
from scipy.sparse import csgraph

from polyjax.system.chains import Bonds, bond_graph

LARGEST_RING = 9

_LARGEST_RING_SYSTEM = 40  # atoms; rings that tile more than this are a sheet, and no backbone
_BONDS_AT_ONCE = 2**14


class RingGraph(NamedTuple):
    """A molecule's bonds, with each ring as one node. Nodes 0 to beads - 1 are the beads."""

    edges: Int[np.ndarray, "edges 2"]
    """An edge of a ring has the ring's node second."""
    node_of: Int[np.ndarray, " beads"]
    n_nodes: int


def ring_graph(bonds: Bonds, n_beads: int) -> RingGraph:
    """Join each ring's centre to the places where a chain enters it or another ring is fused on.

    The atoms that two rings share become one node, and so do the atoms that are a ring's alone and
    carry nothing. No choice is made between two ways round, so numbering does not matter.
    """
    in_ring = _ring_systems(bonds, n_beads)
    n_rings, beads = in_ring.shape[1], np.arange(n_beads)
    if n_rings == 0:
        return RingGraph(bonds, beads, n_beads)
    outside = bonds[(in_ring[bonds[:, 0]] * in_ring[bonds[:, 1]]).sum(axis=1) == 0]
    in_ring = in_ring * (in_ring.sum(axis=0) <= _LARGEST_RING_SYSTEM)
    member, ring = in_ring.nonzero()

    node_of, count = beads.copy(), np.bincount(member, minlength=n_beads)
    is_plain = (count[member] == 1) & ~np.isin(member, outside)
    node_of[member[is_plain]] = n_beads + ring[is_plain]
    shared, both = member[count[member] == 2][::2], ring[count[member] == 2].reshape(-1, 2)
    _, first, joint = np.unique(np.sort(both) @ [n_rings, 1], True, True)
    node_of[shared] = shared[first][joint]

    spokes = np.column_stack([node_of[member], n_beads + ring])[~is_plain]
    return RingGraph(
        np.vstack([node_of[outside], np.unique(spokes, axis=0)]), node_of, n_beads + n_rings
    )


def _ring_systems(bonds: Bonds, n_beads: int) -> sparse.csr_array:
    """Which beads lie in which ring. Three rings around one atom, as in pyrene, count as one."""
    in_ring = _smallest_rings(bonds, n_beads)
    crowded = in_ring[in_ring.sum(axis=1) > 2]
    if crowded.shape[0] == 0:
        return in_ring
    count, system = csgraph.connected_components(crowded.T @ crowded)
    member, ring = in_ring.nonzero()
    return _membership(member, system[ring], n_beads, count)


def _smallest_rings(bonds: Bonds, n_beads: int) -> sparse.csr_array:
    """The shortest cycles through each bond at a branch point. A bare ring has no such bond."""
    graph = bond_graph(bonds[:, 0], bonds[:, 1], n_beads)
    starts = bonds[_may_close_a_ring(bonds, graph)]
    cycles = [
        np.pad(np.sort(cycle), ((0, 0), (0, LARGEST_RING - cycle.shape[1])), "edge")
        for first in range(0, len(starts), _BONDS_AT_ONCE)
        for cycle in _shortest_cycles(starts[first : first + _BONDS_AT_ONCE], graph)
    ]
    rings = np.unique(np.vstack([np.empty((0, LARGEST_RING), int), *cycles]), axis=0)
    return _membership(rings.ravel(), np.arange(rings.size) // LARGEST_RING, n_beads, len(rings))


def _may_close_a_ring(bonds: Bonds, graph: sparse.csr_array) -> Bool[np.ndarray, " bonds"]:
    count, molecule = csgraph.connected_components(graph)
    of_bond, degrees = molecule[bonds[:, 0]], np.diff(graph.indptr)[bonds]
    has_cycle = np.bincount(of_bond, minlength=count) >= np.bincount(molecule)
    return has_cycle[of_bond] & (degrees.max(axis=1) > 2) & (degrees.min(axis=1) > 1)


def _shortest_cycles(starts: Bonds, graph: sparse.csr_array) -> list[Int[np.ndarray, "_ _"]]:
    """Walk on from each bond in every way, until some walk is back where it began."""
    walks, origin, cycles = starts, np.arange(len(starts)), []
    while len(walks) and walks.shape[1] <= LARGEST_RING:
        walk, onward = graph[walks[:, -1]].nonzero()
        closes = (onward == walks[walk, 0]) & (walks.shape[1] > 2)
        cycles.append(walks[walk[closes]])
        goes_on = (walks[walk] != onward[:, None]).all(axis=1)
        goes_on &= ~np.isin(origin[walk], origin[walk[closes]])
        walks, origin = np.column_stack([walks[walk], onward])[goes_on], origin[walk][goes_on]
    return cycles


def _membership(
    members: Int[np.ndarray, " n"], rings: Int[np.ndarray, " n"], n_beads: int, n_rings: int
) -> sparse.csr_array:
    is_member = sparse.csr_array((np.ones(len(rings), bool), (members, rings)), (n_beads, n_rings))
    return is_member.astype(int)
