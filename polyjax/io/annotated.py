"""Trajectories with results per bead, written a frame at a time and safe to resume."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BufferedWriter
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Shaped

from polyjax.box import Box
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame

FORMATS = ("lammpstrj", "gsd")

Columns = Mapping[str, Shaped[np.ndarray, " beads"]]

_ROWS_AT_ONCE = 2**16


def check_format(key: str, suffix: str) -> None:
    if suffix not in FORMATS:
        raise PolyjaxError(f"{key} is {suffix!r}.", f"Choose {' or '.join(FORMATS)}.")


class Writer(ABC):
    @abstractmethod
    def append(self, frame: Frame, columns: Columns) -> int:
        """Write a frame through to the file, and return the mark to resume from."""


@contextmanager
def open_annotated(path: Path, mark: int = 0) -> Iterator[Writer]:
    """Open a dump or a GSD file, by its suffix, to go on after the frame that gave `mark`."""
    if path.suffix == ".gsd":
        import gsd.hoomd  # the rest of polyjax works without it

        with gsd.hoomd.open(path, "r+" if mark else "w") as snapshots:
            yield _GsdWriter(snapshots, mark)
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
            "type": _types(frame),
            **dict(zip("xyz", frame.positions.T, strict=True)),
            **columns,
        }
        formats = [
            "%.9g" if name in ("x", "y", "z") else "%.5g" if values.dtype.kind == "f" else "%s"
            for name, values in table.items()
        ]
        self._file.write(
            f"ITEM: TIMESTEP\n{frame.step}\nITEM: NUMBER OF ATOMS\n{len(frame)}\n"
            f"{_box_item(frame.box)}ITEM: ATOMS {' '.join(table)}\n".encode()
        )
        line = " ".join(formats) + "\n"
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            rows = zip(
                *(values[start : start + _ROWS_AT_ONCE].tolist() for values in table.values()),
                strict=True,
            )
            self._file.write("".join(map(line.__mod__, rows)).encode())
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
    def __init__(self, snapshots: Any, mark: int) -> None:
        self._snapshots, self._written = snapshots, mark

    def append(self, frame: Frame, columns: Columns) -> int:
        # GSD cannot be cut short, so a frame that was written just before an interruption stays.
        if self._written >= len(self._snapshots):
            self._snapshots.append(_snapshot(frame, columns))
            self._snapshots.flush()
        self._written += 1
        return self._written


def _snapshot(frame: Frame, columns: Columns) -> Any:
    import gsd.hoomd

    cell = _upright(frame.box.matrix)
    (lx, _, _), (xy, ly, _), (xz, yz, lz) = cell
    fractions = frame.box.fractional(frame.positions - frame.box.origin) % 1
    names, type_ids = np.unique(_types(frame), return_inverse=True)

    snapshot = gsd.hoomd.Frame()
    snapshot.configuration.step = frame.step
    snapshot.configuration.box = [lx, ly, lz, xy / ly, xz / lz, yz / lz]
    snapshot.particles.N = len(frame)
    snapshot.particles.position = (fractions - 0.5) @ cell
    snapshot.particles.types, snapshot.particles.typeid = names.tolist(), type_ids
    if frame.bonds is not None:
        snapshot.bonds.N, snapshot.bonds.types, snapshot.bonds.group = (
            len(frame.bonds),
            ["bond"],
            frame.bonds,
        )
    for name, values in {"id": frame.ids, "mol": _molecules(frame), **columns}.items():
        snapshot.log[f"particles/{name}"] = values
    return snapshot


def _upright(matrix: Float[np.ndarray, "3 3"]) -> Float[np.ndarray, "3 3"]:
    """The same cell, with its first vector along x and its second in the xy plane."""
    return np.linalg.cholesky(matrix @ matrix.T)


def _is_restricted(box: Box) -> bool:
    return not np.triu(box.matrix, 1).any() and bool((np.diag(box.matrix) > 0).all())


def _molecules(frame: Frame) -> np.ndarray:
    return np.zeros(len(frame), int) if frame.molecules is None else frame.molecules


def _types(frame: Frame) -> np.ndarray:
    return (
        np.full(len(frame), "1") if frame.types is None else np.char.replace(frame.types, " ", "_")
    )
