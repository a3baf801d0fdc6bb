"""The temperature of each frame, from a ramp or from a record of the run."""

import os
from pathlib import Path

import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.io.thermo_files import read_record
from polyjax.io.trajectory import Trajectory

_Values = Float[np.ndarray, " frames"]
_Rows = Float[np.ndarray, "_ 2"]
"""A step or time, and a temperature, in each row."""

_TIME_ROUNDING = 2e-7  # GROMACS keeps a frame's time in single precision


def ramp_temperatures(trajectory: Trajectory, T_start: float, T_end: float) -> _Values:
    """A temperature for each frame, linear in the step from the first frame to the last.

    >>> from polyjax import read, samples
    >>> ramp_temperatures(read(samples.PVA_TRAJECTORY), 0.9, 0.7)[[0, -1]].tolist()
    [0.9, 0.7]
    """
    steps = trajectory.steps
    if steps[0] >= steps[-1] or len(_stage_starts(steps.astype(float), True)) > 1:
        raise PolyjaxError(
            f"T_start and T_end need rising steps, but these run from {steps[0]} to {steps[-1]}"
            f"{', and start again on the way' * bool((np.diff(steps) < 0).any())}.",
            "Leave both out, or give data.thermo.",
        )
    return np.interp(steps, steps[[0, -1]], [T_start, T_end], left=np.nan, right=np.nan)


def recorded_temperatures(trajectory: Trajectory, path: str | os.PathLike[str]) -> _Values:
    """A temperature for each frame, interpolated in a record; NaN where that has none.

    Args:
        trajectory: The whole run. Where its step count starts again, all stages are needed to
            tell which rows are whose. Separate runs are each matched to the same record, or to
            their own rows if it has a `file` column.
        path: A CSV file with `step` and `T`, a LAMMPS log, the output of `fix ave/time`, or a
            GROMACS `.xvg` file. The temperatures keep its unit.

    >>> from polyjax import read, samples
    >>> recorded_temperatures(read(samples.PVA_TRAJECTORY), samples.PVA_THERMO).round(1)[[0, -1]]
    array([0.9, 0.7])
    """
    path, temperatures = Path(path), np.full(len(trajectory), np.nan)
    runs = trajectory.runs
    for run in np.unique(runs):
        places = np.flatnonzero(runs == run)
        frames = trajectory[places.tolist()]
        rows, _, is_by_time = read_record(path, frames.files[0])
        clock = _times(frames, path) if is_by_time else _steps(frames, rows, path)
        temperatures[places] = np.concatenate(
            [
                _interpolate(at, stage, _TIME_ROUNDING * is_by_time)
                for at, stage in _match_stages(clock, _sorted_if_shuffled(rows), path)
            ]
        )
    return temperatures


def _times(frames: Trajectory, path: Path) -> _Values:
    times = frames.times
    if np.isnan(times).any() or (len(times) > 1 and not np.ptp(times)):
        raise PolyjaxError(
            f"{path} gives temperatures by time, and {frames.files[0]} does not state its times.",
            "Give XTC or TRR frames, or as data.thermo a table with the columns `step` and `T`.",
        )
    return times


def _steps(frames: Trajectory, rows: _Rows, path: Path) -> _Values:
    steps = frames.steps.astype(float)
    # Step 0 is real in the first of several numbered files, though that file cannot show it.
    if any(source.has_steps for source in frames.sources):
        if len(frames) == 1 or np.ptp(steps):
            return steps
    elif len(frames) == 1 or steps.max() > len(frames):
        return steps
    if rows[:, 0].max() > len(frames):
        raise PolyjaxError(
            f"{frames.files[0]} does not state its steps, so {path} cannot be matched to it.",
            "Count the frames from 0 in the `step` column of data.thermo.",
        )
    return np.arange(len(frames), dtype=float)


def _sorted_if_shuffled(rows: _Rows) -> _Rows:
    """As a spreadsheet leaves them when it sorts by another column."""
    lengths = np.diff([*_stage_starts(rows[:, 0], False), len(rows)])
    is_shuffled = lengths.min() == 1 or (len(lengths) > 3 and lengths.mean() < 3)
    if is_shuffled and len(np.unique(rows[:, 0])) == len(rows):
        return rows[np.argsort(rows[:, 0])]
    return rows


def _stage_starts(clock: np.ndarray, joins_restarts: bool) -> list[int]:
    """Where the count goes back. A restart returns to the middle of a stage; a reset does not."""
    starts = [0]
    for place in (np.flatnonzero(np.diff(clock) < 0) + 1).tolist():
        interval = np.diff(clock[place : place + 2]).sum()
        if not (joins_restarts and clock[place] > max(clock[starts[-1]], interval)):
            starts.append(place)
    return starts


def _stages(values: np.ndarray, clock: np.ndarray, joins_restarts: bool) -> list[np.ndarray]:
    return np.split(values, _stage_starts(clock, joins_restarts)[1:])


def _match_stages(clock: _Values, rows: _Rows, path: Path) -> list[tuple[np.ndarray, _Rows]]:
    """Each stage of the frames with its rows, if there is only one way to pair them."""
    for joins_restarts in (False, True):
        framed = _stages(clock, clock, joins_restarts)
        recorded = _stages(rows, rows[:, 0], joins_restarts)
        if len(framed) == len(recorded):
            return list(zip(framed, recorded, strict=True))

    # A log often has stages without frames, such as a minimisation. Its last may be unfinished.
    fits = np.array(
        [[_covers(stage, at, stage is recorded[-1]) for stage in recorded] for at in framed]
    )
    earliest, latest = _first_fits(fits), _first_fits(fits[::-1, ::-1])
    if (
        earliest is None
        or latest is None
        or earliest != [len(recorded) - 1 - at for at in latest[::-1]]
    ):
        raise PolyjaxError(
            f"The step count starts again, and it is unclear which rows of {path} belong to the "
            f"frames. Stages in that file: {len(recorded)}; in the frames: {len(framed)}.",
            "Give a data.thermo with the rows of just the stages that have frames, in their order.",
        )
    return [(at, recorded[number]) for at, number in zip(framed, earliest, strict=True)]


def _covers(stage: _Rows, at: np.ndarray, may_go_on: bool) -> bool:
    slack = np.diff(stage[:, 0]).max(initial=0)
    return bool(stage[0, 0] - slack <= at.min() and (may_go_on or at.max() <= stage[-1, 0] + slack))


def _first_fits(fits: np.ndarray) -> list[int] | None:
    """For each row in turn, the first true column after that of the row before."""
    found = [-1]
    for row in fits:
        if not row[found[-1] + 1 :].any():
            return None
        found.append(found[-1] + 1 + int(row[found[-1] + 1 :].argmax()))
    return found[1:]


def _interpolate(at: np.ndarray, stage: _Rows, rounding: float) -> np.ndarray:
    """Of rows that a restart repeats, the later count."""
    clock = stage[:, 0]
    later = np.minimum.accumulate(np.append(clock[1:], np.inf)[::-1])[::-1]
    clock, temperatures = stage[clock < later].T
    inside = at.clip(clock[0], clock[-1])
    is_covered = np.abs(inside - at) <= rounding * np.abs(at)
    return np.where(is_covered, np.interp(inside, clock, temperatures), np.nan)
