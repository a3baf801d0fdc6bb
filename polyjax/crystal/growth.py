"""How fast the crystal grows: domain by domain, and as a whole by Avrami's law."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.optimize import least_squares

from polyjax.crystal.runs import Run
from polyjax.estimates import Estimate, NotMeasurable

_FEWEST_FRAMES = 4
_LEAST_CHANGE = 1.5  # of a domain's beads over its track; less is a fluctuation
_NOTABLE_DOMAIN = 0.1  # of the beads of the run's largest free domain
_FEWEST_NUCLEI, _FEWEST_RISING = 5, 6

_Series = Float[np.ndarray, " frames"]


class Track(NamedTuple):
    """A domain while it grew, or melted, freely and steadily."""

    run: int
    domain: int
    times: _Series
    radius: _Series
    height: _Series
    across: Estimate
    along: Estimate


def growth_tracks(runs: Sequence[Run], clocks: Sequence[np.ndarray]) -> list[Track]:
    """The slopes of the radius and the height of each domain, until it meets something."""
    tracks, is_any, is_long = [], False, False
    for run, clock in zip(runs, clocks, strict=True):
        free: dict[int, list[tuple[float, ...]]] = defaultdict(list)
        stopped: set[int] = set()
        for time, extents, sizes in zip(clock, run.extents, run.nuclei.sizes, strict=True):
            for name, extent in extents.items():
                if extent is not None and name not in stopped:
                    free[name].append((time, *extent, sizes[name]))
                elif len(free[name]) >= _FEWEST_FRAMES:
                    stopped.add(name)
                else:  # the pieces of a young nucleus touch each other
                    free[name].clear()
        series = {name: np.transpose(each) for name, each in free.items() if each}
        largest = max((each[3].max() for each in series.values()), default=0)
        is_any |= bool(free)
        for name, (times, radius, height, beads) in series.items():
            if len(times) >= _FEWEST_FRAMES and beads.max() >= _NOTABLE_DOMAIN * largest:
                is_long = True
                if (span := _steady_span(times, radius, height, beads)) is not None:
                    kept = times[span], radius[span], height[span]
                    rates = _slope(kept[0], kept[1]), _slope(kept[0], kept[2])
                    tracks.append(Track(run.number, name, *kept, *rates))
    if not is_any:
        raise NotMeasurable("There is no crystalline domain.")
    if not is_long:
        raise NotMeasurable(
            f"No domain is seen in {_FEWEST_FRAMES} frames before it spans the box or meets "
            "another."
        )
    if not tracks:
        raise NotMeasurable("No free domain grows or melts at a steady rate.")
    return tracks


def growth_rates(tracks: Sequence[Track]) -> tuple[Estimate, Estimate]:
    """The means, across and along the chains, of the domains that grow; or of all, if all melt."""
    volumes = [each.radius**2 * each.height for each in tracks]
    chosen = [each for each, v in zip(tracks, volumes, strict=True) if v[-1] > v[0]] or tracks
    across, along = (
        Estimate.mean([rate.value for rate in rates], [rate.error for rate in rates])
        for rates in zip(*((each.across, each.along) for each in chosen), strict=True)
    )
    return across, along


def _steady_span(times: _Series, radius: _Series, height: _Series, beads: _Series) -> slice | None:
    """The frames between the wait before and the standstill after, if a line fits them."""
    if max(beads[0], beads[-1]) < _LEAST_CHANGE * min(beads[0], beads[-1]):
        return None
    progress = (np.cbrt(beads) - np.cbrt(beads[0])) / (np.cbrt(beads[-1]) - np.cbrt(beads[0]))
    stop = int(np.argmax(progress > 0.97)) + 1
    span = slice(int(np.flatnonzero(progress[:stop] < 0.03)[-1]), stop)
    times = times[span]
    if len(times) < _FEWEST_FRAMES:
        return None
    leading = max(radius[span], height[span] / 2, key=lambda each: abs(each[-1] - each[0]))
    whole, middle = _slope(times, leading), len(times) // 2
    early, late = (
        np.polyfit(times[part], leading[part], 1)[0]
        for part in (slice(middle + 1), slice(middle - 1, None))
    )
    is_steady = abs(whole.value) > 2.5 * whole.error and abs(late - early) < 0.6 * abs(whole.value)
    return span if is_steady else None


def _slope(times: _Series, values: _Series) -> Estimate:
    """Growth is a random walk with a drift, whose error is larger than that of a fitted line."""
    slope, offset = np.polyfit(times - times[0], values, 1)
    residuals = values - slope * (times - times[0]) - offset
    line = np.sqrt(residuals @ residuals / (len(times) - 2) / len(times)) / times.std()
    # What successive frames do not undo is the walk's; the rest is noise of measurement.
    steps = np.diff(residuals)
    walk = max(np.mean(steps**2) + 2 * np.mean(steps[1:] * steps[:-1]), 0) * len(steps)
    return Estimate.of(slope, np.hypot(line, np.sqrt(walk) / np.ptp(times)))


class Avrami(NamedTuple):
    """X = X_final (1 - exp(-((t - t0) / tau)^n)), fitted to one run."""

    exponent: Estimate
    half_time: Estimate
    """From the start of the run."""
    log_times: _Series
    """ln(t - t0) of the frames in the rise, with ln(-ln(1 - X / X_final)) as seen and as fitted."""
    seen: _Series
    fitted: _Series


def fit_avrami(times: _Series, crystal: _Series, n_nuclei: int) -> Avrami:
    """`crystal` is the crystalline share, and `n_nuclei` the most that grew at one time."""
    if n_nuclei < _FEWEST_NUCLEI:
        raise NotMeasurable(
            f"Avrami's law describes many nuclei, and at most {n_nuclei} grow here at a time."
        )
    duration, share = np.ptp(times), crystal / crystal.max()
    t = (times - times[0]) / duration
    if share[0] > 0.05:
        raise NotMeasurable("The run begins with crystal already there.")
    if ((share > 0.05) & (share < 0.92)).sum() < _FEWEST_RISING:
        raise NotMeasurable(f"Fewer than {_FEWEST_RISING} frames show the crystal's rise.")

    def law(final: float, start: float, tau: float, exponent: float) -> _Series:
        return -final * np.expm1(-((np.maximum(t - start, 0) / tau) ** exponent))

    latest = t[np.argmax(share > 0.01)]
    guess = [1, latest / 4, t[np.argmax(share > 0.63)], 3]
    bounds = [0.5, 0, 1e-6, 0.2], [5, latest, 10, 10]
    fit = least_squares(lambda x: law(*x) - share, guess, bounds=bounds)
    final, start, tau, exponent = fit.x
    if law(*fit.x)[-1] < 0.9 * final:
        raise NotMeasurable("The crystal still grows at the end, so its final share is unknown.")
    noise = np.sqrt(fit.fun @ fit.fun / (len(t) - 4))
    # Errors persist from frame to frame, so more frames than a few say nothing new.
    covariance = np.linalg.pinv(fit.jac.T @ fit.jac) * noise**2 * max(len(t) / 12, 1)
    error = np.hypot(np.sqrt(covariance[3, 3]), exponent / np.sqrt(2 * n_nuclei))
    if noise > 0.03 or error > exponent / 2:
        raise NotMeasurable("Avrami's law does not fit the crystal's rise.")
    half = (start + tau * np.log(2) ** (1 / exponent)) * duration
    is_shown = (t > start) & (share > 0.01 * final) & (share < 0.97 * final)
    log_times = np.log((t[is_shown] - start) * duration)
    return Avrami(
        Estimate.of(exponent, error),
        Estimate.of(half, half / exponent / np.sqrt(n_nuclei)),
        log_times,
        np.log(-np.log1p(-share[is_shown] / final)),
        exponent * (log_times - np.log(tau * duration)),
    )
