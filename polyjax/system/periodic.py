"""Graphs in a periodic box: their connected pieces, made whole, and their ways round the box."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.sparse import csgraph

_Nodes = Int[np.ndarray, " edges"]


class Joined(NamedTuple):
    piece: Int[np.ndarray, " nodes"]
    """From 0, in the order of their first nodes."""
    shifts: Int[np.ndarray, "nodes 3"]
    """By how many cell vectors each node must move to make its piece whole."""
    windings: Float[np.ndarray, "pieces 3 3"]
    """The sum of w w^T over the ways round the box, each of w cell vectors. Its rank is the number
    of directions in which the piece is endless."""


def pieces_of(count: int, i: _Nodes, j: _Nodes) -> Int[np.ndarray, " nodes"]:
    """Runs of consecutive nodes, which most chains are, need no search."""
    is_next, starts = j == i + 1, np.ones(count, np.int32)
    starts[j[is_next]] = 0
    run = np.cumsum(starts) - 1
    edges = np.ones((~is_next).sum(), bool), (run[i[~is_next]], run[j[~is_next]])
    graph = sparse.coo_array(edges, shape=(int(starts.sum()),) * 2)
    return csgraph.connected_components(graph, directed=False)[1][run]


def join(count: int, i: _Nodes, j: _Nodes, images: Int[np.ndarray, "edges 3"]) -> Joined:
    """`images` are the cell vectors by which j must move to lie beside i.

    >>> joined = join(3, np.array([0, 1]), np.array([1, 0]), np.array([[0, 0, 0], [0, 0, 1]]))
    >>> joined.piece.tolist(), joined.windings[0].diagonal().tolist()
    ([0, 0, 1], [0.0, 0.0, 1.0])
    """
    crosses = (images[:, 0] | images[:, 1] | images[:, 2]) != 0
    part = pieces_of(count, i[~crosses], j[~crosses])
    i, j, images, count = part[i[crosses]], part[j[crosses]], images[crosses], int(part.max()) + 1
    pieces = pieces_of(count, i, j)

    # One search from a common root spans every piece. An entry names one edge, and its sense.
    roots = np.unique(pieces, return_index=True)[1]
    keys = np.minimum(i, j).astype(np.int64) * count + np.maximum(i, j)
    once = np.unique(keys, return_index=True)[1]
    once = once[i[once] != j[once]]
    rows, columns = np.hstack([(i[once], j[once]), (j[once], i[once]), (0 * roots + count, roots)])
    entries = np.concatenate([once + 1, -once - 1, 0 * roots + len(i) + 1])
    graph = sparse.csr_array((entries, (rows, columns)), shape=(count + 1, count + 1))
    parents = csgraph.breadth_first_order(abs(graph), count)[1].clip(min=0)
    parents[count] = count
    edges = np.append(graph[parents[:count], np.arange(count)], len(i) + 1)
    shifts = np.sign(edges)[:, None] * np.pad(images, ((0, 1), (0, 0)))[np.abs(edges) - 1]
    while (parents != count).any():
        shifts, parents = shifts + shifts[parents], parents[parents]

    ways, windings = images + shifts[i] - shifts[j], np.zeros((len(roots), 3, 3))
    np.add.at(windings, pieces[i], ways[:, :, None] * ways[:, None])
    return Joined(pieces[part], shifts.astype(np.int32).take(part, axis=0), windings)


def moments(
    positions: Float[np.ndarray, "beads 3"], groups: Int[np.ndarray, " beads"], count: int = 0
) -> tuple[np.ndarray, np.ndarray, Float[np.ndarray, "groups 3 3"]]:
    """The beads, the centre and the gyration tensor of each group that is made whole."""
    sizes, groups = np.bincount(groups, minlength=count), groups.astype(np.intp)
    weights, tensors = 1 / sizes.clip(min=1), np.empty((len(sizes), 3, 3))
    centres = np.array([np.bincount(groups, axis, len(sizes)) * weights for axis in positions.T])
    offsets = [axis - centre[groups] for axis, centre in zip(positions.T, centres, strict=True)]
    for a, b in zip(*np.triu_indices(3), strict=True):
        products = np.bincount(groups, offsets[a] * offsets[b], len(sizes))
        tensors[:, a, b] = tensors[:, b, a] = products * weights
    return sizes, centres.T, tensors
