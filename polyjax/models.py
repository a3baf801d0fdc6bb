"""Opening a stored model of any kind."""

import os
from typing import Any, TypeVar

from polyjax.arguments import checked
from polyjax.crystal import CrystalModel
from polyjax.errors import PolyjaxError
from polyjax.morphology import MorphologyModel
from polyjax.runtime import store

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
    stored = store.load(folder)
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
