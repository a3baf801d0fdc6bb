"""A trajectory without a box, as LAMMPS's `dump xyz` writes it, beside a topology."""

from dataclasses import replace

import numpy as np
import pytest

from polyjax import Frame, PolyjaxError, read
from polyjax.io.formats.hoomd_gsd import append_frame


def plain_xyz(positions, title="Atoms. Timestep: 7"):
    return f"{len(positions)}\n{title}\n" + "".join(f"1 {x} {y} {z}\n" for x, y, z in positions)


@pytest.fixture(scope="module")
def topology(sample, saved):
    path = saved("").with_name("system.gsd")
    append_frame(path, replace(sample[0], bonds=sample[0].chains.bonds))
    return path


def shaken(frame):
    whole = frame.chains.unwrapped(frame.positions, frame.box)
    return np.random.default_rng(0).normal(whole + 3, 0.02)


@pytest.mark.parametrize("is_wrapped", [True, False])
def test_it_gets_the_topologys_box(saved, topology, is_wrapped):
    (system,) = read(topology)
    positions = system.box.wrap(shaken(system)) if is_wrapped else shaken(system)
    trajectory = read(saved(plain_xyz(positions)), topology)
    (frame,) = trajectory
    np.testing.assert_array_equal(frame.box.matrix, system.box.matrix)
    assert all(frame.box.periodic) and "constant volume" in trajectory.notes[0]
    assert np.linalg.norm(frame.bond_vectors(frame.bonds), axis=1).max() < 0.7


@pytest.mark.parametrize(("factor", "message"), [(1.015, "do not close"), (10, "other units")])
def test_a_box_that_does_not_fit_is_refused(saved, topology, factor, message):
    (system,) = read(topology)
    with pytest.raises(PolyjaxError, match=message):
        list(read(saved(plain_xyz(factor * system.box.wrap(shaken(system)))), topology))


def test_a_file_that_says_it_is_open_stays_so(saved, topology):
    trajectory = read(saved(plain_xyz(shaken(read(topology)[0]), 'pbc="F F F"')), topology)
    assert not any(trajectory[0].box.periodic) and not trajectory.notes


@pytest.mark.parametrize("factor", [0.98, 1.02])
def test_unwrapped_chains_show_that_the_box_has_changed(saved, topology, factor):
    with pytest.raises(PolyjaxError, match="constant pressure"):
        list(read(saved(plain_xyz(factor * shaken(read(topology)[0]))), topology))


def test_a_solid_that_has_shrunk_shows_it_too(saved, tmp_path):
    cells = np.indices((8, 8, 8)).reshape(3, -1).T + 0.5
    solid = Frame.from_arrays(cells, [8, 8, 8])
    append_frame(tmp_path / "solid", replace(solid, bonds=np.arange(512).reshape(-1, 2)))
    warm = np.random.default_rng(0).normal(cells - 4, 0.02)
    assert len(read(saved(plain_xyz(warm)), tmp_path / "solid")[0]) == 512
    with pytest.raises(PolyjaxError, match="constant pressure"):
        list(read(saved(plain_xyz(0.93 * warm)), tmp_path / "solid"))


def test_soft_bonds_show_a_changed_box_in_their_mean(saved, tmp_path):
    def melt(seed):
        random = np.random.default_rng(seed)
        walks = random.normal(0, 0.5, (300, 20, 3)).cumsum(axis=1) + 12 * random.random((300, 1, 3))
        return walks.reshape(-1, 3) % 12

    bonds = np.arange(6000).reshape(300, 20).repeat(2, 1)[:, 1:-1].reshape(-1, 2)
    append_frame(tmp_path / "soft", Frame.from_arrays(melt(0), [12, 12, 12], bonds))
    assert len(read(saved(plain_xyz(melt(1) - 6)), tmp_path / "soft")[0]) == 6000
    with pytest.raises(PolyjaxError, match="do not close"):
        list(read(saved(plain_xyz(0.98 * (melt(1) - 6))), tmp_path / "soft"))
