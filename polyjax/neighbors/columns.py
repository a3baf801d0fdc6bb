"""Beads sorted into columns, so that a bead's neighbours lie in a few runs of consecutive rows.

The cell is cut along its first two vectors into columns at least one cutoff wide, and each
column into fine layers. One integer key, column then layer, orders the beads. Runs are found by
bisecting the keys, so empty space costs nothing and no shape depends on the box.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from polyjax.system.cell import Cell, heights, to_fractional, wrap

BLOCK = 32
"""Consecutive beads of one column that share their list of candidate neighbours."""

_ABSENT = 2**31 - 1  # the key of a row of NaN, which stands for no bead
_MAX_COLUMNS_PER_SIDE = 1024  # leaves 2,047 layers in an int32 key
_MAX_LAYERS = 2**16
_ROUNDING_MARGIN = 2e-6  # of the box: covers float32 error in a fractional coordinate


class Columns(NamedTuple):
    """A frame's beads in search order."""

    order: Int[Array, " beads"]
    """The input row of each sorted bead."""
    positions: Float[Array, "3 beads"]
    keys: Int[Array, " beads"]
    block_of: Int[Array, " beads"]
    n_blocks: Int[Array, ""]
    cell: Cell
    bins: Int[Array, "3"]
    """Columns along the first two cell vectors, and layers along the third."""
    reach: Int[Array, "3"]
    """How many bins away a neighbour can lie."""


def bisect(ascending: Int[Array, " n"], values: Int[Array, "*shape"]) -> Int[Array, "*shape"]:
    """How many entries are smaller than each value."""
    return jnp.searchsorted(ascending, values, method="scan_unrolled")


def sort_into_columns(
    positions: Float[Array, "3 beads"], cell: Cell, cutoff: Float[Array, ""] | float
) -> Columns:
    positions = wrap(positions, cell)
    span = cutoff / heights(cell) + _ROUNDING_MARGIN
    sides = jnp.clip(1 / span[:2], 1, _MAX_COLUMNS_PER_SIDE).astype(jnp.int32)
    layers = jnp.minimum(_ABSENT // sides.prod(), _MAX_LAYERS)
    bins = jnp.append(sides, layers)

    a, b, layer = jnp.clip(
        ((to_fractional(positions, cell) + 0.5) * bins[:, None]).astype(jnp.int32),
        0,
        bins[:, None] - 1,
    )
    rows = jnp.arange(positions.shape[1])
    keys = jnp.where(jnp.isnan(positions[0]), _ABSENT, (a * bins[1] + b) * layers + layer)
    keys, order = sort_with_rows(keys)

    starts_column = jnp.diff(keys // layers, prepend=-1) != 0
    place_in_column = rows - lax.cummax(jnp.where(starts_column, rows, 0))
    block_of = jnp.where(keys == _ABSENT, _ABSENT, jnp.cumsum(place_in_column % BLOCK == 0) - 1)
    n_blocks = jnp.max(block_of, where=keys != _ABSENT, initial=-1) + 1
    reach = jnp.ceil(span * bins).astype(jnp.int32)
    return Columns(order, positions[:, order], keys, block_of, n_blocks, cell, bins, reach)


def sort_with_rows(keys: Int[Array, " n"]) -> tuple[Int[Array, " n"], Int[Array, " n"]]:
    """Sorted keys and their rows. A CPU sorts both in one word three times as fast as apart."""
    with jax.enable_x64(True):
        words = lax.sort(keys.astype(jnp.int64) << 32 | jnp.arange(len(keys)), is_stable=False)
        return (words >> 32).astype(jnp.int32), words.astype(jnp.int32)
