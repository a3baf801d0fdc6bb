import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyjax import Box, Frame, PolyjaxError
from polyjax.system.chains import Chains
from tests.systems import TILTED, chain_frame, walks


def strands(chains):
    parts = np.split(chains.rows, np.cumsum(chains.lengths)[:-1])
    return sorted(
        (part.tolist(), bool(closed)) for part, closed in zip(parts, chains.closed, strict=False)
    )


@pytest.mark.parametrize(
    ("bonds", "expected"),
    [
        ([[1, 0], [1, 2], [4, 5], [4, 5]], [([0, 1, 2], False), ([4, 5], False)]),
        ([[5, 0], [0, 7], [7, 2], [0, 5]], [([2, 7, 0, 5], False)]),
        ([[1, 6], [6, 2], [2, 4], [4, 1]], [([1, 4, 2, 6], True)]),
        ([[0, 1], [1, 2], [0, 3], [3, 4], [0, 5]], [([1, 2], False), ([3, 4], False)]),
        ([[0, 1], [0, 2], [0, 3]], []),
    ],
    ids=["in order", "out of order", "ring", "star", "only branches"],
)
def test_strands_from_bonds(bonds, expected):
    assert strands(Chains.from_bonds(np.array(bonds), 8)) == expected


@given(st.permutations(range(30)), st.sets(st.integers(0, 28), max_size=20))
def test_strands_give_back_their_bonds(order, cuts):
    bonds = np.array([order[i : i + 2] for i in range(29) if i not in cuts])
    chains = Chains.from_bonds(bonds, 30)
    assert set(map(frozenset, chains.bonds.tolist())) == set(map(frozenset, bonds.tolist()))
    assert all(rows[0] < rows[-1] for rows, _ in strands(chains))


@pytest.mark.parametrize("first_number", [0, 1])
def test_molecules_trace_chains_across_the_box(first_number):
    wrapped = walks(3, 20, TILTED) @ np.linalg.inv(TILTED) % 1 @ TILTED
    frame = Frame.from_arrays(wrapped, TILTED, molecules=np.arange(60) // 20 + first_number)
    assert frame.chains.lengths.tolist() == [20, 20, 20]


def test_scattered_molecule_zero_is_solvent():
    positions = np.vstack(
        [walks(2, 20, TILTED), np.random.default_rng(0).random((200, 3)) @ TILTED]
    )
    frame = Frame.from_arrays(positions, TILTED, molecules=[1] * 20 + [2] * 20 + [0] * 200)
    assert frame.chains.rows.tolist() == list(range(40))


def beside_chains(others, molecules, kind):
    return Frame.from_arrays(
        np.vstack([walks(5, 20, TILTED), others]),
        TILTED,
        molecules=np.append(np.arange(100) // 20 + 1, np.broadcast_to(molecules, len(others))),
        types=[1] * 100 + [kind] * len(others),
    )


@pytest.mark.parametrize(("molecule", "kind"), [(0, 1), (0, 2), (6, 1), (6, 2)])
@pytest.mark.parametrize("spacing", [0.2, 0.5])
def test_a_wall_is_left_out_with_a_note(molecule, kind, spacing):
    frame = beside_chains(np.mgrid[:12, :12, :1].reshape(3, -1).T * spacing, molecule, kind)
    assert frame.chains.rows.tolist() == list(range(100))
    assert f"144 beads with `mol` {molecule} form no chain" in frame.notes[0]
    assert not frame.select(frame.ids <= 100).notes


def test_filler_particles_are_left_out():
    cube = np.mgrid[:2, :2, :3].reshape(3, -1).T * 0.5
    fillers = np.vstack([cube + n for n in range(6)])
    assert len(beside_chains(fillers, 6 + np.arange(72) // 12, 2).chains) == 5


@pytest.mark.parametrize(
    ("others", "kind"),
    [
        (np.random.default_rng(0).permutation(walks(1, 20, TILTED)), 1),
        (walks(1, 20, TILTED, bond=1.2), 2),
    ],
    ids=["out of order", "longer bonds"],
)
def test_what_may_be_polymer_is_not_left_out(others, kind):
    with pytest.raises(PolyjaxError, match="do not trace chains"):
        _ = beside_chains(others, 6, kind).chains


def test_a_frame_keeps_copies_of_its_arrays():
    given = {"positions": np.eye(3), "bonds": np.array([[0, 1]]), "molecules": np.arange(3)}
    given |= {"types": np.array([*"ABA"]), "matrix": 5 * np.eye(3), "origin": np.ones(3)}
    before = {name: array.copy() for name, array in given.items()}
    *arrays, matrix, origin = given.values()
    frame = Frame.from_arrays(arrays[0], Box(matrix, origin), *arrays[1:])
    direct = Frame(arrays[0], frame.box, frame.ids)
    for array in given.values():
        array[:] = 0
    for name, array in before.items():
        np.testing.assert_array_equal((vars(frame) | vars(frame.box))[name], array)
    np.testing.assert_array_equal(direct.positions, np.eye(3))


def test_molecules_whose_ends_all_meet_are_rings():
    turn = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = np.column_stack([np.cos(turn), np.sin(turn), 0 * turn])
    assert chain_frame(np.vstack([ring, ring + 3]), TILTED, 12).chains.closed.all()


def test_rings_are_told_from_chains_of_another_length():
    turn = np.linspace(0, 2 * np.pi, 6, endpoint=False)
    rings = [0.5 * np.column_stack([np.cos(turn), np.sin(turn), 0 * turn]) + n for n in range(4)]
    molecules = np.repeat(range(1, 7), [6, 6, 6, 6, 20, 20])
    frame = Frame.from_arrays(
        np.vstack([*rings, walks(2, 20, TILTED)]), TILTED, molecules=molecules
    )
    assert frame.chains.closed.tolist() == [True] * 4 + [False] * 2


def test_monomers_are_not_taken_for_chains():
    with pytest.raises(PolyjaxError, match="number monomers"):
        _ = chain_frame(walks(3, 80, TILTED), TILTED, 8).chains


def test_ids_that_do_not_follow_the_chain_are_refused():
    shuffled = np.random.default_rng(0).permuted(walks(1, 50, TILTED), axis=0)
    with pytest.raises(PolyjaxError, match=r"(?s)do not trace chains.*data\.topology"):
        _ = chain_frame(shuffled, TILTED, 50).chains


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "no way to tell the chains"),
        ({"molecules": [1, 2, 3]}, "no two beads share"),
        ({"positions": [[0, 0, np.nan]]}, "Bead 1 at step 0"),
        ({"positions": [[0, 0]]}, "shape"),
        ({"box": [1, 1, 0]}, "no finite volume"),
        ({"box": [1, 1]}, "three lengths"),
        ({"bonds": [[1, 3]]}, "from 0 to 2"),
        ({"bonds": [[1, 1]]}, "to itself"),
        ({"bonds": [[0.5, 1]]}, "float64"),
        ({"types": ["A"]}, "types have shape"),
    ],
)
def test_bad_arrays_are_named(arguments, message):
    with pytest.raises(PolyjaxError, match=message):
        _ = Frame.from_arrays(**{"positions": np.eye(3), "box": [5, 5, 5]} | arguments).chains
