"""The pass of an analysis through all frames: write each one's results, and keep a small record."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from polyjax.frame import Frame
from polyjax.io import Trajectory
from polyjax.io.annotated import Columns, open_annotated
from polyjax.progress import track

Analysed = tuple[Frame, Columns, dict[str, Any]]
"""A frame to write, its results per particle, and a record that JSON can hold."""


def stream(
    analyse: Callable[[range], Iterator[Analysed]],
    n_frames: int,
    path: Path,
    journal_path: Path,
    label: str,
) -> tuple[list[dict[str, Any]], int]:
    """Analyse the frames that the journal does not list yet, and append them to `path`.

    Returns:
        The records of all frames, and the frame that this call started from.
    """
    lines = _read_journal(journal_path) if path.exists() else []
    start = len(lines)
    with (
        open_annotated(path, lines[-1]["mark"] if lines else 0) as writer,
        journal_path.open("a" if lines else "w") as journal,
    ):
        for frame, columns, record in track(
            analyse(range(start, n_frames)), label, n_frames, start
        ):
            lines.append({"mark": writer.append(frame, columns), "record": record})
            print(json.dumps(lines[-1]), file=journal, flush=True)
    return [line["record"] for line in lines], start


def _read_journal(path: Path) -> list[dict[str, Any]]:
    """The complete lines; one that an interruption cut short is removed."""
    with path.open("ab+") as file:
        file.seek(0)
        lines = file.read().split(b"\n")[:-1]
        file.truncate(sum(len(line) + 1 for line in lines))
    return [json.loads(line) for line in lines]


def describe_pass(trajectory: Trajectory, start: int, notes: list[str]) -> dict[str, Any]:
    """What every analysis says in its summary of the frames that it went through."""
    return {
        "files": [str(source.path) for source in trajectory.sources],
        "notes": trajectory.notes + notes,
        "resumed_from": start,
        "frames_per_device": [len(trajectory)],
    }
