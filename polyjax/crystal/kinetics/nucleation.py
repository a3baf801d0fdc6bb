"""The nucleation rate, from the mean time at which the largest nucleus first reaches each size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from scipy.special import erf, gammaincinv, ndtri, stdtrit

from polyjax.arguments import checked
from polyjax.errors import PolyjaxError
from polyjax.estimates import Estimate, NotMeasurable

FEWEST_RUNS = 3
COVERAGE = 0.95

_LEVELS, _RESAMPLES = 120, 200
_FITTED_SIZES = 2.5  # times the end of the rise; further on, growth is far from linear in size
_FEWEST_FRAMES = 3  # in a mean waiting time
_BRIEF = 0.3  # of the waiting time: behind a barrier, a nucleus doubles far sooner than it forms


@dataclass(frozen=True, eq=False)
class FirstPassage:
    """What `first_passage` finds.

    Attributes:
        rate: Nuclei per unit of volume and of time, J = 1 / (`waiting_time` V).
        critical_size: In the unit of the sizes. NaN if the frames do not resolve it.
        zeldovich: The Zeldovich factor Z, per unit of size; NaN likewise.
        waiting_time: The mean time until a run has a nucleus that lasts.
        intervals: The 95% interval of each of those four, by its name.
        nucleated: How many runs did. The others count for as long as they ran.
        sizes: The curve that was fitted, of shape (levels,), with `mean_times` and `fitted`.
    """

    rate: float
    critical_size: float
    zeldovich: float
    waiting_time: float
    intervals: dict[str, tuple[float, float]]
    nucleated: int
    sizes: Float[np.ndarray, " levels"]
    mean_times: Float[np.ndarray, " levels"]
    fitted: Float[np.ndarray, " levels"]

    def estimate(self, name: str) -> Estimate:
        return Estimate(getattr(self, name), *self.intervals[name])


class _Crossings(NamedTuple):
    """The first frame of each run at or above each level, or its last if it has none."""

    times: Float[np.ndarray, "runs levels"]
    sizes: Float[np.ndarray, "runs levels"]
    levels: Float[np.ndarray, " levels"]

    @property
    def reached(self) -> np.ndarray:
        return self.sizes >= self.levels


@checked
def first_passage(
    times: Sequence[ArrayLike] | np.ndarray,
    largest_sizes: Sequence[ArrayLike] | np.ndarray,
    volume: float,
    seed: int = 0,
) -> FirstPassage:
    """The nucleation rate, critical size and Zeldovich factor of runs at one constant temperature.

    The mean first-passage time is fitted by tau(n) = tau_J/2 [1 + erf(Z sqrt(pi) (n - n*))]
    (Wedekind, Strey and Reguera, 2007), plus a straight line after the rise for the time that
    growth takes. Runs that end early count for the time that they waited. Intervals come from
    resampling the runs.

    Args:
        times: For each run, rising times of shape (frames,). A run's clock starts at its first.
        largest_sizes: For each run, the size of its largest nucleus at those times.
        volume: Of one run's box.
        seed: Of the resampling.

    Returns:
        The numbers with their intervals, and the curve. Where the runs cannot give a rate, a
        `PolyjaxError` says why.

    >>> waits = -1000 * np.log(np.linspace(0.005, 0.995, 100))  # exponential, with a mean of 1000
    >>> times = np.arange(0, 2000, 5.0)
    >>> sizes = [np.where(times < wait, 0, 50 + 4 * (times - wait)) for wait in waits]
    >>> passage = first_passage([times] * 100, sizes, volume=10.0)
    >>> low, high = passage.intervals["rate"]
    >>> low < 1e-4 < high
    True
    """
    runs = _checked(times, largest_sizes, volume)
    top = np.sort([sizes.max() for _, sizes in runs])[-FEWEST_RUNS]
    least = min(sizes[sizes > 0].min(initial=np.inf) for _, sizes in runs)
    if top <= least:
        raise NotMeasurable(f"Fewer than {FEWEST_RUNS} runs form a nucleus that grows.")

    # The rise ends about where the curve is highest for its size.
    everyone = np.ones((1, len(runs)))
    sizes, (taus,) = _curve(_crossings(runs, np.geomspace(least, top, _LEVELS)), everyone)
    knee = sizes[np.argmax(taus / (sizes + 0.02 * np.median(sizes)))]
    highest = min(max(_FITTED_SIZES * knee, _third_frame(runs, knee)), top)
    crossings = _crossings(runs, np.linspace(least, highest, _LEVELS))
    sizes, (taus,) = _curve(crossings, everyone)
    guess = np.array(
        [np.interp(knee, sizes, taus), 0.8 * knee, 0.3 * knee, _growth_slope(crossings)]
    )
    # Nuclei that are first seen large, or that jump across the rise, show only the waiting time.
    halfway = np.argmax(taus > guess[0] / 2)
    is_resolved = bool(
        taus[0] < 0.4 * guess[0] and sizes[halfway] < 1.8 * crossings.levels[halfway]
    )
    if not is_resolved:  # the highest levels may then all be passed in one frame
        guess[-1] = np.nan_to_num(_doubling_time(runs, knee), posinf=0) / knee
    best = _fit(sizes, taus, guess, is_resolved)
    nucleated = _check_nucleation(runs, crossings, sizes, best)

    counts = np.random.default_rng(seed).multinomial(
        len(runs), everyone[0] / len(runs), size=_RESAMPLES
    )
    counts = counts[counts @ crossings.reached[:, -1] > 0].astype(float)
    refits = np.array(
        [_fit(sizes, each, best, is_resolved) for each in _curve(crossings, counts)[1]]
    )
    tails = (1 - COVERAGE) / 2, (1 + COVERAGE) / 2
    found, bounds = (_named(each, volume, is_resolved) for each in (best[None], refits))
    intervals = {name: tuple(np.quantile(each, tails).tolist()) for name, each in bounds.items()}
    # A few runs scatter less than all would, and the frames blur the rise by their overshoot.
    widening = (
        stdtrit(nucleated - 1, tails[1]) / ndtri(tails[1]) * np.sqrt(nucleated / (nucleated - 1))
    )
    overshoot = np.log(sizes[halfway] / crossings.levels[halfway])
    for name in ("critical_size", "zeldovich"):
        logs = np.log(np.array(intervals[name]) / found[name])
        spread = np.hypot(widening * np.abs(logs).mean(), overshoot / 2)
        intervals[name] = tuple((found[name] * np.exp([-spread, spread])).tolist())
    # Resampling a few runs cannot show how rare a long wait is; counting statistics can.
    by_count = best[0] * nucleated / gammaincinv(nucleated, tails)
    waits = min(*intervals["waiting_time"], *by_count), max(*intervals["waiting_time"], *by_count)
    # A nucleus may have formed up to a frame before it was seen.
    waits = waits[0] * (1 - _frame_interval(runs) / best[0]), waits[1]
    intervals["waiting_time"] = float(waits[0]), float(waits[1])
    intervals["rate"] = float(1 / (waits[1] * volume)), float(1 / (waits[0] * volume))
    return FirstPassage(
        **{name: value.item() for name, value in found.items()},
        intervals=intervals,
        nucleated=nucleated,
        sizes=sizes,
        mean_times=taus,
        fitted=_model(sizes, *best) if is_resolved else best[0] + best[3] * (sizes - sizes[0]),
    )


def _checked(
    times: Sequence[ArrayLike] | np.ndarray, sizes: Sequence[ArrayLike] | np.ndarray, volume: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    remedy = "Give, for each run, an array of rising times and an array of as many sizes."
    if not 0 < volume < np.inf:
        raise PolyjaxError(f"The volume is {volume}.", "Give that of one run's box.")
    if len(times) != len(sizes):
        raise PolyjaxError(f"There are times of {len(times)} runs, sizes of {len(sizes)}.", remedy)
    runs = [(np.asarray(t, float), np.asarray(n, float)) for t, n in zip(times, sizes, strict=True)]
    for number, (t, n) in enumerate(runs):
        if t.ndim != 1 or t.shape != n.shape or len(t) == 0:
            raise PolyjaxError(f"Run {number} has the shapes {t.shape} and {n.shape}.", remedy)
        if not (np.isfinite(t + n).all() and (np.diff(t) >= 0).all() and (n >= 0).all()):
            raise PolyjaxError(f"Run {number} has a falling time, or an invalid size.", remedy)
    if len(runs) < FEWEST_RUNS:
        raise NotMeasurable(
            f"A mean waiting time needs at least {FEWEST_RUNS} separate runs, and here there "
            f"{'is one' if len(runs) == 1 else f'are {len(runs)}'}."
        )
    return [(t - t[0], n) for t, n in runs]


def _crossings(runs: list[tuple[np.ndarray, np.ndarray]], levels: np.ndarray) -> _Crossings:
    frames = [
        np.searchsorted(np.maximum.accumulate(n), levels).clip(max=len(n) - 1) for _, n in runs
    ]
    times, sizes = np.stack([(t[at], n[at]) for (t, n), at in zip(runs, frames, strict=True)], 1)
    return _Crossings(times, sizes, levels)


def _third_frame(runs: list[tuple[np.ndarray, np.ndarray]], level: float) -> float:
    """The size two frames after passing a level: where frames are far apart, growth shows there."""
    passed = [n[np.argmax(n >= level) :][:3].max() for _, n in runs if n.max() >= level]
    return float(np.median(passed)) if passed else level


def _curve(
    crossings: _Crossings, counts: Float[np.ndarray, "_ runs"]
) -> tuple[Float[np.ndarray, " levels"], Float[np.ndarray, "_ levels"]]:
    """The mean size and time at each crossing, with each run counted so many times.

    Frames are seen only now and then, so a level is overshot: the size is the one that was seen.
    A run that ends at the size s has tau(n) - tau(s) still to go, which is solved for tau(n).
    """
    reached = crossings.reached
    sizes = np.maximum.accumulate(crossings.sizes.mean(axis=0, where=reached))
    total, events = counts @ crossings.times, counts @ reached
    # The mean time is taken to rise in steps, so that a level needs only those below it.
    below = np.searchsorted(sizes, crossings.sizes, side="right")
    taus = np.zeros((len(counts), len(sizes) + 1))
    for level in range(len(sizes)):
        ended = ~reached[:, level]
        credit = counts[:, ended] * taus[:, np.minimum(below[ended, level], level)]
        taus[:, level + 1] = (total[:, level] - credit.sum(axis=1)) / events[:, level]
    return sizes, taus[:, 1:]


def _model(
    n: np.ndarray, waiting: float, critical: float, width: float, slope: float
) -> np.ndarray:
    rise = (1 + erf((n - critical) / width)) / 2
    return waiting * rise + slope * np.maximum(n - critical - width, 0)


def _growth_slope(crossings: _Crossings) -> float:
    """The time per bead at the highest levels. As a median, it leaves out nuclei that fell back."""
    times, sizes = (each[crossings.reached[:, -1]] for each in crossings[:2])
    time, growth = (each[:, -1] - each[:, 2 * _LEVELS // 3] for each in (times, sizes))
    return float(np.median(time[growth > 0] / growth[growth > 0])) if growth.any() else 0.0


def _fit(sizes: np.ndarray, taus: np.ndarray, guess: np.ndarray, is_resolved: bool) -> np.ndarray:
    """The arguments of `_model`, with the slope as guessed. Without the rise, only its height."""
    _, critical, width, slope = guess
    if not is_resolved:
        first = sizes[np.argmax(sizes >= min(critical + width, sizes[-1]))]
        is_near = (sizes >= first) & (sizes <= 2 * first)  # further on, growth speeds up
        return np.array([np.mean((taus - slope * (sizes - sizes[0]))[is_near]), *guess[1:]])
    scale = np.array([taus[-1], sizes[-1], sizes[-1]])
    fit = least_squares(
        lambda x: (_model(sizes, *np.append(x * scale, slope)) - taus) / taus[-1],
        np.maximum(guess[:3] / scale, 2e-3),
        bounds=(1e-3, np.inf),
        xtol=1e-4,
        ftol=1e-4,
    )
    return np.append(scale * fit.x, slope)


def _named(fitted: np.ndarray, volume: float, is_resolved: bool) -> dict[str, np.ndarray]:
    waiting, critical, width, _ = fitted.T
    known = 1 if is_resolved else np.nan
    return {
        "rate": 1 / (waiting * volume),
        "critical_size": critical * known,
        "zeldovich": known / (width * np.sqrt(np.pi)),
        "waiting_time": waiting,
    }


def _check_nucleation(
    runs: list[tuple[np.ndarray, np.ndarray]],
    crossings: _Crossings,
    sizes: np.ndarray,
    fitted: np.ndarray,
) -> int:
    """Refuse a curve that does not come from rare crossings of a barrier; count the crossings."""
    waiting, critical, width, _ = fitted
    level = min(np.searchsorted(sizes, critical + width), len(sizes) - 1)
    passed = crossings.reached[:, level]
    last = np.array([n[-1] for _, n in runs])
    if early := [str(run) for run, (_, n) in enumerate(runs) if n[0] >= critical][:5]:
        raise NotMeasurable(f"Some runs begin with a nucleus already there: {', '.join(early)}.")
    if waiting < _FEWEST_FRAMES * _frame_interval(runs):
        raise NotMeasurable("Nuclei appear within the first few frames, too soon to be timed.")
    is_lasting = np.mean(last[passed] > min(critical, sizes[-1] / 2)) > 0.75
    doubling = _doubling_time(runs, min(critical + width, sizes[-1] / 2))
    if is_lasting and doubling > _BRIEF * waiting:
        raise NotMeasurable(
            "Nuclei grow from the start, or so slowly that no wait at a barrier stands out."
        )
    if not is_lasting or sizes[-1] < critical + width or passed.sum() < FEWEST_RUNS:
        raise NotMeasurable(f"Fewer than {FEWEST_RUNS} runs form a nucleus that lasts and grows.")
    waits = crossings.times[passed, level]
    # Waits at a constant rate are exponential, and scatter by as much as their mean.
    if waits.std(ddof=1) < max((0.5 - 0.7 / np.sqrt(len(waits))) * waits.mean(), doubling / _BRIEF):
        raise NotMeasurable(
            "All runs nucleate at nearly the same time, as they do on cooling or after a deep "
            "quench, and never at a constant rate."
        )
    return int(passed.sum())


def _doubling_time(runs: list[tuple[np.ndarray, np.ndarray]], size: float) -> float:
    """How long a nucleus of a size takes to gain as much again, judged up to three times that size.

    As a median, it leaves out nuclei that fell back.
    """
    times = []
    for t, n in runs:
        if n[0] < size and (top := min(3 * size, n.max())) > 1.5 * size:
            spans = (slice(at - 1, at + 1) for at in (np.argmax(n >= size), np.argmax(n >= top)))
            first, last = (
                np.interp(level, n[at], t[at]) for level, at in zip((size, top), spans, strict=True)
            )
            times.append((last - first) / (top / size - 1))
    return float(np.median(times)) if times else np.inf


def _frame_interval(runs: list[tuple[np.ndarray, np.ndarray]]) -> float:
    return float(np.median([t[-1] / max(len(t) - 1, 1) for t, _ in runs]))
