"""TPR files. MDAnalysis takes every interaction of two atoms in them for a bond."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int
from scipy.sparse.csgraph import connected_components

from polyjax.chains import bond_graph
from polyjax.errors import PolyjaxError
from polyjax.io.mdanalysis import ANGSTROMS_PER_NANOMETRE, UniverseSource, library

_Pairs = Int[np.ndarray, "_ 2"]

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
_LARGEST_MONOMER = 12  # atoms

_ASK_FOR_PLAIN_BONDS = (
    "Give as data.topology a file whose bonds alone join each chain, such as a TPR or PSF file "
    "made with plain bonds along the backbone."
)


def open_tpr(path: Path) -> UniverseSource:
    with library(path) as mda:
        universe = mda.Universe(str(path), topology_format="TPR", format="TPR", to_guess=())
        source = UniverseSource(universe, ANGSTROMS_PER_NANOMETRE)
    source.FORMAT, source.path = "TPR", path
    if source.labels["bonds"] is not None:
        source.labels["bonds"] = without_restraints(source.labels["bonds"], path)
    return source


def without_restraints(bonds: _Pairs, path: Path) -> _Pairs:
    """Of MDAnalysis's bonds in a TPR file, as pairs of the file's atoms counted from 0."""
    restraints, start = [np.empty((0, 2), int)], 0
    with library(path, "MDAnalysis.topology.tpr.utils") as tpr:
        for name, size, count, lists in _molecule_blocks(tpr, path):
            chemical, springs = _pairs(lists, _CHEMICAL), _pairs(lists, _SPRINGS)
            sites = _pairs(lists, tuple(kind for kind in lists if kind.startswith("VSITE")))
            _check_virtual_sites(f"{path}: {name}", size, np.vstack([chemical, springs]), sites)
            own = _restraints(f"{path}: {name}", size, chemical, springs)
            restraints.append((own + start + size * np.arange(count)[:, None, None]).reshape(-1, 2))
            start += size * count
    return bonds[~_is_among(bonds, np.vstack(restraints))]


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


def _pairs(lists: dict[str, np.ndarray], kinds: tuple[str, ...]) -> _Pairs:
    return np.vstack(
        [np.empty((0, 2), int), *(lists[kind][:, :2] for kind in kinds if kind in lists)]
    )


def _pieces(bonds: _Pairs, size: int) -> np.ndarray:
    return connected_components(bond_graph(bonds[:, 0], bonds[:, 1], size))[1]


def _is_among(pairs: _Pairs, others: _Pairs) -> np.ndarray:
    keys = [np.sort(each).astype(np.int64) @ [2**31, 1] for each in (pairs, others)]
    return np.isin(keys[0], keys[1])


def _check_virtual_sites(place: str, size: int, bonds: _Pairs, sites: _Pairs) -> None:
    """`sites` pairs each virtual site with an atom that it is built from."""
    piece = _pieces(bonds, size)
    if (np.isin(sites[:, 0], bonds) & (piece[sites[:, 0]] != piece[sites[:, 1]])).any():
        raise PolyjaxError(
            f"{place} is held together by virtual sites, so its bonds do not trace its chain.",
            _ASK_FOR_PLAIN_BONDS,
        )


def _restraints(place: str, size: int, chemical: _Pairs, springs: _Pairs) -> _Pairs:
    """The springs that are no bonds. Some models have nothing else to join their monomers."""
    springs = np.unique(np.sort(springs[~_is_among(springs, chemical)]), axis=0)
    piece = _pieces(chemical, size)
    sizes, ends = np.bincount(piece), piece[springs]
    links = (ends[:, 0] != ends[:, 1]) & (sizes[ends].min(axis=1) <= _LARGEST_MONOMER)
    if sizes.max() > max(_LARGEST_MONOMER, size / 2):
        return springs
    molecule = _pieces(ends[links], len(sizes))
    pieces = np.bincount(molecule)
    if (np.bincount(molecule[ends[links, 0]], minlength=len(pieces)) > pieces).any():  # over a ring
        if size <= _LARGEST_MONOMER:  # a rigid solvent
            return springs[:0]
        raise PolyjaxError(
            f"{place} is held together by a network of restraints, which do not trace its chain.",
            _ASK_FOR_PLAIN_BONDS,
        )
    return springs[~links]
