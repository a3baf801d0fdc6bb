"""Opening a stored model of any kind, for the settings of a run."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from polyjax.arguments import checked
from polyjax.crystal import CrystalModel
from polyjax.errors import PolyjaxError
from polyjax.morphology import MorphologyModel
from polyjax.store import models
from polyjax.store.recorder import Recorder

Model = TypeVar("Model", CrystalModel, MorphologyModel)


@checked
def load_model(folder: str | os.PathLike[str]) -> CrystalModel | MorphologyModel:
    """Open a stored model, whatever device and release wrote it.

    Args:
        folder: The `model` folder among the results of a run, or what was given to a model's
            `save`. One that does not match its checksum is refused.

    Returns:
        A crystal model or a morphology model, whichever the folder holds.

    >>> import tempfile
    >>> from polyjax import fit_crystal, samples
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit_crystal(samples.PVA_TRAJECTORY).save(f"{folder}/model")
    ...     load_model(f"{folder}/model").KIND
    'crystal'
    """
    stored = models.load(folder)
    try:
        kinds: dict[str, Any] = {kind.KIND: kind for kind in (CrystalModel, MorphologyModel)}
        return kinds[stored.kind].from_stored(stored)
    except (KeyError, TypeError, ValueError, PolyjaxError) as error:
        raise PolyjaxError(
            f"The model in {folder} is damaged: {type(error).__name__}: {error}",
            "Restore its model.json.",
        ) from None


def load_model_of(kind: type[Model], folder: str | os.PathLike[str]) -> Model:
    model = load_model(folder)
    if not isinstance(model, kind):
        raise PolyjaxError(
            f"{folder} holds a {model.KIND} model, and a {kind.KIND} model is needed.",
            "Give the model of a run of this experiment, or leave out model= to train one.",
        )
    return model


def earlier_model(kind: type[Model], recorder: Recorder) -> Model | None:
    """The model that an earlier attempt at this run has kept."""
    with suppress(PolyjaxError):
        if recorder.model_folder is not None:
            return load_model_of(kind, recorder.model_folder)
    return None


def check_as_trained(given: Mapping[str, object], trained: object) -> None:
    """Refuse settings that contradict the like-named attributes of a stored model's part."""
    for key, value in given.items():
        if value is not None and value != getattr(trained, key):
            raise PolyjaxError(
                f"{key} is {value}, but the model was trained with {getattr(trained, key)}.",
                f"Leave out {key} to apply the model, or model= to train a new one.",
            )
