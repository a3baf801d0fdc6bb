"""A measured number with its uncertainty, or the reason why the data cannot give it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from polyjax.errors import PolyjaxError

STANDARD = 0.6827
"""The share of cases in which the truth lies within one standard error."""


class NotMeasurable(PolyjaxError):
    """The data are sound, but break an assumption of this measure. The message is one sentence."""


class Estimate(NamedTuple):
    """A value with the range of one standard error around it, unless its source says otherwise.

    >>> print(Estimate.of(12.3456, 0.21))
    12.35 ± 0.21
    """

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float | np.floating, error: float | np.floating) -> "Estimate":
        return cls(float(value), float(value - error), float(value + error))

    @classmethod
    def mean(cls, values: ArrayLike, errors: ArrayLike = 0.0) -> "Estimate":
        """Of independent values, with an error from their scatter and from their own errors.

        The scatter of a few values is itself uncertain, so their own errors count as much as
        that of three more. Where the values scatter by more, the scatter alone counts.
        """
        values, errors = np.broadcast_arrays(np.asarray(values, float), errors)
        count, own = len(values), np.mean(errors**2)
        scatter = values.var(ddof=1) if count > 1 else 0.0
        if scatter > own:
            variance = scatter * student_factor(count - 1) ** 2
        else:
            variance = (3 * own + (count - 1) * scatter) / (count + 2)
        return cls.of(values.mean(), math.sqrt(variance / count))

    def widened(self, error: float) -> "Estimate":
        """With one more source of error, which does not average out."""
        return self.of(self.value, math.hypot(self.error, error))

    def within(self, least: float, most: float) -> "Estimate":
        """With its range cut to the values that are possible."""
        return self._replace(low=float(max(self.low, least)), high=float(min(self.high, most)))

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(*(factor * each for each in self))

    @property
    def error(self) -> float:
        return (self.high - self.low) / 2

    def __str__(self) -> str:
        if not math.isclose(self.high - self.value, self.error, rel_tol=1e-3, abs_tol=1e-300):
            return f"{self.value:.3g} ({self.low:.3g} to {self.high:.3g})"
        size = max(abs(self.value), self.error) or 1.0
        power = 0 if 1e-2 <= size < 1e5 else math.floor(math.log10(size))
        value, error = self.value / 10**power, self.error / 10**power
        decimals = max(1 - math.floor(math.log10(max(error, size / 10**power / 1000))), 0)
        text = f"{round(value, decimals) + 0:.{decimals}f} ± {error:.{decimals}f}"
        return f"({text})e{power}" if power else text


def student_factor(freedom: float) -> float:
    """What widens an error that is estimated with so few degrees of freedom, to cover 68%."""
    return float(stdtrit(freedom, (1 + STANDARD) / 2))
