"""What a polymer's own bonds say about the lengths to use."""

import numpy as np

from polyjax.chains import Bonds
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame

_PAPER_BOND_LENGTH = 0.5
_ENOUGH_BONDS = 50_000  # to fix the two digits that are used


def bond_length(frame: Frame) -> float:
    """The median length of the bonds along the strands."""
    length = float(np.median(np.linalg.norm(frame.bond_vectors(_some_bonds(frame)), axis=1)))
    if length == 0:
        raise PolyjaxError("Most bonded beads lie on top of each other.", "Check the coordinates.")
    return length


def length_scale(bond_length: float, reference: float = _PAPER_BOND_LENGTH) -> float:
    """What a paper's lengths are multiplied by: two digits, and exactly 1 within 5% of it."""
    ratio = bond_length / reference
    return 1.0 if abs(ratio - 1) <= 0.05 else float(f"{ratio:.2g}")


def natural_chord(frame: Frame) -> int:
    """2 for a zig-zag, whose second-next bonds are better aligned than the next; else 1."""
    bonds = _some_bonds(frame)
    vectors = frame.bond_vectors(bonds)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-30)
    joined = bonds[:-1, 1] == bonds[1:, 0]
    first = np.flatnonzero(joined[:-1] & joined[1:])
    adjacent, second = (
        ((units[first] * units[first + gap]).sum(axis=1) ** 2).sum() for gap in (1, 2)
    )
    return 2 if second - adjacent > 0.1 * len(first) else 1


def _some_bonds(frame: Frame) -> Bonds:
    bonds = frame.chains.bonds
    if len(bonds) == 0:
        raise PolyjaxError(
            "Every bond touches a branch point, so there are no strands to follow.",
            "For an all-atom model, save the backbone atoms alone.",
        )
    return bonds[:_ENOUGH_BONDS]
