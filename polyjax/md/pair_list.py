"""Verlet lists of fixed shape, which a batch of simulations can rebuild in step under `vmap`.

Positions are fractions of the cell, from -1/2 to 1/2. Beads are binned, each tests the bins around
it into words of bits, and the set bits fill as many short rows as that bead needs. So the room is
set by the mean number of partners, which is steady, and not by the most crowded bead.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from polyjax.neighbors.columns import sort_with_rows
from polyjax.neighbors.pairs import nth_highest_bit
from polyjax.runtime.xla import fusion_barrier, sum_together, take
from polyjax.system.cell import Cell

LANES = 16
"""Bins and rows hold multiples of this, so that every loop runs in whole vectors."""

_MOST_BINS_PER_BEAD = 4
_HEADROOM = 1.2
_SHRINKAGE = 0.97  # what a box may lose of its side before its bins are too narrow


class ListPlan(NamedTuple):
    """How a list is kept. Like its capacity, this decides the speed and never the forces."""

    skin: float
    width: int
    """Partners in a row."""
    per_bin: int
    rows_per_bead: float
    """With `per_bin`, what a dense phase needs: starting with less would cost compilations."""


class NeighborCapacity(NamedTuple):
    """The static shape of a list."""

    grid: tuple[int, ...]
    per_bin: int
    rows: int

    @classmethod
    def planned(
        cls, plan: ListPlan, heights: Float[np.ndarray, "3"], reach: float, n_beads: int
    ) -> "NeighborCapacity":
        rows = _in_lanes(plan.rows_per_bead * n_beads)
        if n_beads <= 9 * plan.per_bin:  # fewer to test than in the bins around one
            return cls((1, 1, 1), _in_lanes(n_beads), rows)
        widest = np.maximum(_SHRINKAGE * heights / reach, 1)
        thinning = max(widest.prod() / (_MOST_BINS_PER_BEAD * n_beads), 1) ** (1 / 3)
        return cls(tuple(np.maximum(widest / thinning, 1).astype(int).tolist()), plan.per_bin, rows)

    def holding(self, per_bin: int, rows: int) -> "NeighborCapacity":
        """This room, grown where it is too small for these counts."""

        def grown(size: int, needed: int) -> int:
            return size if needed <= size else _in_lanes(_HEADROOM * needed)

        return NeighborCapacity(self.grid, grown(self.per_bin, per_bin), grown(self.rows, rows))


def _in_lanes(size: float) -> int:
    return LANES * math.ceil(size / LANES)


class PairList(NamedTuple):
    owners: Int[Array, " rows"]
    partners: Int[Array, "rows width"]
    """Unused places hold the owner itself."""
    needed: Int[Array, "2"]
    """The fullest bin, and the rows. The list is complete if the room holds both."""


def separation(own: Sequence[Array], other: Sequence[Array], cell: Cell) -> list[Array]:
    """The shortest vector from `other` to `own`, in a cell whose matrix is lower triangular."""
    a, b, c = (x - y - jnp.rint(x - y) for x, y in zip(own, other, strict=True))
    return [
        a * cell[0, 0] + b * cell[1, 0] + c * cell[2, 0],
        b * cell[1, 1] + c * cell[2, 1],
        c * cell[2, 2],
    ]


def build_list(
    positions: Float[Array, "3 beads"],
    cell: Cell,
    excluded: Int[Array, "exclusions beads"],
    reach: float,
    width: int,
    room: NeighborCapacity,
) -> PairList:
    """Each bead's partners within `reach`, which bins must be as wide as. NaN is no bead."""
    grid = np.array(room.grid)[:, None]
    bins = jnp.clip(((positions + 0.5) * grid).astype(int), 0, grid - 1)
    occupants, fullest = _fill_bins(bins, jnp.isnan(positions[0]), room)
    places = [axis.at[occupants].get(mode="fill") for axis in positions]

    def search(stored: tuple[Array, Array, list[Array], list[Array], Cell, list[Array]]) -> Array:
        lines, occupants, places, own, cell, excluded = stored
        x, y, z = separation(
            [axis[:, None] for axis in own], [take(axis, lines) for axis in places], cell
        )
        near = x * x + y * y + z * z < reach * reach
        for partner in excluded:
            near &= take(occupants, lines) != partner[:, None]
        # A count above the bits, so that one reduction gives both, and one gather fetches them.
        return sum_together([jnp.where(near, 2**LANES + (1 << jnp.arange(LANES)), 0)])[0]

    lines = _lines_around(bins, room)
    words = fusion_barrier(
        (lines, occupants, places, list(positions), cell, list(excluded)), search
    )
    owners, partners, rows = _list_bits(words, lines, occupants, (room.rows, width))
    return PairList(owners, partners, jnp.stack([fullest, rows]))


def _fill_bins(
    bins: Int[Array, "3 beads"], absent: Bool[Array, " beads"], room: NeighborCapacity
) -> tuple[Int[Array, "lines lanes"], Int[Array, ""]]:
    """The beads of each bin, in lines of one vector, and the most in any bin."""
    n_bins, rows = math.prod(room.grid), jnp.arange(len(absent))
    keys = jnp.ravel_multi_index(tuple(bins), room.grid, mode="clip")
    keys, order = sort_with_rows(jnp.where(absent, n_bins, keys))
    rank = rows - lax.cummax(jnp.where(jnp.diff(keys, prepend=-1) != 0, rows, 0))
    occupants = jnp.full((n_bins, room.per_bin), len(rows)).at[keys, rank].set(order, mode="drop")
    return occupants.reshape(-1, LANES), jnp.where(keys < n_bins, rank + 1, 0).max()


def _lines_around(
    bins: Int[Array, "3 beads"], room: NeighborCapacity
) -> Int[Array, "around beads"]:
    """The lines of each bead's own and adjacent bins, each once even in a small box."""
    shifts = np.array(list(product(*((0, 1, -1)[:side] for side in room.grid)))).T
    grid = np.array(room.grid)[:, None, None]
    near = bins[:, None] + shifts[..., None]
    a, b, c = jnp.where(near < 0, grid - 1, jnp.where(near == grid, 0, near))
    per_bin = room.per_bin // LANES
    first = ((a * room.grid[1] + b) * room.grid[2] + c) * per_bin
    return (first[:, None] + jnp.arange(per_bin)[:, None]).reshape(-1, bins.shape[1])


def _list_bits(
    words: Int[Array, "around beads"],
    lines: Int[Array, "around beads"],
    occupants: Int[Array, "lines lanes"],
    shape: tuple[int, int],
) -> tuple[Int[Array, " rows"], Int[Array, "rows width"], Int[Array, ""]]:
    """Rows of the occupants whose bits are set: their owners, the rows, and how many are needed."""
    n_rows, width = shape
    n_beads = words.shape[1]

    def accumulate(total: Array, word: Array) -> tuple[Array, Array]:
        return total + (word & -(2**LANES)), total + word

    total, words = lax.scan(accumulate, jnp.zeros(n_beads, int), words, unroll=9)
    counts = total >> LANES
    own_rows = (counts + width - 1) // width
    ends = jnp.cumsum(own_rows)
    owners = jnp.repeat(jnp.arange(n_beads), own_rows, total_repeat_length=n_rows)
    first_place = (jnp.arange(n_rows) - (ends - own_rows)[owners]) * width

    def find_word(stored: tuple[Array, Array]) -> Array:
        owned_words, first_place = stored
        limit = (first_place[:, None] + jnp.arange(width) + 1) << LANES
        # Written out, the comparisons vectorise over the places; as a reduction they would not.
        passed = (owned_words[:, index, None] < limit for index in range(len(words) - 1))
        return sum((each.astype(int) for each in passed), jnp.zeros(shape, int))

    def find_partner(stored: tuple[Array, ...]) -> Array:
        passed, words, lines, occupants, owners, first_place, count = stored
        place = first_place[:, None] + jnp.arange(width)
        source = passed * n_beads + owners[:, None]
        word = take(words, source)
        lane = nth_highest_bit(word & (2**LANES - 1), (word >> LANES) - place)
        partners = take(occupants, take(lines, source) * LANES + lane)
        return jnp.where(place < count[:, None], partners, owners[:, None])

    passed = fusion_barrier((take(words.T, owners), first_place), find_word)
    tables = words.ravel(), lines.ravel(), occupants.ravel()
    partners = fusion_barrier((passed, *tables, owners, first_place, counts[owners]), find_partner)
    return owners, partners, ends[-1]
