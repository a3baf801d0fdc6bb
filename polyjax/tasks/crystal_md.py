"""experiment=crystal_md: a CG-PVA melt along a schedule of temperatures."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from polyjax.analysis import crystal
from polyjax.config import CrystalMdSettings
from polyjax.defaults import defaults
from polyjax.errors import PolyjaxError, check_range
from polyjax.io import read
from polyjax.io.lammps_table import read_angle_table
from polyjax.io.tables import write_table
from polyjax.io.text import located
from polyjax.md import PVA, Simulation, pva_melt
from polyjax.md.angles import TabulatedAngle
from polyjax.md.checks import check_start
from polyjax.md.continuing import Start
from polyjax.md.forces import ForceField
from polyjax.md.recording import Plan
from polyjax.md.schedule import MAX_STEPS, Stage
from polyjax.report.simulation import write_simulation_report
from polyjax.results.recorder import REPORT
from polyjax.results.workspace import Workspace, run_in, suggest
from polyjax.tasks.simulating import (
    TABLE,
    Batch,
    announce_starts,
    integrator_of,
    one_or_all,
    plan_of,
    read_starts,
    simulate,
    used_settings,
)

NAME = "crystal_md"
TRAJECTORY = "trajectory.gsd"

_DEFAULTS = defaults(f"experiment/{NAME}")
_COOLING = Stage(*(_DEFAULTS[key] for key in Stage._fields))


def run(settings: CrystalMdSettings, folder: Path) -> None:
    field = _force_field(settings)
    starts = read_starts(settings, ("n_chains", "chain_length"))
    if len(starts) > 1:
        raise PolyjaxError(f"start names {len(starts)} files.", "Give one, or sweep with -m.")
    equilibration = settings.equilibration_steps
    if equilibration is None:
        equilibration = 0 if starts else _DEFAULTS["equilibration_steps"]
    check_range("equilibration_steps", equilibration, 0, MAX_STEPS)
    start = next(iter(starts.values()), None)
    plan = plan_of(settings, _COOLING, start, equilibration)
    temperature = plan.schedule.temperature(0)

    if start is None:
        n_chains = _DEFAULTS["n_chains"] if settings.n_chains is None else settings.n_chains
        length = (
            _DEFAULTS["chain_length"] if settings.chain_length is None else settings.chain_length
        )
        start = Start(pva_melt(n_chains, length, temperature, settings.seed, field))
    else:
        with located(*starts):
            check_start(start.frame, field)
    frame, integrator = start.frame, integrator_of(settings)
    simulation = Simulation(
        [frame], field, integrator, temperature, [settings.seed], settings.dt, [start.momenta]
    )
    prepare = (lambda: None) if starts else simulation.push_off

    def work(workspace: Workspace) -> dict[str, Any]:
        notes = announce_starts(settings, starts, _COOLING)
        batch = Batch([TRAJECTORY], len(frame), plan, lambda: (simulation, prepare))
        columns, summary = simulate([batch], settings.dt, workspace)
        del columns["file"]
        write_table(workspace.results / TABLE, columns)
        summary = workspace.summarise(
            {"answer": _answer(summary, plan), "notes": notes} | summary,
            **used_settings(settings, [plan]),
            n_chains=len(frame.chains),
            chain_length=one_or_all(frame.chains.lengths.tolist()),
            equilibration_steps=equilibration,
        )
        last = {TRAJECTORY: read(workspace.results / TRAJECTORY)[-1]}
        write_simulation_report(workspace.results / REPORT, summary, columns, last)
        return summary

    inputs = [*starts, settings.topology, settings.angle_table]
    run_in(folder, NAME, settings, inputs, (TRAJECTORY, TABLE, REPORT), work)
    suggest(crystal.NAME, {"data.path": folder / TRAJECTORY, "data.thermo": folder / TABLE})


def _force_field(settings: CrystalMdSettings) -> ForceField:
    if settings.angle_table is None:
        if settings.angle_keyword is not None:
            raise PolyjaxError("angle_keyword is given without a table.", "Add angle_table=FILE.")
        return PVA
    rows = read_angle_table(Path(settings.angle_table), settings.angle_keyword)
    return replace(PVA, angle=TabulatedAngle.from_rows(rows))


def _answer(summary: dict[str, Any], plan: Plan) -> str:
    first, last = (plan.schedule.temperature(step) for step in (0, plan.schedule.steps))
    course = f"at T = {first:g}" if first == last else f"from T = {first:g} to {last:g}"
    return (
        f"{summary['beads']:,} beads ran for {plan.schedule.steps:,} steps {course}, and end at a "
        f"density of {summary['final']['density']:.4g}."
    )
