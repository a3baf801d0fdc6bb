"""The steps that each frame of a crystal analysis goes through."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, repeat
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int

from polyjax.crystal.counts import count_labels
from polyjax.crystal.domains.linking import link_beads
from polyjax.crystal.domains.properties import DomainRule, Domains
from polyjax.crystal.domains.shapes import Shapes
from polyjax.crystal.domains.stems import Stems
from polyjax.crystal.labels import SCHEMES
from polyjax.crystal.lamellae.hermans import direction_moments
from polyjax.crystal.model import CrystalModel
from polyjax.crystal.polymer import PolymerFrames
from polyjax.crystal.records import Conditions, LabelledFrame, annotate, count_survivors
from polyjax.descriptors.local_order import LocalOrder, local_order
from polyjax.io.annotated import AnnotatedFrame, Columns, Record
from polyjax.io.text import located
from polyjax.io.trajectory import Trajectory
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
    rule: DomainRule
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
                run = replace(self.trajectory, held=frames.trajectory.held)[span.start : span.stop]
                run = run.holding([0, -1])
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
        self, index: int, measured: RunFrame, names: list[int], events: list[Event]
    ) -> AnnotatedFrame:
        run, labelled = measured
        return annotate(run.frames, labelled, run.last.labels, names, events)

    def recount(self, record: Record, columns: Columns) -> Record:
        """A frame's record, with its written labels counted against a new last frame."""
        last = self.run_of(int(np.argmax(self.trajectory.runs == record["run"]))).last.labels
        survivors = count_survivors([columns[name] for name in SCHEMES], last)
        return record | {"counts": record["counts"] | {"survivors": survivors}}

    def _label(self, frames: PolymerFrames, frame: Frame) -> Any:
        model, strands = self.model, frames.strands
        measurement = frames.probe.start(frame, strands, self.compactness_radius)
        labels, lattice = model.assign(measurement, strands, model.weights)
        counts = count_labels(
            measurement, strands, labels, lattice, jnp.stack(labels.schemes), model.needs_lattice
        )
        links = link_beads(
            measurement.sites,
            measurement.cell,
            strands,
            labels.ae,
            measurement.aligned,
            self.rule.link_distance,
            self.rule.chord,
        )
        seen = measurement.description
        frames.probe.check_bonds(frame, frames.chains.rows, int(measurement.broken_slot))
        model.check_frame(frame, measurement, lattice, frames.n_analysed)
        return jax.device_get((labels, seen.orientation, seen.stem_length, counts, links))

    def _measure(self, frames: PolymerFrames, frame: Frame, arrays: Any) -> LabelledFrame:
        labels, orientation, stem_length, counts, (roots, directions) = arrays
        chains, link = frames.chains, self.rule.link_distance
        domains = Domains.from_links(roots, directions, chains, len(frame), self.rule)
        where, order = (frame.centred_on(chains).positions, frame.box), None
        if self.with_local_order:
            columns = local_order(
                Frame.from_arrays(where[0][chains.rows], frame.box), link, directions.T
            )
            order = LocalOrder(
                *(chains.by_row(np.asarray(each), len(frame), -1) for each in columns)
            )
        stems = Stems.locate(*where, chains, domains, link)
        shapes = Shapes.measure(*where, domains, stems, link)
        moments = direction_moments(directions, labels.ae[chains.rows])
        conditions = Conditions.of(frame, labels, stem_length, chains, link)
        return LabelledFrame(
            frame,
            labels,
            orientation,
            stem_length,
            counts,
            domains,
            stems,
            shapes,
            moments,
            conditions,
            order,
        )
