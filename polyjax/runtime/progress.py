"""Progress bars for long stages."""

import logging
import sys
from collections.abc import Iterable
from typing import Any, TypeVar

from tqdm import tqdm

_Item = TypeVar("_Item")


def track(
    items: Iterable[_Item], label: str, total: int | None = None, done: int = 0
) -> Iterable[_Item]:
    """Show a bar while iterating, if the `polyjax` logger is set to INFO."""
    layout = "{n_fmt}/{total_fmt} [{elapsed}, {remaining} left]"
    return _bar(label, layout, iterable=items, total=total, initial=done)


def meter(label: str, unit: str, total: int) -> tqdm:
    """A bar with a rate, to be moved with `update`."""
    layout = "{percentage:3.0f}% [{elapsed}, {remaining} left, {rate_noinv_fmt}]"
    return _bar(label, layout, total=total, unit=f" {unit}", unit_scale=True)


def skip(bar: tqdm, done: int) -> None:
    """Move a bar past the work of an earlier attempt, which must not count towards its rate."""
    if not bar.disable:
        bar.n = bar.last_print_n = bar.n + done
        bar.initial += done


def _bar(label: str, layout: str, **options: Any) -> tqdm:
    return tqdm(
        desc=label,
        disable=not logging.getLogger("polyjax").isEnabledFor(logging.INFO),
        mininterval=0.2 if sys.stderr.isatty() else 10,  # keeps a batch job's log short
        bar_format="{desc:<22} {bar:24} " + layout,
        **options,
    )
