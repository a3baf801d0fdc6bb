"""LAMMPS text dumps, of styles `atom` and `custom`."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.io import text
from polyjax.io.formats.columns import (
    coordinates,
    frame_of,
    lammps_unit,
    read_plain_table,
    read_table,
    restricted_cell,
)
from polyjax.io.formats.source import Named, Source
from polyjax.system.box import Box
from polyjax.system.frame import Frame, check_bead_count

_ITEM = re.compile(rb"ITEM:[ \t]*(TIMESTEP|TIME|UNITS)\b\s*(\S{0,99})", re.IGNORECASE)
_ROW = re.compile(r"\s*[^#\s]")
_ATOMS_TITLE = re.compile(rb"(?m)^ITEM: ATOMS [^\r\n]*\r?\n")
_LARGE_FRAME = 2**18  # bytes, from which the fast parser repays its import
_SCAN_BYTES = 2**22
_COORDINATE_FORMS = ("", "u", "s", "su")  # x, xu, xs, xsu, in order of preference
_TYPE_COLUMNS = ("typelabel", "type", "element")


class _Span(NamedTuple):
    """Where a frame stands in the file."""

    start: int
    stop: int
    step: int | None
    time: float | None


class _Item(NamedTuple):
    """A header line's words after its name, and the words of the lines below it."""

    arguments: list[str]
    rows: list[list[str]]


class DumpFile(Source):
    """A dump whose frames are found in one scan, and parsed only when they are asked for."""

    FORMAT = "LAMMPS dump"
    HAS_IDS = ALWAYS_HAS_BOX = True

    def __init__(self, path: Path, most_bytes: float = math.inf) -> None:
        super().__init__(path)
        self._glued: set[int] = set()  # where a frame starts in the middle of a line
        self._spans = self._scan(most_bytes)
        self._drop_incomplete()
        self.steps = [span.step for span in self._spans]
        self.times = [span.time for span in self._spans]

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        for span, content in self._contents(self._spans[index] for index in indices):
            yield self._parse(span, content, _TYPE_COLUMNS)

    def read_piece(
        self, indices: Iterable[int], types: tuple[str, ...] = _TYPE_COLUMNS
    ) -> Iterator[Frame | None]:
        """None for a frame without atoms, which one processor's file may have."""
        for span, content in self._contents(self._spans[index] for index in indices):
            is_empty = re.search(rb"(?i)NUMBER\s+OF\s+ATOMS\s+0\s", content[:1000])
            yield None if is_empty else self._parse(span, content, types)

    def read_elements(self) -> Named | None:
        if not self.has_elements:
            return None
        ((span, content),) = self._contents(self._spans[:1])
        return self.read_frame(0), self._parse(span, content, ("element",)).type_names

    def _parse(self, span: _Span, content: memoryview, types: tuple[str, ...]) -> Frame:
        parse = partial(_parse_frame, content, types, span.time)
        return text.parse_at(self.path, span.start, parse)

    def _contents(self, spans: Iterable[_Span]) -> Iterator[tuple[_Span, memoryview]]:
        with text.open_binary(self.path) as file:
            for span in spans:
                file.seek(span.start)
                # NumPy asks for huge pages, which are filled in half the time of `bytes`.
                content = np.empty(span.stop - span.start, np.uint8).data
                yield span, content[: file.readinto(content)]

    def _scan(self, most_bytes: float) -> list[_Span]:
        marks: list[tuple[bytes, int, bytes]] = []
        offset = 0
        with text.open_binary(self.path) as file:
            opening = text.decode(file.read(2**16))
            self._check_first_count(opening)
            self.records_sides = bool(re.search(r"(?i)BOX\s+BOUNDS.*\s[pfsm]{2}\s", opening))
            self.has_elements = bool(re.search(r"(?i)ITEM:\s*ATOMS\b.*\selement\b", opening))
            file.seek(0)
            while block := file.read(_SCAN_BYTES) + file.readline():
                while b"ITEM:" in block[-64:].upper() and (more := file.readline()):
                    block += more  # keeps a frame's step in the block of its title
                for item in _items(block):
                    marks.append((item[1].upper(), offset + item.start(), item[2]))
                    if block[max(item.start() - 1, 0) : item.start()].strip():
                        self._glued.add(offset + item.start())
                offset += len(block)
                if (
                    tail := block[-14:].upper().rpartition(b"\n")[2]
                ) and b"ITEM: TIMESTE".startswith(tail):
                    marks.append((b"TIMESTEP", offset - len(tail), b""))  # cut within a title
                if (
                    offset > most_bytes
                    and file.peek()
                    and [m[0] for m in marks].count(b"TIMESTEP") > 1
                ):
                    self.share_scanned = text.share_read(file) * marks[-1][1] / offset
                    offset = marks.pop()[1]
                    break
        styles = (text.decode(value) for name, _, value in marks if name == b"UNITS")
        self.unit = lammps_unit(next(styles, ""))
        stops = [*(start for _, start, _ in marks[1:]), offset]
        times = [None, *(_time(name, value) for name, _, value in marks)]
        return [
            _Span(start, stop, int(step) if step.isdigit() else None, time)
            for (name, start, step), stop, time in zip(marks, stops, times, strict=False)
            if name == b"TIMESTEP"
        ]

    def _check_first_count(self, opening: str) -> None:
        if count := re.search(r"NUMBER\s+OF\s+ATOMS\s+(\d{1,99})", opening, re.IGNORECASE):
            with text.located(self.path):
                check_bead_count(int(count[1]))

    def _drop_incomplete(self) -> None:
        """A killed job cuts its last frame short, and a restart may have written on from there."""
        spans = self._spans
        is_numbered = len({span.step for span in spans}) > 1
        suspects = [
            span
            for span, after in pairwise(spans)
            if after.step is None
            or span.step is None
            or (is_numbered and after.step <= span.step)
            or span.stop in self._glued
        ]
        written_again = {
            span
            for span, after in pairwise(spans)
            if is_numbered and span.stop in self._glued and (after.step or 0) <= (span.step or 0)
        }
        for span, content in self._contents(suspects + spans[-1:] * (self.share_scanned == 1)):
            with text.located(self.path):
                reason = _why_incomplete(content)
            if not reason and text.ends_in_word(text.decode(content[-text.MAX_LINE :])):
                if span in written_again:
                    reason = "a restart wrote on from within its last line"
                else:
                    self.note_missing_line_break()
            if reason:
                line = text.line_at(self.path, span.start)
                self.note_incomplete(f"the frame at line {line}", f" ({reason})", len(spans) == 1)
                self._spans.remove(span)


def _time(name: bytes, value: bytes) -> float | None:
    return next(iter(text.numbers([text.decode(value)])), None) if name == b"TIME" else None


def _items(block: bytes) -> Iterator[re.Match[bytes]]:
    """Looking for the colon alone is ten times as fast as a search by the pattern."""
    colon = 3
    while (colon := block.find(b":", colon + 1)) >= 0:
        if item := _ITEM.match(block, colon - 4):
            yield item


def _why_incomplete(frame: memoryview) -> str | None:
    title, count = _ATOMS_TITLE.search(frame[:4096]), re.search(rb"OF ATOMS\s+(\d+)", frame[:4096])
    if title and count and frame[-1] == ord("\n"):
        is_break = np.frombuffer(frame, np.uint8, offset=title.end()) == ord("\n")
        if np.count_nonzero(is_break) == int(count[1]):
            return None
    lines = (content := text.decode(frame)).splitlines()
    header, table_start = _parse_header(lines)
    if "atoms" not in header:
        return None if "number of entries" in header else "it ends within its header"
    rows = list(filter(_ROW.match, lines[table_start:]))
    promised = _whole_number(header, "number of atoms")
    if len(rows) < promised:
        return f"it has {len(rows)} of {promised} atoms"
    if text.is_cut(content, rows, len(header["atoms"].arguments)):
        return "it stops without a line break, within a number; add one if it is whole"
    return None


def _parse_header(lines: list[str]) -> tuple[dict[str, _Item], int]:
    """A frame's items by name, and the index of the first line of its table."""
    names = ("timestep", "number of atoms", "number of entries", "box bounds", "atoms", "entries")
    header: dict[str, _Item] = {}
    item = _Item([], [])
    for index, line in enumerate(lines):
        line = " ".join(text.words(line.lower()))
        if line.startswith("item:"):
            title = line.removeprefix("item:").strip()
            name = next((name for name in names if title.startswith(name)), title)
            header[name] = item = _Item(title.removeprefix(name).split(), [])
            if name in ("atoms", "entries"):
                return header, index + 1
        elif line:
            item.rows.append(line.split())
    return header, len(lines)


def _parse_frame(
    content: memoryview, types: tuple[str, ...], time: float | None, first_line: int
) -> Frame:
    title = _ATOMS_TITLE.search(content) if len(content) > _LARGE_FRAME else None
    lines = text.decode(content[: title.end()] if title else content).splitlines()
    header, table_start = _parse_header(lines)
    if "atoms" not in header:
        raise PolyjaxError(
            "there is no ITEM: ATOMS.", "Write the dump with style `atom` or `custom`."
        )
    names = header["atoms"].arguments
    form = next((f for f in _COORDINATE_FORMS if all(axis + f in names for axis in "xyz")), None)
    if form is None or "id" not in names:
        raise PolyjaxError(
            f"the columns are `{' '.join(names)}`, with no "
            f"{'id' if form is not None else 'x y z'}.",
            "Write the dump with `dump custom ... id mol type x y z`; xu, xs and xsu serve too.",
        )
    wanted = {"id": "id", "mol": "mol", "type": next((t for t in types if t in names), "")}
    wanted |= {axis: axis + form for axis in "xyz"}
    if wanted["type"] == "typelabel":
        wanted["number"] = "type"
    columns = {role: names.index(name) for role, name in wanted.items() if name in names}
    table = title and read_plain_table(content[title.end() :], columns, len(names))
    if not table:
        lines = text.decode(content).splitlines() if title else lines
        table = read_table(lines[table_start:], first_line + table_start, columns, len(names))

    promised = _whole_number(header, "number of atoms")
    if len(table["id"]) != promised or promised == 0:
        raise PolyjaxError(
            f"the header gives {promised} atoms, and {len(table['id'])} follow.",
            "Repair the frame, or leave it out with data.frames=start:stop.",
        )
    box = _parse_box(header.get("box bounds", _Item([], [])))
    positions = coordinates(table)
    positions = box.origin + positions @ box.matrix if "s" in form else positions
    labels = None
    if "number" in columns:
        numbers, rows = np.unique(table["number"], return_index=True)
        labels = dict(zip(numbers.tolist(), table["type"][rows].tolist(), strict=True))
    step = _whole_number(header, "timestep")
    return frame_of(table, positions, box, step=step, time=time, type_labels=labels)


def _whole_number(header: dict[str, _Item], name: str) -> int:
    try:
        return int(header[name].rows[0][0])
    except (KeyError, IndexError, ValueError):
        raise PolyjaxError(
            f"no whole number follows ITEM: {name.upper()}.", "Repair the frame's header."
        ) from None


def _parse_box(item: _Item) -> Box:
    width = 4 if "abc" in item.arguments else 3 if "xy" in item.arguments else 2
    try:
        bounds = np.array(item.rows, dtype=float).reshape(3, width)
    except ValueError:
        raise PolyjaxError(
            f"ITEM: BOX BOUNDS needs three lines of {width} numbers.", "Repair the frame's header."
        ) from None
    sides = [word for word in item.arguments if re.fullmatch("[pfsm]{2}", word)]
    periodic = tuple(side == "pp" for side in sides) if len(sides) == 3 else (True, True, True)
    if width == 4:
        return Box(bounds[:, :3], bounds[:, 3], periodic)

    # The bounds of a tilted box are those of the upright box around it.
    xy, xz, yz = bounds[:, 2] if width == 3 else (0.0, 0.0, 0.0)
    overhangs = np.array([[0, xy, xz, xy + xz], [0, yz, 0, 0], [0, 0, 0, 0]])
    low, high = bounds[:, 0] - overhangs.min(axis=1), bounds[:, 1] - overhangs.max(axis=1)
    return Box(restricted_cell(high - low, xy, xz, yz), low, periodic)
