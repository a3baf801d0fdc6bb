"""A measured number with its uncertainty, or the reason why the data cannot give it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polyjax.errors import PolyjaxError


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
        """The error is from the scatter of the values, or from their own errors if that is more."""
        values, errors = np.broadcast_arrays(np.asarray(values, float), errors)
        scatter = values.std(ddof=1) if len(values) > 1 else 0.0
        own = np.sqrt(np.mean(errors**2))
        return cls.of(values.mean(), max(scatter, own) / math.sqrt(len(values)))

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
