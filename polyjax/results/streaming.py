"""The pass of an analysis through all frames: write each one's results, and keep a small record."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from polyjax.io.annotated import (
    AnnotatedFrame,
    Columns,
    Record,
    open_annotated,
    read_columns,
    written_checksum,
)
from polyjax.io.tables import append_rows
from polyjax.results.identity import frame_checksum
from polyjax.results.journal import (
    borne_out,
    current_version,
    journal_text,
    last_mark,
    read_journal,
    write_journal,
)
from polyjax.runtime.progress import track

Annotate = Callable[[range, Record | None], Iterator[AnnotatedFrame]]
"""Takes the indices of frames, and the record of the frame before them."""
Revise = Callable[[Record, Columns], Record]
"""Corrects what depends on later frames in a record from before the input grew."""


def stream(
    annotate: Annotate,
    n_frames: int,
    path: Path,
    journal_path: Path,
    label: str,
    revise: Revise | None,
) -> tuple[list[Record], int]:
    """Analyse the frames that are not written yet, and append them to `path`.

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
        for result in track(annotate(range(start, n_frames), before), label, n_frames, start):
            marks = {
                name: append_rows(path.with_name(name), rows, last_mark(lines, name))
                for name, rows in result.tables.items()
            } | {path.name: writer.append(result.frame, result.columns)}
            spans = {name: (last_mark(lines, name), mark) for name, mark in marks.items()}
            line = {
                "version": current_version(),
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
    if revise is not None and outdated:
        written = track(read_columns(path, range(outdated)), "Revising frames", outdated)
        records[:outdated] = map(revise, records[:outdated], written)
    return records, start
