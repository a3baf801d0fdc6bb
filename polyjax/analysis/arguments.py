"""From the keyword arguments of a call in Python to the settings that a command has."""

import os
import typing
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass, replace
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from polyjax.config import CrystalSettings, MorphologySettings
from polyjax.crystal.method import METHODS
from polyjax.errors import PolyjaxError, check_choice, check_range
from polyjax.io import Trajectory
from polyjax.io.reading import TrajectoryLike, as_trajectory
from polyjax.keys import flatten, unknown_key
from polyjax.models import Model, load_model_of

_Settings = TypeVar("_Settings", CrystalSettings, MorphologySettings)

_OF_THE_COMMAND = "output", "overwrite", "parts", "part", "merge", "data.path"
_READING = "topology", "types", "molecules", "runs", "periodic"
_KINDS: dict[type, type] = {float: Real, int: Integral, str: str, bool: bool}


def resolve_call(
    kind: type[_Settings], model_kind: type[Model], source: TrajectoryLike, given: Mapping[str, Any]
) -> tuple[_Settings, Trajectory, Model | None]:
    """The settings, the whole trajectory, and the model if one is given."""
    settings, given = kind(), dict(given)
    model = given.get("model")
    if model is not None and not isinstance(model, str | os.PathLike):
        if not isinstance(model, model_kind):
            raise PolyjaxError(
                f"model is a {type(model).__name__}.",
                f"Give a {model_kind.KIND} model, or the folder of one.",
            )
        given["model"] = "given in Python"
    if isinstance(method := given.get("method"), str):
        check_choice("method", method, METHODS)
        given["method"] = METHODS[method]

    known = [key for key in flatten(asdict(settings)) if key not in _OF_THE_COMMAND]
    flat = flatten(
        {
            key: asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
            for key, value in given.items()
        }
    )
    for key, value in flat.items():
        key = f"data.{key}" if f"data.{key}" in known else key
        if key in _OF_THE_COMMAND:
            raise PolyjaxError(
                f"{key} is a setting of the command alone.",
                "Give the trajectory as the first argument, and write the result with its `save`.",
            )
        if key not in known:
            raise PolyjaxError(unknown_key(key, known))
        settings = _with(settings, key, value)
    check_range("seed", settings.seed, 0, 2**31 - 1)

    whole = as_trajectory(source, **{key: getattr(settings.data, key) for key in _READING})
    if isinstance(model, str | os.PathLike):
        model = load_model_of(model_kind, model)
    return settings, whole.with_dt(settings.data.dt), model


def _with(settings: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    if rest:
        return replace(settings, **{name: _with(getattr(settings, name), rest, value)})
    annotation = next(each.type for each in fields(settings) if each.name == name)
    return replace(
        settings, **{name: _checked(name, value, typing.get_args(annotation) or (annotation,))}
    )


def _checked(key: str, value: Any, allowed: tuple[Any, ...]) -> Any:
    """As the plain value that a summary can hold."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    elif key == "frames" and isinstance(value, slice):
        value = ":".join(
            "" if each is None else str(each) for each in (value.start, value.stop, value.step)
        )
    elif key == "frames" and isinstance(value, int):
        value = str(value)
    if value in (None, "auto", "all") and (type(None) in allowed or Any in allowed):
        return None
    if Any in allowed:
        if isinstance(value, list | tuple | range):
            return [_checked(key, each, allowed) for each in value]
        return value
    if not isinstance(value, _KINDS[allowed[0]]):
        words = {float: "a number", int: "a whole number", str: "text", bool: "True or False"}
        raise PolyjaxError(f"{key} is {value!r}.", f"Give {words[allowed[0]]}.")
    return allowed[0](value)
