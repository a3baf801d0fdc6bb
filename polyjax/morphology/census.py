"""How the chains of a frame are shared among the kinds of aggregate, in numbers and in words."""

from typing import Any, NamedTuple

import numpy as np

from polyjax.morphology.kinds import KINDS

_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


class Census(NamedTuple):
    sizes: dict[str, list[int]]
    """By kind, the chains of each aggregate. All free chains are one entry."""
    is_bare: bool
    """Whether these count bare sites, in place of chains."""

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
        }

    def in_words(self) -> str:
        """
        >>> Census({"micelle": [47, 20, 6], "free": [2]}, is_bare=False).in_words()
        'three micelles of 6 to 47 chains, and 2 free chains'
        """
        unit, parts = "site" if self.is_bare else "chain", []
        for kind in sorted(set(self.sizes) - {"free"}, key=lambda k: (-self.shares[k], k)):
            count, least, most = len(sizes := self.sizes[kind]), min(sizes), max(sizes)
            number = _NUMBERS[count - 1] if count <= len(_NUMBERS) else f"{count:,}"
            span = f"{least:,} to " * (least < most) + f"{most:,}"
            name = "dense melt" if kind == "melt" else kind
            parts.append(f"{number} {name}{'s' * (count > 1)} of {span} {unit}s")
        free = sum(self.sizes.get("free", []))
        loose = f"{free:,} free {unit}{'s' * (free > 1)}"
        return listed(parts + [loose] * bool(free)) if parts else f"no aggregate, only {loose}"


def plural(kind: str) -> str:
    return {"free": "free chains", "melt": "a melt"}.get(kind, f"{kind}s")


def listed(parts: list[str]) -> str:
    return ", ".join(parts[:-1]) + ", and " * (len(parts) > 1) + parts[-1]
