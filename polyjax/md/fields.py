"""The built-in molecular models, in reduced units with beads of mass 1."""

import math
from dataclasses import dataclass
from functools import cache

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from numpy.polynomial import chebyshev
from scipy.interpolate import CubicSpline

from polyjax.arguments import checked
from polyjax.defaults import defaults
from polyjax.errors import check_range
from polyjax.md.force_field import ForceField, PairTerm
from polyjax.md.pair_list import ListPlan

_Values = Float[Array, "*shape"]

_PVA_BOND = 0.5
_PVA_STIFFNESS, _PVA_EPSILON, _PVA_SIGMA, _PVA_CUTOFF = 1000.0, 0.37775, 0.89, 1.0188

COPOLYMER_TEMPERATURE: float = defaults("experiment/copolymer_md")["T_start"]
_FENE_STIFFNESS, _FENE_LIMIT = 30.0, 1.5
_WCA_CUTOFF, _STICKY_CUTOFF = 2 ** (1 / 6), 3.0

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


def _nine_six(squared: _Values) -> tuple[_Values, _Values]:
    inverse = lax.rsqrt(squared)
    cube, at_cutoff = (_PVA_SIGMA * inverse) ** 3, (_PVA_SIGMA / _PVA_CUTOFF) ** 3
    energy = cube**2 * (cube - 1) - at_cutoff**2 * (at_cutoff - 1)
    return 4 * _PVA_EPSILON * energy, 4 * _PVA_EPSILON * cube**2 * (9 * cube - 6) * inverse**2


def _harmonic(squared: _Values) -> tuple[_Values, _Values]:
    length = jnp.sqrt(squared)
    stretch = length - _PVA_BOND
    return _PVA_STIFFNESS * stretch**2, -2 * _PVA_STIFFNESS * stretch / length


def _lennard_jones(inverse_squared: _Values) -> tuple[_Values, _Values]:
    sixth = inverse_squared**3
    return 4 * sixth * (sixth - 1), 24 * sixth * (2 * sixth - 1) * inverse_squared


def _core(squared: _Values) -> tuple[_Values, _Values]:
    """WCA, within its cutoff. A division in place of `rsqrt` would split the pair loop in four."""
    energy, repulsion = _lennard_jones(lax.rsqrt(squared) ** 2)
    return energy + 1, repulsion


def _attraction(squared: _Values) -> tuple[_Values, _Values]:
    """The rest of Lennard-Jones. Only sticky beads need its long list."""
    energy, repulsion = _lennard_jones(lax.rsqrt(squared) ** 2)
    outside = squared >= _WCA_CUTOFF**2
    at_cutoff = 4 * (_STICKY_CUTOFF**-12 - _STICKY_CUTOFF**-6)
    return jnp.where(outside, energy, -1) - at_cutoff, jnp.where(outside, repulsion, 0)


def _fene(squared: _Values) -> tuple[_Values, _Values]:
    slack = 1 - squared / _FENE_LIMIT**2
    # Not by `rsqrt`, which rounds differently in the remainder of a vector loop, and so by batch.
    energy, repulsion = _lennard_jones(1 / squared)
    touch = squared < _WCA_CUTOFF**2
    return (
        jnp.where(touch, energy + 1, 0) - _FENE_STIFFNESS * _FENE_LIMIT**2 / 2 * jnp.log(slack),
        jnp.where(touch, repulsion, 0) - _FENE_STIFFNESS / slack,
    )


def fitted_angle(cosine: _Values) -> tuple[_Values, _Values]:
    """The angle potential of CG-PVA."""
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


PVA = ForceField(
    pairs=(
        PairTerm(
            _nine_six,
            _PVA_CUTOFF,
            closest=0.575,
            strongest=1024,
            plan=ListPlan(0.42, 32, 32, 1.02, 2),
        ),
    ),
    excluded_bonds=2,
    bond=_harmonic,
    bond_length=_PVA_BOND,
    longest_bond=2 * _PVA_BOND,
    angle=fitted_angle,
)
"""Coarse-grained poly(vinyl alcohol), with the constants of the crystal paper."""

COPOLYMER = ForceField(
    pairs=(
        PairTerm(
            _core, _WCA_CUTOFF, closest=0.79, strongest=1024, plan=ListPlan(0.5, 16, 32, 1.05, 2)
        ),
        PairTerm(
            _attraction,
            _STICKY_CUTOFF,
            closest=0.79,
            strongest=4,
            plan=ListPlan(0.5, 32, 128, 2.8, 7),
            sticky_only=True,
        ),
    ),
    excluded_bonds=1,
    bond=_fene,
    bond_length=0.96,
    longest_bond=_FENE_LIMIT,
)
"""Bead-spring chains whose A beads attract each other."""


@checked
@cache
def kremer_grest(bending: float = defaults("field/kremer_grest")["bending"]) -> ForceField:
    """The bead-spring melt of Kremer and Grest: WCA repulsion and FENE bonds, for T near 1.

    Args:
        bending: K in the angle energy K (1 + cos(theta)), as in LAMMPS's `angle_style cosine`.

    >>> round(kremer_grest(bending=1.5).bond_length, 2)
    0.97
    """
    check_range("bending", bending, -1000, 1000)

    def repulsion(r: _Values) -> _Values:
        return jnp.where(r < _WCA_CUTOFF, 4 * (r**-12 - r**-6) + 1, 0)

    def bond(r: _Values) -> _Values:
        slack = 1 - (r / _FENE_LIMIT) ** 2
        return repulsion(r) - _FENE_STIFFNESS * _FENE_LIMIT**2 / 2 * jnp.log(slack)

    angle = (lambda cosine: bending * (1 + cosine)) if bending else None
    return ForceField.from_energies(repulsion, _WCA_CUTOFF, bond, angle)
