"""Running a batch to its end: frames to GSD files, thermodynamics, and checkpoints between."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from heapq import merge
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from polyjax.device import by_device
from polyjax.errors import BlowUp, PolyjaxError
from polyjax.io.annotated import written_checksum
from polyjax.io.formats.hoomd_gsd import GsdFile, keep_frames
from polyjax.md.continuing import append_state
from polyjax.md.schedule import Schedule
from polyjax.md.simulation import Simulation
from polyjax.runtime.disk import sync
from polyjax.runtime.progress import skip
from polyjax.store import models

_LEAST_CHECKPOINTS, _KEPT_CHECKPOINTS = 20, 2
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
    files: Mapping[Path, Mapping[str, Any]],
    folder: Path,
    bar: tqdm,
) -> tuple[Float[np.ndarray, "runs rows quantities"], int | None]:
    """Run from the last sound checkpoint in `folder`, or else `prepare` and run from the start.

    `files` has each run's path, and the settings to store there. The `bar` counts bead-steps.

    Returns:
        The thermodynamics, followed by the coordinate of any bias; and the step that the batch
        resumed from.
    """
    paths, frame_steps, thermo_steps = list(files), set(plan.frame_steps), set(plan.thermo_steps)
    rows: list[np.ndarray] = []
    checksums: list[list[str | None]] = []  # of each frame of each run

    def go_to(step: int) -> None:
        before = simulation.step
        thermo = simulation.run(plan.schedule, step)
        if step in thermo_steps:
            biased = [simulation.coordinates()] if simulation.bias else []
            rows.append(np.stack([*thermo, *biased], axis=1))
        if step in frame_steps:
            _append_frames(simulation, plan, files)
            checksums.append(_frame_checksums(paths, len(checksums)))
        bar.update((step - before) * simulation.n_beads)

    def save() -> None:
        sync(*filter(Path.exists, paths))
        _save(simulation, rows, checksums, folder)

    resumed = None
    if (checkpoint := _sound_checkpoint(simulation, plan, paths, folder)) is not None:
        resumed, checksums = checkpoint.definition["step"], checkpoint.definition["frames"]
        simulation.restore(resumed, checkpoint.arrays)
        rows += list(checkpoint.arrays.get("thermo", []))
        skip(bar, (resumed + plan.equilibration_steps) * simulation.n_beads)
    if resumed != plan.schedule.steps:
        for path in paths:
            keep_frames(path, len(checksums))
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
                    save()
                    saved_at, saved_time = step, time.monotonic()
    except BlowUp as error:
        if simulation.step <= 0:
            raise
        save()
        raise BlowUp(str(error), _rescue(simulation, plan, files)) from None
    return np.stack(rows, axis=1), resumed


def saved_steps(folder: Path) -> list[int]:
    """Those of the checkpoints in a folder, the latest first."""
    names = (re.fullmatch(r"step(-?\d+)", path.name) for path in folder.glob("step*"))
    return sorted((int(name[1]) for name in names if name), reverse=True)


def _sound_checkpoint(
    simulation: Simulation, plan: Plan, paths: Sequence[Path], folder: Path
) -> models.Stored | None:
    """The latest that is undamaged, and whose frames the files still hold. Later ones go."""
    for step in saved_steps(folder):
        due = [each for each in plan.frame_steps if each <= step]
        with suppress(PolyjaxError, OSError):
            checkpoint = models.load(folder / f"step{step}")
            found = [_frame_checksums(paths, index) for index in range(len(due))]
            are_there = not due or all(
                GsdFile(path).steps[: len(due)] == [first + each for each in due]
                for path, first in zip(paths, simulation.first_steps, strict=True)
            )
            if are_there and checkpoint.definition.setdefault("frames", found) == found:
                return checkpoint
        models.remove(folder / f"step{step}")
    return None


def _append_frames(
    simulation: Simulation, plan: Plan, files: Mapping[Path, Mapping[str, Any]]
) -> None:
    temperature = plan.schedule.temperature(simulation.step)
    states = simulation.frames(), simulation.momenta(), simulation.thermostats()
    for path, frame, momenta, thermostat in zip(files, *states, strict=True):
        append_state(path, frame, momenta, temperature, thermostat, files[path])


def _frame_checksums(paths: Sequence[Path], index: int) -> list[str | None]:
    return [written_checksum(path, index, index + 1) for path in paths]


def _stops(plan: Plan, n_beads: int, between_checkpoints: int) -> Iterator[int]:
    """Where output is due, and often enough between for the progress bar to move."""
    chunk = min(by_device(cpu=10**7, accelerator=10**9) // n_beads, between_checkpoints // 2)
    chunk = max(chunk, 10)
    regular = range(-plan.equilibration_steps + chunk, plan.schedule.steps, chunk)
    return (step for step, _ in groupby(merge(regular, plan.frame_steps, plan.thermo_steps)))


def _save(
    simulation: Simulation, rows: list[np.ndarray], checksums: list[list[str | None]], folder: Path
) -> None:
    arrays = simulation.checkpoint() | ({"thermo": np.array(rows)} if rows else {})
    definition = {"step": simulation.step, "frames": checksums}
    if not (target := folder / f"step{simulation.step}").exists():
        models.save(target, models.Stored("checkpoint", definition, arrays))
    for older in saved_steps(folder)[_KEPT_CHECKPOINTS:]:
        models.remove(folder / f"step{older}")


def _rescue(simulation: Simulation, plan: Plan, files: Mapping[Path, Mapping[str, Any]]) -> str:
    """Keep the last sound state as the last frame, and say where."""
    if simulation.step not in plan.frame_steps:
        _append_frames(simulation, plan, files)
    last = simulation.first_steps[0] + simulation.step
    return (
        f"The frames up to step {last:,} are sound and kept in {next(iter(files)).parent}. "
        "To go on from there, give a file as start=, and another output=."
    )
