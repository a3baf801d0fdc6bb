"""Running a batch to its end: frames to GSD files, thermodynamics, and checkpoints between."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import groupby
from pathlib import Path

import numpy as np
from jaxtyping import Float

from polyjax import store
from polyjax.device import by_device
from polyjax.errors import BlowUp
from polyjax.io.hoomd_gsd import append_frame, keep_frames
from polyjax.io.text import located
from polyjax.md.schedule import Schedule
from polyjax.md.simulation import Simulation

_LEAST_CHECKPOINTS = 20
_SECONDS_BETWEEN_CHECKPOINTS = 600
_WORTH_A_CHECKPOINT = 10**5  # bead-steps that take about as long as writing one


@dataclass(frozen=True)
class Plan:
    schedule: Schedule
    frame_steps: Sequence[int]
    thermo_steps: Sequence[int]
    equilibration_steps: int = 0
    """Before step 0, at the first temperature."""

    @property
    def all_steps(self) -> int:
        return self.equilibration_steps + self.schedule.steps


def record(
    simulation: Simulation,
    prepare: Callable[[], None],
    plan: Plan,
    paths: Sequence[Path],
    folder: Path,
    on_progress: Callable[[int], object],
) -> Float[np.ndarray, "runs rows quantities"]:
    """Run from the last checkpoint in `folder`, or else `prepare` and run from the start.

    Each run's frames go to its path. `on_progress` is told the bead-steps of each chunk.
    """
    frame_steps, thermo_steps = set(plan.frame_steps), set(plan.thermo_steps)
    rows: list[np.ndarray] = []

    def go_to(step: int) -> None:
        before = simulation.step
        thermo = simulation.run(plan.schedule, step)
        if step in thermo_steps:
            rows.append(np.stack(thermo, axis=1))
        if step in frame_steps:
            for path, frame in zip(paths, simulation.frames(), strict=True):
                append_frame(path, frame)
        on_progress((step - before) * simulation.n_beads)

    resumed = saved_step(folder)
    if resumed is not None:
        with located(f"The checkpoint cannot be read. To start over, delete {folder}"):
            arrays = store.load(folder / f"step{resumed}").arrays
        simulation.restore(resumed, arrays)
        rows += list(arrays.get("thermo", []))
    if resumed != plan.schedule.steps:
        for path in paths:
            keep_frames(path, 0 if resumed is None else sum(s <= resumed for s in frame_steps))
    try:
        if resumed is None:
            simulation.step = -plan.equilibration_steps
            prepare()
        between = max(
            plan.all_steps // _LEAST_CHECKPOINTS, _WORTH_A_CHECKPOINT // simulation.n_beads
        )
        saved_at, saved_time = simulation.step, time.monotonic()
        for step in _stops(plan, simulation.n_beads, between):
            if resumed is None or step > resumed:
                go_to(step)
                is_due = step - saved_at >= between or step == plan.schedule.steps
                if is_due or time.monotonic() - saved_time > _SECONDS_BETWEEN_CHECKPOINTS:
                    _save(simulation, rows, folder)
                    saved_at, saved_time = step, time.monotonic()
    except BlowUp as error:
        raise BlowUp(str(error), _rescue(simulation, rows, plan, paths, folder)) from None
    return np.stack(rows, axis=1)


def saved_step(folder: Path) -> int | None:
    return max((int(path.name.removeprefix("step")) for path in folder.glob("step*")), default=None)


def _stops(plan: Plan, n_beads: int, between_checkpoints: int) -> Iterator[int]:
    """Where output is due, and often enough between for the progress bar to move."""
    chunk = min(by_device(cpu=10**7, accelerator=10**9) // n_beads, between_checkpoints // 2)
    chunk = max(chunk, 10)
    regular = range(-plan.equilibration_steps + chunk, plan.schedule.steps, chunk)
    return (step for step, _ in groupby(merge(regular, plan.frame_steps, plan.thermo_steps)))


def _save(simulation: Simulation, rows: list[np.ndarray], folder: Path) -> None:
    arrays = simulation.checkpoint() | ({"thermo": np.array(rows)} if rows else {})
    target = folder / f"step{simulation.step}"
    if not target.exists():
        store.save(target, store.Stored("checkpoint", {"step": simulation.step}, arrays))
    for older in set(folder.iterdir()) - {target}:
        shutil.rmtree(older)


def _rescue(
    simulation: Simulation, rows: list[np.ndarray], plan: Plan, paths: Sequence[Path], folder: Path
) -> str:
    """Keep the last sound state as a checkpoint and as the last frame; say where, if it is news."""
    if simulation.step <= 0:
        return ""
    _save(simulation, rows, folder)
    if simulation.step not in plan.frame_steps:
        for path, frame in zip(paths, simulation.frames(), strict=True):
            append_frame(path, frame)
    return (
        f"The frames up to step {simulation.step:,} are sound and kept in {paths[0].parent}. "
        "To go on from there, give a file as start=, and another output=."
    )
