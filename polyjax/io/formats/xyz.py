"""XYZ files, plain or extended as ASE, OVITO and LAMMPS write them."""

import re

import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.io import text
from polyjax.io.formats.columns import coordinates, frame_of, read_table
from polyjax.io.formats.counted import CountedFile
from polyjax.io.formats.source import Named
from polyjax.system.box import Box
from polyjax.system.frame import Frame

_SETTING = re.compile(r"""\b(\w+)\s*=\s*("[^"]*"|'[^']*'|\{[^}]*\}|\[\[.*?\]\]|\[[^\]]*\]|\S+)""")
_ROLES = {
    "id": ("id", "particle_identifier"),
    "mol": ("mol", "molecule", "mol-id", "molecule_identifier"),
    "type": ("type", "species", "element", "z"),
}


class XyzFile(CountedFile):
    FORMAT = "XYZ"
    TITLE_FIRST = False
    ROWS_AFTER_ATOMS = 0

    def read_elements(self) -> Named | None:
        """Many files have a species beside a numbered type; most others have numbers alone."""
        with text.open_binary(self.path) as file:
            opening = text.decode(file.read(self._spans[0][1]))
        if not re.search(r"\s[Cc]", opening):  # no carbon
            return None
        (frame,) = self.read([0])
        as_species = re.sub(r"(?i)\btype(?=:[si]:1)", "number", opening, count=1)
        named = self.parse(as_species.splitlines(), 0, 0) if as_species != opening else frame
        return frame, (frame if named.types is None else named).type_names

    def may_be_cut(self, last_rows: list[str]) -> bool:
        return text.is_cut(last_rows[-1], last_rows, len(text.words(last_rows[0])))

    def parse(self, lines: list[str], step: int, first_line: int) -> Frame:
        filled = (index for index, line in enumerate(lines) if text.words(line))
        count, following = next(filled), next(filled)
        title = following if "=" in lines[following].partition("#")[0] else count + 1
        settings = {
            key.lower(): value.strip("\"'") for key, value in _SETTING.findall(lines[title])
        }
        rows = lines[title + 1 :]
        if "properties" in settings:
            columns, width = _columns(settings["properties"])
        else:
            columns = {"type": 0, "x": 1, "y": 2, "z": 3}
            width = max(len(next(filter(None, map(text.words, rows)))), 4)
        table = read_table(rows, first_line + title + 1, columns, width)
        if (
            "properties" not in settings
            and width > 4
            and not (table["x"] % 1).any()
            and table["x"].any()
        ):
            raise PolyjaxError(
                f"the rows have {width} columns, and whole numbers in the second.",
                "Name them in the title line, as in Properties=id:I:1:species:S:1:pos:R:3.",
            )
        table.setdefault("id", np.arange(1, len(table["x"]) + 1))
        positions = coordinates(table)
        return frame_of(table, positions, _box(settings, positions), step=step)


def _columns(properties: str) -> tuple[dict[str, int], int]:
    """Where each role stands, and the width of a row."""
    starts, width = {}, 0
    for name, count in re.findall(r"([^:]+):[srilSRIL]:(\d{1,4})(?::|$)", properties):
        starts[name.lower()] = width
        width += int(count)
    position = starts.get("pos", starts.get("positions"))
    if position is None or position + 3 > width:
        raise PolyjaxError(f"Properties={properties[:100]} has no positions.", "Add pos:R:3.")
    columns = {axis: position + offset for offset, axis in enumerate("xyz")}
    for role, names in _ROLES.items():
        if found := [starts[name] for name in names if name in starts]:
            columns[role] = found[0]
    return columns, width


def _box(settings: dict[str, str], positions: Float[np.ndarray, "beads 3"]) -> Box:
    def values(key: str, default: str, count: int, kind: type) -> np.ndarray:
        try:
            return np.array(re.findall(r"[^\s,\[\]{}]+", settings.get(key, default)), kind).reshape(
                count
            )
        except ValueError:
            raise PolyjaxError(
                f"{key} is {settings[key][:100]!r}.", f"Give {count} values, in quotes."
            ) from None

    periodic = tuple(flag.lower() in ("t", "true", "1") for flag in values("pbc", "T T T", 3, str))
    if "lattice" not in settings or not any(periodic):
        return Box.around(positions, is_stated=not any(periodic))
    cell = values("lattice", "", 9, float).reshape(3, 3)
    for axis in np.flatnonzero(~cell.any(axis=1) & ~np.array(periodic)):  # as ASE writes a slab
        normal = np.linalg.svd(cell).Vh[-1]
        thickness = np.ptp(positions @ normal) or 1
        cell[axis] = np.copysign(thickness, normal.sum()) * normal
    return Box(cell, values("origin", "0 0 0", 3, float), periodic)
