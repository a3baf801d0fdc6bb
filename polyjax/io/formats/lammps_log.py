"""The thermo output in a LAMMPS log, and what the log's commands say of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.io import text

_RUN_START = re.compile(r"\s*(Per MPI rank memory|Memory usage per processor)")
_RUN_END = re.compile(r"\s*Loop time of|LAMMPS \(")
_MULTI_TITLE = re.compile(r"\s*-+\s+Step\s+(\d+)\s+-")
_ATOMS = re.compile(r"\s*(\d+) atoms\s*$|Loop time of .* with (\d+) atoms")
_BAROSTAT = re.compile(r".*(np[th]|press/|deform|box/relax|msst|bocs)")
_INTEGRATOR = re.compile(r".*nv[et]")
_KEYWORDS = {
    "step": "Step",
    "temp": "Temp",
    "etotal": "TotEng",
    "pe": "PotEng",
    "ke": "KinEng",
    "enthalpy": "Enthalpy",
    "press": "Press",
    "vol": "Volume",
    "density": "Density",
}


@dataclass
class LogRun:
    """One run's table, with its settings as far as the log shows them."""

    header: list[str] = field(default_factory=list)
    values: Float[np.ndarray, "rows columns"] = field(default_factory=lambda: np.empty((0, 0)))
    units: str | None = None
    atoms: int | None = None
    norm: str | None = None
    """`yes`, `no` or `default`: whether energies are per atom."""
    keywords: list[str] = field(default_factory=list)
    """Of `thermo_style custom`. Unlike the headings, they cannot be renamed."""
    fixes: dict[str, str] = field(default_factory=dict)

    @property
    def is_per_atom(self) -> bool | None:
        if self.norm == "default":
            return None if self.units is None else self.units == "lj"
        return None if self.norm is None else self.norm in ("yes", "on", "true", "1")

    @property
    def has_barostat(self) -> bool | None:
        if any(map(_BAROSTAT.match, self.fixes.values())):
            return True
        return False if any(map(_INTEGRATOR.match, self.fixes.values())) else None

    def follow(self, line: str) -> None:
        """Take note of an echoed command, or of the number of atoms."""
        if count := _ATOMS.match(line):
            self.atoms = int(count[1] or count[2])
        match text.words(line):
            case ["units", style]:
                self.units, self.norm = style, "default"
            case ["create_box" | "read_data" | "read_restart", *_]:
                self.norm = self.norm or "default"
            case ["clear"]:
                self.units, self.norm, self.keywords, self.fixes = "lj", "default", [], {}
            case ["thermo_style", _, *keywords]:
                self.norm, self.keywords = "default", keywords
            case ["thermo_modify", *words]:
                self.norm = dict(pairwise(words)).get("norm", self.norm)
            case ["fix", name, _, style, *_]:
                self.fixes = self.fixes | {name: style}
            case ["unfix", name]:
                self.fixes = {key: style for key, style in self.fixes.items() if key != name}


def is_log(lines: list[str]) -> bool:
    return any(_RUN_START.match(line) or _RUN_END.match(line) for line in lines)


def without_yaml(line: str) -> str:
    """A heading or a row of LAMMPS's YAML tables as plain words, and their other lines blank."""
    if cells := re.match(r"\s*(?:keywords:|- (?=\[))\s*\[(.*)\]", line):
        return re.sub(r"[',]", " ", cells[1]) + "\n"
    return "\n" if line.strip() in ("---", "data:", "...") else line


def log_runs(path: Path, lines: list[str]) -> Iterator[LogRun]:
    """Each run that printed something, in the thermo styles one, custom, yaml and multi."""
    is_cut = not lines[-1].endswith(("\n", "\r"))  # the run may still be writing
    lines = lines[: len(lines) - is_cut]
    # Only this line tells the units if the log was opened after they were set.
    state = LogRun(units="lj" if any("tau/day" in line for line in lines) else None)
    ends = [number + 1 for number, line in enumerate(lines) if _RUN_END.match(line)]
    for start, stop in pairwise([0, *ends, len(lines)]):
        own = list(map(without_yaml, lines[start:stop]))
        heading = _find_heading(own)
        for line in own[:heading] + own[-1:]:
            state.follow(line)
        if heading is not None:
            is_multi, table = _MULTI_TITLE.match(own[heading]), own[heading:]
            header, rows = _multi(table) if is_multi else _table(table, state.keywords)
            if rows:
                run = replace(state, header=header, values=np.array(rows))
                _check_steps(run, f"{path}: the run at line {start + heading + 1}")
                yield run


def _find_heading(lines: list[str]) -> int | None:
    """It follows the line on memory, which `run pre no` does not print."""
    start = next((at + 1 for at, line in enumerate(lines) if _RUN_START.match(line)), None)
    for at in range(start or 0, len(lines)):
        words = text.words(lines[at])
        if _MULTI_TITLE.match(lines[at]):
            return at
        if words and (start or "Step" in words) and not text.numbers(words):
            following = next(filter(None, map(text.words, lines[at + 1 : at + 9])), [])
            if "Step" in words or text.numbers(following):
                return at
    return None


def _table(lines: list[str], keywords: list[str]) -> tuple[list[str], list[list[float]]]:
    """`fix print` and others write bare numbers too, but not in the columns of the first row."""
    header = text.words(lines[0])
    numbered = [(line, row) for line in lines[1:] if (row := text.numbers(text.words(line)))]
    if not numbered:
        return header, []
    first, width = numbered[0][0], len(numbered[0][1])
    if len(keywords) == width:
        names = header if len(header) == width else keywords
        header = [_KEYWORDS.get(key, name) for key, name in zip(keywords, names, strict=True)]
    return header, [
        row for line, row in numbered if len(row) == len(header) and _is_aligned(line, first)
    ]


def _is_aligned(line: str, first: str) -> bool:
    """A cell begins or ends in its column, with or without a sign, unless a step outgrows it."""
    (start, sign, end), (usual_start, usual_sign, usual_end) = map(_first_cell, (line, first))
    is_wide_step = line[:end].isdigit() and end > usual_end
    return (
        start == usual_start
        or start + sign == usual_start + usual_sign
        or end == usual_end
        or is_wide_step
    )


def _first_cell(line: str) -> tuple[int, bool, int]:
    start, cell = len(line) - len(line.lstrip()), line.split()[0]
    return start, cell.startswith("-"), start + len(cell)


def _multi(lines: list[str]) -> tuple[list[str], list[list[float]]]:
    entries: list[dict[str, float]] = []
    for line in lines:
        if title := _MULTI_TITLE.match(line):
            entries.append({"Step": float(title[1])})
            continue
        for name, value in re.findall(r"(\S+)\s*=\s*(\S+)", line):
            entries[-1].setdefault(name, (text.numbers([value]) or [np.nan])[0])
    header = list(entries[0])
    return header, [[each[name] for name in header] for each in entries if each.keys() >= {*header}]


def _check_steps(run: LogRun, place: str) -> None:
    if "Step" in run.header:
        steps = run.values[:, run.header.index("Step")]
        if (steps % 1).any() or (np.diff(steps) <= 0).any():
            raise PolyjaxError(
                f"{place} has rows whose steps do not rise: other output, as of `fix print`, is "
                "mixed with the thermo output.",
                "Remove those lines, or give data.thermo a table with the columns `step` and `T`.",
            )
