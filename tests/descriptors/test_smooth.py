import jax
import jax.numpy as jnp
import numpy as np
import pytest

from polyjax import PolyjaxError, fingerprints, smooth_order
from polyjax.crystal.order import environment_order, shell_volumes
from polyjax.descriptors import Descriptor, describe
from polyjax.device import to_device
from tests.systems import TILTED, chain_frame, walks

FRAME = chain_frame(walks(20, 25, TILTED, stiffness=3), TILTED, 25)
WEIGHTS = np.random.default_rng(0).normal(size=500)


def all_pairs(positions):
    """The definition, over all pairs, for a radius of 3."""
    bonds = jnp.diff(positions.reshape(20, 25, 3), axis=1)
    units = jnp.concatenate([bonds, bonds[:, -1:]], axis=1).reshape(-1, 3)
    units /= jnp.linalg.norm(units, axis=1, keepdims=True)
    apart = positions[:, None] - positions
    apart -= jnp.round(apart @ np.linalg.inv(TILTED)) @ TILTED
    x = jnp.clip((1 - (apart**2).sum(axis=2) / 9) / (1 - 0.7**2), 0, 1)
    weight = x * x * (3 - 2 * x) * (1 - np.eye(500))
    return (weight * (1.5 * (units @ units.T) ** 2 - 0.5)).sum(axis=1) / (weight.sum(axis=1) + 0.01)


def test_values_and_gradients_are_those_of_all_pairs_in_a_tilted_box_and_a_batch():
    order, batch = smooth_order(FRAME, R_max=3.0, chord=1), np.stack([FRAME.positions] * 2)
    batch[1] += np.random.default_rng(1).normal(0, 0.05, (500, 3))

    def both(function):
        return jax.jit(jax.vmap(jax.value_and_grad(lambda x: function(x) @ WEIGHTS)))(batch)

    with jax.enable_x64(True):
        expected = jax.device_get(both(all_pairs))
    for found, wanted in zip(both(order), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4 * np.abs(wanted).max())


def test_it_follows_the_hard_order_and_finite_differences(sample):
    frame = sample[-1]
    order, hard = (
        smooth_order(frame),
        environment_order(np.asarray(fingerprints(frame)), shell_volumes(Descriptor())),
    )
    assert np.corrcoef(order(frame.positions), hard)[0, 1] > 0.99
    gradient = np.asarray(jax.grad(lambda x: order(x).sum())(frame.positions))
    step = 0.01 * gradient / np.linalg.norm(gradient)
    change = np.sum(order(frame.positions + step) - order(frame.positions - step))
    assert change == pytest.approx(2 * (gradient * step).sum(), rel=0.01)
    assert np.isnan(order(frame.positions * np.nan)).all()


def test_what_has_no_gradient_names_what_has():
    (positions, cell), strands = to_device(FRAME, 3.5), Descriptor().strands(FRAME.chains)
    for function in (
        lambda x: describe(x, cell, strands, Descriptor()).orientation,
        lambda x: fingerprints(chain_frame(x, TILTED, 25)),
    ):
        with pytest.raises(PolyjaxError, match="smooth_order"):
            jax.grad(lambda x, f=function: f(x).mean())(positions)
