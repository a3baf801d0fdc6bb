"""From the core beads of a frame to its domains, and the blocks and chains that each holds."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from polyjax.morphology.cores import Surroundings
from polyjax.morphology.domains.labelling import Pieces, find_pieces
from polyjax.morphology.domains.shapes import Shapes, measure_shapes
from polyjax.morphology.molecules import Molecules
from polyjax.morphology.phases import Peaks
from polyjax.system.box import Box
from polyjax.system.periodic import pieces_of

FEWEST_CHAINS, FEWEST_SITES = 5, 10
"""Of a domain."""

# For a liquid, and for beads that pass through each other, whose density scatters more.
_BLURS, _LEVELS = (0.8, 1.3), (0.53, 0.26)  # of the beads' spacing; of the field's upper decile
_MELT_BLUR = 0.25  # of the smaller phase's share of the period: long chains have wide interfaces
_HALFWAY = 0.45  # of the upper decile, which is a tenth above the usual field
_LEAST_TOUCHING = 0.1  # of a block's beads
_LEAST_OF_LATTICE = 0.1  # of the largest domain: a lattice's are alike, and the rest is noise

_Mask = Bool[np.ndarray, " beads"]


class Blocks(NamedTuple):
    """The stretches of bonded core beads."""

    of_core: Int[np.ndarray, " core_beads"]
    chain: Int[np.ndarray, " blocks"]
    piece: Int[np.ndarray, " blocks"]
    """The one that most of its beads touch, or -1. Domains come first, with most chains first."""
    images: Int[np.ndarray, "blocks 3"]
    """By how many cell vectors its chain must move to lie at that piece."""


class Domains(NamedTuple):
    blocks: Blocks
    chains: Int[np.ndarray, " domains"]
    """How many have a block in each."""
    windings: Float[np.ndarray, "domains 3 3"]
    shapes: Shapes | None = None
    spacing: float = np.nan
    """Of the core beads."""


def blocks_of(molecules: Molecules, core: _Mask) -> Blocks:
    """With none in a piece."""
    rows, number = np.flatnonzero(core), np.cumsum(core) - 1
    i, j = np.empty((2, 0), int) if molecules.bonds is None else molecules.bonds.T
    is_within = core[i] & core[j]
    of_core = pieces_of(len(rows), number[i[is_within]], number[j[is_within]])
    chain = np.zeros(of_core.max() + 1, int)
    chain[of_core] = molecules.of_bead[rows]
    return Blocks(of_core, chain, np.full(len(chain), -1), np.zeros((len(chain), 3), int))


def without_domains(blocks: Blocks) -> Domains:
    return Domains(blocks, np.empty(0, int), np.empty((0, 3, 3)))


def one_melt(blocks: Blocks, n_chains: int, box: Box) -> Domains:
    """A domain that is the whole box."""
    held, windings = blocks._replace(piece=0 * blocks.chain), np.diag(box.periodic)[None] * 1.0
    return Domains(held, np.array([n_chains]), windings)


def find_domains(
    around: Surroundings,
    core: _Mask,
    whole: Float[np.ndarray, "beads 3"],
    peaks: Peaks | None = None,
) -> Domains:
    """`whole` are the positions with each molecule in one piece, and `peaks` are a melt's."""
    box, molecules, rows = around.frame.box, around.molecules, np.flatnonzero(core)
    packing, positions = around.packing(core), whole.take(rows, axis=0)
    blur, level = (float(np.interp(packing.overlap, (0, 1), each)) for each in (_BLURS, _LEVELS))
    of_melt = _MELT_BLUR * (peaks.spacing if peaks else 0) * min(core.mean(), 1 - core.mean())
    blur = max(blur * packing.spacing, float(min(of_melt, 2 * packing.spacing)))
    if around.is_dense and not core.all():  # weakly parted phases meet halfway between them
        level = max(level, _HALFWAY * (1 + around.background(core, blur)))
    cell = box.periodic_cell(positions, 8 * blur)
    pieces = find_pieces(positions, cell, blur, level, np.searchsorted(rows, packing.probes))

    if not all(box.periodic):  # the grid repeats along an open side too, and the box does not
        moves = np.rint((pieces.whole - positions) @ np.linalg.inv(cell)) * box.periodic
        pieces = pieces._replace(whole=positions + moves @ cell)

    blocks = blocks_of(molecules, core)
    piece, bead, count = _assign(blocks, pieces, molecules, bool(peaks and peaks.is_ordered))
    chains = np.bincount(members_of(piece, blocks.chain)[0], minlength=len(pieces.depth))
    order = np.argsort(-chains, kind="stable")
    number = np.append(np.argsort(order), -1)
    images = np.rint((pieces.whole[bead] - positions[bead]) @ np.linalg.inv(cell)).astype(int)
    blocks = blocks._replace(piece=number[piece], images=images)
    if count == 0:
        return without_domains(blocks)

    domain, kept = number[pieces.of_bead], order[:count]
    inside = np.flatnonzero((domain >= 0) & (domain < count) & pieces.is_within)
    cores, domain = pieces.whole.take(inside, axis=0), domain[inside]
    shapes = measure_shapes(
        cores, domain, cell, pieces.windings[kept], pieces.depth[kept], blur, packing.overlap
    )

    return Domains(blocks, chains[kept], pieces.windings[kept], shapes, packing.spacing)


def _assign(
    blocks: Blocks, pieces: Pieces, molecules: Molecules, is_lattice: bool
) -> tuple[Int[np.ndarray, " blocks"], Int[np.ndarray, " blocks"], int]:
    """Each block's piece, and a bead of it there; and how many of the pieces are domains."""
    within = np.where(pieces.is_within, pieces.of_bead, -1)
    piece, bead = commonest(blocks.of_core, within, least_share=_LEAST_TOUCHING)
    chains = np.bincount(members_of(piece, blocks.chain)[0], minlength=len(pieces.depth) + 1)
    is_domain = chains >= (FEWEST_SITES if molecules.bonds is None else FEWEST_CHAINS)
    is_domain &= chains > _LEAST_OF_LATTICE * chains.max() * is_lattice

    # A chain that is in no domain may still lie on one, perhaps coiled to a small piece of its own.
    is_free = np.bincount(blocks.chain, is_domain[piece]) == 0
    loose = np.flatnonzero(is_free[blocks.chain][blocks.of_core])
    others, own = np.unique(blocks.of_core[loose], return_inverse=True)
    touched, at = commonest(own, np.where(is_domain[pieces.of_bead], pieces.of_bead, -1)[loose])
    touches = touched >= 0
    piece[others[touches]], bead[others[touches]] = touched[touches], loose[at[touches]]
    return piece, bead, int(is_domain.sum())


def members_of(
    piece: Int[np.ndarray, " blocks"], chain: Int[np.ndarray, " blocks"]
) -> tuple[Int[np.ndarray, " members"], Int[np.ndarray, " members"]]:
    """Each piece with each chain that has a block in it, once."""
    count = chain.max() + 1
    return np.divmod(np.unique((piece * count + chain)[piece >= 0]), count)


def commonest(
    group: Int[np.ndarray, " members"],
    label: Int[np.ndarray, " members"],
    count: int = 0,
    least_share: float = 0,
) -> tuple[Int[np.ndarray, " groups"], Int[np.ndarray, " groups"]]:
    """Each group's commonest label from 0 on, or -1 if too few have it; and a member with it."""
    sizes, members = np.bincount(group, minlength=count), np.flatnonzero(label >= 0)
    keys = group[members].astype(np.int64) * (label.max(initial=0) + 1) + label[members]
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    counts = np.diff(starts, append=len(keys))
    by_count = np.argsort(-counts, kind="stable")
    candidates = members[order[starts[by_count]]]
    groups, best = np.unique(group[candidates], return_index=True)
    found, member = np.full(len(sizes), -1), np.zeros(len(sizes), int)
    is_enough = counts[by_count[best]] >= least_share * sizes[groups]
    found[groups], member[groups] = (
        np.where(is_enough, label[candidates[best]], -1),
        candidates[best],
    )
    return found, member
