"""One run as its frames' records tell it: its domains, and its columns of crystallinity.csv."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from polyjax.crystal.domains.stems import Segment
from polyjax.crystal.kinetics.fractions import Kinetics
from polyjax.crystal.lamellae.hermans import Moments, hermans_factors

EVENTS = ("birth", "split", "merger", "death")
MOST_KEPT = 32
"""The largest domains of each frame that are remembered; domains.csv has them all."""

_LONGEST_LAG, _FEWEST_FOLLOWED = 40, 20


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


@dataclass(frozen=True, eq=False)
class Run:
    number: int
    first_frame: int
    """Its index among the frames of all runs."""
    kinetics: Kinetics
    nuclei: Nuclei
    times: Float[np.ndarray, " frames"]
    """NaN where unknown."""
    box_volumes: Float[np.ndarray, " frames"]
    volumes: Float[np.ndarray, " frames"]
    """That the polymer fills; NaN if it is too thin to have one."""
    bond_variances: Float[np.ndarray, " frames"]
    """Of the lengths of the melt's bonds, which is proportional to the temperature; or NaN."""
    extents: list[dict[int, list[float] | None]]
    """For each frame, by name: a domain's radius and height, or None if it touches something."""
    joins: list[list[list[int]]]
    """For each frame, the pairs of domains that have merged or split since the one before."""
    moments: Moments
    sampled_labels: Bool[np.ndarray, "frames 4 beads"]
    """Of some beads, by each scheme."""

    def table(self, axis: Float[np.ndarray, "3"]) -> dict[str, np.ndarray]:
        """Its rows of crystallinity.csv, with Hermans' factors about an axis."""
        amorphous, crystal = hermans_factors(self.moments, axis).T
        return {
            **self.kinetics.table(),
            **self.nuclei.table(),
            "oriented": self.kinetics.oriented,
            "run": np.full(len(self.times), self.number),
            "time": self.times,
            "hermans_crystal": crystal,
            "hermans_amorphous": amorphous,
        }


def decay_of_new_beads(runs: Sequence[Run]) -> Float[np.ndarray, "lags 4"]:
    """Of beads that have just turned crystalline, the share that stays so for so many frames."""
    lags = min(max(len(run.times) for run in runs) - 1, _LONGEST_LAG)
    stayed, followed = np.zeros((2, lags, 4))
    for labels in (run.sampled_labels for run in runs):
        alive = labels[1:] & ~labels[:-1]
        for lag in range(min(lags, len(alive))):
            followed[lag] += alive[: len(labels) - 1 - lag].sum(axis=(0, 2))
            alive = alive[: len(labels) - 1 - lag] & labels[1 + lag :]
            stayed[lag] += alive.sum(axis=(0, 2))
    # Lag by lag, as Kaplan and Meier do, since late beads cannot be followed for long.
    return np.cumprod(stayed / np.where(followed >= _FEWEST_FOLLOWED, followed, np.nan), axis=0)
