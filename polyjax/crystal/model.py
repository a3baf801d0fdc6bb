"""A trained crystal model: what it is, how it labels frames, and how it is stored."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import jax
import numpy as np
from jaxtyping import Float

from polyjax import store
from polyjax.crystal.labels import Labels, Thresholds, Weights, assign_labels
from polyjax.crystal.order import Phases
from polyjax.crystal.probe import Measurement, Probe
from polyjax.crystal.series import Series
from polyjax.descriptors import Descriptor
from polyjax.descriptors.scale import bond_length
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame
from polyjax.io.trajectory import Frames
from polyjax.learn.clustering import Mixture
from polyjax.learn.networks import Autoencoder

_BOND_TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class CrystalModel:
    """Labels the beads of one polymer. Made by `fit_crystal` or `polyjax.load_model`."""

    KIND: ClassVar[str] = "crystal"

    probe: Probe
    thresholds: Thresholds
    autoencoder: Autoencoder
    weights: Weights
    only_phase: str | None
    """`melt` or `crystal` if the training frames held nothing else."""
    losses: dict[str, Float[np.ndarray, "members epochs 2"]]
    """Training and validation loss of the `autoencoder` and of the `classifier`."""
    training: dict[str, Any]
    """A record of how it was trained. Labels do not depend on it."""

    def label(self, frame: Frame) -> Labels:
        """Label every bead of a frame by all four schemes."""
        ((_, _, labels),) = self.label_frames(self.series([frame]), [0])
        return labels

    def series(self, frames: Frames) -> Series:
        """Prepare frames for labelling, if they are of the polymer that the model knows."""
        first = frames[0]
        length, known = bond_length(first), self.probe.bond_length
        if abs(length / known - 1) > _BOND_TOLERANCE:
            raise PolyjaxError(
                f"The model was trained on bonds of length {known:.3g}, and these are "
                f"{length:.3g}.",
                "It is for another polymer or other units: leave out model= to train a new one.",
            )
        return Series.of(frames, self.probe, first)

    def label_frames(
        self, series: Series, indices: Iterable[int]
    ) -> Iterator[tuple[Frame, Measurement, Labels]]:
        weights = jax.device_put(self.weights)
        for frame, measurement in series.measure(indices):
            if self.only_phase is not None:
                phases = Phases.from_counts(np.asarray(measurement.core_counts), series.n_analysed)
                other = "melt" if self.only_phase == "crystal" else "crystal"
                if getattr(phases, other):
                    raise PolyjaxError(
                        f"This model has seen only {self.only_phase}, and step {frame.step} holds "
                        f"{other}.",
                        "Leave out model= to train on these frames.",
                    )
            labels = assign_labels(
                measurement, weights, self.autoencoder, self.thresholds, self.only_phase
            )
            yield frame, measurement, labels

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model to a new folder."""
        network = self.autoencoder
        definition = {
            "descriptor": asdict(self.probe.descriptor),
            "bond_length": self.probe.bond_length,
            "thresholds": asdict(self.thresholds),
            "autoencoder": {
                "width": network.width,
                "depth": network.depth,
                "hidden_bias": network.hidden_bias,
            },
            "only_phase": self.only_phase,
            "training": self.training,
        }
        arrays = self.weights._asdict() | {
            "mixtures": self.weights.mixtures._asdict(),
            "losses": self.losses,
        }
        store.save(folder, store.Stored(self.KIND, definition, arrays))

    @classmethod
    def from_stored(cls, stored: store.Stored) -> "CrystalModel":
        definition, arrays = stored.definition, dict(stored.arrays)
        descriptor = Descriptor(**definition["descriptor"])
        losses = arrays.pop("losses")
        arrays["mixtures"] = Mixture(**arrays["mixtures"])
        return cls(
            Probe(descriptor, definition["bond_length"]),
            Thresholds(**definition["thresholds"]),
            Autoencoder(descriptor.size, **definition["autoencoder"]),
            Weights(**arrays),
            definition["only_phase"],
            losses,
            definition["training"],
        )
