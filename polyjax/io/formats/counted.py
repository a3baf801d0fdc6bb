"""Text formats whose frames are a count of atoms and a title, and then a row for each atom."""

import math
import re
from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from io import BufferedReader
from itertools import islice
from pathlib import Path

from polyjax.errors import PolyjaxError
from polyjax.io import text
from polyjax.io.formats.source import Named, Source
from polyjax.system.frame import Frame, check_bead_count

_ROW = re.compile(rb"(?:\xef\xbb\xbf)?\s*+[^#\s\xef]")
_STEP = re.compile(r"\b(?:timestep|step)\s*[=:]\s*\"?(\d+)", re.IGNORECASE)
_TIME = re.compile(r"\b(?:(?i:time)|t)\s*=\s*\"?(-?\d+\.?\d*(?:[eE][-+]?\d+)?)")


class CountedFile(Source):
    TITLE_FIRST: bool
    ROWS_AFTER_ATOMS: int
    HAS_FIXED_FORMAT = False

    def __init__(self, path: Path, most_bytes: float = math.inf) -> None:
        super().__init__(path)
        self._spans: list[tuple[int, int]] = []
        with text.open_binary(path) as file:
            rows = filter(_ROW.match, file)
            while file.peek():
                start = file.tell()
                title = file.readline() if self.TITLE_FIRST else b""
                if (count := next(rows, None)) is None:
                    break
                title = title or _title(file, rows)
                needed = self._count(count, start) + self.ROWS_AFTER_ATOMS
                last = deque(enumerate(islice(rows, needed), start=1), maxlen=200)
                lines = [text.decode(row) for _, row in last]
                if not last or last[-1][0] < needed or self.may_be_cut(lines):
                    line = text.line_at(path, start)
                    self.note_incomplete(f"the frame at line {line}", "", not self._spans)
                    break
                self._spans.append((start, file.tell()))
                step = _STEP.search(text.decode(title))
                self.steps.append(int(step[1]) if step else len(self.steps))
                self.has_steps &= step is not None
                self.records_sides |= bool(re.search(rb"(?i)\bpbc\s*=", title))
                time = _TIME.search(text.decode(title))
                self.times.append(float(time[1]) if time else None)
                if text.ends_in_word(lines[-1]) and not self.HAS_FIXED_FORMAT:
                    self.note_missing_line_break()
                if file.tell() > most_bytes and file.peek():
                    self.share_scanned = text.share_read(file)
                    break

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        with text.open_binary(self.path) as file:
            for index in indices:
                start, stop = self._spans[index]
                file.seek(start)
                lines = text.decode(file.read(stop - start)).splitlines()
                parse = partial(self.parse, lines, self.steps[index] or 0)
                yield replace(text.parse_at(self.path, start, parse), time=self.times[index])

    def read_elements(self) -> Named | None:
        (frame,) = self.read([0])
        return frame, frame.type_names

    @abstractmethod
    def parse(self, lines: list[str], step: int, first_line: int) -> Frame: ...

    @abstractmethod
    def may_be_cut(self, last_rows: list[str]) -> bool: ...

    def _count(self, row: bytes, offset: int) -> int:
        text.check_line_ends(self.path, row)
        words = text.words(text.decode(row))
        if len(words) != 1 or not words[0].isdecimal() or not words[0].strip("0"):
            raise PolyjaxError(
                f"{self.path}: the frame at line {text.line_at(self.path, offset)} has "
                f"{' '.join(words)[:60]!r} in place of its number of atoms.",
                "Check the count of the frame before it.",
            )
        with text.located(self.path):
            check_bead_count(int(words[0][:100]))
        return int(words[0])


def _title(file: BufferedReader, rows: Iterator[bytes]) -> bytes:
    """The line after the count, which may be empty; or else settings after empty lines."""
    title, after = file.readline(), file.tell()
    if not _ROW.match(title) and b"=" not in title:
        if b"=" in (row := next(rows, b"")).partition(b"#")[0]:
            return row
        file.seek(after)
    return title
