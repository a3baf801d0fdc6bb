"""UMAP beside umap-learn, on three-body histograms: a fit, and a transform of 10^5 other rows.

The rows are the sample's sites, in copies shaken by a tenth of a bond. Both libraries are seeded,
which keeps umap-learn on one thread. Its first use compiles for some minutes.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from sklearn.manifold import trustworthiness

import polyjax
from benchmarks.timing import Row, measure, measure_peer, require, skipped
from polyjax.learn.umap import Umap, fit_umap, transform
from polyjax.morphology.sites import SiteRule
from polyjax.samples import COPOLYMER_RUNS

DIMENSIONS, NEIGHBORS, MIN_DIST = 3, 10, 0.0
MOST_QUERIES = 100_000
PEER_ROWS = range(5000, 100_001)  # below, its compilation is not worth the wait
CHECKED_ROWS = 4000


def histograms(n_rows: int) -> np.ndarray:
    random = np.random.default_rng(0)
    frames = cycle(SiteRule().sites(frame) for frame in polyjax.read(COPOLYMER_RUNS))
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < n_rows:
        sites = next(frames)
        shaken = replace(sites, positions=random.normal(sites.positions, 0.1))
        parts.append(np.asarray(polyjax.three_body(shaken)))
    return random.permutation(np.vstack(parts))[:n_rows]


def compare(n_rows: int, repeats: int) -> Iterator[Row]:
    rows, queries = np.split(histograms(n_rows + min(5 * n_rows, MOST_QUERIES)), [n_rows])
    scores: list[float] = []

    def check(original: np.ndarray, embedding: Any) -> None:
        some = slice(CHECKED_ROWS)
        scores.append(trustworthiness(original[some], np.asarray(embedding[some]), n_neighbors=10))
        require(scores[-1] > 0.9, f"the trustworthiness is only {scores[-1]:.3f}")

    def scored(row: Row) -> Row:
        return row if "skipped" in row else row | {"trustworthiness": round(float(scores[-1]), 4)}

    maps = []

    def check_fit(fitted: Umap) -> None:
        maps.append(fitted)
        check(rows, transform(fitted, rows[:CHECKED_ROWS])[0])

    fit = partial(fit_umap, rows, DIMENSIONS, NEIGHBORS, MIN_DIST)
    yield (fitting := scored(measure("polyjax fit", fit, check_fit, repeats)))
    check_queries = partial(check, queries)
    placing = measure(
        "polyjax transform", lambda: transform(maps[0], queries)[0], check_queries, repeats
    )
    yield scored(placing)
    if n_rows not in PEER_ROWS:
        yield skipped("umap-learn", "not run at this size")
        return

    def fit_peer() -> np.ndarray:
        from umap import UMAP

        maps[0] = UMAP(NEIGHBORS, DIMENSIONS, min_dist=MIN_DIST, random_state=0).fit(rows)
        return maps[0].embedding_

    with warnings.catch_warnings(action="ignore"):
        yield scored(
            measure_peer("umap-learn fit", "umap", fit_peer, partial(check, rows), fitting, repeats)
        )
        yield scored(
            measure_peer(
                "umap-learn transform",
                "umap",
                lambda: maps[0].transform(queries),
                check_queries,
                placing,
                repeats,
            )
        )
