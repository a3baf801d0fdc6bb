"""A trained crystal model: what it is, how it labels frames, and how it is stored."""

import os
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import jax
import numpy as np
from jaxtyping import Array, Float

from polyjax.arguments import checked
from polyjax.crystal.domains.properties import SMALLEST_DOMAIN, check_smallest
from polyjax.crystal.kernel import Parameters, Problem, Status, label_backbone
from polyjax.crystal.labels import LabelArrays, Labels, Thresholds, Weights
from polyjax.crystal.order import Phases
from polyjax.crystal.polymer import PolymerFrames
from polyjax.crystal.probe import Probe
from polyjax.descriptors import Descriptor, Strands
from polyjax.descriptors.lattice import NARROWEST_BOX
from polyjax.descriptors.strands import trace_backbone
from polyjax.errors import PolyjaxError, UnseenPhase
from polyjax.io import Trajectory
from polyjax.learn.clustering import Mixture
from polyjax.learn.networks import Autoencoder
from polyjax.store import models
from polyjax.system.cell import Cell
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
            NumPy arrays with a row for each bead of the frame.
        """
        strands = self._frames_of(frame).strands.get()
        backbone = trace_backbone(*self.probe.send(frame), strands)
        labels, status = jax.device_get(label_backbone(backbone, self.parameters())[2:])
        self.check(frame, status)
        return labels.trimmed(len(frame))

    @checked
    def inputs(
        self, frame: Frame, smallest_domain: int = SMALLEST_DOMAIN
    ) -> tuple[Float[Array, "rows 3"], Cell, Strands, Parameters]:
        """The arguments of `analyze_frame`, on the device.

        They are padded to a size that like systems share. The last two serve all frames of a run.

        Args:
            frame: Of the polymer that the model was trained on.
            smallest_domain: The fewest beads of a domain.
        """
        frames = self._frames_of(frame)
        model = replace(self, link_distance=self.link_distance or frames.correlation.link_distance)
        return *self.probe.send(frame), frames.strands.get(), model.parameters(smallest_domain)

    @checked
    def fingerprints(self, frame: Frame) -> Float[Array, "beads size"]:
        """The fingerprints that this model sees, with its own lengths and its own chord.

        `polyjax.fingerprints` takes a chord of 1 unless it is told otherwise.

        Returns:
            cos^2 values, and a row of NaN for a bead that is not analysed.
        """
        return self.probe.measure(frame, self._frames_of(frame).strands.get())[1][: len(frame)]

    def _frames_of(self, frame: Frame) -> PolymerFrames:
        self.probe.check_same_polymer([frame])
        return PolymerFrames(Trajectory.from_frames([frame]), self.probe)

    def parameters(
        self, smallest_domain: int = SMALLEST_DOMAIN, compactness_radius: float | None = None
    ) -> Parameters:
        check_smallest(smallest_domain)
        labels = LabelArrays(
            self.weights,
            np.array(self.thresholds.sl, np.int32),
            np.array(self.thresholds.ao, np.float32),
            np.array([self.only_phase in (None, phase) for phase in Phases._fields]),
            np.array(self.needs_lattice),
        )
        probe, link = self.probe.arrays(compactness_radius), np.float32(self.link_distance or 0)
        return jax.device_put(Parameters(probe, labels, link, self.autoencoder, smallest_domain))

    def check(self, frame: Frame, status: Status) -> None:
        self.probe.check_bonds(frame, int(status.broken_row))
        if status.problem == Problem.NARROW_BOX:
            sides = " x ".join(f"{side:.3g}" for side in frame.box.heights)
            raise PolyjaxError(
                f"At step {frame.step} the box ({sides}) is too small to tell a crystal: across "
                f"the aligned chains, it is under {NARROWEST_BOX:g} times their spacing of "
                f"{status.stem_spacing:.3g}.",
                "A chain and its own images always form a lattice. Simulate a wider box.",
            )
        if self.only_phase and status.problem == Problem.UNSEEN_PHASE:
            other = "melt" if self.only_phase == "crystal" else "crystal"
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
