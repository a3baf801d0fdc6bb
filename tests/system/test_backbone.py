import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyjax.system.backbone import backbone_bonds
from polyjax.system.chains import Chains


class Molecule:
    """Bonds of 1.5 between heavy atoms; the backbone is the first atoms."""

    def __init__(self, length, closed=False):
        self.size = length
        self.bonds = [(n, (n + 1) % length, 1.5) for n in range(length - (not closed))]

    def hang(self, on, count, length=1.5):
        for _ in range(count):
            self.bonds.append((on, on := self.size, length))
            self.size += 1
        return on

    def with_hydrogens(self):
        degrees = np.bincount(np.ravel([bond[:2] for bond in self.bonds]))
        for atom in np.repeat(np.arange(self.size), 4 - degrees):
            self.hang(atom, 1, 1.1)
        return self

    def strands(self, seed=0):
        """Found with the atoms in random order."""
        order = np.random.default_rng(seed).permutation(self.size)
        table = np.array(self.bonds)
        bonds = backbone_bonds(order[table[:, :2].astype(int)], table[:, 2], self.size)
        chains = Chains.from_bonds(bonds, self.size)
        atoms = np.split(np.argsort(order)[chains.rows], chains.starts[1:])
        return sorted((sorted(each.tolist()) for each in atoms), key=len), chains.closed


@given(st.integers(0, 1000), st.booleans(), st.booleans())
def test_polystyrene_loses_its_rings_and_hydrogens(seed, closed, all_atom):
    molecule = Molecule(61, closed)
    for atom in range(9, 52, 2):
        first = molecule.size
        molecule.bonds.append((molecule.hang(atom, 6), first, 1.4))
    strands, are_closed = (molecule.with_hydrogens() if all_atom else molecule).strands(seed)
    assert strands == [list(range(61))] and are_closed.tolist() == [closed]


@given(st.integers(0, 1000))
def test_rings_in_the_backbone_are_crossed_the_short_way(seed):
    molecule = Molecule(60)
    for first in range(0, 60, 3):  # a thiophene ring, with a hexyl chain
        carrier = molecule.hang(first, 1)
        molecule.bonds.append((molecule.hang(carrier, 1), first + 2, 1.4))
        molecule.hang(carrier, 6)
    ((backbone,), _) = molecule.with_hydrogens().strands(seed)
    assert set(range(3, 57)) <= set(backbone) and len(backbone) <= 64


@pytest.mark.parametrize(("arm", "lengths"), [(2, [41]), (8, [8, 20, 20])])
def test_a_short_branch_is_a_side_group_and_a_long_one_a_strand(arm, lengths):
    molecule = Molecule(41)
    molecule.hang(20, arm)
    assert list(map(len, molecule.strands()[0])) == lengths


def test_a_small_star_keeps_all_its_arms():
    star = Molecule(7)
    star.hang(3, 3)
    assert list(map(len, star.strands()[0])) == [3, 3, 3]


def test_a_comb_keeps_its_backbone():
    comb = Molecule(81)
    for atom in range(10, 71, 2):
        comb.hang(atom, 6)
    assert comb.strands()[0] == [list(range(81))]


def test_a_solvent_without_hydrogens_does_not_outvote_the_polymer():
    system = Molecule(20).with_hydrogens()
    for _ in range(200):
        carbon, system.size = system.size, system.size + 1
        for _ in range(4):
            system.hang(carbon, 1, 1.77)
    assert system.strands()[0] == [list(range(20))]


def test_water_is_no_chain():
    system = Molecule(20).with_hydrogens()
    for _ in range(200):
        system.size += 1
        system.hang(oxygen := system.size - 1, 1, 0.96)
        system.hang(oxygen, 1, 0.96)
    assert system.strands()[0] == [list(range(20))]
