"""Opening a stored model of any kind."""

import os

from polyjax import store
from polyjax.crystal import CrystalModel
from polyjax.crystal import model as crystal
from polyjax.errors import PolyjaxError

_KINDS = {crystal.KIND: CrystalModel}


def load_model(folder: str | os.PathLike[str]) -> CrystalModel:
    """Open the `model` folder of a run, whatever device and release wrote it."""
    stored = store.load(folder)
    try:
        return _KINDS[stored.kind].from_stored(stored)
    except (KeyError, TypeError) as error:
        raise PolyjaxError(
            f"The model in {folder} is damaged: {error!r}", "Restore its model.json."
        ) from None
