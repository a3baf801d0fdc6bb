"""Trajectories with results per bead, written a frame at a time and safe to resume."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import BufferedWriter, BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polyjax.io.digits import format_rows
from polyjax.io.formats.hoomd_gsd import append_frame, keep_frames
from polyjax.io.tables import Table
from polyjax.runtime.disk import checksum, file_checksum
from polyjax.system.box import Box
from polyjax.system.frame import Frame

FORMATS = ("lammpstrj", "gsd")

_HEADER_LINES = 9

Columns = Mapping[str, np.ndarray]
Record = dict[str, Any]


class AnnotatedFrame(NamedTuple):
    """All that an analysis has to say of one frame."""

    frame: Frame
    columns: Columns
    record: Record
    """What the results for the whole run need of it: small, and fit for JSON."""
    tables: Mapping[str, Table] = {}
    """Rows to append to CSV files, by name."""
    source: Frame | None = None
    """The frame that was read, if `frame` is made from it."""


class Writer(ABC):
    @abstractmethod
    def append(self, frame: Frame, columns: Columns) -> int:
        """Write a frame through to the file, and return the mark to resume from."""


@contextmanager
def open_annotated(path: Path, mark: int = 0) -> Iterator[Writer]:
    """Open a dump, a GSD file or a file of `.arrays`, to go on after the frame that gave `mark`."""
    if path.suffix == ".gsd":
        keep_frames(path, mark)
        yield _GsdWriter(path, mark)
    else:
        with path.open("ab") as file:
            file.truncate(mark)
            yield (_ArrayWriter if path.suffix == ".arrays" else _DumpWriter)(file)


def read_columns(path: Path, indices: Iterable[int]) -> Iterator[dict[str, np.ndarray]]:
    """Read some frames back from a file that `open_annotated` wrote, in ascending order.

    Yields:
        For each, `id`, `x`, `y`, `z` and the columns that were written, each of shape (beads,).
    """
    if path.suffix == ".gsd":
        import gsd.hoomd  # the rest of polyjax works without it

        with gsd.hoomd.open(path) as snapshots:
            for snapshot in (snapshots[index] for index in indices):
                logged = {
                    name.removeprefix("particles/"): each for name, each in snapshot.log.items()
                }
                positions = dict(zip("xyz", snapshot.particles.position.T, strict=True))
                yield {"id": logged.pop("id"), **positions} | {
                    name: logged[name] for name in logged if name != "mol"
                }
        return
    import pandas as pd  # slow to import, and most commands do without it

    with path.open("rb") as file:
        headers = enumerate(iter(lambda: list(islice(file, _HEADER_LINES)), []))
        for index in indices:
            for number, header in headers:
                rows = b"".join(
                    [header[-1].removeprefix(b"ITEM: ATOMS "), *islice(file, int(header[3]))]
                )
                if number == index:
                    table = pd.read_csv(
                        BytesIO(rows),
                        sep=" ",
                        quoting=csv.QUOTE_NONE,
                        usecols=lambda name: name not in ("mol", "type"),
                    )
                    yield {name: column.to_numpy() for name, column in table.items()}
                    break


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


class _ArrayWriter(_DumpWriter):
    """The columns alone, of any shape and to the last bit."""

    def append(self, frame: Frame, columns: Columns) -> int:
        np.savez(archive := BytesIO(), allow_pickle=False, **columns)
        self._file.write(archive.getbuffer())
        self._file.flush()
        return self._file.tell()


def read_arrays(path: Path, start: int, stop: int) -> Columns:
    """The frame between two marks of a file of `.arrays`."""
    with path.open("rb") as file:
        file.seek(start)
        return dict(np.load(BytesIO(file.read(stop - start))))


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
