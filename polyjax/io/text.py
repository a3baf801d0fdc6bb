"""What the readers of text formats share."""

import io
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from polyjax.errors import PolyjaxError
from polyjax.system.box import Box
from polyjax.system.frame import Frame

MAX_LINE = 2**20

_GZIP_MAGIC = b"\x1f\x8b"
_PACKED_BY = {".bz2": "bz2", ".xz": "lzma", ".lzma": "lzma", ".zst": "backports.zstd"}
_COLUMN_TYPES = {
    "id": "i8",
    "mol": "i8",
    "first": "i8",
    "second": "i8",
    "type": "U16",
    "number": "U16",
}

Columns = dict[str, np.ndarray]


class _Bytes(io.RawIOBase):
    """A file's content up to where it was cut off, with no line over the limit."""

    def __init__(self, path: Path) -> None:
        self._path, self.stored, self._line_so_far = path, path.open("rb"), 0
        module = _packed_by(path)
        self._content: Any = import_module(module).open(self.stored) if module else self.stored

    def readinto(self, buffer: Any) -> int:
        try:
            block = self._content.read1(min(len(buffer), MAX_LINE))
        except EOFError:  # a job's time limit leaves a compressed stream without its end
            return 0
        except Exception as error:  # each library has its own
            raise PolyjaxError(
                f"{self._path} cannot be read: {error}",
                "Check that it is complete, and compressed as its name says.",
            ) from None
        breaks = [place for end in (b"\n", b"\r") if (place := block.find(end)) >= 0]
        if self._line_so_far + min(breaks, default=len(block)) > MAX_LINE:
            raise PolyjaxError(
                f"{self._path} has a line of over {MAX_LINE:,} characters.",
                "It is damaged, or no text file: copy or write it again.",
            )
        tail = len(block) - 1 - max(block.rfind(b"\n"), block.rfind(b"\r"))
        self._line_so_far = tail if breaks else self._line_so_far + len(block)
        buffer[: len(block)] = block
        return len(block)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._line_so_far = 0
        return self._content.seek(offset, whence)

    def tell(self) -> int:
        return self._content.tell()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self.stored.close()
        super().close()


def is_compressed(path: Path) -> bool:
    return _packed_by(path) is not None


def _packed_by(path: Path) -> str | None:
    """The module that unpacks the file."""
    with path.open("rb") as file:
        return "gzip" if file.read(2) == _GZIP_MAGIC else _PACKED_BY.get(path.suffix.lower())


def open_binary(path: Path) -> io.BufferedReader:
    return io.BufferedReader(_Bytes(path))


def share_read(file: Any) -> float:
    """How far a file from `open_binary` has been read, as a share of its size on disk."""
    return file.raw.stored.tell() / os.fstat(file.raw.stored.fileno()).st_size


def parse_at(path: Path, offset: int, parse: Callable[[int], Frame]) -> Frame:
    """`parse(first_line)`. Lines are counted only for an error: that would slow every scan."""
    try:
        return parse(0)
    except PolyjaxError:
        line = line_at(path, offset)
        with located(f"{path}, frame at line {line}"):
            return parse(line)


def check_line_ends(path: Path, content: bytes) -> None:
    """For formats that are scanned a line at a time."""
    if b"\r" in content.strip() and b"\n" not in content.strip():
        raise PolyjaxError(
            f"{path} ends its lines with CR alone.", "Save it with LF or CRLF line ends."
        )


def line_at(path: Path, offset: int) -> int:
    with open_binary(path) as file:
        sizes = (min(MAX_LINE, offset - start) for start in range(0, offset, MAX_LINE))
        return 1 + sum(file.read(size).count(b"\n") for size in sizes)


def decode(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace")


def read_lines(path: Path) -> list[str]:
    """Of a small file, with their line breaks."""
    try:
        with open_binary(path.expanduser()) as file:
            return decode(file.read()).splitlines(keepends=True)
    except OSError as error:
        raise PolyjaxError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from None


def words(line: str) -> list[str]:
    """A line's words, without its comment."""
    return line.partition("#")[0].split()


def numbers(words: Sequence[str]) -> list[float]:
    """Empty unless every word is one."""
    try:
        return [float(word) for word in words]
    except ValueError:
        return []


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


def read_plain_table(content: bytes, columns: Mapping[str, int], width: int) -> Columns | None:
    """`read_table` at several times its speed, for rows as a program writes them.

    None for anything else, such as comments or a damaged row, which `read_table` deals with.
    """
    import pyarrow
    from pyarrow import csv

    if not content.isascii() or b"#" in content:
        return None
    letters = np.frombuffer(content, np.uint8)
    # Arrow takes exactly one blank between two values.
    is_gap = letters <= ord(" ")
    if (is_gap[1:] & is_gap[:-1]).any() or is_gap[:1].any() or b"\t" in content:
        is_end = (letters == ord("\n")) | (letters == ord("\r"))
        is_kept = ~is_gap | is_end
        is_kept[1:-1] |= ~is_gap[2:] & is_gap[1:-1]
        letters = letters[is_kept]
        letters[letters == ord("\t")] = ord(" ")
        is_leading = (letters[1:] == ord(" ")) & (letters[:-1] < ord(" "))
        letters = letters[np.append(True, ~is_leading)][int(letters[0] == ord(" ")) :]
    words = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
    kinds = {"i8": pyarrow.int64(), "U16": words, "f8": pyarrow.float64()}
    types = {str(at): kinds[_COLUMN_TYPES.get(name, "f8")] for name, at in columns.items()}
    try:
        table = csv.read_csv(
            pyarrow.BufferReader(pyarrow.py_buffer(letters)),
            csv.ReadOptions(use_threads=False, column_names=list(map(str, range(width)))),
            csv.ParseOptions(delimiter=" ", quote_char=False),
            csv.ConvertOptions(column_types=types, null_values=[], include_columns=list(types)),
        )
    except pyarrow.ArrowInvalid:
        return None

    def values(column: Any) -> np.ndarray:
        # By DLPack, since `to_numpy` would import pandas.
        whole = column.combine_chunks()
        if whole.type != words:
            return np.from_dlpack(whole)
        codes: np.ndarray = np.from_dlpack(whole.indices)
        return np.array(whole.dictionary.to_pylist(), str)[codes]

    return {name: values(table[str(at)]) for name, at in columns.items()}


def frame_of(
    table: np.ndarray | Columns,
    ids: Int[np.ndarray, " beads"],
    positions: Float[np.ndarray, "beads 3"],
    box: Box,
    step: int,
) -> Frame:
    """The rows in id order, with the table's types and molecules if it has them."""
    order = _id_order(ids)
    ids = ids[order]
    if (repeated := np.flatnonzero(np.diff(ids) == 0)).size:
        raise PolyjaxError(
            f"id {ids[repeated[0]]} occurs twice.", "Each atom needs an id of its own."
        )
    columns, types = table.dtype.names or () if isinstance(table, np.ndarray) else table, None
    if "type" in columns:  # stored no wider than they are, which saves half of a frame's memory
        types = table["type"].astype(f"U{np.char.str_len(table['type']).max()}")[order]
        if re.fullmatch(r"-?\d*\.\d*[1-9].*", types[0]):
            raise PolyjaxError(
                f"a type is {types[0]}, so the columns are not in the order expected.",
                "Name them: by the atom style in a data file, or by Properties= in an XYZ file.",
            )
    molecules = table["mol"][order] if "mol" in columns else None
    return Frame(positions.take(order, axis=0), box, ids, step, types, molecules)


def _id_order(ids: Int[np.ndarray, " beads"]) -> Int[np.ndarray, " beads"]:
    """Ids without gaps say their own places, which saves the sorting."""
    order = np.full(len(ids), -1)
    if len(ids) and int(ids.max()) - int(ids.min()) == len(ids) - 1:
        order[(ids - ids.min()).astype(int, copy=False)] = np.arange(len(ids))
    return order if order.min(initial=0) >= 0 else np.argsort(ids)


def coordinates(table: np.ndarray | Columns) -> Float[np.ndarray, "beads 3"]:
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
