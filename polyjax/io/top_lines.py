"""GROMACS's preprocessor: includes, conditions, macros, continued lines and comments."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from polyjax.errors import PolyjaxError
from polyjax.io import text

_DEEPEST_INCLUDE = 20
_ASK_FOR_REPAIR = "Repair that line, or give the TPR file."


class Missing(NamedTuple):
    """Stands where the lines of an included file would, had it been found."""

    name: str


@dataclass
class Preprocessor:
    macros: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    doubtful: dict[str, str] = field(default_factory=dict)
    """Each name that a condition found undefined, with a missing file that may define it."""

    def lines(self, path: Path) -> Iterator[str | Missing]:
        start = ""
        for line in self._active(path, 0):
            if isinstance(line, Missing):
                yield line
            elif line.endswith("\\"):  # even within a comment
                start += f"{line[:-1]} "
            else:
                whole, start = (start + line).partition(";")[0].strip(), ""
                yield from [whole] * bool(whole)

    def _active(self, path: Path, depth: int) -> Iterator[str | Missing]:
        conditions: list[bool] = []
        for number, line in enumerate(text.read_lines(path), start=1):
            if not (directive := re.match(r"\s*#\s*(\S*)\s*(.*)", line)):
                yield from [self._expanded(line.rstrip("\r\n"))] if all(conditions) else []
                continue
            command, rest = directive[1], directive[2].strip()
            place = f"line {number} of {path.name} reads {line.strip()[:80]!r}"
            if command in ("ifdef", "ifndef") and rest:
                conditions.append((rest in self.macros) == (command == "ifdef"))
                if rest not in self.macros and len(self.missing) > 1:
                    self.doubtful[rest] = ", ".join(self.missing[1:])  # after the force field
            elif command in ("else", "endif"):
                if not conditions:
                    raise PolyjaxError(f"{place}, with no #ifdef before it.", _ASK_FOR_REPAIR)
                was_true = conditions.pop()
                conditions += [not was_true] * (command == "else")
            elif not all(conditions):
                continue
            elif command == "define" and rest:
                name, *value = rest.split(maxsplit=1)
                self.macros[name] = "".join(value)
            elif command == "undef" and rest:
                self.macros.pop(rest, None)
            elif command == "include" and (quoted := re.match(r'["<]([^">]+)', rest)):
                if depth == _DEEPEST_INCLUDE:
                    raise PolyjaxError(f"{place}, and the includes form a loop.", _ASK_FOR_REPAIR)
                yield from self._included(quoted[1], path.parent, depth + 1)
            else:
                raise PolyjaxError(f"{place}, which GROMACS refuses too.", _ASK_FOR_REPAIR)
        if conditions:
            raise PolyjaxError(f"{path.name} ends within an #ifdef.", "Add its #endif.")

    def _included(self, name: str, beside: Path, depth: int) -> Iterator[str | Missing]:
        folders = [beside, *map(Path, filter(None, os.environ.get("GMXLIB", "").split(os.pathsep)))]
        folders += [Path(data, "top")] if (data := os.environ.get("GMXDATA")) else []
        if path := next(filter(Path.is_file, (each / name for each in folders)), None):
            yield from self._active(path, depth)
        else:
            self.missing.append(name)
            yield Missing(name)

    def _expanded(self, line: str) -> str:
        """Macros replace whole words, in the order of their definitions."""
        if self.macros.keys().isdisjoint(parts := re.split(r"(\w+)", line)):
            return line
        for name, value in self.macros.items():
            if value and name in parts:
                parts = re.split(r"(\w+)", "".join(value if p == name else p for p in parts))
        return "".join(parts)
