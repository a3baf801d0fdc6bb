import numpy as np
import pytest

from polyjax import PolyjaxError, read

DATA = """Three beads and one of solvent

4 atoms
2 bonds  # a chain
2 atom types

-1 9 xlo xhi
0 8 ylo yhi
2 7 zlo zhi
1 -2 0.5 xy xz yz

Masses

1 1.0
2 18.0

Atoms{comment}

{atoms}

Bonds

1 1 30 10
2 1 7 30
"""
ATOMS = [(30, 1, 1, 2.5), (7, 1, 1, 2.0), (31, 0, 2, 6.0), (10, 1, 1, 3.0)]
ROWS = {
    "bond": "{0} {1} {2} {3} 1 4",
    "full": "{0} {1} {2} -0.5 {3} 1 4",
    "molecular": "{0} {1} {2} {3} 1 4 0 -1 2",
}
DUMP = (
    "ITEM: TIMESTEP\n{step}\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS pp pp ff\n"
    "0 9\n0 9\n0 9\nITEM: ATOMS id x y z\n30 1 1 1\n{other} 1 1 2\n"
)


def data_text(style="bond", named=True):
    atoms = "\n".join(ROWS[style].format(*atom) for atom in ATOMS)
    return DATA.format(comment=f" # {style}" * named, atoms=atoms)


def write(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize("style", ROWS)
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("edit", [str, str.upper, lambda text: text.replace("\n", " \r\n")])
def test_data_files(tmp_path, style, named, edit):
    (frame,) = read(write(tmp_path / "system", edit(data_text(style, named))))
    assert frame.ids.tolist() == [7, 10, 30, 31]
    assert frame.positions.tolist() == [[x, 1, 4] for x in (2, 3, 2.5, 6)]
    assert frame.box.matrix.tolist() == [[10, 0, 0], [1, 8, 0], [-2, 0.5, 5]]
    assert frame.box.origin.tolist() == [-1, 0, 2]
    assert frame.molecules.tolist() == [1, 1, 1, 0] and frame.types.tolist() == ["1", "1", "1", "2"]
    assert frame.ids[frame.chains.rows].tolist() == [7, 30, 10]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2 1 7 30\n", "", "gives 2 bonds, and the file has 1"),
        ("2 1 7 30", "2 1 8 30", r"joins \[8, 30\]"),
        ("2 1 7 30\n", "2 1 7 31", "without a line break"),
        ("# bond", "# peri", "style `peri`"),
        ("0 8 ylo yhi", "", "ylo yhi"),
        ("Bonds", "Angles", "Bonds section is missing"),
        ("7 1 1 2.0", "7 1 1 2.0.1", "line 20 reads"),
    ],
)
def test_damaged_data_files(tmp_path, old, new, message):
    with pytest.raises(PolyjaxError, match=message):
        list(read(write(tmp_path / "system", data_text().replace(old, new))))


def test_a_topology_serves_a_dump_of_one_group(tmp_path):
    topology = write(tmp_path / "system", data_text())
    (frame,) = read(write(tmp_path / "part", DUMP.format(step=0, other=10)), topology)
    assert frame.ids[frame.bonds].tolist() == [[30, 10]] and frame.molecules.tolist() == [1, 1]
    assert frame.box.periodic == (True, True, False)
    with pytest.raises(PolyjaxError, match="Bead 11 at step 0 is not in the topology"):
        list(read(write(tmp_path / "other", DUMP.format(step=0, other=11)), topology))


def test_globs_are_in_natural_order_and_joined_lists_as_given(tmp_path):
    paths = [
        write(tmp_path / f"run.{step}.dump", DUMP.format(step=step, other=1)) for step in (10, 2, 1)
    ]
    assert [frame.step for frame in read(tmp_path / "run.*.dump", runs="joined")] == [1, 2, 10]
    assert [frame.step for frame in read(paths, runs="joined")] == [10, 2, 1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.dump", "\n", "is empty"),
        ("a.xyz", "1000000000000\n\nC 0 0 0\n", "the limit is 50,000,000"),
        ("a.data", "title\n1000000000000 atoms\n", "the limit is 50,000,000"),
        ("a.txt", "hello", "no known format"),
    ],
)
def test_unreadable_files_are_named(tmp_path, name, content, message):
    with pytest.raises(PolyjaxError, match=message):
        read(write(tmp_path / name, content))


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(PolyjaxError, match="No file matches"):
        read(tmp_path / "nothing*")
    with pytest.raises(PolyjaxError, match="is a folder"):
        read(tmp_path)


FORMS = [f"_{form}.lammpstrj" for form in ("x", "xi", "xu", "xs", "xsi", "xsu")]
EXTRAS = [f"_{form}.lammpstrj" for form in ("sorted", "element", "timeunits", "restartdup")]


@pytest.mark.parametrize(
    ("box", "form"),
    [
        *((box, form) for box in ("ortho", "tri") for form in [*FORMS, ".data"]),
        *(
            ("tri", form)
            for form in [*EXTRAS, "_gz.lammpstrj.gz", "_typelabels.data", ".gsd", ".extxyz"]
        ),
    ],
)
def test_dialects_equal_the_state_of_lammps(shared, box, form):
    folder = shared / "generated" / "dialects"
    if form == ".gsd" and int(pytest.importorskip("gsd.version").version.split(".")[0]) < 5:
        pytest.skip("the file was written by gsd 5")
    truth = np.load(folder / f"truth_{box}.npz")
    frames = list(read(folder / f"{box}{form}", folder / f"{box}.data"))
    assert len(frames) == (1 if form.endswith(".data") else 3)
    for index, frame in enumerate(frames, start=3 - len(frames)):
        assert frame.step == truth["step"][index]
        np.testing.assert_allclose(frame.box.matrix, truth["h"][index], atol=6e-5)
        offsets = frame.positions - truth["x"][index]
        if form != ".extxyz":  # it states no origin
            offsets -= frame.box.origin - truth["o"][index]
        np.testing.assert_allclose(frame.box.minimum_image(offsets), 0, atol=1e-4)
        assert set(map(frozenset, frame.bonds.tolist())) == set(
            map(frozenset, truth["bonds"].tolist())
        )


@pytest.mark.parametrize(
    ("name", "n_frames", "n_beads"),
    [("truncated", 2, 1000), ("cutlastnumber", 2, 1000), ("group", 3, 800), ("idgaps", 1, 970)],
)
def test_partial_dumps_keep_what_is_whole(shared, name, n_frames, n_beads):
    folder = shared / "generated" / "dialects"
    truth = np.load(folder / "truth_tri.npz")
    frames = read(folder / f"tri_{name}.lammpstrj", folder / "tri.data")
    last = frames[-1]
    assert (len(frames), len(last)) == (n_frames, n_beads)
    expected = truth["x"][truth["step"].tolist().index(last.step)][last.ids - 1]
    np.testing.assert_allclose(last.box.minimum_image(last.positions - expected), 0, atol=1e-4)


def test_selections_keep_ids_and_bonds(tmp_path):
    path = write(tmp_path / "system", data_text())
    for choice in ({"types": 1}, {"molecules": ["1-5"]}, {"types": [1, 2], "molecules": 1}):
        (frame,) = read(path, **choice)
        assert frame.ids[frame.chains.rows].tolist() == [7, 30, 10] and len(frame) == 3
    with pytest.raises(PolyjaxError, match="holds no bead"):
        list(read(path, types=2, molecules=1))
