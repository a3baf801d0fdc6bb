"""LAMMPS data files, read and written: one frame, and usually the bonds."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from polyjax.errors import PolyjaxError
from polyjax.io import text
from polyjax.io.digits import format_rows
from polyjax.io.formats.columns import (
    Columns,
    coordinates,
    frame_of,
    lammps_unit,
    read_table,
    restricted_cell,
)
from polyjax.io.formats.source import Source
from polyjax.system.box import Box
from polyjax.system.chains import Bonds
from polyjax.system.frame import Frame, check_bead_count, rows_of

ATOM_COUNT = re.compile(r"(?:^|\r)[ \t]*(\d{1,99})[ \t]+atoms\b", re.IGNORECASE | re.MULTILINE)

_MOLECULAR = "id mol type x y z"
_STYLES = {
    "atomic": "id type x y z",
    "charge": "id type q x y z",
    "bond": _MOLECULAR,
    "angle": _MOLECULAR,
    "molecular": _MOLECULAR,
    "full": "id mol type q x y z",
}
# These have the width of a commoner style, and are read only where the title names them.
_NAMED_STYLES = {
    "sphere": "id type _ _ x y z",
    "bpm": "id mol type _ _ x y z",
    "ellipsoid": "id type _ _ x y z",
    "dipole": "id type q x y z _ _ _",
    "template": "id mol _ _ type x y z",
}

_UNREAD_STYLES = "amoeba body dielectric dpd edpd electron line mdpd oxdna peri sph spin tri"
_ALL_STYLES = {*_STYLES, *_NAMED_STYLES, "hybrid", *_UNREAD_STYLES.split()}

_READ_SECTIONS = ("atoms", "bonds", "atom type labels")
_ROW = re.compile(r"\s*\d+\s+\S")

_Header = dict[str, list[float]]


class _Section(NamedTuple):
    comment: str
    lines: list[str]
    first_line: int

    @property
    def first_row(self) -> list[str]:
        return next(filter(None, map(text.words, self.lines)), [])


class DataFile(Source):
    """A data file, as a trajectory of one frame."""

    FORMAT = "LAMMPS data file"
    HAS_IDS = ALWAYS_HAS_BOX = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with text.open_binary(path) as file:
            opening = text.decode(file.read(2**16))
        if style := re.match(r".*units\s+=\s+(\w+)", opening, re.IGNORECASE):
            self.unit = lammps_unit(style[1])
        step = re.match(r".*timestep\s+=\s+(\d+)", opening, re.IGNORECASE)
        self.steps, self.has_steps = [int(step[1]) if step else 0], step is not None
        with text.located(path):
            check_bead_count(max(map(int, ATOM_COUNT.findall(opening)), default=0))

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        with text.open_binary(self.path) as file, text.located(self.path):
            content = text.decode(file.read())
            frame = _parse(content, self.steps[0] or 0)
        if text.ends_in_word(content) and not self.notes:
            self.note_missing_line_break()
        return (frame for _ in indices)


def with_type_labels(frame: Frame, labels: Mapping[str, str]) -> Frame:
    """Name the types that are given by number."""
    if frame.types is None:
        return replace(frame, type_labels=labels)
    kinds, kind_of = np.unique(frame.types, return_inverse=True)
    names = np.array([labels.get(kind, kind) for kind in kinds.tolist()])
    return replace(frame, types=names[kind_of], type_labels=labels)


def _parse(content: str, step: int) -> Frame:
    lines = content.splitlines()
    header, sections = _split(lines)
    atoms = _section(sections, "atoms")
    names = _atom_columns(atoms, has_bonds="bonds" in sections)
    columns = {name: index for index, name in enumerate(names) if name not in ("q", "_")}
    table = _read_section(header, sections, "atoms", columns)
    if not table["z"].any():
        header.setdefault("zlo zhi", [-0.5, 0.5])  # LAMMPS's default, left out in two dimensions
    box = _parse_box(header)
    frame = frame_of(table, coordinates(table), box, step=step)
    if labels := sections.get("atom type labels"):
        rows = map(text.words, labels.lines)
        frame = with_type_labels(frame, {row[0]: row[1] for row in rows if len(row) == 2})

    bonds = None
    if header.get("bonds", [0]) != [0]:
        pairs = _read_section(header, sections, "bonds", {"first": 2, "second": 3})
        bonded_ids = np.column_stack([pairs["first"], pairs["second"]])
        bonds = rows_of(bonded_ids, frame.ids)
        wrong = (bonds < 0).any(axis=1) | (bonds[:, 0] == bonds[:, 1])
        if wrong.any():
            raise PolyjaxError(
                f"a bond joins {bonded_ids[wrong][0].tolist()}, which are not two of its atoms.",
                "Repair the Bonds section.",
            )
    if not content[-1].isspace():
        _check_not_cut(content, list(sections)[-1], atoms, frame, bonds)
    return replace(frame, bonds=bonds)


def _check_not_cut(
    content: str, last: str, atoms: _Section, frame: Frame, bonds: Bonds | None
) -> None:
    """A bond whose last id has lost a digit joins two distant atoms."""
    is_cut = last == "atoms" and text.is_cut(
        content, list(filter(text.words, atoms.lines[-200:])), 0
    )
    if last == "bonds" and bonds is not None:
        lengths = np.linalg.norm(frame.bond_vectors(bonds), axis=1)
        is_cut = lengths[-1] > 1.5 * lengths[:-1].max(initial=np.median(lengths))
    if is_cut:
        raise PolyjaxError(
            "it stops without a line break, perhaps within a number.",
            "Add one if the file is whole; else copy or write it again.",
        )


def _split(lines: list[str]) -> tuple[_Header, dict[str, _Section]]:
    """The header's numbers by keyword, and the sections by name. The first line is a title."""
    titles = [index for index, line in enumerate(lines) if index and line.lstrip()[:1].isalpha()]
    # LAMMPS skips the line after a section's title, so some files put a heading there.
    for index in titles:
        below = lines[index + 1 : index + 2]
        if _name(lines[index]) in _READ_SECTIONS and below and not _ROW.match(below[0]):
            lines[index + 1] = ""
    titles = [index for index in titles if lines[index]]
    sections = {
        _name(lines[start]): _Section(
            lines[start].partition("#")[2].strip().lower(), lines[start + 1 : stop], start + 2
        )
        for start, stop in pairwise([*titles, len(lines)])
    }
    header: _Header = {}
    for index, line in enumerate(lines[1 : min(titles, default=len(lines))], start=2):
        words = text.words(line.lower())
        keyword = [word for word in words if word[0].isalpha()]
        try:
            header[" ".join(keyword)] = [float(word) for word in words[: len(words) - len(keyword)]]
        except ValueError:
            raise PolyjaxError(
                f"line {index} reads {line.strip()[:100]!r}.", "Repair the header."
            ) from None
    for name, section in sections.items():
        count = header.get(name, [0])[:1]
        has_first_row = name in _READ_SECTIONS and section.lines and text.words(section.lines[0])
        if has_first_row and count == [sum(map(bool, map(text.words, section.lines[1:])))]:
            section.lines[0] = ""
    return header, sections


def _name(title: str) -> str:
    return " ".join(text.words(title.lower()))


def _section(sections: dict[str, _Section], name: str) -> _Section:
    if name not in sections or not sections[name].first_row:
        raise PolyjaxError(
            f"the {name.title()} section is missing or empty.", "Copy or write the file again."
        )
    return sections[name]


def _atom_columns(atoms: _Section, has_bonds: bool) -> list[str]:
    row = atoms.first_row
    named = [word for word in re.split(r"[\s/]+", atoms.comment) if word in _ALL_STYLES]
    style = next(iter(named), "")  # any other comment is the user's own
    if style == "hybrid" and len(row) >= 5:
        return _STYLES["atomic"].split()  # the columns of its parts follow, in an unstated order
    styles = _STYLES | {name: _NAMED_STYLES[name] for name in {style} & {*_NAMED_STYLES}}
    fitting = [
        name for name, columns in styles.items() if len(row) - len(columns.split()) in (0, 3)
    ]
    if not style and fitting:
        # Without the comment, only `charge` and the molecular styles have the same width.
        style = fitting[-1] if has_bonds or (row[2].isdigit() and int(row[2])) else fitting[0]
    if style not in fitting:
        raise PolyjaxError(
            f"line {atoms.first_line - 1}: atoms of style `{style or '?'}` with {len(row)} columns "
            "cannot be read.",
            f"Name one of {', '.join(_STYLES)} in the title, as in `Atoms # full`, or give a dump.",
        )
    return styles[style].split()


def _read_section(
    header: _Header, sections: dict[str, _Section], name: str, columns: dict[str, int]
) -> Columns:
    section = _section(sections, name)
    width = max(len(section.first_row), max(columns.values()) + 1)
    table = read_table(section.lines, section.first_line, columns, width)
    promised = _numbers(header, name, 1)[0]
    if (found := len(table[next(iter(columns))])) != promised:
        raise PolyjaxError(
            f"the header gives {promised:.0f} {name}, and the file has {found}.",
            "Copy or write the file again.",
        )
    return table


def _parse_box(header: _Header) -> Box:
    if "avec" in header:
        header.setdefault("abc origin", [0.0, 0.0, 0.0])
        *vectors, origin = (
            _numbers(header, key, 3) for key in ("avec", "bvec", "cvec", "abc origin")
        )
        return Box(np.array(vectors), np.array(origin))
    low, high = np.array([_numbers(header, f"{axis}lo {axis}hi", 2) for axis in "xyz"]).T
    tilts = _numbers(header, "xy xz yz", 3) if "xy xz yz" in header else [0.0, 0.0, 0.0]
    return Box(restricted_cell(high - low, *tilts), low)


def _numbers(header: _Header, keyword: str, count: int) -> list[float]:
    if len(header.get(keyword, [])) != count:
        raise PolyjaxError(
            f"the header has no line of {count} number{'s' * (count > 1)} and `{keyword}`.",
            "Repair it, and mind that the first line of a data file is a title.",
        )
    return header[keyword]


def data_file(
    frame: Frame,
    style: str,
    types: Int[np.ndarray, " beads"],
    groups: Mapping[str, np.ndarray],
    others: Sequence[np.ndarray] = (),
    velocities: Float[np.ndarray, "beads 3"] | None = None,
) -> Iterator[bytes]:
    """The pieces of a data file, with all masses 1.

    Args:
        frame: A tilted box is turned upright.
        style: An atom style whose columns begin with id, mol and type.
        types: From 1.
        groups: Rows of the frame for each `bond` or `angle`.
        others: The style's columns between the type and x.
        velocities: In the axes of the upright box.
    """
    box, cell, chains = frame.box, frame.box.upright, frame.chains
    tilts = "{:.17g} {:.17g} {:.17g} xy xz yz".format(*cell[[1, 2, 2], [0, 0, 1]])
    header = [
        f"LAMMPS data file from polyjax, timestep = {frame.step}\n",
        f"{len(frame)} atoms\n{types.max()} atom types",
        *(f"{len(rows)} {name}s\n1 {name} types" for name, rows in groups.items()),
        "",
        *(f"0 {cell[axis, axis]:.17g} {name}lo {name}hi" for axis, name in enumerate("xyz")),
        *[tilts] * bool(np.abs(np.tril(cell, -1)).max() > 1e-6),
        *([] if others else ["\nMasses\n", *(f"{n + 1} 1" for n in range(types.max()))]),
        f"\nAtoms # {style}\n\n",
    ]
    yield "\n".join(header).encode()
    images, fractions = np.divmod(box.fractional(frame.positions - box.origin), 1)
    molecules = chains.by_row(chains.strand_of + 1, len(frame), 0)
    yield from format_rows(
        [frame.ids, molecules, types, *others, *(fractions @ cell).T, *images.astype(int).T]
    )
    if velocities is not None:
        yield b"\nVelocities\n\n"
        yield from format_rows([frame.ids, *velocities.astype(float).T])
    for name, rows in groups.items():
        if len(rows):
            yield f"\n{name.title()}s\n\n".encode()
            numbers = np.arange(1, len(rows) + 1)
            yield from format_rows([numbers, np.ones_like(numbers), *frame.ids[rows].T])


def viewer_topology(frame: Frame) -> bytes:
    """The bonds, and beads one bond wide, for a viewer to show a dump with."""
    bonds = frame.chains.bonds if frame.bonds is None else frame.bonds
    width = np.median(np.linalg.norm(frame.bond_vectors(bonds), axis=1))
    types = np.unique(frame.type_names, return_inverse=True)[1] + 1
    others = [np.full(len(frame), width, np.float32), np.ones(len(frame), int)]
    return b"".join(data_file(frame, "bpm/sphere", types, {"bond": bonds}, others))
