"""The frames of GROMACS: GRO, XTC and TRR, in nanometres and picoseconds."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from polyjax.io.formats.counted import CountedFile
from polyjax.io.formats.mdanalysis import (
    ANGSTROMS_PER_NANOMETRE,
    UniverseSource,
    bare_frame,
    library,
    universe_of,
)
from polyjax.io.formats.source import Source
from polyjax.system.frame import Frame, check_bead_count

_STEP_RANGE = 2**32


class GroFile(CountedFile):
    """Frame by frame, because MDAnalysis would read only the first."""

    FORMAT = "GRO"
    TIME_UNIT = "ps"
    TITLE_FIRST = True
    ROWS_AFTER_ATOMS = 1
    HAS_FIXED_FORMAT = True

    def __init__(self, path: Path, most_bytes: float = math.inf) -> None:
        super().__init__(path, most_bytes)
        self.unit = "nm"

    def may_be_cut(self, last_rows: list[str]) -> bool:
        box = last_rows[-1].split()  # its numbers all have as many decimals
        decimals = [len(word.partition(".")[2]) for word in box]
        is_short = not last_rows[-1][-1].isspace() and decimals[-1] < min(decimals[:-1], default=0)
        return len(box) not in (3, 9) or is_short

    def parse(self, lines: list[str], step: int, first_line: int) -> Frame:
        content = "\n".join([lines[0], *filter(str.strip, lines[1:]), ""])
        universe = universe_of(self.path, content, "gro")
        (frame,) = UniverseSource(universe, ANGSTROMS_PER_NANOMETRE).read([0])
        return replace(frame, step=step)


class XdrFile(Source):
    """XTC or TRR, by the low-level readers: the usual ones write hidden files beside the data."""

    TIME_UNIT = "ps"

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path)
        self.FORMAT, self.unit = name, "nm"
        with library(path), self._open() as file:
            check_bead_count(file.n_atoms)
            self._frames = list(range(len(file)))
            try:
                _read_xdr(file, self._frames[-1])
            except (OSError, StopIteration):
                self.note_incomplete("the last frame", "", len(self._frames) == 1)
                self._frames.pop()
            if name == "TRR":  # a frame may hold velocities or forces alone
                stored = ((index, _read_xdr(file, index)) for index in self._frames)
                held = [(index, each.step, each.time) for index, each in stored if each.hasx]
                self._frames = [index for index, _, _ in held]
                steps, times = (
                    np.array([each[1] for each in held], int),
                    np.array([each[2] for each in held], float),
                )
            else:
                steps, times = _xtc_clock(path, file.offsets[: len(self._frames)].astype(np.int64))
        steps = _whole_steps(steps, times.astype(float))
        self.steps, self.times = steps.tolist(), times.tolist()
        # Converters leave every step at 0, or count the frames.
        self.has_steps = bool(steps.any() and not np.array_equal(steps, np.arange(len(steps))))

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        with self._open() as file:
            for index in indices:
                with library(self.path):
                    stored = _read_xdr(file, self._frames[index])
                frame = bare_frame(stored.x, stored.box, self.steps[index] or 0)
                yield replace(frame, time=self.times[index])

    def _open(self) -> Any:
        with library(self.path, "MDAnalysis.lib.formats.libmdaxdr") as xdr:
            return getattr(xdr, f"{self.FORMAT}File")(str(self.path))


def _read_xdr(file: Any, index: int) -> Any:
    file.seek(index)
    return file.read()


def _xtc_clock(path: Path, offsets: Int[np.ndarray, " frames"]) -> tuple[np.ndarray, np.ndarray]:
    """Steps and times, from the third and fourth word of each frame: no positions are unpacked."""
    words = np.memmap(path, np.uint8, "r")[offsets[:, None] + np.arange(8, 16)]
    return words.view(">i4")[:, 0], words.view(">f4")[:, 1]


def _whole_steps(
    stored: Int[np.ndarray, " frames"], times: Float[np.ndarray, " frames"]
) -> Int[np.ndarray, " frames"]:
    """The files keep 32 bits of a step, so that it turns negative past 2³¹."""
    steps = stored.astype(np.int64) % _STEP_RANGE
    steps += _STEP_RANGE * np.cumsum(np.diff(steps, prepend=0) < -0.75 * _STEP_RANGE)
    if len(steps) > 1 and steps[-1] > steps[0] and times[-1] > times[0]:
        # A later file of a long run may begin past 2³², which only its time shows.
        first = times[0] * (steps[-1] - steps[0]) / (times[-1] - times[0])
        turns = (first - steps[0]) / _STEP_RANGE
        if turns > 0 and abs(turns - round(turns)) < 1e-3:
            steps += _STEP_RANGE * round(turns)
    return steps
