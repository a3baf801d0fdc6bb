"""The heat capacity along a ramp of the temperature, as a calorimeter measures it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from polyjax.crystal.peak import Peak, fit_peak
from polyjax.crystal.ramps import FEWEST_ROWS, Ramp
from polyjax.estimates import Estimate, NotMeasurable
from polyjax.io.thermo_rows import Rows
from polyjax.regression import SLOPE, block_means, fit_line, fit_series

CP, CV, ENERGY = "Cp", "Cv", "dE/dT"

_MOST_BLOCKS, _POINTS = 256, 4
_MOST_WINDOWS, _WINDOW_ERROR = 48, 0.12  # of the highest value


@dataclass(frozen=True, eq=False)
class HeatCapacity:
    """The slope of the enthalpy, or of the energy, against the temperature."""

    temperatures: Float[np.ndarray, " rows"]
    heats: Float[np.ndarray, " rows"]
    kind: str = CP
    """`ENERGY` if the volume changes and the work of the pressure is unknown."""
    unit: str = ""
    temperature_error: float = 0.0

    @classmethod
    def along(cls, ramp: Ramp, is_box_fixed: bool, pressure: float | None) -> "HeatCapacity":
        """`is_box_fixed` is what the frames show, and counts where the record does not say."""
        heats, kind = _heats(ramp.rows, is_box_fixed, pressure)
        known = np.isfinite(heats)
        return cls(ramp.temperatures[known], heats[known], kind, ramp.rows["unit"][-1], ramp.error)

    @property
    def mean(self) -> Estimate:
        temperatures, heats = self._blocks
        slope = fit_line(temperatures.mean(axis=1), heats).estimate(SLOPE)
        return slope.scaled(self._scale)

    @property
    def peak_temperature(self) -> Estimate:
        place = self._peak.place.scaled(float(np.ptp(self.temperatures)))
        return Estimate.of(self.temperatures.min() + place.value, place.error).widened(
            self.temperature_error
        )

    @property
    def peak_height(self) -> Estimate:
        if self._peak.height is None:
            raise NotMeasurable(
                "The peak is too sharp for the rows and their noise to show its top."
            )
        if self.kind == ENERGY:
            raise NotMeasurable(
                "The volume changes, and the record has no enthalpy; if it has the volume, give "
                "pressure=."
            )
        return self._peak.height.scaled(self._scale)

    @cached_property
    def curve(self) -> Float[np.ndarray, "3 windows"]:
        """Temperatures, slopes and their errors, in windows as narrow as the noise allows."""
        temperatures, heats = self._blocks
        count = min(_MOST_WINDOWS, len(heats) // 4)
        while True:
            edges = np.linspace(0, 1, count + 1)
            rises = (temperatures[..., None] - edges[:-1]).clip(0, 1 / count).mean(axis=1)
            fit = fit_series(np.column_stack([rises, np.ones(len(heats))]), heats)
            best = fit.log_evidence.argmax()
            slopes, errors = fit.coefficients[best, :-1], np.diag(fit.covariance[best])[:-1] ** 0.5
            if np.median(errors) < _WINDOW_ERROR * np.quantile(slopes, 0.9) or count <= 2:
                centres = self.temperatures.min() + (edges[1:] - 0.5 / count) * np.ptp(
                    self.temperatures
                )
                return np.array([centres, slopes * self._scale, errors * self._scale])
            count = 2 * count // 3

    def table(self) -> dict[str, np.ndarray]:
        """The columns of heat_capacity.csv."""
        columns = dict(zip(("T", "value", "error"), self.curve, strict=True))
        count = len(columns["T"])
        return columns | {"kind": np.full(count, self.kind), "unit": np.full(count, self.unit)}

    @cached_property
    def _peak(self) -> Peak:
        return fit_peak(*self._blocks)

    @property
    def _scale(self) -> float:
        return float((np.ptp(self.heats) or 1) / np.ptp(self.temperatures))

    @cached_property
    def _blocks(self) -> tuple[Float[np.ndarray, "blocks points"], Float[np.ndarray, " blocks"]]:
        """Means of consecutive rows, with both quantities scaled to a range of 1."""
        size = -(-len(self.heats) // _MOST_BLOCKS)
        rows = np.arange(len(self.heats) // size * size).reshape(-1, size)
        scaled = (self.temperatures - self.temperatures.min()) / np.ptp(self.temperatures)
        points = np.array([block_means(each, math.gcd(size, _POINTS)) for each in scaled[rows]])
        return points, (self.heats - self.heats.mean())[rows].mean(axis=1) / (
            np.ptp(self.heats) or 1
        )


def _heats(rows: Rows, is_box_fixed: bool, pressure: float | None) -> tuple[np.ndarray, str]:
    """The energy at constant volume, and otherwise the enthalpy as far as it can be had."""

    def has(*names: str) -> bool:
        known = int(np.isfinite(sum(rows[name] for name in names)).sum())
        return known >= max(FEWEST_ROWS, len(rows) / 2)

    energy, size = rows["energy"], rows["size"]
    is_known = has("size") or has("has_barostat")
    is_fixed = (has("size") and np.nanmin(size) == np.nanmax(size)) or (
        rows["has_barostat"] == 0
    ).all()
    if has("energy") and (is_fixed if is_known else is_box_fixed):
        return energy, CV
    if is_fixed and has("enthalpy", "pressure", "volume"):
        return rows["enthalpy"] - rows["pressure"] * rows["volume"], CV
    if is_fixed and has("enthalpy"):
        raise NotMeasurable(
            "At constant volume the enthalpy gives no heat capacity: print the total energy."
        )
    # A momentary pressure is mostly noise, so its mean is used where the columns allow.
    if has("energy", "volume") and pressure is not None:
        return energy + pressure * rows["volume"], CP
    if has("energy", "enthalpy", "size"):
        return energy + np.nanmean((rows["enthalpy"] - energy) / size) * size, CP
    if has("enthalpy"):
        return rows["enthalpy"], CP
    if has("energy", "volume", "pressure"):
        return energy + np.nanmean(rows["pressure"]) * rows["volume"], CP
    if has("energy"):
        return energy, ENERGY
    raise NotMeasurable("The record has no column with the total energy or the enthalpy.")
