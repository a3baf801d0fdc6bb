import freud
import jax.numpy as jnp
import numpy as np
from scipy.special import sph_harm_y

from polyjax import Frame, neighbor_list
from polyjax.descriptors.correlation import correlations_in_polymer, pair_correlation
from polyjax.descriptors.local_order import _local_order, local_order
from polyjax.neighbors import Pairs, find_pairs
from polyjax.system.filled import FilledSpace
from tests.systems import TILTED, chain_frame, walks

FRAME = chain_frame(walks(30, 20, TILTED), TILTED, 20)
DIRECTIONS = np.random.default_rng(0).normal(size=(600, 3))
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)


def test_against_spherical_harmonics_in_float64():
    found = local_order(FRAME, 1.3, DIRECTIONS)
    i, j, vectors = neighbor_list(FRAME, 1.3)
    x, y, z = vectors.astype(float).T
    counts = np.bincount(i)
    cosines = (DIRECTIONS[i] * DIRECTIONS[j]).sum(axis=1)
    np.testing.assert_allclose(found.p2, np.bincount(i, 1.5 * cosines**2 - 0.5) / counts, atol=1e-5)
    for degree, plain, averaged in ((4, found.q4, found.q4_avg), (6, found.q6, found.q6_avg)):
        orders = np.arange(-degree, degree + 1)
        angles = np.arctan2(np.hypot(x, y), z)[:, None], np.arctan2(y, x)[:, None]
        own, around = np.zeros((2, 600, len(orders)), complex)
        np.add.at(own, i, sph_harm_y(degree, orders, *angles) / counts[i, None])
        np.add.at(around, i, own[j])
        for values, moments in ((plain, own), (averaged, (own + around) / (counts[:, None] + 1))):
            expected = np.sqrt(4 * np.pi / len(orders)) * np.linalg.norm(moments, axis=1)
            np.testing.assert_allclose(values, expected, atol=2e-5)


def test_the_order_of_the_pairs_changes_no_bit():
    pairs, _, rows = find_pairs(FRAME, 1.3)
    directions = jnp.asarray(np.pad(DIRECTIONS, ((0, rows - 600), (0, 0))).T, jnp.float32)
    backwards = Pairs(*(each[::-1] for each in pairs))
    np.testing.assert_array_equal(*(_local_order(each, directions) for each in (pairs, backwards)))


def test_against_freud():
    found, box = local_order(FRAME, 1.3, DIRECTIONS), freud.Box.from_matrix(TILTED.T)
    for name in ("q4", "q6", "q4_avg", "q6_avg"):
        order = freud.order.Steinhardt(int(name[1]), average="avg" in name)
        order.compute((box, box.wrap(FRAME.positions)), {"r_max": 1.3})
        np.testing.assert_allclose(getattr(found, name), order.particle_order, atol=1e-4)


def test_an_fcc_lattice_has_its_textbook_values():
    sites = np.mgrid[:6, :6, :6].reshape(3, -1).T
    frame = Frame.from_arrays(sites[sites.sum(axis=1) % 2 == 0], [6, 6, 6])
    found = local_order(frame, 1.5, np.tile([0.0, 0, 1], (108, 1)))
    np.testing.assert_allclose(
        np.transpose(found), [[1, 0.1909, 0.5745, 0.1909, 0.5745]] * 108, atol=1e-4
    )


def test_chains_that_ignore_each_other_have_a_flat_correlation():
    found = pair_correlation(frame := chain_frame(walks(1500, 20, 2 * TILTED), 2 * TILTED, 20), 0.5)
    np.testing.assert_allclose(found.between_chains[10:], 1, atol=0.08)
    space, molten = FilledSpace.of(frame, frame.chains, 1.4), np.zeros(len(frame), bool)
    every = correlations_in_polymer(frame, 0.5, frame.chains, molten, space)["g"]
    assert every[9:11].max() > 1.4  # the bonds
