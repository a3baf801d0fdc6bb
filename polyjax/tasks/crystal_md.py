"""experiment=crystal_md: melts along a schedule of temperatures, free or under umbrellas."""

import glob
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polyjax.analysis import crystal
from polyjax.config import CrystalMdSettings
from polyjax.defaults import defaults
from polyjax.errors import PolyjaxError, check_choice, check_range
from polyjax.estimates import NotMeasurable
from polyjax.io import read
from polyjax.io.lammps_table import read_angle_table
from polyjax.io.tables import write_table
from polyjax.io.text import located
from polyjax.md import PVA, Simulation, Umbrellas, crystalline_count, kremer_grest, melt, pva_melt
from polyjax.md.angles import TabulatedAngle
from polyjax.md.checks import check_start
from polyjax.md.continuing import Start
from polyjax.md.forces import ForceField
from polyjax.md.free_energy import FreeEnergy, free_energy
from polyjax.md.recording import Plan
from polyjax.md.schedule import MAX_STEPS, Stage
from polyjax.report.simulation import MOST_SHOWN, write_simulation_report
from polyjax.results.recorder import REPORT
from polyjax.results.workspace import Workspace, run_in, suggest
from polyjax.system.frame import Frame
from polyjax.tasks.simulating import (
    MAX_RUNS,
    TABLE,
    Batch,
    announce_starts,
    in_batches,
    integrator_of,
    one_or_all,
    plan_of,
    read_starts,
    result_files,
    simulate,
    used_settings,
)

NAME = "crystal_md"
PROFILE = "free_energy.csv"

_DEFAULTS = defaults(f"experiment/{NAME}") | defaults("field/kremer_grest")
_COOLING = Stage(*(_DEFAULTS[key] for key in Stage._fields))


class _Run(NamedTuple):
    file: str
    seed: int
    start: Start | None
    centre: float | None


def run(settings: CrystalMdSettings, folder: Path) -> None:
    field = _force_field(settings)
    starts = read_starts(settings, ("n_chains", "chain_length", "density"))
    for path, start in starts.items():
        with located(path):
            check_start(start.frame, field)
    runs = _runs(settings, list(starts.values()))
    _begin(settings, field, runs[:1])  # refuses bad settings before anything is written
    inputs = [*starts, settings.topology, settings.angle_table]
    results = *result_files([each.file for each in runs]), PROFILE
    run_in(
        folder, NAME, settings, inputs, results, partial(_simulate, settings, field, starts, runs)
    )
    frames = (
        Path(glob.escape(str(folder)), "trajectory-*.gsd") if runs[1:] else folder / runs[0].file
    )
    suggest(crystal.NAME, {"data.path": frames, "data.thermo": folder / TABLE})


def _simulate(
    settings: CrystalMdSettings,
    field: ForceField,
    starts: dict[Path, Start],
    runs: list[_Run],
    workspace: Workspace,
) -> dict[str, Any]:
    notes, first = (
        announce_starts(settings, starts, _COOLING),
        _first_frame(settings, field, runs[0]),
    )

    def kind(run: _Run) -> tuple[int, object]:
        return len(run.start.frame if run.start else first), run.start and run.start.temperature

    batches = [
        Batch(
            [each.file for each in batch],
            sum(kind(each)[0] for each in batch),
            _plan(settings, batch[0]),
            partial(_begin, settings, field, batch),
        )
        for batch in in_batches(runs, kind, workspace.checkpoints)
    ]
    plan, profile = batches[0].plan, None
    columns, summary = simulate(batches, settings.dt, workspace)
    if len(runs) == 1:
        del columns["file"]
    write_table(workspace.results / TABLE, columns)
    if settings.umbrella_centres is not None:
        try:
            profile = _profile(settings, runs, columns)
            write_table(workspace.results / PROFILE, profile._asdict())
        except NotMeasurable as reason:
            notes.append(f"The free energy is left out. {reason}")
    summary = workspace.summarise(
        {"answer": _answer(summary, plan), "notes": notes} | summary,
        **used_settings(settings, [batch.plan for batch in batches]),
        n_chains=len(first.chains),
        chain_length=one_or_all(first.chains.lengths.tolist()),
        equilibration_steps=plan.equilibration_steps,
    )
    last = {each.file: read(workspace.results / each.file)[-1] for each in runs[:MOST_SHOWN]}
    write_simulation_report(workspace.results / REPORT, summary, columns, last, profile)
    return summary


def _runs(settings: CrystalMdSettings, starts: list[Start]) -> list[_Run]:
    """Every start under every umbrella, as often as there are replicas."""
    given = settings.umbrella_centres
    centres = given if isinstance(given, list) else [given]
    if given is not None and not (centres and all(type(each) in (int, float) for each in centres)):
        raise PolyjaxError(f"umbrella_centres is {given}.", "Give counts such as [100,150,200].")
    check_range("replicas", settings.replicas, 1, MAX_RUNS // len(centres) // max(len(starts), 1))
    if given is not None and len(starts) > 1:
        raise PolyjaxError(f"start names {len(starts)} files.", "Umbrellas need one system.")
    cases = list(product([*starts] if starts else [None], centres, range(settings.replicas)))
    return [
        _Run(
            "trajectory" + f"-{number + 1}" * (len(cases) > 1) + ".gsd",
            settings.seed + number * 2**31,  # so that no other seed gives this run
            start,
            centre,
        )
        for number, (start, centre, _) in enumerate(cases)
    ]


def _plan(settings: CrystalMdSettings, run: _Run) -> Plan:
    equilibration = settings.equilibration_steps
    if equilibration is None:
        equilibration = 0 if run.start else _DEFAULTS["equilibration_steps"]
    check_range("equilibration_steps", equilibration, 0, MAX_STEPS)
    return plan_of(settings, _COOLING, run.start, equilibration)


def _begin(
    settings: CrystalMdSettings, field: ForceField, runs: list[_Run]
) -> tuple[Simulation, Callable[[], None]]:
    frames = [_first_frame(settings, field, each) for each in runs]
    # Runs from one start would all be the same one without new momenta.
    keeps_momenta = settings.replicas == 1
    simulation = Simulation(
        frames,
        field,
        integrator_of(settings),
        _plan(settings, runs[0]).schedule.temperature(0),
        [each.seed for each in runs],
        settings.dt,
        [each.start.momenta if each.start and keeps_momenta else None for each in runs],
        None
        if settings.umbrella_centres is None
        else _umbrellas(settings, runs, crystalline_count(frames[0], chord=1)),
    )
    return simulation, (lambda: None) if runs[0].start else simulation.push_off


def _first_frame(settings: CrystalMdSettings, field: ForceField, run: _Run) -> Frame:
    if run.start is not None:
        return run.start.frame
    n_chains, length, density = (
        _DEFAULTS[key] if getattr(settings, key) is None else getattr(settings, key)
        for key in ("n_chains", "chain_length", "density")
    )
    temperature = _plan(settings, run).schedule.temperature(0)
    if settings.field == "pva":
        return pva_melt(n_chains, length, temperature, run.seed, field)
    return melt(field, n_chains, length, density, temperature, run.seed)


def _umbrellas(settings: CrystalMdSettings, runs: list[_Run], coordinate: Any) -> Umbrellas:
    return Umbrellas(
        coordinate, np.array([each.centre for each in runs]), settings.umbrella_stiffness
    )


def _profile(
    settings: CrystalMdSettings, runs: list[_Run], columns: dict[str, np.ndarray]
) -> FreeEnergy:
    if np.ptp(columns["T_set"]):
        raise NotMeasurable("The temperature is not constant: give T_start alone.")
    values = columns["coordinate"].reshape(len(runs), -1).T
    return free_energy(values, _umbrellas(settings, runs, np.sum), float(columns["T_set"][0]))


def _force_field(settings: CrystalMdSettings) -> ForceField:
    check_choice("field", settings.field, ("pva", "kremer_grest"))
    if settings.field == "kremer_grest":
        return kremer_grest(settings.bending)
    if settings.angle_table is None:
        if settings.angle_keyword is not None:
            raise PolyjaxError("angle_keyword is given without a table.", "Add angle_table=FILE.")
        return PVA
    rows = read_angle_table(Path(settings.angle_table), settings.angle_keyword)
    return replace(PVA, angle=TabulatedAngle.from_rows(rows))


def _answer(summary: dict[str, Any], plan: Plan) -> str:
    first, last = (plan.schedule.temperature(step) for step in (0, plan.schedule.steps))
    course = f"at T = {first:g}" if first == last else f"from T = {first:g} to {last:g}"
    runs = f" in {summary['runs']:,} runs" * (summary["runs"] > 1)
    return (
        f"{summary['beads']:,} beads{runs} ran for {plan.schedule.steps:,} steps {course}, and end "
        f"at a density of {summary['final']['density']:.4g}."
    )
