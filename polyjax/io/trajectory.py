"""A lazy sequence of frames from one or more files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import SupportsIndex, overload

import numpy as np
from jaxtyping import Float, Int

from polyjax.arguments import checked
from polyjax.errors import check_range
from polyjax.io.formats.source import FramesInMemory, Source
from polyjax.io.infer.additions import Additions
from polyjax.io.runs import StoredFrame
from polyjax.io.selection import Selection
from polyjax.system.frame import Frame


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """Frames that are read on demand. A slice, or a list of indices, gives another trajectory."""

    entries: Sequence[StoredFrame]
    additions: Additions
    selection: Selection | None = None
    held: Mapping[StoredFrame, Frame] = field(default_factory=dict)
    """Frames that are in memory, and are not read again."""
    dt: float | None = None
    """The time per step, which takes the place of any times in the files."""

    @classmethod
    @checked
    def from_frames(cls, frames: Sequence[Frame]) -> "Trajectory":
        """One run of frames that are in memory, in the order given."""
        source = FramesInMemory(frames)
        entries = [StoredFrame(source, place) for place in range(len(frames))]
        held = dict(zip(entries, frames, strict=True))
        return cls(entries, Additions(None, None, None, {}, []), None, held)

    @checked
    def holding(self, indices: Iterable[int]) -> "Trajectory":
        """The same, with these frames read now and kept, for work that needs them often."""
        wanted = self[sorted({index % len(self) for index in indices})]
        return replace(self, held={**self.held, **dict(zip(wanted.entries, wanted, strict=True))})

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"<Trajectory of {len(self)} frames from {len(self.sources)} files>"

    def __iter__(self) -> Iterator[Frame]:
        for source, group in groupby(self.entries, key=attrgetter("source")):
            entries = list(group)
            missing = [entry.place for entry in entries if entry not in self.held]
            stored = source.read(missing) if missing else iter(())
            for entry in entries:
                if entry in self.held:
                    yield self.held[entry]
                    continue
                frame = self.additions.add_to(next(stored), entry)
                yield frame if self.selection is None else self.selection.of(frame)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Frame: ...

    @overload
    def __getitem__(self, index: slice | list[int]) -> "Trajectory": ...

    @checked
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
        return [entry.source.path for entry in self.entries]

    @property
    def runs(self) -> Int[np.ndarray, " frames"]:
        """The run of each frame, from 0. A slice keeps the numbers."""
        return np.array([entry.run for entry in self.entries], int)

    @property
    def steps(self) -> Int[np.ndarray, " frames"]:
        """The step of each frame, without reading the frames where the format allows."""
        return np.array([entry.step for entry in self.entries], int)

    @property
    def times(self) -> Float[np.ndarray, " frames"]:
        """The time of each frame in the file's unit, which is ps for GROMACS; NaN if unknown."""
        if self.dt is not None:
            return self.steps * self.dt
        return np.array([entry.time for entry in self.entries], float)

    @property
    def time_unit(self) -> str:
        """What rates are per: the unit of `times` where all are known, and otherwise a step."""
        if np.isnan(self.times).any():
            return "step" if any(source.has_steps for source in self.sources) else "frame"
        return "time unit" if self.dt is not None else self.sources[0].TIME_UNIT

    @property
    def run_spans(self) -> list[range]:
        """The indices of each run's frames."""
        starts = np.flatnonzero(np.diff(self.runs, prepend=-1)).tolist()
        return [range(*span) for span in pairwise([*starts, len(self)])]

    def with_dt(self, dt: float | None) -> "Trajectory":
        if dt is None:
            return self
        check_range("data.dt", dt, 1e-30, 1e30)
        return replace(self, dt=float(dt))

    @property
    def sources(self) -> list[Source]:
        """One for each file that frames are read from."""
        joined = dict.fromkeys(entry.source for entry in self.entries)
        return [part for source in joined for part in source.parts]

    @property
    def is_chosen(self) -> bool:
        """Whether the user has said which beads count: by a selection, or by making the frames."""
        return self.selection is not None or isinstance(self.entries[0].source, FramesInMemory)

    @property
    def unit(self) -> str | None:
        """The unit of length, where the files say."""
        return next((source.unit for source in self.sources if source.unit), None)

    @property
    def notes(self) -> list[str]:
        """What was left out of the files, or added to them."""
        return [note for source in self.sources for note in source.notes] + self.additions.notes


def evenly_spaced(n_frames: int, count: int) -> list[int]:
    """The indices of up to `count` frames, from the first to the last."""
    return np.unique(np.linspace(0, n_frames - 1, count).round().astype(int)).tolist()
