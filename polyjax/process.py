"""The state of the process: its memory, and what a library call must leave as it was."""

import ctypes
import logging
import os
import platform
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def release_freed_memory() -> None:
    """glibc keeps for each thread what it has freed, which adds a third to a large frame's peak."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def undisturbed(*silenced: str) -> Iterator[None]:
    """Undo what a library does to the process when it is imported or called.

    That is: root log handlers, the environment, warnings filters, and the global random states.

    Args:
        silenced: Loggers that show only errors meanwhile.
    """
    handlers, environment = list(logging.root.handlers), dict(os.environ)
    filters, states = warnings.filters, (random.getstate(), np.random.get_state(legacy=False))  # noqa: NPY002
    own_filters = list(filters)
    levels = {logger: logger.level for logger in map(logging.getLogger, silenced)}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
        for handler in set(logging.root.handlers) - set(handlers):
            logging.root.removeHandler(handler)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment.items() - os.environ.items())
        filters[:] = own_filters  # type: ignore[index]
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
