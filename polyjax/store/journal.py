"""A line for each analysed frame: its record, and checksums of its input and of what was written.

To resume a run, to let it grow and to merge its parts are one thing: to keep the frames whose lines
are still valid. Nothing is synced frame by frame, so a line is valid only if the files still hold
what it says.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from polyjax.io.annotated import (
    AnnotatedFrame,
    Columns,
    Record,
    open_annotated,
    read_columns,
    written_checksum,
)
from polyjax.io.tables import append_rows
from polyjax.runtime.disk import atomic, checksum
from polyjax.runtime.progress import track
from polyjax.store.command import frame_checksum
from polyjax.version import __version__

JOURNAL = "frames.jsonl"
RECORD_VERSION = 2
"""Raise it when a frame's record or rows change: frames recorded before are then analysed again."""

_SEAL = "0.3.0"  # part of every line's checksum

Line = dict[str, Any]
Annotate = Callable[[range, Record | None], Iterator[AnnotatedFrame]]
"""Takes the indices of frames, and the record of the frame before them."""
Revise = Callable[[Record, Columns], Record]
"""Corrects what depends on later frames in a record from before the input grew."""


def write_frames(
    annotate: Annotate, n_frames: int, path: Path, journal: Path, label: str, revise: Revise | None
) -> tuple[list[Record], int]:
    """Append the frames that are not written yet to `path`, and their rows to the tables by it.

    Returns:
        The records of all frames, and the frame that this call started from.
    """
    lines = valid_lines(journal, path.parent)
    start, before = len(lines), lines[-1]["record"] if lines else None
    write_journal(journal, lines)
    ends = {name: span[1] for line in lines[-1:] for name, span in line["written"].items()}
    for name in ends.keys() - {path.name}:
        os.truncate(path.with_name(name), ends[name])
    with open_annotated(path, ends.get(path.name, 0)) as writer, journal.open("a") as file:
        for each in track(annotate(range(start, n_frames), before), label, n_frames, start):
            marks = {
                name: append_rows(path.with_name(name), rows, ends.get(name, 0))
                for name, rows in each.tables.items()
            } | {path.name: writer.append(each.frame, each.columns)}
            spans, ends = {name: (ends.get(name, 0), mark) for name, mark in marks.items()}, marks
            line = {
                "version": [__version__, RECORD_VERSION],
                "frame": frame_checksum(each.frame if each.source is None else each.source),
                "written": {
                    name: [*span, written_checksum(path.with_name(name), *span)]
                    for name, span in spans.items()
                },
                "record": each.record,
            }
            lines.append(line)
            print(_sealed(line), end="", file=file, flush=True)
    records = [line["record"] for line in lines]
    if revise is not None and (outdated := sum("outdated" in line for line in lines)):
        written = track(read_columns(path, range(outdated)), "Revising frames", outdated)
        records[:outdated] = map(revise, records[:outdated], written)
    return records, start


def read_journal(path: Path) -> list[Line]:
    """The lines before the first that is damaged."""
    lines: list[Line] = []
    for text in path.read_bytes().split(b"\n") if path.is_file() else []:
        try:
            line = json.loads(text)
            if line.pop("checksum") != checksum(_SEAL, line):
                break
        except (ValueError, KeyError, TypeError, AttributeError):
            break
        lines.append(line)
    return lines


def valid_lines(journal: Path, folder: Path) -> list[Line]:
    """The lines before the first of another version, or whose output the folder does not hold."""

    def is_valid(line: Line) -> bool:
        return line.get("version") == [__version__, RECORD_VERSION] and all(
            written_checksum(folder / name, start, stop) == expected
            for name, (start, stop, expected) in line["written"].items()
        )

    return list(takewhile(is_valid, read_journal(journal)))


def write_journal(path: Path, lines: Sequence[Line]) -> None:
    with atomic(path) as draft:
        draft.write_text("".join(map(_sealed, lines)))


def _sealed(line: Line) -> str:
    return json.dumps(line | {"checksum": checksum(_SEAL, line)}, separators=(",", ":")) + "\n"
