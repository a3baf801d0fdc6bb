"""The pass of an analysis through all frames: write each one's results, and keep a small record."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from polyjax.io import Trajectory
from polyjax.io.annotated import Columns, open_annotated, written_checksum
from polyjax.io.tables import Table, append_rows
from polyjax.results.identity import frame_checksum
from polyjax.results.journal import borne_out, journal_text, last_mark, read_journal, write_journal
from polyjax.runtime.parallel import shares
from polyjax.runtime.progress import track
from polyjax.system.frame import Frame

Record = dict[str, Any]


class Analysed(NamedTuple):
    frame: Frame
    columns: Columns
    """Per particle."""
    record: Record
    """Small, and fit for JSON."""
    tables: Mapping[str, Table] = {}
    """Rows to append to CSV files, by name."""
    source: Frame | None = None
    """The frame that was read, if `frame` is made from it."""


def stream(
    analyse: Callable[[range, Record | None], Iterator[Analysed]],
    n_frames: int,
    path: Path,
    journal_path: Path,
    label: str,
    revise: Callable[[list[Record], Path], list[Record]] = lambda records, _: records,
) -> tuple[list[Record], int]:
    """Analyse the frames that are not written yet, and append them to `path`.

    Args:
        analyse: Gets their indices, and the record of the frame before them.
        revise: Gets the records of the first frames and `path`, if they were made before the input
            had grown. It corrects whatever in them depends on the later frames.

    Returns:
        The records of all frames, and the frame that this call started from.
    """
    lines = borne_out(read_journal(journal_path), path.parent)
    start, before = len(lines), lines[-1]["record"] if lines else None
    outdated = sum("outdated" in line for line in lines)
    write_journal(journal_path, lines)
    for name in set(lines[-1]["written"] if lines else ()) - {path.name}:
        os.truncate(path.with_name(name), last_mark(lines, name))
    with (
        open_annotated(path, last_mark(lines, path.name)) as writer,
        journal_path.open("a") as journal,
    ):
        for result in track(analyse(range(start, n_frames), before), label, n_frames, start):
            marks = {
                name: append_rows(path.with_name(name), rows, last_mark(lines, name))
                for name, rows in result.tables.items()
            } | {path.name: writer.append(result.frame, result.columns)}
            spans = {name: (last_mark(lines, name), mark) for name, mark in marks.items()}
            line = {
                "frame": frame_checksum(result.frame if result.source is None else result.source),
                "written": {
                    name: [*span, written_checksum(path.with_name(name), *span)]
                    for name, span in spans.items()
                },
                "record": result.record,
            }
            lines.append(line)
            print(journal_text(line), end="", file=journal, flush=True)
    records = [line["record"] for line in lines]
    return revise(records[:outdated], path) + records[outdated:] if outdated else records, start


def describe_pass(trajectory: Trajectory, start: int, notes: list[str]) -> dict[str, Any]:
    """What every analysis says in its summary of the frames that it went through."""
    return {
        "files": [str(source.path) for source in trajectory.sources],
        "notes": trajectory.notes + notes,
        "resumed_from": start,
        "frames_per_device": shares(len(trajectory) - start),
        "length_unit": trajectory.unit,
    }
