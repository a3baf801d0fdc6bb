"""Explicit lists of close pairs, for analyses that are not sums."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from polyjax.device import by_device, mean_neighbors, rounded_up, to_device
from polyjax.errors import PolyjaxError
from polyjax.neighbors.candidates import CHUNK
from polyjax.neighbors.columns import BLOCK
from polyjax.neighbors.tiles import CHUNKS_PER_TILE, Tiles, fold_neighbors
from polyjax.runtime.xla import fusion_barrier, sum_together, take, wide_jit
from polyjax.system.cell import Cell
from polyjax.system.frame import Frame

MAX_PAIRS = 2**29

_LEAST_CAPACITY = 2**16
_OWN_CHAIN = 20  # neighbours beyond the mean; too low a guess costs a second search


class Pairs(NamedTuple):
    """Pairs of rows, in both directions and once per periodic image, in no particular order."""

    i: Int[Array | np.ndarray, " pairs"]
    j: Int[Array | np.ndarray, " pairs"]
    displacement: Float[Array | np.ndarray, "pairs 3"]
    """From bead i to the image of bead j."""


_Found = tuple[Pairs, Int[Array, ""]]


def neighbor_list(frame: Frame, cutoff: float) -> Pairs:
    """All pairs of beads closer than `cutoff`, as NumPy arrays.

    >>> frame = Frame.from_arrays([[0.5, 0, 0], [9.5, 0, 0], [5, 5, 5]], box=[10, 10, 10])
    >>> pairs = neighbor_list(frame, cutoff=2.0)
    >>> pairs.displacement[pairs.i == 0].tolist()
    [[-1.0, 0.0, 0.0]]
    """
    pairs, count, _ = find_pairs(frame, cutoff)
    return Pairs(*(column[:count] for column in jax.device_get(pairs)))


def find_pairs(frame: Frame, cutoff: float) -> tuple[Pairs, int, int]:
    """`close_pairs` with the room that it needs: the list, the pairs in it, and the padded rows."""
    positions, cell = to_device(frame, cutoff, pad=True)
    needed = len(frame) * (mean_neighbors(len(frame), jax.device_get(cell), cutoff) + _OWN_CHAIN)
    while needed < MAX_PAIRS:
        capacity = rounded_up(max(needed, _LEAST_CAPACITY), 1)
        pairs, count = _close_pairs(positions, cell, jax.device_put(np.float32(cutoff)), capacity)
        if (needed := int(jax.device_get(count))) <= min(capacity, MAX_PAIRS - 1):
            return pairs, needed, len(positions)
    raise PolyjaxError(
        f"A cutoff of {cutoff:g} gives more pairs than the limit of {MAX_PAIRS:,}.",
        "Use a shorter one, or polyjax.neighbors.neighbor_sums, which stores no pairs.",
    )


def close_pairs(
    positions: Float[Array, "beads 3"], cell: Cell, cutoff: Float[Array, ""] | float, capacity: int
) -> _Found:
    """The pure form of `neighbor_list`: `capacity` entries, and the true number of pairs.

    Entries after the last pair have i = j = -1 and no displacement. The list is complete if the
    number, which stops at `MAX_PAIRS`, does not exceed `capacity`.
    """
    window = min(by_device(cpu=2**14, accelerator=2**22), capacity)

    def append_tiles(found: _Found, tiles: Tiles) -> _Found:
        pairs, count = found
        distance_squared = tiles.distance_squared
        is_itself = (tiles.own.attributes == tiles.other.attributes) & (distance_squared == 0)
        is_bead = tiles.rows[..., None] < len(positions)
        is_pair = (distance_squared < cutoff * cutoff) & ~is_itself & is_bead

        # With one word of bits per chunk, listing costs by the pair and not by the candidate.
        (words,) = sum_together([is_pair.reshape(-1, CHUNK) << jnp.arange(CHUNK, dtype=jnp.int32)])
        sizes = lax.population_count(words)
        ends = jnp.cumsum(sizes)
        # Each word leaves its number where its first pair will stand, which saves a search for it.
        starts = jnp.where(sizes > 0, count + ends - sizes, capacity)
        pairs = pairs._replace(
            i=jnp.asarray(pairs.i).at[starts].set(jnp.arange(len(words)), mode="drop")
        )

        def append_window(number: Int[Array, ""], pairs: Pairs) -> Pairs:
            rank = number * window + jnp.arange(window)
            place = jnp.where(rank < ends[-1], count + rank, capacity)
            marks = jnp.asarray(pairs.i).at[place].get(mode="fill", fill_value=-1)
            word = lax.cummax(marks.at[0].set(jnp.searchsorted(ends, rank[0] + 1).astype(int)))
            lane = nth_highest_bit(take(words, word), take(ends, word) - rank)
            own, chunk = lax.div(word, CHUNKS_PER_TILE), lax.rem(word, CHUNKS_PER_TILE)
            other = (lax.div(own, BLOCK) * CHUNKS_PER_TILE + chunk) * CHUNK + lane
            new = fusion_barrier((tiles, own, other), lambda stored: _pick(*stored))
            return jax.tree.map(lambda old, new: old.at[place].set(new, mode="drop"), pairs, new)

        fitting = jnp.minimum(ends[-1], capacity - count)
        pairs = lax.fori_loop(0, (fitting + window - 1) // window, append_window, pairs)
        return pairs, jnp.minimum(count + ends[-1], MAX_PAIRS)

    no_row = jnp.full(capacity, -1)
    nothing = Pairs(no_row, no_row, jnp.zeros((capacity, 3), positions.dtype)), jnp.int32(0)
    return fold_neighbors(
        append_tiles, nothing, positions, cell, cutoff, jnp.arange(len(positions))
    )


_close_pairs = wide_jit("capacity", threads=False)(close_pairs)


def _pick(tiles: Tiles, own: Int[Array, " n"], other: Int[Array, " n"]) -> Pairs:
    """The pairs of the beads at these flat places of the two sides."""
    sides = zip(tiles.own.position, tiles.other.position, strict=True)
    axes = [take(b.ravel(), other) - take(a.ravel(), own) for a, b in sides]
    return Pairs(
        take(tiles.rows.ravel(), own),
        take(tiles.other.attributes.ravel(), other),
        fusion_barrier(axes, partial(jnp.stack, axis=1)),
    )


def nth_highest_bit(words: Int[Array, "*n"], nth: Int[Array, "*n"]) -> Int[Array, "*n"]:
    """The place of each word's nth set bit from the top, counting from one."""
    place = jnp.zeros_like(words)
    for step in (8, 4, 2, 1):
        place += step * (lax.population_count(words >> (place + step)) >= nth)
    return place
