"""One run as its frames' records tell it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from polyjax.crystal.hermans import Moments, hermans_factors
from polyjax.crystal.kinetics import Kinetics
from polyjax.crystal.nuclei import Nuclei

_LONGEST_LAG, _FEWEST_FOLLOWED = 40, 20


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
