"""Measuring frames of one polymer: a descriptor, at the polymer's own scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from jaxtyping import Array, Float

from polyjax.arguments import checked
from polyjax.crystal.lattice import find_lattice
from polyjax.crystal.measurement import Environment, Measurement, ProbeArrays, measure_frame
from polyjax.crystal.order import quorum
from polyjax.defaults import defaults
from polyjax.descriptors import Descriptor, Strands
from polyjax.descriptors.chords import chord_of_packed_stems
from polyjax.descriptors.scale import bond_length, find_repeats, length_scale, typical_strand
from polyjax.descriptors.strands import Backbone, trace_backbone
from polyjax.device import to_device
from polyjax.errors import PolyjaxError, check_range
from polyjax.system.cell import Cell
from polyjax.system.frame import Frame

_COMPACTNESS_RADIUS = defaults("experiment/crystal_ae")["scaled"]["compactness_radius"]
_BOND_TOLERANCE = 0.1
_LONGEST_BOND = 4.0  # in typical bonds: beyond what the softest spring reaches
_CLEAR_LATTICE = 0.6  # long chords smooth any chain, so they must show more than a weak peak
_CLEARLY_MORE = 1.25  # times the crystal, for another chord to replace the backbone's own


@dataclass(frozen=True)
class Probe:
    """A descriptor, and the bond length of the polymer that it is meant for."""

    descriptor: Descriptor
    bond_length: float
    period: int | None = None
    """Of the backbone, where the frames showed one: see `Repeat`."""

    @classmethod
    @checked
    def for_frame(cls, frame: Frame, chord: int | None = None, **given: float | None) -> "Probe":
        """The settings that are given, and the rest from the frame's chains.

        Args:
            frame: A frame of the polymer.
            chord: The bonds that make a direction; by default the one that shows a crystal best.
            **given: `R_max` and `dr`, in the units of the frame, `n_max`, and `trans_angle`.

        >>> from polyjax import read, samples
        >>> Probe.for_frame(read(samples.PVA_TRAJECTORY)[0], chord=2, R_max=3.2).descriptor
        Descriptor(R_max=3.2, dr=0.4, n_max=2, chord=2, trans_angle=150.0)
        """
        return cls.for_frames([frame], chord, **given)

    @classmethod
    @checked
    def for_frames(
        cls, frames: Sequence[Frame], chord: int | None = None, **given: float | None
    ) -> "Probe":
        """From a few frames of the same chains: a crystal shows its helix better than a melt."""
        check_range("The number of frames", len(frames), 1, 10**9)
        _check_not_flat(frames[0])
        length, repeat, beads = (
            bond_length(frames[0]),
            find_repeats(frames)[0],
            typical_strand(frames[0].chains),
        )

        def with_chord(chord: int, period: int | None) -> "Probe":
            descriptor = Descriptor.scaled(length_scale(length), chord=chord, **given)
            if given.get("n_max") is None and descriptor.window > beads:
                descriptor = replace(descriptor, n_max=1)
            return cls(descriptor, length, period)

        if chord is not None:
            return with_chord(chord, repeat.period)
        longest = max((beads - 1) // (2 * int(given.get("n_max") or 1) + 1), 1)
        usable = min(repeat.chord, longest)
        own = with_chord(usable, repeat.period)
        other = chord_of_packed_stems(frames, length, usable, longest)
        if other is None:
            return own
        # A melt outvotes its nucleus, so the chord that shows more lattice wins.
        rival = with_chord(other, None)
        found, found_by_rival = (max(map(each.count_lattice, frames)) for each in (own, rival))
        needed = _CLEARLY_MORE * found + quorum(len(frames[0].chains.rows))
        return rival if found_by_rival >= needed else own

    def count_lattice(self, frame: Frame) -> int:
        """The beads that are crystalline beyond doubt, which takes no model to tell."""
        backbone, _, measurement = self.measure(frame)
        lattice = find_lattice(backbone, measurement, self.descriptor.arrays.chord)
        is_sure, amplitude = jax.device_get((lattice.is_sure, lattice.amplitude))
        return int(np.count_nonzero(is_sure & (amplitude > _CLEAR_LATTICE)))

    def check_same_polymer(self, frames: Sequence[Frame]) -> None:
        _check_not_flat(frames[0])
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

    def arrays(self, compactness_radius: float | None = None) -> ProbeArrays:
        own, default = self.descriptor, Descriptor.scaled(self.scale)
        full = replace(own, R_max=default.R_max, dr=default.dr)
        return ProbeArrays(
            Environment.of(own, self.scale),
            Environment.of(full, self.scale) if own.R_max < 0.9 * default.R_max else None,
            np.array(self.longest_bond, np.float32),
            np.array(compactness_radius or self.compactness_radius, np.float32),
        )

    def send(
        self, frame: Frame, compactness_radius: float | None = None
    ) -> tuple[Float[Array, "rows 3"], Cell]:
        radius = compactness_radius or self.compactness_radius
        reach = max(self.descriptor.R_max, Descriptor.R_max * self.scale, radius)
        return to_device(frame, reach, pad=True)

    def measure(
        self, frame: Frame, strands: Strands | None = None
    ) -> tuple[Backbone, Float[Array, "rows size"], Measurement]:
        strands = strands or self.descriptor.strands(frame.chains, pad=True)
        backbone = trace_backbone(*self.send(frame), strands)
        fingerprints, measurement = measure_frame(backbone, jax.device_put(self.arrays()))
        self.check_bonds(frame, int(jax.device_get(measurement.broken_row)))
        return backbone, fingerprints, measurement

    def check_bonds(self, frame: Frame, broken_row: int) -> None:
        if broken_row >= 0:
            raise PolyjaxError(
                f"At step {frame.step}, the bond after bead {frame.ids[broken_row]} "
                f"spans half the box or over {_LONGEST_BOND:g} typical bonds of "
                f"{self.bond_length:.3g}.",
                "Check that the topology belongs to this trajectory, that no bond broke, and "
                "that a file without a box has whole molecules.",
            )


def _check_not_flat(frame: Frame) -> None:
    if frame.is_flat:
        raise PolyjaxError(
            "The system is two-dimensional: all its beads lie in one plane.",
            "The crystal method looks at all sides of a chain, and needs three dimensions.",
        )
