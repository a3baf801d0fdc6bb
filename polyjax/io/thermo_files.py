"""Records of temperature: CSV files, LAMMPS logs, `fix ave/time` output and GROMACS `.xvg`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.io import last_line, text
from polyjax.io.lammps_log import is_log, thermo_blocks
from polyjax.io.tables import number_in, split_rows

_STEP = re.compile(r"(v_)?(time[ _]?)?steps?|.*\.timestep", re.IGNORECASE)
_UNIT = re.compile(r"\s*(\[(?!\d+\]).*\]|\(.*\)|[_ /]+K)$")
# In order of preference. A set point is free of noise; beside the others, `t` is the time.
_TEMPERATURES = (
    "T_set",
    "(?i)temp|temperature",
    "T",
    "(?i)c_thermo_temp",
    r"(?i)(.*temp|.*temperature)([_\d].*)?|kT",
    "[cvf]_T|T-.*",
    "([cvf]_)?t",
)
_ENERGY = re.compile(r"enthalpy|toteng|total energy|e_.*|density|pressure", re.IGNORECASE)
_PICOSECONDS = {"fs": 1e-3, "ps": 1.0, "ns": 1e3, "us": 1e6, "µs": 1e6, "ms": 1e9, "s": 1e12}

_ASK_FOR_COLUMNS = (
    "Give as data.thermo a table with the columns `step` and `T`, a LAMMPS log with Step and Temp, "
    "or a GROMACS .xvg file with the Temperature."
)

_Rows = list[tuple[int, list[str]]]
"""Cells, with their line numbers."""


class Record(NamedTuple):
    rows: Float[np.ndarray, "rows 2"]
    """A step or a time in ps, and a temperature or NaN, in the order of the file."""
    others: Mapping[str, Float[np.ndarray, " rows"]]
    """The columns that are about energy, by their names in the file."""
    is_by_time: bool = False


def read_record(path: Path, trajectory: Path) -> Record:
    """The format is told from the content. Of a table of several runs, this trajectory's rows."""
    lines = text.read_lines(path)
    if any(line.lstrip().startswith("@") for line in lines[:200]):
        return _read_xvg(path, lines)
    if is_log(lines):
        return _read_log(path, lines)
    header, rows = _split_table(path, lines)
    if "file" in header and len({row[header.index("file")] for _, row in rows}) > 1:
        rows = [(line, row) for line, row in rows if row[header.index("file")] == trajectory.name]
        if not rows:
            raise PolyjaxError(
                f"{path} holds several runs, and its `file` column does not name "
                f"{trajectory.name}.",
                "Give the record of that run.",
            )
    return Record(_steps_and_temperatures(path, header, rows), _energies(header, rows))


def _energies(header: list[str], rows: _Rows) -> dict[str, np.ndarray]:
    return {
        name: np.array([(text.numbers([row[column]]) or [np.nan])[0] for _, row in rows])
        for column, name in enumerate(header)
        if _ENERGY.fullmatch(name)
    }


def _split_table(path: Path, lines: list[str]) -> tuple[list[str], _Rows]:
    """The header and the rows of a table with separators, or with spaces between its columns."""
    number = _find_header(path, lines)
    heading = _heading(lines[number])
    header = _cells(heading)
    if re.search(r"[,;\t]", heading):
        (_, header), *rows = split_rows(path, [*[""] * number, heading, *lines[number + 1 :]])
    else:
        rows = _spaced_rows(path, lines, number + 1, len(header))
    if "," not in heading:  # so a spreadsheet may have used it as the decimal mark
        rows = [(line, [cell.replace(",", ".") for cell in row]) for line, row in rows]
    rows = [(line, row) for line, row in rows if row != header]  # files that were joined
    if rows and not any(re.search(r"\d", cell) for cell in rows[0][1]):  # a row of units
        header = [
            f"{name} [{unit.strip('[]()')}]"
            for name, unit in zip(header, rows.pop(0)[1], strict=True)
        ]
    return header, rows


def _find_header(path: Path, lines: list[str]) -> int:
    """The last line above the numbers that names a step. It may be a comment, and follow titles."""
    found: list[int] = []
    for number, line in enumerate(lines):
        cells = _cells(_heading(line))
        if (
            found
            and not line.lstrip().startswith("#")
            and any(text.numbers([cell]) for cell in cells)
        ):
            break
        if len(cells) > 1 and _step_column(cells) is not None:
            found.append(number)
    if not found:
        first = next((line.strip() for line in lines if text.words(line)), "")
        raise PolyjaxError(f"{path} has the header {first[:100]!r}.", _ASK_FOR_COLUMNS)
    return max(found, key=lambda number: (bool(text.words(lines[number])), number))


def _heading(line: str) -> str:
    return line.strip().lstrip("#").partition("#")[0].strip()


def _cells(heading: str) -> list[str]:
    separator = r"[,;\t]" if re.search(r"[,;\t]", heading) else r" +(?![ \[(])"
    return [cell.strip(' "') for cell in re.split(separator, heading)]


def _spaced_rows(path: Path, lines: list[str], start: int, width: int) -> _Rows:
    rows = [
        (number, words)
        for number, line in enumerate(lines[start:], start + 1)
        if (words := text.words(line)) and not words[0].startswith(("@", "&"))
    ]
    if len(rows) > 1 and last_line.is_cut(
        lines[-1], [lines[number - 1] for number, _ in rows[-200:]], width
    ):
        rows.pop()  # the run is still writing
    for number, row in rows:
        if len(row) != width:
            raise PolyjaxError(
                f"{path}: line {number} has {len(row)} values under {width} headings.",
                "Repair or remove that line.",
            )
    if not rows:
        raise PolyjaxError(f"{path} has no rows under a header.", _ASK_FOR_COLUMNS)
    return rows


def _step_column(header: Sequence[str]) -> int | None:
    return next(
        (at for at, name in enumerate(header) if _STEP.fullmatch(_UNIT.sub("", name))), None
    )


def _temperature_column(path: Path, header: Sequence[str]) -> int | None:
    names = [
        "" if re.search(r"[\[(]([fpnuµm]?s|tau|τ)[\])]", name) else _UNIT.sub("", name)
        for name in header
    ]
    for pattern in _TEMPERATURES:
        found = [at for at, name in enumerate(names) if re.fullmatch(pattern, name)]
        if len(found) > 1:
            raise PolyjaxError(
                f"{path} has several temperatures: {', '.join(header[at] for at in found)}.",
                "Keep one of them, or rename the one to use to `Temperature`.",
            )
        if found:
            return found[0]
    return None


def _steps_and_temperatures(
    path: Path, header: list[str], rows: _Rows
) -> Float[np.ndarray, "rows 2"]:
    step, column = _step_column(header), _temperature_column(path, header)
    if step is None or column is None or not rows:
        raise PolyjaxError(f"{path} has the header {','.join(header)[:100]!r}.", _ASK_FOR_COLUMNS)
    _check_steps(path, [(line, row[step]) for line, row in rows])
    values = np.array(
        [[number_in(path, line, row[at]) for at in (step, column)] for line, row in rows]
    )
    rises = np.sign(np.diff(values, axis=0))
    if (
        re.fullmatch(_TEMPERATURES[-1], _UNIT.sub("", header[column]))
        and (rises[:, 0] == rises[:, 1]).all()
    ):
        raise PolyjaxError(
            f"{path} has no temperature: its column `{header[column]}` rises like a time.",
            "If it is the temperature, name it `T`.",
        )
    return values


def _check_steps(path: Path, cells: list[tuple[int, str]]) -> None:
    """A spreadsheet may save step 500000 as 500.000."""
    has_decimals = any(re.fullmatch(r"(0|\d{4,})\.\d{3}", cell) for _, cell in cells)
    for line, cell in cells:
        is_grouped = re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", cell) and not has_decimals
        if is_grouped or number_in(path, line, cell) % 1:
            raise PolyjaxError(
                f"{path}: line {line} has the step {cell[:50]!r}.",
                "Save steps as whole numbers, with no decimals or thousands separators.",
            )


def _read_log(path: Path, lines: list[str]) -> Record:
    """The runs of a log in turn. Those that print no temperature leave a gap of NaN."""
    found: list[list[float]] = []
    energies: dict[str, dict[int, float]] = {"Enthalpy": {}, "TotEng": {}}
    for header, rows in thermo_blocks(lines):
        step, column = _step_column(header), _temperature_column(path, header)
        if rows and step is not None and column is not None:
            for name in set(energies) & set(header):
                energies[name] |= enumerate((row[header.index(name)] for row in rows), len(found))
            found += [[row[step], row[column]] for row in rows]
        elif rows and step is not None:
            is_continued = bool(found) and found[-1][0] == rows[0][step]
            if rows[-1][step] > rows[0][step]:
                found += [[rows[0][step] + 0.5 * is_continued, np.nan], [rows[-1][step], np.nan]]
        elif rows and found:
            found.append([found[-1][0] + 0.5, np.nan])
    values = np.array(found).reshape(-1, 2)
    values[~np.isfinite(values)] = np.nan
    if np.isnan(values[:, 1]).all():
        raise PolyjaxError(
            f"{path} has no thermo output with Step and Temp.",
            "Print both with `thermo_style custom step temp`, or give a CSV file of them.",
        )
    others = {
        name: np.array([by_row.get(row, np.nan) for row in range(len(found))])
        for name, by_row in energies.items()
        if by_row
    }
    return Record(values, others)


def _read_xvg(path: Path, lines: list[str]) -> Record:
    settings = "\n".join(line for line in lines if line.lstrip().startswith("@"))
    labels = dict(re.findall(r'([xy])axis\s+label\s+"(.*)"', settings))
    names = re.findall(r'(?:s\d+\s+legend|legend\s+string\s+\d+)\s+"(.*)"', settings)
    quantity = "T" if labels.get("y") == "(K)" else labels.get("y", "")
    header = [labels.get("x", ""), *(names or [quantity])]
    unit = re.fullmatch(r"Time\s*\((.*)\)", header[0].replace(r"\xm\f{}", "u"), re.IGNORECASE)
    scale = _PICOSECONDS.get(unit[1]) if unit else None
    column = _temperature_column(path, header)
    if column is None or (scale is None and _step_column(header) != 0):
        raise PolyjaxError(
            f"{path} holds {', '.join(header[1:])[:100]!r} against {header[0]!r}.",
            "Write the Temperature against time with `gmx energy`.",
        )
    rows = _spaced_rows(path, lines, 0, len(header))
    values = np.array(
        [[number_in(path, line, row[at]) for at in (0, column)] for line, row in rows]
    )
    return Record(values * [scale or 1, 1], _energies(header, rows), scale is not None)
