"""The heat capacity along a ramp of the temperature, as a calorimeter measures it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from polyjax.crystal.calorimetry.peak import Peak, fit_peak
from polyjax.crystal.calorimetry.ramps import FEWEST_ROWS, Ramp
from polyjax.estimates import Estimate, NotMeasurable
from polyjax.io.formats.thermo_records import Rows
from polyjax.regression import SLOPE, fit_line, fit_series

CP, CV, ENERGY = "Cp", "Cv", "dE/dT"

_MOST_BLOCKS, _POINTS = 256, 4
_MOST_WINDOWS, _WINDOW_ERROR = 48, 0.12  # of the highest value


@dataclass(frozen=True, eq=False)
class HeatCapacity:
    """The slope of the enthalpy, or of the energy, against the temperature.

    The arrays are means of consecutive rows, scaled so that the ramp goes from 0 to 1 in each.
    """

    temperatures: Float[np.ndarray, "blocks points"]
    """Of the smooth ramp, at a few points of each block."""
    measured: Float[np.ndarray, " blocks"]
    heats: Float[np.ndarray, " blocks"]
    lowest: float
    span: float
    """The temperature at 0, and from there to 1."""
    temperature_error: float
    rate_error: float
    scale: float
    """The heat capacity that a slope of 1 stands for."""
    kind: str
    """`ENERGY` if the volume changes and the work of the pressure is unknown."""
    unit: str

    @classmethod
    def along(cls, ramp: Ramp, is_box_fixed: bool, pressure: float | None) -> "HeatCapacity":
        """`is_box_fixed` is what the frames show, and counts where the record does not say."""
        heats, kind = _heats(ramp.rows, is_box_fixed, pressure)
        known = np.flatnonzero(np.isfinite(heats))
        size = -(-len(known) // _MOST_BLOCKS)
        blocks = known[: len(known) // size * size].reshape(-1, size)
        smooth, heats = ramp.temperatures[blocks], heats[blocks].mean(axis=1)
        lowest, span, rise = float(smooth.min()), float(np.ptp(smooth)), float(np.ptp(heats)) or 1.0
        points = smooth.reshape(len(blocks), math.gcd(size, _POINTS), -1).mean(axis=2)
        return cls(
            (points - lowest) / span,
            (ramp.rows["T"][blocks].mean(axis=1) - lowest) / span,
            (heats - heats.mean()) / rise,
            lowest,
            span,
            ramp.error,
            ramp.rate_error,
            rise / span,
            kind,
            ramp.rows["unit"][-1],
        )

    @property
    def mean(self) -> Estimate:
        slope = fit_line(self.temperatures.mean(axis=1), self.heats).estimate(SLOPE)
        return slope.scaled(self.scale)

    @property
    def peak_temperature(self) -> Estimate:
        place = self._peak.place.scaled(self.span)
        return Estimate.of(self.lowest + place.value, place.error).widened(self.temperature_error)

    @property
    def peak_height(self) -> Estimate:
        if self._peak.height is None:
            raise NotMeasurable("The peak is too sharp for these rows to show its top.")
        if self.kind == ENERGY:
            raise NotMeasurable(
                "The record has no enthalpy, and the volume may change. For a table with the "
                "columns of polyjax's thermo.csv, give pressure=."
            )
        height = self._peak.height.scaled(self.scale)
        return height.widened(self.rate_error * height.value)

    @cached_property
    def curve(self) -> Float[np.ndarray, "3 windows"]:
        """Temperatures, slopes and their errors, in windows as narrow as the noise allows."""
        count = min(_MOST_WINDOWS, len(self.heats) // 4)
        while True:
            starts = np.arange(count) / count
            rises = (self.temperatures[..., None] - starts).clip(0, 1 / count).mean(axis=1)
            fit = fit_series(np.column_stack([rises, np.ones(len(rises))]), self.heats)
            best = fit.log_evidence.argmax()
            slopes, errors = fit.coefficients[best, :-1], np.diag(fit.covariance[best])[:-1] ** 0.5
            if np.median(errors) < _WINDOW_ERROR * np.quantile(slopes, 0.9) or count <= 2:
                centres = self.lowest + (starts + 0.5 / count) * self.span
                return np.array([centres, slopes * self.scale, errors * self.scale])
            count = 2 * count // 3

    def table(self) -> dict[str, np.ndarray]:
        """The columns of heat_capacity.csv."""
        columns = dict(zip(("T", "value", "error"), self.curve, strict=True))
        count = len(columns["T"])
        return columns | {"kind": np.full(count, self.kind), "unit": np.full(count, self.unit)}

    @cached_property
    def _peak(self) -> Peak:
        return fit_peak(self.temperatures, self.heats, self.measured)


def _heats(rows: Rows, is_box_fixed: bool, pressure: float | None) -> tuple[np.ndarray, str]:
    """The energy at constant volume, and otherwise the enthalpy as far as it can be had."""

    def has(*names: str) -> bool:
        known = int(np.isfinite(sum(rows[name] for name in names)).sum())
        return known >= max(FEWEST_ROWS, len(rows) / 2)

    energy, size = rows["energy"], rows["size"]
    is_known = has("size") or has("has_barostat")
    is_fixed = has("size") and np.nanmin(size) == np.nanmax(size)
    is_fixed |= (rows["has_barostat"] == 0).all()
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
