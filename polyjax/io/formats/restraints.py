"""Which of the interactions in a GROMACS molecule make its chain."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from polyjax.errors import PolyjaxError
from polyjax.system.backbone import molecule_of

Pairs = Int[np.ndarray, "_ 2"]

_LARGEST_MONOMER = 12  # atoms
# A spring of an elastic network spans more than any of Martini's bonds, and more than its chain's.
_LONGEST_BOND, _LONGEST_IN_BONDS = 0.5, 1.25  # nm; median bonds
_STIFFEST_ELASTIC = 2500  # kJ/mol/nm², as along Martini's extended strands

_ASK_FOR_PLAIN_BONDS = (
    "Give as data.topology a file whose bonds alone join each chain, such as a TPR or PSF file "
    "made with plain bonds along the backbone."
)
INTERMOLECULAR = (
    "it has bonds under [ intermolecular_interactions ], which may be cross-links or restraints.",
    "Give as data.topology a .top file without them if they are restraints, or else one that has "
    "the linked molecules as one [ moleculetype ].",
)


def find_restraints(
    place: str,
    size: int,
    chemical: Pairs,
    harmonic: Float[np.ndarray, "bonds 2"],
    springs: Pairs,
    sites: Pairs,
) -> Pairs:
    """The springs of a molecule of `size` atoms that are no bonds.

    Args:
        place: The file and the molecule, for errors.
        chemical: The bonds and constraints that exclude non-bonded forces.
        harmonic: The length and force constant of each, if it is of type 1, or else NaN.
        springs: The other interactions of two atoms.
        sites: Each virtual site, with an atom that it is built from.
    """
    _check_virtual_sites(place, size, np.vstack([chemical, springs]), sites)
    is_elastic = _elastic_network(place, size, chemical, harmonic)
    springs = np.vstack([springs, chemical[is_elastic]])
    return _restraints(place, size, chemical[~is_elastic], springs)


def _elastic_network(
    place: str, size: int, bonds: Pairs, harmonic: Float[np.ndarray, "bonds 2"]
) -> Bool[np.ndarray, " bonds"]:
    """Martini 3 writes it as plain bonds: long and soft ones, between atoms that are joined anyway.

    Rungs and cross-links may be long and soft too, but nothing else joins what they do.
    """
    lengths, stiffness = harmonic.T
    none = np.zeros(len(bonds), bool)
    is_long = (lengths > _LONGEST_BOND) & (stiffness <= _STIFFEST_ELASTIC)
    if not is_long.any():
        return none
    shortness = np.nan_to_num(lengths)
    tree = _spanning_tree(bonds, size, shortness)
    is_long &= lengths > _LONGEST_IN_BONDS * np.median(shortness[tree])
    is_alike = np.isin(stiffness, stiffness[is_long & ~tree])
    is_long &= is_alike
    first, second = molecule_of(bonds[~is_long], size)[bonds[is_long].T]
    if 2 * (first == second).sum() <= len(first):
        return none
    if np.ptp(lengths[is_long]) == 0:  # a network's lengths are measured in a structure, and vary
        raise PolyjaxError(
            f"{place} has long, soft bonds that may be an elastic network or may close rings, such "
            "as that of atoms {} and {}.".format(*bonds[is_long & ~tree][0] + 1),
            "Give as data.topology a .top file in which they have the function type 6 if they are "
            "an elastic network, or 5 if they are chemical bonds.",
        )
    # Its shortest springs are told by the force constant that they share with the others.
    is_softer = is_alike & (stiffness < np.median(np.nan_to_num(stiffness[tree], nan=1e9)))
    is_spare = ~_spanning_tree(bonds, size, shortness + is_alike * shortness.max())
    return is_long | (is_softer & is_spare)


def _spanning_tree(
    bonds: Pairs, size: int, costs: Float[np.ndarray, " bonds"]
) -> Bool[np.ndarray, " bonds"]:
    """The cheapest bonds that join all that the bonds do."""
    order = np.argsort(costs, kind="stable")
    pairs, ranks = np.unique(np.sort(bonds[order]), axis=0, return_index=True)
    graph = sparse.csr_array((ranks + 1.0, tuple(pairs.T.astype(np.int32))), (size, size))
    return np.isin(np.arange(len(bonds)), order[minimum_spanning_tree(graph).data.astype(int) - 1])


def is_among(pairs: Pairs, others: Pairs) -> np.ndarray:
    keys = [np.sort(each).astype(np.int64) @ [2**31, 1] for each in (pairs, others)]
    return np.isin(keys[0], keys[1])


def _check_virtual_sites(place: str, size: int, bonds: Pairs, sites: Pairs) -> None:
    piece = molecule_of(bonds, size)
    if (np.isin(sites[:, 0], bonds) & (piece[sites[:, 0]] != piece[sites[:, 1]])).any():
        raise PolyjaxError(
            f"{place} is held together by virtual sites, so its bonds do not trace its chain.",
            _ASK_FOR_PLAIN_BONDS,
        )


def _restraints(place: str, size: int, chemical: Pairs, springs: Pairs) -> Pairs:
    """All springs, except where a model has nothing else to join its monomers."""
    springs = np.unique(np.sort(springs[~is_among(springs, chemical)]), axis=0)
    piece = molecule_of(chemical, size)
    sizes, ends = np.bincount(piece), piece[springs]
    links = (ends[:, 0] != ends[:, 1]) & (sizes[ends].min(axis=1) <= _LARGEST_MONOMER)
    if sizes.max() > max(_LARGEST_MONOMER, size / 2):
        return springs
    molecule = molecule_of(ends[links], len(sizes))
    pieces = np.bincount(molecule)
    if (np.bincount(molecule[ends[links, 0]], minlength=len(pieces)) > pieces).any():  # over a ring
        if size <= _LARGEST_MONOMER:  # a rigid solvent
            return springs[:0]
        raise PolyjaxError(
            f"{place} is held together by a network of restraints, which do not trace its chain.",
            _ASK_FOR_PLAIN_BONDS,
        )
    return springs[~links]
