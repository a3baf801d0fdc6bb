"""A frame as one pure function: from beads to sites, their histograms, and both maps.

Its stages are compiled one by one, so that every model shares the search and the histograms. The
host waits for none of them.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from polyjax.descriptors.histograms import MAX_NEIGHBORS, three_body_histograms
from polyjax.device import padded_size
from polyjax.learn.umap import Umap, transform
from polyjax.morphology.maps import Similarity
from polyjax.morphology.sites import SiteTable, site_positions
from polyjax.neighbors.pairs import LEAST_CAPACITY, Pairs, list_pairs
from polyjax.runtime.xla import AnyArray, in_float32, wide_jit
from polyjax.system.cell import Cell, wrap

GLOBAL_BINS = 36

_GLOBAL_WIDTH = 2.0  # of the Gaussian, in bins
_HIGHEST_NOVELTY = 10  # that one site adds to the mean


class Maps(NamedTuple):
    """The arrays of a model, as `MorphologyModel.maps` gives them."""

    local_map: Umap
    local_range: Float[AnyArray, "2 3"]
    global_map: Umap | None
    alignment: Similarity


class SearchStatus(NamedTuple):
    """How the search for the sites' neighbours went."""

    ok: Bool[AnyArray, ""]
    """False if the pairs exceed the capacity, or if a site has over 4,000 neighbours."""
    n_sites: Int[AnyArray, ""]
    n_pairs: Int[AnyArray, ""]
    """The true number, and so the capacity that is needed."""
    most_neighbors: Int[AnyArray, ""]
    """Of any site, if the pairs fit."""


class Environments(NamedTuple):
    """The sites of a frame, and what surrounds them."""

    sites: Float[AnyArray, "sites 3"]
    histograms: Float[AnyArray, "_ size"]
    status: SearchStatus


class Places(NamedTuple):
    """Where `place_frame` puts a frame. Only the first `status.n_sites` rows are sites."""

    coordinates: Float[AnyArray, "2"]
    """Z0 and Z1; NaN without a global map."""
    novelty: Float[AnyArray, ""]
    local: Float[AnyArray, "sites 3"]
    site_novelty: Float[AnyArray, " sites"]
    histogram: Float[AnyArray, " size"]
    """The global histogram."""
    sites: Float[AnyArray, "sites 3"]
    """Their positions, in any periodic image."""
    status: SearchStatus


def place_frame(
    positions: Float[AnyArray, "beads 3"],
    cell: Float[AnyArray, "3 3"],
    table: SiteTable,
    r_cut: Float[ArrayLike, ""],
    maps: Maps,
    capacity: int = LEAST_CAPACITY,
) -> tuple[Places, Float[AnyArray, "sites size"]]:
    """The pure form of `MorphologyModel.place`, for your own `jax.jit` and `jax.vmap`.

    `Lens.inputs` gives the first four arguments. The sites are found in the precision of the
    positions, and all else is done in float32.

    Args:
        positions: Of shape (beads, 3), anywhere in or outside the cell.
        cell: The cell vectors as rows, in the units of the positions.
        table: Which beads make each site.
        r_cut: The radius of a site's neighbourhood, in the same units. It may be traced.
        maps: A model's `maps`.
        capacity: Of the list of the sites' pairs, which is static under `jit`.

    Returns:
        The places of the frame and its sites; and, apart since they are large, the sites'
        histograms. All hold if `status.ok`. If the list was too short, call again with a capacity
        of at least `status.n_pairs`.

    >>> from polyjax import fit_morphology, read, samples
    >>> frames = read(samples.COPOLYMER_RUNS)
    >>> model = fit_morphology(frames[::2], training_sites=3000)
    >>> places, histograms = place_frame(*model.lens.inputs(frames[-1]), model.maps)
    >>> places.coordinates.shape, histograms.shape, int(places.status.n_sites)
    ((2,), (1024, 432), 400)
    """
    bins = math.isqrt(len(maps.local_map.mean) // 3)
    return place_sites(describe_sites(positions, cell, table, r_cut, bins, capacity), maps)


def describe_sites(
    positions: Float[AnyArray, "beads 3"],
    cell: Float[AnyArray, "3 3"],
    table: SiteTable,
    r_cut: Float[ArrayLike, ""],
    bins: int,
    capacity: int,
    chosen: Int[AnyArray, " chosen"] | None = None,
) -> Environments:
    """The half that needs no map. With `chosen`, only those sites get histograms, in that order."""
    with jax.enable_x64(positions.dtype == np.float64):
        sites, n_sites, centred, cell = _sites(positions, cell, table)
    r_cut = jnp.asarray(r_cut, jnp.float32)  # a Python number would compile all again
    found = list_pairs(centred, cell, r_cut, capacity)
    return Environments(
        sites, *_describe(*found, n_sites, r_cut, chosen, len(sites), bins, capacity)
    )


@in_float32
def place_sites(found: Environments, maps: Maps) -> tuple[Places, Float[AnyArray, "sites size"]]:
    local, site_novelty = transform(maps.local_map, found.histograms)
    histogram, novelty = _pool(local, site_novelty, found.status.n_sites, maps.local_range)
    place = place_globally(histogram, novelty, maps.global_map, maps.alignment)
    return Places(
        *place, local, site_novelty, histogram, found.sites, found.status
    ), found.histograms


@wide_jit()
def place_globally(
    histogram: Float[AnyArray, " size"],
    site_novelty: Float[ArrayLike, ""],
    global_map: Umap | None,
    alignment: Similarity,
) -> tuple[Float[Array, "2"], Float[Array, ""]]:
    if global_map is None:
        return jnp.full(2, jnp.nan), jnp.asarray(site_novelty)
    (point,), (novelty,) = transform(global_map, histogram[None])
    # Strange sites are put among the known ones, so the global histogram alone could hide them.
    novelty = jnp.maximum(site_novelty, novelty)
    return jnp.dot(point, alignment.matrix, precision="highest") + alignment.offset, novelty


def global_histogram(
    local: Float[AnyArray, "rows 3"],
    n_sites: Int[ArrayLike, ""],
    local_range: Float[AnyArray, "2 3"],
) -> Float[Array, " size"]:
    """The three 2D marginals of the first `n_sites` local coordinates, smoothed, each of sum 1."""
    low, high = jnp.asarray(local_range)
    places = GLOBAL_BINS * ((local - low) / (high - low + 1e-30)).clip(0, 1)
    kernels = jnp.exp(
        -0.5 * ((places.T[..., None] - jnp.arange(GLOBAL_BINS) - 0.5) / _GLOBAL_WIDTH) ** 2
    )
    kernels *= (jnp.arange(len(local)) < n_sites)[:, None]
    marginals = [
        jnp.dot(kernels[a].T, kernels[b], precision="highest") for a, b in ((0, 1), (0, 2), (1, 2))
    ]
    return jnp.concatenate([each.ravel() / each.sum() for each in marginals])


@jax.jit
def _sites(
    positions: Float[Array, "beads 3"], cell: Cell, table: SiteTable
) -> tuple[Float[Array, "sites 3"], Int[Array, ""], Float[Array, "rows 3"], Cell]:
    """The sites and their number; then the sites and the cell as `to_device` would give them."""
    sites = site_positions(positions, cell, table)
    centred = wrap((sites - sites[0]).T, cell).T.astype(jnp.float32)
    missing = max(padded_size(1) - len(sites), 0)  # to share the search of all small frames
    padded = jnp.pad(centred, ((0, missing), (0, 0)), constant_values=jnp.nan)
    return sites, (table.weights[:, 0] > 0).sum(dtype=jnp.int32), padded, cell.astype(jnp.float32)


@wide_jit("n_rows", "bins", "capacity", threads=False)
def _describe(
    pairs: Pairs,
    n_pairs: Int[Array, ""],
    n_sites: Int[Array, ""],
    r_cut: Float[Array, ""],
    chosen: Int[Array, " chosen"] | None,
    n_rows: int,
    bins: int,
    capacity: int,
) -> tuple[Float[Array, "_ size"], SearchStatus]:
    if chosen is not None:
        slots = jnp.full(n_rows + 1, -1).at[chosen].set(jnp.arange(len(chosen)), mode="drop")
        pairs, n_rows = pairs._replace(i=slots[pairs.i]), len(chosen)
    is_complete = n_pairs <= capacity
    pairs = pairs._replace(i=jnp.where(is_complete, pairs.i, -1))  # no work on what is redone
    histograms, counts = three_body_histograms(pairs, n_rows, r_cut, bins)
    ok = is_complete & (counts.max() <= MAX_NEIGHBORS)
    return histograms, SearchStatus(ok, n_sites, n_pairs, counts.max())


@jax.jit
def _pool(
    local: Float[Array, "sites 3"],
    novelty: Float[Array, " sites"],
    n_sites: Int[Array, ""],
    local_range: Float[Array, "2 3"],
) -> tuple[Float[Array, " size"], Float[Array, ""]]:
    mean = novelty.clip(max=_HIGHEST_NOVELTY).mean(where=jnp.arange(len(local)) < n_sites)
    return global_histogram(local, n_sites, local_range), mean
