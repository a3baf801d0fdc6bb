"""Which sides of a box are periodic, where the file's format cannot say."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from polyjax.errors import PolyjaxError
from polyjax.system.frame import Frame

Sides = tuple[bool, ...]

_FEWEST_BEADS = 20
_HARD_CORE = 0.3  # of the median distance to the nearest bead; ideal chains come closer
_COINCIDING, _OVERLAPPING = 0.05, 0.5  # of the smallest distance within the box
_SHRINK_WRAP_MARGINS = 1e-5, 1e-3  # of the side; LAMMPS leaves 1e-4 of the first one


def parse_sides(periodic: object) -> Sides | None:
    """
    >>> parse_sides([True, True, False])
    (True, True, False)
    """
    if periodic is None:
        return None
    flags = np.array(periodic, object)
    if flags.shape != (3,) or any(flag not in (True, False) for flag in flags):
        raise PolyjaxError(
            f"data.periodic is {periodic!r}.",
            "Give one boolean for each of x, y and z, as in 'data.periodic=[true,true,false]'.",
        )
    return tuple(map(bool, flags))


def with_sides(frame: Frame, periodic: Sides) -> Frame:
    if any(periodic) and not frame.box.is_stated:
        raise PolyjaxError(
            f"data.periodic makes a side periodic, and step {frame.step} has no box.",
            "Leave it out, or save the trajectory with its box.",
        )
    return replace(frame, box=replace(frame.box, periodic=periodic))


def find_open_sides(frame: Frame) -> Bool[np.ndarray, "3"]:
    """The sides that the box calls periodic, and its beads show to be open."""
    box, is_open = frame.box, np.zeros(3, bool)
    if len(frame) < _FEWEST_BEADS:
        return is_open
    fractions = box.fractional(frame.positions - box.origin)
    extents = np.ptp(fractions, axis=0)
    may_be_open = np.array(box.periodic) & (extents > 0.5) & (extents < 1.001)
    if frame.bonds is not None:
        steps = fractions[frame.bonds[:, 0]] - fractions[frame.bonds[:, 1]]
        may_be_open &= (np.abs(steps) < 0.5).all(axis=0)
    for axis in np.flatnonzero(may_be_open).tolist():
        along = fractions[:, axis]
        is_open[axis] = _is_shrink_wrapped(frame, axis, along) or _overlaps(frame, axis, along)
    return is_open


def _spacing(frame: Frame, axis: int) -> float:
    """The mean distance between beads, as a share of that side."""
    return float((frame.box.volume / len(frame)) ** (1 / 3) / frame.box.heights[axis])


def _is_shrink_wrapped(frame: Frame, axis: int, along: Float[np.ndarray, " beads"]) -> bool:
    """LAMMPS's boundary `s` leaves the same thin margin on both faces."""
    below, above, (least, most) = along.min(), 1 - along.max(), _SHRINK_WRAP_MARGINS
    is_thin = least < below < min(most, 0.01 * _spacing(frame, axis))
    # Positions that were rounded to a few decimals can give equal margins by chance.
    return bool(
        is_thin and abs(above / below - 1) < 1e-6 and not _is_rounded(frame.positions[:, axis])
    )


def _is_rounded(values: Float[np.ndarray, " beads"]) -> bool:
    return any(
        np.abs(values - rounded).max() < 1e-11
        for rounded in (values.round(6), values.astype(np.float32))
    )


def _overlaps(frame: Frame, axis: int, along: Float[np.ndarray, " beads"]) -> bool:
    """Whether beads come much closer across these faces than they do inside the box."""
    depth = 2 * _spacing(frame, axis)
    is_low, is_high = along < along.min() + depth, along > along.max() - depth
    near = frame.positions[is_low | is_high]
    if len(near) < _FEWEST_BEADS:
        return False
    nearest = KDTree(near).query(near, k=2)[0][:, 1]
    if (core := nearest.min()) <= _HARD_CORE * np.median(nearest):
        return False
    images = KDTree(frame.positions[is_low] + frame.box.matrix[axis])
    across = images.query(frame.positions[is_high], distance_upper_bound=core)[0] / core
    return bool(across.min() < _COINCIDING or (across < _OVERLAPPING).sum() >= 3)
