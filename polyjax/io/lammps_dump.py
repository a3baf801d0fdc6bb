"""LAMMPS text dumps, of styles `atom` and `custom`."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from polyjax.box import Box
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame
from polyjax.io import text
from polyjax.io.trajectory import Source

_ITEM = re.compile(rb"ITEM:[ \t]*(TIMESTEP|TIME|UNITS)\b")
_SCAN_BYTES = 2**24
_COORDINATE_FORMS = ("", "u", "s", "su")  # x, xu, xs, xsu, in order of preference


class _Span(NamedTuple):
    """Where a frame stands in the file."""

    start: int
    stop: int
    line: int
    step: bytes


class _Item(NamedTuple):
    """A header line's words after its name, and the words of the lines below it."""

    arguments: list[str]
    rows: list[list[str]]


class DumpFile(Source):
    """A dump whose frames are found in one scan, and parsed only when they are asked for."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._spans = _scan(path)
        self._drop_incomplete_end()
        self._drop_restart_copies()

    def __len__(self) -> int:
        return len(self._spans)

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        for span, content in self._contents(self._spans[index] for index in indices):
            with text.located(f"{self.path}, frame at line {span.line}"):
                frame = _parse_frame(content.splitlines(), span.line)
            yield frame

    def _contents(self, spans: Iterable[_Span]) -> Iterator[tuple[_Span, str]]:
        with text.open_binary(self.path) as file:
            for span in spans:
                file.seek(span.start)
                yield span, text.decode(file.read(span.stop - span.start))

    def _drop_incomplete_end(self) -> None:
        for span, content in self._contents(self._spans[-1:]):
            if reason := _why_incomplete(content):
                note = f"{self.path}: the last frame, at line {span.line}, is incomplete ({reason})"
                if len(self) == 1:
                    raise PolyjaxError(
                        f"{note}.", "There is no other. Copy or write the file again."
                    )
                self.notes.append(f"{note} and is left out.")
                self._spans.pop()

    def _drop_restart_copies(self) -> None:
        """A restart writes its first frame again."""
        steps = [span.step for span in self._spans]
        if len(set(steps)) == 1:  # a converter that numbers no frames, not a restart
            return
        repeats = {index for index in range(1, len(steps)) if steps[index] == steps[index - 1]}
        suspects = sorted(repeats | {index - 1 for index in repeats})
        neighbours = zip(suspects[1:], pairwise(self.read(suspects)), strict=True)
        copies = [
            index
            for index, (before, frame) in neighbours
            if index in repeats and np.array_equal(before.positions, frame.positions)
        ]
        for index in reversed(copies):
            step = self._spans.pop(index).step.decode()
            self.notes.append(f"{self.path}: step {step} is there twice, and is used once.")


def _scan(path: Path) -> list[_Span]:
    marks, offset, line = [], 0, 1
    with text.open_binary(path) as file:
        while block := file.read(_SCAN_BYTES) + file.readline():
            while b"TIMESTEP" in block[-64:].upper() and (more := file.readline()):
                block += more  # keeps a frame's step in the block of its title
            block, counted = block.upper(), 0
            for match in _ITEM.finditer(block):
                line += block.count(b"\n", counted, match.start())
                counted = match.start()
                following = block[match.end() : match.end() + 64]
                marks.append((match[1], offset + counted, line, b"".join(following.split()[:1])))
            line += block.count(b"\n", counted)
            offset += len(block)
            if (tail := block.rpartition(b"\n")[2]) and b"ITEM: TIMESTE".startswith(tail):
                marks.append((b"TIMESTEP", offset - len(tail), line, b""))  # cut within a title
    stops = [*(start for _, start, _, _ in marks[1:]), offset]
    return [
        _Span(start, stop, line, step)
        for (name, start, line, step), stop in zip(marks, stops, strict=False)
        if name == b"TIMESTEP"
    ]


def _why_incomplete(content: str) -> str | None:
    lines = content.splitlines()
    header, table_start = _parse_header(lines)
    if "atoms" not in header:
        return None if "number of entries" in header else "it ends within its header"
    rows = [line for line in lines[table_start:] if line.strip()[:1] not in ("", "#")]
    promised = _whole_number(header, "number of atoms")
    if len(rows) < promised:
        return f"it has {len(rows)} of {promised} atoms"
    if not rows or content[-1] in "\r\n" or lines[-1] != rows[-1]:
        return None
    # Without a final line break, only the look of the last row can show that it is whole.
    last = text.words(rows[-1])
    decimals = [len(text.words(row)[-1].partition(".")[2]) for row in rows[-50:]]
    may_be_cut = not content[-1].isspace() and decimals[-1] < max(decimals)
    if len(last) < len(header["atoms"].arguments) or may_be_cut:
        return "it stops without a line break, perhaps within a number; add one if it is whole"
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


def _parse_frame(lines: list[str], first_line: int) -> Frame:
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
    wanted = {"id": "id", "mol": "mol", "type": "type" if "type" in names else "element"}
    wanted |= {axis: axis + form for axis in "xyz"}
    columns = {role: names.index(name) for role, name in wanted.items() if name in names}
    table = text.read_table(lines[table_start:], first_line + table_start, columns, len(names))

    promised = _whole_number(header, "number of atoms")
    if len(table) != promised or promised == 0:
        raise PolyjaxError(
            f"the header gives {promised} atoms, and {len(table)} follow.",
            "Repair the frame, or leave it out with data.frames=start:stop.",
        )
    table = table[text.id_order(table["id"])]
    box = _parse_box(header.get("box bounds", _Item([], [])))
    positions = text.coordinates(table)
    return Frame(
        box.origin + positions @ box.matrix if "s" in form else positions,
        box,
        ids=table["id"].copy(),
        step=_whole_number(header, "timestep"),
        types=table["type"].copy() if "type" in columns else None,
        molecules=table["mol"].copy() if "mol" in columns else None,
    )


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
    return Box(text.restricted_cell(high - low, xy, xz, yz), low, periodic)
