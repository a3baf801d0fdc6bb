"""The structure factor up to a given q in a box of any size, at a cost that follows the beads.

A box that is mostly empty has far more wave vectors than its beads can tell apart. Folding it to
1/n of a side keeps every nth of them, and S at each of those is exact. Low q, where S is steep and
wave vectors are few, is taken from boxes that are folded less, or not at all.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float, Int

from polyjax.descriptors.scattering import Scattering, scatter_by_groups
from polyjax.system.frame import Frame

# A dense polymer takes under 20 for each bead up to its first peak, and so is never folded.
_WAVES_PER_BEAD, _FEWEST_WAVES = 32, 2**25
_PAIRS = 200_000
_CELL = 8 * np.pi  # over q_max: wider than the packing of chains, and narrower than a drop


def powder_and_fibre(
    frame: Frame,
    groups: Sequence[Bool[np.ndarray, " beads"]],
    q_max: float,
    bins: int,
    axis: Float[np.ndarray, "3"],
) -> tuple[list[Scattering], Float[np.ndarray, "along across"]]:
    """As `scatter_by_groups`. The counts are those of the wave vectors that were used."""
    filled, waves = _filled_lengths(frame, _CELL / q_max), _WAVES_PER_BEAD * len(frame)

    def folded_for(reach: float) -> Frame:
        fewest = _FEWEST_WAVES * reach / q_max  # a shorter reach makes the lattice finer anyway
        sides = np.linalg.norm(frame.box.matrix, axis=1)
        folds = _folds(sides, filled, max(waves, fewest) * (np.pi / reach) ** 3)
        box = replace(frame.box, matrix=frame.box.matrix / folds[:, None])
        return replace(frame, box=box) if folds.max() > 1 else frame

    folded = folded_for(q_max)
    # A cell of the pattern is as wide as the box's wave vectors lie apart, or half would be empty.
    cells = int(np.clip(q_max * folded.box.heights.min() / (2 * np.pi), 8, 96))
    curves, pattern = scatter_by_groups(folded, groups, q_max, bins, (axis, cells))
    first_bins = bins
    while folded is not frame and (first_bins := first_bins // 2):
        folded = folded_for(reach := q_max * first_bins / bins)
        finer, _ = scatter_by_groups(folded, groups, reach, first_bins)
        for curve, low in zip(curves, finer, strict=True):
            curve.S[:first_bins], curve.count[:first_bins] = low.S, low.count
    return curves, np.asarray(pattern)


def standard_errors(
    frame: Frame, group: Bool[np.ndarray, " beads"], curve: Scattering
) -> Float[np.ndarray, " bins"]:
    """As `curve.error`, but beads that fill little of the box scatter alike at neighbouring q.

    A bin's mean is a sum over pairs of sin(q r)/(q r), damped by the width of the bin. The mean
    square of that term says how many of its wave vectors are independent.
    """
    if (points := frame.positions[group]).shape[0] < 2:
        return curve.error
    first, second = np.random.default_rng(0).integers(len(points), size=(2, _PAIRS))
    r = np.linalg.norm(frame.box.minimum_image(points[first] - points[second]), axis=1)
    r = np.maximum(r[first != second], 1 / curve.q[-1])
    independent = 2 * curve.q**2 / np.mean((np.sinc(curve.q[0] * r / np.pi) / r) ** 2)
    return curve.S / np.sqrt(np.maximum(np.minimum(independent, curve.count) / 2, 1))


def _filled_lengths(frame: Frame, width: float) -> Float[np.ndarray, "3"]:
    """Along each cell vector: the length that an even slab of beads as crowded would have."""
    sides = np.linalg.norm(frame.box.matrix, axis=1)
    slices = np.ceil(sides / width)
    places = (frame.box.fractional(frame.positions - frame.box.origin) % 1 * slices).astype(int)
    shares = (np.unique(each, return_counts=True)[1] / len(frame) for each in places.T)
    return sides / slices / np.array([each @ each for each in shares])


def _folds(
    sides: Float[np.ndarray, "3"], filled: Float[np.ndarray, "3"], volume: float
) -> Int[np.ndarray, "3"]:
    """To at most this volume, in the proportions of the beads: a film is folded only across."""
    folds, order = np.ones(3, int), np.argsort(sides / filled)
    if sides.prod() <= volume:
        return folds
    for place, axis in enumerate(order):
        margin = (volume / filled[order[place:]].prod()) ** (1 / (3 - place))
        folds[axis] = math.ceil(sides[axis] / (margin * filled[axis]))
        volume /= sides[axis] / folds[axis]
    return folds
