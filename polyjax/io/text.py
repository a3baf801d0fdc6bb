"""Text files as jobs leave them: compressed or not, and perhaps cut off within a line."""

import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from polyjax.errors import PolyjaxError
from polyjax.system.frame import Frame

MAX_LINE = 2**20

_FIRST_BREAK, _TO_LAST_BREAK = re.compile(rb"[\r\n]"), re.compile(rb"(?s).*[\r\n]")
_GZIP_MAGIC = b"\x1f\x8b"
_PACKED_BY = {".bz2": "bz2", ".xz": "lzma", ".lzma": "lzma", ".zst": "backports.zstd"}

_MOST_COMPARED, _FEWEST_COMPARED = 200, 15  # rows
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


class _Bytes(io.RawIOBase):
    """A file's content up to where it was cut off, with no line over the limit."""

    def __init__(self, path: Path) -> None:
        self._path, self.stored, self._line_so_far = path, path.open("rb"), 0
        module = _packed_by(path)
        self._content: Any = import_module(module).open(self.stored) if module else self.stored

    def readinto(self, buffer: Any) -> int:
        try:
            view = memoryview(buffer)[:MAX_LINE]
            block = view[: self._content.readinto1(view)]
        except EOFError:  # a job's time limit leaves a compressed stream without its end
            return 0
        except Exception as error:  # each library has its own
            raise PolyjaxError(
                f"{self._path} cannot be read: {error}",
                "Check that it is complete, and compressed as its name says.",
            ) from None
        first, last = _FIRST_BREAK.search(block), _TO_LAST_BREAK.match(block)
        if self._line_so_far + (first.start() if first else len(block)) > MAX_LINE:
            raise PolyjaxError(
                f"{self._path} has a line of over {MAX_LINE:,} characters.",
                "It is damaged, or no text file: copy or write it again.",
            )
        self._line_so_far = len(block) + (-last.end() if last else self._line_so_far)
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


def decode(content: bytes | memoryview) -> str:
    return str(content, "utf-8-sig", errors="replace")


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


def ends_in_word(content: str) -> bool:
    """With no line break, space or comment after it."""
    return not content[-1].isspace() and "#" not in content.rpartition("\n")[2]


def is_cut(content: str, rows: Sequence[str], width: int) -> bool:
    """Whether a file without a last line break has lost the end of its last number.

    Only the rows before it can show that.

    >>> is_cut("1.125\\n1.5", ["1.125", "1.5"], 1), is_cut("1.250\\n1.5", ["1.250", "1.5"], 1)
    (False, True)
    """
    if not rows or content[-1] in "\r\n" or not content.endswith(rows[-1]):
        return False
    if len(words(rows[-1])) < width:
        return True
    *before, last = [words(row)[-1] for row in rows[-_MOST_COMPARED:]]
    if not ends_in_word(content) or not before or not all(map(_NUMBER.fullmatch, before)):
        return False
    if not _NUMBER.fullmatch(last) or (last.endswith(".") and not before[-1].endswith(".")):
        return True
    decimals = {_decimals(word) for word in before}
    is_plenty = len(set(before)) >= _FEWEST_COMPARED
    if len(decimals) == 1 and decimals != {0}:
        # A free format would drop zeros at the end, and would not give every row an exponent.
        is_padded = any(re.search(r"\.\d+0$|e", word, re.IGNORECASE) for word in before)
        if is_plenty or is_padded:
            return _decimals(last) < min(decimals)
    is_repeated_id = decimals == {0} and len(set(before)) == len(before) and last in before
    return is_plenty and (is_repeated_id or _digits(last) < min(map(_digits, before)))


def _decimals(number: str) -> int:
    return len(number.partition(".")[2])


def _digits(number: str) -> int:
    return len(number.replace(".", "").lstrip("-+0"))
