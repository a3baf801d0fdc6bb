"""Writing files that a power cut leaves whole or absent, and telling whether they have changed."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

DRAFT = "polyjax-draft-"
"""How the name of a file or folder begins until it is complete."""

_BLOCK_BYTES = 2**20


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the name `path` only once it is complete and on the disk."""
    draft = path.with_name(DRAFT + path.name)
    try:
        yield draft
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def sync(*paths: Path) -> None:
    """Wait until each file's content, or each folder's list of names, is on the disk."""
    for path in paths:
        # Some file systems cannot sync a folder.
        with suppress(*[OSError] * path.is_dir()):
            descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def files_in(path: Path) -> list[Path]:
    """The file itself, or all files below a folder. Links to folders are not followed."""
    below = sorted(path.rglob("*")) if path.is_dir() and not path.is_symlink() else [path]
    return [each for each in below if each.is_symlink() or each.is_file()]


def remove_empty_folders(folder: Path) -> None:
    """Those below a folder, and then the folder itself."""
    for each in [*sorted(folder.rglob("*/"), reverse=True), folder]:
        with suppress(OSError):
            each.rmdir()


def file_checksum(path: Path, start: int = 0, stop: int | None = None) -> str:
    """Of a file's bytes from `start` up to `stop`, or of as many of them as there are."""
    digest, left = hashlib.sha256(), (path.stat().st_size if stop is None else stop) - start
    with path.open("rb") as file:
        file.seek(start)
        while block := file.read(min(left, _BLOCK_BYTES)):
            digest.update(block)
            left -= len(block)
    return digest.hexdigest()[:16]


def checksum(*values: Any) -> str:
    """Of NumPy arrays, and of anything that JSON can hold, whatever its layout in a file."""
    digest = hashlib.sha256()
    for value in values:
        if hasattr(value, "tobytes"):
            digest.update(repr((value.dtype.str, value.shape)).encode() + value.tobytes())
        else:
            digest.update(json.dumps(json.loads(json.dumps(value)), sort_keys=True).encode())
    return digest.hexdigest()[:16]
