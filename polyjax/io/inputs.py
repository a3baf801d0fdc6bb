"""What analyses read, as the `data` settings describe it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from polyjax.errors import PolyjaxError
from polyjax.io.reading import read
from polyjax.io.trajectory import Trajectory


@dataclass
class DataSettings:
    path: Any = None
    topology: str | None = None
    frames: str | None = None
    types: Any = None
    molecules: Any = None
    runs: str | None = None
    periodic: Any = None
    dt: float | None = None


def open_trajectory(data: DataSettings, sample: Path | list[Path] | None = None) -> Trajectory:
    """All frames of `data.path`, or of the sample."""
    return read(
        paths_of(data, sample), data.topology, data.types, data.molecules, data.runs, data.periodic
    ).with_dt(data.dt)


def paths_of(data: DataSettings, sample: Path | list[Path] | None) -> list[str]:
    paths = sample if data.path is None else data.path
    return [str(path) for path in (paths if isinstance(paths, list) else [paths])]


def describe_unit(trajectory: Trajectory) -> str:
    return f"Lengths are in {trajectory.unit or 'the units of the file'}."


def select_frames(trajectory: Trajectory, frames: str | None) -> Trajectory:
    """The frames that `start:stop:step`, or one index, picks."""
    if frames is None:
        return trajectory
    remedy = f"Give start:stop:step, or one index, counting the {len(trajectory)} frames from 0."
    if not re.fullmatch(r"-?\d+|(-?\d+)?:(-?\d+)?(:(-?0*[1-9]\d*)?)?", frames):
        raise PolyjaxError(f"data.frames is {frames!r}.", remedy)
    bounds = [int(part) if part else None for part in frames.split(":")]
    chosen = trajectory[
        slice(*bounds) if ":" in frames else slice(int(frames), int(frames) + 1 or None)
    ]
    if len(chosen) == 0:
        raise PolyjaxError(f"data.frames={frames} selects no frame.", remedy)
    return chosen


def with_ends_held(whole: Trajectory, data: DataSettings) -> Trajectory:
    """A command is known by its first and last frame, which its analysis then need not read."""
    return replace(whole, held=select_frames(whole, data.frames).holding([0, -1]).held)
