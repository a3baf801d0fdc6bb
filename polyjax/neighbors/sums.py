"""Sums of pair values over each bead's neighbours, for several radii in one pass."""

from collections.abc import Callable, Sequence
from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PyTree, Shaped

from polyjax.neighbors.tiles import Tiles, fold_neighbors
from polyjax.runtime.xla import sum_together
from polyjax.system.cell import Cell

MAX_NEIGHBORS = 131_000
"""Beyond this the integer sum of one bead could overflow."""

# A pair is one int32: a count of one above bit 23, and its value in steps of 2^-14 below.
_VALUE_BITS = 23
_STEPS = 2**14
_ALIGNER = np.float32(2**_VALUE_BITS / _STEPS)

_Totals = Int[Array, "beads 2 radii values"]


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

    Returns:
        The sums and the counts. Sums are NaN for a bead with over `MAX_NEIGHBORS` neighbours, or
        with a value out of range; without `check_range`, which is faster, those are garbage.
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

    with_itself = jnp.stack(
        [_pack(value) for value in pair_values(attributes, attributes)], axis=-1
    )[:, None]
    descending = jnp.sort(radii, descending=True)
    rank = (descending > radii[:, None]).sum(axis=1)

    def add_tiles(totals: _Totals, tiles: Tiles) -> _Totals:
        distance_squared = tiles.distance_squared
        packed = [
            _pack(value) for value in pair_values(tiles.own.attributes, tiles.other.attributes)
        ]
        terms: list[Array] = []
        for radius in descending:  # masking the masked again needs one mask register, not eight
            packed = [jnp.where(distance_squared < radius * radius, pair, 0) for pair in packed]
            terms += packed
        sums = jnp.stack(sum_together(terms), axis=-1).reshape(tiles.rows.size, len(radii), -1)
        return totals.at[tiles.rows.ravel()].add(jnp.stack(_unpack(sums[:, rank]), 1), mode="drop")

    totals = jnp.zeros((len(positions), 2, len(radii), with_itself.shape[-1]), jnp.int32)
    totals = fold_neighbors(add_tiles, totals, positions, cell, descending[0], attributes)
    sums, counts = map(jnp.subtract, jnp.unstack(totals, axis=1), _unpack(with_itself))
    return jnp.where(counts > MAX_NEIGHBORS, jnp.nan, sums / _STEPS), counts[..., 0]


def _pack(value: Float[Array, "*shape"]) -> Int[Array, "*shape"]:
    """Adding 512 rounds a value into the low bits of the mantissa, faster than a cast does."""
    bits = lax.bitcast_convert_type(value.astype(jnp.float32) + _ALIGNER, jnp.int32)
    return bits - (_ALIGNER.view(np.int32) - np.int32(2**_VALUE_BITS))


def _unpack(packed: Int[Array, "*shape"]) -> list[Int[Array, "*shape"]]:
    """The values and the counts."""
    return [packed & (2**_VALUE_BITS - 1), lax.shift_right_logical(packed, np.int32(_VALUE_BITS))]
