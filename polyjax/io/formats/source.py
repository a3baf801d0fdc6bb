"""What the reader of each format provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

from polyjax.errors import PolyjaxError
from polyjax.system.frame import Frame

Named = tuple[Frame, Shaped[np.ndarray, " beads"]]


class Source(ABC):
    """One file. A reader of a new format provides this much."""

    FORMAT: str
    HAS_IDS = False
    """If not, its beads are those of the topology, in order."""
    ALWAYS_HAS_BOX = False
    TIME_UNIT = "time unit"
    """Of `times`, if it has any."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.unit: str | None = None  # of length, where the file or its format says
        self.notes: list[str] = []  # what was left out of the file, for the user to know
        self.steps: list[int | None] = []  # where they can be had without reading the frames
        self.has_steps = True  # if not, `steps` merely counts the frames
        self.times: list[float | None] = []  # likewise, where the format has them
        self.records_sides = False  # says which sides of the box are periodic
        self.share_scanned = 1.0  # less after a quick look at a large file
        self.has_positions = True

    def __len__(self) -> int:
        return len(self.steps)

    @abstractmethod
    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        """Open the file once, and yield these frames."""

    @property
    def parts(self) -> list["Source"]:
        """The files that it is read from."""
        return [self]

    def read_frame(self, index: int) -> Frame:
        (frame,) = self.read([index])
        return frame

    def note_missing_line_break(self) -> None:
        self.notes.append(
            f"{self.path} lacks a line break after a last number, which is taken to be whole."
        )

    def read_elements(self) -> Named | None:
        """The first frame, and each bead's element or atom name, where bonds may be guessed."""
        return None

    def note_incomplete(self, which: str, detail: str, is_only_frame: bool) -> None:
        found = f"{self.path}: {which} is incomplete{detail}"
        if is_only_frame:
            raise PolyjaxError(f"{found}.", "There is no other. Copy or write the file again.")
        self.notes.append(f"{found} and is left out.")


class FramesInMemory(Source):
    """Frames that the user has made, or has read already."""

    FORMAT = "frames in memory"

    def __init__(self, frames: Sequence[Frame]) -> None:
        super().__init__(Path("<frames>"))
        self._frames = tuple(frames)
        self.steps, self.times = [frame.step for frame in frames], [frame.time for frame in frames]

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        return (self._frames[index] for index in indices)
