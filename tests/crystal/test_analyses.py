import jax.numpy as jnp
import numpy as np
import pytest

from polyjax.crystal.counts import FrameCounts, count_labels
from polyjax.crystal.kinetics.fractions import Kinetics
from polyjax.crystal.summary import notes_on_schemes, summarise_run
from tests import reference


def kinetics(counts, survivors=None, n_beads=1000, oriented=0):
    counts = np.array(counts)
    frames = len(counts)
    frame_counts = FrameCounts(
        shared=counts[:, None, None] * np.ones((4, 4), int),
        compactness=np.zeros((frames, 4)),
        compactness_histogram=np.zeros((frames, 4, 20), int),
        member_fractions=counts[:, None] / n_beads + np.array([-0.01, 0.01]),
        core_counts=np.column_stack([counts, n_beads - counts]),
        oriented=np.full(frames, oriented),
        without_lattice=np.tile([0, 0, 0, oriented], (frames, 1)),
    )
    lasting = np.array(counts if survivors is None else survivors)[:, None] * np.ones(4, int)
    return Kinetics(100 * np.arange(frames), np.ones(frames), None, frame_counts, lasting, n_beads)


def test_growth_and_survival_follow_the_papers_formulas():
    table = kinetics([0, 100, 300, 400], survivors=[0, 64, 225, 400]).table()
    expected = {
        "ae": [0, 0.1, 0.3, 0.4],
        "ae_spread": [0.01] * 4,
        "ae_dN": [100, 200, 100, np.nan],
        "ae_df": [2, 1, 2 / 7, np.nan],
        "ae_df_error": [0.2, 2 * 28e6**0.5 / 400**2, 2 * 91e6**0.5 / 700**2, np.nan],
        "ae_fs": [np.nan, 1.6, 1.875, 2.5],
        "ae_fs_error": [np.nan, 0.2, 0.125, 0.125],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values, err_msg=name)
    assert list(table)[:5] == ["step", "ae", "sf", "sl", "ao"]


def test_a_nucleus_that_dissolves_is_not_the_onset():
    run = kinetics([0, 40, 2, 30, 90, 400, 450])
    assert (run.onset, run.steepest) == (3, 4)


@pytest.mark.parametrize(
    ("counts", "answer"),
    [
        ([0, 3], "There is no crystal in any of the 2 frames."),
        ([1000], "There is no melt in this frame: 100.0%"),
        ([150], "In this frame, 15.0%"),
        (
            [400, 200, 0],
            "The crystal melts, from 40.0% of the beads at step 0 to 0.0% at step 200.",
        ),
        ([300, 400], "The crystal goes from 30.0% at step 0 to 40.0%"),
        ([0, 400], "A crystal forms after step 0"),
        ([0, 50, 400], "Crystal appears at step 100 and grows to 40.0%"),
    ],
)
def test_the_answer_fits_the_run(counts, answer):
    assert summarise_run(kinetics(counts))["answer"].startswith(answer)


def test_orientation_without_a_lattice_is_named():
    assert "The system is oriented: 90%" in summarise_run(kinetics([0], oriented=900))["answer"]
    assert "ao (90%)" in notes_on_schemes(kinetics([0], oriented=900))[0]
    assert not notes_on_schemes(kinetics([400], oriented=50))


def test_the_counts_match_brute_force(sample, sample_model):
    frame, strands = sample[7], sample_model.probe.descriptor.strands(sample[7].chains)
    measurement = sample_model.probe.measure(frame, strands)
    labels, last = sample_model.label(frame), sample_model.label(sample[22])
    _, lattice = sample_model.assign(measurement, strands, sample_model.weights)
    found = count_labels(measurement, strands, labels, lattice, jnp.stack(last.schemes), True)
    crystalline = np.array(labels.schemes) == 1
    np.testing.assert_array_equal(found.shared, crystalline.astype(int) @ crystalline.T)
    np.testing.assert_array_equal(
        found.survivors, (crystalline & (np.array(last.schemes) == 1)).sum(axis=1)
    )
    for scheme, flags in enumerate(crystalline):
        shares = [
            flags[reference.neighbors_of(bead, frame.positions, frame.box.matrix, 3.0)[0]].mean()
            for bead in np.flatnonzero(flags)
        ]
        assert found.compactness[scheme] == pytest.approx(np.mean(shares), abs=1e-4)
        histogram, _ = np.histogram(np.add(shares, 1e-9).clip(max=1), 20, (0, 1))
        assert np.abs(found.compactness_histogram[scheme] - histogram).sum() <= 2
