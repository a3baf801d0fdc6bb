import numpy as np
import pytest
from scipy.signal import find_peaks
from scipy.spatial.distance import pdist

from benchmarks.known_crystals import POLYMERS
from polyjax import Frame, PolyjaxError, read, structure_factor
from polyjax.crystal.lamellae.structure import _q_max
from polyjax.descriptors import powder, scattering
from polyjax.descriptors.correlation import pair_correlation
from tests.systems import TILTED, rods, walks


def direct_sum(frame, q_max, bins):
    reach = int(q_max * np.linalg.norm(frame.box.matrix, axis=1).max() / (2 * np.pi)) + 1
    orders = np.mgrid[(slice(-reach, reach + 1),) * 3].reshape(3, -1).T
    q = 2 * np.pi * orders @ np.linalg.inv(frame.box.matrix).T
    q = q[orders.any(axis=1) & (np.linalg.norm(q, axis=1) < q_max)]
    values = np.abs(np.exp(1j * frame.positions @ q.T).sum(axis=0)) ** 2 / len(frame)
    edges, sizes = np.linspace(0, q_max, bins + 1), np.linalg.norm(q, axis=1)
    counts = np.histogram(sizes, edges)[0]
    return np.histogram(sizes, edges, weights=values)[0] / np.where(counts, counts, np.nan), counts


@pytest.mark.parametrize(("many", "tolerance"), [(10**9, 1e-3), (0, 0.02)])
@pytest.mark.parametrize(
    "frame", [Frame.from_arrays(walks(30, 40, TILTED) + 1e4, TILTED), rods(8, 20, noise=0.08)]
)
def test_the_structure_factor_is_the_direct_sum(frame, many, tolerance, monkeypatch):
    monkeypatch.setattr(scattering, "_MANY_BEADS", many)
    found, (expected, counts) = structure_factor(frame), direct_sum(frame, 8.0, 80)
    assert found.count.tolist() == counts.tolist() and found.q[[0, -1]] == pytest.approx(
        [0.05, 7.95]
    )
    np.testing.assert_allclose(found.S, expected, rtol=tolerance)


def test_groups_scatter_as_they_would_alone_and_a_fibre_has_its_peak_on_the_equator():
    frame = rods(8, 20, noise=0.08)
    lower = frame.positions[:, 2] < 4
    (first, _, whole), pattern = scattering.scatter_by_groups(
        frame, [lower, ~lower], 8.0, 80, (np.array([0.0, 0, 1]), 8)
    )
    np.testing.assert_allclose(first.S, direct_sum(frame.select(lower), 8.0, 80)[0], rtol=1e-3)
    np.testing.assert_allclose(whole.S, direct_sum(frame, 8.0, 80)[0], rtol=1e-3)
    assert np.unravel_index(np.nanargmax(pattern), pattern.shape) == (0, int(2 * np.pi / 0.9))


def peaks_of(frame):
    q, values, _ = structure_factor(frame, q_max=1.8, bins=90)
    found, about = find_peaks(np.nan_to_num(values), 0.05 * np.nanmax(values), distance=4)
    return np.sort(q[found[np.argsort(-about["peak_heights"])[:4]]])


def test_polyethylene_has_its_two_peaks():
    polymer = POLYMERS["polyethylene"]
    grid = np.mgrid[:6, :4].reshape(2, -1).T
    sites = np.pad(np.vstack([grid, grid + 0.5]) * polymer.cell, ((0, 0), (0, 1)))
    atoms = polymer.helix(np.repeat([0.8, -0.8], 24)) + sites[:, None]
    frame = Frame.from_arrays(atoms.reshape(-1, 3), [6 * 4.93, 4 * 7.4, 40 * 1.27])
    assert peaks_of(frame) == pytest.approx([1.53, 1.70], abs=0.02)


def test_polypropylene_has_its_four_peaks(shared):
    frame = read(shared / "public" / "ipp_crystal.data.gz")[0]
    assert peaks_of(frame) == pytest.approx([1.00, 1.20, 1.31, 1.5], abs=0.06)


def test_a_range_beyond_the_limit_is_refused_at_once():
    with pytest.raises(PolyjaxError, match=r"(?s)q_max=800 takes.*Give at most"):
        structure_factor(rods(), q_max=800)


def test_a_box_with_too_many_wave_vectors_is_done_in_passes(monkeypatch):
    monkeypatch.setattr(scattering, "_WAVES_AT_ONCE", 5000)
    for frame in Frame.from_arrays(walks(30, 40, TILTED), TILTED), rods(8, 20, noise=0.08):
        assert max(scattering._Grid.for_box(frame.box, 8.0, len(frame)).strides) > 1
        found, (expected, counts) = structure_factor(frame), direct_sum(frame, 8.0, 80)
        assert found.count.tolist() == counts.tolist()
        np.testing.assert_allclose(found.S, expected, rtol=1e-3)


def test_the_order_of_the_beads_changes_no_bit():
    frame = rods(8, 20, noise=0.08)
    shuffled = Frame.from_arrays(np.random.default_rng(0).permutation(frame.positions), frame.box)
    np.testing.assert_array_equal(structure_factor(frame).S, structure_factor(shuffled).S)


def debye(points, edges):
    """The mean of S over shells between these edges, for beads that are alone in space."""
    counts, bounds = np.histogram(pdist(points), 10_000)
    r, q = (bounds[1:] + bounds[:-1]) / 2, edges[:, None]
    within = 3 * (np.sin(q * r) - q * r * np.cos(q * r)) / r**3 @ counts
    return 1 + 2 * np.diff(within) / np.diff(edges**3) / len(points)


@pytest.mark.parametrize("side", [100, 1000])
def test_the_crystals_peak_is_reached_in_a_box_of_any_size(sample, side, monkeypatch):
    monkeypatch.setattr(powder, "_FEWEST_WAVES", 2**22)
    points = sample[-1].box.fractional(sample[-1].positions) % 1 @ sample[-1].box.matrix
    frame, everyone = Frame.from_arrays(points, [side] * 3), np.ones(len(points), bool)
    ((q, found, _),), pattern = powder.powder_and_fibre(frame, [everyone], 9.6, 48, np.eye(3)[2])
    np.testing.assert_allclose(found[2:], debye(points, np.linspace(0, 9.6, 49))[2:], rtol=0.1)
    assert q[10 + found[10:].argmax()] == pytest.approx(7.5, abs=0.11) and pattern.size >= 64


def test_the_table_ends_past_the_peak_whatever_the_box_and_the_link_distance(sample):
    frame = sample[-1]
    radii, between, _ = pair_correlation(frame, 0.5)
    assert _q_max(frame, 1.4, radii, between) == 14
    for side in (100, 1000):
        alone = Frame.from_arrays(frame.positions, [side] * 3)
        assert 9 < _q_max(alone, 3.0, radii, between) < 11


def test_a_film_is_folded_only_across_and_a_dense_box_not_at_all():
    sides, room = np.array([300.0, 300, 300]), 300 * 300 * 26.0
    assert powder._folds(sides, np.array([300.0, 10, 300]), room).tolist() == [1, 12, 1]
    assert powder._folds(sides, sides, 300.0**3).tolist() == [1, 1, 1]


def test_the_errors_of_a_drop_in_vacuum_are_its_scatter():
    """An ideal gas has S = 1, but for the outline of the drop."""
    random, everyone, scores = np.random.default_rng(0), np.ones(1000, bool), []
    for _ in range(20):
        frame = Frame.from_arrays(random.normal(size=(1000, 3)), [20] * 3)
        curve = structure_factor(frame)
        scores.append(
            ((curve.S - 1) * curve.S / powder.standard_errors(frame, everyone, curve))[40:]
        )
    assert np.std(scores) == pytest.approx(1, abs=0.25)
