"""Users' own energies, biases, and the export to LAMMPS."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from polyjax import Frame, PolyjaxError, md, read
from polyjax.io.formats.lammps_log import log_runs
from polyjax.md import ForceField, Langevin, Schedule, Simulation, Umbrellas

DATA = Path(__file__).parents[1] / "data"
LAMMPS = shutil.which("lmp") or shutil.which("lmp_serial")
HOLD = Schedule.of((1.0, 10**6))


def spring(r):
    return 200 * (r - 1) ** 2


@pytest.fixture(scope="module")
def melt():
    """The state that LAMMPS was given, to make kremer_grest.json and its forces."""
    return read(DATA / "kremer_grest.data.gz")[0]


def test_kremer_grest_has_the_energies_pressure_and_forces_of_lammps(melt):
    expected, at_rest = json.loads((DATA / "kremer_grest.json").read_text()), [np.zeros((1000, 3))]
    still = Simulation([melt], md.kremer_grest(1.5), Langevin(0), 1.0, [0], 1e-5, at_rest)
    thermo = still.run(HOLD, 1)
    for name, value in expected["start"].items():
        assert getattr(thermo, name) == pytest.approx(value, rel=2e-4)
    np.testing.assert_allclose(still.momenta()[0, :100] / 1e-5, expected["forces"], atol=0.03)


def test_kremer_grest_has_the_pressure_and_chain_size_of_lammps(melt):
    expected = json.loads((DATA / "kremer_grest.json").read_text())["means"]
    simulation, found = Simulation([melt], md.kremer_grest(1.5), Langevin(), 1.0, [0]), []
    for step in range(2000, 42_001, 200):
        pressure = simulation.run(HOLD, step).pressure[0]
        found.append(
            [pressure, simulation.frames()[0].positions.reshape(100, 10, 3).var(1).sum(1).mean()]
        )
    assert np.mean(found, axis=0) == pytest.approx(
        [expected["pressure"], expected["Rg2"]], rel=0.015
    )


def test_a_bond_without_a_core_keeps_its_pair_energy():
    def fene(r):
        return -33.75 * jnp.log(1 - (r / 1.5) ** 2)

    field = ForceField.from_energies(lambda r: 4 * (r**-12 - r**-6) + 1, 2 ** (1 / 6), fene)
    assert field.excluded_bonds == 0 and field.longest_bond == pytest.approx(1.5, abs=0.01)
    assert field.bond_length == pytest.approx(md.kremer_grest().bond_length, abs=1e-3)


@pytest.mark.parametrize(
    ("energies", "message"),
    [
        ({"pair": lambda r: jnp.log(r - 1), "cutoff": 2.0}, "pair energy is -inf at r = 1"),
        ({"pair": lambda r: 1.0 if r < 1 else 0.0, "cutoff": 2.0}, "jnp.where"),
        ({"pair": lambda r: jnp.stack([r, r]), "cutoff": 2.0}, "one number to one"),
        ({"pair": jnp.exp}, "pair and cutoff"),
        ({"angle": jnp.log}, "not finite"),
        ({"bond": None}, "no bond energy"),
    ],
)
def test_unusable_energies_are_named(energies, message):
    with pytest.raises(PolyjaxError, match=message):
        ForceField.from_energies(**{"bond": spring} | energies)


@pytest.fixture(scope="module")
def windows():
    """Dimers that feel only their bonds. The free energy of a bond's length is U - 2 T ln r."""

    def well(r):
        return 300 * ((r - 1.2) ** 2 - 0.09) ** 2

    field = ForceField.from_energies(bond=well)
    centres = np.linspace(0.8, 1.6, 9)
    umbrellas = Umbrellas(lambda x: jnp.linalg.norm(x[1] - x[0]), centres, stiffness=150)
    starts = [md.melt(field, 2, 2, density=0.01)] * len(centres)
    return (
        well,
        umbrellas,
        lambda: Simulation(starts, field, Langevin(3), 1.0, range(9), bias=umbrellas),
    )


def test_umbrellas_give_a_profile_that_is_known_exactly(windows):
    well, umbrellas, begin = windows
    simulation, values = begin(), []
    for step in range(50, 40_001, 50):
        simulation.run(HOLD, step)
        values.append(simulation.coordinates())
    r, found, error = md.free_energy(values, umbrellas, 1.0, bins=24)
    is_good = error < 0.25
    misfit = (found - well(r) + 2 * np.log(r))[is_good]
    assert is_good.sum() > 17 and np.ptp(found[is_good]) > 2
    assert np.abs(misfit - np.median(misfit)).max() < 0.35
    assert jnp.zeros(1).dtype == np.float32  # pymbar has left JAX as it was
    with pytest.raises(PolyjaxError, match="do not overlap"):
        md.free_energy(np.array(values)[:, ::8], Umbrellas(np.sum, [0.8, 1.6], 150), 1.0)


def test_a_biased_run_resumes_exactly_and_shows_the_bias_its_own_frames(windows):
    whole, resumed = windows[2](), windows[2]()
    whole.run(HOLD, 30)
    resumed.restore(30, whole.checkpoint())
    for each in (whole, resumed):
        each.run(HOLD, 70)
    assert np.array_equal(whole.momenta(), resumed.momenta())
    lengths = [np.linalg.norm(np.subtract(*each.positions[:2])) for each in whole.frames()]
    assert whole.coordinates() == pytest.approx(lengths, rel=1e-5)


def test_a_plain_bias_pulls_in_the_starts_coordinates_and_nan_stops_the_run():
    def trap(x):
        return 5 * ((x - 3) ** 2).sum() + jnp.where((x[0] - 3) @ (x[0] - 3) < 0.04, jnp.nan, 0)

    field = ForceField.from_energies(bond=spring)
    simulation = Simulation([md.melt(field, 2, 2, 0.01)], field, Langevin(3), 1.0, [0], bias=trap)
    with pytest.raises(PolyjaxError, match=r"(?s)blew up at step [\d,]+: .*bias"):
        for step in range(200, 10**5, 200):
            simulation.run(HOLD, step)
    assert np.abs(simulation.frames()[0].positions - 3).max() < 2 and simulation.step > 0
    with pytest.raises(PolyjaxError, match="to one number"):
        Simulation(simulation.frames(), field, Langevin(), 1.0, [0], bias=lambda x: x)


@pytest.mark.parametrize("term", ["bond", "angle"])
def test_an_energy_that_is_nan_for_a_moment_stops_the_run_though_its_slope_is_finite(term):
    holes = {
        "bond": lambda r: spring(r) + jnp.where(r < 0.88, jnp.nan, 0),
        "angle": lambda cosine: jnp.where(cosine > 0.95, jnp.nan, 0) - cosine,
    }
    field = ForceField.from_energies(**{"bond": spring, term: holes[term]})
    bent = Frame.from_arrays([[0, 0, 0], [1, 0, 0], [1, 1, 0]], [9] * 3, [[0, 1], [1, 2]])
    with pytest.raises(PolyjaxError, match=r"(?s)blew up at step [\d,]{1,5}: .*NaN"):
        Simulation([bent], field, Langevin(3), 1.0, [0]).run(HOLD, 50_000)


def test_a_continuation_with_the_same_seeds_has_fresh_noise(windows):
    before = windows[2]()
    first = before.checkpoint()
    before.run(HOLD, 30)
    after = Simulation(before.frames(), before.field, before.integrator, 1.0, range(9))
    for name in ("key", "momenta"):
        assert (after.checkpoint()[name] != first[name]).all()
    assert after.frames()[0].time == 0.3


def test_the_count_sees_a_box_that_has_breathed_in_its_own(sample):
    frame, grown = sample[-1], 1.02
    box = replace(frame.box, matrix=grown * frame.box.matrix, origin=grown * frame.box.origin)
    later = replace(frame, positions=grown * frame.positions, box=box)
    bias = Umbrellas(md.crystalline_count(frame, chord=1), [0, 0], 1)
    np.testing.assert_array_equal(*(each.matrix for each in bias.inputs([frame, later])))


@pytest.mark.parametrize("model", ["pva", "copolymer", "kremer_grest"])
def test_an_export_holds_the_state_and_lammps_finds_the_same_energy(
    model, sample, runs, melt, tmp_path
):
    frame, field, integrator = {
        "pva": (sample[-1], md.PVA, md.NoseHoover()),
        "copolymer": (runs[13], md.COPOLYMER, Langevin()),
        "kremer_grest": (melt, md.kremer_grest(1.5), Langevin()),
    }[model]
    simulation = Simulation([frame], field, integrator, 0.7, [0])
    md.write_lammps(simulation, 0.7, tmp_path)
    written = read(tmp_path / "run-1.data")[0]
    np.testing.assert_allclose(
        *(f.bond_vectors(frame.chains.bonds) for f in (frame, written)), atol=1e-4
    )
    if LAMMPS is None:
        pytest.skip("needs LAMMPS, as lmp or lmp_serial")
    command = [LAMMPS, "-in", "in.lammps", "-var", "steps", "500"]
    output = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    first, last = next(log_runs(tmp_path, output.splitlines(True))).values[:2]
    thermo = simulation.run(HOLD, 0)
    assert first[2:] == pytest.approx(np.ravel(thermo[1:]), rel=1e-3, abs=1e-3)
    assert last[1] == pytest.approx(0.7, rel=0.3) and "WARNING" not in output
    assert read(tmp_path / "run-1.data.lammpstrj").steps[0] == frame.step
    assert read(tmp_path / "run-1.data.next.data")[0].step == frame.step + 500
