"""The rows of a record of the temperature and the energy, whatever its format."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Shaped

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
