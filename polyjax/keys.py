"""Settings by the dotted keys of the command line."""

import difflib
from collections.abc import Iterable
from typing import Any


def flatten(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under the dotted keys that the command line uses."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def unknown_key(key: str, known: Iterable[str]) -> str:
    """The complaint, with the nearest key that there is."""
    keys = {each.lower(): each for each in known}
    nearest = difflib.get_close_matches(key.lower(), keys, n=1)
    return f"There is no setting {key!r}." + (
        f"\nDid you mean {keys[nearest[0]]}?" if nearest else ""
    )
