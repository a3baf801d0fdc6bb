"""Which frames a force field can simulate."""

import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.frame import Frame
from polyjax.md.forces import ForceField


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
        abs(np.median(lengths) / field.bond_length - 1) > 0.15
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
