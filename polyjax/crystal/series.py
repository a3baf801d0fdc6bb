"""Frames of one unchanging set of chains."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from polyjax.crystal.probe import Measurement, Probe
from polyjax.descriptors import Strands
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame
from polyjax.io.trajectory import Frames, pick

MIN_BEADS = 20


@dataclass(frozen=True, eq=False)
class Series:
    """Frames to be measured by one probe. The chains are traced once, in the first frame."""

    frames: Frames
    probe: Probe
    first: Frame
    strands: Strands
    n_analysed: int

    @classmethod
    def of(cls, frames: Frames, probe: Probe, first: Frame) -> "Series":
        strands = probe.descriptor.strands(first.chains)
        lengths = first.chains.lengths
        n_analysed = int(lengths[lengths >= probe.descriptor.window].sum())
        if n_analysed < MIN_BEADS:
            raise PolyjaxError(
                f"Only {n_analysed} beads lie in strands of {probe.descriptor.window} or more.",
                f"Crystallinity needs at least {MIN_BEADS}.",
            )
        return cls(frames, probe, first, strands, n_analysed)

    def __len__(self) -> int:
        return len(self.frames)

    def measure(self, indices: Iterable[int]) -> Iterator[tuple[Frame, Measurement]]:
        """Read and measure these frames, one at a time."""
        for frame in pick(self.frames, indices):
            self._check_same_chains(frame)
            yield frame, self.probe.measure(frame, self.strands)

    def with_molecules(self, frame: Frame) -> Frame:
        """The frame, with its strands numbered as molecules if the file has no `mol`."""
        if frame.molecules is not None:
            return frame
        chains = self.first.chains
        molecules = np.zeros(len(frame), int)
        molecules[chains.rows] = chains.strand_of + 1
        return replace(frame, molecules=molecules)

    def _check_same_chains(self, frame: Frame) -> None:
        first = self.first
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
