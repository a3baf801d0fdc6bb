"""What analyses read, as the `data` settings describe it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from polyjax.config import DataSettings
from polyjax.errors import PolyjaxError
from polyjax.io import Trajectory, read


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


def check_as_trained(given: Mapping[str, object], trained: object) -> None:
    """Refuse settings that contradict the like-named attributes of a stored model's part."""
    for key, value in given.items():
        if value is not None and value != getattr(trained, key):
            raise PolyjaxError(
                f"{key} is {value}, but the model was trained with {getattr(trained, key)}.",
                f"Leave out {key} to apply the model, or model= to train a new one.",
            )
