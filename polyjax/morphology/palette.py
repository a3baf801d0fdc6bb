"""The colours that stand for places on the local map, in the report and in the sites' file."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from polyjax.learn.umap import Umap

_LEVELS = np.linspace(0, 1, 33)


class Palette(NamedTuple):
    """Colours for the local map: hue goes round its first two axes, and the third is brightness."""

    quantiles: Float[np.ndarray, "levels 3"]

    @classmethod
    def of(cls, local_map: Umap) -> "Palette":
        return cls(np.quantile(local_map.embedding, _LEVELS, axis=0))

    def __call__(self, local: Float[np.ndarray, "sites 3"]) -> Float[np.ndarray, "sites 3"]:
        from matplotlib.colors import hsv_to_rgb  # slow to import

        x, y, z = (
            np.interp(local[:, axis], self.quantiles[:, axis], 2 * _LEVELS - 1) for axis in range(3)
        )
        saturation = 0.15 + 0.65 * np.hypot(x, y).clip(max=1)
        return hsv_to_rgb(
            np.column_stack([np.arctan2(y, x) / (2 * np.pi) % 1, saturation, 0.92 + 0.08 * z])
        )
