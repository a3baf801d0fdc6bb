"""From what the user typed to a trajectory: find the files, and join their frames."""

import glob
import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from polyjax.chains import ASK_FOR_TOPOLOGY
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame
from polyjax.io.atom_bonds import guess_bonds
from polyjax.io.formats import open_source
from polyjax.io.mdanalysis import UniverseSource
from polyjax.io.selection import Choices, Selection
from polyjax.io.topology import borrows_box
from polyjax.io.trajectory import Source, Trajectory

PathLike = str | os.PathLike[str]

_log = logging.getLogger(__name__)


def read(
    path: PathLike | Sequence[PathLike] | Any,
    topology: PathLike | None = None,
    types: Choices = None,
    molecules: Choices = None,
) -> Trajectory:
    """Open a trajectory without loading its frames.

    Args:
        path: A file, a glob (in natural order: 2 before 10), or a list of either; or an
            MDAnalysis Universe or AtomGroup.
        topology: A file with the bonds, where the trajectory has none.
        types: Keep only the beads of these types.
        molecules: Keep only these molecules: numbers, and ranges such as "1-20".
    """
    sources = (
        [UniverseSource(path)] if hasattr(path, "universe") else map(open_source, find_files(path))
    )
    return join_sources(list(sources), topology, Selection.parse(types, molecules))


def find_files(path: PathLike | Sequence[PathLike]) -> list[Path]:
    patterns = [path] if isinstance(path, str | os.PathLike) else path
    if not patterns:
        raise PolyjaxError("The list of files is empty.", "Give at least one.")
    return [file for pattern in patterns for file in _expand(pattern)]


def join_sources(
    sources: list[Source], topology: PathLike | None, selection: Selection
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
    system, notes = (None, []) if topology is None else _read_topology(topology)
    guessed = None
    if system is None or system.bonds is None:
        with suppress(PolyjaxError):  # a damaged frame is named when it is used
            guessed = guess_bonds(sources[0])
    trajectory = Trajectory(
        [(source, index) for source in sources for index in _without_restart_copies(source)],
        system,
        selection if selection.types or selection.molecules else None,
        guessed,
        notes,
    )
    if trajectory.topology is not None and not sources[0].ALWAYS_HAS_BOX:
        _note_borrowed_box(sources[0], trajectory.topology)
    for note in trajectory.notes:
        _log.warning(note)
    return trajectory


def _note_borrowed_box(source: Source, topology: Frame) -> None:
    with suppress(PolyjaxError):  # a damaged frame is named when it is used
        (first,) = source.read([0])
        if borrows_box(first, topology):
            source.notes.append(
                f"{source.path} has no box, so the topology's is used for every frame. That is "
                "right only for a run at constant volume."
            )


def _without_restart_copies(source: Source) -> list[int]:
    """A restart writes its first frame again, perhaps wrapped into the box anew."""
    steps = source.steps
    repeats = {index for index in range(1, len(steps)) if steps[index] == steps[index - 1]}
    if len(repeats) == len(steps) - 1 > 2:  # a converter that numbers no frames, not a restart
        repeats = set()
    suspects = sorted(repeats | {index - 1 for index in repeats})
    copies = set()
    with suppress(PolyjaxError):  # a damaged frame is named when it is used, and can be left out
        pairs = zip(suspects[1:], pairwise(source.read(suspects)), strict=True)
        for index, (before, frame) in pairs:
            if index in repeats and _is_copy(frame, before):
                copies.add(index)
                source.notes.append(
                    f"{source.path}: step {frame.step} is there twice, and is used once."
                )
    return [index for index in range(len(source)) if index not in copies]


def _is_copy(frame: Frame, before: Frame) -> bool:
    if not np.array_equal(before.ids, frame.ids):
        return False
    shifts = frame.positions - before.positions
    moves = frame.box.minimum_image(shifts)
    is_rewrapped = (shifts != moves).any(axis=1)  # and so rounded anew
    return not moves[~is_rewrapped].any() and bool(
        np.abs(moves).max() < 1e-4 * frame.box.heights.min()
    )


def _read_topology(path: PathLike) -> tuple[Frame, list[str]]:
    source = open_source(_expand(path)[0], most_bytes=0)
    frame = guess_bonds(source) or next(source.read([0]))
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
