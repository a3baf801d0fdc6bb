"""A trained crystal model: what it is, how it labels frames, and how it is stored."""

import os
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import jax
import numpy as np
from jaxtyping import Array, Float

from polyjax.arguments import checked
from polyjax.crystal.labels import Labels, Thresholds, Weights, assign_labels
from polyjax.crystal.lattice import LatticeTest, check_box, find_lattice
from polyjax.crystal.measurement import Measurement
from polyjax.crystal.order import Phases
from polyjax.crystal.polymer import PolymerFrames
from polyjax.crystal.probe import Probe
from polyjax.descriptors import Descriptor, Strands
from polyjax.errors import UnseenPhase
from polyjax.io import Trajectory
from polyjax.learn.clustering import Mixture
from polyjax.learn.networks import Autoencoder
from polyjax.store import models
from polyjax.system.frame import Frame

PHASE_NAMES = {"melt": "melt", "crystal": "crystal or aligned chains"}
"""The fingerprint alone cannot tell a crystal from a nematic."""


@dataclass(frozen=True, eq=False)
class CrystalModel:
    """Labels the beads of one polymer. Made by `fit_crystal` or `polyjax.load_model`."""

    KIND: ClassVar[str] = "crystal"

    probe: Probe
    thresholds: Thresholds
    autoencoder: Autoencoder
    weights: Weights
    only_phase: str | None
    """`melt` if the training frames held no aligned chains, and `crystal` if nothing else."""
    needs_lattice: bool
    """Whether `ae` crystal needs positional order, as it does except by the paper's recipe."""
    link_distance: float | None
    """Within this, crystalline beads form a domain. None in a model from before it was stored."""
    losses: dict[str, Float[np.ndarray, "members epochs 2"]]
    """Training and validation loss of the `autoencoder` and of the `classifier`."""
    training: dict[str, Any]
    """A record of how it was trained. Labels do not depend on it."""

    @checked
    def label(self, frame: Frame) -> Labels:
        """Label every bead of a frame.

        Args:
            frame: Of the polymer that the model was trained on, in the same units. It may have
                another size. One that holds a phase which the model has not seen is refused.

        Returns:
            Arrays with a row for each bead of the frame.
        """
        frames = self._frames_of(frame)
        measurement = self.probe.measure(frame, frames.strands)
        labels, lattice = self.assign(measurement, frames.strands, jax.device_put(self.weights))
        self.check_frame(frame, measurement, lattice, frames.n_analysed)
        return labels

    @checked
    def fingerprints(self, frame: Frame) -> Float[Array, "beads size"]:
        """The fingerprints that this model sees, with its own lengths and its own chord.

        `polyjax.fingerprints` takes a chord of 1 unless it is told otherwise.

        Returns:
            cos^2 values, and a row of NaN for a bead that is not analysed.
        """
        return self.probe.measure(frame, self._frames_of(frame).strands).description.fingerprint

    def _frames_of(self, frame: Frame) -> PolymerFrames:
        self.probe.check_same_polymer([frame])
        return PolymerFrames(Trajectory.from_frames([frame]), self.probe)

    def assign(
        self, measurement: Measurement, strands: Strands, weights: Weights
    ) -> tuple[Labels, LatticeTest]:
        """With this model's weights, wherever they have been put."""
        lattice = find_lattice(measurement, strands, self.probe.descriptor.chord)
        fixed = self.autoencoder, self.thresholds, self.only_phase, self.needs_lattice
        return assign_labels(measurement, lattice, weights, *fixed), lattice

    def check_frame(
        self, frame: Frame, measurement: Measurement, lattice: LatticeTest, n_beads: int
    ) -> None:
        """Refuse a frame that this model cannot judge."""
        counts, is_narrow, spacing = jax.device_get(
            (measurement.core_counts, lattice.is_box_too_narrow, lattice.spacing)
        )
        check_box(frame, bool(is_narrow), float(spacing))
        other = "melt" if self.only_phase == "crystal" else "crystal"
        if self.only_phase and getattr(Phases.from_counts(counts, n_beads), other):
            raise UnseenPhase(
                f"This model has seen only {PHASE_NAMES[self.only_phase]}, and step {frame.step} "
                f"holds {PHASE_NAMES[other]}.",
                "Leave out model= to train on these frames.",
            )

    @checked
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model to a new folder."""
        network = self.autoencoder
        definition = {
            "descriptor": asdict(self.probe.descriptor),
            "bond_length": self.probe.bond_length,
            "period": self.probe.period,
            "thresholds": asdict(self.thresholds),
            "autoencoder": {
                "width": network.width,
                "depth": network.depth,
                "hidden_bias": network.hidden_bias,
            },
            "only_phase": self.only_phase,
            "needs_lattice": self.needs_lattice,
            "link_distance": self.link_distance,
            "training": self.training,
        }
        arrays = self.weights._asdict() | {
            "mixtures": self.weights.mixtures._asdict(),
            "losses": self.losses,
        }
        models.save(folder, models.Stored(self.KIND, definition, arrays))

    @classmethod
    def from_stored(cls, stored: models.Stored) -> "CrystalModel":
        definition, arrays = stored.definition, dict(stored.arrays)
        descriptor = Descriptor(**definition["descriptor"])
        losses = arrays.pop("losses")
        arrays["mixtures"] = Mixture(**arrays["mixtures"])
        return cls(
            Probe(descriptor, definition["bond_length"], definition.get("period")),
            Thresholds(**definition["thresholds"]),
            Autoencoder(descriptor.size, **definition["autoencoder"]),
            Weights(**arrays),
            definition["only_phase"],
            definition.get("needs_lattice", definition["training"]["method"]["name"] != "paper"),
            definition.get("link_distance"),
            losses,
            definition["training"],
        )
