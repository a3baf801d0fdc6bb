"""What the two simulations share: their plan, and running batches to the results."""

import glob
import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from polyjax.cli.dynamics import Dynamics, one_or_all
from polyjax.config import SimulationSettings
from polyjax.device import device_name
from polyjax.errors import PolyjaxError
from polyjax.md import Schedule, Simulation
from polyjax.md.continuing import Start
from polyjax.md.engine import Thermo
from polyjax.md.lammps import SCRIPT, tables_of, write_script, write_states
from polyjax.md.recording import Plan, record
from polyjax.md.schedule import Stage, frame_steps, thermo_steps
from polyjax.md.simulation import beads_per_batch
from polyjax.runtime.parallel import devices, shares
from polyjax.runtime.progress import meter
from polyjax.store.checkpoints import Checkpoints
from polyjax.store.folder import REPORT
from polyjax.store.workspace import Workspace

TABLE = "thermo.csv"
MAX_RUNS = 100_000

_Run = TypeVar("_Run")

_log = logging.getLogger(__name__)


class Batch(NamedTuple):
    files: dict[str, Dynamics]
    n_beads: int
    """In all its runs."""
    plan: Plan
    """The plans of batches may differ in their temperatures, and in nothing else."""
    begin: Callable[[], tuple[Simulation, Callable[[], None]]]
    """Gives the simulation, and what it needs before its first step."""


def _named(trajectory: str, suffix: str) -> str:
    return str(Path(trajectory).with_suffix(suffix))


def result_files(trajectories: Sequence[str], have_starts: bool) -> list[str]:
    """Only runs that have starts can differ so that each needs a script of its own."""
    scripts = [SCRIPT, *(_named(each, ".lammps") for each in trajectories[1:] if have_starts)]
    states = [_named(each, ".data") for each in trajectories]
    return [*trajectories, TABLE, REPORT, *states, *scripts, *map(tables_of, scripts)]


def as_input(folder: Path, trajectories: Sequence[str], pattern: str) -> dict[str, object]:
    """The settings by which an analysis reads these runs, and no others that the folder holds."""
    if len(trajectories) == 1:
        return {"data.path": folder / trajectories[0]}
    path: Path | str = Path(glob.escape(str(folder)), pattern)
    if {each.name for each in folder.glob(pattern)} != set(trajectories):
        names = (str(folder / each).replace("'", "\\'") for each in trajectories)
        path = "[" + ",".join(f"'{name}'" for name in names) + "]"
    return {"data.path": path, "data.runs": "separate"}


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


def used_settings(settings: SimulationSettings, plans: Sequence[Plan]) -> dict[str, Any]:
    """The values that the plans have for the settings that were left out."""
    used: dict[str, Any] = {"thermo_every": settings.thermo_every or plans[0].thermo_steps[1]}
    if settings.schedule is None:
        ramps = zip(*(plan.schedule.stages[0] for plan in plans), strict=True)
        used |= dict(zip(Stage._fields, map(one_or_all, ramps), strict=True))
    return used


def simulate(
    batches: Sequence[Batch], workspace: Workspace
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Run the batches in turn. Returns the columns of thermo.csv, and what a summary says."""
    plan = batches[0].plan
    n_beads, files = sum(batch.n_beads for batch in batches), [f for b in batches for f in b.files]
    _log.info(
        f"Runs: {len(files):,}. Beads: {n_beads:,}. Steps: {plan.schedule.steps:,}. "
        f"Device: {device_name()}. The first steps wait for compilation."
    )
    parts, first_steps, times, set_points, resumed_from = [], [], [], [], 0
    scripted: list[object] = []
    with (
        workspace.stage("simulate"),
        meter("Simulating", "bead-steps", n_beads * plan.all_steps) as bar,
    ):
        for number, batch in enumerate(batches):
            workspace.note(folder := f"batch-{number}")
            paths = {workspace.results / name: own._asdict() for name, own in batch.files.items()}
            simulation, prepare = batch.begin()
            rows, resumed = record(
                simulation, prepare, batch.plan, paths, workspace.path / folder, bar
            )
            parts.append(rows)
            write_states(simulation, [path.with_suffix(".data") for path in paths])
            _write_scripts(simulation, batch, workspace.results, scripted)
            first_steps += simulation.first_steps
            times.append(simulation.times(plan.thermo_steps))
            set_points += [*map(batch.plan.schedule.temperature, plan.thermo_steps)] * len(paths)
            resumed_from = resumed_from if resumed is None else max(resumed, 0)

    width = max(part.shape[-1] for part in parts)  # a run without an umbrella has no coordinate
    parts = [
        np.pad(p, [(0, 0), (0, 0), (0, width - p.shape[-1])], constant_values=np.nan) for p in parts
    ]
    measured = np.concatenate(parts).reshape(-1, width).T
    thermo, biased = Thermo(*measured[: len(Thermo._fields)]), measured[len(Thermo._fields) :]
    steps = np.add.outer(first_steps, plan.thermo_steps).ravel()
    columns = {
        "step": steps,
        **thermo._asdict(),
        "E_total": thermo.E_pair + thermo.E_bond + thermo.E_angle + 1.5 * thermo.T,
        "T_set": np.array(set_points),
        "time": np.concatenate(times).ravel(),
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


def _write_scripts(simulation: Simulation, batch: Batch, folder: Path, first: list[object]) -> None:
    """in.lammps for the very first run, which is noted in `first`, and one for each unlike it."""
    last = batch.plan.schedule.temperature(batch.plan.schedule.steps)
    for run, (name, dynamics) in enumerate(batch.files.items()):
        unbiased = dynamics._replace(
            umbrella_centre=None, umbrella_stiffness=None, umbrella_radius=None
        )
        own = [unbiased.shared, last, simulation.first_steps[run]]
        if own != first:
            script = _named(name, ".lammps") if first else SCRIPT
            write_script(simulation, last, folder / script, _named(name, ".data"), run)
            first[:] = first or own


def _final_means(columns: dict[str, np.ndarray], plan: Plan) -> dict[str, float]:
    """Over the last twentieth of the steps, and over all runs."""
    late = np.resize(np.array(plan.thermo_steps) >= 0.95 * plan.schedule.steps, len(columns["T"]))
    return {name: float(columns[name][late].mean()) for name in Thermo._fields}
