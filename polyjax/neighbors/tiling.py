"""Jobs of uneven size, cut into tiles of one size, so that each costs only its own work."""

from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from polyjax.neighbors.columns import bisect
from polyjax.runtime.xla import take

State = TypeVar("State")


def fold_tiles(
    visit: Callable[[State, Int[Array, " tiles"], Int[Array, " tiles"]], State],
    state: State,
    job_sizes: Int[Array, " jobs"],
    tile_size: int,
    tiles_per_step: int,
) -> State:
    """Pass `state` through `visit(state, job, place)`: each tile's job, and its number in that job.

    The last step is filled up with tiles beyond the end of the last job, which `visit` must mask.
    """
    counts = ceil_divide(job_sizes, tile_size)
    ends = jnp.cumsum(counts)

    def visit_step(step: Int[Array, ""], state: State) -> State:
        tile = step * tiles_per_step + jnp.arange(tiles_per_step)
        return visit(state, *find_jobs(counts, ends, tile))

    return lax.fori_loop(0, ceil_divide(ends[-1], tiles_per_step), visit_step, state)


def find_jobs(
    counts: Int[Array, " jobs"], ends: Int[Array, " jobs"], items: Int[Array, " items"]
) -> tuple[Int[Array, " items"], Int[Array, " items"]]:
    """Each item's job and its number in that job. `ends` is the running sum of the `counts`."""
    job = jnp.minimum(bisect(ends, items + 1), len(ends) - 1)
    return job, items - take(ends, job) + take(counts, job)


def ceil_divide(counts: Int[Array, "*shape"], size: int) -> Int[Array, "*shape"]:
    return (counts + size - 1) // size
