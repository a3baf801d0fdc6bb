"""Which beads hang together through their neighbours, without a list of pairs."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Int

from polyjax.neighbors.columns import Columns
from polyjax.neighbors.tiles import Tiles, fold_columns
from polyjax.runtime.components import merged

_PerBead = Int[Array, " beads"]


def link_neighbors(
    columns: Columns,
    roots: _PerBead,
    attributes: Sequence[Array] = (),
    are_alike: Callable[[Sequence[Array], Sequence[Array]], Bool[ArrayLike, "..."]] = lambda *_: (
        True
    ),
) -> _PerBead:
    """Each bead's lowest relative, given that from its bonds, by links up to the cutoff.

    In each search, a bead notes the lowest and the highest group that it touches, and those are
    merged. Two or three searches leave none that touch.
    """

    def visit(found: Array, tiles: Tiles) -> Array:
        (own_root, *own), (root, *other) = tiles.own.attributes, tiles.other.attributes
        linked = (tiles.distance_squared < columns.cutoff**2) & are_alike(own, other)
        offered = jnp.where(linked, root, own_root)
        lowest = lax.reduce(
            [offered, -offered],
            [np.int32(len(roots))] * 2,
            lambda left, right: list(map(jnp.minimum, left, right)),
            dimensions=(2,),
        )
        return found.at[tiles.rows].min(jnp.stack(lowest, axis=-1), mode="drop")

    def search_and_merge(state: tuple[_PerBead, Array]) -> tuple[_PerBead, Array]:
        itself = jnp.stack([state[0], -state[0]], axis=1)
        partners = jnp.abs(fold_columns(visit, itself, columns, (state[0], *attributes)).T)
        return merged(state[0], partners), (partners != state[0]).any()

    has_beads = columns.starts[-1] > 0
    return lax.while_loop(lambda state: state[1], search_and_merge, (roots, has_beads))[0]
