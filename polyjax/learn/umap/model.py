"""Fitting a map, and placing rows on it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from scipy.spatial.distance import cdist

from polyjax.arguments import checked
from polyjax.device import by_device
from polyjax.errors import PolyjaxError, check_range, check_seed
from polyjax.learn.umap.graph import fuzzy_graph
from polyjax.learn.umap.layout import optimise_layout, similarity_curve, spectral_start
from polyjax.learn.umap.nearest import nearest
from polyjax.runtime.xla import map_rows, wide_jit

_Matrix = Array | np.ndarray

_LOST_VARIANCE = 0.01  # of the whole
_LOST_SPACING = 0.1  # of the squared distance between neighbours, which far clusters must not hide
_ROWS_FOR_AXES = 5000
_PLACING_NEIGHBORS = 10
_PLACING_STEPS = 5


class Umap(NamedTuple):
    """A fitted map, as plain arrays."""

    mean: Float[_Matrix, " size"]
    axes: Float[_Matrix, "size reduced"]
    """Principal axes with at least 99% of the variance; neighbours are searched along them."""
    rows: Float[_Matrix, "rows reduced"]
    """The distinct training rows, on those axes."""
    spacing: Float[_Matrix, " rows"]
    """Each one's mean distance to its neighbours."""
    embedding: Float[_Matrix, "rows dimensions"]


@checked
def fit_umap(
    data: Float[_Matrix, "rows size"],
    dimensions: int = 2,
    n_neighbors: int = 15,
    min_dist: float = 0.1,
    seed: int = 0,
) -> Umap:
    """Learn a map of the rows. As in umap-learn, a row counts as one of its own `n_neighbors`.

    Equal rows count once. The result depends on the seed, and not on the order of the rows.

    Args:
        data: Finite numbers. Distances between rows are Euclidean.
        dimensions: Of the map.
        n_neighbors: More of them favour the large shapes over the details.
        min_dist: How closely like rows may crowd, in the map's units.
        seed: Of the order in which the rows are taken, and of the layout.

    Returns:
        The map, as NumPy arrays.

    >>> fit_umap(np.ones((5, 3))).embedding.tolist()
    [[0.0, 0.0]]
    """
    check_seed(seed)
    check_range("dimensions", dimensions, 1, 100)
    check_range("n_neighbors", n_neighbors, 2, 1000)
    check_range("min_dist", min_dist, 0, 3)
    data = np.ascontiguousarray(data, np.float32) + np.float32(0)  # -0.0 becomes 0.0
    if len(data) == 0 or not np.isfinite(data).all():
        raise PolyjaxError(
            "UMAP was given no rows, or a NaN.", "Give at least one row, all finite."
        )
    _, distinct = np.unique(data.view(f"V{data[0].nbytes}"), return_index=True)
    data = data[np.random.default_rng(seed).permutation(distinct)]
    mean, axes = _principal_axes(data[:_ROWS_FOR_AXES])
    k = min(n_neighbors, len(data)) - 1
    epochs = 200 if len(data) > 10_000 else 500
    rows, spacing, embedding = _fit(
        data, mean, axes, jax.random.key(seed), dimensions, k, similarity_curve(min_dist), epochs
    )
    rows, spacing, embedding = jax.device_get((rows, spacing, embedding))
    return Umap(mean, axes, rows, spacing, _upright(embedding))


@wide_jit()
def transform(
    umap: Umap, data: Float[_Matrix, "queries size"]
) -> tuple[Float[Array, "queries dimensions"], Float[Array, " queries"]]:
    """Place each row by itself, among its nearest training rows; a training row keeps its place.

    It is pure, and works under your own `jax.jit` and `jax.vmap`.

    Args:
        umap: From `fit_umap`.
        data: Of shape (queries, size), in the size and units that the map was fitted on.

    Returns:
        The coordinates, of shape (queries, dimensions), and each row's novelty: the distance to
        the nearest training row, over the spacing of the training rows there. It is about 1 or
        less for a familiar row.

    >>> rows = np.float32([[0], [2]])
    >>> umap = Umap(np.zeros(1), np.eye(1), rows, spacing=np.full(2, 2.0), embedding=10 * rows)
    >>> places, novelty = transform(umap, np.float32([[2], [6]]))
    >>> places.round().tolist(), novelty.round(3).tolist()
    ([[20.0], [20.0]], [0.0, 2.0])
    """
    reduced, off_axes = _project(data, umap.mean, umap.axes)
    distances, neighbors = nearest(
        reduced, jnp.asarray(umap.rows), min(_PLACING_NEIGHBORS + 1, len(umap.rows))
    )

    # Weights that vanish at the farthest neighbour keep the map continuous as neighbours change.
    relative = (distances + 1e-30) / (distances[:, -1:] + 1e-30)
    weights = 1 / (relative + 1e-9) - 1 + 1e-6
    places = jnp.asarray(umap.embedding)[neighbors]

    def average(weights: Float[Array, "queries k"]) -> Float[Array, "queries dimensions"]:
        return (weights[..., None] * places).sum(axis=1) / weights.sum(axis=1, keepdims=True)

    # UMAP's attraction draws a row whose neighbours lie on both sides of a gap to the heavier side.
    point = average(weights)
    for _ in range(_PLACING_STEPS):
        point = average(weights / (1 + ((places - point[:, None]) ** 2).sum(axis=2)))

    distance = jnp.sqrt(distances[:, 0] ** 2 + off_axes)
    return point, distance / (jnp.asarray(umap.spacing)[neighbors].mean(axis=1) + 1e-30)


def _principal_axes(
    sample: Float[np.ndarray, "rows size"],
) -> tuple[Float[np.ndarray, " size"], Float[np.ndarray, "size reduced"]]:
    mean = sample.mean(axis=0)
    centred = (sample - mean).astype(float)
    is_tall = len(sample) >= sample.shape[1]
    variances, vectors = np.linalg.eigh(centred.T @ centred if is_tall else centred @ centred.T)
    gaps = np.sort(cdist(centred[:100], centred, "sqeuclidean"))[:, :2].max(axis=1)
    allowed = min(_LOST_VARIANCE * variances.sum(), _LOST_SPACING * np.median(gaps) * len(sample))
    kept = max((np.cumsum(variances) > allowed).sum(), 1)
    axes = vectors[:, ::-1][:, :kept]
    axes = axes if is_tall else np.linalg.qr(centred.T @ axes).Q
    return mean, (axes * _skew_signs(centred @ axes)).astype(np.float32)


def _upright(
    embedding: Float[np.ndarray, "rows dimensions"],
) -> Float[np.ndarray, "rows dimensions"]:
    """A layout may come out at any angle. The longest axis of its bulk is made the first."""
    distances = np.linalg.norm(embedding, axis=1)
    bulk = embedding[distances <= 2 * np.median(distances)]  # without far islands
    axes = np.linalg.eigh(bulk.T @ bulk).eigenvectors[:, ::-1]
    return (embedding @ axes * _skew_signs(bulk @ axes)).astype(np.float32)


def _skew_signs(centred: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, " columns"]:
    """An eigenvector's sign is arbitrary, and would mirror the map from machine to machine."""
    return np.where((centred**3).sum(axis=0) < 0, -1.0, 1.0)


def _project(
    data: Float[_Matrix, "rows size"],
    mean: Float[_Matrix, " size"],
    axes: Float[_Matrix, "size reduced"],
) -> tuple[Float[Array, "rows reduced"], Float[Array, " rows"]]:
    """The rows on the axes, and their squared distances from them."""

    def project(rows: Float[Array, "some size"]) -> tuple[Array, Array]:
        centred = rows - mean
        reduced = jnp.dot(centred, axes, precision="highest")
        return reduced, ((centred**2).sum(axis=1) - (reduced**2).sum(axis=1)).clip(min=0)

    return map_rows(project, jnp.asarray(data), by_device(cpu=2**9, accelerator=2**16))


@wide_jit("dimensions", "k", "curve", "epochs")
def _fit(
    data: Float[_Matrix, "rows size"],
    mean: Float[_Matrix, " size"],
    axes: Float[_Matrix, "size reduced"],
    key: PRNGKeyArray,
    dimensions: int,
    k: int,
    curve: tuple[float, float],
    epochs: int,
) -> tuple[Float[Array, "rows reduced"], Float[Array, " rows"], Float[Array, "rows dimensions"]]:
    rows, _ = _project(data, mean, axes)
    if k == 0:
        return rows, jnp.zeros(1), jnp.zeros((1, dimensions))
    distances, neighbors = nearest(rows, rows, k + 1)
    # A row finds itself first, unless another differs from it only off the axes.
    others = jnp.argsort(neighbors == jnp.arange(len(rows))[:, None], axis=1)[:, :k]
    distances, neighbors = (
        jnp.take_along_axis(each, others, axis=1) for each in (distances, neighbors)
    )
    graph = fuzzy_graph(distances, neighbors)

    noise_key, layout_key = jax.random.split(key)
    guess = jnp.pad(rows, ((0, 0), (0, dimensions)))[:, :dimensions].T
    guess += 1e-3 * rows[:, 0].std() * jax.random.normal(noise_key, guess.shape)
    embedding = optimise_layout(graph, spectral_start(graph, guess), curve, epochs, layout_key)
    return rows, distances.mean(axis=1), embedding.T
