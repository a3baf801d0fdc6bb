"""Order on the P2 scale, where 0 is isotropic and 1 is perfect, and what it says about phases.

A mixture splits anything in two. These few physical landmarks, the same for every polymer, decide
whether there is anything to split and which part is the crystal.
"""

from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from polyjax.descriptors import Descriptor
from polyjax.runtime.xla import AnyArray

CRYSTAL_CORE = 0.55
"""Above the order that a melt reaches, even a freshly stretched one."""
MELT_CORE = 0.3
"""Below the order inside any crystal."""
ALIGNED = 0.35
"""Above it, a bead counts as aligned with its surroundings."""
LOWEST_BOUNDARY = 0.45
"""Keeps oriented melt out of the crystal while the best nuclei are still poor."""

HISTOGRAM_EDGES = np.linspace(-0.5, 1, 301)

_Values = TypeVar("_Values", Array, np.ndarray)


class Phases(NamedTuple):
    """Whether enough beads are unmistakably of each phase."""

    crystal: bool
    melt: bool

    @classmethod
    def from_counts(cls, core_counts: Int[np.ndarray, "2"], n_beads: int) -> "Phases":
        return cls(*(bool(count >= quorum(n_beads)) for count in core_counts))


def quorum(n_beads: Any) -> Any:
    """The fewest beads that are more than a fluctuation, on the host or on the device."""
    xp = jnp if isinstance(n_beads, Array) else np
    return xp.maximum(xp.minimum(20, n_beads / 4), 1e-4 * n_beads)


def legendre(cos_squared: _Values) -> _Values:
    return 1.5 * cos_squared - 0.5


def shell_volumes(descriptor: Descriptor) -> Float[np.ndarray, " shells"]:
    """Each shell's share of the volume, and so of the neighbours."""
    volumes = np.diff(descriptor.edges**3)
    return (volumes / volumes.sum()).astype(np.float32)


def environment_order(fingerprints: _Values, shell_volumes: Float[AnyArray, " shells"]) -> _Values:
    """P2 of each bead's whole environment."""
    return legendre((fingerprints[:, : len(shell_volumes)] * shell_volumes).sum(axis=1))


def count_cores(order: Float[Array, " beads"], packed: Bool[Array, " beads"]) -> Int[Array, "2"]:
    """Beads that are surely aligned, and surely not. A straight chain by itself is not."""
    surely_melt = (order < MELT_CORE) | (~packed & ~jnp.isnan(order))
    return jnp.stack([(packed & (order > CRYSTAL_CORE)).sum(), surely_melt.sum()])


def phase_boundary(histogram: Int[np.ndarray, " bins"]) -> float:
    """The order halfway between the typical melt and the well-formed crystal."""
    centres = (HISTOGRAM_EDGES[1:] + HISTOGRAM_EDGES[:-1]) / 2

    def quantile(inside: Bool[np.ndarray, " bins"], share: float) -> float:
        cumulative = np.cumsum(histogram[inside])
        return centres[inside][np.searchsorted(cumulative, share * cumulative[-1])]

    melt, crystal = quantile(centres < MELT_CORE, 0.5), quantile(centres > CRYSTAL_CORE, 0.9)
    return float(max(LOWEST_BOUNDARY, (melt + crystal) / 2))
