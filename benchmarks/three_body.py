"""Three-body histograms beside a NumPy loop over sites that evaluates full 2D kernels.

python -m benchmarks.three_body [--sites 1000 1000000] [--output FILE]
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import polyjax
from benchmarks.timing import beside, main, measure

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


def compare(n_sites: int, repeats: int) -> Iterator[dict[str, Any]]:
    positions, side = random_sites(n_sites)
    ours, timing = measure(partial(with_polyjax, positions, side), 3 * repeats)
    stride = max(n_sites // 20, 1)
    error = np.abs(ours[::stride] - with_loop(positions, side, range(0, n_sites, stride))).max()
    if not error < 1e-4:
        raise SystemExit(f"polyjax and the loop differ by {error:.1e}")
    yield {"sites": n_sites, "method": "polyjax", **timing}
    if n_sites <= MOST_PEER_SITES:
        _, peer = measure(partial(with_loop, positions, side, range(n_sites)), repeats)
        yield {"sites": n_sites, "method": "NumPy loop", **beside(peer, timing)}


if __name__ == "__main__":
    main(__doc__, compare, "sites", [1000], {})
