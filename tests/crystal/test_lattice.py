"""Systems unlike the paper's, with default settings: crystal means a lattice."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import polyjax
from benchmarks.known_crystals import POLYMERS, stem_crystal
from polyjax import Frame, PolyjaxError, analyze_crystal
from polyjax.crystal import Probe
from tests.crystal.test_fit import BRIEF_PAPER
from tests.systems import chain_frame, f1_score, rods, walks

DATA = Path(__file__).parents[1] / "data"


def phase(name):
    return polyjax.read(DATA / "phases" / f"{name}.*")


def fractions(result, column="ae"):
    return result.tables["crystallinity"][column].to_numpy()


@pytest.mark.parametrize(
    ("name", "oriented"), [("nematic", 0.95), ("oriented_gas", 0.5), ("drawn_glass", 0.5)]
)
def test_aligned_chains_without_a_lattice_are_oriented(name, oriented):
    result = analyze_crystal(phase(name))
    assert fractions(result).max() < 0.001 and fractions(result, "oriented")[-1] > oriented
    assert (
        not result.summary["crystal_found"] and "The system is oriented" in result.summary["answer"]
    )
    assert (
        "no lattice" in result.summary["notes"][0] and result.labels[-1]["lattice"].median() < 0.4
    )


@pytest.mark.parametrize(
    ("name", "strands", "analysed"),
    [
        ("rod_crystal", 132, 4224),
        ("peo_20mer_crystal", 32, 1920),
        ("ladder_crystal", 32, 2624),
    ],
)
def test_crystals_are_found_whole(name, strands, analysed):
    """The ladders stack in four sheets, which lie beyond the first shell of g(r)."""
    result = analyze_crystal(phase(name))
    assert fractions(result)[0] > 0.98 and fractions(result, "oriented")[0] < 0.01
    assert (result.summary["strands"], result.summary["analysed_beads"]) == (strands, analysed)
    assert result.summary["final_largest_domain"] > 0.9 * analysed


def test_the_numbering_of_rings_does_not_matter():
    one, other = (
        analyze_crystal(phase(name)) for name in ("pet_crystal", "pet_crystal_flipped_rings")
    )
    assert fractions(one)[0] == fractions(other)[0] > 0.98
    assert one.summary["settings"]["chord"] == other.summary["settings"]["chord"]


def test_a_crystal_stands_out_of_its_nematic():
    result = analyze_crystal(phase("crystal_in_nematic"))
    labels = result.labels[0]
    assert "no faces" in result.summary["left_out"]["lamellar_thickness"]
    truth = labels.index <= 112 * 24
    assert f1_score(labels["ae"], truth) > 0.88 and f1_score(labels["oriented"], ~truth) > 0.85


def test_flexible_chains_on_a_lattice_are_one_crystal_until_they_melt():
    result = analyze_crystal(phase("fcc_melting"))
    assert fractions(result)[0] > 0.98 and fractions(result)[1:].max() == 0
    assert result.summary["answer"].startswith("The crystal melts")
    assert result.tables["domains"]["beads"].tolist() == [round(4000 * fractions(result)[0])]
    assert "form no stems" in result.summary["left_out"]["chain_tilt"]


def test_the_chord_is_that_of_a_helical_nucleus_and_not_of_its_melt():
    frame, truth = stem_crystal(POLYMERS["7/2 helix"], 37, "melt", n_chains=200)
    labels = analyze_crystal(frame).labels[0]
    assert f1_score(labels["ae"], truth) > 0.8 and f1_score(labels["domain"] == 1, truth) > 0.8


def test_the_backbones_and_the_teeth_of_combs_are_analysed():
    frame = phase("comb")[0]
    assert Probe.for_frame(frame).descriptor.count_analysed(frame.chains) > 0.99 * len(frame)
    assert (frame.chains.lengths >= 39).sum() == 4


def bilayer():
    """Two fluid leaflets of nearly upright chains of 8, with a vacuum above and below."""
    random = np.random.default_rng(0)
    feet = np.column_stack([22 * random.random((800, 2)), np.full(800, 15.0)])
    bonds = (
        random.normal(0, 0.3, (800, 8, 3)) + np.outer(np.resize([1, -1], 800), [0, 0, 1])[:, None]
    )
    chains = feet[:, None] + (bonds / np.linalg.norm(bonds, axis=2, keepdims=True)).cumsum(axis=1)
    return chain_frame(chains.reshape(-1, 3), [22, 22, 40], 8)


def stiff_solution():
    """A bead sees little but its own chain, and a few chains always lie on some lattice."""
    cell = 30 * np.eye(3)
    return chain_frame(walks(64, 100, cell, stiffness=12), cell, 100)


@pytest.mark.parametrize("build", [bilayer, stiff_solution])
def test_fluids_of_straight_chains_have_no_crystal(build):
    result = analyze_crystal(build())
    assert not result.summary["crystal_found"] and fractions(result)[0] == 0


def test_a_flat_system_is_refused():
    coils = walks(40, 50, 20 * np.eye(3)) * [1, 1, 0]
    rows = np.arange(2000).reshape(40, 50)
    flat = Frame.from_arrays(
        coils, [20, 20, 1], np.column_stack([rows[:, :-1].ravel(), rows[:, 1:].ravel()])
    )
    with pytest.raises(PolyjaxError, match="two-dimensional"):
        analyze_crystal(flat)


def test_a_chain_among_its_own_images_is_refused():
    with pytest.raises(PolyjaxError, match=r"the box .* is too small"):
        analyze_crystal(chain_frame(rods().positions[:30], [1.3, 1.3, 15.4], 30))


def test_the_papers_method_and_its_schemes_keep_their_meaning():
    result = analyze_crystal(phase("nematic"), method=BRIEF_PAPER, frames=-1)
    assert min(fractions(result, scheme)[0] for scheme in ("ae", "sf", "ao", "oriented")) > 0.3
    assert "ae (" in result.summary["notes"][0]


def test_a_stored_model_of_format_1_gets_the_test():
    model, nematic = polyjax.load_model(DATA / "crystal_model_v1"), phase("nematic")[0]
    shrunk = replace(
        nematic, positions=nematic.positions / 1.94, box=polyjax.Box(nematic.box.matrix / 1.94)
    )
    labels = model.label(shrunk)
    assert (labels.ae == 0).all() and (labels.oriented == 1).mean() > 0.95


def transformed(frame, seed, reverse):
    """Renumbered, turned and shifted; and the old row of each new one."""
    random, rotation = np.random.default_rng(seed), Rotation.random(random_state=seed)
    rows = frame.chains.rows.reshape(len(frame.chains), -1)
    places = random.permutation(len(frame)).reshape(rows.shape)
    # A chain runs from its end with the lower id.
    turn = (places[:, 0] > places[:, -1]) != reverse
    places[turn] = places[turn, ::-1]
    old = rows.ravel()[np.argsort(places.ravel())]
    bonds = np.column_stack([places[:, :-1].ravel(), places[:, 1:].ravel()])
    positions = rotation.apply(frame.positions[old]) + 100 * random.random(3)
    return Frame.from_arrays(positions, rotation.apply(frame.box.matrix), bonds), old


@settings(max_examples=6)
@given(seed=st.integers(0, 10**6))
def test_labels_survive_renumbering_shifts_and_rotations(sample, sample_model, seed):
    moved, old = transformed(sample[-1], seed, reverse=False)
    before, after = sample_model.label(sample[-1]), sample_model.label(moved)
    assert (before.ae[old] != after.ae).mean() < 0.005
    assert (before.oriented[old] != after.oriented).mean() < 0.005


@settings(max_examples=4)
@given(seed=st.integers(0, 10**6))
def test_reversed_chains_change_labels_only_at_the_edge_of_the_crystal(sample, sample_model, seed):
    """With an odd chord, the paper gives a bead the direction of the bond after it."""
    moved, old = transformed(sample[-1], seed, reverse=True)
    before, after = np.asarray(sample_model.label(sample[-1]).ae), np.empty(len(old), int)
    after[old] = sample_model.label(moved).ae
    around = np.stack([np.roll(before, shift) for shift in range(-2, 3)])
    is_inside = (around == before).all(axis=0)
    assert (before != after)[is_inside].mean() < 0.01 and (before != after).mean() < 0.05
    assert abs(before.mean() - after.mean()) < 0.005


@pytest.mark.parametrize(
    ("name", "strands", "analysed", "least", "most"),
    [
        ("public/pim1_glass.data.gz", 9, 3000, 0, 0),
        ("public/p3ht.gsd", 10, 800, 0, 0),
        ("public/cellulose_no_bonds.pdb.gz", 128, 14_000, 0.95, 1),
        ("generated/phases/peo_nucleus_in_melt.lammpstrj.gz", 200, 24_000, 0.055, 0.07),
    ],
)
def test_larger_files(shared, name, strands, analysed, least, most):
    result = analyze_crystal(shared / name)
    assert result.summary["strands"] == strands and result.summary["analysed_beads"] >= analysed
    assert least <= fractions(result)[0] <= most
