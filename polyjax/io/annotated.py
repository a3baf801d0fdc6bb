"""Trajectories with results per bead, written a frame at a time and safe to resume."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BufferedWriter
from itertools import islice
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

from polyjax.io.digits import format_rows
from polyjax.io.hoomd_gsd import append_frame, keep_frames
from polyjax.runtime.disk import checksum, file_checksum
from polyjax.system.box import Box
from polyjax.system.frame import Frame

FORMATS = ("lammpstrj", "gsd")

_HEADER_LINES = 9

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


def read_columns(path: Path, names: Sequence[str]) -> Iterator[dict[str, np.ndarray]]:
    """Read values per bead back from a file that `open_annotated` wrote, a frame at a time.

    Args:
        path: A dump or a GSD file, told apart by its suffix.
        names: The columns, such as `["ae", "domain"]`.

    Yields:
        For each frame, an array of shape (beads,) by name, in the order of the ids. A dump's
        values come as float64, and a GSD file's in the type that they were written in.
    """
    if path.suffix == ".gsd":
        import gsd.fl  # the rest of polyjax works without it

        with gsd.fl.open(str(path), "r") as file:
            for index in range(file.nframes):
                yield {name: file.read_chunk(index, f"log/particles/{name}") for name in names}
        return
    with path.open("rb") as file:
        while header := list(islice(file, _HEADER_LINES)):
            present = header[-1].decode().split()[2:]
            rows, columns = islice(file, int(header[3])), [present.index(name) for name in names]
            table = np.loadtxt(rows, usecols=columns, ndmin=2, comments=None)
            yield dict(zip(names, table.T, strict=True))


def written_checksum(path: Path, start: int, stop: int) -> str | None:
    """Of what a file holds between two marks, or None if that cannot be read.

    The marks of a GSD file count frames, and those of any other file count bytes.
    """
    try:
        if path.suffix != ".gsd":
            return file_checksum(path, start, stop)
        import gsd.fl

        # Not of the bytes: GSD updates its index in place.
        with gsd.fl.open(str(path), "r") as file:
            names = ["particles/position", *sorted(file.find_matching_chunk_names("log/"))]
            chunks = [
                file.read_chunk(index, name)
                for index in range(start, stop)
                for name in names
                if file.chunk_exists(index, name)
            ]
            return checksum(*chunks) if stop <= file.nframes else None
    except (OSError, RuntimeError, ValueError, MemoryError):
        return None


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
