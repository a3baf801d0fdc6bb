"""Models on disk: a JSON definition beside Orbax arrays, with no pickle and no device placement."""

import errno
import json
import os
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.process import undisturbed
from polyjax.runtime.disk import DRAFT, checksum, files_in, remove_empty_folders, sync

MODEL = "model"
"""The folder of the model among the results."""
FORMAT_VERSION = 1
DEFINITION_FILE = "model.json"
WEIGHTS_FOLDER = "weights"

_WRITE_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS


class Stored(NamedTuple):
    kind: str
    definition: dict[str, Any]
    arrays: dict[str, Any]


@undisturbed()  # Orbax logs through absl, which gives the root logger a handler
def save(folder: str | os.PathLike[str], model: Stored) -> None:
    """Write a new folder, which appears whole or not at all, with a checksum of all it holds."""
    folder = Path(folder).expanduser().absolute()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise PolyjaxError(f"{folder} exists already.", "Save the model under a new name.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    model = model._replace(arrays=jax.tree.map(np.asarray, model.arrays))
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=DRAFT) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        try:
            with _checkpointer() as checkpointer:
                checkpointer.save(draft / WEIGHTS_FOLDER, model.arrays)
        except ValueError as error:  # how TensorStore reports a write that failed
            codes = (code for code in _WRITE_ERRORS if os.strerror(code) in str(error))
            raise OSError(code := next(codes, errno.EIO), os.strerror(code), str(folder)) from error
        for marker in draft.rglob("commit_success.txt"):
            marker.write_text("")  # Orbax notes the user's path in it, and models get shared
        header = {
            "format_version": FORMAT_VERSION,
            "checksum": _checksum(model),
            "kind": model.kind,
        }
        (draft / DEFINITION_FILE).write_text(json.dumps(header | model.definition, indent=2) + "\n")
        sync(*draft.rglob("*"), draft)
        draft.replace(folder)
    sync(folder.parent)


@undisturbed()
def load(folder: str | os.PathLike[str]) -> Stored:
    """Read a folder that `save` wrote. One from before there were checksums is taken as it is."""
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
        expected = definition.pop("checksum", None)
        with _checkpointer() as checkpointer:
            model = Stored(kind, definition, checkpointer.restore(folder / WEIGHTS_FOLDER))
    except PolyjaxError:
        raise
    except Exception as error:  # Orbax raises a bare Exception for a missing chunk
        raise PolyjaxError(
            f"The model in {folder} is damaged: {str(error)[:200]}", "Copy the whole folder again."
        ) from None
    if expected not in (None, _checksum(model)):
        raise PolyjaxError(
            f"The model in {folder} is damaged: it does not match its checksum.",
            f"Copy the whole folder again. If you edited {DEFINITION_FILE} on purpose, delete its "
            "line `checksum`.",
        )
    return model


def remove(folder: Path) -> None:
    """Delete what `save` wrote in a folder, and the folder if nothing else is in it."""
    for file in [folder / DEFINITION_FILE, *files_in(folder / WEIGHTS_FOLDER)]:
        file.unlink(missing_ok=True)
    remove_empty_folders(folder)


def _checkpointer() -> Any:
    import orbax.checkpoint  # slow to import, and not every command stores a model

    return orbax.checkpoint.PyTreeCheckpointer()


def _checksum(model: Stored) -> str:
    """Of the values and not of the files, so that it does not depend on Orbax's layout."""
    named = {
        jax.tree_util.keystr(path, simple=True, separator="/"): checksum(np.asarray(leaf))
        for path, leaf in jax.tree.leaves_with_path(model.arrays)
    }
    return checksum(model.kind, model.definition, named)
