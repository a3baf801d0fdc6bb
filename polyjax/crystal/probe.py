"""Measuring frames of one polymer: a descriptor, at the polymer's own scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from polyjax.cell import Cell, dot, to_fractional
from polyjax.crystal.order import count_cores, environment_order
from polyjax.descriptors import Description, Descriptor, Strands, describe
from polyjax.descriptors.fingerprint import describe_and_count
from polyjax.descriptors.scale import bond_length, find_repeats, length_scale
from polyjax.descriptors.strands import bond_vectors
from polyjax.device import to_device
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame
from polyjax.xla import wide_jit

_PACKED_NEIGHBORS = 35  # at the paper's R_max, where a straight chain alone has 14 and a melt 400
_COMPACTNESS_RADIUS = 3.0
_BOND_TOLERANCE = 0.1
_LONGEST_BOND = 4.0  # in typical bonds: beyond what the softest spring reaches
_LONGEST_BOND_SHARE = 0.49  # of the box: the image is ambiguous


class Measurement(NamedTuple):
    """One frame on the device."""

    positions: Float[Array, "beads 3"]
    cell: Cell
    description: Description
    packed: Bool[Array, " beads"]
    """Whether a bead has other chains around it."""
    compactness_radius: Float[Array, ""]
    close_neighbors: Int[Array, " slots"]
    """Those within that radius."""
    core_counts: Int[Array, "2"]
    """Beads that are surely crystal, and surely melt."""
    broken_slot: Int[Array, ""]
    """The first slot whose bond is too long to be one, or -1."""


@dataclass(frozen=True)
class Probe:
    """A descriptor, and the bond length of the polymer that it is meant for."""

    descriptor: Descriptor
    bond_length: float
    period: int | None = None
    """Of the backbone, where the frames showed one: see `Repeat`."""

    @classmethod
    def for_frame(cls, frame: Frame, chord: int | None = None, **given: float | None) -> "Probe":
        """The settings of `Descriptor` that are given, and the rest from the frame's chains."""
        return cls.for_frames([frame], chord, **given)

    @classmethod
    def for_frames(
        cls, frames: Sequence[Frame], chord: int | None = None, **given: float | None
    ) -> "Probe":
        """From a few frames of the same chains: a crystal shows its helix better than a melt."""
        length, repeat, chains = bond_length(frames[0]), find_repeats(frames)[0], frames[0].chains
        natural = repeat.chord if chord is None else chord
        descriptor = Descriptor.scaled(length_scale(length), chord=natural, **given)
        if given.get("n_max") is None and descriptor.count_analysed(chains) == 0:
            descriptor = replace(descriptor, n_max=1)
        if chord is None and repeat.period in (None, 1) and descriptor.count_analysed(chains) == 0:
            descriptor = replace(descriptor, chord=1)
        return cls(descriptor, length, repeat.period)

    def check_same_polymer(self, frames: Sequence[Frame]) -> None:
        length = bond_length(frames[0])
        periods = [each.period for each in find_repeats(frames) if each.period]
        if abs(length / self.bond_length - 1) > _BOND_TOLERANCE:
            found = f"bonds of length {self.bond_length:.3g}, and these are {length:.3g}"
        elif periods and self.period and self.period not in periods:
            found = f"a backbone that repeats every {self.period} bonds, and not {periods[0]}"
        else:
            return
        raise PolyjaxError(
            f"The model was trained on {found}.",
            "It is for another polymer or other units: leave out model= to train a new one.",
        )

    @property
    def scale(self) -> float:
        return length_scale(self.bond_length)

    @property
    def compactness_radius(self) -> float:
        return _COMPACTNESS_RADIUS * self.scale

    @property
    def longest_bond(self) -> float:
        return _LONGEST_BOND * self.bond_length

    def measure(self, frame: Frame, strands: Strands) -> Measurement:
        measurement = self.start(frame, strands)
        self.check_bonds(frame, strands.rows, int(measurement.broken_slot))
        return measurement

    def start(
        self, frame: Frame, strands: Strands, compactness_radius: float | None = None
    ) -> Measurement:
        """`measure`, without waiting for the device. The caller must `check_bonds`."""
        radius = compactness_radius or self.compactness_radius
        positions, cell = to_device(
            frame, max(self.descriptor.R_max, Descriptor.R_max * self.scale, radius)
        )
        longest, reach = jax.device_put((np.float32(self.longest_bond), np.float32(radius)))
        return _measure(positions, cell, strands, longest, reach, self.descriptor, self.scale)

    def check_bonds(
        self, frame: Frame, rows: Int[Array | np.ndarray, " slots"], broken_slot: int
    ) -> None:
        if broken_slot >= 0:
            raise PolyjaxError(
                f"At step {frame.step}, the bond after bead {frame.ids[int(rows[broken_slot])]} "
                f"spans half the box or over {_LONGEST_BOND:g} typical bonds of "
                f"{self.bond_length:.3g}.",
                "Check that the topology belongs to this trajectory, that no bond broke, and "
                "that a file without a box has whole molecules.",
            )


@wide_jit("descriptor", "scale")
def _measure(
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
    witness, seen = descriptor, description
    if descriptor.R_max < 0.9 * default.R_max:
        witness = replace(descriptor, R_max=default.R_max, dr=default.dr)
        seen = describe(positions, cell, strands, witness)
    order = environment_order(seen.fingerprint, witness)
    core_counts = count_cores(order, are_packed(seen, witness))

    bonds = bond_vectors(positions[strands.rows].T, cell, strands)
    is_bond = strands.keep_within(strands.place, 0, 1) == strands.place
    broken = is_bond & (
        (dot(bonds, bonds) > longest_bond**2)
        | (jnp.abs(to_fractional(bonds, cell)).max(axis=0) > _LONGEST_BOND_SHARE)
    )
    broken_slot = jnp.where(broken.any(), broken.argmax(), -1)
    packed = are_packed(description, descriptor)
    return Measurement(
        positions, cell, description, packed, compactness_radius, close, core_counts, broken_slot
    )
