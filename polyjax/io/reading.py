"""From what the user typed to a trajectory: find the files, and join their frames."""

import glob
import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from polyjax.arguments import checked
from polyjax.errors import PolyjaxError
from polyjax.io.formats import open_source
from polyjax.io.formats.source import Source
from polyjax.io.formats.universe import open_universe
from polyjax.io.infer.additions import Additions
from polyjax.io.infer.bonds import guess_bonds
from polyjax.io.infer.box import Sides, borrows_box, parse_sides
from polyjax.io.runs import arrange
from polyjax.io.selection import Choices, Selection
from polyjax.io.trajectory import Trajectory
from polyjax.system.chains import ASK_FOR_TOPOLOGY
from polyjax.system.frame import Frame

PathLike = str | os.PathLike[str]
TrajectoryLike = Trajectory | Frame | Sequence[Frame] | PathLike | Sequence[PathLike] | Any
"""`Any` stands for an MDAnalysis Universe or AtomGroup."""

_log = logging.getLogger(__name__)


@checked
def read(
    path: PathLike | Sequence[PathLike] | Any,
    topology: PathLike | None = None,
    types: Choices = None,
    molecules: Choices = None,
    runs: str | None = None,
    periodic: Sequence[bool] | Any = None,
) -> Trajectory:
    """Open a trajectory without loading its frames.

    Args:
        path: A file, a glob (in natural order: 2 before 10), or a list of either; or an
            MDAnalysis Universe or AtomGroup.
        topology: A file with the bonds, where the trajectory has none.
        types: Keep only the beads of these types.
        molecules: Keep only these molecules: numbers, and ranges such as "1-20".
        runs: "joined" if the files are stages of one run, in the order given, or "separate" if
            each is a run. By default their steps decide, and put the files of one run in order.
        periodic: Whether the box is periodic along x, y and z, where the format cannot say.

    >>> from polyjax.samples import COPOLYMER_RUNS
    >>> read(COPOLYMER_RUNS[:2]).runs[[0, -1]].tolist()
    [0, 1]
    """
    sources = (
        [open_universe(path)] if hasattr(path, "universe") else map(open_source, find_files(path))
    )
    return join_sources(list(sources), topology, Selection.parse(types, molecules), runs, periodic)


def as_trajectory(source: TrajectoryLike, **options: Any) -> Trajectory:
    """From whatever holds frames. `options` are those of `read`, and apply to what it opens."""
    frames = [source] if isinstance(source, Frame) else source
    if isinstance(frames, list | tuple) and all(isinstance(each, Frame) for each in frames):
        frames = Trajectory.from_frames(frames)
    if not isinstance(frames, Trajectory):
        return read(frames, **options)
    if given := [key for key, value in options.items() if value is not None]:
        raise PolyjaxError(
            f"{given[0]} is given for frames that have been read already.",
            "Give it to polyjax.read.",
        )
    if len(frames) == 0:
        raise PolyjaxError("There are no frames.", "Give at least one.")
    return frames


def find_files(path: PathLike | Sequence[PathLike] | Any) -> list[Path]:
    patterns = [path] if isinstance(path, str | os.PathLike) else path
    if not isinstance(patterns, Sequence) or not all(
        isinstance(each, str | os.PathLike) for each in patterns
    ):
        raise PolyjaxError(
            f"A {type(path).__name__} is no trajectory.",
            "Give a path, a list of paths, or an MDAnalysis Universe.",
        )
    if not patterns:
        raise PolyjaxError("The list of files is empty.", "Give at least one.")
    return [file for pattern in patterns for file in _expand(pattern)]


def join_sources(
    sources: list[Source],
    topology: PathLike | None,
    selection: Selection,
    runs: str | None,
    periodic: object,
) -> Trajectory:
    for source in sources:
        if not source.has_positions:
            raise PolyjaxError(
                f"{source.path} holds no positions.",
                "Give it as data.topology, beside a trajectory.",
            )
    units = {source.unit: source.path for source in sources if source.unit}
    if len(units) > 1:
        raise PolyjaxError(
            " and ".join(f"{path} is in {unit}" for unit, path in units.items()) + ".",
            "Give files with one unit of length.",
        )
    sides = parse_sides(periodic)
    entries, notes = arrange(sources, runs)
    first, system, guessed = entries[0].source, None, None
    if topology is not None:
        system, topology_notes = _read_topology(topology, sides)
        notes += topology_notes
        if not first.ALWAYS_HAS_BOX:
            _note_borrowed_box(first, system)
    if system is None or system.bonds is None:
        guessed = _guess(first, sides)
    trajectory = Trajectory(
        entries,
        Additions(system, guessed, sides, {entry.run: entry for entry in entries}, notes),
        selection if selection.types or selection.molecules else None,
    )
    for note in trajectory.notes:
        _log.warning(note)
    return trajectory


def _guess(source: Source, sides: Sides | None) -> Frame | None:
    with suppress(PolyjaxError):  # a damaged frame is named when it is used
        return guess_bonds(source, sides)
    return None


def _note_borrowed_box(source: Source, topology: Frame) -> None:
    with suppress(PolyjaxError):  # a damaged frame is named when it is used
        if borrows_box(source.read_frame(0), topology):
            source.notes.append(
                f"{source.path} has no box, so the topology's is used for every frame. That is "
                "right only for a run at constant volume."
            )


def _read_topology(path: PathLike, sides: Sides | None) -> tuple[Frame, list[str]]:
    source = open_source(_expand(path)[0], most_bytes=0)
    frame = _guess(source, sides) or source.read_frame(0)
    if frame.bonds is None and frame.molecules is None:
        raise PolyjaxError(f"The topology {path} has no bonds.", ASK_FOR_TOPOLOGY)
    return frame, source.notes


def _expand(pattern: PathLike) -> list[Path]:
    path = Path(pattern).expanduser()
    if path.is_dir():
        raise PolyjaxError(
            f"{path} is a folder.", f"Give a file, or a glob such as '{path}/*.lammpstrj'."
        )
    if path.exists():
        return [path]
    if matches := glob.glob(str(path), recursive=True):  # noqa: PTH207 (may be absolute)
        return [Path(match) for match in sorted(matches, key=_natural_order)]
    raise PolyjaxError(
        f"No file matches {path}.", f"Check the path; relative ones start from {Path.cwd()}."
    )


def _natural_order(name: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
