"""What the readers of LAMMPS's text formats share."""

import gzip
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from polyjax.errors import PolyjaxError

_COLUMN_TYPES = {"id": "i8", "mol": "i8", "first": "i8", "second": "i8", "type": "U16"}


def open_binary(path: Path) -> gzip.GzipFile | io.BufferedReader:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def decode(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace")


def read_lines(path: Path) -> list[str]:
    """Of a small file, with their line breaks."""
    try:
        return decode(path.expanduser().read_bytes()).splitlines(keepends=True)
    except OSError as error:
        raise PolyjaxError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from None


def words(line: str) -> list[str]:
    """A line's words, without its comment."""
    return line.partition("#")[0].split()


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file or line in front of the errors raised within."""
    try:
        yield
    except PolyjaxError as error:
        raise PolyjaxError(f"{place}: {error}") from None


def read_table(
    lines: Sequence[str], first_line: int, columns: Mapping[str, int], width: int
) -> np.ndarray:
    """Named columns of rows that have `width` words each, as a structured array."""
    name_at = {index: name for name, index in columns.items()}
    dtype = [
        (name_at[index], _COLUMN_TYPES.get(name_at[index], "f8"))
        if index in name_at
        else (f"_{index}", "U1")
        for index in range(width)
    ]

    def parse(rows: Sequence[str]) -> np.ndarray:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # callers count rows
            return np.loadtxt(rows, dtype=dtype, ndmin=1)

    try:
        return parse(lines)
    except ValueError:
        pass
    good, bad = 0, len(lines)  # NumPy's row numbers skip blank lines, so bisect for the culprit
    while bad - good > 1:
        middle = (good + bad) // 2
        try:
            parse(lines[good:middle])
            good = middle
        except ValueError:
            bad = middle
    raise PolyjaxError(
        f"line {first_line + good} reads {lines[good].strip()[:100]!r}, where {width} values "
        f"were expected, among them {', '.join(columns)}.",
        "Repair or remove that line.",
    )


def id_order(ids: Int[np.ndarray, " beads"]) -> Int[np.ndarray, " beads"]:
    order = np.argsort(ids, kind="stable")
    repeated = np.flatnonzero(np.diff(ids[order]) == 0)
    if len(repeated):
        raise PolyjaxError(
            f"id {ids[order[repeated[0]]]} occurs twice.", "Each atom needs an id of its own."
        )
    return order


def coordinates(table: np.ndarray) -> Float[np.ndarray, "beads 3"]:
    return np.column_stack([table["x"], table["y"], table["z"]])


def restricted_cell(
    lengths: Float[np.ndarray, "3"], xy: float, xz: float, yz: float
) -> Float[np.ndarray, "3 3"]:
    """LAMMPS's cell: the first vector along x, the second in the xy plane."""
    if not (lengths > 0).all():
        raise PolyjaxError(f"The box has sides {lengths.tolist()}.", "Check its bounds.")
    return np.diag(lengths) + np.array([[0, 0, 0], [xy, 0, 0], [xz, yz, 0]])
