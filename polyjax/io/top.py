"""GROMACS text topologies. MDAnalysis's parser would need every file of the force field."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.io import text
from polyjax.io.restraints import Pairs, find_restraints, is_among
from polyjax.io.source import Source
from polyjax.system.box import Box
from polyjax.system.frame import Frame, check_bead_count

_SPRINGS = {"bonds": ("6", "9", "10"), "constraints": ("2",)}  # function types
_DEEPEST_INCLUDE = 20

_Sections = dict[str, list[list[str]]]


class TopFile(Source):
    """A .top file, or an .itp file of one molecule."""

    FORMAT = "TOP"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.has_positions = False
        with text.located(path):
            try:
                self._frame = _system(_rows(path, set(), 0))
            except (ValueError, IndexError) as error:
                raise PolyjaxError(
                    f"an atom, bond or molecule is malformed ({error}).", "Give the TPR file."
                ) from None

    def __len__(self) -> int:
        return 1

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        return (self._frame for _ in indices)


def _rows(path: Path, defined: set[str], depth: int) -> Iterator[str]:
    """The lines that GROMACS's preprocessor leaves. Includes that are not found are passed over."""
    conditions: list[bool] = []
    for line in text.read_lines(path):
        line = line.partition(";")[0].strip()
        command, _, rest = " ".join(line.removeprefix("#").split()).partition(" ")
        if not line.startswith("#"):
            if line and all(conditions):
                yield line
        elif command in ("ifdef", "ifndef"):
            conditions.append((rest in defined) == (command == "ifdef"))
        elif command in ("else", "endif"):
            was_true = conditions.pop()
            conditions += [not was_true] * (command == "else")
        elif command == "define" and all(conditions):
            defined.add(rest.split()[0])
        elif command == "include" and all(conditions) and depth < _DEEPEST_INCLUDE:
            folders = [str(path.parent), *os.environ.get("GMXLIB", "").split(os.pathsep)]
            files = (Path(folder, rest.strip('"<>')) for folder in folders if folder)
            if included := next(filter(Path.is_file, files), None):
                yield from _rows(included, defined, depth + 1)


def _system(lines: Iterable[str]) -> Frame:
    kinds: dict[str, _Sections] = {}
    counts: list[tuple[str, int]] = []
    sections: _Sections = defaultdict(list)
    section = ""
    for line in lines:
        words = line.split()
        if title := re.fullmatch(r"\[\s*(\w+)\s*\]", line):
            section = title[1].lower()
            if section == "system":  # what follows is between molecules, and no bond of theirs
                sections = defaultdict(list)
        elif section == "moleculetype":
            kinds[words[0]] = sections = defaultdict(list)
        elif section == "molecules":
            counts.append((words[0], int(words[1])))
        else:
            sections[section].append(words)
    counts = counts or [(name, 1) for name in kinds if len(kinds) == 1]
    counts = [(name, count) for name, count in counts if count]
    if not counts:
        raise PolyjaxError("it lists no [ molecules ].", "Give the system's .top or TPR file.")
    if missing := [name for name, _ in counts if not kinds.get(name, {}).get("atoms")]:
        raise PolyjaxError(
            f"the molecule {missing[0]} is defined in no file that was found.",
            "Put the included files beside it, set GMXLIB to their folder, or give the TPR file.",
        )
    check_bead_count(sum(count * len(kinds[name]["atoms"]) for name, count in counts))

    names, sizes, bonds, start = [], [], [], 0
    for name, count in counts:
        atoms = [row[4] for row in kinds[name]["atoms"]]
        firsts = start + len(atoms) * np.arange(count)
        bonds.append((_bonds(name, kinds[name]) + firsts[:, None, None]).reshape(-1, 2))
        names.append(np.tile(atoms, count))
        sizes += [len(atoms)] * count
        start += len(atoms) * count
    positions, molecules = np.zeros((start, 3)), 1 + np.repeat(np.arange(len(sizes)), sizes)
    frame = Frame.from_arrays(positions, Box.around(positions), np.vstack(bonds), molecules)
    return replace(frame, types=np.concatenate(names))


def _bonds(name: str, sections: _Sections) -> Pairs:
    chemical, springs, sites = (list[list[str]]() for _ in range(3))
    for section, functions in _SPRINGS.items():
        for row in sections[section]:
            (springs if row[2:3] and row[2] in functions else chemical).append(row[:2])
    chemical += [
        [row[0], str(int(row[0]) + step)] for row in sections["settles"] for step in (1, 2)
    ]
    for section, rows in sections.items():
        if section.startswith(("virtual_sites", "dummies")):
            sites += [[row[0], row[2 if section.endswith("n") else 1]] for row in rows]
    plain, weak, built = (
        np.array(each, int).reshape(-1, 2) - 1 for each in (chemical, springs, sites)
    )
    bonds = np.unique(np.sort(np.vstack([plain, weak])), axis=0)
    return bonds[
        ~is_among(bonds, find_restraints(name, len(sections["atoms"]), plain, weak, built))
    ]
