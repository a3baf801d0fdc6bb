from dataclasses import replace
from itertools import combinations

import jax
import numpy as np
import pytest

from benchmarks.systems import replica
from polyjax import Frame, PolyjaxError, Trajectory, fingerprints, fit_crystal, read
from polyjax.crystal import PAPER, ROBUST, Probe
from polyjax.crystal.polymer import PolymerFrames
from polyjax.crystal.sampling import draw_sample
from polyjax.store.checkpoints import NO_CHECKPOINTS
from tests.systems import chain_frame, f1_score, rods, walks

BRIEF_PAPER = replace(
    PAPER, beads=2000, schedule=replace(PAPER.schedule, epochs=10, learning_rate=1e-3)
)


def orientation(frame, **settings):
    *_, measurement = Probe.for_frame(frame, **settings).measure(frame)
    return np.asarray(measurement.orientation)[: len(frame)]


def test_seeds_agree_with_the_yardstick_and_with_each_other(sample, sample_model):
    models = [sample_model, *(fit_crystal(sample, seed=seed) for seed in (1, 2))]
    truth = orientation(sample[-1], R_max=3.2) > 0.68
    final = [model.label(sample[-1]).ae for model in models]
    assert min(f1_score(labels, truth) for labels in final) >= 0.87
    assert max((a != b).mean() for a, b in combinations(final, 2)) <= 0.02
    for model in models:
        assert all((model.label(melt).ae == 0).all() for melt in sample[:3])


def test_a_periodic_replica_is_as_crystalline(sample, sample_model):
    frame = sample[-1]
    copies = sample_model.label(replica(frame, 4 * len(frame)))
    assert abs(copies.ae.mean() - sample_model.label(frame).ae.mean()) < 0.001


def test_labels_ignore_translation_and_wrapping(sample, sample_model):
    frame = sample[-1]
    moved = replace(
        frame,
        positions=(frame.positions + np.array([5.3, -400.1, 9.7])) % np.diag(frame.box.matrix),
    )
    np.testing.assert_array_equal(
        sample_model.label(moved).schemes, sample_model.label(frame).schemes
    )


def test_training_stays_on_the_device(sample, sample_model, monkeypatch):
    """Nothing moves unasked, and of the beads only the training sample comes to the host."""
    fetched, fetch = [], jax.device_get

    def watched(arrays):
        fetched.extend(
            np.shape(each) for each in jax.tree.leaves(arrays) if isinstance(each, jax.Array)
        )
        return fetch(arrays)

    monkeypatch.setattr(jax, "device_get", watched)
    jax.config.update("jax_transfer_guard", "disallow")  # for all threads
    try:
        model = fit_crystal(sample)
    finally:
        jax.config.update("jax_transfer_guard", "allow")
    assert [shape for shape in fetched if shape[1:] == (17,) and shape[0] > 100] == [
        (ROBUST.beads, 17)
    ]
    jax.tree.map(np.testing.assert_array_equal, model.weights, sample_model.weights)


def test_a_model_has_its_own_fingerprints_and_link_distance(sample, sample_model):
    np.testing.assert_allclose(
        sample_model.fingerprints(sample[3]), fingerprints(sample[3]), atol=1e-6
    )
    assert 1.3 < sample_model.link_distance < 1.6


def test_a_melting_run_trains_on_frames_with_both_phases(sample):
    melting = sample[::-1]
    found = draw_sample(
        PolymerFrames(melting, Probe.for_frame(melting[0])), PAPER, 0, NO_CHECKPOINTS, True
    )
    assert all(found.phases) and found.frames[0] < 10


def test_a_crystal_between_the_sampled_frames_is_found(sample):
    frames = [sample[0]] * 20
    frames[1] = sample[-1]
    frames = PolymerFrames(Trajectory.from_frames(frames), Probe.for_frame(frames[0]))
    found = draw_sample(frames, ROBUST, 0, NO_CHECKPOINTS, search=True)
    assert found.phases.crystal and 1 in found.frames


@pytest.mark.parametrize(
    ("method", "frames", "settings"),
    [
        (ROBUST, slice(5), {}),
        (BRIEF_PAPER, slice(1), {}),
        (ROBUST, slice(2), {"R_max": 1.6}),
    ],
    ids=["stretched", "paper", "small radius"],
)
def test_a_melt_has_no_crystal_and_its_model_refuses_one(sample, method, frames, settings):
    model = fit_crystal(sample[frames], Probe.for_frame(sample[0], **settings), method)
    labels = model.label(sample[frames][-1])
    assert model.only_phase == "melt" and not labels.ae.any() and not labels.sf.any()
    with pytest.raises(PolyjaxError, match="seen only melt, and step 1760000 holds crystal"):
        model.label(sample[-1])


def test_a_perfect_crystal_has_no_melt_and_its_model_refuses_one(sample):
    model = fit_crystal([rods(noise=0)])
    assert (
        model.only_phase == "crystal"
        and (model.label(rods()).ae == 1).all()
        and (model.label(rods()).sf == 1).all()
    )
    with pytest.raises(PolyjaxError, match="seen only crystal"):
        model.label(sample[0])


def test_the_papers_recipe_names_the_ordered_cluster_crystal(sample):
    frame = sample[-1]
    labels, order = fit_crystal([frame], method=BRIEF_PAPER).label(frame), orientation(frame)
    for scheme in (labels.ae, labels.sf):
        assert order[scheme == 1].mean() > order[scheme == 0].mean() + 0.1


def test_a_lone_straight_chain_is_no_crystal_and_solvent_is_left_out(sample_model):
    positions = np.vstack([np.outer(np.arange(40), [0.5, 0, 0]), [[3, 1, 1], [9, 4, 9]]])
    labels = sample_model.label(
        Frame.from_arrays(positions, [60, 60, 60], molecules=[1] * 40 + [0, 0])
    )
    assert labels.ae.tolist() == [0] * 40 + [-1, -1]
    assert labels.sl.tolist() == [0] + [1] * 38 + [0, -1, -1]


def test_another_polymer_is_refused(sample_model):
    with pytest.raises(PolyjaxError, match="another polymer"):
        sample_model.label(chain_frame(walks(5, 30, 20 * np.eye(3), bond=1.54), [20, 20, 20], 30))


def test_frames_that_are_not_of_the_same_chains_are_refused(sample):
    shuffled = replace(
        sample[1], positions=np.random.default_rng(0).permutation(sample[1].positions)
    )
    with pytest.raises(PolyjaxError, match="topology belongs"):
        fit_crystal([sample[0], shuffled])
    with pytest.raises(PolyjaxError, match="other beads"):
        fit_crystal([sample[0], rods()])


def test_united_atom_polyethylene_matches_its_published_labels(shared):
    frames = read(shared / "public" / "pe_ua_c150_growing.lammpstrj")
    published = np.genfromtxt(
        shared / "public" / "pe_ua_c150_growing_labels.csv", delimiter=",", names=True
    )
    truth = published["c_label"][np.argsort(published["atom_id"])] == 1
    assert f1_score(fit_crystal(frames).label(frames[0]).ae, truth) >= 0.85


def test_coarse_grained_polyethylene(shared):
    melt, semicrystal = read(shared / "public" / "pe_cg_50x80_two_frames.lammpstrj")
    model = fit_crystal([melt, semicrystal])
    assert (model.label(melt).ae == 0).all()
    assert (
        f1_score(model.label(semicrystal).ae, orientation(semicrystal, chord=2, R_max=16.0) > 0.6)
        >= 0.9
    )
