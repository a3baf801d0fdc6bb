"""Which sides of a box are periodic, where the file's format cannot say."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import KDTree

from polyjax.errors import PolyjaxError
from polyjax.system.chains import Bonds
from polyjax.system.frame import Frame

Sides = tuple[bool, ...]

_FEWEST_BEADS = 20
_HARD_CORE = 0.3  # of the median distance to the nearest bead; ideal chains come closer
_COINCIDING, _OVERLAPPING = 0.05, 0.5  # of the smallest distance within the box
_WIDEST_GAP, _WIDEST_GAP_SHARE = 7, 0.3  # bonds, beyond which no bead sees across; of the side
_SURFACE = 1.5  # bonds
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
    is_crossed = crossed_sides(frame)
    may_be_open &= ~is_crossed
    for axis in np.flatnonzero(may_be_open).tolist():
        along = fractions[:, axis]
        is_open[axis] = _is_shrink_wrapped(frame, axis, along) or _overlaps(frame, axis, along)
        is_open[axis] |= is_crossed.sum() == 2 and _ends_at_walls(frame, axis, along)
    return is_open


def crossed_sides(frame: Frame) -> Bool[np.ndarray, "3"]:
    """Those across which beads are bonded, as their positions are written."""
    first, second = _bonds(frame).T
    steps = frame.box.fractional(frame.positions[second] - frame.positions[first])
    return (np.abs(steps) >= 0.5).any(axis=0)


def _bonds(frame: Frame) -> Bonds:
    with suppress(PolyjaxError):
        return frame.chains.bonds if frame.bonds is None else frame.bonds
    return np.empty((0, 2), int)


def _ends_at_walls(frame: Frame, axis: int, along: Float[np.ndarray, " beads"]) -> bool:
    """Whether chains cross every plane right up to these faces, and then turn back.

    Layers of extended chains end at the faces instead, and a free surface thins out before them.
    """
    bonds = _bonds(frame)
    bond = np.median(np.linalg.norm(frame.bond_vectors(bonds), axis=1)) / frame.box.heights[axis]
    lows, highs = (np.sort(each) for each in np.sort(along[bonds]).T)
    gap = 1 - (highs[-1] - lows[0])
    if gap > min(_WIDEST_GAP * bond, _WIDEST_GAP_SHARE):
        return False
    planes = np.linspace(lows[0] + _SURFACE * bond, highs[-1] - _SURFACE * bond)
    cut = np.searchsorted(lows, planes) - np.searchsorted(highs, planes)
    is_end = np.bincount(bonds.ravel(), minlength=len(frame)) == 1
    is_inside = (along[is_end] > planes[0]) & (along[is_end] < planes[-1])
    is_filled = cut.min() >= max(_FEWEST_BEADS, np.median(cut) / 4)
    return bool(is_filled and 4 * is_inside.sum() >= len(is_inside))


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
