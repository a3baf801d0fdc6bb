"""Three-body histograms beside a NumPy loop over sites that evaluates full 2D kernels."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import polyjax
from benchmarks.timing import Row, beside, measure, require, skipped

R_CUT, BINS = 6.0, 12
DENSITY = 0.046  # 42 neighbours a site, as in the published snapshots
MOST_PEER_SITES = 5000


def random_sites(n_sites: int) -> tuple[np.ndarray, float]:
    side = (n_sites / DENSITY) ** (1 / 3)
    return side * np.random.default_rng(0).random((n_sites, 3)), side


def with_polyjax(positions: np.ndarray, side: float) -> Any:
    return polyjax.three_body(polyjax.Frame.from_arrays(positions, [side] * 3), R_CUT, BINS)


def with_loop(positions: np.ndarray, side: float, sites: range) -> np.ndarray:
    rows, columns = np.mgrid[:BINS, :BINS].reshape(2, -1, 1) + 0.5
    histograms = np.zeros((len(sites), 3, BINS * BINS))
    for histogram, site in zip(histograms, sites, strict=True):
        offsets = positions - positions[site]
        offsets -= side * np.round(offsets / side)
        lengths = np.linalg.norm(offsets, axis=1)
        offsets, lengths = offsets[lengths < R_CUT], lengths[lengths < R_CUT]
        j, k = np.nonzero(~np.eye(len(offsets), dtype=bool))
        cosine = (offsets[j] * offsets[k]).sum(axis=1) / np.maximum(lengths[j] * lengths[k], 1e-300)
        distance = np.linalg.norm(offsets[j] - offsets[k], axis=1) * BINS / (2 * R_CUT)
        path = (lengths[j] + lengths[k]) * BINS / (2 * R_CUT)
        angle = np.arccos(cosine.clip(-1, 1)) * BINS / np.pi
        for index, (a, b) in enumerate([(distance, path), (distance, angle), (path, angle)]):
            density = np.exp(-((a - rows) ** 2 + (b - columns) ** 2) / (2 * (2 / 3) ** 2)).sum(
                axis=1
            )
            histogram[index] = density / (density.sum() or 1)
    return histograms.reshape(len(sites), -1)


def compare(n_sites: int, repeats: int) -> Iterator[Row]:
    positions, side = random_sites(n_sites)
    some = range(0, n_sites, n_sites // 20)
    expected = with_loop(positions, side, some)

    def check(histograms: Any) -> None:
        require(np.abs(histograms[:: some.step] - expected).max() < 1e-4, "the loop gives others")

    is_small = n_sites <= MOST_PEER_SITES
    work = partial(with_polyjax, positions, side)
    yield (ours := measure("polyjax", work, check, repeats * (5 if is_small else 1)))
    if is_small:
        loop = partial(with_loop, positions, side, range(n_sites))
        yield beside(measure("NumPy loop", loop, check, repeats), ours)
    else:
        yield skipped("NumPy loop", "too large for it")
