"""Trajectories with results per bead, written a frame at a time and safe to resume."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BufferedWriter
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

from polyjax.box import Box
from polyjax.frame import Frame
from polyjax.io.digits import format_rows
from polyjax.io.hoomd_gsd import append_frame, keep_frames

FORMATS = ("lammpstrj", "gsd")

Columns = Mapping[str, Shaped[np.ndarray, " beads"]]


class Writer(ABC):
    @abstractmethod
    def append(self, frame: Frame, columns: Columns) -> int:
        """Write a frame through to the file, and return the mark to resume from."""


@contextmanager
def open_annotated(path: Path, mark: int = 0) -> Iterator[Writer]:
    """Open a dump or a GSD file, by its suffix, to go on after the frame that gave `mark`."""
    if path.suffix == ".gsd":
        keep_frames(path, mark)
        yield _GsdWriter(path, mark)
    else:
        with path.open("ab") as file:
            file.truncate(mark)
            yield _DumpWriter(file)


class _DumpWriter(Writer):
    def __init__(self, file: BufferedWriter) -> None:
        self._file = file

    def append(self, frame: Frame, columns: Columns) -> int:
        table = {
            "id": frame.ids,
            "mol": _molecules(frame),
            "type": frame.type_names,
            **dict(zip("xyz", frame.positions.T, strict=True)),
            **columns,
        }
        self._file.write(
            f"ITEM: TIMESTEP\n{frame.step}\nITEM: NUMBER OF ATOMS\n{len(frame)}\n"
            f"{_box_item(frame.box)}ITEM: ATOMS {' '.join(table)}\n".encode()
        )
        self._file.writelines(format_rows(list(table.values())))
        self._file.flush()
        return self._file.tell()


def _box_item(box: Box) -> str:
    (_, _, _), (xy, _, _), (xz, yz, _) = box.matrix
    low, high = box.origin, box.origin + np.diag(box.matrix)
    if not _is_restricted(box):
        style, rows = "abc origin ", np.column_stack([box.matrix, box.origin])
    elif xy or xz or yz:
        overhangs = np.array([[0, xy, xz, xy + xz], [0, yz, 0, 0], [0, 0, 0, 0]])
        style = "xy xz yz "
        rows = np.column_stack(
            [low + overhangs.min(axis=1), high + overhangs.max(axis=1), [xy, xz, yz]]
        )
    else:
        style, rows = "", np.column_stack([low, high])
    sides = " ".join("pp" if periodic else "ff" for periodic in box.periodic)
    return f"ITEM: BOX BOUNDS {style}{sides}\n" + "".join(
        " ".join(map(repr, row)) + "\n" for row in rows.tolist()
    )


class _GsdWriter(Writer):
    def __init__(self, path: Path, mark: int) -> None:
        self._path, self._written = path, mark

    def append(self, frame: Frame, columns: Columns) -> int:
        append_frame(self._path, frame, {"id": frame.ids, "mol": _molecules(frame), **columns})
        self._written += 1
        return self._written


def _is_restricted(box: Box) -> bool:
    return not np.triu(box.matrix, 1).any() and bool((np.diag(box.matrix) > 0).all())


def _molecules(frame: Frame) -> np.ndarray:
    return np.zeros(len(frame), int) if frame.molecules is None else frame.molecules
