"""Which force fields can be simulated, and from which frames."""

import math
from functools import cache

import jax
import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.md.forces import ForceField, PairTerm
from polyjax.system.frame import Frame

_TERMS_IN_A_SUM = 2**9  # of 22 bits each, in a signed integer of 32
_CROWDING = 8  # how much denser than its box an aggregate may get


def check_start(frame: Frame, field: ForceField) -> None:
    """Refuse what the force field would simulate as something else than the frame shows."""
    if not all(frame.box.periodic):
        raise PolyjaxError("The box has an open side.", "Give a start that is periodic all round.")
    check_box(frame.box.heights, field)
    chains = frame.chains
    if len(chains.rows) < len(frame):
        row = np.setdiff1d(np.arange(len(frame)), chains.rows)[0]
        raise PolyjaxError(
            f"Bead {frame.ids[row]} is unbonded, or a branch point.",
            "Give a start that holds only linear chains and rings.",
        )
    lengths = np.linalg.norm(frame.bond_vectors(chains.bonds), axis=1)
    if (
        abs(np.median(lengths) / field.bond_length - 1) > field.bond_tolerance
        or lengths.max() >= field.longest_bond
    ):
        raise PolyjaxError(
            f"The start's bonds are {np.median(lengths):.3g} long, and up to {lengths.max():.3g}; "
            f"this model's are {field.bond_length:g}, and break at {field.longest_bond:g}.",
            "Give a start of this model, in its reduced units.",
        )


def check_box(
    heights: Float[np.ndarray, "3"], field: ForceField, error: type[PolyjaxError] = PolyjaxError
) -> None:
    cutoff = max(term.cutoff for term in field.pairs)
    if heights.min() <= 2 * cutoff:
        raise error(
            f"The box is {heights.min():.3g} wide, too small for the cutoff of {cutoff:g}.",
            f"It must exceed {2 * cutoff:g}: simulate more chains (n_chains), or a lower density.",
        )


def check_pair_terms(field: ForceField, density: float) -> None:
    """Refuse a pair term that would overflow the integers in which its forces are summed."""
    for term in field.pairs:
        needed = largest_sum(term, density)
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


def largest_sum(term: PairTerm, density: float) -> float:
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
