from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from polyjax import Box, read
from polyjax.io.annotated import open_annotated
from polyjax.io.digits import format_rows
from polyjax.io.tables import write_table
from tests.systems import TILTED, chain_frame, walks

ORIGIN = np.array([-3.0, 20.0, 5.5])
BOXES = {
    "upright": Box(np.diag([9.0, 8, 7]), ORIGIN, (True, False, True)),
    "tilted": Box(TILTED, ORIGIN),
    "general": Box(Rotation.from_rotvec([0.3, 0.5, 0.1]).apply(TILTED), ORIGIN),
}
COLUMNS = {"ae": np.arange(30, dtype=np.int8) % 3 - 1, "probability": np.linspace(0, 1, 30)}


def frame_in(box, step=7):
    return replace(chain_frame(walks(3, 10, TILTED), box, 10), step=step, ids=5 * np.arange(1, 31))


@pytest.mark.parametrize("name", BOXES)
def test_a_dump_keeps_ids_box_and_origin(tmp_path, name):
    frame = frame_in(BOXES[name])
    with open_annotated(tmp_path / "a.lammpstrj") as writer:
        writer.append(frame, COLUMNS)
    (found,) = read(tmp_path / "a.lammpstrj")
    assert found.ids.tolist() == frame.ids.tolist() and found.box.periodic == frame.box.periodic
    np.testing.assert_allclose(found.box.matrix, frame.box.matrix, atol=1e-12)
    np.testing.assert_allclose(found.box.origin, ORIGIN, atol=1e-12)
    np.testing.assert_allclose(found.positions, frame.positions, atol=1e-7)
    table = np.loadtxt(tmp_path / "a.lammpstrj", skiprows=9)
    np.testing.assert_allclose(table[:, 6:].T, list(COLUMNS.values()), atol=1e-5)


@pytest.mark.parametrize("name", ["tilted", "general"])
def test_gsd_keeps_the_geometry_and_the_labels(tmp_path, name):
    hoomd = pytest.importorskip("gsd.hoomd")
    frame = frame_in(BOXES[name])
    frame = replace(frame, bonds=frame.chains.bonds)
    with open_annotated(tmp_path / "a.gsd") as writer:
        writer.append(frame, COLUMNS)
    (found,) = read(tmp_path / "a.gsd")
    np.testing.assert_allclose(found.box.matrix, TILTED, atol=1e-5)
    fractions = [
        each.box.fractional(each.positions - each.box.origin) % 1 for each in (found, frame)
    ]
    np.testing.assert_allclose(*fractions, atol=1e-5)
    assert found.step == 7 and found.chains.lengths.tolist() == [10, 10, 10]
    with hoomd.open(tmp_path / "a.gsd") as snapshots:
        np.testing.assert_array_equal(snapshots[0].log["particles/ae"], COLUMNS["ae"])


@pytest.mark.parametrize("suffix", ["lammpstrj", "gsd"])
def test_resuming_neither_doubles_nor_drops_a_frame(tmp_path, suffix):
    if suffix == "gsd":
        pytest.importorskip("gsd")
    path, frames = tmp_path / f"a.{suffix}", [frame_in(BOXES["tilted"], step) for step in range(4)]
    with open_annotated(path) as writer:
        marks = [writer.append(frame, COLUMNS) for frame in frames[:3]]
    with open_annotated(path, marks[1]) as writer:
        for frame in frames[2:]:
            writer.append(frame, COLUMNS)
    assert [frame.step for frame in read(path)] == [0, 1, 2, 3]


def test_tables_keep_text_as_text(tmp_path):
    write_table(tmp_path / "a.csv", {"file": ["=1+1", "a,b"], "value": np.array([-0.5, np.nan])})
    assert (tmp_path / "a.csv").read_text() == 'file,value\n\'=1+1,-0.5\n"a,b",\n'


@given(
    st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=20),
    st.sampled_from([1e-15, 1e-3, 1, 1e7]),
    st.integers(-(10**15), 10**15),
)
def test_numbers_are_written_to_their_precision(values, scale, whole):
    floats = scale * np.array(values).round(6)
    wholes = whole // 10 ** np.arange(len(values)).clip(max=17)
    names = np.resize(["Cé", "1"], len(values))
    columns = [wholes, floats, floats.astype(np.float32), names]
    found = np.array(
        [row.split(" ") for row in b"".join(format_rows(columns)).decode().splitlines()]
    )
    assert found[:, 0].tolist() == list(map(str, wholes)) and found[:, 3].tolist() == names.tolist()
    for column, precision in ((1, 1e-8), (2, 1e-4)):
        assert (
            np.abs(found[:, column].astype(float) - floats).max()
            <= precision * np.abs(floats).max()
        )


def test_gsd_files_have_the_schema_that_older_versions_open(tmp_path):
    hoomd = pytest.importorskip("gsd.hoomd")
    for mark in (0, 1):
        with open_annotated(tmp_path / "a.gsd", mark) as writer:
            writer.append(frame_in(BOXES["tilted"]), COLUMNS)
        with hoomd.open(tmp_path / "a.gsd") as snapshots:
            assert snapshots.file.schema_version == (1, 4)
