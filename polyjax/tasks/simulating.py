"""What the two simulations share: their plan, their starts, and running batches to the results."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from polyjax.config import CopolymerMdSettings, CrystalMdSettings, SimulationSettings
from polyjax.device import device_name
from polyjax.errors import PolyjaxError, check_choice
from polyjax.io.reading import find_files
from polyjax.md import Langevin, NoseHoover, Schedule, Simulation
from polyjax.md.continuing import Start, read_start
from polyjax.md.engine import Thermo
from polyjax.md.lammps import SCRIPT, TABLES, write_script, write_states
from polyjax.md.recording import Plan, record
from polyjax.md.schedule import Stage, frame_steps, thermo_steps
from polyjax.md.simulation import beads_per_batch
from polyjax.results.publishing import read_summary
from polyjax.results.recorder import REPORT
from polyjax.results.workspace import Workspace
from polyjax.runtime.parallel import devices, shares
from polyjax.runtime.progress import Checkpoints, meter

TABLE = "thermo.csv"
MAX_RUNS = 100_000

_Run = TypeVar("_Run")

_log = logging.getLogger(__name__)


class Batch(NamedTuple):
    files: Sequence[str]
    n_beads: int
    """In all its runs."""
    plan: Plan
    """Batches may differ in their temperatures, and in nothing else."""
    begin: Callable[[], tuple[Simulation, Callable[[], None]]]
    """Gives the simulation, and what it needs before its first step."""


def data_file(trajectory: str) -> str:
    return str(Path(trajectory).with_suffix(".data"))


def result_files(trajectories: Sequence[str]) -> list[str]:
    return [*trajectories, TABLE, REPORT, *map(data_file, trajectories), SCRIPT, TABLES]


def in_batches(
    runs: Sequence[_Run], kind: Callable[[_Run], tuple[int, object]], checkpoints: Checkpoints
) -> Iterator[list[_Run]]:
    """For each device, as many like runs as fit a CPU's cache, or fill a GPU.

    `kind` gives a run's beads, and whatever else the runs of a batch must share.
    """
    room = checkpoints.fix("beads-per-device", beads_per_batch())
    n_devices = checkpoints.fix("devices", len(devices()))
    for (n_beads, _), alike in groupby(runs, key=kind):
        members, size = list(alike), max(room // n_beads, 1) * n_devices
        yield from (members[first : first + size] for first in range(0, len(members), size))


def plan_of(
    settings: SimulationSettings, default: Stage, start: Start | None, equilibration_steps: int = 0
) -> Plan:
    """Where the settings give no temperature, that of the start is held, or else the default."""
    if start is not None and start.temperature is not None:
        default = Stage(start.temperature, start.temperature, default.steps)
    first, last, steps = ramp = settings.T_start, settings.T_end, settings.steps
    if settings.schedule is not None and ramp != (None, None, None):
        raise PolyjaxError(
            "schedule is given beside T_start, T_end or steps.",
            "Give the schedule alone; a preset's keys are cleared as in steps=null.",
        )
    if settings.schedule is not None:
        listed = isinstance(settings.schedule, list)
        schedule = Schedule.of(*(settings.schedule if listed else [settings.schedule]))
    else:
        if last is None:
            last = default.T_end if first is None else first  # a T_start alone is held
        first = default.T_start if first is None else first
        schedule = Schedule.of((first, last, default.steps if steps is None else steps))
    return Plan(
        schedule,
        frame_steps(schedule.steps, settings.frames, settings.frame_spacing),
        thermo_steps(schedule.steps, settings.thermo_every),
        equilibration_steps,
    )


def integrator_of(settings: CrystalMdSettings | CopolymerMdSettings) -> Langevin | NoseHoover:
    check_choice("integrator", settings.integrator, ("langevin", "nose_hoover"))
    return (
        Langevin(settings.friction)
        if settings.integrator == "langevin"
        else NoseHoover(settings.pressure)
    )


def read_starts(settings: SimulationSettings, built_by: Sequence[str]) -> dict[Path, Start]:
    """The last frame of each file of `start`, which replaces the settings that build chains."""
    if settings.start is None:
        if settings.topology is not None:
            raise PolyjaxError("topology is given without a start.", "Add start=FILE.")
        return {}
    if unused := [key for key in built_by if getattr(settings, key) is not None]:
        raise PolyjaxError(
            f"{unused[0]} is given beside a start, which has chains and a box of its own.",
            f"Leave it out, or give {unused[0]}=null.",
        )
    paths = settings.start if isinstance(settings.start, list) else [settings.start]
    files = find_files([str(path) for path in paths])
    starts = {file: _last_of(file, settings.topology) for file in files}
    if settings.new_momenta:
        return {file: start._replace(momenta=None) for file, start in starts.items()}
    return starts


def _last_of(file: Path, topology: str | None) -> Start:
    start, summary = read_start(file, topology), read_summary(file.parent)
    if start.temperature is None and "schedule" in summary and file.name in summary["results"]:
        # The files of version 0.2 have their temperature in the summary beside them.
        temperature = Schedule.of(*summary["schedule"]).temperature(start.frame.step)
        return start._replace(temperature=temperature)
    return start


def announce_starts(
    settings: SimulationSettings, starts: dict[Path, Start], default: Stage
) -> list[str]:
    """Say what the run has to choose for itself, since a start does not record it."""
    notes, is_given = [], settings.T_start is not None or settings.schedule is not None
    at_rest = [path for path, start in starts.items() if start.momenta is None]
    if at_rest and not settings.new_momenta:
        notes.append(f"No velocities were read from {_some(at_rest)}, so new ones are drawn.")
    unknown = [path for path, start in starts.items() if start.temperature is None]
    if unknown and not is_given:
        notes.append(
            f"No temperature was read from {_some(unknown)}, so the default "
            f"T_start={default.T_start:g} is used."
        )
    for note in notes:
        _log.warning(note)
    return notes


def _some(paths: Sequence[Path]) -> str:
    return f"{paths[0]}" + f" and {len(paths) - 1:,} more" * (len(paths) > 1)


def used_settings(settings: SimulationSettings, plans: Sequence[Plan]) -> dict[str, Any]:
    """The values that the plans have for the settings that were left out."""
    used: dict[str, Any] = {"thermo_every": settings.thermo_every or plans[0].thermo_steps[1]}
    if settings.schedule is None:
        ramps = zip(*(plan.schedule.stages[0] for plan in plans), strict=True)
        used |= dict(zip(Stage._fields, map(one_or_all, ramps), strict=True))
    return used


def one_or_all(values: Iterable[Any]) -> Any:
    """The value that all runs share, or else a list of the different ones."""
    different = list(dict.fromkeys(values))
    return different[0] if len(different) == 1 else different


def simulate(
    batches: Sequence[Batch], dt: float, workspace: Workspace
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Run the batches in turn. Returns the columns of thermo.csv, and what a summary says."""
    plan = batches[0].plan
    n_beads, files = sum(batch.n_beads for batch in batches), [f for b in batches for f in b.files]
    _log.info(
        f"Runs: {len(files):,}. Beads: {n_beads:,}. Steps: {plan.schedule.steps:,}. "
        f"Device: {device_name()}. The first steps wait for compilation."
    )
    parts, first_steps, set_points, resumed_from = [], [], [], 0
    with (
        workspace.stage("simulate"),
        meter("Simulating", "bead-steps", n_beads * plan.all_steps) as bar,
    ):
        for number, batch in enumerate(batches):
            workspace.note(folder := f"batch-{number}")
            paths = [workspace.results / name for name in batch.files]
            simulation, prepare = batch.begin()
            rows, resumed = record(
                simulation, prepare, batch.plan, paths, workspace.path / folder, bar
            )
            parts.append(rows)
            write_states(simulation, [path.with_suffix(".data") for path in paths])
            if number == 0:
                last = batch.plan.schedule.temperature(batch.plan.schedule.steps)
                write_script(simulation, last, workspace.results, data_file(batch.files[0]))
            first_steps += simulation.first_steps
            set_points += [*map(batch.plan.schedule.temperature, plan.thermo_steps)] * len(paths)
            resumed_from = resumed_from if resumed is None else max(resumed, 0)

    measured = np.concatenate(parts).reshape(-1, parts[0].shape[-1]).T
    thermo, biased = Thermo(*measured[: len(Thermo._fields)]), measured[len(Thermo._fields) :]
    steps = np.add.outer(first_steps, plan.thermo_steps).ravel()
    columns = {
        "step": steps,
        **thermo._asdict(),
        "E_total": thermo.E_pair + thermo.E_bond + thermo.E_angle + 1.5 * thermo.T,
        "T_set": np.array(set_points),
        "time": steps * dt,
        "file": np.repeat(files, len(plan.thermo_steps)),
        **dict(zip(["coordinate"], biased, strict=False)),
    }
    summary = {
        "runs": len(files),
        "beads": n_beads,
        "runs_per_device": np.sum([shares(len(batch.files)) for batch in batches], axis=0).tolist(),
        "frames": len(plan.frame_steps),
        "first_step": one_or_all(first_steps),
        "schedule": [list(stage) for stage in plan.schedule.stages],
        "final": _final_means(columns, plan),
        "resumed_from": resumed_from,
    }
    return columns, summary


def _final_means(columns: dict[str, np.ndarray], plan: Plan) -> dict[str, float]:
    """Over the last twentieth of the steps, and over all runs."""
    late = np.resize(np.array(plan.thermo_steps) >= 0.95 * plan.schedule.steps, len(columns["T"]))
    return {name: float(columns[name][late].mean()) for name in Thermo._fields}
