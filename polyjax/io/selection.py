"""The beads that a user wants analysed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.system.frame import Frame

Choices = str | int | Iterable[str | int] | None


@dataclass(frozen=True)
class Selection:
    """Beads of any of the types, and in any of the ranges of molecules. Empty means all."""

    types: tuple[str, ...]
    molecules: tuple[tuple[int, int], ...]

    @classmethod
    def parse(cls, types: Choices, molecules: Choices) -> "Selection":
        """
        >>> Selection.parse([1, "CH2"], ["3-8", 12])
        Selection(types=('1', 'CH2'), molecules=((3, 8), (12, 12)))
        """
        ranges = []
        for word in _words("data.molecules", molecules):
            if not (bounds := re.fullmatch(r"(\d{1,18})(?:-(\d{1,18}))?", word)):
                raise PolyjaxError(
                    f"data.molecules has {word!r}.", "Give numbers or ranges, as in [1-20,35]."
                )
            ranges.append((int(bounds[1]), int(bounds[2] or bounds[1])))
        return cls(_words("data.types", types), tuple(ranges))

    def of(self, frame: Frame) -> Frame:
        keep = np.ones(len(frame), bool)
        if self.types:
            present = [] if frame.types is None else np.unique(frame.types).tolist()
            types = [(frame.type_labels or {}).get(name, name) for name in self.types]
            if missing := [name for name in types if name not in present]:
                raise PolyjaxError(
                    f"data.types has {missing[0]!r}, and step {frame.step} has the types: "
                    f"{', '.join(present[:40]) or 'none'}.",
                    "Choose among those.",
                )
            keep &= np.isin(np.asarray(frame.types), types)
        if self.molecules:
            if (numbers := frame.molecules) is None:
                raise PolyjaxError(
                    "data.molecules is given, but the file does not number molecules.",
                    "Select by data.types, or add a data.topology that does.",
                )
            keep &= np.any([(numbers >= a) & (numbers <= b) for a, b in self.molecules], axis=0)
        if not keep.any():
            raise PolyjaxError(
                f"The selection holds no bead at step {frame.step}.",
                "Widen data.types or data.molecules; experiment=inspect lists both.",
            )
        return frame.select(keep)


def _words(key: str, choices: Any) -> tuple[str, ...]:
    if choices is None:
        return ()
    is_many = isinstance(choices, Iterable) and not isinstance(choices, str)
    words = list(choices) if is_many else [choices]
    if wrong := [each for each in words if not isinstance(each, str | Integral)]:
        raise PolyjaxError(f"{key} has {wrong[0]!r}.", "Give names or whole numbers.")
    return tuple(map(str, words))
