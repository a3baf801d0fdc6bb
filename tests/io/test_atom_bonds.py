"""Bonds from elements and distances, and PDB files whose CONECT records are incomplete."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from polyjax import PolyjaxError, read
from polyjax.system.chains import bond_graph

pytest.importorskip("MDAnalysis")

SIDE = 15.24  # twelve CH2 groups, so that each chain is bonded to its own image


def polyethylene():
    """Elements, wrapped positions in Å, and bonds of two chains along x."""
    names, positions, bonds = [], [], set()
    for chain in range(2):
        for group in range(12):
            row, up = len(names), 1 if group % 2 else -1
            carbon = np.array([1.27 * group, 0.43 * up, 4.5 * chain])
            names += ["C", "H", "H"]
            positions += [np.add(carbon, [0, 0.63 * up * abs(z), 0.89 * z]) for z in (0, 1, -1)]
            bonds |= {(row, row + 1), (row, row + 2)} | ({(row - 3, row)} if group else set())
        bonds.add((row - 33, row))
    return np.array(names), np.array(positions) % SIDE, bonds


def pdb_text(names, positions, residues=None, bonds=(), serials=None):
    residues = np.ones(len(names), int) if residues is None else residues
    serials = range(1, len(names) + 1) if serials is None else serials
    return "".join(
        [
            f"CRYST1{SIDE:9.3f}{SIDE:9.3f}{SIDE:9.3f}  90.00  90.00  90.00 P 1           1\n",
            *(
                f"HETATM{serial:>5} {name:<4} POL A{residue:4}    {x:8.3f}{y:8.3f}{z:8.3f}"
                "  1.00  0.00\n"
                for serial, name, residue, (x, y, z) in zip(
                    serials, names, residues, positions, strict=True
                )
            ),
            *(f"CONECT{serials[a]:>5}{serials[b]:>5}\n" for a, b in bonds),
            "END\n",
        ]
    )


def gro_text(names, positions):
    rows = (
        f"{row // 3 + 1:5}PE   {name + str(row % 3):>5}{row + 1:5}{x:8.3f}{y:8.3f}{z:8.3f}\n"
        for row, (name, (x, y, z)) in enumerate(zip(names, positions / 10, strict=True))
    )
    return f"title\n{len(names)}\n{''.join(rows)}" + f"{SIDE / 10:10.5f}" * 3 + "\n"


def rows(names, positions):
    return "".join(
        f"{row + 1} {1 + (name == 'H')} {name} {x} {y} {z}\n"
        for row, (name, (x, y, z)) in enumerate(zip(names, positions, strict=True))
    )


def xyz_text(names, positions):
    return (
        f'{len(names)}\nLattice="{SIDE} 0 0 0 {SIDE} 0 0 0 {SIDE}" '
        f"Properties=id:I:1:type:I:1:species:S:1:pos:R:3\n{rows(names, positions)}"
    )


def dump_text(names, positions):
    return (
        f"ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n{len(names)}\nITEM: BOX BOUNDS pp pp pp\n"
        + f"0 {SIDE}\n" * 3
        + f"ITEM: ATOMS id type element x y z\n{rows(names, positions)}"
    )


def pairs(frame):
    return set(map(tuple, np.sort(frame.bonds).tolist()))


@pytest.mark.parametrize("write", [pdb_text, gro_text, xyz_text, dump_text])
def test_atoms_get_their_bonds_across_the_box(saved, write):
    names, positions, bonds = polyethylene()
    trajectory = read(saved(write(names, positions)))
    assert pairs(trajectory[0]) == bonds
    assert "72 bonds were found from the elements" in trajectory.notes[0]


@pytest.mark.parametrize("write", [pdb_text, gro_text])
def test_carriage_returns_alone_are_named(saved, write):
    with pytest.raises(PolyjaxError, match="CR alone"):
        read(saved(write(*polyethylene()[:2]).replace("\n", "\r")))


def test_a_topology_without_bonds_is_guessed_too(saved):
    names, positions, bonds = polyethylene()
    bare = dump_text(names, positions).replace("element", "other")
    trajectory = read(saved(bare), saved(gro_text(names, positions)))
    assert pairs(trajectory[0]) == bonds and "were found" in trajectory.notes[0]


def test_later_frames_keep_the_bonds_of_the_first(saved):
    names, positions, bonds = polyethylene()
    assert (
        pairs(read(saved(xyz_text(names, positions) + xyz_text(names, positions / 2)))[1]) == bonds
    )


def test_ions_and_hydrogen_bonds_join_nothing(saved):
    names, positions, bonds = polyethylene()
    others = np.array([[0, 0, 0], [0.97, 0, 0], [-0.24, 0.94, 0], [2.45, 0, 0], [0, -2, 0]]) + 9
    text = xyz_text([*names, "O", "H", "H", "O", "Na"], np.vstack([positions, others]))
    assert pairs(read(saved(text))[0]) == bonds | {(72, 73), (72, 74)}


@pytest.mark.parametrize("bond", [0.5, 0.97, 2.6, 4.7])
def test_beads_named_like_elements_get_no_bonds(saved, bond):
    zigzag = bond * np.array([[0.8 * bead, 0.6 * (bead % 2), 0] for bead in range(4)])
    assert read(saved(xyz_text(["C"] * 4, zigzag)))[0].bonds is None


def test_overlapping_atoms_get_none_and_a_note_says_why(saved):
    names, positions, _ = polyethylene()
    positions[36:] -= [0, 0, 3]
    trajectory = read(saved(xyz_text(names, positions)))
    assert trajectory[0].bonds is None and "C would have" in trajectory.notes[0]
    with pytest.raises(PolyjaxError, match=r"data\.topology"):
        _ = trajectory[0].chains


@pytest.mark.parametrize("overflow", [None, "*****", "again"])
def test_partial_conect_gives_way_to_distances(saved, overflow):
    names, positions, bonds = polyethylene()
    serials = [
        *range(1, 37),
        *{None: range(37, 73), "again": range(1, 37)}.get(overflow, [overflow] * 36),
    ]
    listed = [bond for bond in bonds if overflow or max(bond) < 36]
    assert pairs(read(saved(pdb_text(names, positions, None, listed, serials)))[0]) == bonds


def beads(solvent):
    chains = [[3.0 * bead, 0, 5.0 * chain] for chain in range(3) for bead in range(4)]
    liquid = [[3.0 * bead, 7, 7] for bead in range(solvent)]
    residues = np.append(np.arange(12) // 4 + 1, np.full(solvent, 4))
    return ["B"] * 12 + ["W"] * solvent, np.array(chains + liquid), residues


def test_partial_conect_of_beads_hides_no_chain(saved):
    (frame,) = read(saved(pdb_text(*beads(0), [(0, 1), (1, 2), (2, 3)])))
    assert frame.chains.lengths.tolist() == [4, 4, 4]


def test_solvent_needs_no_conect(saved):
    bonds = {(row, row + 1) for row in range(11) if row % 4 != 3}
    trajectory = read(saved(pdb_text(*beads(5), bonds)))
    assert pairs(trajectory[0]) == bonds and not trajectory.notes


def test_cellulose_has_its_128_molecules(shared):
    (frame,) = read(shared / "public" / "cellulose_no_bonds.pdb.gz")
    assert connected_components(bond_graph(*frame.bonds.T, len(frame)))[0] == 128


def test_public_beads_keep_their_own_chains(shared):
    assert read(shared / "public" / "ps_melt_cg.gro")[0].bonds is None
    (frame,) = read(shared / "generated" / "misread" / "partial_conect.pdb")
    assert frame.chains.lengths.tolist() == [30] * 40
