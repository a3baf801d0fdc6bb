"""The sizes of nuclei through time, as the frames' records would give them."""

from functools import partial

import numpy as np
from scipy.spatial import KDTree

from benchmarks.calibration.cases import Family, Truths, correlated, log_uniform
from polyjax.crystal.counts import FrameCounts
from polyjax.crystal.kinetics.fractions import Kinetics
from polyjax.crystal.kinetics.runs import MOST_KEPT, Nuclei, Run
from polyjax.crystal.measures import Measures

NUCLEATION = "nucleation_rate", "critical_size", "zeldovich_factor"
GROWTH = "growth_rate_across", "growth_rate_along"
AVRAMI = "avrami_exponent", "half_time"

_BEADS, _VOLUME, _SMALLEST = 200_000, 1000.0, 20

_Case = tuple[Measures, Truths]


def run_of(
    sizes: np.ndarray,
    extents: np.ndarray | None = None,
    temperatures: np.ndarray | None = None,
    number: int = 0,
    smallest: int = _SMALLEST,
) -> Run:
    """`sizes` has a row for each frame and a column for each nucleus, which is named anew whenever
    it appears. `extents` are their radii and heights; without them, no domain is free."""
    frames, is_seen = len(sizes), sizes >= smallest
    births = np.cumsum(np.diff(is_seen, axis=0, prepend=False) & is_seen, axis=0)
    names = births * sizes.shape[1] + np.arange(sizes.shape[1])
    kept = [
        np.argsort(-own)[: min(seen.sum(), MOST_KEPT)]
        for own, seen in zip(sizes, is_seen, strict=True)
    ]
    by_name = [{int(names[at, i]): int(sizes[at, i]) for i in own} for at, own in enumerate(kept)]
    shapes = [
        {int(names[at, i]): None if extents is None else extents[at, i].tolist() for i in own}
        for at, own in enumerate(kept)
    ]
    crystal, steps, ones = (
        (sizes * is_seen).sum(axis=1).astype(int),
        np.arange(frames),
        np.ones(frames),
    )
    unused = np.zeros((frames, 4))
    counts = FrameCounts(
        crystal[:, None, None] * np.ones((4, 4), int),
        unused,
        np.zeros((frames, 4, 1), int),
        unused,
        np.column_stack([crystal, _BEADS - crystal]),
        0 * steps,
        unused.astype(int),
    )
    tallies = [np.zeros((frames, width), int) for width in (4, 5, 5)]
    return Run(
        number,
        0,
        Kinetics(steps, ones, temperatures, counts, unused.astype(int), _BEADS),
        Nuclei(steps, is_seen.sum(axis=1), by_name, steps, *tallies),
        steps.astype(float),
        _VOLUME * ones,
        _VOLUME * ones,
        np.nan * ones,
        shapes,
        [[]] * frames,
        np.zeros((frames, 2, 3, 3)),
        np.zeros((frames, 4, 1), bool),
    )


def _measured(runs: list[Run], truths: Truths) -> _Case:
    measures = Measures("length", "frame")
    measures.of_runs(runs, seed=0)
    return measures, truths


def _held(random: np.random.Generator, frames: int) -> np.ndarray:
    """A measured temperature that is constant but for its noise."""
    return 1 + 0.01 * correlated(random, frames, log_uniform(random, 0.1, 1.5))


def _balls(sizes: np.ndarray) -> np.ndarray:
    return np.cbrt(sizes)[..., None] * [0.5, 1]


def _birth_and_death(random: np.random.Generator, effect: str) -> _Case:
    """Nuclei gain and lose one bead at a time, on the barrier of classical nucleation theory."""
    critical, barrier = random.uniform(30, 70), random.uniform(5, 9)
    sizes = np.arange(1, int(4 * critical))
    energy = barrier * (3 * (sizes / critical) ** (2 / 3) - 2 * sizes / critical)
    energy = {
        "downhill": -sizes / critical * barrier,
        "uphill": 1.5 * sizes / critical * barrier,
    }.get(effect, energy)
    mobility = (sizes[:-1] / sizes[-1]) ** random.choice([0, 2 / 3]) / 2
    up, down = mobility / (1 + np.exp(np.diff(energy))), mobility / (1 + np.exp(-np.diff(energy)))
    down[-1] = 0
    step = np.diag(up, 1) + np.diag(down, -1)
    step += np.diag(1 - step.sum(axis=1))

    weights = np.exp(-energy[:-1])
    resistance = 1 / (weights * up)
    committor = np.cumsum(resistance) / resistance.sum()
    passage = np.cumsum(np.cumsum(weights) * resistance)
    halfway = np.interp(0.5, committor, sizes[1:])
    waiting = passage[np.searchsorted(committor, 0.99)] if effect != "uphill" else 3e4
    frames_per_wait = log_uniform(random, 15, 400)
    interval = max(int(waiting / frames_per_wait), 1)
    onward = np.linalg.matrix_power(step, interval).cumsum(axis=1)
    states = [np.zeros(int(log_uniform(random, 6, 40)), int)]
    for _ in range(int(frames_per_wait * random.uniform(1, 4))):
        draws = random.random((len(states[0]), 1))
        states.append((onward[states[-1]] < draws).sum(axis=1).clip(max=len(sizes) - 1))
    runs = [
        run_of(own[:, None], None, _held(random, len(own)), number, int(critical / 3))
        for number, own in enumerate(sizes[np.transpose(states)])
    ]
    truths = (
        interval / (waiting * _VOLUME),
        halfway,
        np.interp(halfway, sizes[1:], np.gradient(committor)),
    )
    return _measured(
        runs, dict(zip(NUCLEATION, truths if effect == "barrier" else [None] * 3, strict=True))
    )


def _on_a_ramp(random: np.random.Generator) -> _Case:
    """Crystals nucleate and grow on cooling, or melt on heating, so no rate has a temperature."""
    frames, sign = int(log_uniform(random, 12, 100)), random.choice([-1, 1])
    progress, runs = np.linspace(0, 1, frames), []
    for number in range(random.integers(1, 8)):
        radius = 3 + 20 * (progress[:, None] - random.uniform(0.1, 0.7, 8))
        sizes = ((2 * radius.clip(0)) ** 3)[::-sign]
        temperatures = _held(random, frames) + sign * log_uniform(random, 0.08, 0.4) * progress
        runs.append(run_of(sizes, _balls(sizes), temperatures, number))
    return _measured(runs, dict.fromkeys(NUCLEATION + GROWTH + AVRAMI))


def _fluctuating(random: np.random.Generator, mean: float) -> _Case:
    """Domains whose sizes wander about a mean, and which come and go if that is small."""
    frames, count = int(log_uniform(random, 8, 150)), int(log_uniform(random, 1, 30))
    spread, memory = 0.8 if mean < _SMALLEST else 0.15, log_uniform(random, 0.5, 5)
    runs = []
    for number in range(random.choice([1, 1, 5])):
        sizes = mean * np.exp(
            spread * np.column_stack([correlated(random, frames, memory) for _ in range(count)])
        )
        extents = _balls(sizes) * random.normal(1, 0.02, (*sizes.shape, 2))
        runs.append(run_of(sizes, extents, _held(random, frames), number))
    return _measured(runs, dict.fromkeys(NUCLEATION + GROWTH + AVRAMI))


def _growing(random: np.random.Generator, sign: int) -> _Case:
    """Each face advances by a random walk with a drift, and is seen with noise."""
    frames, count = int(log_uniform(random, 6, 60)), int(log_uniform(random, 1, 8))
    rates = random.uniform(4, 10) / frames * np.array([1, random.uniform(0, 2)])
    walk, noise = (log_uniform(random, 0.01, 0.25) for _ in range(2))
    steps = rates + random.normal(0, 2 * walk / np.sqrt(frames), (frames, count, 2))
    births = random.integers(frames // 3, size=count) * (sign > 0)
    is_born = (np.arange(frames)[:, None] >= births)[..., None]
    extents = (np.array([3, 5]) + np.cumsum(steps * is_born, axis=0)) * is_born
    memory = log_uniform(random, 0.1, 2)
    extents += (
        noise
        * np.array([correlated(random, frames, memory) for _ in range(2 * count)]).T.reshape(
            extents.shape
        )
        * is_born
    )
    extents = extents[::sign]
    run = run_of(4 * extents[..., 0] ** 2 * extents[..., 1], extents, _held(random, frames))
    return _measured([run], dict(zip(GROWTH, sign * rates, strict=True)))


def _impinging(random: np.random.Generator, effect: str) -> _Case:
    """Balls or discs at random places, born at once or at a constant rate: Avrami's own model."""
    dimensions, is_sporadic = random.integers(2, 4), random.random() < 0.5
    count, half = log_uniform(random, 8, 200), log_uniform(random, 6, 30)
    count = 1 if effect == "one" else count
    exponent = dimensions + is_sporadic
    ball = np.pi if dimensions == 2 else 4 * np.pi / 3
    # With births at a constant rate, `count` is how many there are up to the half-time.
    speed = (np.log(2) * (exponent if is_sporadic else 1) / (count * ball)) ** (
        1 / dimensions
    ) / half
    delay, frames = random.choice([0, 0.3]) * half, int(half * random.uniform(2.6, 4))
    runs = []
    for number in range(random.choice([1, 1, 4])):
        total = (
            max(random.poisson(count * (2.5 if is_sporadic else 1)), 1) if effect != "one" else 1
        )
        births = delay + is_sporadic * random.uniform(0, 2.5 * half, total) * (effect != "one")
        points, centres = (KDTree(random.random((n, dimensions)), boxsize=1) for n in (2000, total))
        distances, nearest = centres.query(points.data, k=list(range(1, min(total, 24) + 1)))
        arrivals = births[nearest] + distances / speed
        owner = np.take_along_axis(nearest, arrivals.argmin(axis=1)[:, None], 1)[:, 0]
        sizes = np.zeros((frames + 1, total))
        np.add.at(sizes, (np.ceil(arrivals.min(axis=1)).astype(int).clip(max=frames), owner), 50)
        sizes = sizes.cumsum(axis=0)[:-1] * (1 + 0.01 * correlated(random, frames, 2))[:, None]
        runs.append(
            run_of(sizes[:: -1 if effect == "melting" else 1], None, _held(random, frames), number)
        )
    truths = (exponent, delay + half) if effect == "many" else (None, None)
    return _measured(runs, dict(zip(AVRAMI, truths, strict=True)))


FAMILIES = [
    Family("nucleation over a barrier", partial(_birth_and_death, effect="barrier")),
    Family("growth without a barrier", partial(_birth_and_death, effect="downhill")),
    Family("a melt above its melting point", partial(_birth_and_death, effect="uphill")),
    Family("nuclei on cooling or heating", _on_a_ramp),
    Family("nuclei that come and go", partial(_fluctuating, mean=12)),
    Family("crystals that stay as they are", partial(_fluctuating, mean=800)),
    Family("growing crystals", partial(_growing, sign=1)),
    Family("melting crystals", partial(_growing, sign=-1)),
    Family("many nuclei that meet", partial(_impinging, effect="many")),
    Family("one nucleus that fills the box", partial(_impinging, effect="one")),
    Family("many crystals that melt", partial(_impinging, effect="melting")),
]
