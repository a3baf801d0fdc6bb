"""Whether the chains are a brush: each tied by one end to a plane across the box."""

from typing import NamedTuple

import numpy as np

from polyjax.morphology.molecules import Molecules
from polyjax.system.frame import Frame

_FEWEST_CHAINS, _SHARE = 10, 0.9
_TOLERANCE = 0.15  # bonds; the heads of a fluid monolayer scatter by more


class Grafting(NamedTuple):
    axis: int
    """The cell vector that leaves the plane."""
    level: float
    """Of the plane, as a share of that vector from the origin of the coordinates."""
    sense: int
    """1 if the chains stand along the vector, and -1 if against it."""
    height: float
    """Twice the mean distance of the beads from the plane, which is a box profile's height."""


def find_grafting(frame: Frame, molecules: Molecules) -> Grafting | None:
    """Between two walls, it is the lower plane. In a periodic box, two planes are a bilayer."""
    chains, box = molecules.chains, frame.box
    if chains is None:
        return None
    ends = chains.rows[np.array([chains.starts, chains.starts + chains.lengths - 1])]
    inner = chains.rows[chains.starts + chains.lengths // 2]
    is_polymer = molecules.of_bead[inner] >= 0
    if is_polymer.sum() < _FEWEST_CHAINS:
        return None
    levels = np.array(
        [box.fractional(frame.positions[rows[is_polymer]]) for rows in (*ends, inner)]
    )
    tolerances = _TOLERANCE * (molecules.bond_length(frame) or 0) / box.heights
    for axis, tolerance in enumerate(tolerances):
        own, middles = levels[:2, :, axis], levels[2, :, axis]
        # If nearly all chains have an end in the planes, a few chains name them.
        planes = own[:, :: len(middles) // _FEWEST_CHAINS].ravel()
        apart = own[..., None] - planes
        is_tied = (np.abs(apart - np.rint(apart) * box.periodic[axis]) < tolerance).any(axis=0)
        tied = is_tied.mean(axis=0)
        level, share = planes[tied.argmax()], tied.max()
        if not box.periodic[axis]:
            walls = planes[tied > _SHARE / 3]
            level, share = walls.min(initial=np.inf), is_tied[:, tied > _SHARE / 3].any(1).mean()
        rises = middles - level if share > _SHARE else np.zeros(1)
        rise = np.median(rises - np.rint(rises) * box.periodic[axis])
        if abs(rise) > tolerance:
            tied = chains.select(is_polymer)
            whole = box.fractional(tied.unwrapped(frame.positions, box))[:, axis]
            apart = np.abs((own - level + 0.5) % 1 - 0.5 if box.periodic[axis] else own - level)
            feet = whole[tied.starts + apart.argmin(axis=0) * (tied.lengths - 1)]
            is_own = (apart.min(axis=0) < tolerance).repeat(tied.lengths)
            above = np.abs(whole - feet.repeat(tied.lengths))[is_own].mean() * box.heights[axis]
            return Grafting(axis, float(level), int(np.sign(rise)), float(2 * above))
    return None
