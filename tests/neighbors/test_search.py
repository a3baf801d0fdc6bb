from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyjax import Box, Frame, PolyjaxError, neighbor_list
from polyjax.device import padded_size, to_device
from polyjax.neighbors import close_pairs, neighbor_sums
from polyjax.neighbors.columns import select_beads, sort_into_columns
from polyjax.neighbors.pairs import list_pairs
from polyjax.neighbors.spheres import beads_around
from tests import reference
from tests.systems import TILTED

N = 600
SKEWED = np.array([[5.0, 0, 0], [2.4, 4.6, 0], [-1.4, 1.2, 2.6]])


def uniform(cell, seed=0, n=N):
    return np.random.default_rng(seed).random((n, 3)) @ cell


def drop_in_void():
    random = np.random.default_rng(1)
    return np.vstack([random.normal(size=(N - 50, 3)), 400 * random.random((50, 3))])


CASES = {
    "cube": (uniform(9 * np.eye(3)), 9 * np.eye(3), 2.0),
    "tilted": (uniform(TILTED), TILTED, 2.5),
    "left-handed and turned": (uniform(TILTED[::-1]), TILTED[::-1], 2.5),
    "under two cutoffs": (uniform(np.diag([3.0, 20, 3.5])), np.diag([3.0, 20, 3.5]), 2.0),
    "under half a cutoff": (uniform(np.diag([0.45, 0.9, 300])), np.diag([0.45, 0.9, 300]), 2.0),
    "thin along the columns": (uniform(np.diag([30, 30, 0.7])), np.diag([30, 30, 0.7]), 2.0),
    "far outside": (
        uniform(TILTED) + np.random.default_rng(2).integers(-(10**5), 10**5, (N, 3)) @ TILTED,
        TILTED,
        2.5,
    ),
    "drop on a corner of a void": (drop_in_void(), 400 * np.eye(3), 1.5),
    "on the faces": (np.mgrid[:10, :10, :6].reshape(3, -1).T * 1.0, np.diag([10.0, 10, 6]), 1.5),
    "crowded": (uniform(np.diag([4.1, 5.3, 3])), np.diag([4.1, 5.3, 3]), 2.0),
    "crowded and tilted": (uniform(SKEWED), SKEWED, 2.0),
    "crowded in a thin box": (uniform(np.diag([1.3, 9, 6])), np.diag([1.3, 9, 6]), 2.0),
    "too many columns": (uniform(np.diag([9e2, 0.3, 0.3])), np.diag([9e2, 9e2, 0.4]), 0.5),
    "all in one place": (np.ones((N, 3)), 50 * np.eye(3), 1.0),
    "no pairs": (uniform(10**4 * np.eye(3)), 10**4 * np.eye(3), 0.1),
}


def assert_pairs_match(pairs, positions, cell, cutoff, periodic=(True, True, True)):
    for bead in range(len(positions)):
        rows, displacements = reference.neighbors_of(bead, positions, cell, cutoff + 1e-4, periodic)
        at_most, is_sure = len(rows), np.linalg.norm(displacements, axis=1) < cutoff - 1e-4
        rows, displacements = rows[is_sure], displacements[is_sure]
        own = np.flatnonzero(pairs.i == bead)
        assert len(rows) <= len(own) <= at_most
        wanted, found = np.nonzero(rows[:, None] == pairs.j[own])
        same_image = (
            np.abs(displacements[wanted] - pairs.displacement[own][found]).max(axis=1) < 1e-4
        )
        assert (np.bincount(wanted[same_image], minlength=len(rows)) == 1).all()


@pytest.mark.parametrize("name", CASES)
def test_pairs_match_brute_force(name):
    positions, cell, cutoff = CASES[name]
    assert_pairs_match(
        neighbor_list(Frame.from_arrays(positions, cell), cutoff), positions, cell, cutoff
    )


@jax.jit
def spheres_among(positions, cell, radius, is_kept):
    columns = sort_into_columns(positions.T, cell, radius)
    columns = select_beads(columns, is_kept[columns.order])
    centres = jnp.arange(0, N // 2, 13)
    return columns.order[centres], beads_around(columns, centres, radius, capacity=500)


@pytest.mark.parametrize("name", sorted(set(CASES) - {"far outside"}))
def test_spheres_among_selected_beads_match_brute_force(name):
    positions, cell, radius = CASES[name]
    is_kept = np.arange(N) % 10 > 0
    centres, spheres = jax.device_get(spheres_among(positions, cell, radius, is_kept))
    for centre, rows, offsets, count in zip(
        centres, spheres.rows, np.stack(spheres.offsets, axis=2), spheres.counts, strict=True
    ):
        others, expected = reference.neighbors_of(centre, positions, cell, radius)
        expected = np.vstack([np.zeros(3), expected[is_kept[others]]])
        others = np.append(centre, others[is_kept[others]])
        assert count == len(others)
        same = (rows[:count, None] == others) & (
            np.abs(offsets[:count, None] - expected).max(axis=2) < 1e-4
        )
        assert (same.sum(axis=1) == 1).all() and (same.sum(axis=0) <= 1).all()
        assert (rows[count:] == N).all() and not offsets[count:].any()


def test_open_sides_have_no_images():
    positions, periodic = 1.2 * uniform(TILTED), (True, False, False)
    pairs = neighbor_list(Frame.from_arrays(positions, Box(TILTED, periodic=periodic)), 2.5)
    assert_pairs_match(pairs, positions, TILTED, 2.5, periodic)


def test_a_lone_bead_sees_its_own_images():
    pairs = neighbor_list(Frame.from_arrays([[0.1, 0.2, 0.3]], [1, 1, 5]), 1.2)
    assert sorted(pairs.displacement.tolist()) == [[-1, 0, 0], [0, -1, 0], [0, 1, 0], [1, 0, 0]]


padded_sums = jax.jit(partial(neighbor_sums, lambda own, other: [own * other, other]))


def weighted_sums(positions, cell, radii, weights):
    """Every size is padded to one, which is compiled once."""
    missing = 1500 - len(positions)
    padded = jnp.pad(positions, ((0, missing), (0, 0)), constant_values=jnp.nan)
    found = padded_sums(padded, cell, radii, jnp.pad(weights, (0, missing)))
    return tuple(each[: len(positions)] for each in found)


@given(
    sides=st.tuples(*[st.floats(0.8, 30)] * 3),
    tilts=st.tuples(*[st.floats(-0.5, 0.5)] * 3),
    cutoff=st.floats(0.3, 3),
    squeeze=st.sampled_from([1, 0.3]),
)
def test_sums_match_brute_force_in_any_box(sides, tilts, cutoff, squeeze):
    cell = (np.eye(3) + np.array([[0, 0, 0], [tilts[0], 0, 0], [*tilts[1:], 0]])) * sides
    positions = (squeeze * uniform(cell, n=150)).astype(np.float32)
    weights = np.random.default_rng(0).random(150)
    sums, counts = jax.device_get(
        weighted_sums(positions, cell, np.array([cutoff / 2, cutoff]), weights)
    )
    for bead in range(0, 150, 10):
        rows, displacements = reference.neighbors_of(
            bead, positions.astype(float), cell, cutoff + 1e-4
        )
        distances = np.linalg.norm(displacements, axis=1)
        for index, radius in enumerate([cutoff / 2, cutoff]):
            inside, unsure = distances < radius, (np.abs(distances - radius) < 2e-5).sum()
            expected = weights[rows[inside]].sum() * np.array([weights[bead], 1])
            assert abs(counts[bead, index] - inside.sum()) <= unsure
            assert np.abs(sums[bead, index] - expected).max() <= 4e-5 * inside.sum() + unsure


@pytest.mark.parametrize("radii", [[0.3, 0.9, 1.4, 2.0], [1.9, 0.5, 2.0, 0.8]])
@pytest.mark.parametrize("name", ["crowded", "crowded and tilted", "crowded in a thin box"])
def test_far_tiles_skip_only_radii_that_cannot_reach_them(name, radii):
    positions, cell, _ = CASES[name]
    _, counts = jax.device_get(weighted_sums(positions, cell, np.array(radii), np.ones(N)))
    for bead in range(0, N, 7):
        distances = np.linalg.norm(reference.neighbors_of(bead, positions, cell, 2.1)[1], axis=1)
        least, most = ((distances[:, None] < np.add(radii, by)).sum(axis=0) for by in (-2e-5, 2e-5))
        assert (least <= counts[bead]).all() and (counts[bead] <= most).all()


def test_a_full_tile_of_ones_does_not_overflow():
    sums, counts = weighted_sums(
        jnp.zeros((1500, 3)), 50 * jnp.eye(3), jnp.array([1.0, 2.0]), jnp.ones(1500)
    )
    assert (counts == 1499).all() and (sums == 1499).all()


def test_too_many_neighbours_give_nan_and_not_a_wrapped_sum():
    sums, _ = weighted_sums(jnp.zeros((150, 3)), jnp.eye(3), jnp.array([1.5, 6.5]), jnp.ones(150))
    assert jnp.isfinite(sums[:, 0]).all() and jnp.isnan(sums[:, 1]).all()


def test_vmap_over_frames_with_different_boxes():
    cells = jnp.stack([TILTED, 0.4 * TILTED])
    frames = jnp.stack([uniform(np.asarray(cell), n=150) for cell in cells])
    rest = jnp.array([1.0, 2.0]), jnp.linspace(0, 1, 150)
    _, together = jax.vmap(lambda x, cell: weighted_sums(x, cell, *rest))(frames, cells)
    for index in (0, 1):
        np.testing.assert_array_equal(
            together[index], weighted_sums(frames[index], cells[index], *rest)[1]
        )


def test_a_short_list_reports_the_true_count():
    positions, cell, cutoff = CASES["all in one place"]
    frame = Frame.from_arrays(positions, cell)
    pairs, count = close_pairs(*to_device(frame, cutoff, pad=True), cutoff, 2**18)
    assert count == len(neighbor_list(frame, cutoff).i) > 2**18
    assert (pairs.i >= 0).all()


def test_a_breathing_box_compiles_once(compilations):
    def search(side):
        return neighbor_list(Frame.from_arrays(uniform(side * np.eye(3), n=1300), [side] * 3), 2.0)

    list_pairs.__wrapped__.clear_cache()  # small systems share one search
    with compilations() as first:
        search(8.0)
    with compilations() as later:
        for side in (7.9, 7.95, 8.05, 8.1):  # three columns a side, then four
            search(side)
    assert first and not later


@pytest.mark.parametrize("cutoff", [0.0, -1.0, float("nan"), 1e3])
def test_impossible_cutoffs_are_refused(cutoff):
    with pytest.raises(PolyjaxError, match=r"positive length|units of the file"):
        neighbor_list(Frame.from_arrays(uniform(TILTED), TILTED), cutoff)


def test_values_out_of_range_give_nan_and_true_counts():
    weights = jnp.zeros(150).at[0].set(-0.5)
    positions = jnp.arange(150.0)[:, None] * jnp.array([1.0, 0, 0])
    sums, counts = weighted_sums(positions, 150 * jnp.eye(3), jnp.array([1.5, 2.5]), weights)
    assert np.flatnonzero(jnp.isnan(sums[:, 0, 1])).tolist() == [1, 149]
    assert (counts == jnp.array([2, 4])).all()


def test_users_of_64_bit_jax_get_the_same_pairs():
    positions, cell, cutoff = CASES["tilted"]
    expected = neighbor_list(Frame.from_arrays(positions, cell), cutoff)
    with jax.enable_x64(True):
        np.testing.assert_array_equal(
            neighbor_list(Frame.from_arrays(positions, cell), cutoff).j, expected.j
        )
        padded = jnp.pad(positions, ((0, padded_size(N) - N), (0, 0)), constant_values=jnp.nan)
        assert close_pairs(padded, jnp.asarray(cell), cutoff, 2**18)[1] == len(expected.j)
