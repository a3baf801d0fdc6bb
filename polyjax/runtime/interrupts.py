"""Ctrl-C that ends a command at the first press."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SECONDS_BETWEEN_REPEATS = 0.1


@contextmanager
def interruptible() -> Iterator[None]:
    """Repeat a Ctrl-C until it has left this block, as a KeyboardInterrupt and as nothing else.

    Python drops an exception that is raised in a callback of its garbage collector, where JAX
    spends some of its time; and an import may turn it into another.
    """
    pressed, ended = threading.Event(), threading.Event()

    def repeat() -> None:
        while not ended.wait(_SECONDS_BETWEEN_REPEATS):
            _thread.interrupt_main()

    def on_signal(*_: Any) -> None:
        if not pressed.is_set():
            pressed.set()
            repeater.start()
        if not ended.is_set() and not _is_tidying_up():
            raise KeyboardInterrupt

    def on_dropped(dropped: Any) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            hook(dropped)

    repeater = threading.Thread(target=repeat, daemon=True)
    handler, hook = signal.getsignal(signal.SIGINT), sys.unraisablehook
    if handler is not signal.SIG_IGN:  # as for a job that a script runs in the background
        signal.signal(signal.SIGINT, on_signal)
    sys.unraisablehook = on_dropped
    try:
        yield
    finally:
        ended.set()
        if pressed.is_set():
            repeater.join()
        signal.signal(signal.SIGINT, handler)
        sys.unraisablehook = hook
        if pressed.is_set():
            raise KeyboardInterrupt


def _is_tidying_up() -> bool:
    return isinstance(sys.exception(), KeyboardInterrupt)
