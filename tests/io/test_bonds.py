"""Which pairs of a topology are bonds, which of its atoms a file holds, and their types."""

from dataclasses import replace

import numpy as np
import pytest

from polyjax import Frame, PolyjaxError, analyze_crystal, read
from polyjax.crystal import Probe
from polyjax.crystal.polymer import PolymerFrames
from polyjax.io.formats import open_source
from polyjax.io.formats.hoomd_gsd import append_frame
from polyjax.io.formats.restraints import _restraints
from tests.io.files import MISREAD, frame_at, xyz_text
from tests.systems import TILTED, dump_text, walks


@pytest.mark.parametrize("name", ["plain", "restraints", "elastic"])
def test_restraints_are_no_bonds(name):
    mda = pytest.importorskip("MDAnalysis")
    gro, tpr = MISREAD / "chain.gro", MISREAD / f"chain_{name}.tpr"
    for trajectory in (read(gro, tpr), read(mda.Universe(tpr, gro, to_guess=()))):
        assert len(trajectory[0].bonds) == 29 and trajectory[0].chains.lengths.tolist() == [30]


def test_a_chain_of_virtual_sites_is_refused():
    pytest.importorskip("MDAnalysis")
    with pytest.raises(PolyjaxError, match=r"(?s)virtual sites.*data\.topology"):
        read(MISREAD / "chain.gro", MISREAD / "chain_vsites.tpr")


def test_springs_count_where_nothing_else_joins_a_chain():
    none, along = np.empty((0, 2), int), np.arange(29)[:, None] + [0, 1]
    assert len(_restraints("", 30, none, along)) == 0
    assert len(_restraints("", 30, along[::2], along[1::2])) == 0
    assert _restraints("", 30, np.delete(along, 14, 0), along[[14]]).tolist() == [[14, 15]]
    with pytest.raises(PolyjaxError, match="network of restraints"):
        _restraints("", 30, none, np.vstack([along, along[:-1] + np.array([0, 1])]))


POLYMER = """[ moleculetype ]
POL 1 ; a comment
[ atoms ]
1 P 1 POL A 1
2 P 1 POL B 2
3 P 1 POL A 3
4 P 1 POL B 4
[ bonds ]
1 2 1 0.47 1250
3 4
1 3 6 0.9 500
#ifdef FLEXIBLE
1 4 1
#else
[constraints]
2 3 1 0.47
#endif
"""


def test_a_top_file_gives_bonds_without_its_force_field(tmp_path, saved):
    (tmp_path / "pol.itp").write_text(POLYMER)
    top = '#include "martini.itp"\n#include "pol.itp"\n[ system ]\nmelt\n[ molecules ]\nPOL 2\n'
    (tmp_path / "a.top").write_text(top)
    positions = frame_at(0).positions
    (frame,) = read(saved(xyz_text(positions[:8])), tmp_path / "a.top")
    assert frame.bonds.tolist() == [[row, row + 1] for row in (0, 1, 2, 4, 5, 6)]
    assert frame.molecules.tolist() == [1] * 4 + [2] * 4
    assert len(read(saved(xyz_text(positions[:4])), tmp_path / "pol.itp")[0].bonds) == 3
    (tmp_path / "a.top").write_text(top + "W 5\n")
    with pytest.raises(PolyjaxError, match="molecule W is defined in no file"):
        read(saved(xyz_text(positions)), tmp_path / "a.top")


def chain_top(inside="", before="", after="", name="PEO", size=6):
    atoms = "".join(f"{n} C 1 PEO EC {n} 0\n" for n in range(1, size + 1))
    bonds = "".join(f"{n} {n + 1} 1 0.35 4000\n" for n in range(1, 6))
    molecule = f"[ moleculetype ]\nPEO 1\n[ atoms ]\n{atoms}[ bonds ]\n{bonds}{inside}\n"
    return f"{before}\n{molecule}[ system ]\nx\n[ molecules ]\n{name} 2\n{after}\n"


RING = "#ifdef RING\n6 1 1\n#endif"
SECOND_RAIL = "".join(f"{n} {n + 1} 1 0.35 4000\n" for n in range(7, 12))


@pytest.mark.parametrize(
    ("parts", "count"),
    [
        ({"before": "#define RING", "inside": RING}, 12),
        ({"before": "#define RING\n#undef RING", "inside": RING}, 10),
        ({"before": "#define RING", "inside": "#ifdef RING ; no name\n6 1 1\n#endif"}, 10),
        ({"before": "#define END LAST\n#define LAST 6", "inside": "END 1 1"}, 12),
        ({"before": "#define SPRING 6 0.9 500", "inside": "1 4 SPRING"}, 10),
        ({"inside": "6\\\n1 1"}, 12),
        ({"inside": "; a comment \\\n6 1 1"}, 10),
        ({"inside": "[ Position-Restraints ]\n1 1\n[ BONDS ] here\n6 1"}, 12),
        ({"name": "peo"}, 10),
        ({"before": '#include "a.ff/forcefield.itp"', "inside": '#include "a.ff/ions.itp"'}, 10),
        ({"inside": '#ifdef POSRES\n#include "posre.itp"\n#endif'}, 10),
        ({"inside": "1 4 1 0.81 700\n2 6 1 0.77 700\n3 6 1 0.33 700"}, 10),
        ({"inside": "6 1 1 0.35 700"}, 12),
        ({"inside": SECOND_RAIL + "1 7 1 0.7 700\n3 9 1 0.8 700\n5 11 1 0.7 700", "size": 12}, 26),
    ],
)
def test_a_top_file_has_the_bonds_that_gromacs_finds(saved, parts, count):
    assert len(open_source(saved(chain_top(**parts))).read_frame(0).bonds) == count


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"inside": '#include "links.itp"\n6 1 1'}, "links.itp, which was not found"),
        ({"inside": '#include "links.itp"'}, "links.itp, which was not found"),
        ({"inside": '#include "a.ff/links.itp"\n[ angles ]'}, "links.itp, which was not found"),
        ({"after": '#include "more.top"'}, "more.top, which was not found"),
        ({"before": '#include "ff.itp"\n#include "how.itp"', "inside": RING}, "how.itp.*RING"),
        ({"before": '#include "run.txt"'}, "form a loop"),
        ({"inside": "#ifndef RING"}, "ends within an #ifdef"),
        ({"inside": "#endif"}, "no #ifdef before"),
        ({"inside": "#if 0"}, "GROMACS refuses"),
        ({"inside": "[ bond ]\n6 1 1"}, "no directive"),
        ({"inside": "6 7 1"}, "atom 7 is named"),
        ({"before": "[ moleculetype ]\nPEO 1"}, "defined twice"),
        ({"before": "[ moleculetype ]\nPeo 1", "name": "peo"}, "may be Peo or PEO"),
        ({"after": "[ intermolecular_interactions ]\n[ bonds ]\n6 7 6"}, "intermolecular"),
        ({"inside": "1 4 1 0.8 700\n2 6 1 0.8 700"}, "elastic network"),
    ],
)
def test_a_top_file_that_may_have_other_bonds_is_refused(saved, parts, cause):
    with pytest.raises(PolyjaxError, match=cause):
        open_source(saved(chain_top(**parts)))


def test_a_solvent_of_short_molecules_is_not_analysed_unasked(tmp_path):
    positions = np.vstack([walks(20, 50, TILTED), walks(125, 8, TILTED, seed=1)])
    molecules = np.append(np.arange(1000) // 50, 20 + np.arange(1000) // 8) + 1
    mixture = Frame.from_arrays(positions, TILTED, None, molecules, np.repeat([*"PS"], 1000))
    append_frame(tmp_path / "a", replace(mixture, bonds=mixture.chains.bonds))
    with pytest.raises(PolyjaxError, match=r"(?s)50%.*data\.types=\[P\].*data\.types=\[P,S\]"):
        analyze_crystal(tmp_path / "a", chord=1)
    PolymerFrames(
        read(tmp_path / "a", types=[*"PS"]), Probe.for_frame(mixture, 1)
    ).check_no_solvent()


def test_a_tpr_file_is_judged_like_its_top_file():
    pytest.importorskip("MDAnalysis")
    assert len(read(MISREAD / "martini3_elastic.tpr")[0].bonds) == 10
    with pytest.raises(PolyjaxError, match="intermolecular"):
        read(MISREAD / "intermolecular.tpr")


def test_bonds_and_constraints_make_one_chain_but_fixed_angles_do_not(tmp_path):
    hoomd = pytest.importorskip("gsd.hoomd")
    path = MISREAD / "bonds_and_constraints.gsd"
    assert read(path)[0].chains.lengths.tolist() == [20] * 8
    with hoomd.open(path) as old, hoomd.open(tmp_path / "a.gsd", "w") as new:
        snapshot = old[0]
        pairs = snapshot.constraints
        pairs.N, pairs.group, pairs.value = 10, [*pairs.group, [0, 2], [1, 0]], np.ones(10)
        new.append(snapshot)
    assert len(read(tmp_path / "a.gsd")[0].bonds) == 8 * 19


def test_a_polymer_saved_without_the_solvent_before_it():
    pytest.importorskip("MDAnalysis")
    (frame,) = read(MISREAD / "solvent_first_polymer_only.dcd", MISREAD / "solvent_first.data")
    (truth,) = read(MISREAD / "solvent_first_truth.dump")
    assert frame.ids.tolist() == list(range(6, 46)) and frame.chains.lengths.tolist() == [10] * 4
    np.testing.assert_array_equal(frame.types, truth.types)


@pytest.mark.parametrize(
    ("kinds", "saved_rows", "first_id"),
    [("SAA", slice(10, 30), 11), ("AAS", slice(20), 1), ("ASB", slice(10), None)],
)
def test_a_subset_is_found_by_its_bonds_or_refused(tmp_path, saved, kinds, saved_rows, first_id):
    system, types = frame_at(0), np.repeat([*kinds], 10)
    bonds = system.chains.bonds[types[system.chains.bonds[:, 0]] != "S"]
    append_frame(tmp_path / "system", replace(system, types=types, bonds=bonds))
    text = xyz_text(system.positions[saved_rows], 'Lattice="12 0 0 0 12 0 0 0 12"')
    trajectory = read(saved(text), tmp_path / "system")
    if first_id is None:
        with pytest.raises(PolyjaxError, match="do not show which of the topology's 30"):
            list(trajectory)
    else:
        assert trajectory[0].ids.tolist() == list(range(first_id, first_id + 20))


@pytest.mark.parametrize("name", ["labelmap_numeric.data", "labelmap_typelabel.dump"])
def test_types_have_their_labels(name):
    (truth,) = read(MISREAD / "labelmap_labels.data")
    np.testing.assert_array_equal(read(MISREAD / name)[0].monomers, truth.monomers)


def test_numbered_types_get_the_topologys_labels_and_still_select(saved):
    topology = MISREAD / "labelmap_numeric.data"
    (truth,) = read(topology)
    numbers = np.where(truth.types == "B", "1", "2")
    rows = (
        f"{n} {t} {label} 0 0 {n}\n"
        for n, t, label in zip(truth.ids, numbers, truth.types, strict=True)
    )
    both = (
        dump_text(truth).split("ITEM: ATOMS")[0]
        + "ITEM: ATOMS id type typelabel x y z\n"
        + "".join(rows)
    )
    for paths in ([saved(both)], [saved(both.replace("typelabel", "other")), topology]):
        np.testing.assert_array_equal(read(*paths)[0].types, truth.types)
        for choice in (1, "B"):
            assert read(*paths, types=choice)[0].ids.tolist() == truth.ids[numbers == "1"].tolist()
