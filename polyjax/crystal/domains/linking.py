"""Which crystalline beads hang together: connected components, found on the device."""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from polyjax.descriptors import Strands
from polyjax.neighbors.columns import Columns, select_beads
from polyjax.neighbors.linking import link_neighbors
from polyjax.runtime.xla import take
from polyjax.system.cell import dot

LIKE_DIRECTION = 0.85
"""The least cos^2 between linked beads: 23 degrees."""

_PerSlot = Int[Array, " slots"]


def link_beads(
    columns: Columns,
    strands: Strands,
    directions: Float[Array, "3 slots"],
    crystalline: Bool[Array, " slots"],
    aligned: Bool[Array, " slots"],
) -> _PerSlot:
    """For each crystalline slot, the lowest slot of its domain, by links up to the cutoff.

    Beads that are not `aligned` are crystalline by their lattice alone, and link in any direction.
    """

    def are_alike(own: Sequence[Array], other: Sequence[Array]) -> Array:
        cosine = own[0] * other[0] + own[1] * other[1] + own[2] * other[2]
        return cosine**2 + own[3] * other[3] > LIKE_DIRECTION

    return link_neighbors(
        select_beads(columns, take(crystalline, columns.order)),
        _along_strands(crystalline, directions, strands),
        (*directions, 1 - aligned.astype(directions.dtype)),
        are_alike,
    )


def _along_strands(
    crystalline: Bool[Array, " slots"], directions: Float[Array, "3 slots"], strands: Strands
) -> _PerSlot:
    """Bonded beads are linked without a search."""
    aligned = dot(directions, jnp.roll(directions, 1, axis=1)) ** 2 > LIKE_DIRECTION
    continues = crystalline & jnp.roll(crystalline, 1) & aligned & (strands.place > 0)
    return lax.cummax(jnp.where(continues, 0, jnp.arange(len(continues))))
