"""CSV files: the tables that runs write, and those that users give."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.io import text

Table = Mapping[str, Sequence | np.ndarray]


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
    content = io.StringIO()
    writer = csv.writer(content, lineterminator="\n")
    if with_header:
        writer.writerow(columns)
    writer.writerows(zip(*map(_cells, columns.values()), strict=True))
    return content.getvalue().encode(errors="replace")


def _cells(column: Sequence | np.ndarray) -> Iterable[object]:
    is_whole = isinstance(column, np.ndarray) and column.dtype.kind in "iu"
    return np.asarray(column).tolist() if is_whole else map(_cell, column)


def _cell(value: object) -> object:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.7g}"
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value


def read_rows(path: Path, least: int = 2) -> list[tuple[int, list[str]]]:
    """A CSV file's rows with their line numbers, less blank ones and comments. All are as wide."""
    return split_rows(path, text.read_lines(path), least)


def split_rows(path: Path, lines: Sequence[str], least: int = 2) -> list[tuple[int, list[str]]]:
    lines = ["" if line.lstrip().startswith("#") else line for line in lines]
    first = next(filter(str.strip, lines), "")
    cells = csv.reader(lines, delimiter=max(",;\t", key=first.count), skipinitialspace=True)
    rows = [
        (cells.line_num, [cell.strip() for cell in row]) for row in cells if "".join(row).strip()
    ]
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
