"""Finding a ramp of the temperature in a record, among holds, quenches and other ramps."""

from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import logsumexp

from polyjax.estimates import NotMeasurable
from polyjax.io.formats.thermo_records import Rows
from polyjax.regression import block_means, chance_of_no_trend, fit_line, fit_series

FEWEST_ROWS = 16

_BLOCKS, _MOST_CORNERS = 128, 7
_STRAIGHT = 0.005  # of the range: a ramp that bends by less needs no corner
_GAIN_PER_CORNER = 0.25  # in the logarithm of the squared misfit
_EVIDENCE_PER_CORNER = 5  # in the logarithm of the likelihood
_LIKE_RATES = 4  # pieces of one ramp differ in their rate by less than this factor
_ABOVE_NOISE = 5  # times the scatter of the blocks; a noisier ramp needs a test of its trend
_FALSE_RAMP, _LEAST_CHANGE = 1e-3, 1e-3

_Blocks = Float[np.ndarray, " blocks"]


class Ramp(NamedTuple):
    rows: Rows
    temperatures: Float[np.ndarray, " rows"]
    """On straight pieces, as the thermostat set them. To divide by measured ones would bias."""
    error: float
    """Of those."""
    rate_error: float
    """As a share of the rate."""


def find_ramp(stages: list[Rows], first: float, last: float) -> Ramp:
    """The widest among those that overlap the span of the clock or, if none does, among all."""
    ramps = []
    for stage in stages:
        for rows in np.split(stage, np.flatnonzero(stage["is_jump"] | np.isnan(stage["T"]))):
            if len(rows := rows[np.isfinite(rows["T"])]) >= FEWEST_ROWS:
                ramps += _ramps(rows)
    if not ramps:
        raise NotMeasurable(
            f"The record has no steady ramp of the temperature over {FEWEST_ROWS} rows or more."
        )

    def rank(ramp: Ramp) -> tuple[bool, float]:
        clock = ramp.rows["clock"]
        return bool(clock[0] < last and clock[-1] > first), float(np.ptp(ramp.temperatures))

    return max(ramps, key=rank)


def _ramps(rows: Rows) -> list[Ramp]:
    clock, values = (block_means(rows[name], _BLOCKS) for name in ("clock", "T"))
    corners = _corners(clock, values)
    levels, misfit = _fit_pieces(clock, values, corners)
    noise, rates = np.sqrt(misfit), np.diff(levels) / np.diff(clock[corners])
    runs: list[list[int]] = []
    for piece, rate in enumerate(rates):
        if piece and 1 / _LIKE_RATES < rate / (rates[piece - 1] or np.inf) < _LIKE_RATES:
            runs[-1].append(piece + 1)
        else:
            runs.append([piece, piece + 1])
    ramps, ends = [], np.concatenate([[-np.inf], clock[corners[1:-1]], [np.inf]])
    for run in runs:
        own = rows[(rows["clock"] > ends[run[0]]) & (rows["clock"] < ends[run[-1]])]
        change, blocks = (
            abs(levels[run[-1]] - levels[run[0]]),
            slice(corners[run[0]], corners[run[-1]] + 1),
        )
        if len(own) < FEWEST_ROWS or change < _LEAST_CHANGE * values.mean():
            continue
        if change > _ABOVE_NOISE * noise or _has_trend(clock[blocks], values[blocks]):
            piece = np.searchsorted(ends, own["clock"]) - 1
            smooth = levels[piece] + rates[piece] * (own["clock"] - clock[corners][piece])
            scatter = fit_line(smooth, own["T"] - smooth, _BLOCKS)
            rate_error, error = (scatter.estimate(each).error for each in np.eye(2))
            ramps.append(Ramp(own, smooth, error, rate_error))
    return ramps


def _has_trend(clock: _Blocks, values: _Blocks) -> bool:
    return len(clock) >= FEWEST_ROWS and chance_of_no_trend(fit_line(clock, values)) < _FALSE_RAMP


def _corners(clock: _Blocks, values: _Blocks) -> list[int]:
    """The blocks between which the temperature is a straight line, the first and last included."""
    corners = [0, len(clock) - 1]
    floor, tried, scores = (_STRAIGHT * np.ptp(values)) ** 2 + 1e-300, [], []
    for count in range(min(_MOST_CORNERS, len(clock) // 4) + 1):
        if count:
            corners = _with_best_corner(clock, values, corners)
            for moved in 2 * list(range(1, len(corners) - 1)):
                corners = _with_best_corner(clock, values, corners[:moved] + corners[moved + 1 :])
        misfit = _fit_pieces(clock, values, corners)[1]
        tried.append(corners)
        scores.append(np.log(misfit + floor) + _GAIN_PER_CORNER * count)
        if misfit < _GAIN_PER_CORNER * floor:
            break
    # Slow noise would gain as much, so the corners must also beat that explanation.
    return max(tried[: np.argmin(scores) + 1], key=partial(_evidence, clock, values))


def _evidence(clock: _Blocks, values: _Blocks, corners: list[int]) -> float:
    bends = np.abs(clock[:, None] - clock[corners[:-1]]) / np.ptp(clock)
    design = np.column_stack([np.ones(len(clock)), bends])
    fit = fit_series(design, values - values.mean(), shared=2)
    return float(logsumexp(fit.log_evidence)) - _EVIDENCE_PER_CORNER * len(corners)


def _with_best_corner(clock: _Blocks, values: _Blocks, corners: list[int]) -> list[int]:
    basis = np.linalg.qr(_tents(clock, corners)).Q
    bends = np.abs(clock[:, None] - clock) / np.ptp(clock)
    bends -= basis @ (basis.T @ bends)
    gains = ((values - values.mean()) @ bends) ** 2 / ((bends**2).sum(axis=0) + 1e-12)
    gains[corners] = -1
    return sorted([*corners, int(gains.argmax())])


def _fit_pieces(clock: _Blocks, values: _Blocks, corners: list[int]) -> tuple[np.ndarray, float]:
    """The temperature at each corner, and the mean squared misfit."""
    levels = np.linalg.lstsq(tents := _tents(clock, corners), values)[0]
    return levels, float(np.mean((tents @ levels - values) ** 2))


def _tents(clock: _Blocks, corners: list[int]) -> Float[np.ndarray, "blocks corners"]:
    return np.column_stack([np.interp(clock, clock[corners], one) for one in np.eye(len(corners))])
