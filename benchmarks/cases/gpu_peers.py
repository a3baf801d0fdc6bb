"""Peers that need a GPU, on the inputs of our cases, from host arrays to host arrays.

Each takes a size, a number of repeats, and our own row for the same work.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.manifold import trustworthiness

from benchmarks.cases import embedding, neighbors
from benchmarks.systems import random_melt
from benchmarks.timing import Row, measure_peer, require

_MOST_NEIGHBORS = 256


def nvalchemi(n_beads: int, repeats: int, ours: Row) -> Iterator[Row]:
    """Its list holds image shifts where ours holds displacements."""
    melt = random_melt(n_beads)

    def work() -> Any:
        from nvalchemiops.jax.neighbors import neighbor_list

        found = neighbor_list(
            jnp.asarray(melt.positions, jnp.float32),
            neighbors.CUTOFF,
            cell=melt.side * jnp.eye(3, dtype=jnp.float32),
            pbc=jnp.ones(3, bool),
            max_neighbors=_MOST_NEIGHBORS,
            return_neighbor_list=True,
        )
        return jax.device_get(found)

    def check(found: Any) -> None:
        expected = len(neighbors.with_polyjax(melt, neighbors.CUTOFF).i)
        require(abs(found[0].shape[1] / expected - 1) < 1e-4, "nvalchemi finds other pairs")

    yield measure_peer("nvalchemi", "nvalchemiops", work, check, ours, repeats)


def cuml(n_rows: int, repeats: int, ours: Row) -> Iterator[Row]:
    rows, some = cache(partial(embedding.histograms, n_rows)), slice(embedding.CHECKED_ROWS)

    def work() -> np.ndarray:
        from cuml.manifold import UMAP

        return UMAP(
            n_neighbors=embedding.NEIGHBORS,
            n_components=embedding.DIMENSIONS,
            min_dist=embedding.MIN_DIST,
            output_type="numpy",
        ).fit_transform(rows())

    def check(places: np.ndarray) -> None:
        score = trustworthiness(rows()[some], places[some], n_neighbors=10)
        require(score > 0.9, f"cuML's trustworthiness is only {score:.3f}")

    yield measure_peer("cuML fit", "cuml", work, check, ours, repeats)
