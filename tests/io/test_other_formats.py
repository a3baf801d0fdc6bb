"""XYZ, and what MDAnalysis reads."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyjax import PolyjaxError, read
from tests.io.test_lammps_dump import EDITS
from tests.systems import TILTED, walks

POSITIONS = [walks(2, 10, TILTED, seed).round(3) for seed in range(3)]
BONDS = [(row, row + 1) for row in range(19) if row != 9]
COLUMNS = {
    "species:S:1": "C",
    "id:I:1": "{id}",
    "mol:I:1": "{mol}",
    "v:R:2": "0.500 0.500",
    "pos:R:3": "{x:.3f} {y:.3f} {z:.3f}",
}


def xyz_text(columns=tuple(COLUMNS), order=range(20)):
    lattice = " ".join(map(str, TILTED.ravel()))
    row = " ".join(COLUMNS[name] for name in columns) + "\n"
    return "".join(
        f'20\nnote="a = b" Lattice="{lattice}" Properties={":".join(columns)} pbc="T T F" '
        f'Origin="1 2 3" Timestep={100 * step}\n'
        + "".join(
            row.format(id=n + 1, mol=n // 10 + 1, **dict(zip("xyz", frame[n], strict=True)))
            for n in order
        )
        for step, frame in enumerate(POSITIONS)
    )


def assert_whole(frames, count=3):
    assert [frame.step for frame in frames] == [0, 100, 200][:count]
    for frame, positions in zip(frames, POSITIONS, strict=False):
        np.testing.assert_array_equal(frame.positions, positions)
        np.testing.assert_array_equal(frame.box.matrix, TILTED)
        assert frame.box.origin.tolist() == [1, 2, 3] and frame.box.periodic == (True, True, False)
        assert frame.molecules.tolist() == [1] * 10 + [2] * 10


@given(st.permutations(list(COLUMNS)), st.permutations(range(20)))
def test_xyz_with_any_columns_and_rows(saved, columns, order):
    assert_whole(read(saved(xyz_text(columns, order))))


@pytest.mark.parametrize("edit", EDITS)
def test_xyz_as_users_save_it(saved, edit):
    assert_whole(read(saved(EDITS[edit](xyz_text()))))


@given(st.integers(2, len(xyz_text()) // 3 - 30))
def test_xyz_cut_anywhere_is_never_misread(saved, missing):
    trajectory = read(saved(xyz_text()[:-missing]))
    assert_whole(trajectory, 2)
    assert "incomplete" in trajectory.notes[0]


def test_plain_xyz_has_an_open_box_and_errors_name_their_line(saved):
    (frame,) = read(saved("2\n\nC 0 0 0\nH 1 0 0\n"))
    assert frame.types.tolist() == ["C", "H"] and not any(frame.box.periodic)
    with pytest.raises(PolyjaxError, match="line 8 reads 'H 1 x 0'"):
        list(read(saved("2\n\nC 0 0 0\nH 1 0 0\n2\n\nC 0 0 0\nH 1 x 0\n")))
    with pytest.raises(PolyjaxError, match="in place of its number of atoms"):
        read(saved("1\n\nC 0 0 0\nH 1 0 0\n"))


@pytest.fixture
def universe():
    mda = pytest.importorskip("MDAnalysis")
    system = mda.Universe.empty(20, 2, atom_resindex=np.arange(20) // 10)
    for name, values in {"names": ["CB"] * 20, "resids": [1, 2], "resnames": ["P"] * 2}.items():
        system.add_TopologyAttr(name, values)
    system.add_bonds(BONDS)
    box = mda.lib.mdamath.triclinic_box(*TILTED)
    return system.load_new(np.array(POSITIONS), dimensions=box)


def written(universe, path, suffix):
    """Under a name that says nothing."""
    import MDAnalysis

    draft = path.with_suffix(suffix)
    if suffix == ".gro":
        parts = []
        for _ in universe.trajectory:
            universe.atoms.write(draft)
            parts.append(draft.read_text())
        draft.write_text("".join(parts))
    else:
        with MDAnalysis.Writer(str(draft), 20, multiframe=True) as writer:
            for _ in universe.trajectory:
                writer.write(universe.atoms)
    return draft.replace(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("suffix", "unit"),
    [(".xtc", "nm"), (".trr", "nm"), (".gro", "nm"), (".dcd", None), (".pdb", "Å")],
)
def test_formats_keep_their_own_unit(universe, tmp_path, suffix, unit):
    path = written(universe, tmp_path / "run", suffix)
    trajectory, scale = read(path), 10 if unit == "nm" else 1
    assert trajectory.unit == unit and list(tmp_path.iterdir()) == [path]
    for frame, positions in zip(trajectory, POSITIONS, strict=True):
        np.testing.assert_allclose(scale * frame.positions, positions, atol=0.006)
        np.testing.assert_allclose(scale * frame.box.matrix, TILTED, atol=0.01)
    path.write_bytes(path.read_bytes()[: -600 if suffix == ".pdb" else -20])
    cut_off = read(path)
    assert len(cut_off) == 2 and "incomplete" in cut_off.notes[0]


@pytest.mark.filterwarnings("ignore")
def test_a_psf_gives_the_bonds_and_no_positions(universe, tmp_path):
    atoms = [
        f"{n + 1:8} A    {n // 10 + 1:<4} P    CB   CB     0.000000       12.0000           0"
        for n in range(20)
    ]
    pairs = [f"{a + 1:8}{b + 1:8}" for a, b in BONDS]
    bonds = ["".join(pairs[first : first + 4]) for first in range(0, 18, 4)]
    lines = [
        "PSF",
        "",
        "       1 !NTITLE",
        " REMARKS",
        "",
        "      20 !NATOM",
        *atoms,
        "",
        "      18 !NBOND",
        *bonds,
        "",
    ]
    (tmp_path / "system").write_text("\n".join(lines) + "\n")
    frames = read(written(universe, tmp_path / "run", ".dcd"), tmp_path / "system")
    assert frames[0].chains.lengths.tolist() == [10, 10]
    with pytest.raises(PolyjaxError, match="holds no positions"):
        read(tmp_path / "system")


def test_a_universe_or_a_group_of_it(universe):
    frame = read(universe.atoms[10:])[2]
    assert frame.ids.tolist() == list(range(11, 21)) and frame.chains.lengths.tolist() == [10]
    np.testing.assert_allclose(frame.positions, POSITIONS[2][10:], atol=1e-5)
    assert universe.trajectory.ts.frame == 0 and read(universe).unit == "Å"


def test_xyz_with_carriage_returns_alone_is_told_so(saved):
    with pytest.raises(PolyjaxError, match="CR alone"):
        read(saved("2\rtitle\rC 0 0 0\rC 1 0 0\r"))
