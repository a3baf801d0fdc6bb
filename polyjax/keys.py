"""Settings by their dotted keys, as the command line and a call in Python both give them."""

import difflib
import os
import typing
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from polyjax.errors import PolyjaxError, check_range

_WORDS = {float: "a number", int: "a whole number", str: "text", bool: "true or false"}
_TRUTH = dict.fromkeys(("true", "yes", "y", "on", "1"), True)
_TRUTH |= dict.fromkeys(("false", "no", "n", "off", "0"), False)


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


def merge(settings: Any, values: Mapping[str, Any], remedy: str = "") -> Any:
    """A dataclass of settings with these values in it, each as the type of its field.

    Where a setting is None unless it is given, `auto` and `all` leave it so. The `remedy` is for a
    key that there is not.
    """
    unset = flatten(asdict(settings))
    for key, value in values.items():
        if key not in unset:
            raise PolyjaxError(unknown_key(key, unset), remedy)
        if unset[key] is not None or not (isinstance(value, str) and value in ("auto", "all")):
            settings = _with(settings, key.split("."), key, value)
    check_range("seed", settings.seed or 0, 0, 2**31 - 1)
    return settings


def _with(settings: Any, names: list[str], key: str, value: Any) -> Any:
    name, *below = names
    if below:
        return replace(settings, **{name: _with(getattr(settings, name), below, key, value)})
    kind = next(each.type for each in fields(settings) if each.name == name)
    return replace(settings, **{name: _converted(key, value, typing.get_args(kind) or (kind,))})


def _converted(key: str, value: Any, allowed: tuple[Any, ...]) -> Any:
    """As the plain value that a summary can hold."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    elif key == "data.frames" and isinstance(value, slice):
        bounds = value.start, value.stop, value.step
        value = ":".join("" if each is None else str(each) for each in bounds)
    kind = allowed[0]
    if kind is Any:
        is_listed = isinstance(value, list | tuple | range)
        return [_converted(key, each, allowed) for each in value] if is_listed else value
    if value is None and type(None) in allowed:
        return None
    if isinstance(value, str | Real):
        with suppress(KeyError, ValueError):  # by way of its text, so that 1.5 is no whole number
            return _TRUTH[str(value).lower()] if kind is bool else kind(str(value))
    raise PolyjaxError(f"{key} is {value!r}.", f"Give {_WORDS[kind]}.")
