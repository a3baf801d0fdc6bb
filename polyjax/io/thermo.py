"""The temperature of each frame, from a ramp or from a record of the run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.io.formats.thermo_records import Record, Rows, join_rows
from polyjax.io.trajectory import Trajectory

_Values = Float[np.ndarray, " frames"]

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


def records_by_run(whole: Trajectory, records: Sequence[Record]) -> list[list[Record]]:
    """Which records belong to each run: by their folders, or else by their order."""
    files = [list(dict.fromkeys(whole[span.start : span.stop].files)) for span in whole.run_spans]
    if 1 in (len(files), len(records)):
        return [list(records)] * len(files)
    folders = [{file.parent.resolve() for file in own} for own in files]
    in_folder: dict[Path, list[Record]] = {}
    for record in records:
        in_folder.setdefault(record.path.parent.resolve(), []).append(record)
    beside = [[each for folder in own for each in in_folder.get(folder, [])] for own in folders]
    are_named = all(len(record.by_file) > 1 for record in records)
    if all(beside) and (are_named or sum(map(len, beside)) == len(records)):
        order = {record.path: place for place, record in enumerate(records)}
        return [sorted(own, key=lambda record: order[record.path]) for own in beside]
    if len(records) == len(files):
        return [[record] for record in records]
    if len(records) == sum(map(len, files)):
        remaining = iter(records)
        return [[next(remaining) for _ in own] for own in files]
    raise PolyjaxError(
        f"data.thermo names {len(records)} files, and the frames make {len(files)} runs of "
        f"{sum(map(len, files))} files.",
        "Give one record for each run or for each file, in their order, or one for all.",
    )


def match_records(run: Trajectory, records: Sequence[Record]) -> tuple[_Values, list[Rows]]:
    """Join the records of one run, and find its frames in them.

    Args:
        run: All its frames. Where the step count starts again, all stages are needed to tell
            which rows are whose.
        records: In any order if their steps tell it, and otherwise in the order of the stages.

    Returns:
        Each frame's temperature, interpolated, or NaN; and the rows of each stage that has frames.

    >>> from polyjax import read, samples
    >>> from polyjax.io.formats.thermo_records import read_record
    >>> run, record = read(samples.PVA_TRAJECTORY), read_record(samples.PVA_THERMO)
    >>> temperatures, _ = match_records(run, [record])
    >>> temperatures.round(1)[[0, -1]].tolist()
    [0.9, 0.7]
    """
    path, is_by_time = records[0].path, records[0].is_by_time
    if any(record.is_by_time != is_by_time for record in records):
        raise PolyjaxError(
            "Some records of one run go by time, and others by step.", "Give records of one kind."
        )
    names = dict.fromkeys(file.name for file in run.files)
    pieces = [_sorted_if_shuffled(rows) for each in records for rows in _rows_of(each, [*names])]
    clock = _times(run, path) if is_by_time else _steps(run, np.concatenate(pieces), path)
    if (np.diff(clock) > 0).all():  # the frames were put in the order of their steps
        pieces.sort(key=lambda rows: rows["clock"][_stage_starts(rows["clock"], True)[-1]])
    stages = [(at, _latest(rows)) for at, rows in _match_stages(clock, join_rows(pieces), path)]
    temperatures = [_interpolate(at, rows, _TIME_ROUNDING * is_by_time) for at, rows in stages]
    return np.concatenate(temperatures), [rows for _, rows in stages]


def _rows_of(record: Record, names: list[str]) -> list[Rows]:
    if len(record.by_file) == 1:
        return list(record.by_file.values())
    if found := [record.by_file[name] for name in names if name in record.by_file]:
        return found
    raise PolyjaxError(
        f"{record.path} holds several runs, and its `file` column does not name {names[0]}.",
        "Give the record of that run.",
    )


def _times(frames: Trajectory, path: Path) -> _Values:
    times = frames.times
    if np.isnan(times).any() or (len(times) > 1 and not np.ptp(times)):
        raise PolyjaxError(
            f"{path} gives temperatures by time, and {frames.files[0]} does not state its times.",
            "Give XTC or TRR frames, or as data.thermo a table with the columns `step` and `T`.",
        )
    return times


def _steps(frames: Trajectory, rows: Rows, path: Path) -> _Values:
    steps = frames.steps.astype(float)
    # Step 0 is real in the first of several numbered files, though that file cannot show it.
    if any(source.has_steps for source in frames.sources):
        if len(frames) == 1 or np.ptp(steps):
            return steps
    elif len(frames) == 1 or steps.max() > len(frames):
        return steps
    if rows["clock"].max() > len(frames):
        raise PolyjaxError(
            f"{frames.files[0]} does not state its steps, so {path} cannot be matched to it.",
            "Count the frames from 0 in the `step` column of data.thermo.",
        )
    return np.arange(len(frames), dtype=float)


def _sorted_if_shuffled(rows: Rows) -> Rows:
    """As a spreadsheet leaves them when it sorts by another column."""
    lengths = np.diff([*_stage_starts(rows["clock"], False), len(rows)])
    is_shuffled = lengths.min() == 1 or (len(lengths) > 3 and lengths.mean() < 3)
    if is_shuffled and len(np.unique(rows["clock"])) == len(rows):
        return rows[np.argsort(rows["clock"])]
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


def _match_stages(clock: _Values, rows: Rows, path: Path) -> list[tuple[np.ndarray, Rows]]:
    """Each stage of the frames with its rows, if there is only one way to pair them."""
    for joins_restarts in (False, True):
        framed = _stages(clock, clock, joins_restarts)
        recorded = _stages(rows, rows["clock"], joins_restarts)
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


def _covers(stage: Rows, at: np.ndarray, may_go_on: bool) -> bool:
    slack = np.diff(stage["clock"]).max(initial=0)
    return bool(
        stage["clock"][0] - slack <= at.min()
        and (may_go_on or at.max() <= stage["clock"][-1] + slack)
    )


def _first_fits(fits: np.ndarray) -> list[int] | None:
    """For each row in turn, the first true column after that of the row before."""
    found = [-1]
    for row in fits:
        if not row[found[-1] + 1 :].any():
            return None
        found.append(found[-1] + 1 + int(row[found[-1] + 1 :].argmax()))
    return found[1:]


def _latest(stage: Rows) -> Rows:
    """Of rows that a restart repeats, the later count."""
    later = np.minimum.accumulate(np.append(stage["clock"][1:], np.inf)[::-1])[::-1]
    return stage[stage["clock"] < later]


def _interpolate(at: np.ndarray, stage: Rows, rounding: float) -> np.ndarray:
    inside = at.clip(stage["clock"][0], stage["clock"][-1])
    is_covered = np.abs(inside - at) <= rounding * np.abs(at)
    return np.where(is_covered, np.interp(inside, stage["clock"], stage["T"]), np.nan)
