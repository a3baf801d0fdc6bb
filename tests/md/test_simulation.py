from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from polyjax import Frame, PolyjaxError
from polyjax.md import (
    COPOLYMER,
    PVA,
    Langevin,
    NoseHoover,
    Schedule,
    Simulation,
    copolymer_solution,
    pva_melt,
    with_sequence,
)
from polyjax.md.engine import Chunk, Thermo
from polyjax.md.integrators import StepConditions, chain_half_step
from polyjax.md.pair_list import NeighborCapacity

DIBLOCK = "B" * 8 + "A" * 12
HOLD = Schedule.of((0.5, 10**6))


def samples(simulation, schedule, steps):
    return Thermo(*np.array([simulation.run(schedule, step) for step in steps])[..., 0].T)


def longest_bond(frame):
    return np.linalg.norm(np.diff(frame.positions[frame.bonds], axis=1), axis=2).max()


@pytest.fixture(scope="module")
def melt():
    simulation = Simulation([pva_melt(30, 100, 0.85)], PVA, NoseHoover(), 0.85, [0])
    simulation.push_off()
    thermo = samples(simulation, Schedule.of((0.85, 15_000)), range(7000, 15_000, 50))
    return simulation.frames()[0], thermo


@pytest.fixture(scope="module")
def solution():
    """As many chains as LAMMPS had: with 60, the energies of two seeds differ by 5%."""
    simulation = Simulation([copolymer_solution(DIBLOCK, 200)], COPOLYMER, Langevin(), 0.5, [0])
    simulation.push_off()
    thermo = samples(simulation, HOLD, [0, 2000, 4000, *range(8000, 14_001, 50)])
    return simulation.frames()[0], thermo


def test_a_built_melt_settles_at_lammps_values(melt):
    _, thermo = melt
    assert thermo.T.mean() == pytest.approx(0.85, rel=0.005)
    assert thermo.pressure.mean() == pytest.approx(8, rel=0.01)
    assert thermo.density.mean() == pytest.approx(2.1558, rel=0.005)
    assert thermo.E_pair.mean() == pytest.approx(0.3763, rel=0.03)
    assert thermo.E_bond.mean() == pytest.approx(0.4579, rel=0.03)
    assert thermo.E_angle.mean() == pytest.approx(1.9585, rel=0.03)


def test_pushing_off_leaves_no_bond_stretched_across_another(melt, solution):
    assert longest_bond(melt[0]) < 0.62
    assert longest_bond(solution[0]) < 1.15


def test_the_copolymer_holds_its_temperature_and_follows_lammps(solution):
    _, thermo = solution
    assert thermo.E_pair[0] > -0.6  # nothing has aggregated before step 0
    assert thermo.T[3:].mean() == pytest.approx(0.505, rel=0.02)  # it is still releasing heat
    assert thermo.E_bond[3:].mean() == pytest.approx(19.445, abs=0.01)
    assert thermo.E_pair[[1, 2, -1]] == pytest.approx([-1.88, -2.18, -2.46], rel=0.07)


@pytest.mark.parametrize(("name", "field"), [("melt", PVA), ("solution", COPOLYMER)])
def test_energy_and_momentum_are_conserved_without_a_thermostat(request, name, field):
    frame, _ = request.getfixturevalue(name)
    simulation = Simulation([frame], field, Langevin(friction=0), 0.8, [1], dt=0.002)
    thermo = samples(simulation, HOLD, range(0, 2001, 100))
    assert np.ptp(thermo.E_pair + thermo.E_bond + thermo.E_angle + 1.5 * thermo.T) < 3e-3
    assert np.abs(simulation.states.momenta.mean(axis=2)).max() < 1e-5
    assert np.abs(simulation.frames()[0].positions - frame.positions).mean() > 0.1


def test_a_run_depends_neither_on_capacity_nor_on_chunks_nor_on_its_batch(solution):
    frame, _ = solution
    alone = Simulation([frame], COPOLYMER, Langevin(), 0.5, [7])
    alone.run(HOLD, 300)

    stickier = with_sequence(frame, "BB" + "A" * 18)
    cramped = Simulation([stickier, frame], COPOLYMER, Langevin(), 0.5, [8, 7])
    core, sticky = cramped.capacities
    cramped.capacities = too_small = core, NeighborCapacity(sticky.grid, 32, 2000, 1)
    for step in (1, 130, 300):
        cramped.run(HOLD, step)
    assert cramped.capacities != too_small
    np.testing.assert_array_equal(cramped.frames()[1].positions, alone.frames()[0].positions)


@pytest.mark.parametrize(
    ("name", "field", "integrator"),
    [("melt", PVA, NoseHoover()), ("solution", COPOLYMER, Langevin())],
)
def test_a_gpus_fixed_interval_skips_no_step_and_resumes_exactly(
    request, monkeypatch, name, field, integrator
):
    """An interval far too long for the skin, so that most of its steps must take no time."""
    frame, _ = request.getfixturevalue(name)
    ramp = Schedule.of((0.8, 0.6, 40))
    checked, whole, resumed = (Simulation([frame], field, integrator, 0.8, [3]) for _ in range(3))
    expected = checked.run(ramp)
    monkeypatch.setattr(Simulation, "_interval", lambda *_: 16)
    whole.run(ramp, 17)
    resumed.restore(17, whole.checkpoint())
    whole.restore(0, Simulation([frame], field, integrator, 0.8, [3]).checkpoint())
    np.testing.assert_array_equal(resumed.run(ramp), found := whole.run(ramp))
    jax.tree.map(np.testing.assert_array_equal, resumed.checkpoint(), whole.checkpoint())
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    np.testing.assert_allclose(
        whole.frames()[0].positions, checked.frames()[0].positions, atol=2e-3
    )


def test_another_friction_acts_and_compiles_nothing(solution, compilations):
    first, other = (Simulation([solution[0]], COPOLYMER, Langevin(f), 0.8, [3]) for f in (0.1, 2))
    first.run(HOLD, 5)
    with compilations() as names:
        other.run(HOLD, 5)
    assert not names and not np.array_equal(first.momenta(), other.momenta())


def test_a_gpus_interval_shortens_with_the_time_step_and_the_heat(monkeypatch):
    frame = pva_melt(30, 100)
    short, long = (Simulation([frame], PVA, Langevin(), 0.9, [0], dt) for dt in (0.002, 0.01))
    cold, hot = (Chunk(10, 0.01, temperature, 0.0, 0, 0.0) for temperature in (0.2, 0.9))
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert short._interval(hot) > long._interval(cold) > long._interval(hot) == 6


def test_the_thermostat_chain_is_jax_mds():
    from jax_md.simulate import nose_hoover_chain

    momenta, twice_kinetic = jnp.array([40.0, -0.7, 1.3]), jnp.float32(310)
    theirs = nose_hoover_chain(0.05, 3, 1, 1, 0.5)
    chain = theirs.initialize(297, twice_kinetic / 2, 0.9).set(momentum=momenta)
    expected, chain = theirs.half_step(1.0, chain, 0.9)
    factor, links = chain_half_step(momenta, twice_kinetic, 297, 0.5, StepConditions(0.05, 0.9))
    np.testing.assert_allclose([factor, *links], [expected, *chain.momentum], rtol=1e-5)


def test_a_wrapped_start_is_made_whole(solution):
    frame, _ = solution
    wrapped = replace(frame, positions=frame.box.wrap(frame.positions))
    (start,) = Simulation([wrapped], COPOLYMER, Langevin(), 0.5, [0]).frames()
    assert longest_bond(start) < 1.3


def test_a_shrinking_box_gets_new_columns(melt):
    frame, _ = melt
    squeezed = Simulation([frame], PVA, NoseHoover(pressure=25), 0.85, [0])
    grid = (8, 8, 32)
    squeezed.capacities = (squeezed.capacities[0]._replace(grid=grid),)
    assert squeezed.run(Schedule.of((0.85, 600))).density[0] > 2.3
    assert squeezed.capacities[0].grid < grid


def test_a_time_step_that_breaks_bonds_stops_at_its_step(solution):
    simulation = Simulation([solution[0]], COPOLYMER, Langevin(), 0.5, [0], dt=0.06)
    with pytest.raises(
        PolyjaxError, match=r"blew up at step 14,0\d\d: .*\ndt=0.06 is probably too long"
    ):
        simulation.run(HOLD, 1000)
    assert simulation.step == 0 and np.isfinite(simulation.frames()[0].positions).all()


def test_starts_that_are_not_of_the_model_are_refused():
    melt = pva_melt(5, 20)
    refusals = {
        "too small for the cutoff of 3": (copolymer_solution("AABB", 5), COPOLYMER),
        "this model's are 0.5": (copolymer_solution("AABB", 50), PVA),
        "Bead 1 is unbonded": (Frame.from_arrays(melt.positions, melt.box, melt.bonds[1:]), PVA),
        "not A and B": (replace(copolymer_solution("AABB", 50), types=None), COPOLYMER),
    }
    for message, (frame, field) in refusals.items():
        with pytest.raises(PolyjaxError, match=message):
            Simulation([frame], field, Langevin(), 0.5, [0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"strongest": 256}, "Give strongest=1024"),
        ({"strongest": 1500}, "a power of two"),
        ({"closest": 0.3}, "or raise closest"),
        ({"closest": 0.0}, "not finite"),
        ({"law": lambda r2: (r2 * 0 + 1000, r2 * 0), "cutoff": 5.0}, "Give strongest="),
    ],
)
def test_a_pair_term_that_would_overflow_its_sum_is_refused(change, message):
    field = replace(PVA, pairs=(PVA.pairs[0]._replace(**change),))
    with pytest.raises(PolyjaxError, match=message):
        Simulation([pva_melt(30, 100)], field, Langevin(), 0.5, [0])


def test_ramps_and_holds_follow_each_other():
    schedule = Schedule.of((0.9, 100), (0.9, 0.7, 200), (0.6, 50))
    assert [schedule.temperature(step) for step in (-5, 0, 100, 200, 300, 301, 350)] == [
        0.9,
        0.9,
        0.9,
        0.8,
        0.7,
        0.6,
        0.6,
    ]
    for stage in ((0.9,), (0.9, "long"), (-1, 10), (0.9, 0)):
        with pytest.raises(PolyjaxError):
            Schedule.of(stage)
