"""How fast each domain grows, or melts, while nothing is in its way."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from polyjax.crystal.domains.shapes import NOTABLE_NEIGHBOR
from polyjax.crystal.kinetics.runs import Run
from polyjax.estimates import Estimate, NotMeasurable
from polyjax.regression import SLOPE, chance_of_no_trend, fit_line

_FEWEST_FRAMES, _MOST_BLOCKS = 4, 100
_LEAST_CHANGE = 1.5  # of a domain's beads over its track; less is a fluctuation
_NOTABLE_DOMAIN = 0.1  # of the beads of the run's largest free domain
_FALSE_TREND = 0.02  # the chance that noise makes one, in any of a run's domains
_UNDONE = 0.3  # of its change: a domain that takes back more has only fluctuated

_Series = Float[np.ndarray, " frames"]


class Track(NamedTuple):
    """A domain while it grew, or melted, freely and steadily."""

    run: int
    domain: int
    times: _Series
    radius: _Series
    height: _Series
    across: Estimate
    along: Estimate


def growth_tracks(runs: Sequence[Run], clocks: Sequence[np.ndarray]) -> list[Track]:
    """The slopes of the radius and the height of each domain, until it meets something."""
    if not any(run.nuclei.counts.any() for run in runs):
        raise NotMeasurable("There is no crystalline domain.")
    candidates = []
    for run, clock in zip(runs, clocks, strict=True):
        free = _free_frames(run)
        sizes = {name: [run.nuclei.sizes[at][name] for at in own] for name, own in free.items()}
        least = _NOTABLE_DOMAIN * max(map(max, sizes.values()), default=0)
        notable = [name for name in free if max(sizes[name]) >= least]
        candidates += [(run, clock, name, free[name], len(notable)) for name in notable]
    if not candidates:
        raise NotMeasurable(
            f"No domain is seen in {_FEWEST_FRAMES} frames before it spans the box or meets "
            "another."
        )
    if not (tracks := [track for each in candidates if (track := _steady_track(*each))]):
        raise NotMeasurable("No free domain grows or melts at a steady rate.")
    return tracks


def growth_rates(tracks: Sequence[Track]) -> tuple[Estimate, Estimate]:
    """The means, across and along the chains, of the domains that grow; or of all, if all melt."""
    volumes = [each.radius**2 * each.height for each in tracks]
    chosen = [each for each, v in zip(tracks, volumes, strict=True) if v[-1] > v[0]] or tracks
    across, along = (
        Estimate.mean([rate.value for rate in rates], [rate.error for rate in rates])
        for rates in zip(*((each.across, each.along) for each in chosen), strict=True)
    )
    return across, along


def _free_frames(run: Run) -> dict[int, list[int]]:
    """By name, the first stretch of enough frames in which a domain touches and joins nothing."""
    free: dict[int, list[int]] = defaultdict(list)
    stopped: set[int] = set()
    for frame, extents in enumerate(run.extents):
        sizes = run.nuclei.sizes[frame] | run.nuclei.sizes[frame - 1]
        joined = {
            name
            for pair in run.joins[frame]
            for name, other in (pair, pair[::-1])
            if sizes.get(other, 0) > NOTABLE_NEIGHBOR * sizes.get(name, 0)
        }
        for name, extent in extents.items():
            if extent is None or name in joined:
                if len(free[name]) >= _FEWEST_FRAMES:
                    stopped.add(name)
                else:  # the pieces of a young nucleus touch each other
                    free[name].clear()
            if extent is not None and name not in stopped:
                free[name].append(frame)
    return {name: frames for name, frames in free.items() if len(frames) >= _FEWEST_FRAMES}


def _steady_track(
    run: Run, clock: _Series, name: int, frames: list[int], n_rivals: int
) -> Track | None:
    """Of the frames between the wait before and the standstill after, if a line fits them."""
    beads = np.array([run.nuclei.sizes[frame][name] for frame in frames])
    if max(beads[0], beads[-1]) < _LEAST_CHANGE * min(beads[0], beads[-1]):
        return None
    progress = (np.cbrt(beads) - np.cbrt(beads[0])) / (np.cbrt(beads[-1]) - np.cbrt(beads[0]))
    stop = int(np.argmax(progress > 0.97)) + 1
    start = int(np.flatnonzero(progress[:stop] < 0.03)[-1])
    # Growth may have begun or ended anywhere between two frames.
    start, stop = start + (start > 0), stop - (stop < len(frames))
    frames = frames[start:stop]
    if len(frames) < _FEWEST_FRAMES or not _lasts(run, name, frames):
        return None
    times = clock[frames]
    radius, height = np.array([run.extents[frame][name] for frame in frames]).T
    leading = max(radius, height / 2, key=lambda each: abs(each[-1] - each[0]))
    whole, middle = fit_line(times, leading, _MOST_BLOCKS), len(times) // 2
    early, late = (
        np.polyfit(times[part] - times[0], leading[part], 1)[0]
        for part in (slice(middle + 1), slice(middle - 1, None))
    )
    is_bent = abs(late - early) > 0.6 * abs(whole.coefficients[0, 0])
    if is_bent or chance_of_no_trend(whole) > _FALSE_TREND / 2 / n_rivals:
        return None
    rates = (fit_line(times, each, _MOST_BLOCKS).estimate(SLOPE) for each in (radius, height))
    return Track(run.number, name, times, radius, height, *rates)


def _lasts(run: Run, name: int, frames: list[int]) -> bool:
    """Nuclei below the critical size grow and melt too, but they end as they began."""
    first, last = (run.nuclei.sizes[frame][name] for frame in (frames[0], frames[-1]))
    if last < first:
        return run.nuclei.sizes[0].get(name, 0) > first - _UNDONE * (first - last)
    return bool(run.nuclei.largest[frames[-1] :].min() > last - _UNDONE * (last - first))
