"""From the keyword arguments of a call in Python to the settings that a command has."""

import os
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from typing import Any, TypeVar

from polyjax.config import CrystalSettings, MorphologySettings
from polyjax.crystal.method import METHODS
from polyjax.errors import PolyjaxError, check_choice
from polyjax.io import Trajectory
from polyjax.io.reading import TrajectoryLike, as_trajectory
from polyjax.keys import flatten, merge
from polyjax.models import Model, load_model_of

_Settings = TypeVar("_Settings", CrystalSettings, MorphologySettings)

_OF_THE_COMMAND = "output", "overwrite", "parts", "part", "merge", "data.path"
_READING = "topology", "types", "molecules", "runs", "periodic"


def resolve_call(
    kind: type[_Settings], model_kind: type[Model], source: TrajectoryLike, given: Mapping[str, Any]
) -> tuple[_Settings, Trajectory, Model | None]:
    """The settings, the whole trajectory, and the model if one is given."""
    given = dict(given)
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

    nested = {
        key: asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
        for key, value in given.items()
    }
    of_data = vars(kind().data).keys() - {"path"}
    values = {"data." * (key in of_data) + key: value for key, value in flatten(nested).items()}
    if refused := [key for key in values if key in _OF_THE_COMMAND]:
        raise PolyjaxError(
            f"{refused[0]} is a setting of the command alone.",
            "Give the trajectory as the first argument, and write the result with its `save`.",
        )
    settings = merge(kind(), values)

    whole = as_trajectory(source, **{key: getattr(settings.data, key) for key in _READING})
    if isinstance(model, str | os.PathLike):
        model = load_model_of(model_kind, model)
    return settings, whole.with_dt(settings.data.dt), model
