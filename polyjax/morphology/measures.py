"""The classical measures of an aggregate, to hold against the map."""

from collections.abc import Collection

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from polyjax.device import MAX_MEAN_NEIGHBORS, mean_neighbors, to_device
from polyjax.morphology.contacts import CONTACT, Contacts
from polyjax.morphology.lens import PAPER_CUTOFF, frame_scale
from polyjax.morphology.sites import chains_if_any
from polyjax.morphology.surface import surface_measures
from polyjax.neighbors import neighbor_sums
from polyjax.runtime.xla import in_float32, wide_jit
from polyjax.system.cell import Cell
from polyjax.system.chains import Chains
from polyjax.system.frame import Frame

TITLES = {
    "clusters": "clusters",
    "Rg": "radius of gyration (length)",
    "end_to_end": "end-to-end distance (length)",
    "anisotropy": "anisotropy",
    "shape": "shape",
    "contacts": "A-A contacts per chain",
    "contacts_between": "… between chains",
    "contacts_within": "… within a chain",
    "g_8": "g(r) at 8",
    "area": "surface area (length²)",
    "volume": "volume (length³)",
    "area_to_volume": "area / volume (1 / length)",
    "genus": "genus",
    "thickness": "thickness (length)",
    "longest_A_block": "longest A block (beads)",
    "A_blocks": "A blocks per chain",
}

RADII = np.arange(1, 21) / 2
"""Where g(r) is given, in the paper's units: the centres of shells half a unit thick."""

_CLUSTER_LINK = 1.3
_BEAD_BLUR, _SITE_BLUR = 1.0, 1.5


@in_float32
def classical_measures(
    contacts: Contacts, r_cut: float, sticky_types: Collection[str]
) -> tuple[dict[str, float], Float[np.ndarray, " radii"], float]:
    """The measures of `TITLES` that the frame allows, its g(r), and the scale of their lengths.

    Solvent is left out. Bare sites take their scale from `r_cut`, and have no chain measures.
    """
    frame = contacts.frame
    chains, measures = chains_if_any(frame), {}
    if chains is None:
        scale, blur, beads = r_cut / PAPER_CUTOFF, _SITE_BLUR, frame
    else:
        scale, blur = frame_scale(frame), _BEAD_BLUR
        beads = Frame.from_arrays(chains.unwrapped(frame.positions, frame.box), frame.box)
        has_sticky = bool(set(sticky_types) & set(contacts.types))
        sticky = contacts.sticky(sticky_types)[chains.rows] & has_sticky
        measures = chain_shapes(beads.positions, chains) | _links(contacts, chains, sticky, scale)
        measures |= _blocks(chains, sticky) if sticky.any() else {}
    correlation = pair_correlation(beads, scale)
    measures["g_8"] = float(correlation[RADII == 8][0])
    return measures | surface_measures(beads, blur * scale), correlation, scale


def chain_shapes(whole: Float[np.ndarray, "beads 3"], chains: Chains) -> dict[str, float]:
    """Means over chains. A rod has anisotropy 1 and shape 2; a disc has 1/4 and -1/4."""
    offsets = (
        whole - (np.add.reduceat(whole, chains.starts) / chains.lengths[:, None])[chains.strand_of]
    )
    tensors = np.add.reduceat(offsets[:, :, None] * offsets[:, None, :], chains.starts)
    eigenvalues = np.linalg.eigvalsh(tensors) / chains.lengths[:, None]
    trace = eigenvalues.sum(axis=1)
    excess = eigenvalues / trace[:, None] - 1 / 3
    spans = np.linalg.norm(whole[chains.starts + chains.lengths - 1] - whole[chains.starts], axis=1)
    return {
        "Rg": float(np.sqrt(trace).mean()),
        "end_to_end": np.nan if chains.closed.all() else float(spans[~chains.closed].mean()),
        "anisotropy": float(1.5 * (excess**2).sum(axis=1).mean()),
        "shape": float(27 * excess.prod(axis=1).mean()),
    }


def pair_correlation(frame: Frame, scale: float) -> Float[np.ndarray, " radii"]:
    """g(r) at `RADII` times the scale; NaN for a system too dense to search that far."""
    edges = scale * np.append(RADII - 0.25, RADII[-1] + 0.25)
    if mean_neighbors(len(frame), frame.box.matrix, float(edges[-1])) > MAX_MEAN_NEIGHBORS:
        return np.full(len(RADII), np.nan)
    counts = np.asarray(_count_within(*to_device(frame, edges[-1], pad=True), edges))[: len(frame)]
    ideal = len(frame) / frame.box.volume * 4 / 3 * np.pi * np.diff(edges**3)
    return np.diff(counts.mean(axis=0)) / ideal


@wide_jit()
def _count_within(
    positions: Float[Array, "beads 3"], cell: Cell, radii: Float[ArrayLike, " radii"]
) -> Int[Array, "beads radii"]:
    nothing = jnp.zeros(len(positions))
    return neighbor_sums(
        lambda _, other: [other], positions, cell, jnp.asarray(radii), nothing, check_range=False
    )[1]


def _links(
    contacts: Contacts, chains: Chains, sticky: Bool[np.ndarray, " beads"], scale: float
) -> dict[str, float]:
    """Clusters of chains that touch, and contacts between sticky beads that are not bonded."""
    slot_of, strand = np.full(len(contacts.frame), -1), chains.strand_of
    slot_of[chains.rows] = np.arange(len(chains.rows))
    first, second, apart = contacts.pairs
    i, j = np.minimum(slot_of[first], slot_of[second]), np.maximum(slot_of[first], slot_of[second])
    squared = np.einsum("ij,ij->i", apart, apart)
    i, j, squared = (
        each[(i >= 0) & (squared < (CONTACT * scale) ** 2)] for each in (i, j, squared)
    )
    touching = squared < (_CLUSTER_LINK * scale) ** 2
    links = (np.ones(touching.sum()), (strand[i[touching]], strand[j[touching]]))
    measures = {
        "clusters": connected_components(sparse.coo_array(links, shape=(len(chains),) * 2))[0]
    }
    if sticky.any():
        within = strand[i] == strand[j]
        closes_ring = chains.closed[strand[i]] & (j - i == chains.lengths[strand[i]] - 1)
        contact = sticky[i] & sticky[j] & ~(within & ((j - i == 1) | closes_ring))
        kinds = {
            "contacts": contact,
            "contacts_between": contact & ~within,
            "contacts_within": contact & within,
        }
        measures |= {name: float(pairs.sum() / len(chains)) for name, pairs in kinds.items()}
    return measures


def _blocks(chains: Chains, sticky: Bool[np.ndarray, " beads"]) -> dict[str, float]:
    follows_sticky = np.roll(sticky, 1)
    follows_sticky[chains.starts] = False
    opens = sticky & ~follows_sticky
    lengths = np.bincount(np.cumsum(opens)[sticky])
    return {"longest_A_block": int(lengths.max()), "A_blocks": float(opens.sum() / len(chains))}
