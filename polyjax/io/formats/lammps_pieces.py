"""Dumps that LAMMPS writes in pieces, a file for each processor, when their name has a `%`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.io.formats.lammps_dump import DumpFile
from polyjax.io.formats.source import Named, Source
from polyjax.system.frame import Frame

_MOST_OPEN_FILES = 200


class DumpPieces(Source):
    FORMAT = DumpFile.FORMAT
    HAS_IDS = ALWAYS_HAS_BOX = True

    def __init__(self, pieces: list[DumpFile]) -> None:
        shortest = min(pieces, key=len)
        super().__init__(pieces[0].path)
        self._pieces, self.notes = pieces, pieces[0].notes
        self.unit, self.records_sides = shortest.unit, shortest.records_sides
        self.steps, self.times = shortest.steps, shortest.times
        if shortest.share_scanned == 1 and any(len(piece) > len(self) for piece in pieces):
            self.notes.append(
                f"{shortest.path} ends at step {self.steps[-1]}, so the later frames of the other "
                "processors are left out."
            )

    @property
    def parts(self) -> list[Source]:
        return list(self._pieces)

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        indices = list(indices)
        if len(self._pieces) <= _MOST_OPEN_FILES:
            rows: Iterable = zip(*(each.read_piece(indices) for each in self._pieces), strict=True)
        else:
            rows = ([next(each.read_piece([at])) for each in self._pieces] for at in indices)
        return (self._whole([frame for frame in row if frame is not None]) for row in rows)

    def read_elements(self) -> Named | None:
        if not self._pieces[0].has_elements:
            return None
        named = [next(piece.read_piece([0], ("element",))) for piece in self._pieces]
        return self.read_frame(0), self._whole([each for each in named if each]).type_names

    def _whole(self, frames: list[Frame]) -> Frame:
        ids = np.concatenate([np.empty(0, int), *(frame.ids for frame in frames)])
        order = np.argsort(ids, kind="stable")
        if not frames or not np.diff(ids[order]).all():
            raise PolyjaxError(
                f"{self.path} and the other processors' files do not hold each atom once.",
                "Give the files of one run, or data.runs=separate if each is a run.",
            )

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(frame, name) for frame in frames])[order]

        names = ("positions", "ids", "types", "molecules")
        held = [name for name in names if all(getattr(each, name) is not None for each in frames)]
        labels = dict(item for frame in frames for item in (frame.type_labels or {}).items())
        columns: dict = dict.fromkeys(names) | {name: joined(name) for name in held}
        return replace(frames[0], type_labels=labels or None, **columns)


def join_pieces(sources: list[Source]) -> list[Source]:
    """Dumps with the same steps and box, and different atoms, become one source."""
    alike = defaultdict(list)
    for source in sources:
        if isinstance(source, DumpFile):
            alike[source.steps[0]].append(source)
    whole_of: dict[Source, Source] = {}
    for dumps in alike.values():
        with suppress(PolyjaxError):  # a damaged frame is named when it is used
            for pieces in _sets_of_pieces(dumps) if len(dumps) > 1 else []:
                whole_of |= dict.fromkeys(pieces, DumpPieces(pieces))
    return list(dict.fromkeys(whole_of.get(source, source) for source in sources))


def _sets_of_pieces(dumps: list[DumpFile]) -> Iterator[list[DumpFile]]:
    """Neighbours in the list. The search ends at a whole dump, or it would read every replica."""
    pieces: list[DumpFile] = []
    ids, matrix = set[int](), None
    for dump in dumps:
        (frame,) = dump.read_piece([0])
        own = [] if frame is None else frame.ids.tolist()
        is_same_box = frame is None or matrix is None or np.array_equal(frame.box.matrix, matrix)
        if pieces and not (is_same_box and ids.isdisjoint(own) and _same_steps(dump, pieces[0])):
            if len(pieces) == 1:
                return
            yield pieces
            pieces, ids, matrix = [], set(), None
        pieces.append(dump)
        ids.update(own)
        matrix = matrix if frame is None else frame.box.matrix
    if len(pieces) > 1:
        yield pieces


def _same_steps(first: Source, second: Source) -> bool:
    """As far as both go: a killed job leaves some files a frame longer."""
    return all(a == b for a, b in zip(first.steps, second.steps, strict=False))
