"""The angle potential of CG-PVA: our fit to the published table, or a user's own table."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.polynomial import chebyshev
from scipy.interpolate import CubicSpline

_Values = Float[Array, "*shape"]

# A Chebyshev series in cos(angle), fitted to the force column of cgpva.table (Bhardwaj, Sommer and
# Werner, CC BY 4.0; the model is Meyer and Mueller-Plathe's). docs/simulation.md has the recipe.
_ENERGY_SERIES = np.fromstring(
    """
    4.679529 2.55606 0.832603 1.390673 -0.215202 1.22845 -0.777358 -0.018905 0.437099 -0.127946
    -0.043657 -0.054848 0.056061 0.016403 -0.081713 0.038132 0.024224 -0.041487 0.025557
    -0.017504 0.01495 -0.003859 -0.014976 0.017077 -0.000321 -0.005069 0.007863 -0.006345
    0.002205 -0.001942 -0.003735 0.005342 -0.001745 0.00048
    """,
    sep=" ",
)
_HIGHEST_COSINE = math.cos(math.radians(77))  # at sharper angles, the slope stays as it is here
_HALF_RANGE = (_HIGHEST_COSINE + 1) / 2
_SLOPE_SERIES = chebyshev.chebder(_ENERGY_SERIES) / _HALF_RANGE
_TABLE_ROWS = 1801
_LEAST_SINE = 1e-3  # as in LAMMPS


def fitted_angle(cosine: _Values) -> tuple[_Values, _Values]:
    within = jnp.minimum(cosine, _HIGHEST_COSINE)
    energy, slope = (
        _chebyshev((within + 1) / _HALF_RANGE - 1, series.tolist())
        for series in (_ENERGY_SERIES, _SLOPE_SERIES)
    )
    return energy + slope * (cosine - within), slope


def _chebyshev(x: _Values, series: list[float]) -> _Values:
    current, previous = jnp.zeros_like(x), jnp.zeros_like(x)
    for coefficient in series[:0:-1]:
        current, previous = coefficient + 2 * x * current - previous, current
    return series[0] + x * current - previous


@dataclass(frozen=True)
class TabulatedAngle:
    """Energies, and forces per degree, at even steps from 0 to 180 degrees."""

    energies: tuple[float, ...]
    forces: tuple[float, ...]

    @classmethod
    def from_rows(cls, rows: Float[np.ndarray, "rows 3"]) -> "TabulatedAngle":
        """By a spline through rows of angle, energy and force. As in LAMMPS, force alone moves."""
        even = CubicSpline(rows[:, 0], rows[:, 1:])(np.linspace(0, 180, _TABLE_ROWS))
        return cls(*map(tuple, even.T.tolist()))

    def __call__(self, cosine: _Values) -> tuple[_Values, _Values]:
        place = jnp.arccos(cosine) / math.pi * (len(self.forces) - 1)
        row = jnp.clip(place.astype(int), 0, len(self.forces) - 2)
        energy, force = (
            column[row] + (place - row) * (column[row + 1] - column[row])
            for column in map(jnp.array, (self.energies, self.forces))
        )
        sine = jnp.maximum(jnp.sqrt((1 - cosine) * (1 + cosine)), _LEAST_SINE)
        return energy, force * math.degrees(1) / sine
