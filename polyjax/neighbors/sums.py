"""Sums of pair values over each bead's neighbours, for several radii in one pass."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import cycle

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int, PyTree, Shaped

from polyjax.neighbors.columns import Columns, sort_into_columns
from polyjax.neighbors.tiles import BLOCK, Tiles, fold_columns, fold_neighbors
from polyjax.runtime.xla import fusion_barrier, sum_together, take, without_gradient
from polyjax.system.cell import Cell

MAX_NEIGHBORS = 131_000
"""Beyond this the integer sum of one bead could overflow."""

# A pair is one int32: a count of one above bit 23, and its value in steps of 2^-14 below.
_VALUE_BITS = 23
_STEPS = 2**14
_ALIGNER = np.float32(2**_VALUE_BITS / _STEPS)

_SIGNED = np.float32(3)  # adding it rounds a value from -1 to 1 into the mantissa's low bits

_AS_ONE_RUN = lax.ScatterDimensionNumbers((1,), (), (0,))

_Totals = Int[Array, " totals"]


def neighbor_sums(
    pair_values: Callable[[PyTree, PyTree], Sequence[Float[Array, "..."]]],
    positions: Float[Array, "beads 3"],
    cell: Cell,
    radii: Float[Array, " radii"],
    attributes: PyTree[Shaped[Array, " beads"]],
    check_range: bool = True,
) -> tuple[Float[Array, "beads radii values"], Int[Array, "beads radii"]]:
    """For each bead and radius, sum values over the other beads, and images, closer than that.

    `pair_values(own, other)` gets the two beads' attributes and returns a list of float32 values
    between 0 and 1, by elementwise arithmetic. Each is rounded by at most 3e-5 and summed as an
    integer, so the result does not depend on the order of the beads.

    Args:
        pair_values: Gives the values of a pair.
        positions: NaN stands for no bead.
        cell: The cell vectors as rows, in the units of the positions.
        radii: In the same units and in any order, though the shortest first is fastest.
        attributes: Arrays with one number per bead.
        check_range: Whether to look for values that are not between 0 and 1.

    Returns:
        The sums and the counts. Sums are NaN for a bead with over `MAX_NEIGHBORS` neighbours, or
        with a value out of range; without `check_range`, which is faster, those are garbage.

    >>> positions, weights = np.outer(range(3), [1.0, 1, 1]), np.array([0.25, 0.5, 1])
    >>> weight_around = jax.jit(partial(neighbor_sums, lambda own, other: [other]))
    >>> sums, counts = weight_around(positions, 9 * np.eye(3), np.array([2.0]), weights)
    >>> sums.ravel().tolist(), counts.ravel().tolist()
    ([0.5, 1.25, 0.5], [1, 2, 1])
    """
    if check_range:

        def with_alarm(own: PyTree, other: PyTree) -> list[Float[Array, "..."]]:
            values = pair_values(own, other)
            in_range = reduce(jnp.logical_and, [(v > -1e-5) & (v < 1 + 1e-5) for v in values])
            return [(~in_range).astype(jnp.float32), *(jnp.clip(v, 0, 1) for v in values)]

        sums, counts = neighbor_sums(
            with_alarm, positions, cell, radii, attributes, check_range=False
        )
        return jnp.where(sums[..., :1] > 0, jnp.nan, sums[..., 1:]), counts

    columns = sort_into_columns(positions.T, cell, radii.max())
    return column_sums(pair_values, columns, radii, attributes)


def column_sums(
    pair_values: Callable[[PyTree, PyTree], Sequence[Float[Array, "..."]]],
    columns: Columns,
    radii: Float[Array, " radii"],
    attributes: PyTree[Shaped[Array, " beads"]],
) -> tuple[Float[Array, "beads radii values"], Int[Array, "beads radii"]]:
    """`neighbor_sums`, unchecked, for beads that are sorted for the largest radius."""
    attributes, n_beads = without_gradient(attributes), len(columns.order)
    with_itself = jnp.stack(
        [_pack(value) for value in pair_values(attributes, attributes)], axis=-1
    )[:, None]
    width = 2 * len(radii) * with_itself.shape[-1]
    squares = (radii**2).astype(jnp.float32)

    def add_tiles(skipped: int, totals: _Totals, tiles: Tiles) -> _Totals:
        values = pair_values(tiles.own.attributes, tiles.other.attributes)
        terms = _sum_within(tiles.distance_squared, list(map(_pack, values)), squares[skipped:])
        sums = jnp.stack([0 * terms[0]] * skipped * len(values) + terms, axis=-1)
        sums = jnp.where(tiles.rows[..., None] < n_beads, sums, 0)
        parts = jnp.concatenate(_unpack(sums), axis=-1).reshape(len(sums), -1)
        return lax.scatter_add(totals, tiles.rows[:, :1] * width, parts, _AS_ONE_RUN, mode="clip")

    # Most tiles lie too far from their block for the first radii, if those are the short ones.
    inner = math.ceil(0.4 * len(radii))
    beyond = (radii[:inner].max(), partial(add_tiles, inner)) if inner > 1 else None

    # Summed in the order of the search, a block's totals are one run of memory.
    slots = jnp.arange(n_beads, dtype=jnp.int32)
    totals = fold_columns(
        partial(add_tiles, 0),
        jnp.zeros((n_beads + BLOCK) * width, jnp.int32),
        columns._replace(order=slots),
        jax.tree.map(lambda each: take(jnp.asarray(each), columns.order), attributes),
        beyond,
    )
    totals = take(totals.reshape(-1, width), slots.at[columns.order].set(slots))
    totals = fusion_barrier(totals, lambda stored: stored.reshape(len(slots), 2, len(radii), -1))
    sums, counts = map(jnp.subtract, jnp.unstack(totals, axis=1), _unpack(with_itself))
    return jnp.where(counts > MAX_NEIGHBORS, jnp.nan, sums / _STEPS), counts[..., 0]


def signed_sums(
    pair_values: Callable[[Tiles], Sequence[Float[Array, "..."]]],
    count: int,
    positions: Float[Array, "beads 3"],
    cell: Cell,
    cutoff: float,
    attributes: PyTree[Shaped[Array, " beads"]],
) -> Float[Array, "count beads"]:
    """Like `neighbor_sums`, for `count` values from -1 to 1 that may depend on the distance.

    They are rounded by 1e-7 and summed as integers, and a bead's pair with itself is among them.
    """

    def add_tiles(totals: Array, tiles: Tiles) -> Array:
        is_near = tiles.distance_squared < cutoff**2
        bits = [
            jnp.where(is_near, (value + _SIGNED).view(jnp.int32) - _SIGNED.view(np.int32), 0)
            for value in pair_values(tiles)
        ]
        sums = jnp.stack(sum_together(bits), axis=-1)
        # One tile's sum fills an integer, so the totals keep its two halves apart.
        halves = jnp.concatenate([sums >> 16, sums & 0xFFFF], axis=-1)
        return totals.at[tiles.rows].add(halves, mode="drop")

    nothing = jnp.zeros((len(positions), 2 * count), jnp.int32)
    totals = fold_neighbors(add_tiles, nothing, positions, cell, cutoff, attributes).T
    high, low = jnp.split(totals.astype(jnp.float32), 2)
    return (high * 2**16 + low) * np.spacing(_SIGNED)


def _sum_within(
    distance_squared: Float[Array, "tiles block width"],
    packed: list[Int[Array, "..."]],
    squares: Float[Array, " radii"],
) -> list[Int[Array, "tiles block"]]:
    """For each squared radius, the sum of each packed value over the pairs within it.

    The pairs are compared with the radii inside the reduction. Given a masked operand for each
    radius, a GPU's compiler would first write all distances and values to memory. So an element
    is either a pair, whose slots hold the squared radii, or a partial result, whose slots are sums.
    """
    n_values = len(packed)

    def sums_of(is_pair: Array, distance: Array, *rest: Array) -> list[Array]:
        return [
            lax.select(is_pair, jnp.where(distance < slot.view(distance.dtype), value, 0), slot)
            for value, slot in zip(cycle(rest[:n_values]), rest[n_values:])
        ]

    def add(left: list[Array], right: list[Array]) -> list[ArrayLike]:
        return [*no_pair, *map(lax.add, sums_of(*left), sums_of(*right))]

    no_pair: list[ArrayLike] = [np.False_, np.float32(0), *[np.int32(0)] * n_values]
    slots = [square.view(jnp.int32) for square in squares for _ in packed]
    operands = list(
        jnp.broadcast_arrays(True, distance_squared.astype(jnp.float32), *packed, *slots)
    )
    sums = lax.reduce(operands, no_pair + [np.int32(0)] * len(slots), add, dimensions=(2,))
    return list(sums[len(no_pair) :])


def _pack(value: Float[Array, "*shape"]) -> Int[Array, "*shape"]:
    """Adding 512 rounds a value into the low bits of the mantissa, faster than a cast does."""
    bits = lax.bitcast_convert_type(value.astype(jnp.float32) + _ALIGNER, jnp.int32)
    return bits - (_ALIGNER.view(np.int32) - np.int32(2**_VALUE_BITS))


def _unpack(packed: Int[Array, "*shape"]) -> list[Int[Array, "*shape"]]:
    """The values and the counts."""
    return [packed & (2**_VALUE_BITS - 1), lax.shift_right_logical(packed, np.int32(_VALUE_BITS))]
