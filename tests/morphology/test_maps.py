from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist

from polyjax import Box, Frame, PolyjaxError, fit_morphology, load_model, read
from polyjax.morphology import Lens
from polyjax.morphology.kernel import global_histogram
from polyjax.morphology.model import NOVELTY_LIMIT
from polyjax.morphology.sites import SiteRule
from tests.systems import TILTED, chain_frame, walks


def scaled(frame, factor):
    return replace(frame, positions=factor * frame.positions, box=Box(factor * frame.box.matrix))


def test_sites_are_made_whole_across_the_box():
    whole = walks(4, 20, TILTED, stiffness=5, bond=1)
    frame = chain_frame(Box(TILTED).wrap(whole), TILTED, 20)
    for site, expected in (
        ("centre", whole.reshape(8, 10, 3).mean(axis=1)),
        ("last", whole[9::10]),
    ):
        np.testing.assert_allclose(
            SiteRule(10, site).sites(frame).positions, frame.box.wrap(expected), atol=1e-9
        )
    with pytest.raises(PolyjaxError, match="beads_per_site=1"):
        SiteRule().sites(Frame.from_arrays(whole, TILTED))


def test_the_global_histogram_matches_its_definition_wherever_the_map_lies():
    local = np.random.default_rng(0).random((50, 3))
    kernels = np.exp(-0.5 * ((36 * local[:40, :, None] - np.arange(36) - 0.5) / 2) ** 2)
    slices = [kernels[:, a].T @ kernels[:, b] for a, b in ((0, 1), (0, 2), (1, 2))]
    found = jax.jit(global_histogram)(3 * local + 70, 40, np.array([[70.0] * 3, [73.0] * 3]))
    np.testing.assert_allclose(found, np.ravel([each / each.sum() for each in slices]), atol=1e-6)


def test_a_place_depends_on_the_frame_alone(runs, runs_model, tmp_path):
    runs_model.save(tmp_path / "model")
    frame, tolerance = runs[13], 1e-3 * np.ptp(runs_model.training_coordinates)
    expected = runs_model.place(frame).coordinates
    moved = replace(frame, positions=frame.positions + np.array([3.3, -80.0, 11.0]))
    for placed in (
        load_model(tmp_path / "model").place(frame),
        runs_model.place(moved),
        runs_model.place(scaled(frame, 4)),
    ):
        np.testing.assert_allclose(placed.coordinates, expected, atol=tolerance)
    assert (
        cdist([runs_model.place(runs[12]).coordinates], runs_model.training_coordinates).min()
        < tolerance
    )


def test_a_replica_of_another_size_lands_beside_its_frame(runs, runs_model):
    frame = runs[13]
    whole = frame.chains.unwrapped(frame.positions, frame.box)
    double = chain_frame(
        np.vstack([whole, whole + frame.box.matrix[0]]), frame.box.matrix * [[2], [1], [1]], 20
    )
    np.testing.assert_allclose(
        runs_model.place(double).coordinates, runs_model.place(frame).coordinates, atol=0.01
    )


def test_left_out_frames_are_familiar_and_a_lattice_is_not(runs, runs_model):
    assert max(runs_model.place(frame).novelty for frame in runs[1::2]) < NOVELTY_LIMIT
    lattice = Frame.from_arrays(np.mgrid[:6, :6, :6].reshape(3, -1).T * 4.5, [27] * 3)
    as_sites = replace(runs_model, lens=runs_model.lens.with_rule(1))
    assert as_sites.place(lattice).novelty > NOVELTY_LIMIT


def test_one_frame_gives_local_results_and_bare_sites_ask_for_a_rule(runs):
    sites = replace(SiteRule().sites(runs[6]), molecules=None)
    model = fit_morphology([sites], Lens.for_frame(sites, beads_per_site=1))
    placed = model.place(sites)
    assert np.isnan(placed.coordinates).all() and np.isfinite(placed.local).all()
    with pytest.raises(PolyjaxError, match="fitted on bare sites"):
        model.place(runs[6])
    told = replace(model, lens=model.lens.with_rule(10))
    np.testing.assert_allclose(told.place(runs[6]).local, placed.local, atol=1e-4)


@pytest.mark.parametrize("factor", [0.1, 0.01, 10])
def test_bare_sites_in_other_units_are_refused(runs, factor):
    sites = scaled(replace(SiteRule().sites(runs[6]), molecules=None), factor)
    with pytest.raises(PolyjaxError, match="other units"):
        fit_morphology([sites], Lens.for_frame(sites, beads_per_site=1))


def test_the_published_map_is_found_again_and_predicts_other_snapshots(shared):
    pytest.importorskip("gsd")
    frames = read(shared / "published" / "copolymer_sites.gsd")
    published = np.loadtxt(
        shared / "published" / "copolymer_sites.csv", delimiter=",", skiprows=1, usecols=(2, 3)
    )
    fitted = np.arange(80) % 4 != 0
    model = fit_morphology(
        frames[np.flatnonzero(fitted).tolist()], Lens.for_frame(frames[0], beads_per_site=1)
    )
    placed = [model.place(frame) for frame in frames]
    places = np.array([each.coordinates for each in placed])
    assert procrustes(published[fitted], places[fitted])[2] <= 0.16
    assert max(each.novelty for each in placed) < NOVELTY_LIMIT

    predicted = published[fitted][np.argsort(cdist(places[~fitted], places[fitted]))[:, :3]].mean(
        axis=1
    )
    assert (
        1 - ((predicted - published[~fitted]) ** 2).mean() / published[~fitted].var(axis=0).mean()
        >= 0.87
    )
