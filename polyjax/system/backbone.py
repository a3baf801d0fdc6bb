"""The backbone of molecules with hydrogens, side groups, branches and rings, from their bonds.

No step looks at the beads' numbers: where two ways are equally good, neither is preferred.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse import csgraph

from polyjax.system.chains import Bonds, bond_graph

_HYDROGEN_BOND_SHARE = 0.8  # of the longer bonds between heavier atoms; C-H has 0.71 of C-C
# The deepest side group. A deeper branch holds a conformation window, and is a strand of its own.
_DEEPEST_IN_BEADS, _DEEPEST_IN_ATOMS = 4, 10
_BACKBONE_OVER_SIDE = 3  # a star's arms are no side groups, however short
_LONGEST_BRANCH = 1000  # deeper ones count as equally deep

_FewerBonds = Int[np.ndarray, "_ 2"]
_PerBead = Int[np.ndarray, " beads"]

_LARGEST_RING = 9
_LARGEST_RING_SYSTEM = 40  # atoms; rings that tile more than this are a sheet, and no backbone
_BONDS_AT_ONCE = 2**14


class Backbone(NamedTuple):
    """A *site* is one step of a backbone: a bead, or the atoms across a ring, at their centre."""

    bonds: _FewerBonds
    """Between sites, each named by the row of one of its beads."""
    site_of: _PerBead
    """That row, for every bead."""


class RingGraph(NamedTuple):
    """A molecule's bonds, with each ring as one node. Nodes 0 to beads - 1 are the beads."""

    edges: Int[np.ndarray, "edges 2"]
    """An edge of a ring has the ring's node second."""
    node_of: Int[np.ndarray, " beads"]
    n_nodes: int


def find_backbone(bonds: Bonds, lengths: Float[np.ndarray, " bonds"], n_beads: int) -> Backbone:
    """Leave out hydrogens and side groups, cross rings by their centres, and detach branches."""
    bonds, first = np.unique(np.sort(bonds, axis=1) @ [n_beads, 1], return_index=True)
    bonds, lengths = np.column_stack(np.divmod(bonds, n_beads)), lengths[first]
    to_hydrogen = _bonds_to_hydrogen(bonds, lengths, n_beads)
    is_all_atom = (_degrees(bonds, n_beads)[bonds[to_hydrogen]] > 2).any()
    deepest = _DEEPEST_IN_ATOMS if is_all_atom or _is_comb(bonds, n_beads) else _DEEPEST_IN_BEADS
    graph = _ring_graph(bonds[~to_hydrogen], n_beads)
    return _as_sites(graph, *_branches(graph, deepest))


def _degrees(bonds: Bonds, n_beads: int) -> _PerBead:
    return np.bincount(bonds.ravel(), minlength=n_beads)


def _bonds_to_hydrogen(
    bonds: Bonds, lengths: Float[np.ndarray, " bonds"], n_beads: int
) -> Bool[np.ndarray, " _"]:
    """Short bonds to dead ends, where those are the rule. That needs neither masses nor names."""
    ends = _degrees(bonds, n_beads)[bonds]
    inner = ends.min(axis=1) > 1
    hanging = ~inner & (ends.max(axis=1) > 2)
    if not inner.any():
        return np.zeros(len(bonds), bool)
    short = ~inner & (lengths < _HYDROGEN_BOND_SHARE * np.quantile(lengths[inner], 0.9))
    molecule = molecule_of(bonds, n_beads)[bonds[:, 0]]
    is_rule = np.bincount(molecule, short & hanging) >= 0.2 * np.bincount(molecule, inner)
    return short & is_rule[molecule]


def molecule_of(bonds: Bonds, n_beads: int) -> _PerBead:
    """For each bead, the number of the group that the bonds join it to."""
    return csgraph.connected_components(bond_graph(bonds[:, 0], bonds[:, 1], n_beads))[1]


def _is_comb(bonds: Bonds, n_beads: int) -> bool:
    """Whether most branch points are so close to another that no strand would be left between."""
    branches = _degrees(bonds, n_beads) > 2
    graph = bond_graph(bonds[:, 0], bonds[:, 1], n_beads).astype(int)
    beside = graph @ branches.astype(int)
    within_two = beside + graph @ beside - branches * graph.sum(axis=1)
    return bool(branches.any() and (within_two[branches] > 0).mean() > 0.5)


def _peel(bonds: Bonds, n_beads: int, rounds: int) -> tuple[_PerBead, _PerBead]:
    """Strip dead ends, round after round: each bead's round, and what it hung from, or -1."""
    degree, partner_sum = _degrees(bonds, n_beads), np.zeros(n_beads, int)
    np.add.at(partner_sum, bonds, bonds[:, ::-1])
    depth, parent = np.full(n_beads, rounds + 1), np.full(n_beads, -1)
    ends = np.flatnonzero(degree <= 1)
    for number in range(1, rounds + 1):
        if len(ends) == 0:
            break
        depth[ends] = number
        ends = ends[degree[ends] == 1]
        holders = parent[ends] = partner_sum[ends]
        degree[ends] = 0
        np.subtract.at(degree, holders, 1)
        np.subtract.at(partner_sum, holders, ends)
        ends = np.unique(holders[(degree[holders] <= 1) & (depth[holders] > rounds)])
    return depth, parent


def _branches(
    graph: RingGraph, deepest: int
) -> tuple[Bool[np.ndarray, " edges"], Bool[np.ndarray, " nodes"]]:
    """The edges by which branches hang from a backbone, and the nodes of the short branches."""
    bonds, n_beads = graph.edges, graph.n_nodes
    depth, parent = _peel(bonds, n_beads, _LONGEST_BRANCH)
    degree, molecule = _degrees(bonds, n_beads), molecule_of(bonds, n_beads)
    hanging = np.flatnonzero((parent >= 0) & (depth < depth[parent]))
    holders, depths = parent[hanging], depth[hanging]

    def are_spare(depths: _PerBead) -> Bool[np.ndarray, " beads"]:
        """A bead carries the backbone on in its two deepest directions, unless a third ties."""
        keys = holders * (_LONGEST_BRANCH + 1) + depths
        ordered = np.sort(keys)
        shallower = np.searchsorted(ordered, keys) - np.searchsorted(ordered, keys - depths)
        return degree[holders] - shallower > 2

    # Nor does it run out along the side group of its last monomer, which looks like the others.
    kinds = molecule[hanging].astype(np.int64) * (_LONGEST_BRANCH + 1) + depths
    seen, counts = np.unique(kinds[are_spare(depths)], return_counts=True)
    has_a_side = (degree[holders] > 2) | (holders >= len(graph.node_of))  # a ring always has
    is_usual = has_a_side & np.isin(kinds, seen[counts > 2])
    is_branch = is_usual | are_spare(np.where(is_usual, 0, depths))

    radius = np.zeros(molecule.max() + 1, int)
    np.maximum.at(radius, molecule, depth)
    is_short = depths <= np.minimum(deepest, radius[molecule[hanging]] // _BACKBONE_OVER_SIDE)
    aside, cut_from = np.zeros(n_beads, bool), np.full(n_beads, -1)
    aside[hanging[is_branch & is_short]] = True
    for _ in range(deepest):
        aside[hanging] |= aside[holders]
    cut_from[hanging[is_branch]] = holders[is_branch]
    return (cut_from[bonds] == bonds[:, ::-1]).any(axis=1), aside


def _as_sites(
    graph: RingGraph, is_cut: Bool[np.ndarray, " edges"], aside: Bool[np.ndarray, " nodes"]
) -> Backbone:
    edges, n_beads = graph.edges, len(graph.node_of)
    # An atom of a backbone's ring stays in it, though it carries a side group.
    carriers = edges[(edges[:, 1] >= n_beads) & aside[edges[:, 0]] & ~aside[edges[:, 1]]]
    merged = np.arange(graph.n_nodes)
    merged[carriers[:, 0]] = carriers[:, 1]
    node_of = merged[graph.node_of]
    row_of = np.full(graph.n_nodes, -1)
    row_of[node_of] = np.arange(n_beads)
    edges = edges[~is_cut & ~aside[edges].any(axis=1)]

    # A ring with no atom of its own, as between two rungs of a ladder, is stepped over.
    is_hollow = row_of[edges[:, 1]] < 0
    spokes = edges[is_hollow & (_degrees(edges, graph.n_nodes)[edges[:, 1]] == 2)]
    across = spokes[np.argsort(spokes[:, 1]), 0].reshape(-1, 2)
    return Backbone(row_of[np.vstack([edges[~is_hollow], across])], row_of[node_of])


def _ring_graph(bonds: Bonds, n_beads: int) -> RingGraph:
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
        np.pad(np.sort(cycle), ((0, 0), (0, _LARGEST_RING - cycle.shape[1])), "edge")
        for first in range(0, len(starts), _BONDS_AT_ONCE)
        for cycle in _shortest_cycles(starts[first : first + _BONDS_AT_ONCE], graph)
    ]
    rings = np.unique(np.vstack([np.empty((0, _LARGEST_RING), int), *cycles]), axis=0)
    return _membership(rings.ravel(), np.arange(rings.size) // _LARGEST_RING, n_beads, len(rings))


def _may_close_a_ring(bonds: Bonds, graph: sparse.csr_array) -> Bool[np.ndarray, " bonds"]:
    count, molecule = csgraph.connected_components(graph)
    of_bond, degrees = molecule[bonds[:, 0]], np.diff(graph.indptr)[bonds]
    has_cycle = np.bincount(of_bond, minlength=count) >= np.bincount(molecule)
    return has_cycle[of_bond] & (degrees.max(axis=1) > 2) & (degrees.min(axis=1) > 1)


def _shortest_cycles(starts: Bonds, graph: sparse.csr_array) -> list[Int[np.ndarray, "_ _"]]:
    """Walk on from each bond in every way, until some walk is back where it began."""
    walks, origin, cycles = starts, np.arange(len(starts)), []
    while len(walks) and walks.shape[1] <= _LARGEST_RING:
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
