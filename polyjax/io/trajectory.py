"""A lazy sequence of frames from one or more files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import SupportsIndex, overload

from polyjax.frame import Frame


class Source(ABC):
    """One file. A reader of a new format provides this much."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []  # what was left out of the file, for the user to know

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        """Open the file once, and yield these frames."""


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """Frames that are read on demand. A slice, or a list of indices, gives another trajectory."""

    entries: Sequence[tuple[Source, int]]
    topology: Frame | None = None

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"<Trajectory of {len(self)} frames from {len(self.sources)} files>"

    def __iter__(self) -> Iterator[Frame]:
        for source, entries in groupby(self.entries, key=itemgetter(0)):
            for frame in source.read([index for _, index in entries]):
                yield frame if self.topology is None else frame.with_topology(self.topology)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Frame: ...

    @overload
    def __getitem__(self, index: slice | list[int]) -> "Trajectory": ...

    def __getitem__(self, index: SupportsIndex | slice | list[int]) -> "Frame | Trajectory":
        if isinstance(index, slice):
            return replace(self, entries=self.entries[index])
        if isinstance(index, list):
            return replace(self, entries=[self.entries[each] for each in index])
        (frame,) = replace(self, entries=[self.entries[int(index)]])
        return frame

    @property
    def files(self) -> list[Path]:
        """The file of each frame."""
        return [source.path for source, _ in self.entries]

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(source for source, _ in self.entries))

    @property
    def notes(self) -> list[str]:
        return [note for source in self.sources for note in source.notes]


Frames = Trajectory | Sequence[Frame]


def pick(frames: Frames, indices: Iterable[int]) -> Iterator[Frame]:
    """These frames, one at a time. A file is not opened anew for each."""
    if isinstance(frames, Trajectory):
        return iter(frames[list(indices)])
    return (frames[index] for index in indices)
