"""For each block of beads, the runs of sorted beads that may be its neighbours.

A run is the part of a nearby column that the spheres around the block can reach. Runs are counted
in chunks of consecutive beads, which are gathered as whole vectors. A column counts as an endless
repetition of its chunks, one per periodic image, so a run that leaves the box, or crosses a thin
one many times, is still one run.
"""

from itertools import product
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from polyjax.neighbors.columns import ROUNDING_MARGIN, Columns, bisect
from polyjax.runtime.xla import running_sums, sum_together, take, vectorised
from polyjax.system.cell import dot, heights, reciprocal

CHUNK = 16

_SIDE, _ADJACENT = 5, 9  # a patch of columns, and the first few, which touch its middle one
_STEPS = sorted(product(range(-2, 3), repeat=2), key=lambda steps: max(map(abs, steps)))
_PATCH = np.array(_STEPS, np.int32).T

_PerRun = Int[Array, "jobs runs"]
_PerChunk = Int[Array, "tiles chunks"]


class Chunks(NamedTuple):
    """Stretches of `CHUNK` sorted beads."""

    first: _PerChunk
    """The place of each one's first bead, which may lie before all beads."""
    lanes: _PerChunk
    """A bit for each of its beads that counts."""
    shifts: tuple[Float[Array, "tiles chunks"], ...]
    """x, y and z of its periodic image."""


class Candidates(NamedTuple):
    """A batch of jobs. A job is one block of beads against a patch of columns."""

    run_ends: _PerRun
    """Chunks in the job up to the end of each run."""
    run_offset: _PerRun
    """Turns a chunk's number in the job into its number in the endless column."""
    column_start: _PerRun
    column_stop: _PerRun
    origin: _PerRun
    """Where the column's chunks are counted from, so that one begins where the run does."""
    images: tuple[_PerRun, ...]
    """Of the run's first chunk, along each cell vector."""
    gap: Float[Array, ""]
    """No bead of a run after the adjacent ones is closer than this to its block."""

    @property
    def chunk_counts(self) -> Int[Array, " jobs"]:
        return self.run_ends[:, -1]

    @property
    def adjacent_counts(self) -> Int[Array, " jobs"]:
        """The chunks that come first, from the columns that touch the block's own."""
        return self.run_ends[:, _ADJACENT - 1]

    def locate(self, columns: Columns, job: Int[Array, " tiles"], number: _PerChunk) -> Chunks:
        """The chunks with these numbers in their jobs. No bead counts in those after the last."""
        ends = take(self.run_ends, job)
        (run,) = sum_together([(number[..., None] >= ends[:, None, :-1]).astype(jnp.int32)])
        run += job[:, None] * _SIDE**2

        def of_run(values: _PerRun) -> _PerChunk:
            return take(values.ravel(), run)

        start, stop, origin = map(of_run, (self.column_start, self.column_stop, self.origin))
        period = jnp.maximum(_chunks_between(origin, stop), 1)
        is_used = number < ends[:, -1:]
        laps, place = _divide(is_used * (number + of_run(self.run_offset)), period)
        first = origin + place * CHUNK
        lanes = (1 << jnp.clip(stop - first, 0, CHUNK)) - (1 << jnp.clip(start - first, 0, CHUNK))
        a, b, c = (of_run(each).astype(columns.cell.dtype) for each in self.images)
        shifts = tuple(a * x + b * y + (c + laps) * z for x, y, z in columns.cell.T)
        return Chunks(first, is_used * lanes, shifts)


def padded_for_chunks(values: Array) -> Array:
    """Values of the sorted beads, with room for the chunks at both ends."""
    return jnp.pad(values, CHUNK)


def take_chunks(padded: Array, first: _PerChunk) -> Array:
    """The values of each chunk's beads, on a new last axis."""
    dimensions = lax.GatherDimensionNumbers((2,), (), (0,))
    places = first[..., None] + CHUNK
    return lax.gather(padded, places, dimensions, (CHUNK,), mode="promise_in_bounds")


def chunk_positions(padded: tuple[Array, ...], chunks: Chunks) -> tuple[Array, ...]:
    """x, y and z in the right image. Beads that do not count lie infinitely far away."""
    x, y, z = (
        vectorised(take_chunks(axis, chunks.first) + shift[..., None])
        for axis, shift in zip(padded, chunks.shifts, strict=True)
    )
    counts = chunks.lanes[..., None] & (1 << np.arange(CHUNK, dtype=np.int32)) != 0
    return jnp.where(counts, x, jnp.inf), y, z


def count_patches(columns: Columns) -> Int[Array, ""]:
    """Per block: one, unless the box is much thinner than the cutoff."""
    return _patches(columns).prod()


def find_candidates(
    columns: Columns,
    block_start: Int[Array, " jobs"],
    block_stop: Int[Array, " jobs"],
    patch: Int[Array, ""],
) -> Candidates:
    """For blocks of sorted beads, each within one column. An empty block has no candidates."""
    n_a, n_b, layers = columns.bins
    own_column, lowest = jnp.divmod(columns.keys[block_start], layers)
    highest = columns.keys[block_stop - 1] - own_column * layers
    patches = _patches(columns)
    steps = _PATCH + _SIDE * (jnp.stack(jnp.divmod(patch, patches[1])) - patches // 2)[:, None]
    gaps, extents = _reach(columns, steps)
    is_reached = gaps < columns.cutoff

    own_a, own_b = jnp.divmod(own_column[:, None], n_b)
    (image_a, a), (image_b, b) = _divide(own_a + steps[0], n_a), _divide(own_b + steps[1], n_b)
    column = a * n_b + b
    start = take(columns.starts, column)
    is_searched = is_reached & (block_stop > block_start)[:, None]
    stop = jnp.where(is_searched, take(columns.starts, column + 1), start)

    below, above = lowest[:, None] / layers - extents, (highest[:, None] + 2) / layers + extents
    laps = jnp.floor(jnp.stack([below, above]))
    bounds = ((jnp.stack([below, above]) - laps) * layers).astype(jnp.int32)
    low, high = bisect(columns.keys, column * layers + bounds, (start, stop))
    lap_below, lap_above = laps.astype(jnp.int32)

    origin = start - ((start - low) & (CHUNK - 1))
    first = _chunks_between(origin, low)
    last = (lap_above - lap_below) * _chunks_between(origin, stop) + _chunks_between(origin, high)
    counts = jnp.where(stop > start, last - first, 0)
    run_ends = running_sums(counts)
    gap = jnp.where(is_reached, gaps, jnp.inf)[_ADJACENT:].min()
    images = image_a, image_b, lap_below
    return Candidates(run_ends, last - run_ends, start, stop, origin, images, gap)


def _reach(
    columns: Columns, steps: Int[Array, "2 runs"]
) -> tuple[Float[Array, " runs"], Float[Array, " runs"]]:
    """The least distance to columns so many steps away, and how far along them a sphere reaches.

    The latter is a fraction of the third cell vector, and includes what a tilt adds.
    """
    normals, widths = reciprocal(columns.cell), heights(columns.cell)
    between = (jnp.abs(steps) - 1) / columns.bins[:2, None] - ROUNDING_MARGIN / 2
    a, b = jnp.maximum(between, 0) * widths[:2, None]
    skew = jnp.abs(dot(normals[0], normals[1])) * widths[0] * widths[1]
    gaps = jnp.maximum(jnp.sqrt((a * a + b * b) / (1 + skew)), jnp.maximum(a, b))

    length, radius = jnp.linalg.norm(columns.cell[2]), columns.cutoff
    tilt = jnp.linalg.norm(jnp.cross(normals[2], columns.cell[2])) / length
    across = jnp.clip(radius * tilt * widths[2], gaps, radius)
    extents = tilt * across + jnp.sqrt((radius - across) * (radius + across)) / length
    return gaps, extents * (1 + ROUNDING_MARGIN) + ROUNDING_MARGIN


def _patches(columns: Columns) -> Int[Array, "2"]:
    span = columns.cutoff / heights(columns.cell)[:2] + ROUNDING_MARGIN / 2
    reach = jnp.ceil(span * columns.bins[:2]).astype(jnp.int32)
    return 2 * ((reach + _SIDE // 2) // _SIDE) + 1


def _divide(counts: Int[Array, "..."], size: Int[Array, "..."]) -> tuple[Array, Array]:
    """`divmod` for counts below 2^21. A division of integers would not vectorise."""
    quotient = jnp.floor((counts + 0.5) / size).astype(counts.dtype)
    return quotient, counts - quotient * size


def _chunks_between(
    start: Int[Array, "*shape"], stop: Int[Array, "*shape"]
) -> Int[Array, "*shape"]:
    return (stop - start + CHUNK - 1) >> (CHUNK.bit_length() - 1)  # `//` is slower
