"""Explicit lists of close pairs, for analyses that are not sums."""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from polyjax.arguments import checked
from polyjax.device import by_device, mean_neighbors, rounded_up, to_device
from polyjax.errors import PolyjaxError
from polyjax.neighbors.tiles import BLOCK, Tiles, fold_neighbors
from polyjax.runtime.tiling import ceil_divide
from polyjax.runtime.xla import fusion_barrier, sum_together, take, wide_jit
from polyjax.system.cell import Cell
from polyjax.system.frame import Frame

LEAST_CAPACITY, MAX_PAIRS = 2**18, 2**29
WORD = 32
"""Candidates whose bits share an integer."""

_FEWEST_ROWS = 1024
_OWN_CHAIN = 20  # neighbours beyond the mean; too low a guess costs a second search


class Pairs(NamedTuple):
    """Pairs of rows, in both directions and once per periodic image, in no particular order."""

    i: Int[Array | np.ndarray, " pairs"]
    j: Int[Array | np.ndarray, " pairs"]
    displacement: Float[Array | np.ndarray, "pairs 3"]
    """From bead i to the image of bead j."""


_Result = TypeVar("_Result")
_Found = tuple[Pairs, Int[Array, ""]]


@checked
def neighbor_list(frame: Frame, cutoff: float) -> Pairs:
    """All pairs of beads closer than `cutoff`, as NumPy arrays.

    Args:
        frame: In any box. One that is thinner than the cutoff gives several images of a pair.
        cutoff: In the units of the frame.

    Returns:
        Rows `i` and `j` of shape (pairs,), and displacements of shape (pairs, 3) in float32.

    >>> frame = Frame.from_arrays([[0.5, 0, 0], [9.5, 0, 0], [5, 5, 5]], box=[10, 10, 10])
    >>> pairs = neighbor_list(frame, cutoff=2.0)
    >>> pairs.displacement[pairs.i == 0].tolist()
    [[-1.0, 0.0, 0.0]]
    """
    pairs, count, _ = find_pairs(frame, cutoff)
    return Pairs(*(column[:count] for column in jax.device_get(pairs)))


@checked
def find_pairs(frame: Frame, cutoff: float) -> tuple[Pairs, int, int]:
    """`close_pairs` with the capacity that it needs, left on the device.

    Args:
        frame: In any box.
        cutoff: In the units of the frame.

    Returns:
        The list, the number of pairs in it, and the number of beads rounded up to a size that
        like frames share.

    >>> find_pairs(Frame.from_arrays([[0.5, 0, 0], [9.5, 0, 0]], box=[10, 10, 10]), 2.0)[1:]
    (2, 1024)
    """
    positions, cell = to_device(frame, cutoff, pad=True)

    def search(capacity: int) -> tuple[Pairs, int]:
        pairs, count = list_pairs(positions, cell, jax.device_put(np.float32(cutoff)), capacity)
        return pairs, int(jax.device_get(count))

    expected = likely_pairs(len(frame), frame.box.periodic_cell(frame.positions, cutoff), cutoff)
    return *with_capacity(search, expected, cutoff), padded_rows(len(frame))


def padded_rows(n_beads: int) -> int:
    """The ladder of sizes for work on a list. A row costs more there than in the search."""
    return rounded_up(max(n_beads, _FEWEST_ROWS), 4)


def likely_pairs(n_beads: int, cell: Float[np.ndarray, "3 3"], cutoff: float) -> float:
    return n_beads * (mean_neighbors(n_beads, cell, cutoff) + _OWN_CHAIN)


def with_capacity(
    work: Callable[[int], tuple[_Result, int]], needed: float, cutoff: float
) -> tuple[_Result, int]:
    """`work(capacity)` gives a result and its count of pairs; it is redone if they did not fit."""
    while needed < MAX_PAIRS:
        capacity = rounded_up(max(needed, LEAST_CAPACITY), 1)
        result, needed = work(capacity)
        if needed <= min(capacity, MAX_PAIRS - 1):
            return result, needed
        del result  # before a longer list is made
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

    Args:
        positions: Of shape (beads, 3). NaN stands for no bead.
        cell: The cell vectors as rows, in the units of the positions.
        cutoff: In the same units. It may be traced.
        capacity: The length of the list, which is static under `jit`.

    Returns:
        Rows `i` and `j` of shape (capacity,), displacements of shape (capacity, 3) in float32,
        and the number.

    >>> frame = Frame.from_arrays([[0.5, 0, 0], [9.5, 0, 0]], box=[10, 10, 10])
    >>> pairs, count = close_pairs(*to_device(frame, 2.0, pad=True), 2.0, capacity=2**18)
    >>> sorted(pairs.i[:3].tolist()), int(count)
    ([-1, 0, 1], 2)
    """
    positions, cell, cutoff = (jnp.asarray(each, jnp.float32) for each in (positions, cell, cutoff))
    pairs, count = list_pairs(positions, cell, cutoff, capacity)
    return Pairs(*(column[:capacity] for column in pairs)), count


def pack_bits(flags: Bool[Array, "..."]) -> Int[Array, " words"]:
    """Each `WORD` consecutive flags as one integer, with the first in its lowest bit."""
    return sum_together([flags.reshape(-1, WORD) << jnp.arange(WORD, dtype=jnp.int32)])[0]


def nth_highest_bit(
    words: Int[Array, "*n"], nth: Int[Array, "*n"], bits: int = 16
) -> Int[Array, "*n"]:
    """The place of each word's nth set bit from the top, counting from one."""
    place = jnp.zeros_like(words)
    while bits := bits // 2:
        place += bits * (lax.population_count(lax.shift_right_logical(words, place + bits)) >= nth)
    return place


@wide_jit("capacity", threads=False)
def list_pairs(
    positions: Float[Array, "beads 3"], cell: Cell, cutoff: Float[Array, ""] | float, capacity: int
) -> _Found:
    """With a window of entries to spare, so that pairs are written a whole window at a time."""
    window = min(by_device(cpu=2**13, accelerator=2**22), capacity // 16 + 1)

    def append_tiles(found: _Found, tiles: Tiles) -> _Found:
        pairs, count = found
        distance_squared = tiles.distance_squared
        is_itself = (tiles.own.attributes == tiles.other.attributes) & (distance_squared == 0)
        is_bead = tiles.rows[..., None] < len(positions)
        is_pair = (distance_squared < cutoff * cutoff) & ~is_itself & is_bead

        # With a bit per candidate, listing costs by the pair and not by the candidate.
        words = pack_bits(is_pair)
        sizes = lax.population_count(words)
        ends = jnp.cumsum(sizes)
        # Each word leaves its number where its first pair will stand, which saves a search for it.
        starts = jnp.where(sizes > 0, count + ends - sizes, len(pairs.i))
        numbers = jnp.arange(len(words), dtype=pairs.i.dtype)
        pairs = pairs._replace(i=jnp.asarray(pairs.i).at[starts].set(numbers, mode="drop"))
        own, other = (jnp.stack(side.position, -1).reshape(-1, 3) for side in tiles[1:])
        width = len(other) // len(tiles.rows)

        def append_window(
            number: Int[Array, ""], state: tuple[Pairs, Array]
        ) -> tuple[Pairs, Array]:
            pairs, last_word = state
            first = count + number * window
            rank = number * window + jnp.arange(window)
            marks = lax.dynamic_slice_in_dim(pairs.i, first, window).at[0].max(last_word)
            word = _spread(marks)
            lane = nth_highest_bit(take(words, word), take(ends, word) - rank, WORD)
            i, part = (split(word, np.int32(width // WORD)) for split in (lax.div, lax.rem))
            j = lax.div(i, np.int32(BLOCK)) * width + part * WORD + lane

            def pick(places: tuple[Array, Array]) -> Pairs:
                (i, j), is_listed = places, rank < ends[-1]
                return Pairs(
                    jnp.where(is_listed, take(tiles.rows.ravel(), i), -1),
                    jnp.where(is_listed, take(tiles.other.attributes.ravel(), j), -1),
                    jnp.where(is_listed[:, None], take(other, j) - take(own, i), 0),
                )

            put = partial(lax.dynamic_update_slice_in_dim, start_index=first, axis=0)
            return jax.tree.map(put, pairs, fusion_barrier((i, j), pick)), word[-1]

        n_windows = ceil_divide(jnp.minimum(ends[-1], capacity - count), window)
        pairs, _ = lax.fori_loop(0, n_windows, append_window, (pairs, numbers[0]))
        return pairs, jnp.minimum(count + ends[-1], MAX_PAIRS)

    no_row = jnp.full(capacity + window, -1, jnp.int32)
    nothing = Pairs(no_row, no_row, jnp.zeros((len(no_row), 3), positions.dtype)), jnp.int32(0)
    rows = jnp.arange(len(positions), dtype=jnp.int32)
    return fold_neighbors(append_tiles, nothing, positions, cell, cutoff, rows)


def _spread(marks: Int[Array, " window"]) -> Int[Array, " window"]:
    """The running maximum, for marks at most a word apart, where `cummax` would not vectorise."""

    def latest(padded: Int[Array, " padded"]) -> Int[Array, " window"]:
        return reduce(lax.max, [padded[back : back + len(marks)] for back in range(WORD)])

    # A barrier whose first value is a constant would be folded away.
    return fusion_barrier(jnp.pad(marks, (WORD - 1, 0), constant_values=marks[0]), latest)
