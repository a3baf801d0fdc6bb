"""Beads sorted into columns, so that a bead's neighbours lie in a few runs of consecutive rows.

The cell is cut along its first two vectors into columns, a cutoff wide or half of that, and each
column into fine layers. One integer key, column then layer, orders the beads. Runs are found by
bisecting a column's keys, so empty layers cost nothing and no shape depends on the box.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from polyjax.runtime.sorting import bisect, sort_with_rows
from polyjax.runtime.xla import take, without_gradient
from polyjax.system.cell import Cell, heights, to_fractional, wrap

ROUNDING_MARGIN = 2e-6
"""Of the box: covers float32 error in a fractional coordinate."""

_ABSENT = 2**31 - 1  # the key of a row of NaN, which stands for no bead
_MOST_COLUMNS = (2**14, 2**20)  # one per bead, within these bounds; 2,047 layers still fit a key
_MAX_LAYERS = 2**16
_CROWDED = 40  # beads in a cube of one cutoff, from which narrow columns repay their many runs


class Columns(NamedTuple):
    """A frame's beads in search order."""

    order: Int[Array, " beads"]
    """The input row of each sorted bead."""
    positions: tuple[Float[Array, " beads"], ...]
    """x, y and z."""
    keys: Int[Array, " beads"]
    starts: Int[Array, " edges"]
    """Where each column begins among the sorted beads. Those beyond the box are empty."""
    cell: Cell
    bins: Int[Array, "3"]
    """Columns along the first two cell vectors, and layers along the third."""
    cutoff: Float[Array, ""]


def sort_into_columns(
    positions: Float[Array, "3 beads"], cell: Cell, cutoff: Float[Array, ""] | float
) -> Columns:
    """Sort beads for a search within `cutoff`. A position of NaN is in no column."""
    positions, cell = without_gradient((positions, cell))
    positions = wrap(positions, cell)
    fractions, is_bead = to_fractional(positions, cell) + 0.5, ~jnp.isnan(positions[0])
    most = min(max(positions.shape[1], _MOST_COLUMNS[0]), _MOST_COLUMNS[1])

    span = cutoff / heights(cell) + ROUNDING_MARGIN
    is_crowded = _crowding(fractions / span[:, None], is_bead) > _CROWDED
    sides = jnp.clip(jnp.where(is_crowded, 2, 1) / span[:2], 1, most)
    sides = jnp.maximum(sides * jnp.minimum(jnp.sqrt(most / sides.prod()), 1), 1).astype(jnp.int32)
    sides = sides.at[1].min(most // sides[0])
    layers = jnp.minimum(_ABSENT // sides.prod(), _MAX_LAYERS)
    bins = jnp.append(sides, layers)

    a, b, layer = jnp.clip((fractions * bins[:, None]).astype(jnp.int32), 0, bins[:, None] - 1)
    keys, order = sort_with_rows(jnp.where(is_bead, (a * bins[1] + b) * layers + layer, _ABSENT))
    starts = bisect(keys, jnp.minimum(jnp.arange(most + 1), sides.prod()) * layers)
    in_order = tuple(take(axis, order) for axis in positions)
    return Columns(order, in_order, keys, starts, cell, bins, jnp.asarray(cutoff, cell.dtype))


def select_beads(columns: Columns, is_kept: Bool[Array, " beads"]) -> Columns:
    """Only some of the sorted beads, which saves sorting them again. They come first."""
    places, kept_before = places_of(is_kept)
    keys = jnp.where(jnp.arange(len(places)) < kept_before[-1], take(columns.keys, places), _ABSENT)
    return columns._replace(
        order=take(columns.order, places),
        positions=tuple(take(axis, places) for axis in columns.positions),
        keys=keys,
        starts=take(kept_before, columns.starts),
    )


def places_of(flags: Bool[Array, " n"]) -> tuple[Int[Array, " n"], Int[Array, " n+1"]]:
    """Where the true flags are, followed by zeros; and how many come before each place."""
    before = jnp.pad(jnp.cumsum(flags), (1, 0))
    ranks = jnp.where(flags, before[:-1], len(flags))
    return jnp.zeros_like(ranks).at[ranks].set(jnp.arange(len(flags)), mode="drop"), before


def _crowding(in_cutoffs: Float[Array, "3 beads"], is_bead: Array) -> Float[Array, ""]:
    """The beads that share a typical bead's cube. The mean density would overlook a drop."""
    a, b, c = in_cutoffs.astype(jnp.int32)
    size = 1 << len(is_bead).bit_length()
    slots = jnp.where(is_bead, (a * 73856093 + b * 19349663 + c) & (size - 1), size)
    counts = jnp.zeros(size, jnp.int32).at[slots].add(1, mode="drop").astype(jnp.float32)
    return (counts**2).sum() / jnp.maximum(is_bead.sum(), 1)
