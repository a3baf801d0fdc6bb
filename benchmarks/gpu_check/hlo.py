"""What a program costs a GPU, read from the text of its optimised HLO."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

_FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier"}
_CONTROL = {"while", "conditional", "call"}
_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_OPERATION = re.compile(r"%\S+ = (.*?) ([a-z][a-z-]*)\((.*)")


class Pass(NamedTuple):
    """One trip through a loop, without the trips of the loops in it. Depth 0 is the program."""

    depth: int
    trips: int | None
    """None if the host has to ask the device after each."""
    launches: int
    branches: int
    waits: int


class _Operation(NamedTuple):
    shape: str
    kind: str
    rest: str

    def callee(self, key: str) -> str:
        return self.rest.partition(f"{key}=%")[2].partition(",")[0].strip()

    @property
    def trips(self) -> int | None:
        known = re.search(r"known_trip_count\W+n\W+(\d+)", self.rest)
        return int(known[1]) if known else None

    @property
    def elements(self) -> int:
        shapes = re.findall(r"\[([\d,]+)\]", self.shape)
        return max((math.prod(map(int, shape.split(","))) for shape in shapes), default=1)


class Program:
    def __init__(self, text: str) -> None:
        self._computations = {
            "" if is_entry else name: [_Operation(*found) for found in _OPERATION.findall(body)]
            for is_entry, name, body in _COMPUTATION.findall(text)
        }

    def passes(self) -> list[Pass]:
        """The program's own, and then each loop's, followed by those of the loops in it."""
        return list(self._passes([""], 0, 1))

    def largest_arrays(self) -> tuple[int, int]:
        """The elements of the largest array that a launch writes, and of the largest of all.

        The second is greater if that array exists only inside a fused kernel.
        """
        operations = [each for body in self._computations.values() for each in body]
        fused = {each.callee("calls") for each in operations if each.kind == "fusion"}
        written = (
            each.elements
            for name, body in self._computations.items()
            for each in body
            if name not in fused and each.kind not in _FREE | _CONTROL
        )
        return max(written), max(each.elements for each in operations)

    def _passes(self, names: list[str], depth: int, trips: int | None) -> Iterator[Pass]:
        operations = [each for name in names for each in self._operations(name)]
        kinds = [each.kind for each in operations]
        loops = [each for each in operations if each.kind == "while"]
        yield Pass(
            depth,
            trips,
            sum(kind not in _FREE | _CONTROL and not kind.endswith("-done") for kind in kinds),
            kinds.count("conditional"),
            (trips is None) + sum(loop.trips is None for loop in loops),
        )
        for loop in loops:
            parts = ["body"] if loop.trips is not None else ["body", "condition"]
            yield from self._passes(list(map(loop.callee, parts)), depth + 1, loop.trips)

    def _operations(self, name: str) -> Iterator[_Operation]:
        """With those of the functions that it calls, and of the longest side of each branch."""
        for operation in self._computations[name]:
            yield operation
            if operation.kind == "call":
                yield from self._operations(operation.callee("to_apply"))
            elif operation.kind == "conditional":
                named = re.findall(r"%([\w.-]+)", operation.rest.partition(")")[2])
                sides = (list(self._operations(side)) for side in named)
                yield from max(sides, key=len)
