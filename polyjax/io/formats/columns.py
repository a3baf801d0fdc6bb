"""From the rows of atoms in a text file to a frame."""

import re
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from polyjax.errors import PolyjaxError
from polyjax.system.box import Box
from polyjax.system.frame import Frame

_COLUMN_TYPES = {
    "id": "i8",
    "mol": "i8",
    "first": "i8",
    "second": "i8",
    "type": "U16",
    "number": "U16",
}

_LONGEST_WORD = 100
_BLOCK_BYTES = 2**20  # so that the work on a block stays in the cache
_MOST_THREADS = 4
_LINE_END = re.compile(rb"\n")

Columns = dict[str, np.ndarray]


def read_table(
    lines: Sequence[str], first_line: int, columns: Mapping[str, int], width: int
) -> Columns:
    """Named columns of rows that have `width` words each."""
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
        table = parse(lines)
        return {name: _narrowed(table[name]) for name in columns}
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


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Words are stored no wider than they are, which saves half of a frame's memory."""
    if values.dtype.kind != "U":
        return values.copy()  # a view would keep all columns alive
    return values.astype(f"U{np.char.str_len(values).max(initial=1)}")


def read_plain_table(content: memoryview, columns: Mapping[str, int], width: int) -> Columns | None:
    """`read_table` at several times its speed, for rows as a program writes them.

    None for anything else, such as comments or a damaged row, which `read_table` deals with.
    """
    import pyarrow

    blocks, start = [], 0
    while start < len(content):
        end = _LINE_END.search(content, start + _BLOCK_BYTES)
        blocks.append(np.frombuffer(content[start : end and end.end()], np.int8))
        start += len(blocks[-1])
    try:
        # NumPy and Arrow both release the GIL.
        with ThreadPoolExecutor(min(pyarrow.cpu_count(), _MOST_THREADS)) as pool:
            parts = list(pool.map(partial(_read_block, columns=columns, width=width), blocks))
        return {name: np.concatenate([part[name] for part in parts]) for name in columns}
    except ValueError:
        return None


def _read_block(
    letters: Int[np.ndarray, " bytes"], columns: Mapping[str, int], width: int
) -> Columns:
    """NumPy finds the words faster than Arrow's CSV reader, and between blanks of any kind."""
    if letters.min() < ord("\t") or (letters == ord("#")).any():  # beyond ASCII is negative
        raise ValueError("not plain text")
    is_word = np.concatenate([[False], letters > ord(" "), [False]])
    edges = np.flatnonzero(is_word[1:] != is_word[:-1]).reshape(-1, width, 2)
    _check_one_row_a_line(letters, edges[:, 0, 0], edges[:, -1, 1])
    return {
        name: _convert(letters, edges[:, at], _COLUMN_TYPES.get(name, "f8"))
        for name, at in columns.items()
    }


def _check_one_row_a_line(
    letters: Int[np.ndarray, " bytes"],
    starts: Int[np.ndarray, " rows"],
    ends: Int[np.ndarray, " rows"],
) -> None:
    """Or a value that one row lacks, and another has too many, would shift all between them."""
    is_break = letters[: ends.max()] == ord("\n")
    if np.count_nonzero(is_break) != len(starts) - 1:
        raise ValueError("not a line for each row")
    if not is_break[starts[1:] - 1].all():  # the rows are indented
        breaks = np.flatnonzero(is_break)
        if ((breaks < ends[:-1]) | (breaks > starts[1:])).any():
            raise ValueError("a line ends within a row")


def _convert(
    letters: Int[np.ndarray, " bytes"], edges: Int[np.ndarray, "rows 2"], kind: str
) -> np.ndarray:
    """The words that start and end at these places."""
    import pyarrow

    if kind.startswith("U"):
        starts, ends = edges.T[..., None]
        if (longest := (ends - starts).max()) > _LONGEST_WORD:
            raise ValueError("no name of a type")
        places = starts + np.arange(longest)
        padded = letters.take(places, mode="clip") * (places < ends)
        return padded.astype(np.uint32).view(f"U{longest}")[:, 0]
    # Arrow reads the words where they stand: what lies between two of them is a null to it.
    offsets = np.ascontiguousarray(edges.view("V16")).view(np.int64)
    every_other = np.full(len(edges) // 4 + 1, 0b01010101, np.uint8)
    buffers = list(map(pyarrow.py_buffer, (every_other, offsets, letters)))
    words = pyarrow.Array.from_buffers(pyarrow.large_string(), offsets.size - 1, buffers)
    numbers = words.cast(pyarrow.from_numpy_dtype(np.dtype(kind)))
    return np.frombuffer(numbers.buffers()[1], kind, len(words))[::2].copy()


def frame_of(
    table: Columns, positions: Float[np.ndarray, "beads 3"], box: Box, **others: Any
) -> Frame:
    """The rows in id order, with the table's types and molecules if it has them."""
    ids, types, molecules = table["id"], table.get("type"), table.get("mol")
    if not (ids[1:] > ids[:-1]).all():
        order = _id_order(ids)
        ids, positions = ids[order], positions.take(order, axis=0)
        types, molecules = (None if each is None else each[order] for each in (types, molecules))
        if (repeated := np.flatnonzero(ids[1:] == ids[:-1])).size:
            raise PolyjaxError(
                f"id {ids[repeated[0]]} occurs twice.", "Each atom needs an id of its own."
            )
    if types is not None and re.fullmatch(r"-?\d*\.\d*[1-9].*", types[0]):
        raise PolyjaxError(
            f"a type is {types[0]}, so the columns are not in the order expected.",
            "Name them: by the atom style in a data file, or by Properties= in an XYZ file.",
        )
    return Frame(positions, box, ids, types=types, molecules=molecules, **others)


def _id_order(ids: Int[np.ndarray, " beads"]) -> Int[np.ndarray, " beads"]:
    """Ids without gaps say their own places, which saves the sorting."""
    order = np.full(len(ids), -1)
    if int(ids.max()) - int(ids.min()) == len(ids) - 1:
        order[ids - ids.min()] = np.arange(len(ids))
    return order if order.min() >= 0 else np.argsort(ids)


def coordinates(table: Columns) -> Float[np.ndarray, "beads 3"]:
    return np.column_stack([table["x"], table["y"], table["z"]])


def lammps_unit(style: str) -> str | None:
    """The unit of length in a LAMMPS unit style."""
    names = {"lj": "reduced units", "real": "Å", "metal": "Å", "si": "m", "cgs": "cm", "nano": "nm"}
    return (names | {"micro": "µm", "electron": "bohr"}).get(style.lower())


def restricted_cell(
    lengths: Float[np.ndarray, "3"], xy: float, xz: float, yz: float
) -> Float[np.ndarray, "3 3"]:
    """LAMMPS's cell: the first vector along x, the second in the xy plane."""
    if not (lengths > 0).all():
        raise PolyjaxError(f"The box has sides {lengths.tolist()}.", "Check its bounds.")
    return np.diag(lengths) + np.array([[0, 0, 0], [xy, 0, 0], [xz, yz, 0]])
