"""The steps that each frame of a crystal analysis goes through."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, repeat
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from polyjax.crystal.domains.shapes import Shapes
from polyjax.crystal.kernel import CrystalFrame, Parameters, analyze_frame
from polyjax.crystal.labels import SCHEMES
from polyjax.crystal.model import CrystalModel
from polyjax.crystal.polymer import PolymerFrames
from polyjax.crystal.records import Conditions, LabelledFrame, annotate, count_survivors
from polyjax.descriptors.local_order import LocalOrder, local_order
from polyjax.io.annotated import AnnotatedFrame, Columns, Record
from polyjax.io.text import located
from polyjax.io.trajectory import Trajectory
from polyjax.runtime.parallel import PerDevice
from polyjax.system.frame import Frame
from polyjax.system.tracking import Event


class PolymerRun(NamedTuple):
    """What all frames of one run share."""

    span: range
    """Their indices among the frames of all runs."""
    frames: PolymerFrames
    last: LabelledFrame
    """Which survivors are counted against."""


RunFrame = tuple[PolymerRun, LabelledFrame]


@dataclass(eq=False)
class CrystalAnalysis:
    """As `analysis.loop.Analysis` describes them. Each run may have chains of its own."""

    trajectory: Trajectory
    model: CrystalModel
    frames: PolymerFrames
    """Those that the settings were chosen from."""
    compactness_radius: float
    smallest_domain: int
    with_local_order: bool = False
    _latest: PolymerRun | None = None

    def run_of(self, index: int) -> PolymerRun:
        """Only the latest is kept, since each holds frames of its own."""
        if self._latest is None or index not in self._latest.span:
            span, frames = (
                next(each for each in self.trajectory.run_spans if index in each),
                self.frames,
            )
            if len(span) < len(self.trajectory):
                run = self.trajectory[span.start : span.stop].holding([0, -1])
                with located(run.files[0]):
                    frames.probe.check_same_polymer([run[0], run[-1]])
                frames = PolymerFrames(run, frames.probe)
            last = self._measure(frames, frames.last, self._label(frames, frames.last))
            self._latest = PolymerRun(span, frames, last)
        return self._latest

    def read(self, indices: Sequence[int]) -> Iterator[tuple[PolymerRun, Frame]]:
        runs = self.trajectory.runs
        for _, group in groupby(indices, lambda index: runs[index]):
            run = self.run_of((own := list(group))[0])
            yield from zip(repeat(run), run.frames.read(map(run.span.index, own)))

    def on_device(self, item: tuple[PolymerRun, Frame]) -> Any:
        run, frame = item
        return None if frame is run.frames.last else self._label(run.frames, frame)

    def on_host(self, item: tuple[PolymerRun, Frame], arrays: Any) -> RunFrame:
        run, frame = item
        return run, run.last if arrays is None else self._measure(run.frames, frame, arrays)

    def from_arrays(
        self, saved: Callable[[int], Columns], indices: Sequence[int]
    ) -> Iterator[RunFrame]:
        """In place of the three steps above, for frames that another job has taken through them."""
        for index in indices:
            run = self.run_of(index)
            yield run, run.last.with_arrays(saved(index))

    def groups(self, measured: RunFrame) -> Int[np.ndarray, " beads"]:
        return measured[1].domains.of_bead

    def continues(self, index: int, measured: RunFrame, before: Record) -> bool:
        return index > measured[0].span.start

    def annotate(
        self, index: int, measured: RunFrame, names: list[int], events: list[Event], before: object
    ) -> AnnotatedFrame:
        run, labelled = measured
        return annotate(run.frames, labelled, run.last.labels, names, events)

    def recount(self, record: Record, columns: Columns) -> Record:
        """A frame's record, with its written labels counted against a new last frame."""
        last = self.run_of(int(np.argmax(self.trajectory.runs == record["run"]))).last.labels
        survivors = count_survivors([columns[name] for name in SCHEMES], last)
        return record | {"counts": record["counts"] | {"survivors": survivors}}

    @cached_property
    def _parameters(self) -> PerDevice[Parameters]:
        return PerDevice(self.model.parameters(self.smallest_domain, self.compactness_radius))

    def _label(self, frames: PolymerFrames, frame: Frame) -> tuple[CrystalFrame, LocalOrder | None]:
        positions, cell = frames.probe.send(frame, self.compactness_radius)
        found = analyze_frame(positions, cell, frames.strands.get(), self._parameters.get())
        found, chains = jax.device_get(found), frames.chains
        self.model.check(frame, found.status)
        if not self.with_local_order:
            return found, None
        sites = Frame.from_arrays(frame.centred_on(chains).positions[chains.rows], frame.box)
        order = local_order(sites, self.link_distance, found.directions.T[: len(sites)])
        return found, LocalOrder(*(chains.by_row(np.asarray(e), len(frame), -1) for e in order))

    def _measure(
        self, frames: PolymerFrames, frame: Frame, arrays: tuple[CrystalFrame, LocalOrder | None]
    ) -> LabelledFrame:
        (found, order), chains, n_beads = arrays, frames.chains, len(frame)
        labels, stem_length = found.labels.trimmed(n_beads), np.asarray(found.stem_length)[:n_beads]
        domains, positions = (
            found.domains.trimmed(chains, n_beads),
            frame.centred_on(chains).positions,
        )
        return LabelledFrame(
            frame,
            labels,
            np.asarray(found.orientation)[:n_beads],
            stem_length,
            found.counts,
            domains,
            Shapes.measure(positions, frame.box, domains, self.link_distance),
            np.asarray(found.moments, float),
            Conditions.of(frame, labels, stem_length, chains, self.link_distance),
            order,
        )

    @property
    def link_distance(self) -> float:
        assert self.model.link_distance is not None
        return self.model.link_distance
