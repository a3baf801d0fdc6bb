"""Exact nearest neighbours among rows, in blocks of bounded size."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from polyjax.device import by_device
from polyjax.runtime.xla import take

_GROUP = 16
_SPARE = 2  # for ties that rounding in the matrix product breaks the wrong way
_FAR = 1e15  # where padding lies


def nearest(
    queries: Float[Array, "queries size"], rows: Float[Array, "rows size"], k: int
) -> tuple[Float[Array, "queries k"], Int[Array, "queries k"]]:
    """The distances to each query's k nearest rows, ascending, and their indices.

    The k nearest rows lie in the k groups with the nearest members. So the groups are ranked
    first, by a matrix product, and then their members. The best few are measured again by plain
    differences, which round alike whatever other queries are in the block.
    """
    padded = jnp.pad(rows, ((0, -len(rows) % _GROUP), (0, 0)), constant_values=_FAR)
    n_groups = len(padded) // _GROUP
    # With the squared norm as one more coordinate, a single product ranks rows by distance.
    lifted = jnp.vstack([padded.T, -(padded**2).sum(axis=1) / 2])

    def search(query: Float[Array, " size"]) -> tuple[Float[Array, " k"], Int[Array, " k"]]:
        closeness = jnp.dot(jnp.append(query, 1), lifted, precision="highest")
        # Members of a group are strided, so that the maximum is taken between whole vectors.
        by_group = closeness.reshape(_GROUP, n_groups).max(axis=0)
        _, groups = lax.top_k(by_group, min(k + _SPARE, n_groups))
        members = (groups + n_groups * jnp.arange(_GROUP)[:, None]).ravel()
        members = members[lax.top_k(take(closeness, members), min(k + 2 * _SPARE, len(members)))[1]]
        negative_squares, best = lax.top_k(-((padded[members] - query) ** 2).sum(axis=1), k)
        return jnp.sqrt(-negative_squares), members[best]

    block = min(max(by_device(cpu=2**22, accelerator=2**30) // len(padded), 1), len(queries), 2**14)
    distances, indices = lax.map(
        search, jnp.pad(queries, ((0, -len(queries) % block), (0, 0))), batch_size=block
    )
    return distances[: len(queries)], indices[: len(queries)]
