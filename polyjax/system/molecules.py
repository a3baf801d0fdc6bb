"""The bonds of a frame that has none, from its molecule numbers and the order of its ids."""

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped
from scipy import ndimage

from polyjax.errors import PolyjaxError
from polyjax.system.box import Box
from polyjax.system.chains import ASK_FOR_TOPOLOGY, Bonds

# What steps between consecutive ids must look like to pass for bonds, relative to their median.
_SHORTEST_STEP, _LONGEST_STEP, _STEP_SPREAD = 0.5, 1.5, 0.15
_LONGEST_MONOMER = 20  # beads
_LONGEST_RARE_STEP = 2.0  # for one step in 200: a freshly built melt has some strained bonds
_LEAST_BONDED = 0.9  # of the steps in one chain
_LARGEST_SOLVENT, _MOST_WALLS = 6, 4  # beads; molecules


class NumbersMonomers(PolyjaxError):
    """The `mol` column tells neither the chains nor the molecules."""


def bonds_from_molecules(
    molecules: Int[np.ndarray, " beads"],
    types: Shaped[np.ndarray, " beads"] | None,
    ids: Int[np.ndarray, " beads"],
    positions: Float[np.ndarray, "beads 3"],
    box: Box,
) -> Bonds:
    """Bond each bead to the next id of its molecule, unless their distances contradict that."""

    def lengths_of(bonds: Bonds) -> Float[np.ndarray, " bonds"]:
        steps = positions[bonds[:, 1]] - positions[bonds[:, 0]]
        return np.linalg.norm(box.minimum_image(steps), axis=1)

    order = np.argsort(molecules, kind="stable")
    continues = np.diff(molecules[order]) == 0
    bonds = np.column_stack([order[:-1], order[1:]])[continues]
    if len(bonds) == 0:
        raise PolyjaxError("There are no bonds, and no two beads share a `mol`.", ASK_FOR_TOPOLOGY)
    lengths = lengths_of(bonds)
    if not _are_bonds(lengths, np.median(lengths)).all():
        kinds = np.zeros(len(bonds), int) if types is None else types[bonds[:, 1]]
        is_kept = ~_in_other_groups(molecules[bonds[:, 0]], kinds, lengths)
        bonds, lengths = bonds[is_kept], lengths[is_kept]
    typical = np.median(lengths)

    if (
        _are_bonds(lengths, typical).mean() < 0.995
        or lengths.max() > _LONGEST_RARE_STEP * typical
        or lengths.std() > _STEP_SPREAD * typical
    ):
        worst = np.abs(lengths - typical).argmax()
        a, b = ids[bonds[worst]]
        raise PolyjaxError(
            "There are no bonds, and `mol` and id order do not trace chains: "
            f"beads {a} and {b} are {lengths[worst]:.3g} apart, where the median step is "
            f"{typical:.3g}.",
            ASK_FOR_TOPOLOGY,
        )

    # One chain's ends may touch by chance. Where all do, or all of a length, they are rings.
    firsts = np.flatnonzero(np.append(True, bonds[1:, 0] != bonds[:-1, 1]))
    closures = np.column_stack([bonds[firsts, 0], bonds[np.roll(firsts, -1) - 1, 1]])
    meet, sizes = _are_bonds(lengths_of(closures), typical), np.diff(firsts, append=len(bonds))
    onward = lengths_of(np.column_stack([closures[:-1, 1], closures[1:, 0]]))
    if np.median(sizes) < _LONGEST_MONOMER and 2 * (np.abs(onward / typical - 1) < 0.2).sum() > len(
        sizes
    ):
        raise NumbersMonomers(
            "There are no bonds, and `mol` seems to number monomers: most molecules end one bond "
            "away from the start of the next.",
            ASK_FOR_TOPOLOGY,
        )
    alike = np.bincount(sizes)[sizes]
    are_rings = (np.bincount(sizes, meet)[sizes] == alike) & ((alike >= 4) | meet.all())
    return np.vstack([bonds, closures[are_rings]])


def _are_bonds(
    lengths: Float[np.ndarray, " n"], typical: np.floating | np.ndarray
) -> Bool[np.ndarray, " n"]:
    return (lengths > _SHORTEST_STEP * typical) & (lengths < _LONGEST_STEP * typical)


def _in_other_groups(
    molecules: Int[np.ndarray, " steps"],
    types: Shaped[np.ndarray, " steps"],
    lengths: Float[np.ndarray, " steps"],
) -> Bool[np.ndarray, " steps"]:
    """The steps within walls, fillers and solvent: no chains, and unlike the chains beside them.

    A molecule that may be the polymer, with branches or with its ids out of order, is none of them.
    """
    numbers, group, sizes = np.unique(molecules, return_inverse=True, return_counts=True)

    def bonded_share(typical: np.floating | np.ndarray) -> Float[np.ndarray, " groups"]:
        return np.bincount(group, _are_bonds(lengths, typical)) / sizes

    own = ndimage.median(lengths, group, np.arange(len(sizes)))[group]
    jumps = np.bincount(group, lengths > _LONGEST_RARE_STEP * own)
    is_chain = (bonded_share(own) >= _LEAST_BONDED) & (jumps == 0)
    # LAMMPS gives free particles molecule 0, but some tools number their chains from 0.
    is_zero = (numbers == 0) & (len(numbers) > 1)
    is_free = is_zero & (bonded_share(np.median(lengths[~is_zero[group]])) < _LEAST_BONDED)
    is_chain &= ~is_free
    if not is_chain.any():
        return is_free[group]

    longest = sizes[is_chain].max()
    is_foreign = np.bincount(group, np.isin(types, types[is_chain[group]])) == 0
    is_larger = sizes > longest * np.where(is_zero, 1, 2)
    is_other = ~is_chain & (is_foreign | (is_larger & (jumps > 1)))
    are_walls = (is_other & ~is_zero).sum() <= _MOST_WALLS
    are_fillers = sizes[is_other & ~is_zero].sum() < sizes[is_chain].sum()
    is_other &= is_zero | ((are_walls | (are_fillers & is_foreign)) & (longest >= _LARGEST_SOLVENT))
    return (is_free | is_other)[group]
