"""experiment=crystal_md: melts along a schedule of temperatures, free or under umbrellas."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polyjax.analysis import crystal
from polyjax.cli.dynamics import (
    Dynamics,
    check_used,
    dynamics_of,
    given,
    identity_of,
    one_or_all,
    used_dynamics,
)
from polyjax.cli.simulating import (
    MAX_RUNS,
    TABLE,
    Batch,
    as_input,
    in_batches,
    plan_of,
    result_files,
    simulate,
    used_settings,
)
from polyjax.cli.starting import COPOLYMER_FIELD, Starts, announce_starts, read_starts
from polyjax.config import CrystalMdSettings
from polyjax.defaults import defaults_of_all_choices
from polyjax.errors import PolyjaxError, check_choice, check_range
from polyjax.estimates import NotMeasurable
from polyjax.io import read
from polyjax.io.tables import write_table
from polyjax.io.text import located
from polyjax.md import PVA, Simulation, Umbrellas, crystalline_count, kremer_grest, melt, pva_melt
from polyjax.md.bias import count_radius
from polyjax.md.continuing import Start
from polyjax.md.fields import TabulatedAngle
from polyjax.md.force_field import ForceField
from polyjax.md.free_energy import FreeEnergy, free_energy
from polyjax.md.recording import Plan
from polyjax.md.schedule import MAX_STEPS, Stage
from polyjax.md.starts import check_start
from polyjax.report.simulation import MOST_SHOWN, write_simulation_report
from polyjax.store.folder import REPORT
from polyjax.store.workspace import Workspace, run_in, suggest
from polyjax.system.frame import Frame

NAME = "crystal_md"
PROFILE = "free_energy.csv"

_DEFAULTS = defaults_of_all_choices(f"experiment/{NAME}")
_COOLING = Stage(*(_DEFAULTS[key] for key in Stage._fields))


class _Run(NamedTuple):
    file: str
    seed: int
    start: Start | None
    dynamics: Dynamics


def run(settings: CrystalMdSettings, folder: Path) -> None:
    starts = read_starts(settings, ("n_chains", "chain_length", "density"), _DEFAULTS)
    for path, (start, own, _) in starts.items():
        with located(path):
            check_start(start.frame, _force_field(own))
    runs = _runs(settings, starts)
    dynamics, files = [each.dynamics for each in runs], [each.file for each in runs]
    check_used(settings, dynamics)
    for example in {each.dynamics.shared: each for each in runs}.values():
        _begin(settings, [example])  # refuses bad settings before anything is written
    command, content = identity_of(
        settings, [s.start for s in starts.values()], dynamics, _DEFAULTS
    )
    run_in(
        folder,
        NAME,
        replace(command, density=_density(settings, runs[0])),
        [*starts, settings.topology, given(settings).get("angle_table")],
        [*result_files(files, bool(starts)), PROFILE],
        partial(_simulate, settings, starts, runs),
        content=content,
    )
    frames = as_input(folder, files, "trajectory-*.gsd")
    suggest(crystal.NAME, frames | {"data.thermo": folder / TABLE})


def _simulate(
    settings: CrystalMdSettings, starts: Starts, runs: list[_Run], workspace: Workspace
) -> dict[str, Any]:
    notes, first = announce_starts(settings, starts, _COOLING), _first_frame(settings, runs[0])

    def kind(run: _Run) -> tuple[int, object]:
        frame, is_free = (
            run.start.frame if run.start else first,
            run.dynamics.umbrella_centre is None,
        )
        chains = None if is_free else frame.chains.bonds.tobytes()  # the batch has one coordinate
        return len(frame), (run.start and run.start.temperature, run.dynamics.shared, chains)

    batches = [
        Batch(
            {each.file: each.dynamics for each in batch},
            sum(kind(each)[0] for each in batch),
            _plan(settings, batch[0]),
            partial(_begin, settings, batch),
        )
        for batch in in_batches(runs, kind, workspace.checkpoints)
    ]
    plans, profile = [batch.plan for batch in batches], None
    columns, summary = simulate(batches, workspace)
    if len(runs) == 1:
        del columns["file"]
    write_table(workspace.results / TABLE, columns)
    if "coordinate" in columns:
        try:
            if len(set(map(kind, runs))) > 1:
                raise NotMeasurable("The runs differ in more than the centres of their umbrellas.")
            profile = _profile(runs, columns)
            write_table(workspace.results / PROFILE, profile._asdict())
        except NotMeasurable as reason:
            notes.append(f"The free energy is left out. {reason}")
    frames = [each.start.frame for each in starts.values()] or [first]
    centres = one_or_all(each.dynamics.umbrella_centre for each in runs)
    summary = workspace.summarise(
        {"answer": _answer(summary, plans), "notes": notes} | summary,
        **used_settings(settings, plans),
        **used_dynamics(settings, [each.dynamics for each in runs]),
        umbrella_centres=given(settings).get("umbrella_centres", centres),
        n_chains=one_or_all(len(frame.chains) for frame in frames),
        chain_length=one_or_all(n for frame in frames for n in frame.chains.lengths.tolist()),
        equilibration_steps=plans[0].equilibration_steps,
    )
    last = {each.file: read(workspace.results / each.file)[-1] for each in runs[:MOST_SHOWN]}
    write_simulation_report(workspace.results / REPORT, summary, columns, last, profile)
    return summary


def _runs(settings: CrystalMdSettings, starts: Starts) -> list[_Run]:
    """Every start under every umbrella, as often as there are replicas."""
    systems: list[tuple[Start | None, Dynamics]] = [each[:2] for each in starts.values()]
    systems = systems or [(None, dynamics_of(settings, None, _DEFAULTS))]
    if "umbrella_centres" in given(settings):
        centres = _centres(settings.umbrella_centres, len(starts))
        systems = [
            (start, own._replace(umbrella_centre=centre))
            for (start, own), centre in product(systems, centres)
        ]
    check_range("replicas", settings.replicas, 1, MAX_RUNS // len(systems))
    cases = list(product(systems, range(settings.replicas)))
    runs = [
        _Run(
            "trajectory" + f"-{number + 1}" * (len(cases) > 1) + ".gsd",
            # So that no other seed gives this run, and no other start its noise.
            own.seed
            + number * 2**31
            + (zlib.crc32(start.frame.positions.tobytes()) << 64 if start else 0),
            start,
            own if own.umbrella_centre is not None else own._replace(umbrella_radius=None),
        )
        for number, ((start, own), _) in enumerate(cases)
    ]
    return _with_radii(settings, runs)


def _centres(given: object, n_starts: int) -> list[Any]:
    centres = given if isinstance(given, list) else [given]
    if given is not None and not (centres and all(type(each) in (int, float) for each in centres)):
        raise PolyjaxError(f"umbrella_centres is {given}.", "Give counts such as [100,150,200].")
    if given is not None and n_starts > 1:
        raise PolyjaxError(f"start names {n_starts} files.", "Umbrellas need one system.")
    return centres


def _with_radii(settings: CrystalMdSettings, runs: list[_Run]) -> list[_Run]:
    """New windows of one system all count within the radius of the first, as its box changes."""
    radii: dict[object, float] = {}

    def completed(run: _Run) -> _Run:
        if run.dynamics.umbrella_centre is None or run.dynamics.umbrella_radius is not None:
            return run
        if (system := (run.dynamics.shared, run.start and len(run.start.frame))) not in radii:
            frame = _first_frame(settings, run)
            radii[system] = count_radius(frame) / float(frame.box.upright[0, 0])
        return run._replace(dynamics=run.dynamics._replace(umbrella_radius=radii[system]))

    return list(map(completed, runs))


def _plan(settings: CrystalMdSettings, run: _Run) -> Plan:
    equilibration = settings.equilibration_steps
    if equilibration is None:
        equilibration = 0 if run.start else _DEFAULTS["equilibration_steps"]
    check_range("equilibration_steps", equilibration, 0, MAX_STEPS)
    return plan_of(settings, _COOLING, run.start, equilibration)


def _begin(settings: CrystalMdSettings, runs: list[_Run]) -> tuple[Simulation, Callable[[], None]]:
    frames, dynamics = [_first_frame(settings, each) for each in runs], runs[0].dynamics
    umbrellas = None
    if dynamics.umbrella_radius is not None:
        radius = dynamics.umbrella_radius * float(frames[0].box.upright[0, 0])
        umbrellas = _umbrellas(runs, crystalline_count(frames[0], radius, chord=1))
    simulation = Simulation(
        frames,
        _force_field(dynamics),
        dynamics.make_integrator(),
        _plan(settings, runs[0]).schedule.temperature(0),
        [each.seed for each in runs],
        dynamics.dt,
        [each.start and each.start.momenta for each in runs],
        umbrellas,
        [each.start and each.start.thermostat for each in runs],
    )
    return simulation, (lambda: None) if runs[0].start else simulation.push_off


def _first_frame(settings: CrystalMdSettings, run: _Run) -> Frame:
    if run.start is not None:
        return run.start.frame
    n_chains, length = ((_DEFAULTS | given(settings))[key] for key in ("n_chains", "chain_length"))
    field, temperature = _force_field(run.dynamics), _plan(settings, run).schedule.temperature(0)
    if (density := _density(settings, run)) is None:
        return pva_melt(n_chains, length, temperature, run.seed, field)
    return melt(field, n_chains, length, density, temperature, run.seed)


def _density(settings: CrystalMdSettings, run: _Run) -> float | None:
    """Of a random start of bead-spring chains. That of PVA follows from the temperature."""
    if run.start is None and run.dynamics.field == "kremer_grest":
        return (_DEFAULTS | given(settings))["density"]
    if settings.density is not None:
        raise PolyjaxError(
            "density belongs to another integrator or field than pva.",
            "Choose field=kremer_grest, or leave it out.",
        )
    return None


def _umbrellas(runs: list[_Run], coordinate: Any) -> Umbrellas:
    springs = np.array([(r.dynamics.umbrella_centre, r.dynamics.umbrella_stiffness) for r in runs])
    return Umbrellas(coordinate, *springs.T)


def _profile(runs: list[_Run], columns: dict[str, np.ndarray]) -> FreeEnergy:
    if np.ptp(columns["T_set"]):
        raise NotMeasurable("The temperature is not constant: give T_start alone.")
    values = columns["coordinate"].reshape(len(runs), -1).T
    return free_energy(values, _umbrellas(runs, np.sum), float(columns["T_set"][0]))


def _force_field(dynamics: Dynamics) -> ForceField:
    if dynamics.field == COPOLYMER_FIELD:
        raise PolyjaxError(
            "This is a run of sticky copolymers.",
            "Continue it with experiment=copolymer_md, or give field=kremer_grest.",
        )
    check_choice("field", dynamics.field, ("pva", "kremer_grest"))
    if dynamics.field == "kremer_grest":
        return kremer_grest(dynamics.bending)
    if dynamics.angle_rows is None:
        return PVA
    return replace(PVA, angle=TabulatedAngle.from_rows(np.array(dynamics.angle_rows)))


def _answer(summary: dict[str, Any], plans: list[Plan]) -> str:
    schedule = plans[0].schedule
    first, last = (schedule.temperature(step) for step in (0, schedule.steps))
    course = f"at T = {first:g}" if first == last else f"from T = {first:g} to {last:g}"
    if any(plan.schedule != schedule for plan in plans):
        course = "from the temperatures of their starts"
    runs = f" in {summary['runs']:,} runs" * (summary["runs"] > 1)
    return (
        f"{summary['beads']:,} beads{runs} ran for {schedule.steps:,} steps {course}, and end "
        f"at a density of {summary['final']['density']:.4g}."
    )
