"""The two maps: how they place a frame, and how they are stored."""

import os
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from polyjax.arguments import checked
from polyjax.learn.umap import Umap, transform
from polyjax.morphology.lens import Lens, SiteHistograms
from polyjax.morphology.maps import Similarity
from polyjax.morphology.sites import SiteRule
from polyjax.runtime.xla import in_float32
from polyjax.store import models
from polyjax.system.frame import Frame

GLOBAL_BINS = 36
NOVELTY_LIMIT = 2.0
"""A frame with a higher novelty lies outside what the map has seen."""

_GLOBAL_WIDTH = 2.0  # of the Gaussian, in bins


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

    @checked
    @in_float32
    def place(self, frame: Frame) -> Placement:
        """Find a frame's place on the map, which depends on that frame and the model alone.

        Args:
            frame: Of any size. If it has bonds, it may be in other units than the training frames.

        Returns:
            The frame's coordinates and novelty, and those of each of its sites.
        """
        view = self.lens.look(frame)
        n_sites = len(view.sites)
        padded = transform(self.local_map, view.histograms)
        histogram = np.asarray(global_histogram(padded[0], n_sites, self.local_range))
        local, site_novelty = (np.asarray(values)[:n_sites] for values in padded)
        # Strange sites are put among the known ones, so the global histogram alone could hide them.
        coordinates, novelty = self.place_histogram(
            histogram, float(site_novelty.clip(max=10).mean())
        )
        return Placement(coordinates, novelty, view, local, site_novelty, histogram)

    @in_float32
    def place_histogram(
        self, histogram: Float[np.ndarray, " size"], site_novelty: float
    ) -> tuple[Float[np.ndarray, "2"], float]:
        """The coordinates and the novelty of a frame with this global histogram."""
        if self.global_map is None:
            return np.full(2, np.nan), site_novelty
        points, novelties = jax.device_get(transform(self.global_map, histogram[None]))
        return self.alignment(points)[0], max(site_novelty, float(novelties[0]))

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


@jax.jit
def global_histogram(
    local: Float[Array, "rows 3"], n_sites: Int[ArrayLike, ""], local_range: Float[ArrayLike, "2 3"]
) -> Float[Array, " size"]:
    """The three 2D marginals of the first `n_sites` local coordinates, smoothed, each of sum 1."""
    low, high = jnp.asarray(local_range)
    places = GLOBAL_BINS * ((local - low) / (high - low + 1e-30)).clip(0, 1)
    kernels = jnp.exp(
        -0.5 * ((places.T[..., None] - jnp.arange(GLOBAL_BINS) - 0.5) / _GLOBAL_WIDTH) ** 2
    )
    kernels *= (jnp.arange(len(local)) < n_sites)[:, None]
    marginals = [
        jnp.dot(kernels[a].T, kernels[b], precision="highest") for a, b in ((0, 1), (0, 2), (1, 2))
    ]
    return jnp.concatenate([each.ravel() / each.sum() for each in marginals])
