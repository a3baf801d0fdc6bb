"""One run as its frames' records tell it, and whether it ran under steady conditions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from polyjax.crystal.hermans import Moments, hermans_factors
from polyjax.crystal.kinetics import Kinetics
from polyjax.crystal.nuclei import Nuclei
from polyjax.estimates import NotMeasurable

_NOTABLE_CHANGE = 0.005  # of the temperature
_NOTABLE_SHRINKING = 0.004  # of the volume: what cooling a melt by 1% gives
_LONGEST_LAG, _FEWEST_FOLLOWED = 40, 20
_SURE = 4  # standard errors


@dataclass(frozen=True, eq=False)
class Run:
    number: int
    first_frame: int
    """Its index among the frames of all runs."""
    kinetics: Kinetics
    nuclei: Nuclei
    times: Float[np.ndarray, " frames"]
    """NaN where unknown."""
    volumes: Float[np.ndarray, " frames"]
    extents: list[dict[int, list[float] | None]]
    """For each frame, by name: a domain's radius and height, or None if it touches something."""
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


def clocks(runs: Sequence[Run]) -> list[Float[np.ndarray, " _frames"]]:
    """Each run's times, or else steps, for a measure that needs one constant temperature."""
    is_timed = all(np.isfinite(run.times).all() for run in runs)
    found = [run.times if is_timed else run.kinetics.steps.astype(float) for run in runs]
    if max(map(len, found)) == 1:
        raise NotMeasurable("A single frame shows no change in time.")
    if not all((np.diff(each) > 0).all() for each in found):
        raise NotMeasurable("The steps of the frames do not rise, so their times are unknown.")
    _check_temperatures(runs, found)
    return found


def _check_temperatures(runs: Sequence[Run], clocks: list[np.ndarray]) -> None:
    means = []
    for run, clock in zip(runs, clocks, strict=True):
        values = run.kinetics.temperature
        if values is None or not np.isfinite(values).any():
            _check_volume(run, clock)
            continue
        # The first frame may be from before a quench.
        is_used = np.isfinite(values) & ((clock > clock[0]) | (len(clock) < 4))
        values, clock = values[is_used], clock[is_used]
        if len(values) > 1 and _changes(values, clock):
            raise NotMeasurable(
                f"The temperature is not constant: it ranges from {values.max():.3g} to "
                f"{values.min():.3g}."
            )
        if len(values):
            means.append((values.mean(), values.std() / np.sqrt(len(values))))
    if means:
        levels, errors = np.transpose(means)
        if np.ptp(levels) > _NOTABLE_CHANGE * levels.mean() + 2 * _SURE * errors.mean():
            raise NotMeasurable(
                f"The runs are at different temperatures, from {levels.min():.3g} to "
                f"{levels.max():.3g}."
            )


def _changes(values: np.ndarray, clock: np.ndarray) -> bool:
    """Whether there is a drift or a jump, beyond the noise of a measured temperature."""
    if np.ptp(values) <= _NOTABLE_CHANGE * values.mean():
        return False
    if len(values) < 4:
        return True
    noise = 1.05 * np.median(np.abs(np.diff(values)))
    drift, error = _drift(values, clock)
    is_drifting = abs(drift) > max(_SURE * error, _NOTABLE_CHANGE * values.mean())
    return bool(is_drifting or values.std() > (1.5 + 6 / np.sqrt(len(values))) * noise)


def _check_volume(run: Run, clock: np.ndarray) -> None:
    """Without a record, cooling shows in a change of volume that the crystal does not explain."""
    volumes, crystal = run.volumes / run.volumes.mean(), run.kinetics.fraction[:, 0]
    if len(clock) >= 6:
        drift, error = _drift(volumes[1:], clock[1:], crystal[1:])
        if abs(drift) > max(_SURE * error, _NOTABLE_SHRINKING):
            raise NotMeasurable(
                "The volume drifts as it does on cooling or heating, and no data.thermo shows "
                "that the temperature is constant."
            )


def _drift(values: np.ndarray, clock: np.ndarray, *others: np.ndarray) -> tuple[float, float]:
    """The linear change from the first frame to the last, beside other causes, and its error."""
    causes = np.column_stack([(clock - clock[0]) / np.ptp(clock), np.ones(len(clock)), *others])
    inverse = np.linalg.pinv(causes)
    residuals = values - causes @ inverse @ values
    noise = np.sqrt(residuals @ residuals / (len(values) - causes.shape[1]))
    return float(inverse[0] @ values), float(noise * np.linalg.norm(inverse[0]))
