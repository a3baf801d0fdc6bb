"""How well the chains around each bead are aligned with it."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from polyjax.neighbors import neighbor_sums
from polyjax.system.cell import Cell

ISOTROPIC = 1 / 3
"""The mean cos^2 between random directions, which an empty shell is given."""


def alignment_sums(
    positions: Float[Array, "beads 3"],
    cell: Cell,
    directions: Float[Array, "3 beads"],
    radii: Float[Array, " radii"],
) -> tuple[Float[Array, "beads radii"], Int[Array, "beads radii"]]:
    """The sum of (u_i . u_j)^2 over the neighbours within each radius, and their number."""
    sums, counts = neighbor_sums(
        _cos_squared, positions, cell, radii, tuple(directions), check_range=False
    )
    return sums[..., 0], counts


def mean_alignment(
    sums: Float[Array, "*shape"], counts: Int[Array, "*shape"]
) -> Float[Array, "*shape"]:
    return jnp.where(counts > 0, jnp.clip(sums / counts, 0, 1), ISOTROPIC)


def _cos_squared(own: tuple[Array, ...], other: tuple[Array, ...]) -> list[Array]:
    return [(own[0] * other[0] + own[1] * other[1] + own[2] * other[2]) ** 2]
