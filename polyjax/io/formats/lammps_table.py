"""LAMMPS angle tables."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.io import text
from polyjax.io.formats.columns import read_table


def read_angle_table(path: Path, keyword: str | None = None) -> Float[np.ndarray, "rows 3"]:
    """Rows of angle in degrees, energy, and force per degree."""
    lines = text.read_lines(path)
    filled = [index for index, line in enumerate(lines) if text.words(line)]
    tables = {
        text.words(lines[index])[0]: place + 1
        for place, index in enumerate(filled[:-1])
        if text.words(lines[filled[place + 1]].upper())[0] == "N"
    }
    keyword = keyword or (next(iter(tables)) if len(tables) == 1 else None)
    if keyword not in tables:
        raise PolyjaxError(
            f"{path} holds the tables: {', '.join(tables) or 'none'}.",
            "Give a LAMMPS angle table, with a keyword line and a line `N rows`, and if the file "
            "has several, name one as angle_keyword=.",
        )
    header, *below = filled[tables[keyword] :]
    promised = [*text.words(lines[header]), ""][1]
    if not promised.isdecimal() or not 2 <= int(promised) <= len(below):
        raise PolyjaxError(
            f"{path}: line {header + 1} promises {promised[:20]!r} rows, and {len(below)} follow.",
            "Repair the table.",
        )
    with text.located(path):
        columns = {"angle": 1, "energy": 2, "force": 3}
        table = read_table(lines[header + 1 : below[int(promised) - 1] + 1], header + 2, columns, 4)
    rows = np.column_stack([table[name] for name in columns])
    spans = np.allclose(rows[[0, -1], 0], [0, 180], atol=1e-4) and (np.diff(rows[:, 0]) > 0).all()
    if not spans or not np.isfinite(rows).all():
        raise PolyjaxError(
            f"{path}: the angles of {keyword} run from {rows[0, 0]:g} to {rows[-1, 0]:g}.",
            "They must rise from 0 to 180 degrees, with a finite energy and force at each.",
        )
    return rows
