"""How well the chains around each bead are aligned with it."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from polyjax.cell import Cell
from polyjax.neighbors import neighbor_sums

ISOTROPIC = 1 / 3
"""The mean cos^2 between random directions, which an empty shell is given."""


def shell_alignment(
    positions: Float[Array, "beads 3"],
    cell: Cell,
    directions: Float[Array, "3 beads"],
    radii: Float[Array, " radii"],
) -> tuple[Float[Array, "beads radii-1"], Float[Array, " beads"], Int[Array, " beads"]]:
    """The mean (u_i . u_j)^2 in the shells between ascending radii; and within the last radius,
    with the number of neighbours there.
    """
    sums, counts = neighbor_sums(
        _cos_squared, positions, cell, radii, tuple(directions), check_range=False
    )
    sums = sums[..., 0]
    return _mean(jnp.diff(sums), jnp.diff(counts)), _mean(sums[:, -1], counts[:, -1]), counts[:, -1]


def _cos_squared(own: tuple[Array, ...], other: tuple[Array, ...]) -> list[Array]:
    return [(own[0] * other[0] + own[1] * other[1] + own[2] * other[2]) ** 2]


def _mean(sums: Float[Array, "*shape"], counts: Int[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.where(counts > 0, jnp.clip(sums / counts, 0, 1), ISOTROPIC)
