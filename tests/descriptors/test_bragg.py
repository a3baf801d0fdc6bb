import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from polyjax.descriptors import bragg


def highest_peak(points, weights, axis):
    """By a fine search in float64, over the ring of wave vectors across the axis."""
    first, second = np.linalg.svd(axis[None])[2][1:]
    turns = np.linspace(0, np.pi, 240, endpoint=False)[:, None, None]
    lengths = np.linspace(*np.reciprocal(bragg.PLANE_SPACINGS), 120)[:, None]
    waves = (lengths * (np.cos(turns) * first + np.sin(turns) * second)).reshape(-1, 3)
    return np.abs(np.exp(2j * np.pi * waves @ points.T) @ weights).max() / weights.sum()


@pytest.mark.parametrize("noise", [0.0, 0.08, 0.15])
@pytest.mark.parametrize("cell", [(1.0, 1.732), (1.08, 1.62), (1.3, 1.3)])
def test_the_strongest_peak_matches_a_fine_search(cell, noise):
    random, grid = np.random.default_rng(0), np.mgrid[-5:6, -5:6, -5:6].reshape(3, -1).T
    points = np.vstack([grid, grid + np.array([0.5, 0.5, 0])]) * [*cell, 1]
    rotation = Rotation.random(random_state=1)
    points = rotation.apply(points + random.normal(0, noise, points.shape))
    points = points[np.argsort(np.linalg.norm(points, axis=1))[:400]]
    weights = np.maximum(1 - (points**2).sum(axis=1) / bragg.RADIUS**2, 0)
    axis, tilted = rotation.apply([[0, 0, 1], [0.03, 0, 0.99955]])

    offsets = jnp.asarray(points.T[:, None], jnp.float32)
    waves, _ = jax.jit(bragg.strongest_waves)(
        offsets, jnp.asarray(weights[None], jnp.float32), jnp.asarray(tilted[:, None], jnp.float32)
    )
    found = np.abs(np.exp(2j * np.pi * np.asarray(waves)[..., 0].T @ points.T) @ weights)
    assert found.max() / weights.sum() == pytest.approx(
        highest_peak(points, weights, axis), abs=0.04
    )
