"""PDB files, model by model: MDAnalysis overlooks a box given once, and models that end in END."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from polyjax.io import text
from polyjax.io.formats.mdanalysis import UniverseSource, universe_of
from polyjax.io.formats.source import Named, Source
from polyjax.system.chains import Bonds
from polyjax.system.frame import Frame

_ATOM_RECORDS = ("ATOM", "HETATM")
_SERIAL, _ELEMENT = slice(6, 11), slice(76, 78)
_LARGEST_WATER = 5  # sites


class PdbFile(Source):
    FORMAT = "PDB"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.unit = "Å"
        self._models: list[tuple[int, int, str]] = []  # the offset, the atoms, and the box's record
        self._connections: dict[str, None] = {}
        cell, start, offset, atoms, is_whole = "", 0, 0, 0, True
        with text.open_binary(path) as file:
            for stored in chain(file, [b"END"]):
                line, offset = text.decode(stored), offset + len(stored)
                if line.startswith(_ATOM_RECORDS):
                    atoms, is_whole = atoms + 1, len(line) >= 54
                elif line.startswith("CRYST1"):
                    cell = line
                elif line.startswith("CONECT"):
                    self._connections[line.rstrip()] = None
                elif line.startswith("END") and atoms:
                    self._models.append((start, atoms, cell))
                    start, atoms = offset, 0
        if self._models and (not is_whole or self._models[-1][1] < self._models[0][1]):
            self.note_incomplete("the last frame", "", len(self._models) == 1)
            self._models.pop()
        self.steps, self.has_steps = list(range(len(self._models))), False

    def read(self, indices: Iterable[int]) -> Iterator[Frame]:
        for frame, _ in self._parse(indices):
            is_same_system = len(frame) == self._models[0][1]
            yield replace(frame, bonds=self._bonds if is_same_system else None)

    def read_elements(self) -> Named | None:
        if self._bonds is not None:
            return None
        ((frame, records),) = self._parse([0])
        symbols = np.char.title(_column(records, _ELEMENT))
        return frame, np.where(np.char.isalpha(symbols), symbols, frame.type_names)

    def _parse(self, indices: Iterable[int]) -> Iterator[tuple[Frame, list[str]]]:
        with text.open_binary(self.path) as file:
            for index in indices:
                start, count, cell = self._models[index]
                file.seek(start)
                atoms = (line for line in map(text.decode, file) if line.startswith(_ATOM_RECORDS))
                records = list(islice(atoms, count))
                universe = universe_of(self.path, "".join([cell, *records, "\nEND\n"]), "pdb")
                (frame,) = UniverseSource(universe).read([0])
                yield replace(frame, step=index), records

    @cached_property
    def _bonds(self) -> Bonds | None:
        if not self._connections:
            return None
        ((frame, records),) = self._parse([0])
        bonds = _connected_rows(list(self._connections), _column(records, _SERIAL))
        if not are_partial(bonds, frame):
            return bonds
        self.notes.append(
            f"{self.path}: CONECT gives the bonds of only {len(np.unique(bonds)):,} of the "
            f"{len(frame):,} atoms, and is not used."
        )
        return None


def _column(records: list[str], columns: slice) -> np.ndarray:
    letters = np.array(records, f"U{columns.stop}").view("U1").reshape(len(records), -1)
    width = columns.stop - columns.start
    return np.char.strip(np.ascontiguousarray(letters[:, columns]).view(f"U{width}")[:, 0])


def _connected_rows(connections: list[str], serials: np.ndarray) -> Bonds:
    """Serials are matched as text: past 99,999 they turn to letters or stars, or start again."""
    known, first_rows = np.unique(serials, return_index=True)
    starts = range(6, max(map(len, connections)), 5)
    fields = np.column_stack([_column(connections, slice(at, at + 5)) for at in [6, *starts]])
    places = np.searchsorted(known, fields).clip(max=len(known) - 1)
    rows = np.where((known[places] == fields) & np.char.isalnum(fields), first_rows[places], -1)
    pairs = np.sort(np.stack(np.broadcast_arrays(rows[:, :1], rows), axis=-1).reshape(-1, 2))
    return np.unique(pairs[(pairs[:, 0] >= 0) & (pairs[:, 0] != pairs[:, 1])], axis=0)


def are_partial(bonds: Bonds, frame: Frame) -> bool:
    """Whether atoms without bonds follow each other as closely as in a chain, and are no solvent.

    Solvent is told by names that no bonded atom has, in residues that are small or of one name.
    """
    if not len(bonds):
        return True
    is_free = np.bincount(bonds.ravel(), minlength=len(frame)) == 0
    names, residues = frame.type_names, np.asarray(frame.molecules)
    other_names = np.bincount(residues[1:], (names[1:] != names[:-1]) & (np.diff(residues) == 0))
    is_molecule = (np.bincount(residues) > _LARGEST_WATER) & (other_names > 0)
    suspects = is_free & (np.isin(names, names[~is_free]) | is_molecule[residues])
    rows = np.flatnonzero(suspects[:-1] & suspects[1:])
    steps, lengths = (
        np.linalg.norm(frame.bond_vectors(pairs), axis=1)
        for pairs in (np.column_stack([rows, rows + 1]), bonds)
    )
    return bool((steps < 1.5 * np.median(lengths)).sum() > max(0.25 * len(rows), 2))
