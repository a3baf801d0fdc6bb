import numpy as np
import pytest

from polyjax.io.formats.hoomd_gsd import append_frame
from polyjax.md import pva_melt
from polyjax.md.continuing import append_state, read_start

gsd_hoomd = pytest.importorskip("gsd.hoomd")


def test_hoomds_velocities_are_read_only_from_a_frame_that_has_its_own(tmp_path):
    snapshot = gsd_hoomd.Frame()
    snapshot.configuration.box, snapshot.particles.N = [9, 9, 9, 0, 0, 0], 3
    snapshot.particles.position, snapshot.particles.mass = np.eye(3), [4, 4, 4]
    with gsd_hoomd.open(path := tmp_path / "run.gsd", "w") as file:
        for step, speed in enumerate([0.25, 0.5, None]):
            snapshot.configuration.step = 100 * step
            snapshot.particles.velocity = speed and np.full((3, 3), speed)
            file.append(snapshot)
    starts = [read_start(path, index=index) for index in range(3)]
    assert [start.temperature for start in starts] == [0.25, 1.0, None]
    assert (starts[1].momenta == 1).all() and starts[2].momenta is None


def test_a_file_that_began_without_velocities_stays_readable(tmp_path):
    first, second = (pva_melt(5, 20, seed=seed) for seed in range(2))
    append_frame(path := tmp_path / "run.gsd", first)
    append_state(path, second, np.ones((100, 3), np.float32), 0.8)
    assert read_start(path, index=0).momenta is None and read_start(path).temperature is None
