"""All that one neighbour search tells about a frame, before any model is applied."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from polyjax.crystal.order import count_cores, environment_order, shell_volumes
from polyjax.descriptors import Descriptor
from polyjax.descriptors.fingerprint import DescriptorArrays, describe_backbone
from polyjax.descriptors.strands import Backbone
from polyjax.neighbors.columns import Columns
from polyjax.runtime.xla import AnyArray, wide_jit
from polyjax.system.cell import dot, to_fractional

_OWN_CHAIN, _PACKED_NEIGHBORS = 14, 35  # within the paper's R_max, where a melt has 400
_ALIGNED_OTHERS = 0.33  # the order without the own chain, for a bead to count as aligned
_LONGEST_BOND_SHARE = 0.49  # of the box: the image is ambiguous

_Scalar = Float[AnyArray, ""]


class Environment(NamedTuple):
    """A descriptor, and what its lengths imply for the surroundings of a bead."""

    descriptor: DescriptorArrays
    shell_volumes: Float[AnyArray, " shells"]
    packed_neighbors: _Scalar
    own_chain: _Scalar
    volume: _Scalar

    @classmethod
    def of(cls, descriptor: Descriptor, scale: float) -> "Environment":
        size = descriptor.R_max / Descriptor.scaled(scale).R_max
        volume = 4 / 3 * math.pi * descriptor.R_max**3
        numbers = _PACKED_NEIGHBORS * min(size, size**3), _OWN_CHAIN * size, volume
        scalars = (np.array(each, np.float32) for each in numbers)
        return cls(descriptor.arrays, shell_volumes(descriptor), *scalars)


class ProbeArrays(NamedTuple):
    """A probe as an argument of kernels."""

    own: Environment
    full: Environment | None
    """Phases are told in this, if the own is so small that a melt can look ordered by chance."""
    longest_bond: _Scalar
    compactness_radius: _Scalar


class Measurement(NamedTuple):
    """One frame on the device."""

    orientation: Float[Array, " beads"]
    stem_length: Int[Array, " beads"]
    """-1 for a bead that is not analysed."""
    packed: Bool[Array, " beads"]
    """Whether a bead has other chains around it."""
    order: Float[Array, " beads"]
    """P2 of a bead's environment."""
    directions: Float[Array, "3 slots"]
    aligned: Bool[Array, " slots"]
    """Whether a site is parallel to the other chains around it."""
    others: Float[Array, " slots"]
    """About how many of its neighbours are of other chains."""
    density: Float[Array, " slots"]
    """Sites per volume around each, or NaN where it is not analysed."""
    columns: Columns
    """The sites, sorted for this search and all later ones."""
    close_neighbors: Int[Array, " slots"]
    """Those within the radius of compactness."""
    core_counts: Int[Array, "2"]
    """Beads that are surely aligned, and surely not."""
    broken_row: Int[Array, ""]
    """The first bead whose bond is too long to be one, or -1."""


@wide_jit()
def measure_frame(
    backbone: Backbone, probe: ProbeArrays
) -> tuple[Float[Array, "beads size"], Measurement]:
    """The fingerprints stand apart, so that only kernels that read them depend on their size."""
    own, cell, strands = probe.own.descriptor, backbone.cell, backbone.strands
    description, directions, columns, close = describe_backbone(
        backbone, own, [own.R_max, probe.compactness_radius]
    )
    full, seen = probe.full or probe.own, description
    if probe.full is not None:
        seen, *_ = describe_backbone(backbone, full.descriptor, [full.descriptor.R_max])
    order = environment_order(seen.fingerprint, full.shell_volumes)
    # A bead's own chain is no sign of density, and a void elsewhere makes the mean a lower bound.
    others = seen.neighbors - full.own_chain
    excess = order * seen.neighbors - full.own_chain
    aligned = excess > _ALIGNED_OTHERS * jnp.maximum(others, full.own_chain)
    mean = (backbone.sizes > 0).sum() / jnp.abs(dot(cell[0], jnp.cross(cell[1], cell[2])))
    density = jnp.where(seen.analysed, jnp.maximum(others / full.volume, mean), jnp.nan)

    bonds, is_bond = backbone.bonds, strands.keep_within(strands.place, 0, 1) == strands.place
    broken = is_bond & (
        ~(dot(bonds, bonds) <= probe.longest_bond**2)  # a position of NaN too
        | (jnp.abs(to_fractional(bonds, cell)).max(axis=0) > _LONGEST_BOND_SHARE)
    )
    return description.fingerprint, Measurement(
        description.orientation,
        description.stem_length,
        description.neighbors >= probe.own.packed_neighbors,
        order,
        directions,
        backbone.by_slot(aligned, False),
        backbone.by_slot(others, 0),
        backbone.by_slot(density, math.nan),
        columns,
        close,
        count_cores(order, seen.neighbors >= full.packed_neighbors),
        jnp.where(broken.any(), strands.rows[broken.argmax()], -1),
    )
