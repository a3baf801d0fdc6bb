import gzip
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyjax import Box, PolyjaxError, read
from polyjax.io.formats import columns, lammps_dump
from tests.systems import TILTED, chain_frame, dump_text, walks

BOX = Box(TILTED, np.array([-3.0, 20.0, 5.5]))
FRAMES = [
    replace(chain_frame(walks(3, 10, TILTED, seed), BOX, 10), step=100 * seed) for seed in range(3)
]
TEXT = "".join(map(dump_text, FRAMES))


def assert_same(found, expected):
    assert [frame.step for frame in found] == [frame.step for frame in expected]
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_array_equal(a.ids, b.ids)
        np.testing.assert_array_equal(a.molecules, b.molecules)
        np.testing.assert_allclose(a.box.matrix, b.box.matrix, atol=1e-12)
        np.testing.assert_allclose(a.box.origin, b.box.origin, atol=1e-12)
        np.testing.assert_allclose(a.box.minimum_image(a.positions - b.positions), 0, atol=1e-9)


@given(st.sampled_from(["", "u", "s", "su"]), st.permutations(range(7)), st.permutations(range(30)))
def test_any_coordinates_columns_and_rows(saved, form, column_order, row_order):
    names = " ".join(
        np.array(["id", "mol", "type", "vx", *(axis + form for axis in "xyz")])[column_order]
    )
    assert_same(
        read(saved("".join(dump_text(frame, names, row_order) for frame in FRAMES))), FRAMES
    )


EDITS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(" ", "\t"),
    "lower case": str.lower,
    "upper case": str.upper,
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "indented": lambda text: text.replace("\n", "  \n  "),
    "comments": lambda text: "# by hand\n" + text.replace("\n", " # é\n# more\n"),
    "time and units": lambda text: text.replace(
        "ITEM: TIMESTEP", "ITEM: UNITS\nlj\nITEM: TIME\n2.5\nITEM: TIMESTEP"
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_files_as_users_save_them(saved, edit):
    trajectory = read(saved(EDITS[edit](TEXT)))
    assert_same(trajectory, FRAMES)
    assert not trajectory.notes


def test_frames_are_found_across_scanned_blocks(saved, monkeypatch):
    monkeypatch.setattr(lammps_dump, "_SCAN_BYTES", 7)
    assert_same(read(saved(TEXT)), FRAMES)


def test_indexing_slicing_and_gzip(tmp_path):
    path = tmp_path / "run.gz"
    path.write_bytes(gzip.compress(TEXT.encode()))
    trajectory = read(path)
    assert_same(
        [trajectory[-1], *trajectory[::-1], *trajectory[[1]]], [FRAMES[i] for i in (2, 2, 1, 0, 1)]
    )
    path.with_suffix(".dat").write_bytes(path.read_bytes()[:-300])
    cut_off = read(path.with_suffix(".dat"))
    assert_same(cut_off, FRAMES[:2])
    assert "incomplete" in cut_off.notes[0]


@given(st.integers(1, len(dump_text(FRAMES[2])) - 1))
def test_a_file_cut_anywhere_is_never_misread(saved, missing):
    trajectory = read(saved(TEXT[:-missing]))
    assert len(trajectory) == 2 or missing == 1
    assert_same(trajectory, FRAMES[: len(trajectory)])
    assert len(trajectory) == 3 or "incomplete" in trajectory.notes[0]


@given(st.integers(2, len(dump_text(FRAMES[1])) - 20))
def test_a_restart_may_write_on_from_a_cut(saved, missing):
    trajectory = read(
        saved("".join(map(dump_text, FRAMES[:2]))[:-missing] + "".join(map(dump_text, FRAMES[1:])))
    )
    assert_same(trajectory, FRAMES)


def test_a_cut_in_a_title_or_in_a_whole_number(saved):
    for text in (
        TEXT[: TEXT.rindex("ITEM: BOX") + 4],
        TEXT[: -len(dump_text(FRAMES[2]))] + dump_text(FRAMES[2], "mol x y z id")[:-2],
    ):
        assert_same(read(saved(text)), FRAMES[:2])


def test_no_final_line_break_after_a_whole_number(saved):
    assert_same(read(saved(dump_text(FRAMES[0], "x y z id mol vx").rstrip())), FRAMES[:1])


def test_a_restart_copy_is_used_once_but_a_new_count_stays(saved):
    same_step = replace(FRAMES[2], step=100)
    trajectory = read(
        saved("".join(map(dump_text, [*FRAMES[:2], FRAMES[1], same_step, FRAMES[0]])))
    )
    assert_same(trajectory, [*FRAMES[:2], same_step, FRAMES[0]])
    assert "step 100 is there twice" in trajectory.notes[0]


def with_line(number, line):
    lines = TEXT.splitlines()
    lines[number - 1] = line
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_line(51, "3 1 1 0.5 oops 1"), r"run\.txt.*line 51 reads '3 1 1 0.5 oops 1'"),
        (with_line(12, "3 1 1 0.5 1"), "line 12 reads"),
        (with_line(12, "3 1 1 0,5 1 1"), "line 12 reads"),
        (with_line(12, "3 1 1 -nan 1 1"), "Bead 3 at step 0"),
        (with_line(12, "2 1 1 1 1 1"), "id 2 occurs twice"),
        (with_line(4, str(10**12)), "gives 1000000000000 atoms; the limit"),
        (with_line(43, str(10**12)), "gives 1000000000000 atoms, and 30 follow"),
        (with_line(12, "1" * 2**21), "line of over 1,048,576"),
        (with_line(2, "soon"), "ITEM: TIMESTEP"),
        (with_line(7, "1"), "BOX BOUNDS needs"),
        (with_line(8, "5 1 0"), "box has sides"),
        (TEXT.replace("ATOMS id", "ATOMS q"), "no id"),
        (TEXT.replace("x y z\n", "x y vz\n"), "no x y z"),
        (TEXT.replace("ATOMS", "ENTRIES"), "style `atom` or `custom`"),
        (TEXT[:400], "incomplete"),
    ],
    ids=lambda value: value[:30] if len(value) < 99 else "",
)
def test_damage_is_named(saved, text, message):
    with pytest.raises(PolyjaxError, match=message):
        list(read(saved(text)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("\n", " \r\n"),
        (" ", " \t "),
        ("\n1", "\n\n  1"),
        ("\n2", " # 2\n2"),
        (" 1 ", " +1 "),
    ],
)
def test_large_frames_are_read_as_small_ones_are(old, new, saved, monkeypatch):
    frame = chain_frame(walks(4, 30, TILTED), TILTED, 30)
    header, title, rows = dump_text(frame, "x id vx type z y mol", range(119, -1, -1)).partition(
        "mol\n"
    )
    path = saved(header + title + (rows.replace(old, new) if old else rows))
    small = read(path)[0]
    monkeypatch.setattr(lammps_dump, "_LARGE_FRAME", 0)
    monkeypatch.setattr(columns, "_BLOCK_BYTES", 1000)
    for name in ("ids", "positions", "types", "molecules"):
        assert np.array_equal(getattr(read(path)[0], name), getattr(small, name))
    with pytest.raises(PolyjaxError, match="line 10 reads"):
        read(saved(header + title + "7 " + rows))[0]


def plain_table(rows):
    return columns.read_plain_table(memoryview(rows.encode()), {"id": 0, "type": 1, "x": 3}, 4)


@pytest.mark.parametrize("layout", ["{}\n", "{} \r\n", "   {}\n", "\t{}  \n"])
def test_the_fast_reader_takes_any_blanks_and_words(layout, monkeypatch):
    monkeypatch.setattr(columns, "_BLOCK_BYTES", 30)
    rows = ["7 CH2 - 1e-3", "-80  O\t? -.25", "9 1 0 0.12345678901234567", "12 Na 0 3"]
    table = plain_table("".join(map(layout.format, rows)))
    assert {name: values.tolist() for name, values in table.items()} == {
        "id": [7, -80, 9, 12],
        "type": ["CH2", "O", "1", "Na"],
        "x": [0.001, -0.25, 0.12345678901234567, 3],
    }


@pytest.mark.parametrize(
    "rows",
    [
        "1 1 0\n2 2 1 0 5\n",
        " 1 1 0\n 2 2 1 0 5\n",
        "1 1 0 5 2 1 0 5\n",
        "1 1 0 5\n2 1 0\n5\n",
        "1 1 0 5\n2 1 0 5.\0\0\n",
        "1 1 #0 5\n",
        "1.5 1 0 5\n",
        "1 \xe9 0 5\n",
        "\n",
    ],
)
def test_the_fast_reader_leaves_odd_rows_to_the_careful_one(rows):
    assert plain_table(rows) is None
