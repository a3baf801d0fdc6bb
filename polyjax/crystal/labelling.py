"""All that is computed for each frame of a run, with one trip to the device and back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from polyjax.crystal.counts import FrameCounts, count_labels
from polyjax.crystal.domains import DomainRule, Domains
from polyjax.crystal.frames import ChainFrames
from polyjax.crystal.hermans import Moments, direction_moments
from polyjax.crystal.labels import Labels
from polyjax.crystal.linking import link_beads
from polyjax.crystal.model import CrystalModel
from polyjax.crystal.shapes import Shapes
from polyjax.crystal.stems import Stems
from polyjax.descriptors.local_order import LocalOrder, local_order
from polyjax.io.text import located
from polyjax.io.trajectory import Trajectory
from polyjax.runtime.parallel import PerDevice, on_devices
from polyjax.system.frame import Frame


class LabelledFrame(NamedTuple):
    """One frame's results, on the host."""

    frame: Frame
    labels: Labels
    orientation: Float[np.ndarray, " beads"]
    stem_length: Int[np.ndarray, " beads"]
    counts: FrameCounts
    domains: Domains
    stems: Stems
    shapes: Shapes
    moments: Moments
    local_order: LocalOrder | None


@dataclass(eq=False)
class Labeller:
    """Labels the frames of one run. Survivors are counted against its last frame."""

    model: CrystalModel
    frames: ChainFrames
    compactness_radius: float
    rule: DomainRule
    with_local_order: bool = False
    first_frame: int = 0
    """The index of the run's first frame among those of all runs."""

    def __post_init__(self) -> None:
        self._constants: PerDevice[Any] = PerDevice(
            (self.frames.strands, self.model.weights, np.float32(self.rule.link_distance))
        )

    @cached_property
    def last(self) -> LabelledFrame:
        return self._label(self.frames.last, None)

    def label(self, indices: Iterable[int]) -> Iterator[LabelledFrame]:
        """In order, and spread over the devices."""
        last, at_end = self.last, PerDevice(np.stack(self.last.labels.schemes))
        return on_devices(
            lambda frame: last if frame is last.frame else self._label(frame, at_end.get()),
            self.frames.read(indices),
        )

    def _label(self, frame: Frame, at_end: Any) -> LabelledFrame:
        frames, model = self.frames, self.model
        strands, weights, link_distance = self._constants.get()
        measurement = frames.probe.start(frame, strands, self.compactness_radius)
        labels, lattice = model.assign(measurement, strands, weights)
        at_end = jnp.stack(labels.schemes) if at_end is None else at_end
        counts = count_labels(measurement, strands, labels, lattice, at_end, model.needs_lattice)
        links = link_beads(
            measurement.sites,
            measurement.cell,
            strands,
            labels.ae,
            measurement.aligned,
            link_distance,
            self.rule.chord,
        )
        seen = measurement.description
        broken_slot, labels, orientation, stem_length, counts, (roots, directions) = jax.device_get(
            (measurement.broken_slot, labels, seen.orientation, seen.stem_length, counts, links)
        )
        frames.probe.check_bonds(frame, frames.chains.rows, int(broken_slot))
        model.check_frame(frame, measurement, lattice, frames.n_analysed)
        domains = Domains.from_links(roots, directions, frames.chains, len(frame), self.rule)
        order = self._local_order(frame, directions) if self.with_local_order else None
        where, link = (
            (frame.centred_on(frames.chains).positions, frame.box),
            self.rule.link_distance,
        )
        stems = Stems.locate(*where, frames.chains, domains, link)
        shapes = Shapes.measure(*where, domains, stems, link)
        moments = direction_moments(directions, labels.ae[frames.chains.rows])
        return LabelledFrame(
            frame, labels, orientation, stem_length, counts, domains, stems, shapes, moments, order
        )

    def _local_order(self, frame: Frame, directions: Float[np.ndarray, "3 slots"]) -> LocalOrder:
        chains = self.frames.chains
        backbone = Frame.from_arrays(frame.centred_on(chains).positions[chains.rows], frame.box)
        columns = local_order(backbone, self.rule.link_distance, directions.T)
        return LocalOrder(*(chains.by_row(np.asarray(each), len(frame), -1) for each in columns))


class Labellers:
    """A labeller for each run. Only the latest is kept, since each holds frames of its own."""

    def __init__(self, trajectory: Trajectory, template: Labeller) -> None:
        """`template` has the settings, and the frames that they were chosen from."""
        self.trajectory, self.template, self.spans = trajectory, template, trajectory.run_spans
        self._latest = template if len(self.spans) == 1 else None

    def of_frame(self, index: int) -> Labeller:
        span = next(span for span in self.spans if index in span)
        if self._latest is None or self._latest.first_frame != span.start:
            probe, held = self.template.model.probe, self.template.frames.trajectory.held
            run = replace(self.trajectory, held=held)[span.start : span.stop].holding([0, -1])
            with located(run.files[0]):
                probe.check_same_polymer([run[0], run[-1]])
            frames = ChainFrames(run, probe)
            self._latest = replace(self.template, frames=frames, first_frame=span.start)
        return self._latest

    def by_run(self, indices: Sequence[int]) -> Iterator[tuple[Labeller, list[int]]]:
        """Each labeller that some of these frames need, with their indices in its run."""
        for span in self.spans:
            if own := [index - span.start for index in indices if index in span]:
                yield self.of_frame(span.start), own
