"""What happens at which step: the temperature, and when output is due."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polyjax.errors import PolyjaxError, check_choice, check_range

MAX_STEPS = 2 * 10**9
MAX_FRAMES = 100_000
SPACINGS = ("linear", "log")

_THERMO_ROWS = 500
_FIRST_LOG_STEP = 100  # one time unit, in which a chain hardly moves


class Stage(NamedTuple):
    T_start: float
    T_end: float
    steps: int


@dataclass(frozen=True)
class Schedule:
    """Linear ramps and holds, one after another from step 0. Before that, the first T is held."""

    stages: tuple[Stage, ...]

    @classmethod
    def of(cls, *stages: Any) -> "Schedule":
        """From rows of (T_start, T_end, steps), or (T, steps) for a hold.

        >>> Schedule.of((0.9, 1000), (0.9, 0.7, 4000)).temperature(3000)
        0.8
        """
        checked: list[Stage] = []
        stage: Any
        for stage in stages or ([],):
            is_row = isinstance(stage, Sequence) and len(stage) in (2, 3)
            if not is_row or not all(type(value) in (int, float) for value in stage):
                raise PolyjaxError(
                    f"The schedule has the stage {stage!r}.",
                    "Give ramps as [T_start,T_end,steps] and holds as [T,steps], as in "
                    "'schedule=[[0.9,0.7,50000],[0.7,100000]]'.",
                )
            check_range("T_start", stage[0], 0.001, 100)
            check_range("T_end", stage[-2], 0.001, 100)
            check_range("steps", stage[-1], 1, MAX_STEPS)
            checked.append(Stage(float(stage[0]), float(stage[-2]), round(stage[-1])))
        check_range("steps", sum(stage.steps for stage in checked), 1, MAX_STEPS)
        return cls(tuple(checked))

    @property
    def steps(self) -> int:
        return sum(stage.steps for stage in self.stages)

    def ramp_at(self, step: int) -> tuple[int, int, float, float]:
        """The stage that goes on from a step: its start and stop, first T, and change per step."""
        if step < 0:
            return step, 0, self.stages[0].T_start, 0.0
        start = 0
        for first, last, steps in self.stages:
            if step < start + steps:
                return start, start + steps, first, (last - first) / steps
            start += steps
        return start, MAX_STEPS, self.stages[-1].T_end, 0.0

    def temperature(self, step: int) -> float:
        """The set temperature on reaching a step."""
        start, _, first, slope = self.ramp_at(step - 1)
        return round(first + slope * (step - start), 9)


def frame_steps(steps: int, frames: int, spacing: str) -> list[int]:
    """Step 0 and `frames` more up to the last step, or fewer if they would coincide.

    >>> frame_steps(100_000, 4, "log")
    [0, 100, 1000, 10000, 100000]
    """
    check_range("frames", frames, 1, MAX_FRAMES)
    check_choice("frame_spacing", spacing, SPACINGS)
    if spacing == "linear":
        later = np.linspace(0, steps, frames + 1)
    else:
        later = np.geomspace(steps, max(min(_FIRST_LOG_STEP, steps / 100), 1), frames)
    return sorted({0, *later.round().astype(int).tolist()})


def thermo_steps(steps: int, every: int | None) -> list[int]:
    """By default, a few hundred at a round interval."""
    if every is None:
        least = max(steps / _THERMO_ROWS, min(100, steps / 10), 1)
        decade = 10 ** math.floor(math.log10(least))
        every = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= least)
    check_range("thermo_every", every, math.ceil(steps / MAX_FRAMES), MAX_STEPS)
    return [*range(0, steps, every), steps]
