"""Verlet lists of fixed shape, which a batch of simulations can rebuild in step under `vmap`.

Positions are fractions of the cell, from -1/2 to 1/2. Beads are sorted into columns, so that the
candidates of each lie in nine runs of consecutive places. These are tested into words of bits, and
the set bits fill as many short rows as that bead needs. So the capacity is set by the mean number
of partners, which is steady, and not by the most crowded bead.
"""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from polyjax.neighbors.pairs import nth_highest_bit
from polyjax.runtime.sorting import sort_with_rows
from polyjax.runtime.xla import fusion_barrier, sum_together, take
from polyjax.system.cell import Cell, heights

WORD = 32
"""Candidates that are tested into one word. Capacities are multiples of this."""

_MOST_BINS_PER_BEAD = 4
_LAYERS_PER_REACH = 4
_HEADROOM = 1.1
_SHRINKAGE = 0.97  # what a box may lose of its side before its columns are too narrow
_INDEX_BITS = 14  # of a word's number among those of its bead


class ListPlan(NamedTuple):
    """How a list is kept. Like its capacity, this decides the speed and never the forces."""

    skin: float
    width: int
    """Partners in a row."""
    per_run: int
    """Candidates in one column."""
    rows_per_bead: float
    most_rows: int
    """Of one bead. These three are what a dense phase needs: less would cost compilations."""


class NeighborCapacity(NamedTuple):
    """The static shape of a list."""

    grid: tuple[int, ...]
    """Columns along the first two cell vectors, and layers along the third."""
    per_run: int
    rows: int
    rows_of_a_bead: int

    @classmethod
    def planned(
        cls, plan: ListPlan, heights: Float[np.ndarray, "3"], reach: float, n_beads: int
    ) -> "NeighborCapacity":
        rows = _in_words(plan.rows_per_bead * n_beads)
        if n_beads <= 9 * WORD:  # fewer to test than in the columns around one
            return cls((1, 1, 1), _in_words(n_beads), rows, plan.most_rows)
        finest = np.maximum(_SHRINKAGE * heights / reach, 1) * [1, 1, _LAYERS_PER_REACH]
        excess = max(finest.prod() / (_MOST_BINS_PER_BEAD * n_beads), 1)
        thicker = min(excess, _LAYERS_PER_REACH)  # thick layers cost less than wide columns
        grid = finest / [1, 1, thicker] / (excess / thicker) ** (1 / 3)
        sides = tuple(np.maximum(grid, 1).astype(int).tolist())
        return cls(sides, _in_words(plan.per_run), rows, plan.most_rows)

    def holding(self, per_run: int, rows: int, rows_of_a_bead: int) -> "NeighborCapacity":
        """This capacity, grown where it is too small for these counts."""

        def grown(size: int, needed: int) -> int:
            return size if needed <= size else _in_words(_HEADROOM * needed)

        return NeighborCapacity(
            self.grid,
            grown(self.per_run, per_run),
            grown(self.rows, rows),
            max(self.rows_of_a_bead, rows_of_a_bead),
        )

    def fitting(self, *needed: int) -> "NeighborCapacity":
        """This capacity, cut down to the counts of `holding` where it is far too large."""
        tight = self._replace(per_run=WORD, rows=WORD).holding(*needed)
        sizes = zip(tight[1:], self[1:], strict=True)
        return NeighborCapacity(self.grid, *(new if new < 0.8 * old else old for new, old in sizes))


def _in_words(size: float) -> int:
    return WORD * math.ceil(size / WORD)


class PairList(NamedTuple):
    owners: Int[Array, " rows"]
    partners: Int[Array, "rows width"]
    """Unused places hold the owner itself."""
    rows_of: Int[Array, "most beads"]
    """Each bead's rows, and then the last row, which is kept empty."""
    needed: Int[Array, "3"]
    """The counts for `NeighborCapacity.holding`. The list is complete if none is exceeded."""

    @classmethod
    def empty(cls, capacity: NeighborCapacity, width: int, n_beads: int) -> "PairList":
        shapes = capacity.rows, (capacity.rows, width), (capacity.rows_of_a_bead, n_beads), 3
        return cls(*(jnp.zeros(shape, int) for shape in shapes))

    def sum_rows(self, values: Int[Array, " rows"]) -> Int[Array, " beads"]:
        """By gathers, which fuse with what follows; a scatter would take three launches."""
        return reduce(jnp.add, (take(values, row) for row in self.rows_of))


def position_table(positions: Float[Array, "3 beads"]) -> list[Float[Array, " _values"]]:
    """For `axes_at`. A CPU fuses more with three arrays; a GPU would take a launch to copy each."""
    return list(positions) if jax.default_backend() == "cpu" else [positions.ravel()]


def axes_at(table: Sequence[Array], beads: Int[Array, "*shape"]) -> list[Float[Array, "*shape"]]:
    """x, y and z of these beads."""
    if len(table) == 3:
        return [take(axis, beads) for axis in table]
    return [take(table[0], beads + axis * (len(table[0]) // 3)) for axis in range(3)]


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
    excluded: Int[Array, "exclusions members"],
    reach: float,
    width: int,
    capacity: NeighborCapacity,
) -> PairList:
    """Each member's partners within `reach`, which columns must be as wide as.

    The first row of `excluded` names the members themselves, or -1 for none. The list holds the
    numbers of beads.
    """
    members, present = jnp.maximum(excluded[0], 0), excluded[0] >= 0
    own = axes_at(table := position_table(positions), members)
    candidates, bin_starts = fusion_barrier(
        (own, excluded[0]), lambda stored: _sort_into_bins(*stored, capacity)
    )
    starts, lengths = fusion_barrier(
        (own, bin_starts, reach / heights(cell)[2]),
        lambda stored: _runs_around(*stored, capacity.grid),
    )
    lengths = jnp.where(present, lengths, 0)
    offsets = jnp.arange(0, capacity.per_run, WORD)[:, None]
    starts = (starts[:, None] + offsets).reshape(-1, len(members))
    left = jnp.clip(lengths[:, None] - offsets, 0, WORD).reshape(starts.shape).astype(jnp.uint32)

    def search(stored: tuple[Array, Array, list[Array], list[Array], Cell, list[Array]]) -> Array:
        starts, candidates, places, own, cell, excluded = stored
        x, y, z = separation(
            [axis[:, None] for axis in own], [_windows(axis, starts) for axis in places], cell
        )
        near = x * x + y * y + z * z < reach * reach
        for bead in excluded:
            near &= _windows(candidates, starts) != bead[:, None]
        return sum_together([jnp.where(near, 1 << jnp.arange(WORD), 0)])[0]

    places = axes_at(table, candidates)
    words = fusion_barrier((starts, candidates, places, own, cell, list(excluded)), search)
    words = words.view(jnp.uint32) & ((np.uint32(1) << left) - 1)
    owners, partners, ends, own_rows = _list_bits(
        words, starts, candidates, members, (capacity.rows, width)
    )
    n_beads, further = positions.shape[1], jnp.arange(capacity.rows_of_a_bead)[:, None]
    first, count = (
        jnp.zeros(n_beads, int).at[jnp.where(present, members, n_beads)].set(each, mode="drop")
        for each in (ends - own_rows, own_rows)
    )
    rows_of = jnp.minimum(
        jnp.where(further < count, first + further, capacity.rows), capacity.rows - 1
    )
    needed = jnp.stack([lengths.max(), ends[-1] + 1, own_rows.max()])
    return PairList(owners, partners, rows_of, needed)


def _bin(fraction: Float[Array, " n"], count: int) -> Int[Array, " n"]:
    return jnp.clip(((fraction + 0.5) * count).astype(int), 0, count - 1)


def _sort_into_bins(
    positions: list[Float[Array, " members"]],
    members: Int[Array, " members"],
    capacity: NeighborCapacity,
) -> tuple[Int[Array, " places"], Int[Array, " bins"]]:
    """The beads column by column, and where each layer begins among them.

    Each column stands twice in a row, so that a run through the periodic face is in one piece.
    """
    _, n_b, n_layers = capacity.grid
    a, b, layer = map(_bin, positions, capacity.grid)
    n_bins = math.prod(capacity.grid)
    keys = jnp.where(members < 0, n_bins, (a * n_b + b) * n_layers + layer)
    counts = jnp.zeros(n_bins, int).at[keys].add(1, mode="drop")
    ends = jnp.cumsum(counts).reshape(-1, n_layers)
    starts = ends - counts.reshape(ends.shape)
    shifts = jnp.stack([starts[:, 0], ends[:, -1]])

    keys, order = sort_with_rows(keys)
    size = 2 * len(members) + capacity.per_run
    places = shifts.at[:, lax.div(keys, n_layers)].get(mode="fill", fill_value=size)
    places += jnp.arange(len(members))
    candidates = jnp.zeros(size, int).at[places].set(take(members, order), mode="drop")
    return candidates, (starts[:, None] + shifts.T[..., None]).ravel()


def _runs_around(
    positions: list[Float[Array, " members"]],
    bin_starts: Int[Array, " bins"],
    span: Float[Array, ""],
    grid: tuple[int, ...],
) -> tuple[Int[Array, "runs members"], Int[Array, "runs members"]]:
    """Starts and lengths of the runs within `span` along the columns around each bead.

    No bead is in two of them, even in a small box.
    """
    n_a, n_b, n_layers = grid
    shifts = np.array(list(product((0, 1, -1)[:n_a], (0, 1, -1)[:n_b]))).T[..., None]

    def beside(axis: int) -> Array:
        near = _bin(positions[axis], grid[axis]) + shifts[axis]
        return jnp.where(near < 0, grid[axis] - 1, jnp.where(near == grid[axis], 0, near))

    low, high = (
        jnp.floor((positions[2] + 0.5 + shift) * n_layers).astype(int) for shift in (-span, span)
    )
    layers = jnp.clip(high + 1 - low, 0, n_layers)
    low = jnp.clip(jnp.where(low < 0, low + n_layers, low), 0, n_layers - 1)
    first = (beside(0) * n_b + beside(1)) * 2 * n_layers + low
    starts = take(bin_starts, first)
    return starts, take(bin_starts, first + layers) - starts


def _windows(values: Array, starts: Int[Array, "words members"]) -> Array:
    """A word's worth of consecutive values from each start, read as whole vectors."""
    axes = lax.GatherDimensionNumbers((starts.ndim,), (), (0,))
    return lax.gather(values, starts[..., None], axes, (WORD,), mode="promise_in_bounds")


def _list_bits(
    words: UInt32[Array, "words members"],
    starts: Int[Array, "words members"],
    candidates: Int[Array, " places"],
    members: Int[Array, " members"],
    shape: tuple[int, int],
) -> tuple[
    Int[Array, " rows"], Int[Array, "rows width"], Int[Array, " members"], Int[Array, " members"]
]:
    """The candidates whose bits are set: owners, rows, and each member's end and count of rows."""
    n_rows, width = shape
    n_words, n_members = words.shape

    def accumulate(total: Array, word: Array) -> tuple[Array, Array]:
        return total + (lax.population_count(word) << _INDEX_BITS) + 1, total

    # Each word's mark holds the set bits before it, and below that its own number.
    total, marks = lax.scan(accumulate, jnp.zeros(n_members, jnp.uint32), words, unroll=9)
    counts = (total >> _INDEX_BITS).astype(int)
    own_rows = lax.div(counts + width - 1, width)
    ends = jnp.cumsum(own_rows)
    owners = jnp.cumsum(jnp.zeros(n_rows, int).at[ends[:-1]].add(1, mode="drop"))
    first_place = (jnp.arange(n_rows) - take(ends - own_rows, owners)) * width
    low_bits = np.uint32(2**_INDEX_BITS - 1)

    def find_word(stored: tuple[Array, Array]) -> Array:
        """The distance to the last mark before each place: later ones wrap round to far away."""
        owned_marks, first_place = stored
        place = (first_place[:, None] + jnp.arange(width)).astype(jnp.uint32)
        limit = place << _INDEX_BITS | low_bits
        # Written out, the comparisons vectorise over the places; as a reduction they would not.
        return reduce(
            jnp.minimum, (limit - owned_marks[:, index, None] for index in range(n_words))
        )

    def find_partner(stored: tuple[Array, ...]) -> Array:
        distance, words, starts, candidates, owners, beads, count = stored
        source = (~distance & low_bits).astype(int) * n_members + owners[:, None]
        nth = (distance >> _INDEX_BITS).astype(int) + 1
        lane = nth_highest_bit(take(words, source), nth, WORD)
        partners = take(candidates, take(starts, source) + lane)
        return jnp.where(jnp.arange(width) < count[:, None], partners, beads[:, None])

    distance = fusion_barrier((take(marks.T, owners), first_place), find_word)
    beads, count = take(members, owners), take(counts, owners) - first_place
    tables = words.view(jnp.int32).ravel(), starts.ravel(), candidates
    return (
        beads,
        fusion_barrier((distance, *tables, owners, beads, count), find_partner),
        ends,
        own_rows,
    )
