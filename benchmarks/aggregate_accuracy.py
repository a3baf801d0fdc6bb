"""Kinds, counts and phases of generated systems: python -m benchmarks.aggregate_accuracy [N] [SEED]

The model was fitted on other seeds. Nothing is told: polyjax chooses the core types too.
"""

import sys
from collections import Counter
from typing import NamedTuple

import numpy as np

from benchmarks import known_melts
from benchmarks.known_aggregates import Known, solution
from polyjax.morphology import find_aggregates
from polyjax.morphology.sizes import DOUBT


class Outcome(NamedTuple):
    group: str
    is_right: bool
    confidence: float
    """The lowest of any aggregate."""
    said: str
    spacing_error: float
    thickness_error: float


def system(seed: int) -> tuple[str, Known]:
    if seed % 10 < 6:
        return "solutions", solution(seed)
    if seed % 10 < 9:
        return "melts", known_melts.melt(seed) if seed % 30 != 6 else known_melts.sponge(seed)
    return "mixed evenly", known_melts.mixture(seed)


def judge(seed: int) -> Outcome:
    """Right means that the phase is, and the number of aggregates of each kind."""
    group, known = system(seed)
    found = find_aggregates(known.frame)
    kinds, table = Counter(each.kind for each in found.shapes), found.table()
    is_right = kinds == Counter(known.kinds) and found.phase == known.phase
    is_alone = is_right and len(known.kinds) == 1
    return Outcome(
        group,
        is_right,
        float(table["confidence"][: max(len(found.shapes), 1)].min()),
        f"{known.phase} {dict(Counter(known.kinds))} is called {found.phase} {dict(kinds)}",
        found.spacing / known.spacing - 1 if is_right else np.nan,
        table["thickness"][0] / known.thickness - 1 if is_alone else np.nan,
    )


def main(count: int = 800, first: int = 40_000) -> None:
    outcomes = {seed: judge(seed) for seed in range(first, first + count)}
    for seed, each in outcomes.items():
        if not each.is_right:
            print(f"Seed {seed}, confidence {each.confidence:.2f}: {each.said}")
    print("\n| Systems | Number | Right | In doubt, of the right | In doubt, of the wrong |")
    print("|---|---|---|---|---|")
    for group in (*dict.fromkeys(each.group for each in outcomes.values()), "all"):
        own = [each for each in outcomes.values() if group in (each.group, "all")]
        right, doubted = np.array([(each.is_right, each.confidence < DOUBT) for each in own]).T
        doubts = (f"{doubted[part].sum()} of {part.sum()}" for part in (right, ~right))
        print(f"| {group} | {len(own)} | {right.mean():.1%} | {' | '.join(doubts)} |")
    for name in ("spacing_error", "thickness_error"):
        errors = np.abs([getattr(each, name) for each in outcomes.values()])
        print(
            "{}: median {:.1%}, ninth decile {:.1%}".format(
                name, *np.nanquantile(errors, [0.5, 0.9])
            )
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
