"""Work in a process of its own, so that a crash or a lack of memory ends nothing else."""

import os
import signal
import traceback
from collections.abc import Callable, Iterable, Iterator
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import jax

_Item = TypeVar("_Item")


class Failure(Exception):
    """Why the work did not reach its end."""


def in_new_process(
    work: Callable[..., Iterable[_Item]], *arguments: object, on_cpu: bool = False
) -> Iterator[_Item]:
    """Each item as soon as `work(*arguments)` yields it, so that a later failure loses none."""
    context = get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_items, args=(sender, work, arguments, on_cpu))
    process.start()
    sender.close()
    try:
        while (item := receiver.recv()) is not None:
            if isinstance(item, Failure):
                raise item
            yield item
    except (EOFError, OSError):
        process.join()
        if process.exitcode == -signal.SIGKILL:
            raise Failure("killed, probably for lack of memory") from None
        raise Failure(f"crashed with exit code {process.exitcode}") from None
    finally:
        receiver.close()
        process.join(10)
        process.kill()


def _send_items(
    sender: Connection, work: Callable[..., Iterable[Any]], arguments: tuple, on_cpu: bool
) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the peers need the card too
    if on_cpu:
        jax.config.update("jax_platforms", "cpu")
    try:
        for item in work(*arguments):
            sender.send(item)
        sender.send(None)
    except Exception as error:
        text = str(error).lower()
        if (
            isinstance(error, MemoryError)
            or "resource_exhausted" in text
            or "out of memory" in text
        ):
            sender.send(Failure("out of memory"))
        else:
            traceback.print_exc()
            sender.send(Failure(" ".join(f"{type(error).__name__}: {error}".split())[:200]))
