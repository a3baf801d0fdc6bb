"""The two maps: how they place a frame, and how they are stored."""

import os
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from polyjax.arguments import checked
from polyjax.learn.umap import Umap
from polyjax.morphology.kernel import (
    Environments,
    Maps,
    Places,
    place_frame,
    place_globally,
    place_sites,
)
from polyjax.morphology.lens import KernelInputs, Lens, SiteHistograms, run_on_device
from polyjax.morphology.maps import Similarity
from polyjax.morphology.sites import SiteRule
from polyjax.runtime.parallel import PerDevice
from polyjax.runtime.xla import in_float32
from polyjax.store import models
from polyjax.system.frame import Frame

NOVELTY_LIMIT = 2.0
"""A frame with a higher novelty lies outside what the map has seen."""


class Placement(NamedTuple):
    """Where a frame and its sites lie."""

    coordinates: Float[np.ndarray, "2"]
    """Z0 and Z1; NaN if the model has no global map."""
    novelty: float
    """The distance from the training data, over their own spacing: of the frame as a whole, or
    of its average site, whichever is higher."""
    view: SiteHistograms
    local: Float[np.ndarray, "sites 3"]
    site_novelty: Float[np.ndarray, " sites"]
    histogram: Float[np.ndarray, " size"]
    """The global histogram: the array (3, 36, 36), flattened."""


class Fetched(NamedTuple):
    places: Places
    histograms: Float[Array, "sites size"]
    """These stay on the device."""
    also: Any


@dataclass(frozen=True, eq=False)
class MorphologyModel:
    """Places frames on a map. Made by `fit_morphology` or `polyjax.load_model`."""

    KIND: ClassVar[str] = "morphology"

    lens: Lens
    local_map: Umap
    local_range: Float[np.ndarray, "2 3"]
    """The lower and upper ends of the global histogram's axes."""
    global_map: Umap | None
    """None if there were too few frames to fit one."""
    training: dict[str, Any]
    """A record of how it was fitted. Places do not depend on it."""
    alignment: Similarity = field(default_factory=Similarity.identity)
    landmarks: list[tuple[str, float, float]] = field(default_factory=list)
    """Names, and their Z0 and Z1."""

    @property
    def maps(self) -> Maps:
        """Its arrays in float32, for `place_frame`."""
        maps = Maps(self.local_map, self.local_range, self.global_map, self.alignment)
        return jax.tree.map(lambda each: np.asarray(each, np.float32), maps)

    @checked
    def place(self, frame: Frame) -> Placement:
        """Find a frame's place on the map, which depends on that frame and the model alone.

        Args:
            frame: Of any size. If it has bonds, it may be in other units than the training frames.

        Returns:
            The frame's coordinates and novelty, and those of each of its sites.
        """
        inputs = self.lens.inputs(frame := self.lens.rule.traced(frame))
        return placement_of(self.lens, frame, inputs.r_cut, fetch_places(self, inputs))

    @in_float32
    def place_histogram(
        self, histogram: Float[np.ndarray, " size"], site_novelty: float
    ) -> tuple[Float[np.ndarray, "2"], float]:
        """The coordinates and the novelty of a frame with this global histogram."""
        maps = self._on_devices.get()
        place = place_globally(histogram, np.float32(site_novelty), maps.global_map, maps.alignment)
        coordinates, novelty = jax.device_get(place)
        return coordinates.astype(float), float(novelty)

    @property
    def training_coordinates(self) -> Float[np.ndarray, "frames 2"]:
        points = np.empty((0, 2)) if self.global_map is None else self.global_map.embedding
        return self.alignment(np.asarray(points))

    @checked
    def name_at(self, coordinates: Float[np.ndarray, "2"]) -> str | None:
        """The name of the nearest landmark, if there are any."""
        if not self.landmarks:
            return None
        return min(self.landmarks, key=lambda mark: np.hypot(*(coordinates - mark[1:])))[0]

    @checked
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model to a new folder."""
        definition = {
            "lens": asdict(self.lens),
            "landmarks": self.landmarks,
            "training": self.training,
        }
        arrays = {
            "local_map": self.local_map._asdict(),
            "local_range": self.local_range,
            "alignment": self.alignment._asdict(),
        }
        if self.global_map is not None:
            arrays["global_map"] = self.global_map._asdict()
        models.save(folder, models.Stored(self.KIND, definition, arrays))

    @classmethod
    def from_stored(cls, stored: models.Stored) -> "MorphologyModel":
        definition, arrays = stored.definition, stored.arrays
        lens = definition["lens"] | {"rule": SiteRule(**definition["lens"]["rule"])}
        return cls(
            Lens(**lens),
            Umap(**arrays["local_map"]),
            arrays["local_range"],
            Umap(**arrays["global_map"]) if "global_map" in arrays else None,
            definition["training"],
            Similarity(**arrays["alignment"]),
            [(name, z0, z1) for name, z0, z1 in definition["landmarks"]],
        )

    @cached_property
    def _on_devices(self) -> PerDevice[Maps]:
        return PerDevice(self.maps)

    @cached_property
    def _pair_counts(self) -> dict[int, int]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        """Devices cannot be pickled."""
        return {each.name: getattr(self, each.name) for each in fields(self)}


@in_float32
def fetch_places(
    model: MorphologyModel,
    inputs: KernelInputs,
    known: Environments | None = None,
    also: Any = None,
) -> Fetched:
    """The device's part of `place`, less what is `known`. The arrays `also` share its one fetch."""
    maps = model._on_devices.get()

    def fetch(places: Places, histograms: Any) -> tuple[Fetched, int]:
        places, others = jax.device_get((places, also))
        return Fetched(places, histograms, others), int(places.status.n_pairs)

    if known is not None:
        return fetch(*place_sites(known, maps))[0]
    return run_on_device(
        lambda sent, capacity: fetch(*place_frame(*sent, maps, capacity)),
        inputs,
        model._pair_counts,
    )


def placement_of(lens: Lens, frame: Frame, r_cut: float, fetched: Fetched) -> Placement:
    """The host's part of `place`: it checks the status, and drops the padding."""
    places = fetched.places
    neighbors = lens.checked_neighbors(places.status, r_cut)
    sites = lens.rule.frame_at(frame, np.asarray(places.sites))
    return Placement(
        np.asarray(places.coordinates, float),
        float(places.novelty),
        SiteHistograms(sites, fetched.histograms, neighbors, r_cut),
        np.asarray(places.local)[: len(sites)],
        np.asarray(places.site_novelty)[: len(sites)],
        np.asarray(places.histogram),
    )
