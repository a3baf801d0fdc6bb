"""TPR files. MDAnalysis takes every interaction of two atoms in them for a bond."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.io.formats.mdanalysis import ANGSTROMS_PER_NANOMETRE, UniverseSource, library
from polyjax.io.formats.restraints import INTERMOLECULAR, Pairs, find_restraints, is_among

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
_FIRST_WITH_INTERMOLECULAR = 103  # version of the format

_Lists = dict[str, np.ndarray]
"""For each kind of interaction, rows of an index into the parameters, and then atoms."""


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
        for name, size, count, lists, parameters in _molecule_blocks(tpr, path):
            chemical, springs = _pairs(lists, _CHEMICAL), _pairs(lists, _SPRINGS)
            sites = _pairs(lists, tuple(kind for kind in lists if kind.startswith("VSITE")))
            harmonic = parameters[_rows(lists, _CHEMICAL)[:, 0]]
            own = find_restraints(f"{path}: {name}", size, chemical, harmonic, springs, sites)
            restraints.append((own + start + size * np.arange(count)[:, None, None]).reshape(-1, 2))
            start += size * count
    return bonds[~is_among(bonds, np.vstack(restraints))]


def _molecule_blocks(
    tpr: Any, path: Path
) -> Iterator[tuple[str, int, int, _Lists, Float[np.ndarray, "_ 2"]]]:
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
    parameters = _harmonic_parameters(tpr, data, version)
    kinds = []
    for _ in range(data.unpack_int()):
        name = tpr.do_symstr(data, symbols).decode()
        size = len(tpr.do_atoms(data, symbols, version).atoms)
        lists = _lists(tpr, data, version)
        tpr.do_block(data)
        tpr.do_blocka(data)
        kinds.append((name, size, lists))
    for _ in range(data.unpack_int()):
        block = tpr.do_molblock(data)
        name, size, lists = kinds[block.molb_type]
        yield name, size, block.molb_nmol, lists, parameters
    data.unpack_int()
    has_intermolecular = version >= _FIRST_WITH_INTERMOLECULAR and data.unpack_uchar()
    if has_intermolecular and len(_pairs(_lists(tpr, data, version), _CHEMICAL + _SPRINGS)):
        raise PolyjaxError(f"{path}: {INTERMOLECULAR[0]}", INTERMOLECULAR[1])


def _harmonic_parameters(tpr: Any, data: Any, version: int) -> Float[np.ndarray, "types 2"]:
    """The length and force constant of each type of plain bond, which MDAnalysis skips."""
    start = data.get_position()
    functions = tpr.do_ffparams(data, version).functype
    data.set_position(start + 4 * (2 + len(functions)) + 8 * (version >= 66))
    data.unpack_real()
    parameters = np.full((len(functions), 2), np.nan)
    for index, function in enumerate(functions):
        if function == tpr.setting.F_BONDS:
            parameters[index] = tpr.ndo_real(data, 4)[:2]  # of the states A and B
        else:
            tpr.do_iparams(data, [function], version)
    return parameters


def _lists(tpr: Any, data: Any, version: int) -> _Lists:
    return {
        each.ik[0]: np.reshape(each.iatoms, (-1, each.ik[2] + 1))
        for each in tpr.do_ilists(data, version)
        if each.nr and (each.ik[0] in _CHEMICAL + _SPRINGS or each.ik[0].startswith("VSITE"))
    }


def _rows(lists: _Lists, kinds: tuple[str, ...]) -> np.ndarray:
    return np.vstack(
        [np.empty((0, 3), int), *(lists[kind][:, :3] for kind in kinds if kind in lists)]
    )


def _pairs(lists: _Lists, kinds: tuple[str, ...]) -> Pairs:
    return _rows(lists, kinds)[:, 1:]
