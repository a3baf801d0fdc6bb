"""Avrami's law for the rise of the crystalline share, where many nuclei grow into each other."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.optimize import least_squares

from polyjax.crystal.kinetics.runs import Run
from polyjax.estimates import Estimate, NotMeasurable

_FEWEST_NUCLEI, _FEWEST_RISING = 5, 6
_NOTABLE_NUCLEUS = 0.05  # of the beads of the frame's largest

_Series = Float[np.ndarray, " frames"]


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

    latest = t[max(np.argmax(share > 0.01), 1)]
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


def count_nuclei(run: Run) -> int:
    """The most domains that grow at one time, without the specks that flicker around them."""
    most = 0
    for count, sizes, later in zip(
        run.nuclei.counts, run.nuclei.sizes, run.nuclei.sizes[1:], strict=False
    ):
        least = _NOTABLE_NUCLEUS * max(sizes.values(), default=0)
        growing = sum(least < size < later.get(name, 0) for name, size in sizes.items())
        most = max(most, round(growing * count / max(len(sizes), 1)))
    return most
