"""A line for each analysed frame: its record, and checksums of its input and of what was written.

Nothing is synced frame by frame. A line counts only if the files still hold what it says.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from polyjax.io.annotated import written_checksum
from polyjax.runtime.disk import atomic, checksum
from polyjax.version import __version__

JOURNAL = "frames.jsonl"
RECORD_VERSION = 1
"""Raise it when a frame's record or rows change: frames recorded before are then analysed again."""

_UNVERSIONED = "0.3.0"  # the release whose lines name none, and have it in their checksums

Line = dict[str, Any]


def read_journal(path: Path) -> list[Line]:
    """The lines before the first that is damaged."""
    lines: list[Line] = []
    for text in path.read_bytes().split(b"\n") if path.is_file() else []:
        try:
            line = json.loads(text)
            if line.pop("checksum") != checksum(_UNVERSIONED, line):
                break
        except (ValueError, KeyError, TypeError, AttributeError):
            break
        lines.append(line)
    return lines


def write_journal(path: Path, lines: Sequence[Line]) -> None:
    with atomic(path) as draft:
        draft.write_text("".join(map(journal_text, lines)))


def journal_text(line: Line) -> str:
    sealed = line | {"checksum": checksum(_UNVERSIONED, line)}
    return json.dumps(sealed, separators=(",", ":")) + "\n"


def current_version() -> list[str | int]:
    return [__version__, RECORD_VERSION]


def last_mark(lines: Sequence[Line], name: str) -> int:
    """Where a file ended after these lines."""
    return lines[-1]["written"][name][1] if lines else 0


def borne_out(lines: Sequence[Line], folder: Path) -> list[Line]:
    """The lines before the first of another version, or whose output the files do not hold."""
    for index, line in enumerate(lines):
        if line.get("version") != current_version():
            return list(lines[:index])
        for name, (start, stop, expected) in line["written"].items():
            if written_checksum(folder / name, start, stop) != expected:
                return list(lines[:index])
    return list(lines)
