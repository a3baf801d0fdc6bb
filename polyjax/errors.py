"""What polyjax raises for bad input, and the commonest checks."""

import errno
from collections.abc import Collection
from contextlib import suppress
from typing import Any


class PolyjaxError(Exception):
    """Bad input or settings. The message says what was found, and then what to do."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}\n{remedy}".strip())


class BlowUp(PolyjaxError):
    """A simulation cannot go on. What it did up to here is sound, and is kept."""


class NotDifferentiable(PolyjaxError):
    def __init__(self) -> None:
        super().__init__(
            "Frames, fingerprints, labels and neighbour sums have sharp cutoffs, and no gradient.",
            "Differentiate polyjax.smooth_order(frame), which is a function of the positions.",
        )


def with_remedy(error: BaseException) -> str:
    """An error's message for the user. Those of the system name a cause only."""
    if isinstance(error, PolyjaxError):
        return str(error)
    is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if is_full:
        return (
            f"The disk is full, or your quota is used up: {error}\n"
            "Free some space, and repeat the command with this run's folder as output= to resume."
        )
    return (
        f"{error}\nCheck that the input can be read, and give an output= that you may write to, "
        "on a disk with room."
    )


class UnseenPhase(PolyjaxError):
    """A frame holds a phase that the model's training frames did not."""


def check_range(key: str, value: Any, least: float, most: float) -> None:
    with suppress(TypeError, ValueError):  # of what is no number
        if least <= value <= most:
            return
    raise PolyjaxError(f"{key} is {value}.", f"Give a value from {least:,} to {most:,}.")


def check_seed(seed: int) -> None:
    """For what hands it to JAX or scikit-learn, which take 32 bits."""
    check_range("seed", seed, 0, 2**32 - 1)


def check_choice(key: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise PolyjaxError(f"{key} is {value!r}.", f"Choose from {', '.join(choices)}.")
