"""The finished steps of a long stage, kept for a second attempt."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from polyjax.runtime.disk import atomic
from polyjax.runtime.progress import track


@dataclass(frozen=True)
class Checkpoints:
    """Keeps the results of steps in a folder, so that a second attempt can skip them.

    A step whose file is damaged is computed again.
    """

    folder: Path | None = None
    on_use: Callable[[str], None] = lambda _: None
    """Is told the name of each file before it is written or read."""
    prefix: str = ""
    """Of the files' names, to tell a second fit from the first."""

    def has(self, name: str) -> bool:
        return self.folder is not None and _is_whole_archive(
            self.folder / f"{self.prefix}{name}.npz"
        )

    def remember(self, name: str, compute: Callable[[], Sequence[Any]]) -> list[Any]:
        """The arrays that `compute` gives, left where they are; from a file, they are NumPy's."""
        if self.folder is None:
            return list(compute())
        path = self.folder / f"{self.prefix}{name}.npz"
        self.on_use(path.name)
        if self.has(name):
            with np.load(path) as stored:
                return list(stored.values())
        arrays = list(compute())
        with atomic(path) as draft:
            np.savez(draft, *jax.device_get(arrays))
        return arrays

    def fix(self, name: str, number: int) -> int:
        """The number as the first attempt had it, though the devices may have changed since."""
        return int(self.remember(name, lambda: [number])[0])

    def remember_each(
        self,
        name: str,
        indices: Sequence[int],
        compute: Callable[[list[int]], Iterator[Sequence[Any]]],
        label: str,
    ) -> Iterator[list[Any]]:
        """A result per index, under a progress bar. `compute` yields the missing ones in order."""
        missing = compute([index for index in indices if not self.has(f"{name}-{index}")])
        for index in track(indices, label):
            yield self.remember(f"{name}-{index}", lambda: next(missing))


NO_CHECKPOINTS = Checkpoints()


def _is_whole_archive(path: Path) -> bool:
    """Whether an `.npz` file is there, and matches the checksums that it carries."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:  # zipfile raises many kinds, by where the damage lies
        return False
