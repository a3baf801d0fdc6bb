"""`python -m benchmarks.accuracy`: `ae` against classical measures, on crystals of known extent."""

import argparse
from collections.abc import Iterator

import numpy as np
from sklearn.metrics import precision_recall_curve

import polyjax
from benchmarks.known_crystals import POLYMERS, flexible_crystal, stem_crystal
from polyjax.device import keep_compiled_code

SIZES = (0, 7, 19, 37, 61, 91)
"""Chains in the nucleus."""
MEASURES = {"`ao`": "orientation", "trans run": "stem", "q6": "q6_avg"}

_SCORED_FROM, _FOUND = 19, 0.5

_Built = list[tuple[polyjax.Frame, np.ndarray]]


def cases(seed: int) -> Iterator[tuple[str, _Built]]:
    for name, polymer in POLYMERS.items():
        for around in ("melt", "nematic"):
            yield (
                f"{name} in its {around}",
                [stem_crystal(polymer, n, around, seed=seed) for n in SIZES],
            )
    yield "flexible chains, fcc, in their melt", [flexible_crystal(n, seed=seed) for n in SIZES]


def f1_score(found: np.ndarray, truth: np.ndarray) -> float:
    return float(2 * (found & truth).sum() / max(found.sum() + truth.sum(), 1))


def best_threshold(values: np.ndarray, truth: np.ndarray) -> float:
    """Chosen with the truth in view, which no user can do."""
    precision, recall, thresholds = precision_recall_curve(truth.ravel(), values.ravel())
    return thresholds[(precision * recall / (precision + recall + 1e-12))[:-1].argmax()]


def score(built: _Built) -> dict[str, tuple[float, int | None, float]]:
    """For each way to label: the mean F1, the smallest nucleus found, and the false share at 0."""
    truth = np.array([each for _, each in built])
    labels = list(polyjax.analyze_crystal([frame for frame, _ in built], local_order=True).labels)
    found = {"`ae`": np.array([each["ae"] == 1 for each in labels])}
    for name, column in MEASURES.items():
        values = np.array([each[column] for each in labels])
        found[name] = values >= best_threshold(values, truth)
    scores = {}
    for name, flags in found.items():
        f1 = np.array(list(map(f1_score, flags, truth)))
        smallest = min((int(each.sum()) for each in truth[f1 >= _FOUND]), default=None)
        scores[name] = (
            float(f1[np.array(SIZES) >= _SCORED_FROM].mean()),
            smallest,
            float(flags[0].mean()),
        )
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="the cases whose name holds this")
    options = parser.parse_args()
    keep_compiled_code()
    names = ["`ae`", *MEASURES]
    print(
        f"| Case | {' | '.join(names)} | `ae` without a nucleus |\n"
        + "|---" * (len(names) + 2)
        + "|"
    )
    means = []
    for case, built in cases(options.seed):
        if options.only in case:
            scores = score(built)
            cells = [f"{f1:.2f} ({smallest or 'none'})" for f1, smallest, _ in scores.values()]
            print(f"| {case} | {' | '.join(cells)} | {scores['`ae`'][2]:.1%} |", flush=True)
            means.append([f1 for f1, _, _ in scores.values()])
    print(f"| Mean F1 | {' | '.join(f'{each:.2f}' for each in np.mean(means, axis=0))} | |")


if __name__ == "__main__":
    main()
