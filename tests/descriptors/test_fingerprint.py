from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

from polyjax import Frame, PolyjaxError, fingerprints
from polyjax.descriptors import Descriptor, describe
from polyjax.descriptors.scale import find_repeats, length_scale
from polyjax.device import to_device
from tests import reference
from tests.systems import TILTED, chain_frame, rods, walks

TOLERANCE = 2e-4


def described(frame, descriptor):
    arguments = *to_device(frame, descriptor.R_max), descriptor.strands(frame.chains)
    return jax.device_get(jax.jit(describe, static_argnums=3)(*arguments, descriptor))


def assert_exact(frame, strands, descriptor, beads=None):
    """`strands` are (rows, closed) pairs, known from how the frame was built."""
    found, cell = described(frame, descriptor), frame.box.matrix
    directions = np.full((len(frame), 3), np.nan)
    analysed = []
    for rows, closed in strands:
        directions[rows], conformation, stems = reference.chain_geometry(
            frame.positions, cell, rows, closed, descriptor.n_max, descriptor.chord
        )
        if len(rows) >= descriptor.window:
            analysed += list(rows)
            np.testing.assert_allclose(
                found.fingerprint[rows, descriptor.n_shells :], conformation, atol=TOLERANCE
            )
            np.testing.assert_array_equal(found.stem_length[rows], stems)
    assert np.flatnonzero(found.analysed).tolist() == sorted(analysed)
    assert np.isnan(found.fingerprint[~found.analysed]).all()

    checked = []
    for bead in analysed if beads is None else beads:
        shells, clear = reference.alignment(
            bead, frame.positions, cell, directions, descriptor.edges
        )
        sphere, sphere_clear = reference.alignment(
            bead, frame.positions, cell, directions, [0, descriptor.R_max]
        )
        errors = np.append(
            found.fingerprint[bead, : len(shells)] - shells, found.orientation[bead] - sphere
        )
        checked += list(np.abs(errors[np.append(clear, sphere_clear)]))
    assert len(checked) > 100 and np.max(checked) < TOLERANCE


def mixture():
    """Chains of many lengths, a ring, an endless chain and solvent, with the rows shuffled."""
    positions, strands = list(walks(12, 40, TILTED, stiffness=5)), []
    for chain, length in enumerate([40, 40, 33, 25, 22, 12, 8, 6, 5, 4, 4, 40]):
        strands.append((40 * chain + np.arange(length), False))
    turn = np.linspace(0, 2 * np.pi, 50, endpoint=False)
    ring = np.column_stack([4 * np.cos(turn), 4 * np.sin(turn), 0.4 * (np.arange(50) == 20)])
    for loop in (ring, np.outer(np.arange(22) / 22, TILTED[2]) + 1.03):
        strands.append((len(positions) + np.arange(len(loop)), True))
        positions += list(loop)

    new_row = np.random.default_rng(0).permutation(len(positions))
    strands = [(new_row[rows], closed) for rows, closed in strands]
    bonds = [
        (rows[i - 1], rows[i]) for rows, closed in strands for i in range(not closed, len(rows))
    ]
    oriented = []
    for rows, closed in strands:
        rows = np.roll(rows, -rows.argmin()) if closed else rows
        if rows[int(closed)] > rows[-1]:
            rows = np.roll(rows[::-1], int(closed))
        oriented.append((rows, closed))
    return Frame.from_arrays(np.array(positions)[np.argsort(new_row)], TILTED, bonds), oriented


@pytest.mark.parametrize(
    "descriptor",
    [Descriptor(), Descriptor(2.4, 0.4, 1, 2), Descriptor(5.1, 0.3, 3, 3), Descriptor(0.8)],
    ids=str,
)
def test_any_settings_match_brute_force(descriptor):
    assert_exact(*mixture(), descriptor)


def test_over_32768_beads_match_brute_force():
    cell = 2.9 * TILTED
    frame = chain_frame(walks(2000, 20, cell) + 1e4, cell, 20)
    strands = [(rows, False) for rows in np.arange(40_000).reshape(-1, 20)]
    assert_exact(
        frame, strands, Descriptor(), beads=[*range(0, 40_000, 400), *range(32_760, 32_780), 39_999]
    )


def test_the_sample_matches_the_stored_reference(sample):
    expected = np.load(Path(__file__).parents[1] / "data" / "pva_fingerprints.npz")
    frame, rows = sample[-1], expected["ids"] - 1
    np.testing.assert_allclose(fingerprints(frame)[rows], expected["X"], atol=TOLERANCE)
    # One pair on the edge of the sphere moves a mean over 400 by up to 2e-3.
    errors = np.abs(described(frame, Descriptor()).orientation[rows] - expected["ao"])
    assert (errors > TOLERANCE).sum() <= 2 and errors.max() < 2e-3


def test_translation_and_images_change_nothing(sample):
    frame = sample[-1]
    images = np.random.default_rng(0).integers(-50, 50, (len(frame), 3))
    moved = replace(
        frame, positions=frame.positions + images @ frame.box.matrix + [1234.5678, -0.3, 7.1]
    )
    np.testing.assert_allclose(fingerprints(moved), fingerprints(frame), atol=1e-6)


def test_frames_of_an_npt_run_share_one_compilation(sample, compilations):
    fingerprints(sample[0])
    with compilations() as names:
        for frame in sample[1::5]:
            fingerprints(frame)
    assert not names


def test_default_lengths_follow_the_bond_length(sample):
    frame = sample[0]
    in_angstroms = chain_frame(4 * frame.positions, 4 * frame.box.matrix, 100)
    np.testing.assert_allclose(fingerprints(in_angstroms), fingerprints(frame), atol=1e-6)
    assert [length_scale(bond) for bond in (0.48, 0.52, 0.97, 1.54)] == [1, 1, 1.9, 3.1]


def test_only_a_zigzag_gets_a_chord_of_two(sample):
    zigzag = np.column_stack([1.27 * np.arange(30), 0.87 * (np.arange(30) % 2), np.zeros(30)])
    assert find_repeats([chain_frame(zigzag, [99, 99, 99], 30)]) == [(2, 2)]
    assert {repeat.chord for repeat in find_repeats(list(sample))} == {1}


@pytest.mark.parametrize(("R_max", "shells"), [(3.5, 7), (3.2, 7), (2.4, 5), (1.2, 2), (0.8, 1)])
def test_shell_count_survives_rounding(R_max, shells):
    assert Descriptor(R_max=R_max).n_shells == shells


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"R_max": 0.79}, "under two shells"),
        ({"dr": 0.0}, "positive"),
        ({"R_max": 350.0}, "limit is 64"),
        ({"n_max": 0}, "n_max is 0"),
        ({"chord": -1}, "chord is -1"),
        ({"n_max": 10, "chord": 6}, "longest unbranched strand has 100"),
    ],
)
def test_bad_settings_are_named(sample, settings, message):
    with pytest.raises(PolyjaxError, match=message):
        fingerprints(sample[0], **settings)


def test_a_zig_zag_that_is_trans_throughout_is_one_run_to_its_ends():
    positions = rods(noise=0.002).positions
    positions[::2, 0] += 0.14
    frame, descriptor = chain_frame(positions, [9, 9, 16], 30), Descriptor(chord=2)
    found = describe(*to_device(frame, 3.5), descriptor.strands(frame.chains), descriptor)
    assert (found.stem_length == 30).all()
