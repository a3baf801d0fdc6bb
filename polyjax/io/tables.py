"""CSV files: the tables that runs write, and those that users give."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.io import text

Table = Mapping[str, Sequence | np.ndarray]

# A spreadsheet would run such text as a formula, and a reader would skip or trim it. So it gets a
# quote in front, as does text that looks guarded already.
_NEEDS_GUARD = re.compile(r"'*[-=+@#\s]")
_USERS_TEXT = "file", "sequence", "archetype", "type", "name"  # columns; 007 is no number there


def write_table(path: Path, columns: Table) -> None:
    """Write columns of equal length. NaN and None leave an empty cell."""
    append_rows(path, columns, 0)


def append_rows(path: Path, columns: Table, size: int) -> int:
    """Go on after the first `size` bytes of a table, and return its new size."""
    with path.open("ab") as file:
        file.truncate(size)
        file.write(csv_bytes(columns, with_header=size == 0))
    return path.stat().st_size


def csv_bytes(columns: Table, with_header: bool = True) -> bytes:
    rows: list[str] = []
    writer = csv.writer(SimpleNamespace(write=rows.append))  # with CRLF, it quotes both in a cell
    if with_header:
        writer.writerow(columns)
    writer.writerows(zip(*map(_cells, columns.values()), strict=True))
    return "".join(f"{row[:-2]}\n" for row in rows).encode(errors="replace")


def _cells(column: Sequence | np.ndarray) -> Iterable[object]:
    if not isinstance(column, np.ndarray):
        return map(_cell, column)
    if column.dtype.kind in "iu":
        return column.tolist()
    # Words repeat, and Python's own numbers are written much faster than NumPy's.
    return map(cache(_cell) if column.dtype.kind == "U" else _cell, column.tolist())


def _cell(value: object) -> object:
    if isinstance(value, (float, np.floating)):
        return "" if math.isnan(value) else f"{value:.7g}"
    if isinstance(value, str) and _NEEDS_GUARD.match(value):
        return f"'{value}"
    return value


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell) else cell


def read_own_table(content: bytes) -> Any:
    """From `csv_bytes` to a pandas table, with all text as it was given."""
    import pandas as pd  # slow to import, and the commands do without it

    table = pd.read_csv(
        io.BytesIO(content),
        dtype=dict.fromkeys(_USERS_TEXT, str),
        keep_default_na=False,
        na_values=[""],
    )
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(_unguarded, na_action="ignore").astype(table[name].dtype)
    return table


def read_rows(path: Path, least: int = 2) -> list[tuple[int, list[str]]]:
    """A CSV file's rows with their line numbers, less blank ones and comments. All are as wide."""
    return split_rows(path, [*io.StringIO("".join(text.read_lines(path)), newline="")], least)


def split_rows(path: Path, lines: Sequence[str], least: int = 2) -> list[tuple[int, list[str]]]:
    def uncommented() -> Iterator[str]:
        for number, line in enumerate(lines):
            is_comment = number == ended and line.lstrip().startswith("#")  # not within a cell
            yield "" if is_comment else line

    first = next((line for line in lines if line.strip()[:1] not in ("", "#")), "")
    cells = csv.reader(uncommented(), delimiter=max(",;\t", key=first.count), skipinitialspace=True)
    rows, ended = [], 0
    for row in cells:
        ended = cells.line_num
        if "".join(row).strip():
            rows.append((ended, [_unguarded(cell.strip()) for cell in row]))
    if len(rows) < least:
        raise PolyjaxError(f"{path} has no rows under a header.", "Give a comma-separated table.")
    for number, row in rows:
        if len(row) != len(rows[0][1]):
            raise PolyjaxError(
                f"{path}: line {number} has {len(row)} cells, and line {rows[0][0]} has "
                f"{len(rows[0][1])}.",
                "Give a comma-separated table with one header line and decimal points.",
            )
    return rows


def read_column(path: Path, name: str) -> list[tuple[int, str]]:
    """The cells under a heading, or of the first column if there is none, with line numbers."""
    rows = read_rows(path, least=1)
    header = [cell.lower() for cell in rows[0][1]]
    column = header.index(name) if name in header else 0
    if name in header:
        rows = read_rows(path)[1:]
    return [(line, row[column].partition("#")[0].strip()) for line, row in rows]


def number_in(path: Path, line: int, cell: str) -> float:
    try:
        return float(np.asarray_chkfinite(cell.partition("#")[0], float))
    except ValueError:
        raise PolyjaxError(
            f"{path}: line {line} has {cell[:50]!r} where a number belongs.",
            "Repair or remove that line.",
        ) from None
