"""The energy along a run, from the same record as its temperature."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from polyjax.io.thermo_files import read_record


class Energies(NamedTuple):
    temperatures: Float[np.ndarray, " rows"]
    values: Float[np.ndarray, " rows"]
    is_enthalpy: bool


def read_energies(path: Path, file: Path, pressure: float | None) -> Energies | None:
    """The enthalpy if the record allows, else the total energy; None if it has neither.

    Only a table with the columns of polyjax's thermo.csv is known to be in reduced units and per
    bead, so only there is the enthalpy put together from its parts.
    """
    record = read_record(path, file)
    columns = {name.lower(): values for name, values in record.others.items()}
    temperatures = record.rows[:, 1]
    if "enthalpy" in columns:
        values, is_enthalpy = columns["enthalpy"], True
    elif {"e_pair", "e_bond", "e_angle", "density"} <= set(columns):
        values = columns["e_pair"] + columns["e_bond"] + columns["e_angle"] + 1.5 * temperatures
        if pressure is None and "pressure" in columns:
            pressure = float(columns["pressure"].mean())
        is_enthalpy = pressure is not None or not np.ptp(columns["density"])
        values = values + (pressure or 0) / columns["density"]
    elif total := {"toteng", "total energy", "e_total"} & set(columns):
        values, is_enthalpy = columns[min(total)], False
    else:
        return None
    is_known = np.isfinite(temperatures + values)
    return Energies(temperatures[is_known], values[is_known], is_enthalpy)
