from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness

from polyjax import PolyjaxError
from polyjax.learn.umap import fit_umap, transform
from polyjax.learn.umap.graph import fuzzy_graph
from polyjax.learn.umap.layout import similarity_curve, spectral_start
from polyjax.learn.umap.nearest import nearest, nearest_in_leaves

DIGITS = load_digits().data.astype(np.float32)
SHEET = (np.random.default_rng(0).random((400, 2)) * [3, 2]).astype(np.float32)

# umap-learn 0.6.1 with its defaults and random_state=0, fitted on all digits, and on the first
# 1300 to transform the rest. It compiles for minutes, so only the benchmark runs it.
UMAP_LEARN_TRUSTWORTHINESS = {"fit": 0.9892, "transform": 0.9777}

search = jax.jit(nearest, static_argnums=2)


@pytest.fixture(scope="module")
def digits_map():
    return fit_umap(DIGITS[:1300])


def place(umap, rows):
    return np.asarray(transform(umap, rows)[0])


@pytest.fixture(scope="module")
def sheet_graph():
    distances, neighbors = jax.device_get(search(SHEET, SHEET, 10))
    graph = jax.jit(fuzzy_graph)(distances[:, 1:], neighbors[:, 1:])
    dense = np.zeros((400, 400))
    dense[np.arange(400), np.asarray(graph.neighbors)] = graph.weights
    return graph, dense + dense.T


def test_neighbours_match_brute_force():
    distances, indices = search(DIGITS[:300] + 0.25, DIGITS[300:], 7)
    all_distances = cdist(DIGITS[:300] + 0.25, DIGITS[300:])
    np.testing.assert_allclose(distances, np.sort(all_distances)[:, :7], rtol=1e-5)
    np.testing.assert_allclose(
        np.take_along_axis(all_distances, np.asarray(indices), 1), distances, rtol=1e-5
    )


def test_the_search_in_leaves_finds_most_neighbours_in_any_company():
    rows = (np.random.default_rng(0).normal(size=(3001, 6)) * [4, 3, 2, 1, 0.5, 0.2]).astype("f4")
    in_leaves = jax.jit(partial(nearest_in_leaves, rows=jnp.asarray(rows), k=8, candidates=1000))
    # The repeated rows crowd one leaf, which then needs several tiles.
    queries = np.vstack([rows, rows[[7] * 300] + 0.01])
    distances, indices = jax.device_get(in_leaves(queries))
    all_distances = cdist(queries, rows)
    np.testing.assert_array_equal(indices[:3001, 0], np.arange(3001))
    np.testing.assert_allclose(np.take_along_axis(all_distances, indices, 1), distances, atol=1e-5)
    assert (np.diff(np.sort(indices)) > 0).all()
    assert (distances <= np.sort(all_distances)[:, 7:8] + 1e-5).mean() > 0.97
    np.testing.assert_array_equal(in_leaves(queries[::-50])[1], indices[::-50])


def test_the_graph_matches_its_definition(sheet_graph):
    directed = np.zeros((400, 400))
    for row, distances in enumerate(cdist(SHEET, SHEET)):
        near = np.argsort(distances)[1:10]
        excess = distances[near] - distances[near[0]]
        sigma = brentq(lambda s, e=excess: np.exp(-e / s).sum() - np.log2(10), 1e-6, 10)
        directed[row, near] = np.exp(-excess / sigma)
    graph, dense = sheet_graph
    np.testing.assert_allclose(dense, directed + directed.T - directed * directed.T, atol=1e-3)
    np.testing.assert_allclose(jax.jit(graph.times)(SHEET[:, 0]), dense @ SHEET[:, 0], atol=1e-4)


def test_the_spectral_start_finds_the_smoothest_eigenvectors(sheet_graph):
    graph, dense = sheet_graph
    root = np.sqrt(dense.sum(axis=1))
    exact = np.linalg.eigh(dense / root / root[:, None]).eigenvectors[:, [-2, -3]] / root[:, None]
    found = jax.jit(spectral_start)(
        graph, jnp.asarray(np.random.default_rng(1).normal(size=(2, 400)))
    )
    assert all(abs(np.corrcoef(a, b)[0, 1]) > 0.99 for a, b in zip(found, exact.T, strict=True))


def test_the_similarity_curve_is_that_of_umap_learn():
    assert similarity_curve(0.1) == pytest.approx((1.577, 0.895), abs=1e-3)


def test_digits_are_as_trustworthy_as_with_umap_learn(digits_map):
    fitted = trustworthiness(DIGITS, place(fit_umap(DIGITS), DIGITS), n_neighbors=10)
    placed = trustworthiness(DIGITS[1300:], place(digits_map, DIGITS[1300:]), n_neighbors=10)
    assert fitted > UMAP_LEARN_TRUSTWORTHINESS["fit"] - 0.01
    assert placed > UMAP_LEARN_TRUSTWORTHINESS["transform"] - 0.01


def test_the_seed_decides_and_order_and_duplicates_do_not(digits_map):
    rows = np.random.default_rng(0).permutation(np.vstack([DIGITS[:1300], DIGITS[[5] * 200]]))
    np.testing.assert_array_equal(fit_umap(rows).embedding, digits_map.embedding)
    assert not np.array_equal(fit_umap(rows, seed=1).embedding, digits_map.embedding)


def test_a_row_is_placed_alike_in_any_company(digits_map):
    together = place(digits_map, DIGITS[1300:])
    np.testing.assert_allclose(place(digits_map, DIGITS[-1:]), together[-1:], atol=1e-3)
    np.testing.assert_allclose(place(digits_map, DIGITS[:1299:-1])[::-1], together, atol=1e-3)


def test_rows_are_placed_alike_under_jit_and_vmap(digits_map):
    places, _ = jax.jit(jax.vmap(transform, (None, 0)))(digits_map, DIGITS[-6:].reshape(2, 3, -1))
    np.testing.assert_allclose(
        places.reshape(6, 2), place(digits_map, DIGITS[1300:])[-6:], atol=1e-3
    )


def test_novelty_marks_strange_rows(digits_map):
    assert np.quantile(transform(digits_map, DIGITS[1300:])[1], 0.99) < 2
    assert np.min(transform(digits_map, 16 - DIGITS[1300:])[1]) > 2


def test_a_graph_in_pieces_keeps_them_apart_and_whole():
    rows = np.vstack(
        [np.pad(SHEET[:100], ((0, 0), (0, 3))) + 90 * corner for corner in np.eye(5)]
    ).astype(np.float32)
    points = place(fit_umap(rows), rows)
    nearest_other = np.argsort(cdist(points, points))[:, 1]
    assert (nearest_other // 100 == np.arange(500) // 100).all()
    assert trustworthiness(rows[:100], points[:100]) > 0.97


@pytest.mark.parametrize("n_rows", [1, 2, 5])
def test_fewer_rows_than_neighbours(n_rows):
    points = place(fit_umap(DIGITS[:n_rows], dimensions=3), DIGITS[:6])
    assert np.isfinite(points).all() and len(np.unique(points[:n_rows].round(3), axis=0)) == n_rows


def test_nan_is_refused():
    with pytest.raises(PolyjaxError, match="NaN"):
        fit_umap(np.full((3, 2), np.nan))
