"""What positions show of two frames: that one is a copy of the other, or shares its history."""

import numpy as np

from polyjax.system.frame import Frame

_ROUNDING = 0.01  # of the beads' spacing: above that of an XTC file, and below a glass's vibration
_CLEARLY_CLOSER = 0.75
_MOST_MOVES = 2  # between frames; two runs that parted one frame ago are up to 1.4 apart
_CHANCE = 0.25  # box sides; unrelated frames are 0.49 apart, but a few chains may be much less


def is_copy(frame: Frame, other: Frame, same_format: bool = True) -> bool:
    """Perhaps rounded or wrapped anew, and in another format perhaps with another origin."""
    if not np.array_equal(other.ids, frame.ids):
        return False
    shifts = frame.positions - other.positions
    box = frame.box if any(frame.box.periodic) else other.box
    moves = box.minimum_image(shifts if same_format else shifts - shifts[0])
    steps = np.linalg.norm(box.minimum_image(np.diff(frame.positions[:1000], axis=0)), axis=1)
    spacing = np.min(
        [(box.volume / len(frame)) ** (1 / 3), np.median(steps) if len(steps) else np.inf]
    )
    return bool(np.abs(moves).max() <= _ROUNDING * spacing)


def is_closer(near: Frame, far: Frame, frame: Frame) -> bool:
    """Whether `near` is clearly closer to the frame than `far` is."""
    return _distance(near, frame) < min(_CLEARLY_CLOSER * _distance(far, frame), _CHANCE)


def shares_history(frame: Frame, twin: Frame, neighbour: Frame, first: Frame) -> bool:
    """Whether a frame comes from a restart of the run that has `twin` at about its step.

    A replica is no closer to the twin than the run's `first` frame is, even if both have one
    start, and even in a solid. A restart is, and is about as close as the twin's `neighbour`.
    """
    is_near = _distance(frame, twin) <= _MOST_MOVES * _distance(neighbour, twin)
    return is_near and is_closer(frame, first, twin)


def _distance(one: Frame, other: Frame) -> float:
    """How far the median bead is from itself, in box sides: the box's own change does not count."""
    if not np.array_equal(one.ids, other.ids):
        return np.inf
    first, second = (each.box.fractional(each.positions - each.box.origin) for each in (one, other))
    moves = second - first
    return float(np.median(np.linalg.norm(moves - np.round(moves) * other.box.periodic, axis=1)))
