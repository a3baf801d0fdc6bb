"""Frames of one unchanging set of chains."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from polyjax.crystal.measurement import Measurement
from polyjax.crystal.probe import Probe
from polyjax.descriptors import Descriptor, Strands
from polyjax.descriptors.scale import may_be_solvent
from polyjax.errors import PolyjaxError
from polyjax.io.trajectory import Frames, Trajectory, pick
from polyjax.runtime.parallel import PerDevice, on_devices
from polyjax.system.chains import Chains
from polyjax.system.frame import Frame

MIN_BEADS = 20

_LEAST_SOUND_RADIUS = 0.6  # of the default
_NOTABLE_SHARE = 0.05

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class FirstAndLast:
    """The first and the last frame, which every stage needs, read once."""

    frames: Frames
    first: Frame
    last: Frame

    @classmethod
    def of(cls, frames: Frames) -> "FirstAndLast":
        if len(frames) == 0:
            raise PolyjaxError("There are no frames.", "Give at least one.")
        if isinstance(frames, Trajectory):
            frames.check_one_run()
        first, *others = pick(frames, sorted({0, len(frames) - 1}))
        for other in others:
            _check_same_chains(other, first)
        return cls(frames, first, [first, *others][-1])


@dataclass(frozen=True, eq=False)
class ChainFrames(FirstAndLast):
    """Frames to be measured by one probe. The chains are traced once, in the first frame."""

    probe: Probe
    chains: Chains
    """Those that have a direction."""
    n_analysed: int

    @classmethod
    def prepare(cls, ends: FirstAndLast, probe: Probe) -> "ChainFrames":
        descriptor = probe.descriptor
        chains = descriptor.directed(ends.first.chains)
        n_analysed = descriptor.count_analysed(chains)
        if n_analysed < MIN_BEADS:
            raise PolyjaxError(
                f"Only {n_analysed} beads lie in strands of {descriptor.window} or more.",
                f"The box holds too little to judge: crystallinity needs at least {MIN_BEADS}.",
            )
        return cls(ends.frames, ends.first, ends.last, probe, chains, n_analysed)

    def __len__(self) -> int:
        return len(self.frames)

    @cached_property
    def strands(self) -> Strands:
        return Strands.from_chains(self.chains)

    @property
    def notes(self) -> list[str]:
        """What the user should know before believing the fractions."""
        probe, notes = self.probe, []
        radius, default = probe.descriptor.R_max, Descriptor.scaled(probe.scale).R_max
        if radius < _LEAST_SOUND_RADIUS * default:
            notes.append(
                f"R_max={radius:g} is only {radius / probe.bond_length:.1f} bonds, where a bead "
                "sees little but its own chain, so ae, sf and ao take straight chain for crystal. "
                f"The default for this polymer is {default:g}."
            )
        short = self.chains.select(may_be_solvent(self.chains))
        share = probe.descriptor.count_analysed(short) / self.n_analysed
        if share > _NOTABLE_SHARE:
            notes.append(
                f"{share:.0%} of the analysed beads are in strands of only {short.lengths.max()} "
                "or fewer. If those are solvent, choose the polymer with data.types or "
                "data.molecules."
            )
        return notes

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        indices, known = list(indices), {0: self.first, len(self) - 1: self.last}
        others = pick(self.frames, [index for index in indices if index not in known])
        for index in indices:
            frame = known[index] if index in known else next(others)
            _check_same_chains(frame, self.first)
            yield frame

    def measure(
        self, indices: Iterable[int], use: Callable[[int, Frame, Measurement], _Result]
    ) -> Iterator[_Result]:
        """What `use` makes of each of these frames, with the frames spread over the devices."""
        indices, strands = list(indices), PerDevice(self.strands)
        return on_devices(
            lambda each: use(*each, self.probe.measure(each[1], strands.get())),
            zip(indices, self.read(indices), strict=True),
        )

    def with_molecules(self, frame: Frame) -> Frame:
        """The frame, with its strands numbered as molecules if the file has no `mol`."""
        if frame.molecules is not None:
            return frame
        chains = self.first.chains
        return replace(frame, molecules=chains.by_row(chains.strand_of + 1, len(frame), 0))


def _check_same_chains(frame: Frame, first: Frame) -> None:
    if not np.array_equal(frame.ids, first.ids):
        difference = f"other beads ({len(frame)}) than step {first.step} ({len(first)})"
    elif not _same_bonds(frame, first):
        difference = f"other bonds than step {first.step}"
    else:
        return
    raise PolyjaxError(
        f"Step {frame.step} has {difference}.",
        "Beads are followed through time: select frames of one system with data.path or "
        "data.frames.",
    )


def _same_bonds(frame: Frame, first: Frame) -> bool:
    if frame.bonds is None or np.array_equal(frame.bonds, first.bonds):  # type: ignore[arg-type]
        return True
    return np.array_equal(frame.chains.bonds, first.chains.bonds)
