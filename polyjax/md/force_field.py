"""What a force field is, and how one follows from a user's energy functions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from polyjax.arguments import checked
from polyjax.errors import PolyjaxError, check_range
from polyjax.md.pair_list import ListPlan
from polyjax.runtime.xla import in_float32

Law = Callable[[Array], tuple[Array, Array]]
"""From r^2 to the energy and the repulsion over r; or from a cosine to energy and slope."""

Energy = Callable[[Array], Array]

_POINTS = 2**13
_BROKEN_BOND = 500  # of energy above the lowest
_SKIN = 0.45  # of the core
_DENSEST = 4  # beads in a cube of the core's size, which the sums of forces must hold
_TERMS_IN_A_SUM = 2**9  # of 22 bits each, in a signed integer of 32
_CROWDING = 8  # how much denser than its box an aggregate may get

_Values = Float[np.ndarray, " points"]


class PairTerm(NamedTuple):
    law: Law
    cutoff: float
    closest: float
    """Within this, at an energy above 50, the force rises no further."""
    strongest: float
    """A power of two above the energy, the force and the virial from `closest` on."""
    plan: ListPlan
    sticky_only: bool = False
    core: float | None = None
    """Where the repulsion ends, if that is before the cutoff."""

    @property
    def reach(self) -> float:
        return self.cutoff + self.plan.skin


@dataclass(frozen=True)
class ForceField:
    pairs: tuple[PairTerm, ...]
    excluded_bonds: int
    """Beads at most this many bonds apart have no pair terms."""
    bond: Law
    bond_length: float
    longest_bond: float
    """Beyond this, a bond has broken."""
    angle: Law | None = None
    bond_tolerance: float = 0.15
    """How far the median bond of a start may differ from `bond_length`, as a share of it."""
    hottest: float = math.inf
    """Above this temperature, beads would come nearer than a pair term's `closest`."""

    @staticmethod
    @checked
    @in_float32
    def from_energies(
        pair: Energy | None = None,
        cutoff: float | None = None,
        bond: Energy | None = None,
        angle: Energy | None = None,
        excluded_bonds: int | None = None,
        highest_energy: float = 60.0,
    ) -> "ForceField":
        """A force field from plain JAX functions, whose forces follow by differentiation.

        Each function takes one number and returns one. Beads have mass 1.

        Args:
            pair: The energy of two beads at a distance r. It is used as given, so shift it to
                zero at the cutoff if the total energy is to be conserved.
            cutoff: From this distance on, beads do not feel each other.
            bond: The energy of a bond of length r. It may be infinite or NaN where a bond breaks.
            angle: The energy of three beads in a row, by cos(theta), which is -1 if straight.
            excluded_bonds: Beads at most this many bonds apart have no pair energy. By default
                that is 1, or 0 if `bond` alone would let a bond shrink to nothing.
            highest_energy: Where the pair energy is this far above its lowest, the force rises no
                further. It must be ten times the temperature or more.

        Returns:
            The field, for `Simulation`.

        >>> soft = ForceField.from_energies(
        ...     pair=lambda r: 12.5 * (1 - r) ** 2, cutoff=1.0, bond=lambda r: 200 * (r - 0.7) ** 2
        ... )
        >>> round(soft.bond_length, 2)
        0.71
        """
        if bond is None:
            raise PolyjaxError(
                "There is no bond energy.", "Give bond=, a function of the length r."
            )
        if (pair is None) != (cutoff is None):
            raise PolyjaxError("Only one of pair and cutoff is given.", "Give both, or neither.")
        check_range("highest_energy", highest_energy, 1e-6, 1e9)
        lengths = np.geomspace(1e-3, 1e3, 4 * _POINTS)
        stretching = _tabulate("bond", bond, lengths)
        if not np.isfinite(stretching).any():
            raise PolyjaxError("The bond energy is nowhere finite.", "Check the function.")
        if excluded_bonds is None:
            shrinks = (
                stretching[0] < np.nanmin(stretching) + 1e-3 and stretching[0] <= stretching[99]
            )
            excluded_bonds = 0 if shrinks else 1
        check_range("excluded_bonds", excluded_bonds, 0, 8)
        if pair is not None and cutoff is not None:
            check_range("cutoff", cutoff, 1e-3, 1e3)
            if excluded_bonds == 0:
                stretching += np.where(lengths < cutoff, _tabulate("pair", pair, lengths), 0)
        length, tolerance, longest = _bond_range(lengths, stretching, highest_energy / 60)

        if (
            angle is not None
            and not np.isfinite(_tabulate("angle", angle, np.linspace(-0.999, 0.9))).all()
        ):
            raise PolyjaxError(
                "The angle energy is not finite for every cosine.",
                "It takes cos(theta), not theta.",
            )
        term = _pair_term(pair or jnp.zeros_like, cutoff or length / 10, highest_energy)
        return ForceField(
            (term,),
            excluded_bonds,
            _guarded(_radial_law(bond)),
            length,
            longest,
            angle and _guarded(_angle_law(angle)),
            tolerance,
            highest_energy / 10,
        )


def _tabulate(name: str, energy: Energy, points: _Values) -> _Values:
    try:
        values, _ = jax.jit(lambda x: _with_slope(energy, x))(points.astype(np.float32))
    except (TypeError, ValueError, jax.errors.JAXTypeError) as error:
        raise PolyjaxError(
            f"The {name} energy cannot be differentiated: {str(error).splitlines()[0]}",
            "Write it with jax.numpy, from one number to one, and with jnp.where in place of `if`.",
        ) from None
    return np.array(values, float)


def _with_slope(energy: Energy, x: Array) -> tuple[Array, Array]:
    elementwise = jnp.vectorize(lambda each: jnp.asarray(energy(each), x.dtype).reshape(()))
    return jax.jvp(elementwise, (x,), (jnp.ones_like(x),))


def _radial_law(energy: Energy) -> Law:
    def law(squared: Array) -> tuple[Array, Array]:
        r = jnp.sqrt(squared)
        value, slope = _with_slope(energy, r)
        return value, -slope / r

    return law


def _angle_law(energy: Energy) -> Law:
    # Just short of straight, where an energy that takes the arccos has no slope.
    return lambda cosine: _with_slope(energy, jnp.clip(cosine, -1 + 1e-6, 1 - 1e-6))


def _guarded(law: Law) -> Law:
    """A step looks only at the slope, so that must tell where the energy is not finite."""

    def guarded(x: Array) -> tuple[Array, Array]:
        energy, slope = law(x)
        return energy, jnp.where(jnp.isfinite(energy), slope, jnp.nan)

    return guarded


def _bond_range(lengths: _Values, energies: _Values, warmth: float) -> tuple[float, float, float]:
    """The mean length at a temperature, the tolerance for a start, and where a bond is broken."""
    lowest = int(np.nanargmin(np.where(np.isfinite(energies), energies, np.nan)))
    excess = np.nan_to_num(energies - energies[lowest], nan=np.inf)
    beyond = np.flatnonzero(excess[lowest:] > _BROKEN_BOND * warmth)
    if len(beyond) == 0:  # a bond that can break, such as Morse's, or one that holds nothing
        beyond = np.flatnonzero(lengths[lowest:] > 3 * lengths[lowest])
    if len(beyond) == 0:
        raise PolyjaxError("The bond energy falls for ever with the length.", "Check its sign.")
    end = lowest + beyond[0]
    weights = lengths[:end] ** 3 * np.exp(-excess[:end] / warmth)
    mean = np.average(lengths[:end], weights=weights)
    spread = np.sqrt(np.average((lengths[:end] - mean) ** 2, weights=weights))
    return float(mean), max(0.15, float(3 * spread / mean)), float(lengths[end - 1])


def _pair_term(energy: Energy, cutoff: float, highest_energy: float) -> PairTerm:
    distances = np.linspace(0, cutoff, _POINTS, endpoint=False)[_POINTS // 200 :]
    energies = _tabulate("pair", energy, distances)
    # From the outside in, since a Buckingham or a DLVO potential falls again behind its wall.
    lowest = np.minimum.accumulate(energies[::-1])[::-1]
    too_high = np.flatnonzero(~(energies < lowest + highest_energy))
    first = too_high[-1] + 1 if len(too_high) else 0
    if first and not np.isfinite(energies[first - 1]):
        raise PolyjaxError(
            f"The pair energy is {energies[first - 1]} at r = {distances[first - 1]:.3g}.",
            "It must be finite from its repulsive wall out to the cutoff.",
        )
    rising = np.flatnonzero(np.diff(energies[first:]) > 0)
    core = float(distances[first + rising[0]]) if len(rising) and rising[0] else cutoff
    reach = cutoff + _SKIN * core
    partners = 4 / 3 * math.pi * (reach / core) ** 3 * 1.2  # in a melt
    width = 16 if partners < 16 else 32
    plan = ListPlan(
        _SKIN * core,
        width,
        int(partners),
        math.ceil(partners / width) + 0.05,
        math.ceil(1.6 * partners / width),
    )
    term = PairTerm(
        _radial_law(energy),
        float(cutoff),
        float(distances[first]),
        1.0,
        plan,
        core=core,
    )
    needed = _largest_sum(term, _DENSEST / core**3)
    if not math.isfinite(needed):
        raise PolyjaxError("The slope of the pair energy is not finite.", "Check the function.")
    return term._replace(strongest=2.0 ** math.frexp(max(needed, 1e-6))[1])


def check_pair_terms(field: ForceField, density: float) -> None:
    """Refuse a pair term that would overflow the integers in which its forces are summed."""
    for term in field.pairs:
        needed = _largest_sum(term, density)
        if not math.isfinite(needed):
            raise PolyjaxError(
                f"A pair law is not finite from closest={term.closest:g} to its cutoff.",
                "Raise PairTerm.closest.",
            )
        if needed >= term.strongest or math.frexp(term.strongest)[0] != 0.5:
            raise PolyjaxError(
                f"PairTerm.strongest is {term.strongest:g}, and must be a power of two above "
                f"{needed:.3g} to hold this law's forces and energies.",
                f"Give strongest={2.0 ** math.frexp(needed)[1]:.17g}, or raise closest.",
            )


def _largest_sum(term: PairTerm, density: float) -> float:
    """What `PairTerm.strongest` must exceed."""
    largest, integral = _pair_sizes(term)
    return max(largest, integral * max(_CROWDING * density, 1) / _TERMS_IN_A_SUM)


@cache
def _pair_sizes(term: PairTerm) -> tuple[float, float]:
    """The greatest of the energy, the force and the virial; and its integral over space."""
    distances = np.linspace(term.closest, term.cutoff, 2**14, endpoint=False, dtype=np.float32)
    energy, repulsion = map(np.abs, jax.device_get(jax.jit(term.law)(distances**2)))
    sizes = np.maximum(energy, repulsion * distances * np.maximum(distances, 1))
    return float(sizes.max()), float(np.trapezoid(4 * np.pi * distances**2 * sizes, distances))
