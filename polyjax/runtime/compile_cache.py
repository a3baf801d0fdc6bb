"""Upkeep of JAX's cache of compiled code, which jobs share without a lock."""

import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax

FAILURE = r"Error (reading|writing) persistent compilation cache entry"


def prune(folder: Path, most_bytes: int) -> None:
    """Delete the entries that were used longest ago, until the rest fit."""
    entries = []
    with suppress(OSError):
        for entry in folder.glob("*-cache"):
            with suppress(OSError):  # another job may be pruning too
                status = entry.stat()
                entries.append((max(status.st_atime, status.st_mtime), status.st_size, entry))
    for _, size, entry in sorted(entries, reverse=True):
        if (most_bytes := most_bytes - size) < 0:
            with suppress(OSError):
                entry.unlink()


def show_or_mend(show: Any, message: Warning | str, *details: Any, **named: Any) -> None:
    """JAX warns of a damaged entry at every use, and never replaces it unless it is deleted."""
    if not (failure := re.match(FAILURE, str(message))):
        show(message, *details, **named)
        return
    # The warning names only the function, whose other entries are healthy. JAX gives it while it
    # handles the error, whose frame has the key. An OSError says nothing of the content.
    _, error, trace = sys.exc_info()
    if failure[1] == "reading" and trace and not isinstance(error, OSError):
        key = trace.tb_frame.f_locals.get("cache_key")
        with suppress(OSError):
            Path(jax.config.values["jax_compilation_cache_dir"], f"{key}-cache").unlink()
