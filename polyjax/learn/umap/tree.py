"""A balanced k-d tree of rows that are given on their principal axes."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from polyjax.neighbors.columns import sort_with_rows
from polyjax.runtime.xla import take

_LARGEST_LEAF = 128
_SPLIT_AXES = 32  # the later ones are never the widest
_SAMPLE = 64  # rows of a node that tell its widest axis


class Tree(NamedTuple):
    """Node i has the children 2i + 1 and 2i + 2."""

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
