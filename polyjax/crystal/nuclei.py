"""The domains of all frames: how the largest grows, and how chains thread through them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Int

from polyjax.crystal.segments import Segment

EVENTS = ("birth", "split", "merger", "death")
MOST_KEPT = 32
"""The largest domains of each frame that are remembered; domains.csv has them all."""


@dataclass(frozen=True, eq=False)
class Nuclei:
    steps: Int[np.ndarray, " frames"]
    counts: Int[np.ndarray, " frames"]
    sizes: list[dict[int, int]]
    """For each frame, by name, largest first."""
    named: Int[np.ndarray, " frames"]
    """The highest name so far; names are given in order."""
    events: Int[np.ndarray, "frames 4"]
    segment_counts: Int[np.ndarray, "frames 5"]
    segment_beads: Int[np.ndarray, "frames 5"]

    @cached_property
    def largest(self) -> Int[np.ndarray, " frames"]:
        return np.array([max(sizes.values(), default=0) for sizes in self.sizes])

    @property
    def onset(self) -> int | None:
        """The frame that the run's largest domain dates from, unless it is there from the start."""
        name = next(iter(self.sizes[self.largest.argmax()]), 0)
        return int(np.searchsorted(self.named, name)) or None

    def table(self) -> dict[str, np.ndarray]:
        """Columns for crystallinity.csv."""
        return {
            "domains": self.counts,
            "largest_domain": self.largest,
            **{f"{kind}s": self.events[:, column] for column, kind in enumerate(EVENTS)},
            **{f"{kind.name.lower()}s": self.segment_counts[:, kind] for kind in list(Segment)[1:]},
        }

    def summary(self) -> dict[str, Any]:
        return {
            "final_domains": int(self.counts[-1]),
            "final_largest_domain": int(self.largest[-1]),
            "largest_domain_onset": None if self.onset is None else int(self.steps[self.onset]),
        }
