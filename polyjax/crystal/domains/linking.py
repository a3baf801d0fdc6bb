"""Which crystalline beads hang together: connected components, found on the device."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from polyjax.descriptors import Strands
from polyjax.neighbors import Tiles
from polyjax.neighbors.columns import Columns, select_beads
from polyjax.neighbors.tiles import fold_columns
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
    No pair list is stored. In each search, a bead notes the lowest and the highest domain that it
    touches, and those are merged. Two or three searches leave none that touch.
    """
    present = select_beads(columns, take(crystalline, columns.order))

    def touched(roots: _PerSlot) -> Int[Array, "2 slots"]:
        def visit(found: Array, tiles: Tiles) -> Array:
            (own_root, *own), (root, *other) = tiles.own.attributes, tiles.other.attributes
            cosine = own[0] * other[0] + own[1] * other[1] + own[2] * other[2]
            linked = (tiles.distance_squared < columns.cutoff**2) & (
                cosine**2 + own[3] * other[3] > LIKE_DIRECTION
            )
            offered = jnp.where(linked, root, own_root)
            lowest = lax.reduce(
                [offered, -offered],
                [np.int32(len(roots))] * 2,
                lambda left, right: list(map(jnp.minimum, left, right)),
                dimensions=(2,),
            )
            return found.at[tiles.rows].min(jnp.stack(lowest, axis=-1), mode="drop")

        itself = jnp.stack([roots, -roots], axis=1)
        attributes = roots, *directions, 1 - aligned.astype(directions.dtype)
        return jnp.abs(fold_columns(visit, itself, present, attributes).T)

    def search_and_merge(state: tuple[_PerSlot, Array]) -> tuple[_PerSlot, Array]:
        partners = touched(state[0])
        return _merged(state[0], partners), (partners != state[0]).any()

    start = _along_strands(crystalline, directions, strands), crystalline.any()
    return lax.while_loop(lambda state: state[1], search_and_merge, start)[0]


def _along_strands(
    crystalline: Bool[Array, " slots"], directions: Float[Array, "3 slots"], strands: Strands
) -> _PerSlot:
    """Bonded beads are linked without a search."""
    aligned = dot(directions, jnp.roll(directions, 1, axis=1)) ** 2 > LIKE_DIRECTION
    continues = crystalline & jnp.roll(crystalline, 1) & aligned & (strands.place > 0)
    return lax.cummax(jnp.where(continues, 0, jnp.arange(len(continues))))


def _merged(roots: _PerSlot, partners: Int[Array, "2 slots"]) -> _PerSlot:
    """Hook the higher root of each link to the lower, and shorten the paths, until none differ."""

    def hook(roots: _PerSlot) -> _PerSlot:
        others = roots[partners]
        hooked = roots.at[jnp.maximum(roots, others)].min(jnp.minimum(roots, others))
        return lax.while_loop(lambda r: (r[r] != r).any(), lambda r: r[r], hooked)

    return lax.while_loop(lambda roots: (roots[partners] != roots).any(), hook, roots)
