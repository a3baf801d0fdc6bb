"""UMAP's fuzzy graph of nearest neighbours."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int


class Graph(NamedTuple):
    """An undirected graph, stored as each row's edges to its own nearest neighbours."""

    neighbors: Int[Array, "k rows"]
    weights: Float[Array, "k rows"]
    """Halved for an edge that both its ends list."""

    def sum_edges(
        self, to_heads: Float[Array, "k rows"], to_tails: Float[Array, "k rows"]
    ) -> Float[Array, " rows"]:
        """For each row, what the edges that it lists give it, and what those that list it do."""
        # As integers, the terms add up alike in any order, which a GPU does not fix.
        in_degree = jnp.zeros(self.neighbors.shape[1], jnp.int32).at[self.neighbors].add(1)
        step = jnp.abs(to_tails).max() * in_degree.max() / 2**30 + 1e-30
        fixed = (
            jnp.zeros_like(in_degree)
            .at[self.neighbors]
            .add(jnp.round(to_tails / step).astype(jnp.int32))
        )
        return to_heads.sum(axis=0) + step * fixed

    @property
    def degrees(self) -> Float[Array, " rows"]:
        return self.sum_edges(self.weights, self.weights)

    def times(self, values: Float[Array, " rows"]) -> Float[Array, " rows"]:
        """The product of the symmetric adjacency matrix with a vector."""
        return self.sum_edges(self.weights * values[self.neighbors], self.weights * values)


def fuzzy_graph(distances: Float[Array, "rows k"], neighbors: Int[Array, "rows k"]) -> Graph:
    """The fuzzy union of every row's memberships. No row is among its own neighbours."""
    forward = memberships(distances)
    lists_back = neighbors[neighbors] == jnp.arange(len(neighbors))[:, None, None]
    backward = (forward[neighbors] * lists_back).sum(axis=2)
    union = forward + backward - forward * backward
    return Graph(neighbors.T, jnp.where(lists_back.any(axis=2), union / 2, union).T)


def memberships(distances: Float[Array, "rows k"]) -> Float[Array, "rows k"]:
    """exp(-(d - nearest) / sigma), with the sigma that makes a row's sum log2(k + 1)."""
    mean = distances.mean(axis=1, keepdims=True)
    excess = (distances - distances[:, :1]) / (mean + 1e-30)
    target = math.log2(distances.shape[1] + 1)

    def halve(step: Int[Array, ""], log_sigma: Float[Array, "rows 1"]) -> Float[Array, "rows 1"]:
        total = jnp.exp(-excess / jnp.exp(log_sigma)).sum(axis=1, keepdims=True)
        return log_sigma + jnp.sign(target - total) * 3.5 * 0.5**step

    # Bisection between about 0.001 and 1000 mean distances.
    return jnp.exp(-excess / jnp.exp(lax.fori_loop(0, 20, halve, jnp.zeros_like(mean))))
