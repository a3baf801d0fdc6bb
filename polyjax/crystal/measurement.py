"""All that one neighbour search tells about a frame, before any model is applied."""

import math
from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from polyjax.crystal.order import count_cores, environment_order
from polyjax.descriptors import Description, Descriptor, Strands, describe
from polyjax.descriptors.fingerprint import describe_and_count
from polyjax.descriptors.strands import bond_vectors
from polyjax.runtime.xla import wide_jit
from polyjax.system.cell import Cell, dot, to_fractional

_OWN_CHAIN, _PACKED_NEIGHBORS = 14, 35  # within the paper's R_max, where a melt has 400
_ALIGNED_OTHERS = 0.33  # the order without the own chain, for a bead to count as aligned
_LONGEST_BOND_SHARE = 0.49  # of the box: the image is ambiguous


class Measurement(NamedTuple):
    """One frame on the device."""

    sites: Float[Array, "3 slots"]
    """The positions along the strands."""
    cell: Cell
    description: Description
    packed: Bool[Array, " beads"]
    """Whether a bead has other chains around it."""
    order: Float[Array, " beads"]
    """P2 of a bead's environment."""
    aligned: Bool[Array, " slots"]
    """Whether a site is parallel to the other chains around it."""
    others: Float[Array, " slots"]
    """About how many of its neighbours are of other chains."""
    density: Float[Array, " slots"]
    """Sites per volume around each, or NaN where it is not analysed."""
    compactness_radius: Float[Array, ""]
    close_neighbors: Int[Array, " slots"]
    """Those within that radius."""
    core_counts: Int[Array, "2"]
    """Beads that are surely aligned, and surely not."""
    broken_slot: Int[Array, ""]
    """The first slot whose bond is too long to be one, or -1."""


@wide_jit("descriptor", "scale")
def measure_frame(
    positions: Float[Array, "beads 3"],
    cell: Cell,
    strands: Strands,
    longest_bond: Float[Array, ""],
    compactness_radius: Float[Array, ""],
    descriptor: Descriptor,
    scale: float,
) -> Measurement:
    default = Descriptor.scaled(scale)

    def are_packed(seen: Description, by: Descriptor) -> Bool[Array, " beads"]:
        size = by.R_max / default.R_max
        return seen.neighbors >= _PACKED_NEIGHBORS * np.minimum(size, size**3)

    description, close = describe_and_count(
        positions, cell, strands, descriptor, compactness_radius
    )
    # Phases are told in a full environment: in a small one, a melt can look ordered by chance.
    full, seen = descriptor, description
    if descriptor.R_max < 0.9 * default.R_max:
        full = replace(descriptor, R_max=default.R_max, dr=default.dr)
        seen = describe(positions, cell, strands, full)
    order = environment_order(seen.fingerprint, full)
    is_packed = are_packed(seen, full)
    # A bead's own chain is no sign of density, and a void elsewhere makes the mean a lower bound.
    own = _OWN_CHAIN * full.R_max / default.R_max
    others = seen.neighbors - own
    aligned = order * seen.neighbors - own > _ALIGNED_OTHERS * jnp.maximum(others, own)
    mean = len(strands.rows) / jnp.abs(dot(cell[0], jnp.cross(cell[1], cell[2])))
    density = jnp.where(
        seen.analysed, jnp.maximum(others / (4 / 3 * math.pi * full.R_max**3), mean), jnp.nan
    )

    sites = strands.sites(positions, cell)
    bonds = bond_vectors(sites, cell, strands)
    is_bond = strands.keep_within(strands.place, 0, 1) == strands.place
    broken = is_bond & (
        (dot(bonds, bonds) > longest_bond**2)
        | (jnp.abs(to_fractional(bonds, cell)).max(axis=0) > _LONGEST_BOND_SHARE)
    )
    broken_slot = jnp.where(broken.any(), broken.argmax(), -1)
    packed = are_packed(description, descriptor)
    return Measurement(
        sites,
        cell,
        description,
        packed,
        order,
        aligned[strands.rows],
        others[strands.rows],
        density[strands.rows],
        compactness_radius,
        close,
        count_cores(order, is_packed),
        broken_slot,
    )
