"""The heat capacity along a ramp of the temperature, as a calorimeter measures it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from polyjax.estimates import Estimate, NotMeasurable

_MOST_BLOCKS, _FEWEST_BLOCKS = 150, 6
_LARGEST_ERROR = 0.2  # of the peak


class HeatCapacity(NamedTuple):
    temperatures: Float[np.ndarray, " points"]
    values: Float[np.ndarray, " points"]
    errors: Float[np.ndarray, " points"]

    @property
    def peak(self) -> tuple[Estimate, Estimate]:
        """Its height and its temperature."""
        top = int(self.values.argmax())
        rise = self.values[top] - np.median(self.values)
        if top in (0, len(self.values) - 1) or rise < 3.5 * self.errors[top]:
            raise NotMeasurable("The heat capacity has no peak that stands out from its noise.")
        as_high = self.temperatures[self.values > self.values[top] - self.errors[top]]
        width = max(np.ptp(as_high), abs(self.temperatures[top + 1] - self.temperatures[top]))
        return (
            Estimate.of(self.values[top], self.errors[top]),
            Estimate.of(self.temperatures[top], width / 2),
        )


def heat_capacity(
    temperatures: Float[np.ndarray, " rows"], enthalpies: Float[np.ndarray, " rows"]
) -> HeatCapacity:
    """dH/dT between the means of blocks of rows, which are as short as the noise allows."""
    if len(temperatures) < 2 * _FEWEST_BLOCKS:
        raise NotMeasurable("The record of the energy is too short.")
    # Second differences are free of the ramp, and their median of the transition.
    noise_T, noise_H = (
        np.median(np.abs(np.diff(each, 2))) / (0.6745 * np.sqrt(6))
        for each in (temperatures, enthalpies)
    )
    size = -(-len(temperatures) // _MOST_BLOCKS)
    while len(temperatures) // size >= _FEWEST_BLOCKS:
        T, H = (
            each[: len(each) // size * size].reshape(-1, size).mean(axis=1)
            for each in (temperatures, enthalpies)
        )
        steps = np.diff(T)
        typical = np.median(steps)
        # Rows from a hold before or after the ramp are left out.
        on_ramp = steps * typical > typical**2 / 2
        if on_ramp.mean() > 0.5 and (steps * typical).min() > -(typical**2) / 2:
            values = np.diff(H)[on_ramp] / steps[on_ramp]
            errors = np.sqrt(2 / size) * np.hypot(noise_H, values * noise_T) / abs(typical)
            if errors[values.argmax()] < _LARGEST_ERROR * values.max():
                return HeatCapacity(((T[1:] + T[:-1]) / 2)[on_ramp], values, errors)
        size = max(size + 1, int(1.2 * size))
    raise NotMeasurable("The record shows no one steady ramp of the temperature.")
