"""What identifies frames: to find them in users' tables, and to tell which form trajectories."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.io import Trajectory
from polyjax.io.tables import number_in, read_rows
from polyjax.morphology.molecules import Molecules


class FrameKey(NamedTuple):
    """One frame."""

    file: str
    step: int
    n_particles: int
    sequence: str
    """Empty unless all chains have the same."""

    def follows(self, before: "FrameKey") -> bool:
        """Whether this is the same system at a later step."""
        same_system = (before.n_particles, before.sequence) == (self.n_particles, self.sequence)
        return same_system and self.step > before.step


def sequence_of(molecules: Molecules) -> str:
    """The sequence that all chains share, read in either direction."""
    chains = molecules.strands
    if chains is None or not molecules.types or np.ptp(chains.lengths):
        return ""
    table = molecules.type_of[chains.rows].reshape(len(chains), -1)
    if not ((table == table[0]).all(axis=1) | (table == table[0, ::-1]).all(axis=1)).all():
        return ""
    names = [molecules.type_names[each] for each in table[0]]
    return ("" if max(map(len, names)) == 1 else "-").join(names)


class FrameTable(NamedTuple):
    """A user's CSV file that says something of some frames.

    A row names its frame by `file` and `step`, by either, or else by `sequence`. A file or a
    sequence alone stands for its last frame. Z0 and Z1 come as numbers.
    """

    path: Path
    keys: list[str]
    rows: dict[int, dict]
    """By line."""
    gives_names: bool
    fewest: int

    @classmethod
    def read(
        cls, path: Path, needed: Sequence[str], fewest: int, trajectory: Trajectory | None = None
    ) -> "FrameTable":
        """With a trajectory, rows that name files or steps are checked against it at once."""
        lines = read_rows(path)
        header = [name.lower() for name in lines[0][1]]
        if len(header) == 3 and set(header[0]) <= {"a", "b"}:  # as the authors publish their map
            header = ["sequence", "z0", "z1"]
        else:
            del lines[0]
        keys: list[str] = [key for key in ("file", "step") if key in header] or ["sequence"]
        if not {*keys, *needed} <= {*header}:
            raise PolyjaxError(
                f"{path} has the header {','.join(header)[:100]!r}.",
                f"It needs {' and '.join(needed)}, and file, step or sequence to say which frame a "
                "row means.",
            )
        rows = {}
        for line, cells in lines:
            row: dict = dict(zip(header, cells, strict=True))
            row |= {
                name: number_in(path, line, row[name])
                for name in {*keys, *needed} & {"step", "z0", "z1"}
            }
            row["name"] = " ".join(row.get("name", "").split())
            if row["name"] or "name" not in needed:
                rows[line] = row
        table = cls(path, keys, rows, "name" in needed, fewest)
        if trajectory is not None and keys != ["sequence"]:
            table.match(
                [
                    FrameKey(str(file), step, 0, "")
                    for file, step in zip(trajectory.files, trajectory.steps.tolist(), strict=True)
                ]
            )
        return table

    def match(self, entries: Sequence[FrameKey]) -> dict[int, dict]:
        """The rows that name one of these frames, by the frame's index."""
        path, keys, matches = self.path, self.keys, {}
        frames_by_key: dict[tuple, list[int]] = {}
        for index, entry in enumerate(entries):
            frames_by_key.setdefault(_key(entry._asdict(), keys), []).append(index)
        for line, row in self.rows.items():
            found = frames_by_key.get(_key(row, keys), [])
            if "file" in keys:
                found = [index for index in found if _same_file(entries[index].file, row["file"])]
            if not found and self.gives_names:  # or the frames near it would take another's name
                raise PolyjaxError(
                    f"{path}: line {line} fits none of the frames.",
                    "Correct or remove that landmark.",
                )
            if keys != ["sequence"] and len({entries[index].file for index in found}) > 1:
                raise PolyjaxError(
                    f"{path}: line {line} fits frames of several files.",
                    "Name its file and folder.",
                )
            if found:
                matches[found[-1]] = row
        if len(matches) < self.fewest:
            others = [entry for index, entry in enumerate(entries) if index not in matches]
            missed = "".join(
                f" One that it misses has file {entry.file}, step {entry.step} and sequence "
                f"{entry.sequence or 'unknown'}."
                for entry in others[-1:]
            )
            raise PolyjaxError(
                f"{path} names {len(matches)} of the frames, and must name at least {self.fewest}.",
                f"Give more frames that it lists.{missed}",
            )
        return matches


def _same_file(one: str, other: str) -> bool:
    """Whether the folders agree, as far as both paths give them."""
    ends = (
        reversed([part for part in Path(path.rstrip()).parts if part != ".."])
        for path in (one, other)
    )
    return all(a == b for a, b in zip(*ends, strict=False))


def _key(row: dict, keys: list[str]) -> tuple:
    sequence = row.get("sequence", "").upper()
    forms = {
        "file": Path(row.get("file", "").rstrip()).name,
        "step": row.get("step"),
        "sequence": min(sequence, sequence[::-1]),
    }
    return tuple(forms[key] for key in keys)


def find_trajectories(entries: Sequence[FrameKey], declared: bool | None = None) -> list[range]:
    """Runs of consecutive frames of one system at rising steps.

    Steps that rise by 1 are taken for an index into unrelated snapshots, unless `declared`.
    """
    breaks = [n for n in range(1, len(entries)) if not entries[n].follows(entries[n - 1])]
    runs = [
        range(start, stop)
        for start, stop in pairwise([0, *breaks, len(entries)])
        if stop - start > 1
    ]
    if declared is not None:
        return runs if declared else []
    # Final snapshots of different runs, a file each, can rise by chance, but not for long.
    return [
        run
        for run in runs
        if entries[run[-1]].step - entries[run[0]].step >= len(run)
        and (entries[run[0]].file == entries[run[1]].file or len(run) >= min(len(entries), 5))
    ]
