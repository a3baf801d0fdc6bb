"""What a family of generated cases is, and how often its numbers come out right."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy.signal import lfilter

from polyjax.crystal.measures import Measures

Truths = Mapping[str, float | None]
"""By the name of a measure: its true value, or None where the effect is absent."""


class Family(NamedTuple):
    name: str
    make: Callable[[np.random.Generator], tuple[Measures, Truths]]

    def cases(self, seeds: Iterable[int]) -> Iterable[tuple[Measures, Truths]]:
        return (self.make(np.random.default_rng([crc32(self.name.encode()), n])) for n in seeds)


class Tally:
    """Of one measure, in cases with the effect or in cases without."""

    def __init__(self) -> None:
        self.cases, self.reasons = 0, Counter[str]()
        self.misses: list[float] = []
        """For each number given: its distance from the truth, where 1 is the end of its range."""

    @property
    def given(self) -> int:
        return self.cases - self.reasons.total()

    def within(self, ranges: float) -> float:
        return float(np.mean(np.abs(self.misses) <= ranges)) if self.misses else np.nan


def tally(cases: Iterable[tuple[Measures, Truths]]) -> dict[tuple[str, bool], Tally]:
    """By the measure's name, and whether the effect is present."""
    found: dict[tuple[str, bool], Tally] = defaultdict(Tally)
    for measures, truths in cases:
        for name, truth in truths.items():
            own = found[name, truth is not None]
            own.cases += 1
            if name not in measures.found:
                own.reasons[measures.left_out[name]] += 1
            elif truth is not None:
                value, low, high = measures.found[name]
                reach = high - value if truth > value else value - low
                own.misses.append((value - truth) / max(reach, 1e-300))
    return found


def correlated(
    random: np.random.Generator, count: int, memory: float, period: float = 0
) -> np.ndarray:
    """Noise of variance 1 that is forgotten in `memory` rows, and may swing with a period."""
    pole = np.exp(-1 / memory + (2j * np.pi / period if period else 0))
    kicks = random.normal(size=count) + 1j * random.normal(size=count)
    kicks[1:] *= np.sqrt(1 - abs(pole) ** 2)
    return lfilter([1], [1, -pole], kicks).real


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))
