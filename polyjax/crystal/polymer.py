"""Frames of one unchanging set of chains."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import TypeVar

import numpy as np
from jaxtyping import Array, Int
from scipy.sparse.csgraph import connected_components

from polyjax.crystal.measurement import Measurement
from polyjax.crystal.probe import Probe
from polyjax.descriptors import Descriptor, Strands
from polyjax.descriptors.correlation import PairCorrelation, pair_correlation
from polyjax.descriptors.scale import may_be_solvent
from polyjax.errors import PolyjaxError
from polyjax.io.trajectory import Trajectory, evenly_spaced
from polyjax.runtime.parallel import PerDevice, on_devices
from polyjax.system.chains import Bonds, Chains, bond_graph
from polyjax.system.frame import Frame

MIN_BEADS = 20
TRAINING_FRAMES = 8
SAMPLED_BEADS = 2048

_LEAST_SOUND_RADIUS = 0.6  # of the default
_NOTABLE_SHARE = 0.05
_PARTED = 1.5  # bond lengths

_Result = TypeVar("_Result")


def with_key_frames(trajectory: Trajectory) -> tuple[Trajectory, list[Frame]]:
    """Read and hold the first, a middle and the last frame, from which settings are chosen.

    Of separate runs, those that have the chains of the first are kept: a model learns from them.
    """
    if len(spans := trajectory.run_spans) > 1:
        trajectory = trajectory.holding([0])
        starts = trajectory[[span.start for span in spans]]
        alike = [_difference(frame, trajectory[0]) is None for frame in starts]
        trajectory = trajectory[[index for span in compress(spans, alike) for index in span]]
    spaced = evenly_spaced(len(trajectory), TRAINING_FRAMES)
    indices = sorted({0, spaced[len(spaced) // 2], spaced[-1]})
    trajectory = trajectory.holding(indices)
    first, *others = frames = list(trajectory[indices])
    for other in others:
        _check_same_chains(other, first)
    return trajectory, frames


@dataclass(frozen=True, eq=False)
class PolymerFrames:
    """Frames to be measured by one probe. The chains are traced once, in the first frame."""

    trajectory: Trajectory
    probe: Probe

    def __post_init__(self) -> None:
        if self.n_analysed < MIN_BEADS:
            raise PolyjaxError(
                f"Only {self.n_analysed} beads lie in strands of "
                f"{self.probe.descriptor.window} or more.",
                f"The box holds too little to judge: crystallinity needs at least {MIN_BEADS}.",
            )

    def __len__(self) -> int:
        return len(self.trajectory)

    @cached_property
    def first(self) -> Frame:
        """A run may start from rods as long as the box, whose ends meet without a bond."""
        first = self.trajectory[0]
        if first.bonds is not None or not first.chains.closed.any():
            return first
        _check_same_chains(self.last, first)
        bonds = first.chains.bonds
        is_closure = bonds[:, 1] < bonds[:, 0]
        gaps = np.linalg.norm(self.last.bond_vectors(bonds[is_closure]), axis=1)
        have_parted = gaps.max() > _PARTED * self.probe.bond_length
        return replace(first, bonds=bonds[~is_closure]) if have_parted else first

    @cached_property
    def last(self) -> Frame:
        return self.trajectory[-1]

    @cached_property
    def chains(self) -> Chains:
        """Those that have a direction."""
        return self.probe.descriptor.directed(self.first.chains)

    @cached_property
    def n_analysed(self) -> int:
        return self.probe.descriptor.count_analysed(self.chains)

    @cached_property
    def analysed_rows(self) -> Int[np.ndarray, " analysed"]:
        chains = self.chains
        holds = self.probe.descriptor.holds_window(chains.lengths, chains.closed)
        return np.flatnonzero(chains.by_row(holds[chains.strand_of], len(self.first), False))

    @cached_property
    def sampled_rows(self) -> Int[np.ndarray, " sampled"]:
        """Of the beads whose labels each record keeps, to follow them through time."""
        return np.random.default_rng(0).permutation(self.analysed_rows)[:SAMPLED_BEADS].copy()

    @cached_property
    def bonds(self) -> Bonds:
        return self.first.chains.bonds if self.first.bonds is None else self.first.bonds

    @cached_property
    def correlation(self) -> PairCorrelation:
        """g(r) of the last frame."""
        return pair_correlation(
            self.last, self.probe.bond_length, self.chains, self.probe.descriptor.chord
        )

    @cached_property
    def strands(self) -> PerDevice[Strands]:
        return PerDevice(Strands.from_chains(self.chains, pad=True))

    @property
    def notes(self) -> list[str]:
        """What the user should know before believing the fractions."""
        probe, notes = self.probe, self.trajectory[0].notes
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

    def check_no_solvent(self) -> None:
        """Refuse short molecules of types of their own, unless the user has chosen the beads.

        They would count as melt. Nothing in a file tells a solvent from the short part of a blend.
        """
        chains, first = self.chains, self.first
        is_short = may_be_solvent(chains)
        if self.trajectory.is_chosen or first.types is None or not is_short.any():
            return
        bonds = self.bonds
        _, molecule = connected_components(bond_graph(bonds[:, 0], bonds[:, 1], len(first)))
        in_polymer = np.isin(molecule, molecule[chains.select(~is_short).rows])
        polymer = np.unique(first.types[in_polymer])
        is_foreign = ~np.isin(molecule, molecule[np.isin(first.types, polymer)])
        solvent = chains.select(is_foreign[chains.rows[chains.starts]])
        if (
            share := self.probe.descriptor.count_analysed(solvent) / self.n_analysed
        ) > _NOTABLE_SHARE:
            own, others = ",".join(polymer), ",".join(np.unique(first.types[is_foreign]))
            raise PolyjaxError(
                f"{share:.0%} of the beads to analyse are in short molecules of type {others}, "
                "which may be solvent or part of a blend.",
                f"Give 'data.types=[{own}]' to leave them out, or 'data.types=[{own},{others}]' to "
                "count them as polymer.",
            )

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        for frame in self.trajectory[list(indices)]:
            _check_same_chains(frame, self.first)
            yield frame

    def measure(
        self, indices: Iterable[int], use: Callable[[int, Frame, Array, Measurement], _Result]
    ) -> Iterator[_Result]:
        """What `use` makes of each frame and its fingerprints, with frames spread over devices."""
        indices, strands = list(indices), self.strands
        return on_devices(
            lambda each: use(*each, *self.probe.measure(each[1], strands.get())[1:]),
            zip(indices, self.read(indices), strict=True),
            beads=len(self.first),
        )

    def with_molecules(self, frame: Frame) -> Frame:
        """The frame, with its strands numbered as molecules if the file has no `mol`."""
        if frame.molecules is not None:
            return frame
        chains = self.first.chains
        return replace(frame, molecules=chains.by_row(chains.strand_of + 1, len(frame), 0))


def _check_same_chains(frame: Frame, first: Frame) -> None:
    if difference := _difference(frame, first):
        raise PolyjaxError(
            f"Step {frame.step} has {difference}.",
            "Beads are followed through time: select frames of one system with data.path or "
            "data.frames.",
        )


def _difference(frame: Frame, first: Frame) -> str | None:
    if not np.array_equal(frame.ids, first.ids):
        return f"other beads ({len(frame)}) than step {first.step} ({len(first)})"
    return None if _same_bonds(frame, first) else f"other bonds than step {first.step}"


def _same_bonds(frame: Frame, first: Frame) -> bool:
    if frame.bonds is None or np.array_equal(frame.bonds, first.bonds):  # type: ignore[arg-type]
        return True
    return np.array_equal(frame.chains.bonds, first.chains.bonds)
