"""TPR files. MDAnalysis takes every interaction of two atoms in them for a bond."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from polyjax.io.mdanalysis import ANGSTROMS_PER_NANOMETRE, UniverseSource, library
from polyjax.io.restraints import Pairs, find_restraints, is_among

# GROMACS's chemical bonds are those that exclude non-bonded forces. Then come its other springs.
_CHEMICAL = (
    "BONDS",
    "G96BONDS",
    "MORSE",
    "CUBICBONDS",
    "CONNBONDS",
    "FENEBONDS",
    "TABBONDS",
    "CONSTR",
)
_SPRINGS = ("HARMONIC", "RESTRAINTPOT", "TABBONDSNC", "CONSTRNC")


def open_tpr(path: Path) -> UniverseSource:
    with library(path) as mda:
        universe = mda.Universe(str(path), topology_format="TPR", format="TPR", to_guess=())
        source = UniverseSource(universe, ANGSTROMS_PER_NANOMETRE)
    source.FORMAT, source.path = "TPR", path
    if source.labels["bonds"] is not None:
        source.labels["bonds"] = without_restraints(source.labels["bonds"], path)
    return source


def without_restraints(bonds: Pairs, path: Path) -> Pairs:
    """Of MDAnalysis's bonds in a TPR file, as pairs of the file's atoms counted from 0."""
    restraints, start = [np.empty((0, 2), int)], 0
    with library(path, "MDAnalysis.topology.tpr.utils") as tpr:
        for name, size, count, lists in _molecule_blocks(tpr, path):
            chemical, springs = _pairs(lists, _CHEMICAL), _pairs(lists, _SPRINGS)
            sites = _pairs(lists, tuple(kind for kind in lists if kind.startswith("VSITE")))
            own = find_restraints(f"{path}: {name}", size, chemical, springs, sites)
            restraints.append((own + start + size * np.arange(count)[:, None, None]).reshape(-1, 2))
            start += size * count
    return bonds[~is_among(bonds, np.vstack(restraints))]


def _molecule_blocks(tpr: Any, path: Path) -> Iterator[tuple[str, int, int, dict[str, np.ndarray]]]:
    """A molecule's name, atoms, copies and interactions, by the steps of MDAnalysis's parser."""
    data = tpr.TPXUnpacker(path.read_bytes())
    header = tpr.read_tpxheader(data)
    version = header.fver
    if version >= tpr.setting.tpxv_AddSizeField and header.fgen >= 27:
        data = tpr.TPXUnpacker2020.from_unpacker(data)
    if header.bBox:
        tpr.extract_box_info(data, version)
    tpr.ndo_real(data, header.ngtc * (2 if version < 69 else 1))
    symbols = tpr.do_symtab(data)
    tpr.do_symstr(data, symbols)
    tpr.do_ffparams(data, version)
    kinds = []
    for _ in range(data.unpack_int()):
        name = tpr.do_symstr(data, symbols).decode()
        size = len(tpr.do_atoms(data, symbols, version).atoms)
        lists = {
            each.ik[0]: np.reshape(each.iatoms, (-1, each.ik[2] + 1))[:, 1:]
            for each in tpr.do_ilists(data, version)
            if each.nr and (each.ik[0] in _CHEMICAL + _SPRINGS or each.ik[0].startswith("VSITE"))
        }
        tpr.do_block(data)
        tpr.do_blocka(data)
        kinds.append((name, size, lists))
    for _ in range(data.unpack_int()):
        block = tpr.do_molblock(data)
        name, size, lists = kinds[block.molb_type]
        yield name, size, block.molb_nmol, lists


def _pairs(lists: dict[str, np.ndarray], kinds: tuple[str, ...]) -> Pairs:
    return np.vstack(
        [np.empty((0, 2), int), *(lists[kind][:, :2] for kind in kinds if kind in lists)]
    )
