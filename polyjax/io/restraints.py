"""Which of the interactions in a GROMACS molecule make its chain."""

import numpy as np
from jaxtyping import Int
from scipy.sparse.csgraph import connected_components

from polyjax.errors import PolyjaxError
from polyjax.system.chains import bond_graph

Pairs = Int[np.ndarray, "_ 2"]

_LARGEST_MONOMER = 12  # atoms

_ASK_FOR_PLAIN_BONDS = (
    "Give as data.topology a file whose bonds alone join each chain, such as a TPR or PSF file "
    "made with plain bonds along the backbone."
)


def find_restraints(place: str, size: int, chemical: Pairs, springs: Pairs, sites: Pairs) -> Pairs:
    """The springs of a molecule of `size` atoms that are no bonds.

    Args:
        place: The file and the molecule, for errors.
        chemical: The bonds and constraints that exclude non-bonded forces.
        springs: The other interactions of two atoms.
        sites: Each virtual site, with an atom that it is built from.
    """
    _check_virtual_sites(place, size, np.vstack([chemical, springs]), sites)
    return _restraints(place, size, chemical, springs)


def _pieces(bonds: Pairs, size: int) -> np.ndarray:
    return connected_components(bond_graph(bonds[:, 0], bonds[:, 1], size))[1]


def is_among(pairs: Pairs, others: Pairs) -> np.ndarray:
    keys = [np.sort(each).astype(np.int64) @ [2**31, 1] for each in (pairs, others)]
    return np.isin(keys[0], keys[1])


def _check_virtual_sites(place: str, size: int, bonds: Pairs, sites: Pairs) -> None:
    piece = _pieces(bonds, size)
    if (np.isin(sites[:, 0], bonds) & (piece[sites[:, 0]] != piece[sites[:, 1]])).any():
        raise PolyjaxError(
            f"{place} is held together by virtual sites, so its bonds do not trace its chain.",
            _ASK_FOR_PLAIN_BONDS,
        )


def _restraints(place: str, size: int, chemical: Pairs, springs: Pairs) -> Pairs:
    """All springs, except where a model has nothing else to join its monomers."""
    springs = np.unique(np.sort(springs[~is_among(springs, chemical)]), axis=0)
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
