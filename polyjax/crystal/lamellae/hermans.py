"""Hermans' orientation factor, f = (3 <cos^2> - 1) / 2, of the crystal and of the rest."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from polyjax.crystal.domains.properties import Domains
from polyjax.descriptors.strands import Backbone, orientation_tensors
from polyjax.errors import PolyjaxError
from polyjax.estimates import Estimate, NotMeasurable
from polyjax.runtime.xla import wide_jit

PHASES = ("amorphous", "crystal")

_BLOCKS = 16  # beads of one chain are alike, so errors come from long stretches of the chains
_FEWEST_BEADS = 4 * _BLOCKS
_FRINGE = 0.4, 1.15  # beads for each stem that the labels may give wrongly to each phase
_PREFERRED = 3.8  # errors: the best axis of random directions stays below this in 99% of cases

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


@wide_jit()
def direction_moments(
    backbone: Backbone, directions: Float[Array, "3 slots"], labels: Int[Array, " beads"]
) -> Float[Array, "blocks 2 3 3"]:
    """The slots of each phase are cut into blocks of equal length."""
    phases, groups = backbone.by_slot(labels, -1), jnp.full(len(backbone.sizes), 2 * _BLOCKS)
    for phase in (0, 1):
        rank = jnp.cumsum(phases == phase)
        size, longer = jnp.divmod(rank[-1], _BLOCKS)
        block = sum(rank > n * size + jnp.minimum(n, longer) for n in range(1, _BLOCKS))
        groups = jnp.where(phases == phase, 2 * block + phase, groups)
    return orientation_tensors(directions, groups, 2 * _BLOCKS).T.reshape(_BLOCKS, 2, 3, 3)


def hermans_factors(
    moments: Moments, axis: Float[np.ndarray, "3"]
) -> Float[np.ndarray, "*blocks 2"]:
    """NaN for a phase without beads."""
    beads = np.trace(moments, axis1=-2, axis2=-1)
    return 1.5 * (moments @ axis @ axis) / np.where(beads > 0.5, beads, np.nan) - 0.5


def hermans_estimate(
    moments: Moments, axis: Float[np.ndarray, "3"] | None, phase: int, domains: Domains
) -> Estimate:
    """Without an axis, about the main one. The error is the jackknife's, and that of the labels."""
    if PHASES[phase] == "crystal" and len(domains.sizes) == 0:
        raise NotMeasurable("There is no crystalline domain.")
    total = moments.sum(axis=0)
    if np.trace(total[phase]) < _FEWEST_BEADS:
        raise NotMeasurable(f"There are too few {PHASES[phase]} beads.")
    if axis is None:
        if not _has_main_axis(moments):
            raise NotMeasurable("The chains prefer no direction, and no axis= is given.")
        axis = main_axis(moments)
    without_each = hermans_factors(total - moments, axis)[:, phase]
    error = without_each.std() * np.sqrt(len(moments) - 1)
    factors = hermans_factors(total, axis)
    fringe = _FRINGE[phase] * len(domains.stems.beads) / np.trace(total[phase])
    # The fringe can account for no more than the disorder of the domains, or the order of the rest.
    most = (
        1 - np.average(domains.nematic_order, weights=domains.sizes) if phase else abs(factors[0])
    )
    shift = min(np.nan_to_num(np.ptp(factors)) * fringe, most)
    return Estimate.of(factors[phase], error).widened(float(shift)).within(-0.5, 1)


def main_axis(moments: Moments) -> Float[np.ndarray, "3"]:
    """The direction that the crystal prefers or, without any, that all chains do."""
    total = moments.reshape(-1, 2, 3, 3).sum(axis=0)
    axis = np.linalg.eigh(total[_leading_phase(moments)]).eigenvectors[:, -1]
    return axis * np.sign(axis[np.abs(axis).argmax()])


def _has_main_axis(moments: Moments) -> bool:
    """Whether that axis is more than chance, which always favours some direction."""
    own = moments[:, _leading_phase(moments)]
    beads = np.trace(own, axis1=1, axis2=2)[:, None, None]
    blocks = own / np.maximum(beads, 1) - np.eye(3) / 3
    # By chance, the part along one axis has 2/15 of the variance of a traceless symmetric tensor.
    error = np.sqrt(blocks.var(axis=0, ddof=1).sum() * 2 / 15 / len(blocks))
    return bool(np.linalg.eigvalsh(blocks.mean(axis=0))[-1] > _PREFERRED * error)


def _leading_phase(moments: Moments) -> int:
    return int(np.trace(moments[..., 1, :, :], axis1=-2, axis2=-1).sum() >= _FEWEST_BEADS)
