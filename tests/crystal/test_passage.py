"""First passage against a birth-death chain, whose mean passage times are an exact double sum."""

from functools import cache

import numpy as np
import pytest

from polyjax import PolyjaxError
from polyjax.crystal import first_passage

CRITICAL, TOP, VOLUME = 40, 130, 50.0


def free_energy(barrier):
    u = np.arange(TOP + 2) / CRITICAL
    return barrier * (3 * u ** (2 / 3) - 2 * u)


def rates(barrier):
    """The chances of a step up and down, in detailed balance. Size 1 reflects."""
    up = 0.5 / (1 + np.exp(np.diff(free_energy(barrier))))
    down = np.append([0, 0], 0.5 - up[1:-1])
    return up, down


def exact_waiting_time(barrier):
    weights, (up, _) = np.exp(-free_energy(barrier)[1:-1]), rates(barrier)
    return (np.cumsum(weights) / (weights * up[1:]))[: int(2.5 * CRITICAL)].sum()


@cache
def trajectories(barrier=7.0, count=600):
    """Each run's size in every tenth step, until it reaches the top."""
    random, (up, down) = np.random.default_rng(1), rates(barrier)
    sizes, seen = np.ones(count, int), []
    while (sizes < TOP).any() and len(seen) < 20_000:
        seen.append(sizes)
        for draw in random.random((10, count)):
            move = (draw < up[sizes]).astype(int) - (draw > 1 - down[sizes])
            sizes = np.where(sizes < TOP, sizes + move, TOP)
    return [each[: np.argmax(np.append(each, TOP) == TOP) + 1] for each in np.transpose(seen)]


def passage_of(runs, every=1):
    runs = [each[::every] for each in runs]
    return first_passage([10.0 * every * np.arange(len(each)) for each in runs], runs, VOLUME)


@pytest.mark.parametrize("cut", ["none", "a third", "all at one time"])
def test_the_rate_and_the_critical_size_are_the_exact_ones(cut):
    runs, exact = trajectories(), exact_waiting_time(7.0)
    if cut == "a third":
        runs = [each[: int(exact / 40)] if n % 3 == 0 else each for n, each in enumerate(runs)]
    elif cut != "none":
        runs = [each[: int(exact / 12)] for each in runs]
    passage = passage_of(runs)
    low, high = passage.intervals["rate"]
    assert low < 1 / (exact * VOLUME) < high < 1.6 * low
    # At so low a barrier, the exact curve is halfway up at 1.1 times the critical size.
    assert passage.critical_size == pytest.approx(1.1 * CRITICAL, rel=0.08)
    zeldovich = np.sqrt(7.0 / (3 * np.pi)) / CRITICAL
    assert passage.zeldovich == pytest.approx(zeldovich, rel=0.25)


def test_frames_far_apart_do_not_shrink_the_critical_size():
    assert passage_of(trajectories(), 20).critical_size == pytest.approx(1.1 * CRITICAL, rel=0.1)


def nucleating_at(waits):
    times = np.arange(0, 3000, 10.0)
    return [times] * len(waits), [np.where(times < w, 0, 50 + (times - w)) for w in waits]


def test_nuclei_that_are_first_seen_large_give_a_rate_and_no_critical_size():
    waits = -1000 * np.log(np.linspace(0.01, 0.99, 50))
    passage = first_passage(*nucleating_at(waits), VOLUME)
    assert passage.waiting_time == pytest.approx(1000, rel=0.08)
    assert np.isnan(passage.critical_size) and passage.nucleated < 50


@pytest.mark.parametrize(
    ("waits", "reason"),
    [
        ([500], "at least 3 separate runs"),
        ([500, 9000, 9000, 9000], "Fewer than 3 runs"),
        (np.linspace(900, 1100, 20), "nearly the same time"),
        ([0, 300, 900, 2000], "begin with a nucleus"),
        (np.linspace(1, 25, 20), "too soon|from the start"),
    ],
)
def test_runs_that_hold_no_rate_are_refused(waits, reason):
    with pytest.raises(PolyjaxError, match=reason):
        first_passage(*nucleating_at(waits), VOLUME)


def test_fluctuations_below_the_barrier_are_no_nucleation():
    below = [each[: np.argmax(each > 0.7 * CRITICAL)] for each in trajectories()]
    with pytest.raises(PolyjaxError, match="Fewer than 3 runs"):
        passage_of([each for each in below if len(each)])


def test_arrays_that_do_not_match_are_named():
    with pytest.raises(PolyjaxError, match="Run 1 has the shapes"):
        first_passage([[0, 1], [0, 1]], [[0, 1], [0]], VOLUME)
