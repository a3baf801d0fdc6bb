"""The neighbour engine: every close pair of beads, as a stream of dense tiles.

No pair list is stored. Loops run as often as the frame needs, so there is no capacity that could
overflow, dense regions cost only their own work, and only the number of beads is compiled in.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PyTree, Shaped

from polyjax.device import by_device
from polyjax.neighbors.candidates import CHUNK, Candidates, count_jobs, find_candidates
from polyjax.neighbors.columns import BLOCK, Columns, sort_into_columns
from polyjax.neighbors.tiling import State, ceil_divide, fold_tiles
from polyjax.runtime.xla import fusion_barrier
from polyjax.system.cell import Cell, to_cartesian

CHUNKS_PER_TILE = 31
"""496 candidates: the most whose count fits the nine bits that `neighbor_sums` has for it."""


class Beads(NamedTuple):
    """One side of a batch of tiles. Each array holds one number per bead."""

    position: tuple[Float[Array, "..."], ...]
    """x, y and z."""
    attributes: PyTree[Shaped[Array, "..."]]


class Tiles(NamedTuple):
    """Blocks of beads against their candidates. The sides broadcast to (tiles, block, width)."""

    rows: Int[Array, "tiles block"]
    """The input rows of the own beads. Padding has the row after the last, which scatters drop."""
    own: Beads
    other: Beads
    """Moved to the right periodic image. Padding lies infinitely far away."""

    @property
    def distance_squared(self) -> Float[Array, "tiles block width"]:
        x, y, z = (b - a for a, b in zip(self.own.position, self.other.position, strict=True))
        return x * x + y * y + z * z


def fold_neighbors(
    visit: Callable[[State, Tiles], State],
    state: State,
    positions: Float[Array, "beads 3"],
    cell: Cell,
    cutoff: Float[Array, ""] | float,
    attributes: PyTree[Shaped[Array, " beads"]] = (),
) -> State:
    """Pass `state` through `visit(state, tiles)` for batch after batch of tiles.

    Every ordered pair closer than `cutoff` is in exactly one tile, for each periodic image, each
    bead with itself included. Tiles hold more distant pairs too, which `visit` must mask.
    A position of NaN stands for no bead, so that frames of different sizes can share one shape.
    """
    columns = sort_into_columns(positions.T, cell, cutoff)
    beads = Beads(tuple(columns.positions), jax.tree.map(lambda a: a[columns.order], attributes))
    chunked = jax.tree.map(lambda a: jnp.pad(a, (0, -len(a) % CHUNK)).reshape(-1, CHUNK), beads)

    likely_jobs = len(positions) // BLOCK * 5 // 4 + 8
    jobs_per_batch = min(by_device(cpu=4096, accelerator=65536), likely_jobs)
    tiles_per_step = min(
        by_device(cpu=256, accelerator=16384), by_device(cpu=1, accelerator=4) * likely_jobs
    )

    def visit_batch(batch: Int[Array, ""], state: State) -> State:
        candidates = find_candidates(columns, batch * jobs_per_batch + jnp.arange(jobs_per_batch))

        def visit_step(
            state: State, job: Int[Array, " tiles"], place: Int[Array, " tiles"]
        ) -> State:
            tiles = _gather(columns, beads, chunked, candidates, job, place)
            # Or the gathering is redone for each bead of a block, at twice the cost.
            return fusion_barrier(tiles, lambda tiles: visit(state, _broadcastable(tiles)), state)

        return fold_tiles(
            visit_step, state, candidates.chunk_counts, CHUNKS_PER_TILE, tiles_per_step
        )

    return lax.fori_loop(0, ceil_divide(count_jobs(columns), jobs_per_batch), visit_batch, state)


def _gather(
    columns: Columns,
    beads: Beads,
    chunked: Beads,
    candidates: Candidates,
    job: Int[Array, " tiles"],
    place: Int[Array, " tiles"],
) -> Tiles:
    """Fetch both sides of the tiles that stand at `place` within their jobs."""
    job = job[:, None]
    slots = candidates.block_start[job] + jnp.arange(BLOCK)
    rows = jnp.where(slots < candidates.block_stop[job], columns.order[slots], len(columns.order))
    own = jax.tree.map(lambda a: a[slots], beads)

    numbers = place[:, None] * CHUNKS_PER_TILE + jnp.arange(CHUNKS_PER_TILE)
    chunks, images, counted = candidates.locate(job, numbers)
    other = jax.tree.map(lambda a: a[chunks], chunked)
    shifts = to_cartesian(images.astype(columns.cell.dtype), columns.cell)
    x, y, z = (axis + shift[..., None] for axis, shift in zip(other.position, shifts, strict=True))
    return Tiles(rows, own, Beads((jnp.where(counted, x, jnp.inf), y, z), other.attributes))


def _broadcastable(tiles: Tiles) -> Tiles:
    own = jax.tree.map(lambda a: a[:, :, None], tiles.own)
    other = jax.tree.map(lambda a: a.reshape(len(a), 1, -1), tiles.other)
    return Tiles(tiles.rows, own, other)
