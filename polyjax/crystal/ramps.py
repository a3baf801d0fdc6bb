"""Finding a ramp of the temperature in a record, among holds, quenches and other ramps."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from polyjax.estimates import NotMeasurable
from polyjax.io.thermo_rows import Rows
from polyjax.regression import block_means

FEWEST_ROWS = 16

_BLOCKS, _MOST_CORNERS = 128, 7
_STRAIGHT = 0.005  # of the range: a ramp that bends by less needs no corner
_GAIN_PER_CORNER = 0.25  # in the logarithm of the squared misfit
_LIKE_RATES = 4  # pieces of one ramp differ in their rate by less than this factor
_ABOVE_NOISE = 5  # times the scatter of the blocks

_Blocks = Float[np.ndarray, " blocks"]


class Ramp(NamedTuple):
    rows: Rows
    temperatures: Float[np.ndarray, " rows"]
    """On straight pieces, as the thermostat set them. To divide by measured ones would bias."""
    error: float
    """Of those."""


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
        change = abs(levels[run[-1]] - levels[run[0]])
        if len(own) >= FEWEST_ROWS and change > _ABOVE_NOISE * noise + 1e-6 * values.mean():
            piece = np.searchsorted(ends, own["clock"]) - 1
            smooth = levels[piece] + rates[piece] * (own["clock"] - clock[corners][piece])
            ramps.append(Ramp(own, smooth, float(noise / np.sqrt(len(clock) / 2))))
    return ramps


def _corners(clock: _Blocks, values: _Blocks) -> list[int]:
    """The blocks between which the temperature is a straight line, the first and last included."""
    corners = [0, len(clock) - 1]
    floor, scored = (_STRAIGHT * np.ptp(values)) ** 2 + 1e-300, []
    for count in range(min(_MOST_CORNERS, len(clock) // 4) + 1):
        if count:
            corners = _with_best_corner(clock, values, corners)
            for moved in 2 * list(range(1, len(corners) - 1)):
                corners = _with_best_corner(clock, values, corners[:moved] + corners[moved + 1 :])
        misfit = _fit_pieces(clock, values, corners)[1]
        scored.append(
            (np.log(misfit + floor) + max(_GAIN_PER_CORNER, 10 / len(clock)) * count, corners)
        )
        if misfit < _GAIN_PER_CORNER * floor:
            break
    return min(scored)[1]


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
