"""A user's own MDAnalysis Universe, with the steps and bonds that its files give by their paths."""

from pathlib import Path
from typing import Any

import numpy as np

from polyjax.io.formats.dcd import DcdFile
from polyjax.io.formats.gromacs import XdrFile
from polyjax.io.formats.mdanalysis import UniverseSource
from polyjax.io.formats.pdb import are_partial
from polyjax.io.formats.source import Source
from polyjax.io.formats.tpr import without_restraints


def open_universe(atoms: Any) -> UniverseSource:
    source = UniverseSource(atoms)
    frames = getattr(atoms.universe, "trajectory", None)
    files = [_reopened(reader) for reader in getattr(frames, "readers", [frames])]
    known = [file for file in files if file is not None]
    if len(known) == len(files) and sum(map(len, known)) == len(source):
        source.steps = [step for file in known for step in file.steps]
        source.has_steps = all(file.has_steps for file in known)
        if all(file.times for file in known):
            source.times = [time for file in known for time in file.times]

    bonds, suffixes = source.labels["bonds"], source.path.suffixes
    if bonds is not None and ".tpr" in suffixes and source.path.is_file():
        rows = source.labels["ids"] - 1
        source.labels["bonds"] = np.searchsorted(rows, without_restraints(rows[bonds], source.path))
    elif bonds is not None and ".pdb" in suffixes and are_partial(bonds, source.read_frame(0)):
        source.labels["bonds"] = None
        source.notes.append(f"{source.path}: CONECT leaves out bonded atoms, and is not used.")
    return source


def _reopened(reader: Any) -> Source | None:
    """MDAnalysis counts a DCD's frames from 1 as its steps, and lets an XTC's turn negative."""
    name, path = getattr(reader, "format", None), Path(str(getattr(reader, "filename", "")))
    if not path.is_file():
        return None
    if name in ("DCD", "LAMMPS"):
        return DcdFile(path)
    return XdrFile(path, name) if name in ("XTC", "TRR") else None
