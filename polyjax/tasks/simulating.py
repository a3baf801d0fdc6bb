"""What the two simulations share: their plan, their starts, and running batches to the results."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polyjax.config import SimulationSettings
from polyjax.device import device_name
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame
from polyjax.io import read
from polyjax.md import Schedule, Simulation
from polyjax.md.engine import Thermo
from polyjax.md.recording import Plan, record, saved_step
from polyjax.md.schedule import Stage, frame_steps, thermo_steps
from polyjax.parallel import shares
from polyjax.progress import meter
from polyjax.tasks.workspace import Workspace

TABLE = "thermo.csv"

_log = logging.getLogger(__name__)


class Batch(NamedTuple):
    files: Sequence[str]
    n_beads: int
    """In all its runs."""
    begin: Callable[[], tuple[Simulation, Callable[[], None]]]
    """Gives the simulation, and what it needs before its first step."""


def plan_of(settings: SimulationSettings, default: Stage, equilibration_steps: int = 0) -> Plan:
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


def read_starts(settings: SimulationSettings, built_by: Sequence[str]) -> dict[Path, Frame]:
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
    trajectory = read([str(path) for path in paths], settings.topology)
    last = {file: index for index, file in enumerate(trajectory.files)}
    return dict(zip(last, trajectory[list(last.values())], strict=True))


def simulate(
    batches: Sequence[Batch], plan: Plan, dt: float, workspace: Workspace
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Run the batches in turn. Returns the columns of thermo.csv, and what a summary says."""
    folders = [workspace.scratch / f"batch-{number}" for number in range(len(batches))]
    saved = [saved_step(folder) for folder in folders]
    done = sum(
        batch.n_beads * (step + plan.equilibration_steps)
        for batch, step in zip(batches, saved, strict=True)
        if step is not None
    )
    n_beads, files = sum(batch.n_beads for batch in batches), [f for b in batches for f in b.files]
    _log.info(
        f"Runs: {len(files):,}. Beads: {n_beads:,}. Steps: {plan.schedule.steps:,}. "
        f"Device: {device_name()}. The first steps wait for compilation."
    )
    parts = []
    with (
        workspace.stage("simulate"),
        meter("Simulating", "bead-steps", n_beads * plan.all_steps, done) as bar,
    ):
        for batch, folder in zip(batches, folders, strict=True):
            paths = [workspace.results / name for name in batch.files]
            parts.append(record(*batch.begin(), plan, paths, folder, bar.update))

    thermo = Thermo(*np.concatenate(parts).reshape(-1, len(Thermo._fields)).T)
    steps = np.tile(plan.thermo_steps, len(files))
    set_points = [plan.schedule.temperature(step) for step in plan.thermo_steps]
    columns = {
        "step": steps,
        **thermo._asdict(),
        "E_total": thermo.E_pair + thermo.E_bond + thermo.E_angle + 1.5 * thermo.T,
        "T_set": np.tile(set_points, len(files)),
        "time": steps * dt,
        "file": np.repeat(files, len(plan.thermo_steps)),
    }
    summary = {
        "runs": len(files),
        "beads": n_beads,
        "runs_per_device": np.sum([shares(len(batch.files)) for batch in batches], axis=0).tolist(),
        "frames": len(plan.frame_steps),
        "schedule": [list(stage) for stage in plan.schedule.stages],
        "final": _final_means(columns, plan),
        "resumed_from": max([0, *(step for step in saved if step is not None)][-1], 0),
    }
    return columns, summary


def _final_means(columns: dict[str, np.ndarray], plan: Plan) -> dict[str, float]:
    """Over the last twentieth of the steps, and over all runs."""
    late = columns["step"] >= 0.95 * plan.schedule.steps
    return {name: float(columns[name][late].mean()) for name in Thermo._fields}
