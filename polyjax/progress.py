"""Progress bars and checkpoints for long stages."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

_Item = TypeVar("_Item")


def track(
    items: Iterable[_Item], label: str, total: int | None = None, done: int = 0
) -> Iterable[_Item]:
    """Show a bar while iterating, if the `polyjax` logger is set to INFO."""
    layout = "{n_fmt}/{total_fmt} [{elapsed}, {remaining} left]"
    return _bar(label, layout, iterable=items, total=total, initial=done)


def meter(label: str, unit: str, total: int, done: int) -> tqdm:
    """A bar with a rate, to be moved with `update`."""
    layout = "{percentage:3.0f}% [{elapsed}, {remaining} left, {rate_noinv_fmt}]"
    return _bar(label, layout, total=total, initial=done, unit=f" {unit}", unit_scale=True)


def _bar(label: str, layout: str, **options: Any) -> tqdm:
    return tqdm(
        desc=label,
        disable=not logging.getLogger("polyjax").isEnabledFor(logging.INFO),
        mininterval=0.2 if sys.stderr.isatty() else 10,  # keeps a batch job's log short
        bar_format="{desc:<22} {bar:24} " + layout,
        **options,
    )


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the name `path` only once it is complete."""
    draft = path.with_name(f"draft-{path.name}")
    yield draft
    draft.replace(path)


@dataclass(frozen=True)
class Checkpoints:
    """Keeps the results of steps in a folder, so that a second attempt can skip them."""

    folder: Path | None = None

    def has(self, name: str) -> bool:
        return self.folder is not None and (self.folder / f"{name}.npz").exists()

    def remember(self, name: str, compute: Callable[[], Sequence[ArrayLike]]) -> list[np.ndarray]:
        if self.folder is None:
            return [np.asarray(array) for array in compute()]
        path = self.folder / f"{name}.npz"
        if not path.exists():
            with atomic(path) as draft:
                np.savez(draft, *compute())
        with np.load(path) as arrays:
            return list(arrays.values())

    def fix(self, name: str, number: int) -> int:
        """The number as the first attempt had it, though the devices may have changed since."""
        return int(self.remember(name, lambda: [number])[0])

    def remember_each(
        self,
        name: str,
        indices: Sequence[int],
        compute: Callable[[list[int]], Iterator[Sequence[ArrayLike]]],
        label: str,
    ) -> Iterator[list[np.ndarray]]:
        """A result per index, under a progress bar. `compute` yields the missing ones in order."""
        missing = compute([index for index in indices if not self.has(f"{name}-{index}")])
        for index in track(indices, label):
            yield self.remember(f"{name}-{index}", lambda: next(missing))


NO_CHECKPOINTS = Checkpoints()
