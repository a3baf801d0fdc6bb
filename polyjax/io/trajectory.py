"""A lazy sequence of frames from one or more files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import SupportsIndex, overload

import numpy as np
from jaxtyping import Shaped

from polyjax.errors import PolyjaxError
from polyjax.frame import Frame
from polyjax.io.selection import Selection
from polyjax.io.topology import with_guessed_bonds, with_topology

Named = tuple[Frame, Shaped[np.ndarray, " beads"]]


class Source(ABC):
    """One file. A reader of a new format provides this much."""

    FORMAT: str
    HAS_IDS = False
    """If not, its beads are those of the topology, in order."""
    ALWAYS_HAS_BOX = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.unit: str | None = None  # of length, where the file or its format says
        self.notes: list[str] = []  # what was left out of the file, for the user to know
        self.steps: list[int | None] = []  # where they can be had without reading the frames
        self.share_scanned = 1.0  # less after a quick look at a large file
        self.has_positions = True

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        """Open the file once, and yield these frames."""

    def read_elements(self) -> Named | None:
        """The first frame, and each bead's element or atom name, where bonds may be guessed."""
        return None

    def note_incomplete(self, which: str, detail: str, is_only_frame: bool) -> None:
        found = f"{self.path}: {which} is incomplete{detail}"
        if is_only_frame:
            raise PolyjaxError(f"{found}.", "There is no other. Copy or write the file again.")
        self.notes.append(f"{found} and is left out.")


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """Frames that are read on demand. A slice, or a list of indices, gives another trajectory."""

    entries: Sequence[tuple[Source, int]]
    topology: Frame | None = None
    selection: Selection | None = None
    guessed: Frame | None = None
    """A frame whose bonds, found from distances, serve all frames of the same atoms."""
    topology_notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"<Trajectory of {len(self)} frames from {len(self.sources)} files>"

    def __iter__(self) -> Iterator[Frame]:
        for source, entries in groupby(self.entries, key=itemgetter(0)):
            for frame in source.read([index for _, index in entries]):
                if self.topology is not None:
                    if not source.HAS_IDS and len(frame) == len(self.topology):
                        frame = replace(frame, ids=self.topology.ids)
                    frame = with_topology(frame, self.topology)
                if self.guessed is not None:
                    frame = with_guessed_bonds(frame, self.guessed)
                yield frame if self.selection is None else self.selection.of(frame)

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
    def unit(self) -> str | None:
        """The unit of length, where the files say."""
        return next((source.unit for source in self.sources if source.unit), None)

    @property
    def notes(self) -> list[str]:
        return [*(note for source in self.sources for note in source.notes), *self.topology_notes]


Frames = Trajectory | Sequence[Frame]


def pick(frames: Frames, indices: Iterable[int]) -> Iterator[Frame]:
    """These frames, one at a time. A file is not opened anew for each."""
    if isinstance(frames, Trajectory):
        return iter(frames[list(indices)])
    return (frames[index] for index in indices)
