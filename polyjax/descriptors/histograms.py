"""Three-body histograms of local environments, after Reinhart.

Two members j and k of a site's neighbourhood, the site itself included, have a distance d, a
path l = |r_j| + |r_k| through the site, and an angle theta at it. The descriptor is the smoothed
distribution of (d, l), of (d, theta) and of (l, theta).
"""

import math
from functools import reduce
from itertools import combinations

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from polyjax.arguments import checked
from polyjax.device import by_device
from polyjax.errors import PolyjaxError
from polyjax.neighbors import Pairs, find_pairs
from polyjax.runtime.sorting import bisect, sort_with_rows
from polyjax.runtime.tiling import fold_tiles
from polyjax.runtime.xla import fusion_barrier, sum_together, take, wide_jit
from polyjax.system.frame import Frame

MAX_NEIGHBORS = 4000
MAX_BINS = 64

_WIDTH = 2 / 3  # of the Gaussian, in bins
_MOST_SORTED = 2**23  # pairs at once: a GPU's sort takes 24 bytes for each
_TILE = 256  # triples of one site that are summed by one loop
# Adding it rounds a product to steps of 2^-22, in its low bits. Its own bits, taken `_TILE` times,
# overflow to exactly zero.
_ALIGNER = np.float32(2)
# The 16th root of the Gaussian in the squared offset, fitted where it matters: its power is right
# to 3e-6.
_SQUARES = np.linspace(0, 14, 141)
_GAUSSIAN_ROOT = np.polyfit(
    _SQUARES, np.exp(-_SQUARES / (32 * _WIDTH**2)), 4, w=np.exp(-0.85 * _SQUARES)
).tolist()
# arccos(x) / sqrt(1 - x) on [0, 1], to 1e-7, highest power first.
_ARCCOS = (
    np.polynomial.Chebyshev.interpolate(lambda x: np.arccos(x) / np.sqrt(1 - x), 7, domain=[0, 1])
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .tolist()
)


@checked
def three_body(frame: Frame, r_cut: float = 6.0, bins: int = 12) -> Float[Array, "sites size"]:
    """Each particle's histogram: the array (3, bins, bins), flattened, each slice summing to 1.

    A particle with no neighbours gives zeros.

    Args:
        frame: The sites.
        r_cut: The radius of a neighbourhood, in the units of the frame.
        bins: Along each of d and l, from 0 to 2 r_cut, and theta, from 0 to pi.

    >>> frame = Frame.from_arrays([[0, 0, 0], [3, 0, 0], [20, 20, 20]], box=[50, 50, 50])
    >>> three_body(frame).sum(axis=1).round(4).tolist()
    [3.0, 3.0, 0.0]
    """
    check_bins(bins)
    pairs, _, n_rows = find_pairs(frame, r_cut)
    histograms, counts = _three_body_histograms(pairs, n_rows, r_cut, bins)
    check_neighbors(int(jax.device_get(counts).max()), r_cut)
    return histograms[: len(frame)]


def check_bins(bins: int) -> None:
    if bins not in range(2, MAX_BINS + 1):
        raise PolyjaxError(f"bins is {bins}.", f"Give a whole number from 2 to {MAX_BINS}.")


def check_neighbors(most: int, r_cut: float) -> None:
    if most > MAX_NEIGHBORS:
        raise PolyjaxError(
            f"With r_cut={r_cut:g} a site has {most:,} neighbours; the limit is {MAX_NEIGHBORS:,}.",
            "Give a shorter r_cut, in the units of the file.",
        )


def three_body_histograms(
    pairs: Pairs, n_sites: int, r_cut: Float[Array, ""] | float, bins: int = 12
) -> tuple[Float[Array, "sites size"], Int[Array, " sites"]]:
    """The pure form of `three_body`, on a list from `close_pairs`.

    Every site's triples are cut into tiles of one size, so each costs only its own work. If a
    site has over `MAX_NEIGHBORS`, no work is done and all histograms are NaN.

    Args:
        pairs: Of the sites within `r_cut`.
        n_sites: The rows of the result, which is static under `jit`.
        r_cut: In the units of the displacements. It may be traced.
        bins: Per axis, which is static too.

    Returns:
        The histograms, of shape (n_sites, 3 bins²), and each site's number of neighbours.

    >>> pairs = Pairs(np.array([0, 1]), np.array([1, 0]), np.float32([[3, 0, 0], [-3, 0, 0]]))
    >>> histograms, counts = jax.jit(lambda pairs: three_body_histograms(pairs, 3, 6.0, 2))(pairs)
    >>> histograms.shape, counts.tolist()
    ((3, 12), [1, 1, 0])
    """
    order, offsets, counts = _by_site(jnp.asarray(pairs.i), n_sites)
    vectors = jnp.asarray(pairs.displacement).ravel()

    def side(site: Int[Array, "tiles 1"], member: Int[Array, "tiles triples"]) -> list[Array]:
        """In bins of d and l. The member after the last neighbour is the site itself."""
        row = 3 * take(order, jnp.minimum(offsets[site] + member, len(order) - 1))
        scale = jnp.where(member < counts[site], bins / (2 * r_cut), 0)
        return fusion_barrier(row, lambda row: [scale * take(vectors, row + n) for n in range(3)])

    feasible = counts.max() <= MAX_NEIGHBORS
    n_triples = feasible * counts * (counts + 1) // 2
    tiles_per_step = min(by_device(cpu=32, accelerator=16384), 8 * n_sites)

    def add_tiles(
        totals: Int[Array, "sites size"], job: Int[Array, " tiles"], place: Int[Array, " tiles"]
    ) -> Int[Array, "sites size"]:
        site, first = job[:, None], place[:, None] * _TILE
        sides = [side(site, member) for member in _pair_up(first, counts[site] + 1)]
        counted = first + jnp.arange(_TILE) < n_triples[site]
        features = fusion_barrier(sides, lambda sides: _features(sides[0], sides[1], bins))
        features = [jnp.where(counted, each, jnp.inf) for each in features]
        # As integers, tiles add up alike in any order, which a GPU does not fix.
        shares = _slices(features, bins) * (_TILE / jnp.maximum(n_triples[site], 1))
        return totals.at[job].add(shares.astype(jnp.int32))

    totals = jnp.zeros((n_sites, 3 * bins**2), jnp.int32)
    totals = fold_tiles(add_tiles, totals, n_triples, _TILE, tiles_per_step)
    sums = totals.reshape(n_sites, 3, -1).astype(jnp.float32).sum(axis=2)
    # In the shape of the totals, so that the result can take their memory.
    scales = jnp.where(feasible, 1 / jnp.maximum(sums, 1), jnp.nan).repeat(bins**2, axis=1)
    return totals.astype(jnp.float32) * scales, counts


_three_body_histograms = wide_jit("n_sites", "bins", threads=False)(three_body_histograms)


def _by_site(
    owners: Int[Array, " pairs"], n_sites: int
) -> tuple[Int[Array, " _"], Int[Array, " sites"], Int[Array, " sites"]]:
    """The pairs in the order of their sites, where each site's begin, and how many it has."""
    n_parts = math.ceil(len(owners) / _MOST_SORTED)
    owners = jnp.pad(owners.astype(jnp.int32), (0, -len(owners) % n_parts), constant_values=-1)
    owners = jnp.where(owners < 0, n_sites, jnp.minimum(owners, n_sites))
    parts = owners.reshape(n_parts, -1)
    counts = jnp.zeros(n_sites, jnp.int32).at[owners].add(1, mode="drop")
    offsets = jnp.pad(jnp.cumsum(counts), (1, 0))

    def merge(number: Int[Array, ""], state: tuple[Array, Array]) -> tuple[Array, Array]:
        order, ends = state
        sites, rows = sort_with_rows(parts[number])
        starts = bisect(sites, jnp.arange(n_sites + 2, dtype=jnp.int32))
        places = take(ends - starts[:-1], sites) + jnp.arange(len(sites))
        return order.at[places].set(rows + jnp.int32(number) * len(sites)), ends + jnp.diff(starts)

    order, _ = lax.fori_loop(0, n_parts, merge, (jnp.zeros_like(owners), offsets))
    return order, offsets[:-1], counts


def _pair_up(
    first: Int[Array, "tiles 1"], members: Int[Array, "tiles 1"]
) -> tuple[Int[Array, "tiles triples"], Int[Array, "tiles triples"]]:
    """With the members on a circle, going round in ever longer strides meets each pair once."""
    laps_before, j = jnp.divmod(first, members)
    j += jnp.arange(_TILE)
    laps = ((j + 0.5) / members).astype(j.dtype)  # a division of integers would not vectorise
    j -= laps * members
    k = j + laps_before + laps + 1
    return j, k - members * (k >= members)


def _features(r_j: list[Array], r_k: list[Array], bins: int) -> list[Float[Array, "*triples"]]:
    """d, l and theta, in bins, from x, y and z of both members."""

    def dot(a: list[Array], b: list[Array]) -> Array:
        return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]

    length_j, length_k = jnp.sqrt(dot(r_j, r_j)), jnp.sqrt(dot(r_k, r_k))
    cosine = dot(r_j, r_k) / jnp.maximum(length_j * length_k, 1e-30)  # 0 with the site itself
    between = list(map(jnp.subtract, r_j, r_k))
    return [
        jnp.sqrt(dot(between, between)),
        length_j + length_k,
        _arccos(cosine) * (bins / math.pi),
    ]


def _arccos(cosine: Float[Array, "*triples"]) -> Float[Array, "*triples"]:
    """A polynomial vectorises, where the library call would take a third of the time."""
    size = jnp.minimum(jnp.abs(cosine), 1)
    acute = jnp.sqrt(1 - size) * _polynomial(_ARCCOS, size)
    return jnp.where(cosine < 0, math.pi - acute, acute)


def _gaussian(offsets: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Twice as fast as `exp`."""
    return _polynomial(_GAUSSIAN_ROOT, jnp.minimum(offsets**2, float(_SQUARES[-1]))) ** 16


def _polynomial(coefficients: list[float], x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    first, second, *others = coefficients
    return reduce(lambda total, term: total * x + term, others, first * x + second)


def _slices(features: list[Float[Array, "tiles triples"]], bins: int) -> Int[Array, "tiles size"]:
    """The Gaussian is separable, so a slice is a sum of products of two one-dimensional kernels.

    In integers, that is twice as fast as so many small matrix products.
    """

    def spread(features: list[Array]) -> list[Float[Array, "tiles bins triples"]]:
        return [_gaussian(each[:, None] - (jnp.arange(bins) + 0.5)[:, None]) for each in features]

    def multiply(kernels: list[Array]) -> Int[Array, "tiles size"]:
        def slice_of(rows: Array, columns: Array) -> Int[Array, "tiles bins bins"]:
            products = [rows * columns[:, None, column] for column in range(bins)]
            return jnp.stack(sum_together([(p + _ALIGNER).view(jnp.int32) for p in products]), 2)

        slices = [slice_of(*pair) for pair in combinations(kernels, 2)]
        return jnp.stack(slices, axis=1).reshape(len(kernels[0]), -1)

    return fusion_barrier(fusion_barrier(features, spread), multiply)
