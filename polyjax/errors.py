"""What polyjax raises for bad input, and the commonest checks."""

from collections.abc import Collection


class PolyjaxError(Exception):
    """Bad input or settings. The message says what was found, and then what to do."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}\n{remedy}".strip())


class BlowUp(PolyjaxError):
    """A simulation cannot go on. What it did up to here is sound, and is kept."""


def check_range(key: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise PolyjaxError(f"{key} is {value}.", f"Give a value from {least:,} to {most:,}.")


def check_choice(key: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise PolyjaxError(f"{key} is {value!r}.", f"Choose from {', '.join(choices)}.")
