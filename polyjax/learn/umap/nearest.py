"""Nearest neighbours among rows: among all of them or, if they are many, in a k-d tree's leaves."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from polyjax.device import by_device
from polyjax.runtime.sorting import bisect, sort_with_rows
from polyjax.runtime.tiling import fold_tiles
from polyjax.runtime.xla import fusion_barrier, map_rows, reduce_fused, take

_LARGEST_LEAF = 128
_SPLIT_AXES = 32  # the later ones are never the widest
_SAMPLE = 64  # rows of a node that tell its widest axis

MOST_EXACT_ROWS = 2**15

_CANDIDATES = 2**13  # rows that a query is compared with, when there are more
_GROUP = 16
_SPARE = 2  # for ties that rounding breaks the wrong way
_FAR = 1e15  # where padding lies

_Nearest = tuple[Float[Array, "queries k"], Int[Array, "queries k"]]


class Tree(NamedTuple):
    """Balanced, of rows on their principal axes. Node i has the children 2i + 1 and 2i + 2."""

    axes: Int[Array, " nodes"]
    thresholds: Float[Array, " nodes"]
    leaves: Int[Array, "leaves members"]
    """Row numbers. One of `rows` or more is padding, and lies where it does modulo `rows`."""

    def leaf_of(self, queries: Float[Array, "queries size"]) -> Int[Array, " queries"]:
        each, node = jnp.arange(len(queries)), jnp.zeros(len(queries), jnp.int32)
        for _ in range(len(self.axes).bit_length()):
            node = 2 * node + 1 + (queries[each, self.axes[node]] > self.thresholds[node])
        return node - len(self.axes)


def build_tree(rows: Float[Array, "rows size"], multiple: int) -> Tree:
    """Halve the rows along their widest axis, down to leaves whose size is such a multiple."""
    depth = max(math.ceil(math.log2(len(rows) / _LARGEST_LEAF)), 1)
    leaf_size = multiple * math.ceil(len(rows) / 2**depth / multiple)
    members = jnp.arange(leaf_size << depth, dtype=jnp.int32)[None]
    axes, thresholds = [], []
    for _ in range(depth):
        real, half = members % len(rows), members.shape[1] // 2
        sample = rows[real[:, :: max(members.shape[1] // _SAMPLE, 1)], :_SPLIT_AXES]
        axes.append(sample.var(axis=1).argmax(axis=1))
        # Padding is moved a little, so that no threshold falls on the row that it copies.
        values = rows[real, axes[-1][:, None]] * jnp.where(members == real, 1, 1.001)
        bits = values.astype(jnp.float32).view(jnp.int32)
        _, order = sort_with_rows(bits ^ (bits >> 31 & 2**31 - 1))  # integers in the floats' order
        middle = jnp.take_along_axis(values, order[:, half - 1 : half + 1], axis=1)
        thresholds.append(middle.mean(axis=1))
        order += 2 * half * jnp.arange(len(order), dtype=order.dtype)[:, None]
        members = take(members.ravel(), order).reshape(-1, half)
    return Tree(jnp.concatenate(axes), jnp.concatenate(thresholds), members)


def nearest(
    queries: Float[Array, "queries size"], rows: Float[Array, "rows size"], k: int
) -> _Nearest:
    """The distances to each query's k nearest rows, ascending, and their indices.

    Beyond `MOST_EXACT_ROWS` rows, some neighbours are missed for ones a little farther away.
    A query's result never depends on the other queries.

    >>> rows = jnp.array([[0.0], [2.0], [4.0]])
    >>> distances, indices = jax.jit(lambda some: nearest(some, rows, k=2))(jnp.array([[2.5]]))
    >>> distances.tolist(), indices.tolist()
    ([[0.5, 1.5]], [[1, 2]])
    """
    if len(rows) > MOST_EXACT_ROWS:
        return nearest_in_leaves(queries, rows, k, max(_CANDIDATES, 8 * k))
    padded = jnp.pad(rows, ((0, -len(rows) % _GROUP), (0, 0)), constant_values=_FAR)
    lifted = _lifted(padded)
    block = by_device(cpu=2**22, accelerator=2**26) // len(padded)
    return map_rows(
        lambda some: _measured(some, padded, _shortlist(some, lifted, k), k),
        queries,
        min(block, 2**14),
    )


def nearest_in_leaves(
    queries: Float[Array, "queries size"], rows: Float[Array, "rows size"], k: int, candidates: int
) -> _Nearest:
    """`nearest` among so many candidates: the leaves of a k-d tree around the query's own."""
    tree = build_tree(rows, _GROUP)
    (n_leaves, leaf_size), size = tree.leaves.shape, rows.shape[1]
    in_leaves = take(rows, tree.leaves % len(rows))
    centres = in_leaves.mean(axis=1)
    _, around = nearest(centres, centres, min(-(-candidates // leaf_size), n_leaves))
    padded = jnp.where(tree.leaves[..., None] < len(rows), in_leaves, _FAR).reshape(-1, size)
    lifted = _lifted(padded).reshape(-1, leaf_size)

    # Queries in one leaf share their candidates, and so one matrix product.
    homes, order = sort_with_rows(tree.leaf_of(queries))
    starts = bisect(homes, jnp.arange(n_leaves + 1, dtype=homes.dtype))
    tile = min(5 * len(queries) // (4 * n_leaves) + 1, leaf_size)

    def search(some: Float[Array, "tile size"], leaves: Int[Array, " near"]) -> _Nearest:
        near = take(lifted, leaves + n_leaves * jnp.arange(size + 1)[:, None])
        places = fusion_barrier(near, lambda near: _shortlist(some, near.reshape(size + 1, -1), k))
        leaf, place = jnp.divmod(places, leaf_size)
        return _measured(some, padded, leaves[leaf] * leaf_size + place, k)

    def search_tiles(found: _Nearest, leaf: Int[Array, " tiles"], place: Array) -> _Nearest:
        slots = (starts[leaf] + place * tile)[:, None] + jnp.arange(tile)
        asking = jnp.where(slots < starts[leaf + 1, None], order[slots], len(queries))
        distances, places = jax.vmap(search)(queries[asking], around[leaf])
        indices = take(tree.leaves.ravel(), places)
        return (
            found[0].at[asking].set(distances, mode="drop"),
            found[1].at[asking].set(indices, mode="drop"),
        )

    found = jnp.zeros((len(queries), k), rows.dtype), jnp.zeros((len(queries), k), jnp.int32)
    at_once = by_device(cpu=1, accelerator=2**26 // (candidates * max(tile, size)))
    return fold_tiles(
        search_tiles, found, jnp.diff(starts), tile, min(at_once, len(queries), n_leaves)
    )


def _lifted(rows: Float[Array, "rows size"]) -> Float[Array, "size+1 rows"]:
    """With the squared norm as one more coordinate, a single product ranks rows by distance."""
    return jnp.vstack([rows.T, -(rows**2).sum(axis=1) / 2])


def _shortlist(
    queries: Float[Array, "queries size"], lifted: Float[Array, "size+1 rows"], k: int
) -> Int[Array, "queries few"]:
    """The k nearest rows lie in the k groups with the nearest members, so groups go first."""
    n_rows = lifted.shape[1]
    n_groups, each = n_rows // _GROUP, jnp.arange(len(queries))[:, None]
    extended = jnp.pad(queries, ((0, 0), (0, 1)), constant_values=1)
    closeness = jnp.dot(extended, lifted, precision="highest")
    closest = (queries**2).sum(axis=1, keepdims=True) / 2
    # Members of a group are strided, so that the maximum is taken between whole vectors.
    by_group = closeness.reshape(-1, _GROUP, n_groups).max(axis=1)
    groups = _lowest(closest - by_group, k + _SPARE)
    members = (groups[..., None] + n_groups * jnp.arange(_GROUP)).reshape(len(queries), -1)
    best = _lowest(closest - take(closeness.ravel(), members + each * n_rows), k + 2 * _SPARE)
    return jax.vmap(take)(members, best)


def _measured(
    queries: Float[Array, "queries size"],
    rows: Float[Array, "rows size"],
    members: Int[Array, "queries few"],
    k: int,
) -> _Nearest:
    """By plain differences, which round alike whatever other queries are in the block."""
    squares = ((take(rows, members) - queries[:, None]) ** 2).sum(axis=2)
    negative_squares, best = lax.top_k(-squares, k)
    return jnp.sqrt(-negative_squares), jax.vmap(take)(members, best).astype(jnp.int32)


def _lowest(values: Float[Array, "queries n"], k: int) -> Int[Array, "queries k"]:
    """The places of about the k lowest values, with each place in the low bits of its value.

    A minimum after another vectorises, and is several times as fast as `top_k`.
    """
    low = np.uint32(2 ** (values.shape[1] - 1).bit_length() - 1)
    keys = jnp.maximum(values, 1e-30).astype(jnp.float32).view(jnp.uint32) & ~low
    keys |= jnp.arange(values.shape[1], dtype=jnp.uint32)

    def next_lowest(floor: Array, _: None) -> tuple[Array, Array]:
        # Keys below the floor wrap around to the top.
        key = floor + reduce_fused(keys - floor[:, None], lax.min, np.uint32(2**32 - 1))
        return key + 1, key

    _, found = lax.scan(next_lowest, jnp.zeros_like(keys[:, 0]), length=min(k, values.shape[1]))
    return (found.T & low).astype(jnp.int32)
