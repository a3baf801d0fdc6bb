"""Hermans' orientation factor, f = (3 <cos^2> - 1) / 2, of the crystal and of the rest."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from polyjax.errors import PolyjaxError
from polyjax.estimates import Estimate, NotMeasurable

PHASES = ("amorphous", "crystal")

_BLOCKS = 16  # beads of one chain are alike, so errors come from long stretches of the chains

Moments = Float[np.ndarray, "*blocks 2 3 3"]
"""Sums of u u over the directions u of the amorphous and the crystalline beads."""


def parse_axis(axis: object) -> Float[np.ndarray, "3"] | None:
    if axis is None:
        return None
    if isinstance(axis, str) and axis.lower() in ("x", "y", "z"):
        return np.eye(3)["xyz".index(axis.lower())]
    is_vector = isinstance(axis, Sequence) and [type(x) in (int, float) for x in axis] == [True] * 3
    if not is_vector or not 0 < (length := np.linalg.norm(vector := np.array(axis))) < np.inf:
        raise PolyjaxError(f"axis is {axis!r}.", "Give x, y, z, or a direction such as [1,1,0].")
    return vector / length


def direction_moments(
    directions: Float[np.ndarray, "3 slots"], labels: Int[np.ndarray, " slots"]
) -> Moments:
    moments = np.zeros((_BLOCKS, 2, 3, 3))
    blocks = (np.array_split(each, _BLOCKS, axis=-1) for each in (directions, labels))
    for block, (units, kinds) in enumerate(zip(*blocks, strict=True)):
        for phase in (0, 1):
            chosen = units[:, kinds == phase]
            moments[block, phase] = chosen @ chosen.T
    return moments


def hermans_factors(
    moments: Moments, axis: Float[np.ndarray, "3"]
) -> Float[np.ndarray, "*blocks 2"]:
    """NaN for a phase without beads."""
    beads = np.trace(moments, axis1=-2, axis2=-1)
    return 1.5 * (moments @ axis @ axis) / np.where(beads > 0.5, beads, np.nan) - 0.5


def hermans_estimate(moments: Moments, axis: Float[np.ndarray, "3"], phase: int) -> Estimate:
    """With the jackknife's error."""
    total = moments.sum(axis=0)
    without_each = hermans_factors(total - moments, axis)[:, phase]
    if np.isnan(without_each).any():
        raise NotMeasurable(f"There are too few {PHASES[phase]} beads.")
    error = without_each.std() * np.sqrt(len(moments) - 1)
    return Estimate.of(hermans_factors(total, axis)[phase], error)


def main_axis(moments: Moments) -> Float[np.ndarray, "3"]:
    """The direction that the crystal prefers or, without any, that all chains do."""
    amorphous, crystal = moments.reshape(-1, 2, 3, 3).sum(axis=0)
    axis = np.linalg.eigh(crystal if crystal.any() else amorphous).eigenvectors[:, -1]
    return axis * np.sign(axis[np.abs(axis).argmax()])
