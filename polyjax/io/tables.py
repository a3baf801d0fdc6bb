"""CSV files: the tables that runs write, and the temperatures that users give."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.io import text

_TEMPERATURE_NAMES = ("t", "temp", "temperature")


def write_table(path: Path, columns: Mapping[str, Sequence | np.ndarray]) -> None:
    """Write columns of equal length. NaN and None leave an empty cell."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(map(_cell, row) for row in zip(*columns.values(), strict=True))


def _cell(value: object) -> object:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.7g}"
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value


def read_temperatures(path: Path) -> tuple[Float[np.ndarray, " rows"], Float[np.ndarray, " rows"]]:
    """The `step` and `T` columns of a CSV file, by ascending step."""
    remedy = "Give a comma-separated file with the columns `step` and `T`."
    try:
        lines = text.decode(path.expanduser().read_bytes()).splitlines()
    except OSError as error:
        raise PolyjaxError(f"{path} cannot be read: {error.strerror}.", remedy) from None
    cells = csv.reader((line.partition("#")[0] for line in lines), skipinitialspace=True)
    rows = [(number, row) for number, row in enumerate(cells, start=1) if "".join(row).strip()]
    header = [name.strip() for name in rows[0][1]] if rows else []
    names = [name.lower() for name in header]
    # Beside a `T`, a `t` is the time.
    columns = (
        [header.index("T")]
        if "T" in header
        else [names.index(n) for n in _TEMPERATURE_NAMES if n in names]
    )
    if "step" not in names or not columns or len(rows) < 2:
        raise PolyjaxError(
            f"{path} has the header {','.join(header)[:100]!r} and {len(rows[1:])} rows.", remedy
        )

    by_step: dict[float, float] = {}
    for number, row in rows[1:]:
        try:
            step, temperature = np.asarray_chkfinite(
                [row[names.index("step")], row[columns[-1]]], float
            )
            if len(row) != len(header):
                raise ValueError
        except (ValueError, IndexError):
            raise PolyjaxError(
                f"{path}: line {number} reads {','.join(row)[:100]!r}.", remedy
            ) from None
        by_step[step] = temperature  # of a step that a restart repeats, the later row counts
    steps, temperatures = np.array(sorted(by_step.items())).T
    return steps, temperatures
