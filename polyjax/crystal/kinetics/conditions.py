"""Whether runs were at one constant temperature, as every rate assumes."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from polyjax.crystal.kinetics.runs import Run
from polyjax.estimates import NotMeasurable
from polyjax.regression import block_means, chance_of_no_trend, fit_series

_NOTABLE_CHANGE = 0.005  # of the temperature
_NOTABLE_SHRINKING = 0.004  # of the volume: what cooling a melt by 1% gives
_NOTABLE_STIFFENING = 0.05  # of the variance of the bonds
_FALSE_DRIFT = 0.005  # the chance of one in any of the runs
_FEWEST_FRAMES, _MOST_BLOCKS = 5, 200
_SURE = 4  # standard errors

_Series = Float[np.ndarray, " frames"]


def clocks(runs: Sequence[Run]) -> list[Float[np.ndarray, " _frames"]]:
    """Each run's times, or else steps, for a measure that needs one constant temperature."""
    is_timed = all(np.isfinite(run.times).all() for run in runs)
    found = [run.times if is_timed else run.kinetics.steps.astype(float) for run in runs]
    if max(map(len, found)) == 1:
        raise NotMeasurable("A single frame shows no change in time.")
    if not all((np.diff(each) > 0).all() for each in found):
        raise NotMeasurable("The steps of the frames do not rise, so their times are unknown.")
    levels = []
    for run, clock in zip(runs, found, strict=True):
        values, doubt = run.kinetics.temperature, _FALSE_DRIFT / len(runs)
        if values is None or not np.isfinite(values).any():
            _check_melt(run, clock, doubt)
        else:
            levels.append(_level(values, clock, doubt))
    if levels:
        means, errors = np.transpose(levels)
        if np.ptp(means) > _NOTABLE_CHANGE * means.mean() + 2 * _SURE * errors.mean():
            raise NotMeasurable(
                f"The runs are at different temperatures, from {means.min():.3g} to "
                f"{means.max():.3g}."
            )
    return found


def _level(temperatures: _Series, clock: _Series, doubt: float) -> tuple[float, float]:
    """The mean and its error, unless there is a drift or a jump beyond the noise."""
    known = np.flatnonzero(np.isfinite(temperatures))
    used = known[1:] if len(known) > 3 else known  # the first frame may be from before a quench
    values = temperatures[used]
    if np.ptp(values) > _NOTABLE_CHANGE * values.mean():
        noise = np.median(np.abs(np.diff(values)))
        if (
            len(values) < 4
            or _drifts(values, clock[used], _NOTABLE_CHANGE, doubt)
            or values.std() > (2.5 + 8 / np.sqrt(len(values))) * noise
        ):
            extremes = sorted([np.nanargmax(temperatures), np.nanargmin(temperatures)])
            raise NotMeasurable(
                "The temperature is not constant: it ranges from {:.3g} to {:.3g}.".format(
                    *temperatures[extremes]
                )
            )
    return values.mean(), values.std() / np.sqrt(len(values))


def _check_melt(run: Run, clock: _Series, doubt: float) -> None:
    """Without a record, the melt is the thermometer: it shrinks, and its bonds vibrate less."""
    crystal = run.kinetics.fraction[:, 0]
    for what, values, least, others in (
        ("volume", run.kinetics.specific_volume, _NOTABLE_SHRINKING, [crystal]),
        ("vibration of the bonds", run.bond_variances, _NOTABLE_STIFFENING, []),
    ):
        used = np.flatnonzero(np.isfinite(values))[1:]
        causes = [each[used] for each in others if np.ptp(each)]
        if len(used) >= _FEWEST_FRAMES and _drifts(
            values[used], clock[used], least, doubt, *causes
        ):
            raise NotMeasurable(
                f"The {what} drifts as it does on cooling or heating, and no data.thermo shows "
                "that the temperature is constant."
            )


def _drifts(values: _Series, clock: _Series, least: float, doubt: float, *others: _Series) -> bool:
    """Whether the values change steadily by that share of their mean, beside other causes.

    A trend is sure if correlated noise cannot make it or, in a short series, if it is most of
    what there is: a few frames cannot tell the two apart, and a wrong rate is worse than none.
    """
    if np.ptp(values) <= least * values.mean():
        return False
    columns = (clock - clock[0]) / np.ptp(clock), np.ones(len(clock)), *others
    design = np.column_stack([block_means(each, _MOST_BLOCKS) for each in columns])
    changes = block_means(values / values.mean() - 1, _MOST_BLOCKS)
    fit = fit_series(design, changes)
    drift, error = fit.coefficients[0, 0], np.sqrt(fit.covariance[0, 0, 0])
    scatter = np.std(changes - design @ fit.coefficients[0])
    is_plain = abs(drift) > _SURE * error and abs(drift) > _SURE * scatter
    return bool(abs(drift) > least and (is_plain or chance_of_no_trend(fit) < doubt / 2))
