"""How the chains of a frame are shared among its aggregates, in numbers and in words."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from polyjax.morphology.aggregates import Aggregates
from polyjax.morphology.domains.kinds import KINDS

DOUBT = 0.8
"""A kind with a lower confidence is in doubt."""

_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_PHASES = {
    "LAM": "lamellae",
    "HEX": "hexagonal cylinders",
    "BCC": "body-centred spheres",
    "FCC": "face-centred spheres",
    "GYR": "a double gyroid",
    "DD": "a double diamond",
    "HPL": "perforated lamellae",
    "Fddd": "an orthorhombic network",
    "A15": "Frank-Kasper spheres",
    "sigma": "Frank-Kasper spheres",
}


class SizeDistribution(NamedTuple):
    sizes: dict[str, list[int]]
    """By kind, the chains of each aggregate. All free chains are one entry."""
    is_bare: bool = False
    """Whether these count bare sites, in place of chains."""
    phase: str = ""
    spacing: float = np.nan
    confidence: float = 1.0
    """The mean over the chains in aggregates or, if there are none, that there are none."""
    doubts: tuple[tuple[str, str, int], ...] | list = ()
    """A kind, the runner-up, and how many aggregates are in doubt between them."""
    brush_height: float = np.nan

    @classmethod
    def of(cls, found: Aggregates) -> "SizeDistribution":
        shapes, chains = found.shapes, found.chains[: len(found.shapes)]
        confidences = [each.confidence for each in shapes]
        doubts = Counter((each.kind, each.runner_up) for each in shapes if each.confidence < DOUBT)
        return cls(
            found.sizes_by_kind(),
            found.molecules.bonds is None,
            found.phase,
            found.spacing,
            float(np.average(confidences, weights=chains)) if shapes else found.certainty,
            [[*pair, count] for pair, count in doubts.most_common()],
            np.nan if found.grafting is None else found.grafting.height,
        )

    @property
    def shares(self) -> dict[str, float]:
        total = sum(map(sum, self.sizes.values()))
        return {kind: sum(self.sizes.get(kind, [])) / total for kind in KINDS}

    @property
    def dominant(self) -> str:
        return max(KINDS, key=self.shares.__getitem__)

    @property
    def numbers(self) -> np.ndarray:
        """The aggregation numbers, without the free chains."""
        return np.array([n for kind, each in self.sizes.items() if kind != "free" for n in each])

    def row(self) -> dict[str, Any]:
        """Its columns of morphology.csv."""
        numbers = self.numbers
        return {
            "dominant_kind": self.dominant,
            **{f"share_{kind}": share for kind, share in self.shares.items()},
            "aggregates": len(numbers),
            "number_mean": numbers.mean() if len(numbers) else np.nan,
            "weight_mean": numbers @ numbers / numbers.sum() if len(numbers) else np.nan,
            "confidence": self.confidence,
            "phase": self.phase,
            "spacing": self.spacing,
            "brush_height": self.brush_height,
        }

    def in_words(self) -> str:
        """
        >>> SizeDistribution({"micelle": [47, 20, 6], "free": [2]}).in_words()
        'three micelles of 6 to 47 chains, and 2 free chains'
        """
        unit, parts = "site" if self.is_bare else "chain", []
        for kind in sorted(set(self.sizes) - {"free"}, key=lambda k: (-self.shares[k], k)):
            count, least, most = len(sizes := self.sizes[kind]), min(sizes), max(sizes)
            span = f"{least:,} to " * (least < most) + f"{most:,}"
            name = "dense melt" if kind == "melt" else kind
            parts.append(f"{_counted(count, name)} of {span} {unit}s")
        free = sum(self.sizes.get("free", []))
        is_brush = np.isfinite(self.brush_height)
        loose = f"{free:,} {'grafted' if is_brush else 'free'} {unit}{'s' * (free > 1)}"
        words = listed(parts + [loose] * bool(free)) if parts else f"no aggregate, only {loose}"
        if self.phase in _PHASES:
            return f"{_PHASES[self.phase]} ({self.phase}) of spacing {self.spacing:.3g}: {words}"
        if self.phase == "other":
            return f"a melt without a known lattice: {words}"
        words += ", which is disordered (DIS)" * bool(self.phase and np.isfinite(self.spacing))
        return words + f", in a brush of height {self.brush_height:.3g}" * bool(is_brush)

    def doubt_in_words(self) -> str:
        """A sentence, or nothing.

        >>> SizeDistribution({"worm": [9, 9]}, doubts=[("worm", "micelle", 1)]).doubt_in_words()
        'In doubt: one worm may be a micelle.'
        """
        if not len(self.numbers):
            return "In doubt: the chains may have begun to gather." * (self.confidence < DOUBT)
        parts = [
            f"{_counted(count, kind)} may "
            + (
                "have begun to part into domains"
                if kind == "melt" and other == "free"
                else "be there by chance"
                if other == "free"
                else f"be {f'a {other}' if count == 1 else f'{other}s'}"
            )
            for kind, other, count in self.doubts
        ]
        return f"In doubt: {listed(parts)}." if parts else ""


def _counted(count: int, name: str) -> str:
    number = _NUMBERS[count - 1] if count <= len(_NUMBERS) else f"{count:,}"
    return f"{number} {name}{'s' * (count > 1)}"


def listed(parts: list[str]) -> str:
    return ", ".join(parts[:-1]) + ", and " * (len(parts) > 1) + parts[-1]
