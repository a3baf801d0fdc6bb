"""The backbone of molecules with hydrogens, side groups and small rings, from their bonds."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csgraph

from polyjax.chains import Bonds, bond_graph

_HYDROGEN_BOND_SHARE = 0.8  # of the longer bonds between heavier atoms; C-H has 0.71 of C-C
_SMALL_RING_RADIUS = 4
# The deepest side group. A deeper branch holds a conformation window, and is a strand of its own.
_DEEPEST_IN_BEADS, _DEEPEST_IN_ATOMS = 4, 10
_BACKBONE_OVER_SIDE = 3  # a star's arms are no side groups, however short

_FewerBonds = Int[np.ndarray, "_ 2"]
_PerBead = Int[np.ndarray, " beads"]


def backbone_bonds(bonds: Bonds, lengths: Float[np.ndarray, " bonds"], n_beads: int) -> _FewerBonds:
    """The bonds that are left without hydrogens and side groups, each small ring crossed once."""
    bonds, first = np.unique(np.sort(bonds, axis=1) @ [n_beads, 1], return_index=True)
    bonds, lengths = np.column_stack(np.divmod(bonds, n_beads)), lengths[first]
    to_hydrogen = _bonds_to_hydrogen(bonds, lengths, n_beads)
    is_all_atom = (_degrees(bonds, n_beads)[bonds[to_hydrogen]] > 2).any()
    deepest = _DEEPEST_IN_ATOMS if is_all_atom or _is_comb(bonds, n_beads) else _DEEPEST_IN_BEADS
    return _without_side_groups(
        _with_small_rings_opened(bonds[~to_hydrogen], n_beads), n_beads, deepest
    )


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
    molecule = _molecules(bonds, n_beads)[bonds[:, 0]]
    is_rule = np.bincount(molecule, short & hanging) >= 0.2 * np.bincount(molecule, inner)
    return short & is_rule[molecule]


def _molecules(bonds: Bonds, n_beads: int) -> _PerBead:
    return csgraph.connected_components(bond_graph(bonds[:, 0], bonds[:, 1], n_beads))[1]


def _is_comb(bonds: Bonds, n_beads: int) -> bool:
    """Whether most branch points are so close to another that no strand would be left between."""
    branches = _degrees(bonds, n_beads) > 2
    graph = bond_graph(bonds[:, 0], bonds[:, 1], n_beads).astype(int)
    beside = graph @ branches.astype(int)
    within_two = beside + graph @ beside - branches * graph.sum(axis=1)
    return bool(branches.any() and (within_two[branches] > 0).mean() > 0.5)


def _with_small_rings_opened(bonds: Bonds, n_beads: int) -> _FewerBonds:
    """A breadth-first tree keeps the shortest way through each ring. Large rings stay closed."""
    molecule = _molecules(bonds, n_beads)
    # The tree must grow from the backbone, which the way back from the farthest bead soon reaches.
    order, parent = _search(bonds, np.unique(molecule, return_index=True)[1], n_beads)
    roots = order[::-1][np.unique(molecule[order[::-1]], return_index=True)[1]]
    for _ in range(_DEEPEST_IN_ATOMS + 1):
        roots = parent[roots]
    _, parent = _search(bonds, roots, n_beads)

    is_branched = np.bincount(molecule, _degrees(bonds, n_beads) > 2) > 0
    closing = (parent[bonds] != bonds[:, ::-1]).all(axis=1) & is_branched[molecule[bonds[:, 0]]]
    ancestors = [bonds[closing]]
    for _ in range(_SMALL_RING_RADIUS):
        ancestors.append(parent[ancestors[-1]])
    one_side, other_side = np.transpose(ancestors)
    closing[closing] = (one_side[:, :, None] == other_side[:, None]).any(axis=(1, 2))
    return bonds[~closing]


def _search(
    bonds: Bonds, roots: Int[np.ndarray, " molecules"], n_beads: int
) -> tuple[_PerBead, _PerBead]:
    """The beads by their distance from their molecule's root, and each one's parent."""
    graph = bond_graph(
        np.append(bonds[:, 0], roots), np.append(bonds[:, 1], [n_beads] * len(roots)), n_beads + 1
    )
    order, parent = csgraph.breadth_first_order(graph, n_beads)
    parent[roots] = roots
    return order[1:], parent[:-1]


def _peel(bonds: Bonds, n_beads: int, rounds: int) -> tuple[_PerBead, _PerBead]:
    """Strip dead ends, round after round: each bead's round, and what it hung from, or -1."""
    degree, partner_sum = _degrees(bonds, n_beads), np.zeros(n_beads, int)
    np.add.at(partner_sum, bonds, bonds[:, ::-1])
    depth, parent = np.full(n_beads, rounds + 1), np.full(n_beads, -1)
    ends = np.flatnonzero(degree <= 1)
    for number in range(1, rounds + 1):
        depth[ends] = number
        ends = ends[degree[ends] == 1]
        holders = parent[ends] = partner_sum[ends]
        degree[ends] = 0
        np.subtract.at(degree, holders, 1)
        np.subtract.at(partner_sum, holders, ends)
        ends = np.unique(holders[(degree[holders] <= 1) & (depth[holders] > rounds)])
    return depth, parent


def _without_side_groups(bonds: Bonds, n_beads: int, deepest: int) -> _FewerBonds:
    rounds = _BACKBONE_OVER_SIDE * deepest
    depth, parent = _peel(bonds, n_beads, rounds)
    molecule = _molecules(bonds, n_beads)
    count = molecule.max() + 1
    radius = np.zeros(count, int)
    np.maximum.at(radius, molecule, depth)

    # A bead carries the backbone on in its two deepest directions; the others are side groups.
    hanging = np.flatnonzero((parent >= 0) & (depth < depth[parent]))
    hanging = hanging[np.lexsort([-depth[hanging], parent[hanging]])]
    holders = parent[hanging]
    deeper_ways = (_degrees(bonds, n_beads) - np.bincount(holders, minlength=n_beads))[holders]
    rank = deeper_ways + np.arange(len(holders)) - np.searchsorted(holders, holders)
    is_short = depth[hanging] <= np.minimum(
        deepest, radius[molecule[hanging]] // _BACKBONE_OVER_SIDE
    )
    aside = np.zeros(n_beads, bool)
    aside[hanging[(rank >= 2) & is_short]] = True

    # Nor does the backbone run out along the side group of its last monomer.
    side_depth, carries = np.zeros(count, int), np.zeros(n_beads, bool)
    np.maximum.at(side_depth, molecule[aside], depth[aside])
    carries[parent[aside]] = True
    is_plain = ~carries
    for level in range(1, deepest):
        is_plain[holders[(depth[hanging] == level) & ~is_plain[hanging]]] = False
    is_tail = (
        carries[holders] & is_plain[hanging] & (depth[hanging] <= side_depth[molecule[hanging]])
    )
    aside[hanging[is_tail & (depth[hanging] > 1)]] = True

    for _ in range(deepest):
        aside[hanging] |= aside[holders]
    return bonds[~aside[bonds].any(axis=1)]
