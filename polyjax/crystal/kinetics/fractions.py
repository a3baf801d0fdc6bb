"""How the crystal comes and goes: fractions, growth and survival over a trajectory."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from polyjax.crystal.counts import FrameCounts
from polyjax.crystal.labels import SCHEMES
from polyjax.crystal.order import Phases, quorum
from polyjax.regression import SLOPE, block_means, fit_line

_ByScheme = Float[np.ndarray, "frames 4"]

_ONSET_SHARE = 0.02  # of the rise to the peak
_FALSE_TREND, _MOST_BLOCKS = 0.01, 100


@dataclass(frozen=True, eq=False)
class Kinetics:
    """The counts of all frames, and the paper's measures of them. NaN marks the undefined."""

    steps: Int[np.ndarray, " frames"]
    specific_volume: Float[np.ndarray, " frames"]
    temperature: Float[np.ndarray, " frames"] | None
    frame_counts: FrameCounts
    survivors: Int[np.ndarray, "frames 4"]
    """Beads that are crystalline both in a frame and in the last."""
    n_beads: int

    @property
    def phases(self) -> Phases:
        return Phases.from_counts(np.max(self.frame_counts.core_counts, axis=0), self.n_beads)

    @property
    def fraction(self) -> _ByScheme:
        return self.frame_counts.counts / self.n_beads

    @property
    def oriented(self) -> Float[np.ndarray, " frames"]:
        """The share of beads that are aligned, but on no lattice."""
        return np.asarray(self.frame_counts.oriented) / self.n_beads

    @property
    def spread(self) -> Float[np.ndarray, " frames"]:
        """The standard deviation of the `ae` fraction between members of the ensemble."""
        return np.std(self.frame_counts.member_fractions, axis=1)

    @property
    def growth(self) -> _ByScheme:
        """dN: the change in crystalline beads up to the next frame."""
        now, following = self._consecutive_counts
        return following - now

    @property
    def relative_growth(self) -> tuple[_ByScheme, _ByScheme]:
        """df = 2 dN / (N1 + N2), and its error."""
        now, following = self._consecutive_counts
        total = np.where(now + following > 0, now + following, np.nan)
        return 2 * (following - now) / total, 2 * np.sqrt(now**3 + following**3) / total**2

    @property
    def survival(self) -> tuple[_ByScheme, _ByScheme]:
        """f_s, the odds over chance that a crystalline bead ends crystalline, and its error."""
        counts = np.where(self.frame_counts.counts > 0, self.frame_counts.counts, np.nan)
        ratio = self.survivors / counts * self.n_beads / counts[-1]
        return ratio, ratio / np.sqrt(np.where(self.survivors > 0, self.survivors, np.nan))

    @property
    def peak(self) -> int:
        """The frame with the most `ae` crystal."""
        return int(self.frame_counts.counts[:, 0].argmax())

    @property
    def featured(self) -> int:
        """The frame to look at closely: the last or, if most of the crystal melts, the peak."""
        counts = self.frame_counts.counts[:, 0]
        return len(counts) - 1 if 2 * counts[-1] >= counts.max() else self.peak

    @property
    def onset(self) -> int | None:
        """The frame from which `ae` crystal lasts up to its peak, if the run starts without any."""
        counts = self.frame_counts.counts[: self.peak + 1, 0]
        cores = np.asarray(self.frame_counts.core_counts)[: self.peak + 1, 0]
        if not self.phases.crystal or cores.min() >= quorum(self.n_beads):
            return None
        rise = counts - counts.min()
        too_few = rise < max(quorum(self.n_beads), _ONSET_SHARE * rise[-1])
        before = np.flatnonzero(too_few | (cores == 0))
        return int(before[-1]) + 1 if before[-1] < self.peak else None

    @property
    def steepest(self) -> int | None:
        """The frame after which `ae` grows fastest per step (per frame, if steps do not rise).

        It lies within the greatest rise, which must be more than a fluctuation: half of the peak,
        or part of a trend through all frames.
        """
        counts = self.frame_counts.counts[:, 0]
        rises = counts - np.minimum.accumulate(counts)
        top = int(rises.argmax())
        if not self.phases.crystal or rises[top] < max(
            quorum(self.n_beads), _ONSET_SHARE * counts.max()
        ):
            return None
        has_doubled = 2 * rises[top] >= counts.max()
        if not (has_doubled or _has_upward_trend(counts)):
            return None
        intervals, bottom = np.diff(self.steps), int(counts[:top].argmin())
        rates = np.diff(counts) / (intervals if (intervals > 0).all() else 1)
        return bottom + int(rates[bottom:top].argmax())

    def table(self) -> dict[str, np.ndarray]:
        """The columns of crystallinity.csv."""
        columns = {"step": self.steps, **dict(zip(SCHEMES, self.fraction.T, strict=True))}
        columns |= {"ae_spread": self.spread, "specific_volume": self.specific_volume}
        if self.temperature is not None:
            columns["T"] = self.temperature
        measures = {
            "N": self.frame_counts.counts,
            "dN": self.growth,
            **dict(zip(("df", "df_error"), self.relative_growth, strict=True)),
            "survivors": self.survivors,
            **dict(zip(("fs", "fs_error"), self.survival, strict=True)),
            "compactness": self.frame_counts.compactness,
        }
        return columns | {
            f"{scheme}_{name}": np.asarray(values)[:, column]
            for name, values in measures.items()
            for column, scheme in enumerate(SCHEMES)
        }

    @property
    def _consecutive_counts(self) -> tuple[_ByScheme, _ByScheme]:
        counts = self.frame_counts.counts.astype(float)
        return counts, np.vstack([counts[1:], np.full(len(SCHEMES), np.nan)])


def _has_upward_trend(counts: Int[np.ndarray, " frames"]) -> bool:
    means = block_means(counts.astype(float), _MOST_BLOCKS)
    frames = np.arange(len(means), dtype=float)
    return len(means) > 3 and fit_line(frames, means).chance_below(SLOPE) < _FALSE_TREND
