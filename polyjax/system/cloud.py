"""As many of a frame's beads as a browser can turn smoothly."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from polyjax.system.box import Box
from polyjax.system.frame import Frame

MOST_NOTABLE, MOST_OTHERS = 15_000, 6_000


class Cloud(NamedTuple):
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
