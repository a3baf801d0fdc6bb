"""The one exception that polyjax raises for bad input."""


class PolyjaxError(Exception):
    """Bad input or settings. The message says what was found, and then what to do."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}\n{remedy}".strip())
