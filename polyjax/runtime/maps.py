"""Compiled code takes memory maps, of which Linux allows a process 65,530 before it crashes.

The analysis of one system takes several thousand, so a notebook gets there with a dozen systems.
"""

import gc
import threading
from pathlib import Path

import jax
from jax import monitoring

MOST_MAPS = 40_000

_MAPS = Path("/proc/self/maps")
_has_compiled = threading.Event()


def _notice_compiling(event: str, duration_secs: float, **_: str | int) -> None:
    if "backend_compile" in event:
        _has_compiled.set()


monitoring.register_event_duration_secs_listener(_notice_compiling)


def make_room_for_code() -> None:
    """Forget all compiled code once there is too much. What is used again is compiled again."""
    if _has_compiled.is_set():
        _has_compiled.clear()
        if _MAPS.exists() and _MAPS.read_bytes().count(b"\n") > MOST_MAPS:
            jax.clear_caches()
            gc.collect()
