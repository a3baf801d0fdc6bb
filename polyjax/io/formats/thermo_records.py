"""Records of temperature and energy: CSV files, LAMMPS logs, `fix ave/time` output and `.xvg`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Shaped

from polyjax.errors import PolyjaxError
from polyjax.io import text
from polyjax.io.formats.lammps_log import LogRun, is_log, log_runs, without_yaml
from polyjax.io.tables import number_in, split_rows

Rows = Shaped[np.ndarray, " _rows"]
"""With the fields of `_UNKNOWN`."""

_UNKNOWN: dict[str, Any] = {
    "clock": np.nan,  # a step, or a time in ps
    "T": np.nan,
    "energy": np.nan,  # potential and kinetic
    "enthalpy": np.nan,
    "pressure": np.nan,
    "volume": np.nan,  # in such a unit that its product with the pressure is like the energy
    "size": np.nan,  # anything that is proportional to the volume
    "has_barostat": np.nan,  # 1 or 0
    "unit": "energy/temperature, as in the record",  # of a heat capacity
    "is_jump": False,  # whether the energy is on another scale than in the row before
}
_FIELDS = [(name, object if name == "unit" else type(each)) for name, each in _UNKNOWN.items()]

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
_OTHERS = {
    "energy": "toteng|etotal|e_total|total energy",
    "enthalpy": "enthalpy",
    "pressure": "press|pressure",
    "volume": "vol|volume",
    "density": "density",
    "potential": "poteng|pe|potential",
    "kinetic": r"kineng|ke|kinetic en\.",
    **{name: name for name in ("e_pair", "e_bond", "e_angle")},
}
# Of LAMMPS's unit styles: the unit of a heat capacity, and of the energy in pressure times volume.
_LAMMPS_UNITS = {
    "lj": ("k_B", 1.0),
    "real": ("kcal/(mol K)", 68568.415),
    "metal": ("eV/K", 1.6021765e6),
    "si": ("J/K", 1.0),
    "cgs": ("erg/K", 1.0),
}
_PICOSECONDS = {"fs": 1e-3, "ps": 1.0, "ns": 1e3, "us": 1e6, "µs": 1e6, "ms": 1e9, "s": 1e12}

_ASK_FOR_COLUMNS = (
    "Give as data.thermo a table with the columns `step` and `T`, a LAMMPS log with Step and Temp, "
    "or a GROMACS .xvg file with the Temperature."
)

_Rows = list[tuple[int, list[str]]]
"""Cells, with their line numbers."""


def make_rows(clock: Any, **columns: Any) -> Rows:
    """Columns that are not given are unknown."""
    rows = np.empty(len(clock), _FIELDS)
    for name, values in (_UNKNOWN | columns | {"clock": clock}).items():
        rows[name] = values
    return rows


def join_rows(pieces: Sequence[Rows]) -> Rows:
    """The pieces in turn, with a row of unknowns wherever something is missing between two."""
    joined = [pieces[0]]
    for piece in pieces[1:]:
        before, piece = joined[-1], piece.copy()
        last, first = before["clock"][-1], piece["clock"][0]
        interval = min(np.diff(each["clock"]).max(initial=0) or np.inf for each in (before, piece))
        if first > last + interval:
            joined.append(make_rows([(last + first) / 2]))
        piece["is_jump"][0] = before["unit"][-1] != piece["unit"][0] or (
            first == last and _jumps(before, piece)
        )
        joined.append(piece)
    return np.concatenate(joined)


def _jumps(before: Rows, after: Rows) -> bool:
    """Whether one state has two energies, as after a change of the force field."""
    name = "energy" if np.isfinite(after["energy"][0]) else "enthalpy"
    usual = max(np.abs(np.diff(each[name])).max(initial=0) for each in (before, after))
    return bool(abs(after[name][0] - before[name][-1]) > usual)


class Record(NamedTuple):
    path: Path
    by_file: Mapping[str, Rows]
    """In the order of the record, under the names in its column `file`, or else under one."""
    is_by_time: bool = False


def read_record(path: Path) -> Record:
    """The format is told from the content."""
    lines = text.read_lines(path)
    if any(line.lstrip().startswith("@") for line in lines[:200]):
        return _read_xvg(path, lines)
    if is_log(lines):
        return _read_log(path, lines)
    header, cells = _split_table(path, list(map(without_yaml, lines)))
    files: dict[str, _Rows] = {}
    for line, row in cells:
        files.setdefault(row[header.index("file")] if "file" in header else "", []).append(
            (line, row)
        )
    return Record(
        path, {name: _table_rows(path, header, own) for name, own in (files or {"": []}).items()}
    )


def _table_rows(path: Path, header: list[str], cells: _Rows) -> Rows:
    steps, temperatures = _steps_and_temperatures(path, header, cells).T
    others = _other_cells(header, cells)
    columns = _energies(others)
    # Only polyjax's own columns are known to be in reduced units and per bead.
    if {"e_pair", "e_bond", "density"} <= set(others):
        potential = others["e_pair"] + others["e_bond"] + others.get("e_angle", 0)
        columns = {"energy": potential + 1.5 * temperatures} | columns
        columns |= {"volume": 1 / others["density"], "unit": "k_B per bead"}
    return make_rows(steps, T=temperatures, **columns)


def _other_columns(header: Sequence[str]) -> dict[str, int]:
    names = [_UNIT.sub("", name).lower() for name in header]
    return {
        quantity: at
        for quantity, pattern in _OTHERS.items()
        for at, name in enumerate(names)
        if re.fullmatch(f"(v_)?({pattern})", name)
    }


def _other_cells(header: list[str], rows: _Rows) -> dict[str, Float[np.ndarray, " rows"]]:
    return {
        name: np.array([(text.numbers([row[at]]) or [np.nan])[0] for _, row in rows])
        for name, at in _other_columns(header).items()
    }


def _energies(others: Mapping[str, Float[np.ndarray, " rows"]]) -> dict[str, Any]:
    """The fields of `Rows` that need no knowledge of the units."""
    found = {name: others[name] for name in ("energy", "enthalpy", "pressure") if name in others}
    if {"potential", "kinetic"} <= set(others):
        found.setdefault("energy", others["potential"] + others["kinetic"])
    if "volume" in others:
        found["size"] = others["volume"]
    elif "density" in others and (others["density"] > 0).all():
        found["size"] = 1 / others["density"]
    return found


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
    if len(rows) > 1 and text.is_cut(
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
    pieces: list[Rows] = []
    for run in log_runs(path, lines):
        step, column = _step_column(run.header), _temperature_column(path, run.header)
        last = pieces[-1]["clock"][-1] if pieces else np.nan
        if step is None:
            pieces += [make_rows([last + 0.5])] * bool(pieces)
        elif column is not None:
            pieces.append(_log_rows(run, step, column))
        elif len(steps := run.values[:, step]) > 1:
            pieces.append(make_rows([steps[0] + 0.5 * (steps[0] == last), steps[-1]]))
    if not any(np.isfinite(each["T"]).any() for each in pieces):
        raise PolyjaxError(
            f"{path} has no thermo output with Step and Temp.",
            "Print both with `thermo_style custom step temp`, or give a CSV file of them.",
        )
    return Record(path, {"": join_rows(pieces)})


def _log_rows(run: LogRun, step: int, temperature: int) -> Rows:
    """With the energies per atom, if the log says what they are."""
    values = np.where(np.isfinite(run.values), run.values, np.nan)
    others = {name: values[:, at] for name, at in _other_columns(run.header).items()}
    columns = _energies(others)
    if run.has_barostat is not None:
        columns["has_barostat"] = run.has_barostat
    if run.is_per_atom is not None and run.atoms:
        unit, energy_unit = _LAMMPS_UNITS.get(run.units or "", ("energy/temperature", np.nan))
        for name in {"energy", "enthalpy"} & set(columns):
            columns[name] = columns[name] / (1 if run.is_per_atom else run.atoms)
        columns["volume"] = others.get("volume", np.nan) / (run.atoms * energy_unit)
        columns["unit"] = f"{unit} per atom"
    return make_rows(values[:, step], T=values[:, temperature], **columns)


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
    columns = _energies(_other_cells(header, rows))
    found = make_rows(values[:, 0] * (scale or 1), T=values[:, 1], **columns)
    return Record(path, {"": found}, scale is not None)
