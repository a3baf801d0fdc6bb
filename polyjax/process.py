"""The state of the process, which only the command may change."""

import ctypes
import logging
import os
import platform
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

# glibc's M_ARENA_MAX, M_MMAP_MAX and M_TRIM_THRESHOLD
_ONE_HEAP_THAT_STAYS = {-8: 1, -4: 0, -1: 2**31 - 1}


def reuse_freed_memory() -> None:
    """Each frame would otherwise get its arrays as new pages, which takes a tenth of its time."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in _ONE_HEAP_THAT_STAYS.items():
            ctypes.CDLL(None).mallopt(option, value)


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
