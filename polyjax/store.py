"""Models on disk: a JSON definition beside Orbax arrays, with no pickle and no device placement."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp

from polyjax.errors import PolyjaxError

FORMAT_VERSION = 1
DEFINITION_FILE = "model.json"
WEIGHTS_FOLDER = "weights"


class Stored(NamedTuple):
    kind: str
    definition: dict[str, Any]
    arrays: dict[str, Any]


def save(folder: str | os.PathLike[str], model: Stored) -> None:
    """Write a new folder, which appears whole or not at all."""
    folder = Path(folder).expanduser().absolute()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise PolyjaxError(f"{folder} exists already.", "Save the model under a new name.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix="draft-") as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        with ocp.PyTreeCheckpointer() as checkpointer:
            checkpointer.save(draft / WEIGHTS_FOLDER, jax.tree.map(np.asarray, model.arrays))
        for marker in draft.rglob("commit_success.txt"):
            marker.write_text("")  # Orbax notes the user's path in it, and models get shared
        header = {"format_version": FORMAT_VERSION, "kind": model.kind}
        (draft / DEFINITION_FILE).write_text(json.dumps(header | model.definition, indent=2) + "\n")
        draft.replace(folder)


def load(folder: str | os.PathLike[str]) -> Stored:
    folder = Path(folder).expanduser().absolute()
    if not (folder / DEFINITION_FILE).is_file():
        raise PolyjaxError(
            f"{folder} is not a model: it has no {DEFINITION_FILE}.",
            "Give the `model` folder inside the results of a run.",
        )
    try:
        definition = json.loads((folder / DEFINITION_FILE).read_bytes())
        version, kind = definition.pop("format_version"), definition.pop("kind")
        if version > FORMAT_VERSION:
            raise PolyjaxError(
                f"{folder} has format version {version}; this release reads up to "
                f"{FORMAT_VERSION}.",
                "Upgrade polyjax.",
            )
        with ocp.PyTreeCheckpointer() as checkpointer:
            return Stored(kind, definition, checkpointer.restore(folder / WEIGHTS_FOLDER))
    except PolyjaxError:
        raise
    except Exception as error:  # Orbax raises a bare Exception for a missing chunk
        raise PolyjaxError(
            f"The model in {folder} is damaged: {str(error)[:200]}", "Copy the whole folder again."
        ) from None
