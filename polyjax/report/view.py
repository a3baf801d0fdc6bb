"""The data of the report's 3D view: a few frames, thinned, with several ways to colour them."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from polyjax.system.box import Box
from polyjax.system.frame import Frame

DISTINCT_COLORS = ("#0b5fa5", "#e69f00", "#009e73", "#d1495b", "#8e6bbf", "#56b4e9", "#8c564b")

MOST_NOTABLE, MOST_OTHERS = 15_000, 6_000


class Cloud(NamedTuple):
    """As many of a frame's beads as a browser can turn smoothly."""

    box: Box
    rows: Int[np.ndarray, " points"]
    fractions: Float[np.ndarray, "points 3"]

    @classmethod
    def of(
        cls,
        frame: Frame,
        is_shown: Bool[np.ndarray, " beads"],
        is_notable: Bool[np.ndarray, " beads"],
    ) -> "Cloud":
        """The notable beads are thinned apart from the others, so a small nucleus keeps all."""
        random, box = np.random.default_rng(0), frame.box
        rows = np.concatenate(
            [
                random.permutation(np.flatnonzero(is_shown & chosen))[:most]
                for chosen, most in ((is_notable, MOST_NOTABLE), (~is_notable, MOST_OTHERS))
            ]
        )
        return cls(box, rows, box.fractional(box.wrap(frame.positions[rows]) - box.origin))


class Scene(NamedTuple):
    title: str
    cloud: Cloud
    classes: Mapping[str, np.ndarray]
    """For each colouring, the class of every point."""


class View(NamedTuple):
    scenes: Sequence[Scene]
    legends: Mapping[str, Sequence[tuple[str, str]]]
    """For each colouring, the name and the colour of every class. The first is drawn faint."""
    first: int = -1
    """The scene to begin with."""

    def as_json(self) -> dict[str, Any]:
        def packed(values: np.ndarray, kind: str) -> str:
            return base64.b64encode(values.astype(kind).tobytes()).decode()

        scenes = [
            {
                "title": title,
                "cell": cloud.box.matrix.tolist(),
                "fractions": packed(cloud.fractions.clip(0, 1) * 65535, "<u2"),
                "classes": {name: packed(each, "u1") for name, each in classes.items()},
            }
            for title, cloud, classes in self.scenes
        ]
        return {
            "scenes": scenes,
            "legends": list(self.legends.items()),
            "first": self.first % len(scenes),
        }
