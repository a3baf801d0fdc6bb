import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyjax.system.backbone import find_backbone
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
        bonds, site_of = find_backbone(order[table[:, :2].astype(int)], table[:, 2], self.size)
        chains = Chains.from_bonds(bonds, self.size).with_sites(site_of)
        strand_of = chains.by_row(chains.strand_of, self.size, -1)[order]
        self.sites = {
            frozenset(np.flatnonzero(site_of[order] == row).tolist()) for row in chains.rows
        }
        atoms = [np.flatnonzero(strand_of == strand).tolist() for strand in range(len(chains))]
        return sorted(atoms, key=len), chains.closed


@given(st.integers(0, 1000), st.booleans(), st.booleans())
def test_polystyrene_loses_its_rings_and_hydrogens(seed, closed, all_atom):
    molecule = Molecule(61, closed)
    for atom in range(9, 52, 2):
        first = molecule.size
        molecule.bonds.append((molecule.hang(atom, 6), first, 1.4))
    strands, are_closed = (molecule.with_hydrogens() if all_atom else molecule).strands(seed)
    assert strands == [list(range(61))] and are_closed.tolist() == [closed]


@given(st.integers(0, 1000))
def test_rings_in_the_backbone_are_crossed_by_their_centres(seed):
    molecule, in_rings = Molecule(60), []
    for first in range(0, 60, 3):  # a thiophene ring, with a hexyl chain
        carrier = molecule.hang(first, 1)
        molecule.bonds.append((other := molecule.hang(carrier, 1), first + 2, 1.4))
        molecule.hang(carrier, 6)
        in_rings += [carrier, other]
    ((backbone,), _) = molecule.with_hydrogens().strands(seed)
    assert backbone == [*range(60), *in_rings]
    assert {frozenset([3]), frozenset([4, *in_rings[2:4]]), frozenset([5])} <= molecule.sites


def ladder(rails, between, closed=False):
    """Two chains, joined by a rung at every `between`th bead."""
    molecule = Molecule(rails, closed)
    molecule.bonds += [(a + rails, b + rails, length) for a, b, length in molecule.bonds]
    molecule.bonds += [(n, n + rails, 1.5) for n in range(0, rails, between)]
    molecule.size = 2 * rails
    return molecule


@given(st.integers(0, 1000), st.sampled_from([1, 2, 3]), st.booleans())
def test_a_ladder_is_one_strand_through_its_middle(seed, between, closed):
    molecule = ladder(rails := 30 + (not closed), between, closed)
    strands, are_closed = molecule.strands(seed)
    assert strands == [list(range(2 * rails))] and are_closed.tolist() == [closed]
    assert frozenset([6, 6 + rails]) in molecule.sites


@given(st.integers(0, 1000))
def test_rings_around_one_atom_count_as_one(seed):
    molecule = Molecule(41)
    for first in (10, 25):  # three rings that meet at the bead `first + 2`
        hub = molecule.hang(first + 2, 1)
        molecule.bonds += [
            (molecule.hang(first, 2), hub, 1.5),
            (molecule.hang(first + 4, 2), hub, 1.5),
        ]
        molecule.bonds.append((molecule.hang(hub + 2, 2), hub + 4, 1.5))
    assert molecule.strands(seed)[0] == [list(range(molecule.size))]


@given(st.integers(0, 1000), st.integers(0, 1000))
def test_no_backbone_depends_on_the_numbering(shape, seed):
    random, molecule = np.random.default_rng(shape), Molecule(50)
    for _ in range(12):
        end = molecule.hang(on := int(random.integers(molecule.size)), int(random.integers(1, 14)))
        if random.random() < 0.4 and end - on > 1 and molecule.bonds[-1][0] != on:
            molecule.bonds.append((end, on, 1.5))
    first, sites = sorted(molecule.strands(0)[0]), molecule.sites
    assert sorted(molecule.strands(seed)[0]) == first and molecule.sites == sites


@given(st.integers(0, 1000))
def test_a_comb_with_long_teeth_keeps_its_backbone_and_its_teeth(seed):
    comb = Molecule(40)
    for atom in range(1, 39, 2):
        comb.hang(atom, 12)
    *teeth, backbone = comb.strands(seed)[0]
    assert backbone == list(range(40)) and list(map(len, teeth)) == [12] * 19


@pytest.mark.parametrize(("arm", "lengths"), [(2, [41]), (8, [8, 41])])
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
