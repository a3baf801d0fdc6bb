"""All that is computed for each frame of a run, with one trip to the device and back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from polyjax.crystal.counts import FrameCounts, count_labels
from polyjax.crystal.domains import DomainRule, Domains
from polyjax.crystal.frames import ChainFrames
from polyjax.crystal.labels import Labels
from polyjax.crystal.linking import link_beads
from polyjax.crystal.model import CrystalModel
from polyjax.descriptors.local_order import LocalOrder, local_order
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
    local_order: LocalOrder | None


@dataclass(eq=False)
class Labeller:
    """Labels the frames of one run. Survivors are counted against its last frame."""

    model: CrystalModel
    frames: ChainFrames
    compactness_radius: float
    rule: DomainRule
    with_local_order: bool = False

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
        return LabelledFrame(frame, labels, orientation, stem_length, counts, domains, order)

    def _local_order(self, frame: Frame, directions: Float[np.ndarray, "3 slots"]) -> LocalOrder:
        chains = self.frames.chains
        backbone = Frame.from_arrays(frame.centred_on(chains).positions[chains.rows], frame.box)
        columns = local_order(backbone, self.rule.link_distance, directions.T)
        return LocalOrder(*(chains.by_row(np.asarray(each), len(frame), -1) for each in columns))
