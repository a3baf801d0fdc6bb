import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from polyjax import Frame, PolyjaxError, neighbor_list, read, three_body
from polyjax.descriptors import three_body_histograms
from polyjax.neighbors import close_pairs
from tests import reference
from tests.systems import TILTED

CELL = 5 * TILTED


def drop_and_gas():
    random = np.random.default_rng(0)
    return np.vstack([2 * random.normal(size=(250, 3)), random.random((90, 3)) @ CELL])


@pytest.mark.parametrize(
    ("positions", "cell", "r_cut", "bins"),
    [
        (drop_and_gas(), CELL, 6.0, 12),
        (drop_and_gas()[-30:], 0.6 * TILTED, 4.0, 7),
        (np.mgrid[:4, :4, :4].reshape(3, -1).T * 3.0, 12 * np.eye(3), 6.5, 12),
    ],
    ids=["none to hundreds of neighbours", "thin box", "collinear triples"],
)
def test_histograms_match_brute_force(positions, cell, r_cut, bins):
    found = np.asarray(three_body(Frame.from_arrays(positions, cell), r_cut, bins))
    sites = range(0, len(positions), 4)
    expected = np.array(
        [reference.three_body(site, positions, cell, r_cut, bins) for site in sites]
    )
    np.testing.assert_allclose(found[sites], expected, atol=1e-4)
    assert found.shape == (len(positions), 3 * bins**2)


def test_rotation_and_order_change_nothing():
    positions, order = drop_and_gas(), np.random.default_rng(1).permutation(340)
    turn = Rotation.from_rotvec([0.4, -1.1, 2.0])
    original = three_body(Frame.from_arrays(positions, CELL))
    turned = three_body(Frame.from_arrays(turn.apply(positions[order]), turn.apply(CELL)))
    np.testing.assert_allclose(turned, original[order], atol=1e-5)
    assert (original.sum(axis=1) == 0).any()


def test_the_pure_functions_work_under_jit_and_vmap():
    frames = np.stack([drop_and_gas()[-60:], drop_and_gas()[:60]])

    def histograms(positions):
        pairs, _ = close_pairs(positions, jnp.asarray(CELL), 6.0, 4096)
        return three_body_histograms(pairs, 60, 6.0)[0]

    expected = [three_body(Frame.from_arrays(positions, CELL)) for positions in frames]
    np.testing.assert_allclose(jax.jit(jax.vmap(histograms))(frames), expected, atol=1e-5)


def test_a_list_that_is_sorted_in_parts_gives_the_same_histograms(monkeypatch):
    frame = Frame.from_arrays(drop_and_gas()[-120:], CELL)
    expected, pairs = three_body(frame), neighbor_list(frame, 6.0)
    shuffled = jax.tree.map(
        lambda each: each[np.random.default_rng(0).permutation(len(each))], pairs
    )
    monkeypatch.setattr("polyjax.descriptors.histograms._MOST_SORTED", len(pairs.i) // 3 + 7)
    found, counts = jax.jit(lambda pairs: three_body_histograms(pairs, 120, 6.0))(shuffled)
    np.testing.assert_allclose(found, expected, atol=1e-6)
    np.testing.assert_array_equal(counts, np.bincount(pairs.i, minlength=120))


def test_too_many_neighbours_are_refused():
    with pytest.raises(PolyjaxError, match="limit is 4,000"):
        three_body(Frame.from_arrays([[0, 0, 0]], [0.55] * 3))


def test_the_published_snapshot_matches_the_reference(shared):
    pytest.importorskip("gsd")
    expected = np.load(shared / "reference" / "three_body_last_frame_first_100.npy")
    frame = read(shared / "published" / "copolymer_sites.gsd")[-1]
    np.testing.assert_allclose(three_body(frame)[:100], expected, atol=1e-4)
