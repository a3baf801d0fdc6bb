"""When Bragg peaks make a lattice. These thresholds are the same for every polymer."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from polyjax.crystal.measurement import Measurement
from polyjax.crystal.order import CRYSTAL_CORE, quorum
from polyjax.descriptors.lattice import lattice_order
from polyjax.descriptors.strands import Backbone, BondCount
from polyjax.runtime.xla import wide_jit

_OWN_PHASE = 0.4  # how much a bead's own place counts, beside the peaks around it
# Amid aligned chains, bundles that look like a lattice arise by chance; in a melt they do not.
_IN_MELT, _IN_NEMATIC = 0.33, 0.49
# Nor does it say much to be parallel to one or two chains, as stiff chains in a solution are.
_IN_SOLUTION, _FEW_NEIGHBORS = 0.75, (40.0, 100.0)
# A sphere that reaches into a crystal of stems has strong peaks, also at its amorphous side.
_WITHOUT_STEMS, _BESIDE_STEMS, _MANY_STEMS = 0.5, 0.7, 0.4
_PERFECT = 0.85
_SURE = 0.05  # above a threshold


class LatticeTest(NamedTuple):
    """A margin is an amplitude less its threshold, and so is positive where the test is passed."""

    amplitude: Float[Array, " beads"]
    """The evidence, from 0 to 1; NaN for a bead that is not analysed."""
    margin_if_aligned: Float[Array, " beads"]
    """For a bead that the autoencoder takes for crystal."""
    margin: Float[Array, " beads"]
    """For any bead."""
    is_sure: Bool[Array, " beads"]
    """Whether a bead is crystalline beyond doubt."""
    spacing: Float[Array, ""]
    is_box_too_narrow: Bool[Array, ""]


@wide_jit()
def find_lattice(backbone: Backbone, measurement: Measurement, chord: BondCount) -> LatticeTest:
    """Test every bead of a measured frame for positional order."""
    order = lattice_order(backbone, chord, measurement.aligned, measurement.density)
    stems, every = order.of_stems, order.of_all
    # Towards a melt, alignment draws a crystal's outline. Towards a nematic, only the phase does.
    of_stems = stems.amplitude + _OWN_PHASE * stems.filling**2 * (stems.in_phase - stems.amplitude)
    of_all = every.amplitude + _OWN_PHASE * (every.in_phase - every.amplitude)
    margin = jnp.maximum(
        of_all - _between(_WITHOUT_STEMS, _BESIDE_STEMS, every.filling / _MANY_STEMS),
        jnp.minimum(stems.amplitude, stems.in_phase) - _PERFECT,
    )
    few = jnp.interp(measurement.others, jnp.array(_FEW_NEIGHBORS), jnp.array([1.0, 0.0]))
    threshold = _between(_between(_IN_MELT, _IN_SOLUTION, few), _IN_NEMATIC, stems.filling)
    if_aligned = jnp.maximum(of_stems - threshold, margin)
    evidence = jnp.maximum(of_stems * (measurement.aligned | (margin > 0)), of_all).clip(0, 1)

    analysed = measurement.stem_length >= 0
    evidence, if_aligned, margin = (
        jnp.where(analysed, each[backbone.slots], jnp.nan)
        for each in (evidence, if_aligned, margin)
    )
    is_core = measurement.packed & (measurement.order > CRYSTAL_CORE)
    is_sure = jnp.where(is_core, if_aligned, margin) > _SURE
    # A weak lattice is believed as the fringe of a crystal, and not in a frame that has none.
    doubt = _SURE * jnp.maximum(1 - is_sure.sum() / quorum(analysed.sum()), 0)
    is_narrow = order.is_box_too_narrow & (is_core.sum() >= quorum(analysed.sum()))
    return LatticeTest(
        evidence, if_aligned - doubt, margin - doubt, is_sure, order.spacing, is_narrow
    )


def _between(
    low: Float[Array, " slots"] | float, high: float, share: Float[Array, " slots"]
) -> Float[Array, " slots"]:
    return low + (high - low) * jnp.minimum(share, 1)
