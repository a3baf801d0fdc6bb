"""The beads in a sphere around each of a few chosen beads, as one dense table."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from polyjax.neighbors.candidates import (
    CHUNK,
    chunk_positions,
    count_patches,
    find_candidates,
    padded_for_chunks,
)
from polyjax.neighbors.columns import Columns
from polyjax.neighbors.pairs import WORD, nth_highest_bit, pack_bits
from polyjax.neighbors.tiling import ceil_divide
from polyjax.runtime.xla import fusion_barrier, running_sums, sum_together, take

_CHUNKS_AT_ONCE = 96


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
    """List the beads within `radius` of each centre, the centre itself among them.

    Args:
        columns: The beads, sorted for about this radius.
        centres: Places in `columns`, not input rows.
        radius: In the units of the positions.
        capacity: The most beads that are listed for one centre.
    """
    columns, each = columns._replace(cutoff=radius), jnp.arange(len(centres))
    padded = tuple(map(padded_for_chunks, columns.positions))
    origins = [take(axis, centres)[:, None] for axis in columns.positions]

    def add_patch(patch: Int[Array, ""], spheres: Spheres) -> Spheres:
        candidates = find_candidates(columns, centres, centres + 1, patch)

        def add_chunks(step: Int[Array, ""], spheres: Spheres) -> Spheres:
            numbers = step * _CHUNKS_AT_ONCE + jnp.arange(_CHUNKS_AT_ONCE) + 0 * each[:, None]
            chunks = candidates.locate(columns, each, numbers)
            shifts = tuple(map(jnp.subtract, chunks.shifts, origins))
            offsets = fusion_barrier(
                chunks._replace(shifts=shifts), partial(chunk_positions, padded)
            )
            x, y, z = offsets
            words = pack_bits(x * x + y * y + z * z < radius * radius).reshape(len(centres), -1)

            # Each place in the table looks up its own word, and its bit in that.
            sizes = lax.population_count(words)
            place = jnp.arange(capacity) - spheres.counts[:, None]
            ends = running_sums(sizes)
            (word,) = sum_together([(ends[:, None, :-1] <= place[..., None]).astype(jnp.int32)])
            word += each[:, None] * words.shape[1]
            nth = take(ends.ravel(), word) - place
            found = word * WORD + nth_highest_bit(take(words.ravel(), word), nth, WORD)
            is_new = (place >= 0) & (place < ends[:, -1:])

            def add(found: Int[Array, "centres capacity"]) -> Spheres:
                slots = take(chunks.first.ravel(), lax.div(found, CHUNK)) + lax.rem(found, CHUNK)
                rows = take(columns.order, jnp.where(is_new, slots, 0))
                new = rows, tuple(take(axis.ravel(), found) for axis in offsets)
                merged = jax.tree.map(partial(jnp.where, is_new), new, spheres[:2])
                return Spheres(*merged, spheres.counts + ends[:, -1])

            return fusion_barrier(found, add, spheres)

        steps = ceil_divide(candidates.chunk_counts.max(), _CHUNKS_AT_ONCE)
        return lax.fori_loop(0, steps, add_chunks, spheres)

    nowhere = jnp.zeros((len(centres), capacity), columns.cell.dtype)
    empty = Spheres(jnp.full(nowhere.shape, len(columns.order)), (nowhere,) * 3, 0 * centres)
    return lax.fori_loop(0, count_patches(columns), add_patch, empty)
