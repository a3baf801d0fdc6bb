"""For each block of beads, the runs of sorted beads that may be its neighbours.

Runs are counted in chunks of consecutive beads, which are gathered as whole vectors. A column
counts as an endless repetition of its chunks, one per periodic image, so a run that leaves the
box, or crosses a thin one many times, is still one run.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from polyjax.neighbors.columns import Columns

CHUNK = 16

_STENCIL = np.mgrid[-1:2, -1:2].reshape(2, 9)

_PerRun = Int[Array, "jobs 9"]


class Candidates(NamedTuple):
    """A batch of jobs. A job is one block of beads against a 3x3 patch of columns."""

    block_start: Int[Array, " jobs"]
    block_stop: Int[Array, " jobs"]
    run_ends: _PerRun
    """Chunks in the job up to the end of each run."""
    run_offset: _PerRun
    """Turns a chunk's number in the job into its number in the endless column."""
    column_start: _PerRun
    column_stop: _PerRun
    image_a: _PerRun
    image_b: _PerRun

    @property
    def chunk_counts(self) -> Int[Array, " jobs"]:
        return self.run_ends[:, -1]

    def locate(
        self, job: Int[Array, "tiles 1"], number: Int[Array, "tiles chunks"]
    ) -> tuple[
        Int[Array, "tiles chunks"], Int[Array, "3 tiles chunks"], Bool[Array, "tiles chunks lanes"]
    ]:
        """Where a job's chunks are stored, their images, and which of their beads count."""
        run = (number[..., None] >= self.run_ends[job, :-1]).sum(-1)
        start, stop = self.column_start[job, run], self.column_stop[job, run]
        image_c, place = jnp.divmod(
            number + self.run_offset[job, run], jnp.maximum(_chunks_between(start, stop), 1)
        )
        chunk = start // CHUNK + place
        stop = jnp.where(number < self.chunk_counts[job], stop, 0)
        rows = chunk[..., None] * CHUNK + jnp.arange(CHUNK)
        in_column = (rows >= start[..., None]) & (rows < stop[..., None])
        return (
            chunk,
            jnp.stack([self.image_a[job, run], self.image_b[job, run], image_c]),
            in_column,
        )


def count_jobs(columns: Columns) -> Int[Array, ""]:
    return columns.n_blocks * count_patches(columns)


def count_patches(columns: Columns) -> Int[Array, ""]:
    return _patches(columns).prod()


def find_candidates(columns: Columns, jobs: Int[Array, " jobs"]) -> Candidates:
    """Plan the given jobs. Those past the last have no candidates."""
    block, patch = jnp.divmod(jobs, count_patches(columns))
    block_start, block_stop = jnp.searchsorted(columns.block_of, jnp.stack([block, block + 1]))
    return candidates_of(columns, block_start, block_stop, patch)


def candidates_of(
    columns: Columns,
    block_start: Int[Array, " jobs"],
    block_stop: Int[Array, " jobs"],
    patch: Int[Array, " jobs"],
) -> Candidates:
    """For any blocks of sorted beads, each within one column."""
    n_a, n_b, layers = columns.bins
    patches = _patches(columns)
    own_column, lowest = jnp.divmod(columns.keys[block_start], layers)
    highest = columns.keys[block_stop - 1] % layers
    patch_offset = 3 * (jnp.stack(jnp.divmod(patch, patches[1])) - patches[:, None] // 2)
    centre_a, centre_b = jnp.stack(jnp.divmod(own_column, n_b)) + patch_offset
    image_a, a = jnp.divmod(centre_a[:, None] + _STENCIL[0], n_a)
    image_b, b = jnp.divmod(centre_b[:, None] + _STENCIL[1], n_b)

    image_below, below = jnp.divmod(lowest - columns.reach[2], layers)
    image_above, above = jnp.divmod(highest + columns.reach[2] + 1, layers)
    bounds = jnp.stack(jnp.broadcast_arrays(0, below, above, layers))
    # As a loop: an unrolled search would be fused into each of its users, and run again there.
    start, low, high, stop = jnp.searchsorted(
        columns.keys, (a * n_b + b) * layers + bounds[..., None]
    )

    period = _chunks_between(start, stop)
    first = image_below[:, None] * period + low // CHUNK - start // CHUNK
    last = image_above[:, None] * period + _chunks_between(start, high)
    occupied = (block_stop > block_start)[:, None] & (stop > start)
    run_ends = jnp.cumsum(jnp.where(occupied, last - first, 0), axis=1)
    return Candidates(
        block_start, block_stop, run_ends, last - run_ends, start, stop, image_a, image_b
    )


def _patches(columns: Columns) -> Int[Array, "2"]:
    """Patches per block along each side: one, unless the box is thinner than the cutoff."""
    return 2 * ((columns.reach[:2] + 1) // 3) + 1


def _chunks_between(
    start: Int[Array, "*shape"], stop: Int[Array, "*shape"]
) -> Int[Array, "*shape"]:
    return (stop + CHUNK - 1) // CHUNK - start // CHUNK
