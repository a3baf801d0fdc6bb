"""Open sides, two dimensions, and valid files in unusual forms."""

import bz2
import lzma
from dataclasses import replace

import numpy as np
import pytest
from backports import zstd

from polyjax import Box, Frame, PolyjaxError, read
from polyjax.io.formats.hoomd_gsd import append_frame
from tests.io.files import MISREAD, frame_at, xyz_text
from tests.io.test_lammps_dump import assert_same
from tests.systems import chain_frame, dump_text, rods, walks

FILM = (True, True, False)


def pairs_within(frame, cutoff):
    first, second = np.triu_indices(len(frame), 1)
    vectors = frame.bond_vectors(np.column_stack([first, second]))
    return (np.linalg.norm(vectors, axis=1) < cutoff).sum()


def gsd_of(path, *frames):
    for step, frame in enumerate(frames):
        append_frame(path, replace(frame, step=step))
    return path


@pytest.mark.parametrize("name", ["film.dump", "film.data", "film.dcd", "film.gsd"])
def test_a_film_is_open(tmp_path, name):
    path = MISREAD / name
    if name == "film.dcd":
        pytest.importorskip("MDAnalysis")
    elif name == "film.gsd":
        path = gsd_of(tmp_path / name, read(MISREAD / "film.data", periodic=[True] * 3)[0])
    (frame,) = read(path)
    assert frame.box.periodic == FILM and 2 * pairs_within(frame, 1.2) == 792
    assert 2 * pairs_within(read(path, periodic=[True] * 3)[0], 1.2) == 1296


def test_a_shrink_wrapped_liquid_is_open(saved):
    positions = np.random.default_rng(0).uniform(0, 9, (40, 3))
    low, high = positions[:, 2].min() - 9e-4, positions[:, 2].max() + 9e-4
    rows = "".join(f"{row + 1} 1 {x} {y} {z}\n" for row, (x, y, z) in enumerate(positions))
    text = f"t\n40 atoms\n0 9 xlo xhi\n0 9 ylo yhi\n{low} {high} zlo zhi\n\nAtoms\n\n{rows}"
    trajectory = read(saved(text))
    assert trajectory[0].box.periodic == FILM and "open along z" in trajectory.notes[0]


def liquid(walls, seed=0):
    """Ideal chains in a box of 12, which turn back this far from its faces in z, if at all."""
    positions = walks(150, 30, 12 * np.eye(3), seed)
    if walls is not None:
        width = 12 - 2 * walls
        positions[:, 2] = walls + np.abs((positions[:, 2] + width) % (2 * width) - width)
    frame = chain_frame(positions % 12, [12, 12, 12], 30)
    return replace(
        frame, bonds=np.arange(4500).reshape(150, 30).repeat(2, 1)[:, 1:-1].reshape(-1, 2)
    )


@pytest.mark.parametrize("walls", [0.01, 0.5, 1.5])
def test_a_film_between_walls_is_open(tmp_path, walls):
    assert read(gsd_of(tmp_path / "a", liquid(walls)))[0].box.periodic == FILM


def test_a_melt_a_layer_of_rods_and_a_frame_that_crosses_stay_periodic(tmp_path):
    layer = rods()
    for name, frames in enumerate(
        [[liquid(None)], [replace(layer, bonds=layer.chains.bonds)], [liquid(None), liquid(0.5)]]
    ):
        assert all(read(gsd_of(tmp_path / str(name), *frames))[0].box.periodic)


def test_gases_lattices_and_packed_starts_stay_periodic(tmp_path):
    lattice = np.indices((5, 5, 5)).reshape(3, -1).T
    gases = np.random.default_rng(0).uniform(0, 5, (20, 125, 3))
    for number, positions in enumerate([lattice, lattice + 0.5, *gases]):
        path = gsd_of(tmp_path / f"{number}", Frame.from_arrays(positions, [5, 5, 5]))
        assert all(read(path)[0].box.periodic)
    packed, relaxed = (Frame.from_arrays(lattice * step, [5, 5, 5]) for step in (1.249, 1))
    assert all(read(gsd_of(tmp_path / "packed", packed, relaxed))[0].box.periodic)


def test_open_sides_can_be_given_and_survive_in_gsd(tmp_path, saved):
    frame = read(gsd_of(tmp_path / "a", frame_at(0)), periodic=FILM)[0]
    moved = replace(frame, positions=frame.positions + np.array([0, 0, 7]))
    (found,) = read(gsd_of(tmp_path / "b", moved))
    assert found.box.periodic == FILM and np.ptp((found.positions - moved.positions)[:, 2]) < 1e-5
    for periodic in ([True, False], "ppf", True):
        with pytest.raises(PolyjaxError, match="one boolean for each"):
            read(tmp_path / "a", periodic=periodic)
    with pytest.raises(PolyjaxError, match="has no box"):
        list(read(saved(xyz_text(frame.positions)), periodic=FILM))


@pytest.mark.parametrize("thickness", [0, 1])
def test_two_dimensions_have_no_images_along_z(tmp_path, thickness):
    hoomd = pytest.importorskip("gsd.hoomd")
    (flat,) = read(MISREAD / "flat.dump")
    snapshot = hoomd.Frame()
    snapshot.configuration.box = [14, 14, thickness, 0, 0, 0]
    snapshot.particles.N, snapshot.particles.position = len(flat), flat.positions - [7, 7, 0]
    with hoomd.open(tmp_path / "a.gsd", "w") as file:
        file.append(snapshot)
    for frame in (
        flat,
        read(tmp_path / "a.gsd")[0],
        Frame.from_arrays(flat.positions, [14, 14, 1]),
    ):
        assert frame.is_flat and frame.box.periodic == FILM


def test_any_plane_is_flat_and_two_layers_are_not():
    points = np.random.default_rng(0).uniform(0, 100, (50, 2)) @ [[1, 0, 1], [0, 1, 2]]
    assert Frame.from_arrays(points, Box(np.eye(3))).is_flat
    points[::2, 2] += 1
    assert not Frame.from_arrays(points, Box(np.eye(3))).is_flat


def test_data_files_that_lammps_reads(saved):
    (frame,) = read(MISREAD / "no_origin.data")
    assert not frame.box.origin.any() and frame.box.matrix[0].tolist() == [8, 1, 0.5]
    text = (MISREAD / "skipline.data").read_text()
    for skipped in ("id mol type x y z", "-----", "1 2 3"):
        (frame,) = read(saved(text.replace("id mol type x y z", skipped)))
        assert frame.chains.lengths.tolist() == [10] * 4
    (frame,) = read(saved("t\n1 atoms\n0 9 xlo xhi\n0 9 ylo yhi\n\nAtoms\n\n1 1 2.0 2.0 0.0\n"))
    assert frame.box.matrix[2, 2] == 1


def test_a_dcd_from_write_dump():
    pytest.importorskip("MDAnalysis")
    (frame,), (truth,) = read(MISREAD / "write_dump.dcd"), read(MISREAD / "labelmap_labels.data")
    assert frame.step == truth.step == 1020
    np.testing.assert_allclose(frame.box.matrix, truth.box.matrix, atol=1e-5)
    np.testing.assert_allclose(
        frame.box.minimum_image(frame.positions - truth.positions), 0, atol=1e-5
    )


def test_a_missing_last_line_break_gets_a_note(saved):
    text = (MISREAD / "no_final_newline.lammpstrj").read_text()
    for path in (saved(text), saved("2\n\nC 0 0 1.125\nC 0 0 1.5")):
        trajectory = read(path)
        assert trajectory[0].positions[-1, 2] == 1.5 and "line break" in trajectory.notes[0]
    with pytest.raises(PolyjaxError, match="incomplete"):
        read(saved(text.replace("1.125", "1.120")))


@pytest.mark.parametrize(("suffix", "module"), [("bz2", bz2), ("xz", lzma), ("zst", zstd)])
def test_compressed_dumps(tmp_path, suffix, module):
    texts, path = [dump_text(frame_at(step)) for step in range(3)], tmp_path / f"run.{suffix}"
    path.write_bytes(b"".join(module.compress(text.encode()) for text in texts))
    assert_same(read(path)[::-1], [frame_at(step) for step in (2, 1, 0)])
    path.write_bytes(path.read_bytes()[:-200])
    assert_same(read(path), [frame_at(0), frame_at(1)])
    path.write_text(texts[0])
    with pytest.raises(PolyjaxError, match="compressed as its name says"):
        read(path)
