"""Linear fits to a series in time, whose noise is correlated for an unknown length of time.

The noise is taken to be partly independent, and partly to decay exponentially. Each mixture and
decay time counts by how well it explains the residuals, so a short series gets a wide interval.
A cosine transform makes all these noises independent from term to term.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.fft import dct
from scipy.optimize import brentq
from scipy.special import softmax, stdtr

from polyjax.estimates import STANDARD, Estimate

_SLOW_SHARES = 0.3, 0.6, 0.85, 0.97, 0.997, 1.0
_DECAY_TIMES = 6


class SeriesFit(NamedTuple):
    """A fit for each kind of noise."""

    coefficients: Float[np.ndarray, "*designs noises columns"]
    covariance: Float[np.ndarray, "*designs noises columns columns"]
    log_evidence: Float[np.ndarray, "*designs noises"]
    freedom: int

    def estimate(self, combination: Float[np.ndarray, " columns"]) -> Estimate:
        """A weighted sum of the coefficients, with the range that holds it in 68% of cases."""
        means, errors = self._terms(combination)
        ends = (means - 99 * errors).min(), (means + 99 * errors).max()
        low, value, high = (
            brentq(lambda x, share=share: self._below(x, means, errors) - share, *ends, xtol=1e-300)
            for share in ((1 - STANDARD) / 2, 0.5, (1 + STANDARD) / 2)
        )
        return Estimate.of(value, (high - low) / 2)

    def chance_below(self, combination: Float[np.ndarray, " columns"], limit: float = 0) -> float:
        """That the true value of such a sum is less than the limit."""
        return self._below(limit, *self._terms(combination))

    def _terms(self, combination: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, variances = self.coefficients @ combination, self.covariance @ combination
        return means, np.sqrt(np.abs(variances @ combination)) + 1e-12 * np.abs(means) + 1e-150

    def _below(self, limit: float, means: np.ndarray, errors: np.ndarray) -> float:
        return float(softmax(self.log_evidence) @ stdtr(self.freedom, (limit - means) / errors))


def fit_series(
    design: Float[np.ndarray, "*designs rows columns"],
    values: Float[np.ndarray, " rows"],
    priors: Float[np.ndarray, " columns"] | None = None,
    shared: int | None = None,
) -> SeriesFit:
    """Generalised least squares, for one design or for a stack of rival ones.

    Args:
        design: What the values are made of, with fewer columns than rows.
        values: At about even intervals.
        priors: How far from 0 each coefficient may be expected; infinite where nothing is known.
        shared: How many leading columns all rivals have, if their evidence is to be compared.
    """
    weights, (rows, columns) = noise_weights(len(values)), design.shape[-2:]
    both = np.concatenate([design, np.broadcast_to(values[:, None], design[..., :1].shape)], -1)
    terms = dct(both, axis=-2, norm="ortho")
    products = terms[..., None] * terms[..., None, :]
    sums = weights @ products.reshape(*terms.shape[:-1], -1)
    sums = sums.reshape(*sums.shape[:-1], columns + 1, columns + 1)
    normal, right, total = sums[..., :-1, :-1], sums[..., :-1, -1], sums[..., -1, -1]
    normal = normal + np.eye(columns) * (1e-12 * normal + 1e-300)  # for columns that coincide

    def solve(normal: np.ndarray) -> tuple[np.ndarray, ...]:
        inverse = np.linalg.inv(normal)
        coefficients = (inverse @ right[..., None])[..., 0]
        misfit = np.maximum(total - (coefficients * right).sum(axis=-1), 1e-14 * total + 1e-300)
        return inverse, coefficients, misfit / (rows - columns)

    inverse, coefficients, variance = solve(normal)
    if priors is not None:
        normal = normal + variance[..., None, None] * np.diag(priors**-2.0)
        inverse, coefficients, variance = solve(normal)
    spanned = np.linalg.slogdet(normal[..., :shared, :shared]).logabsdet
    evidence = (
        np.log(weights).sum(axis=1) - spanned - (rows - (shared or columns)) * np.log(variance)
    )
    return SeriesFit(
        coefficients, inverse * variance[..., None, None], evidence / 2, rows - columns
    )


def fit_line(
    times: Float[np.ndarray, " rows"], values: Float[np.ndarray, " rows"], blocks: int | None = None
) -> SeriesFit:
    """The coefficients are the slope, and the excess of the line's middle over the mean.

    A series of more rows than `blocks` is fitted by the means of so many.
    """
    if blocks is not None:
        times, values = block_means(times, blocks), block_means(values, blocks)
    design = np.column_stack([times - times.mean(), np.ones(len(times))])
    return fit_series(design, values - values.mean())


SLOPE = np.array([1.0, 0.0])
"""The combination that picks it from `fit_line`."""


def chance_of_no_trend(fit: SeriesFit) -> float:
    """That the first coefficient has the other sign than it seems to have."""
    below = fit.chance_below(np.eye(fit.coefficients.shape[-1])[0])
    return min(below, 1 - below)


def block_means(values: Float[np.ndarray, " rows"], most: int) -> Float[np.ndarray, " blocks"]:
    """Of consecutive rows. A long series loses nothing of its trend by this, and fits sooner."""
    starts = np.linspace(0, len(values), min(most, len(values)), endpoint=False).astype(int)
    return np.add.reduceat(values, starts) / np.diff(starts, append=len(values))


@cache
def noise_weights(rows: int) -> Float[np.ndarray, "noises rows"]:
    """For each kind of noise, the inverse variance of each term of the cosine transform."""
    memory = np.exp(-1 / np.geomspace(0.5, 2 * rows, _DECAY_TIMES))[:, None]
    waves = np.cos(np.pi * np.arange(rows) / rows)
    slow = (1 - memory**2) / (1 + memory**2 - 2 * memory * waves)
    return 1 / np.vstack([np.ones(rows), *(1 - share + share * slow for share in _SLOW_SHARES)])
