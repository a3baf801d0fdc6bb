"""UMAP beside umap-learn, on three-body histograms: a fit, and a transform of 10^5 other rows.

The rows are the sample's sites, in copies shaken by a tenth of a bond. Both libraries are seeded,
which keeps umap-learn on one thread. Its first use compiles for some minutes.

    python -m benchmarks.embedding [--rows 20000 1000000] [--output FILE]
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import cycle
from typing import Any

import numpy as np
from sklearn.manifold import trustworthiness

import polyjax
from benchmarks.timing import beside, main, measure
from polyjax.learn.umap import fit_umap, transform
from polyjax.morphology.sites import SiteRule
from polyjax.samples import COPOLYMER_RUNS

DIMENSIONS, NEIGHBORS, MIN_DIST = 3, 10, 0.0
MOST_QUERIES = 100_000
MOST_PEER_ROWS = 100_000
CHECKED_ROWS = 4000


def histograms(n_rows: int) -> np.ndarray:
    random = np.random.default_rng(0)
    frames = cycle(SiteRule().sites(frame) for frame in polyjax.read(COPOLYMER_RUNS))
    parts: list[np.ndarray] = []
    while 400 * len(parts) < n_rows:
        sites = next(frames)
        shaken = replace(sites, positions=random.normal(sites.positions, 0.1))
        parts.append(np.asarray(polyjax.three_body(shaken)))
    return random.permutation(np.vstack(parts))[:n_rows]


def quality(rows: np.ndarray, embedding: Any) -> float:
    score = trustworthiness(
        rows[:CHECKED_ROWS], np.asarray(embedding[:CHECKED_ROWS]), n_neighbors=10
    )
    if not score > 0.9:
        raise SystemExit(f"the trustworthiness is only {score:.3f}")
    return round(float(score), 4)


def compare(n_rows: int, repeats: int, with_peer: bool = True) -> Iterator[dict[str, Any]]:
    rows, queries = np.split(histograms(n_rows + min(5 * n_rows, MOST_QUERIES)), [n_rows])
    fitted, fitting = measure(partial(fit_umap, rows, DIMENSIONS, NEIGHBORS, MIN_DIST), repeats)
    score = quality(rows, transform(fitted, rows[:CHECKED_ROWS])[0])
    yield {"rows": n_rows, "method": "polyjax fit", "trustworthiness": score, **fitting}
    (placed, _), placing = measure(partial(transform, fitted, queries), repeats)
    yield {
        "rows": len(queries),
        "method": "polyjax transform",
        "trustworthiness": quality(queries, placed),
        **placing,
    }

    if not with_peer or find_spec("umap") is None or n_rows > MOST_PEER_ROWS:
        yield {"rows": n_rows, "method": "umap-learn", "skipped": "not installed, or too many rows"}
        return
    from umap import UMAP

    peer = UMAP(NEIGHBORS, DIMENSIONS, min_dist=MIN_DIST, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        _, timing = measure(lambda: peer.fit(rows).embedding_, repeats)
        score = quality(rows, peer.embedding_)
        yield {
            "rows": n_rows,
            "method": "umap-learn fit",
            "trustworthiness": score,
            **beside(timing, fitting),
        }
        placed, timing = measure(partial(peer.transform, queries), repeats)
    score = quality(queries, placed)
    yield {
        "rows": len(queries),
        "method": "umap-learn transform",
        "trustworthiness": score,
        **beside(timing, placing),
    }


if __name__ == "__main__":
    main(__doc__, compare, "rows", [20_000], {"umap": "umap-learn"})
