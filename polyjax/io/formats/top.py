"""GROMACS text topologies. MDAnalysis's parser would need every file of the force field."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.io import text
from polyjax.io.formats.restraints import INTERMOLECULAR, Pairs, find_restraints, is_among
from polyjax.io.formats.source import Source
from polyjax.system.box import Box
from polyjax.system.frame import Frame, check_bead_count

_DEEPEST_INCLUDE = 20
_ASK_FOR_REPAIR = "Repair that line, or give the TPR file."

_SPRINGS = {"bonds": (6, 9, 10), "constraints": (2,)}  # function types
# Like GROMACS, without regard to case, hyphens and underscores.
_DIRECTIVES = re.compile(
    r"defaults|(atom|bond|constraint|pair|angle|dihedral|cmap)types|nonbondparams|implicit\w+params"
    r"|moleculetype|atoms|(virtualsites|dummies)[1-4n]|bonds|exclusions|pairs(nb)?|angles|dihedrals"
    r"|constraints|settles|(water|thole)?polarization|cmap|system|molecules"
    r"|(position|angle|distance|orientation|dihedral)restraintsz?|intermolecularinteractions"
)
_MISSING = "#include"  # among a molecule's sections, the files that it may go on in
_ASK_FOR_FILES = (
    "Put the included files beside it, set GMXLIB to their folder, or give the TPR file."
)

_Sections = dict[str, list[list[str]]]


class Missing(NamedTuple):
    """Stands where the lines of an included file would, had it been found."""

    name: str


@dataclass
class Preprocessor:
    """As GROMACS's: includes, conditions, macros, continued lines and comments."""

    macros: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    doubtful: dict[str, str] = field(default_factory=dict)
    """Each name that a condition found undefined, with a missing file that may define it."""

    def lines(self, path: Path) -> Iterator[str | Missing]:
        start = ""
        for line in self._active(path, 0):
            if isinstance(line, Missing):
                yield line
            elif line.endswith("\\"):  # even within a comment
                start += f"{line[:-1]} "
            else:
                whole, start = (start + line).partition(";")[0].strip(), ""
                yield from [whole] * bool(whole)

    def _active(self, path: Path, depth: int) -> Iterator[str | Missing]:
        conditions: list[bool] = []
        for number, line in enumerate(text.read_lines(path), start=1):
            if not (directive := re.match(r"\s*#\s*(\S*)\s*(.*)", line)):
                yield from [self._expanded(line.rstrip("\r\n"))] if all(conditions) else []
                continue
            command, rest = directive[1], directive[2].strip()
            place = f"line {number} of {path.name} reads {line.strip()[:80]!r}"
            if command in ("ifdef", "ifndef") and rest:
                conditions.append((rest in self.macros) == (command == "ifdef"))
                if rest not in self.macros and len(self.missing) > 1:
                    self.doubtful[rest] = ", ".join(self.missing[1:])  # after the force field
            elif command in ("else", "endif"):
                if not conditions:
                    raise PolyjaxError(f"{place}, with no #ifdef before it.", _ASK_FOR_REPAIR)
                was_true = conditions.pop()
                conditions += [not was_true] * (command == "else")
            elif not all(conditions):
                continue
            elif command == "define" and rest:
                name, *value = rest.split(maxsplit=1)
                self.macros[name] = "".join(value)
            elif command == "undef" and rest:
                self.macros.pop(rest, None)
            elif command == "include" and (quoted := re.match(r'["<]([^">]+)', rest)):
                if depth == _DEEPEST_INCLUDE:
                    raise PolyjaxError(f"{place}, and the includes form a loop.", _ASK_FOR_REPAIR)
                yield from self._included(quoted[1], path.parent, depth + 1)
            else:
                raise PolyjaxError(f"{place}, which GROMACS refuses too.", _ASK_FOR_REPAIR)
        if conditions:
            raise PolyjaxError(f"{path.name} ends within an #ifdef.", "Add its #endif.")

    def _included(self, name: str, beside: Path, depth: int) -> Iterator[str | Missing]:
        folders = [beside, *map(Path, filter(None, os.environ.get("GMXLIB", "").split(os.pathsep)))]
        folders += [Path(data, "top")] if (data := os.environ.get("GMXDATA")) else []
        if path := next(filter(Path.is_file, (each / name for each in folders)), None):
            yield from self._active(path, depth)
        else:
            self.missing.append(name)
            yield Missing(name)

    def _expanded(self, line: str) -> str:
        """Macros replace whole words, in the order of their definitions."""
        if self.macros.keys().isdisjoint(parts := re.split(r"(\w+)", line)):
            return line
        for name, value in self.macros.items():
            if value and name in parts:
                parts = re.split(r"(\w+)", "".join(value if p == name else p for p in parts))
        return "".join(parts)


class TopFile(Source):
    """A .top file, or an .itp file of one molecule."""

    FORMAT = "TOP"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.has_positions = False
        with text.located(path):
            self._frame = _system(path, preprocessor := Preprocessor())
            for name, files in preprocessor.doubtful.items():
                if self._depends_on(name):
                    raise PolyjaxError(
                        f"{files} was not found, and may define {name}, which changes the bonds.",
                        _ASK_FOR_FILES,
                    )

    def __len__(self) -> int:
        return 1

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        return (self._frame for _ in indices)

    def _depends_on(self, macro: str) -> bool:
        with suppress(PolyjaxError):  # as for POSRES, whose file need not be there
            other = _system(self.path, Preprocessor({macro: ""}))
            return not np.array_equal(np.asarray(other.bonds), np.asarray(self._frame.bonds))
        return False


def _system(path: Path, preprocessor: Preprocessor) -> Frame:
    kinds, system = _sections(preprocessor.lines(path))
    if system[_MISSING]:
        raise PolyjaxError(
            f"it includes {system[_MISSING][0][0]}, which was not found.", _ASK_FOR_FILES
        )
    if system["bonds"] or system["constraints"]:
        raise PolyjaxError(*INTERMOLECULAR)
    rows = system["molecules"] or [[name, "1"] for name in kinds if len(kinds) == 1]
    try:
        counts = [(row[0], int(row[1])) for row in rows if int(row[1])]
        if not counts:
            raise PolyjaxError("it lists no [ molecules ].", "Give the system's .top or TPR file.")
        return _frame(
            [(name, _molecule(name, kinds, preprocessor.missing), n) for name, n in counts]
        )
    except (ValueError, IndexError, OverflowError) as error:
        raise PolyjaxError(
            f"an atom, bond or molecule is malformed ({error}).", "Give the TPR file."
        ) from None


def _sections(lines: Iterable[str | Missing]) -> tuple[dict[str, _Sections], _Sections]:
    """The rows of each kind of molecule, and those of the system."""
    kinds: dict[str, _Sections] = {}
    system: _Sections = defaultdict(list)
    sections: _Sections = defaultdict(list)
    section, missing = "", list[str]()
    for line in lines:
        if isinstance(line, Missing):
            missing.append(line.name)
            continue
        title = (
            re.sub(r"[-_\s]", "", line[1:].partition("]")[0].lower()) if line[0] == "[" else None
        )
        if title in ("moleculetype", "system"):
            # A force field's water and ions, between two molecules, are part of neither.
            missing = [name for name in missing if Path(name).parent.suffix != ".ff"]
        sections[_MISSING] += [[name] for name in missing]
        missing = []
        if title is not None:
            if not _DIRECTIVES.fullmatch(section := title):
                raise PolyjaxError(f"GROMACS has no directive {line[:80]}.", "Correct its name.")
            if section in ("system", "molecules", "intermolecularinteractions"):
                sections = system
        elif section == "moleculetype":
            if (name := line.split()[0]) in kinds:
                raise PolyjaxError(f"the molecule {name} is defined twice.", "Remove one.")
            kinds[name] = sections = defaultdict(list)
        else:
            sections[section].append(line.split())
    sections[_MISSING] += [[name] for name in missing]
    return kinds, system


def _molecule(name: str, kinds: dict[str, _Sections], missing: list[str]) -> _Sections:
    """Case matters only between names that differ in nothing else."""
    fitting = [name] if name in kinds else [each for each in kinds if each.lower() == name.lower()]
    if len(fitting) > 1:
        raise PolyjaxError(
            f"the molecule {name} may be {' or '.join(fitting)}.", "Spell it as one of them."
        )
    if fitting and (files := kinds[fitting[0]][_MISSING]):
        raise PolyjaxError(
            f"it includes {files[0][0]}, which was not found and may hold part of {name}.",
            f"{_ASK_FOR_FILES} If that file holds no bonds, you can also delete its #include.",
        )
    if not fitting or not kinds[fitting[0]]["atoms"]:
        raise PolyjaxError(
            f"the molecule {name} is defined in no file that was found."
            + f" Not found: {', '.join(missing)}." * bool(missing),
            _ASK_FOR_FILES,
        )
    return kinds[fitting[0]]


def _frame(blocks: list[tuple[str, _Sections, int]]) -> Frame:
    check_bead_count(sum(abs(count) * len(sections["atoms"]) for _, sections, count in blocks))
    names, sizes, bonds, start = [], [], [], 0
    for name, sections, count in blocks:
        atoms = [row[4] for row in sections["atoms"]]
        if [int(row[0]) for row in sections["atoms"]] != list(range(1, len(atoms) + 1)):
            raise ValueError(f"the atoms of {name} are not numbered 1, 2, 3, ...")
        firsts = start + len(atoms) * np.arange(count)
        bonds.append((_bonds(name, sections) + firsts[:, None, None]).reshape(-1, 2))
        names.append(np.tile(atoms, count))
        sizes += [len(atoms)] * count
        start += len(atoms) * count
    positions, molecules = np.zeros((start, 3)), 1 + np.repeat(np.arange(len(sizes)), sizes)
    return Frame.from_arrays(
        positions, Box.around(positions), np.vstack(bonds), molecules, np.concatenate(names)
    )


def _bonds(name: str, sections: _Sections) -> Pairs:
    chemical, springs, sites = (list[list[str]]() for _ in range(3))
    harmonic, size = list[list[float]](), len(sections["atoms"])
    for section, functions in _SPRINGS.items():
        for row in sections[section]:
            function = int(row[2]) if row[2:] else 1
            (springs if function in functions else chemical).append([row[0], row[1]])
            if function not in functions:
                given = text.numbers(row[3:5]) if (section, function) == ("bonds", 1) else []
                harmonic.append(given if len(given) == 2 else [np.nan] * 2)
    chemical += [
        [row[0], str(int(row[0]) + step)] for row in sections["settles"] for step in (1, 2)
    ]
    harmonic += [[np.nan] * 2] * (len(chemical) - len(harmonic))
    for section, rows in sections.items():
        if section.startswith(("virtualsites", "dummies")):
            sites += [[row[0], row[2 if section.endswith("n") else 1]] for row in rows]
    plain, weak, built = (
        np.array(each, int).reshape(-1, 2) - 1 for each in (chemical, springs, sites)
    )
    named = np.vstack([plain, weak, built])
    if (outside := named[(named < 0) | (named >= size)]).size:
        raise ValueError(f"{name} has {size} atoms, and atom {outside[0] + 1} is named")
    restraints = find_restraints(name, size, plain, np.reshape(harmonic, (-1, 2)), weak, built)
    bonds = np.unique(np.sort(np.vstack([plain, weak])), axis=0)
    return bonds[~is_among(bonds, restraints)]
