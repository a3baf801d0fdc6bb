"""The pass of an analysis through all frames: write each one's results, and keep a small record."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from polyjax.frame import Frame
from polyjax.io import Trajectory
from polyjax.io.annotated import Columns, open_annotated
from polyjax.io.tables import Table, append_rows
from polyjax.parallel import shares
from polyjax.progress import track

Record = dict[str, Any]


class Analysed(NamedTuple):
    frame: Frame
    columns: Columns
    """Per particle."""
    record: Record
    """Small, and fit for JSON."""
    tables: Mapping[str, Table] = {}
    """Rows to append to CSV files, by name."""


def stream(
    analyse: Callable[[range, Record | None], Iterator[Analysed]],
    n_frames: int,
    path: Path,
    journal_path: Path,
    label: str,
) -> tuple[list[Record], int]:
    """Analyse the frames that the journal does not list yet, and append them to `path`.

    `analyse` gets their indices, and the record of the frame before them.

    Returns:
        The records of all frames, and the frame that this call started from.
    """
    lines = _read_journal(journal_path) if path.exists() else []
    start = len(lines)
    last: Record = lines[-1] if lines else {"mark": 0, "record": None}
    with (
        open_annotated(path, last["mark"]) as writer,
        journal_path.open("a" if lines else "w") as journal,
    ):
        for result in track(
            analyse(range(start, n_frames), last["record"]), label, n_frames, start
        ):
            sizes = {
                name: append_rows(path.with_name(name), rows, last.get("sizes", {}).get(name, 0))
                for name, rows in result.tables.items()
            }
            mark = writer.append(result.frame, result.columns)
            lines.append(last := {"mark": mark, "sizes": sizes, "record": result.record})
            print(json.dumps(last), file=journal, flush=True)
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
        "frames_per_device": shares(len(trajectory) - start),
        "length_unit": trajectory.unit,
    }
