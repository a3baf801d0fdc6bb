"""Compiled code takes memory maps, of which Linux allows a process 65,530 before it crashes.

The analysis of one system takes several thousand, so a notebook gets there with a dozen systems.
"""

import gc
import threading
from pathlib import Path
from typing import Any

import jax
from jax import monitoring

MOST_MAPS = 40_000
_ABOUT_TO_CRASH = 60_000
_WORTH_FORGETTING = 0.1  # of MOST_MAPS, where the user's own code keeps the count above it

_MAPS = Path("/proc/self/maps")
_JITTED = type(jax.jit(abs))
_has_compiled = threading.Event()
_left = 0


def _notice_compiling(event: str, duration_secs: float, **_: str | int) -> None:
    if "backend_compile" in event:
        _has_compiled.set()


monitoring.register_event_duration_secs_listener(_notice_compiling)


def make_room_for_code() -> None:
    """Forget polyjax's compiled code once there is too much. It is compiled again when used."""
    global _left
    if not _has_compiled.is_set():
        return
    _has_compiled.clear()
    _left = min(_left, count := _count())
    if count > min(max(MOST_MAPS, _left + _WORTH_FORGETTING * MOST_MAPS), _ABOUT_TO_CRASH):
        _forget_own_code()
        if _count() > _ABOUT_TO_CRASH - _WORTH_FORGETTING * MOST_MAPS:
            jax.clear_caches()  # the user's too, since the process would otherwise end
            gc.collect()
        _left = _count()


def _forget_own_code() -> None:
    function: Any
    for function in [each for each in gc.get_objects() if type(each) is _JITTED]:
        inner = getattr(function.__wrapped__, "func", function)  # of a partial
        if (inner.__module__ or "").partition(".")[0] == "polyjax":
            function.clear_cache()
    gc.collect()


def _count() -> int:
    return _MAPS.read_bytes().count(b"\n") if _MAPS.exists() else 0
