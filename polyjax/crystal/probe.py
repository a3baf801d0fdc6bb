"""Measuring frames of one polymer: a descriptor, at the polymer's own scale."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from polyjax.cell import Cell, dot, to_fractional
from polyjax.crystal.order import count_cores, environment_order
from polyjax.descriptors import Description, Descriptor, Strands, describe
from polyjax.descriptors.scale import bond_length, length_scale, natural_chord
from polyjax.descriptors.strands import bond_vectors
from polyjax.device import to_device, wide_jit
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame

_PACKED_NEIGHBORS = 35  # at the paper's R_max, where a straight chain alone has 14 and a melt 400
_COMPACTNESS_RADIUS = 3.0
_LONGEST_BOND = 4.0  # in typical bonds: beyond what the softest spring reaches
_LONGEST_BOND_SHARE = 0.49  # of the box: the image is ambiguous


class Measurement(NamedTuple):
    """One frame on the device."""

    positions: Float[Array, "beads 3"]
    cell: Cell
    description: Description
    packed: Bool[Array, " beads"]
    """Whether a bead has other chains around it."""
    core_counts: Int[Array, "2"]
    """Beads that are surely crystal, and surely melt."""


@dataclass(frozen=True)
class Probe:
    """A descriptor, and the bond length of the polymer that it is meant for."""

    descriptor: Descriptor
    bond_length: float

    @classmethod
    def for_frame(cls, frame: Frame, chord: int | None = None, **given: float | None) -> "Probe":
        """The settings of `Descriptor` that are given, and the rest from the frame's chains."""
        length = bond_length(frame)
        chord = natural_chord(frame) if chord is None else chord
        return cls(Descriptor.scaled(length_scale(length), chord=chord, **given), length)

    @property
    def scale(self) -> float:
        return length_scale(self.bond_length)

    @property
    def compactness_radius(self) -> float:
        return _COMPACTNESS_RADIUS * self.scale

    def measure(self, frame: Frame, strands: Strands) -> Measurement:
        reach = max(self.descriptor.R_max, Descriptor.R_max * self.scale)
        positions, cell = to_device(frame, reach)
        measurement, broken_slot = _measure(positions, cell, strands, self)
        if (slot := int(broken_slot)) >= 0:
            raise PolyjaxError(
                f"At step {frame.step}, the bond after bead {frame.ids[int(strands.rows[slot])]} "
                f"spans half the box or over {_LONGEST_BOND:g} typical bonds of "
                f"{self.bond_length:.3g}.",
                "Check that the topology belongs to this trajectory, and that no bond broke.",
            )
        return measurement


@wide_jit("probe")
def _measure(
    positions: Float[Array, "beads 3"], cell: Cell, strands: Strands, probe: Probe
) -> tuple[Measurement, Int[Array, ""]]:
    default = Descriptor.scaled(probe.scale)

    def look(descriptor: Descriptor) -> tuple[Description, Bool[Array, " beads"]]:
        description = describe(positions, cell, strands, descriptor)
        size = descriptor.R_max / default.R_max
        return description, description.neighbors >= _PACKED_NEIGHBORS * np.minimum(size, size**3)

    # In a small environment a melt bead can look ordered by chance, so phases are told in a full
    # one.
    descriptor = witness = probe.descriptor
    description, packed = seen, seen_packed = look(descriptor)
    if descriptor.R_max < 0.9 * default.R_max:
        witness = replace(descriptor, R_max=default.R_max, dr=default.dr)
        seen, seen_packed = look(witness)
    core_counts = count_cores(environment_order(seen.fingerprint, witness), seen_packed)

    bonds = bond_vectors(positions[strands.rows].T, cell, strands)
    is_bond = strands.keep_within(strands.place, 0, 1) == strands.place
    broken = is_bond & (
        (dot(bonds, bonds) > (_LONGEST_BOND * probe.bond_length) ** 2)
        | (jnp.abs(to_fractional(bonds, cell)).max(axis=0) > _LONGEST_BOND_SHARE)
    )
    broken_slot = jnp.where(broken.any(), broken.argmax(), -1)
    return Measurement(positions, cell, description, packed, core_counts), broken_slot
