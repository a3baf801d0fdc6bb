"""The beads in a sphere around each of a few chosen beads, as one dense table."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from polyjax.neighbors.candidates import CHUNK, candidates_of, count_patches
from polyjax.neighbors.columns import Columns
from polyjax.neighbors.pairs import nth_highest_bit
from polyjax.neighbors.tiling import ceil_divide
from polyjax.runtime.xla import sum_together, take
from polyjax.system.cell import dot, to_cartesian

_CHUNKS_AT_ONCE = 128


class Spheres(NamedTuple):
    rows: Int[Array, "centres capacity"]
    """Input rows, once for each periodic image; after the last, the row beyond the input."""
    offsets: tuple[Float[Array, "centres capacity"], ...]
    """From the centre to each bead; 0 after the last."""
    counts: Int[Array, " centres"]
    """The beads that each sphere holds, which may be more than are listed."""


def beads_around(
    columns: Columns, centres: Int[Array, " centres"], radius: Float[Array, ""], capacity: int
) -> Spheres:
    """`centres` are places in `columns`, which were sorted for this radius. Each lists itself."""
    n_beads, each = len(columns.order), jnp.arange(len(centres))[:, None]
    chunked = jnp.pad(columns.positions, ((0, 0), (0, -n_beads % CHUNK))).reshape(3, -1, CHUNK)
    origins = columns.positions[:, centres, None]

    def add_patch(patch: Int[Array, ""], spheres: Spheres) -> Spheres:
        candidates = candidates_of(columns, centres, centres + 1, jnp.full_like(centres, patch))

        def add_chunks(step: Int[Array, ""], spheres: Spheres) -> Spheres:
            numbers = step * _CHUNKS_AT_ONCE + jnp.arange(_CHUNKS_AT_ONCE) + 0 * each
            chunks, images, counted = candidates.locate(each, numbers)
            shifts = to_cartesian(images.astype(origins.dtype), columns.cell) - origins
            offsets = chunked[:, chunks] + shifts[..., None]
            inside = counted & (dot(offsets, offsets) < radius * radius)

            # A word of bits for each chunk; a place in the table then looks up its own bit.
            lanes = jnp.arange(CHUNK, dtype=jnp.int32)
            words, sizes = sum_together([inside << lanes, inside.astype(jnp.int32)])
            ends = spheres.counts[:, None] + jnp.cumsum(sizes, axis=1)
            place = jnp.arange(capacity)
            is_past = ((ends - sizes)[:, None] <= place[:, None]).astype(jnp.int32)
            begun, end = sum_together([is_past, is_past * sizes[:, None]])
            word = jnp.maximum(begun - 1, 0) + each * _CHUNKS_AT_ONCE
            lane = nth_highest_bit(take(words.ravel(), word), spheres.counts[:, None] + end - place)
            is_new = (place >= spheres.counts[:, None]) & (place < ends[:, -1:])
            found = jnp.where(is_new, word * CHUNK + lane, -1)
            slots = take(chunks.ravel(), word) * CHUNK + lane
            new = (
                take(columns.order, jnp.where(is_new, slots, 0)),
                [take(x.ravel(), jnp.maximum(found, 0)) for x in offsets],
            )
            return Spheres(
                jnp.where(is_new, new[0], spheres.rows),
                tuple(
                    jnp.where(is_new, *pair) for pair in zip(new[1], spheres.offsets, strict=True)
                ),
                ends[:, -1],
            )

        steps = ceil_divide(candidates.chunk_counts.max(), _CHUNKS_AT_ONCE)
        return lax.fori_loop(0, steps, add_chunks, spheres)

    shape = len(centres), capacity
    empty = Spheres(jnp.full(shape, n_beads), (jnp.zeros(shape, origins.dtype),) * 3, 0 * centres)
    return lax.fori_loop(0, count_patches(columns), add_patch, empty)
