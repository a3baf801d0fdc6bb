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
from polyjax.neighbors.candidates import (
    CHUNK,
    Chunks,
    chunk_positions,
    count_patches,
    find_candidates,
    padded_for_chunks,
    take_chunks,
)
from polyjax.neighbors.columns import Columns, sort_into_columns
from polyjax.neighbors.tiling import State, ceil_divide, find_jobs, fold_tiles
from polyjax.runtime.xla import fusion_barrier, take
from polyjax.system.cell import Cell

BLOCK = CHUNK
"""Consecutive beads of one column that share their list of candidate neighbours."""
CHUNKS_PER_TILE = 20
"""Under 512 candidates, whose count must fit the nine bits that `neighbor_sums` has for it."""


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
    beyond: tuple[Float[Array, ""], Callable[[State, Tiles], State]] | None = None,
) -> State:
    """Pass `state` through `visit(state, tiles)` for batch after batch of tiles.

    Every ordered pair closer than `cutoff` is in exactly one tile, for each periodic image, each
    bead with itself included. Tiles hold more distant pairs too, which `visit` must mask.
    A position of NaN stands for no bead, so that frames of different sizes can share one shape.

    Args:
        visit: Returns the next state, of the same shapes.
        state: Any tree of arrays.
        positions: Anywhere in or outside the cell.
        cell: The cell vectors as rows, in the units of the positions.
        cutoff: In the same units. It may be traced.
        attributes: Arrays with one number per bead, which both sides of a tile carry.
        beyond: A distance, and a cheaper `visit` for tiles that hold no pair closer than it.
    """
    columns = sort_into_columns(positions.T, cell, cutoff)
    return fold_columns(visit, state, columns, attributes, beyond)


def fold_columns(
    visit: Callable[[State, Tiles], State],
    state: State,
    columns: Columns,
    attributes: PyTree[Shaped[Array, " beads"]] = (),
    beyond: tuple[Float[Array, ""], Callable[[State, Tiles], State]] | None = None,
) -> State:
    """`fold_neighbors` for beads that are already sorted. The attributes are in input order."""
    in_order = jax.tree.map(lambda a: take(jnp.asarray(a), columns.order), attributes)
    beads = jax.tree.map(padded_for_chunks, Beads(columns.positions, in_order))
    order = padded_for_chunks(columns.order)
    block_counts = ceil_divide(jnp.diff(columns.starts), BLOCK)
    block_ends, n_patches = jnp.cumsum(block_counts), count_patches(columns)

    likely_jobs = len(columns.order) // BLOCK * 9 // 8 + 8
    jobs_per_batch = min(by_device(cpu=1024, accelerator=2**17), likely_jobs)
    tiles_per_step = min(
        by_device(cpu=96, accelerator=2**14), by_device(cpu=1, accelerator=4) * likely_jobs
    )

    def visit_tiles(state: State, tiles: Tiles, gap: Float[Array, ""]) -> State:
        def by(visit: Callable[[State, Tiles], State]) -> Callable[[Tiles], State]:
            return lambda tiles: visit(state, _broadcastable(tiles))

        # Without a branch, the gathering is redone for each bead of a block, at twice the cost.
        if beyond is None:
            return fusion_barrier(tiles, by(visit), state)
        return lax.cond(gap >= beyond[0], by(beyond[1]), by(visit), tiles)

    def visit_batch(number: Int[Array, ""], state: State) -> State:
        batch, patch = jnp.divmod(number, n_patches)
        block = batch * jobs_per_batch + jnp.arange(jobs_per_batch)
        column, place = find_jobs(block_counts, block_ends, block)
        stop = columns.starts[column + 1]
        start = jnp.minimum(columns.starts[column] + place * BLOCK, stop)
        stop = jnp.minimum(start + BLOCK, stop)
        candidates = find_candidates(columns, start, stop, patch)
        n_tiles = ceil_divide(candidates.chunk_counts, CHUNKS_PER_TILE)
        n_near = ceil_divide(candidates.adjacent_counts, CHUNKS_PER_TILE)

        def visit_part(is_far: Int[Array, ""], state: State) -> State:
            def visit_step(state: State, job: Int[Array, " tiles"], place: Array) -> State:
                # Tiles that only fill up the last step must not run on into the far ones.
                is_spare = place >= take(counts, job)
                place = jnp.where(is_spare, take(n_tiles, job), place + is_far * take(n_near, job))
                numbers = place[:, None] * CHUNKS_PER_TILE + jnp.arange(CHUNKS_PER_TILE)
                chunks = candidates.locate(columns, job, numbers)
                own = take(start, job)[:, None], take(stop - start, job)[:, None]
                tiles = fusion_barrier((chunks, *own), lambda at: _gather(beads, order, *at))
                return visit_tiles(state, tiles, jnp.where(is_far, candidates.gap, 0))

            counts = jnp.where(is_far, n_tiles - n_near, n_near)
            return fold_tiles(visit_step, state, counts, 1, tiles_per_step)

        return lax.fori_loop(0, 2, visit_part, state)

    n_batches = ceil_divide(block_ends[-1], jobs_per_batch) * n_patches
    return lax.fori_loop(0, n_batches, visit_batch, state)


def _gather(
    beads: Beads,
    order: Int[Array, " padded"],
    chunks: Chunks,
    start: Int[Array, "tiles 1"],
    size: Int[Array, "tiles 1"],
) -> Tiles:
    """Fetch both sides of each tile."""
    rows, own = jax.tree.map(lambda a: take_chunks(a, start)[:, 0], (order, beads))
    rows = jnp.where(jnp.arange(BLOCK) < size, rows, len(order) - 2 * CHUNK)
    attributes = jax.tree.map(lambda a: take_chunks(a, chunks.first), beads.attributes)
    return Tiles(rows, own, Beads(chunk_positions(beads.position, chunks), attributes))


def _broadcastable(tiles: Tiles) -> Tiles:
    own = jax.tree.map(lambda a: a[:, :, None], tiles.own)
    other = jax.tree.map(lambda a: a.reshape(len(a), 1, -1), tiles.other)
    return Tiles(tiles.rows, own, other)
