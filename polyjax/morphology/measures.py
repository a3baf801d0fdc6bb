"""The classical measures of an aggregate, to hold against the map."""

from collections.abc import Collection
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from polyjax.device import MAX_MEAN_NEIGHBORS, mean_neighbors, to_device
from polyjax.morphology.aggregates import moments
from polyjax.morphology.contacts import CONTACT, Contacts
from polyjax.morphology.lens import PAPER_CUTOFF
from polyjax.morphology.surface import surface_measures
from polyjax.neighbors import neighbor_sums
from polyjax.runtime.xla import AnyArray, wide_jit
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

_EDGES = np.append(RADII - 0.25, RADII[-1] + 0.25)
_CLUSTER_LINK = 1.3
_BEAD_BLUR, _SITE_BLUR = 1.0, 1.5

_Counts = Float[AnyArray, " radii"] | None


class MeasuredBeads(NamedTuple):
    """The whole chains of a frame without its solvent, or its bare sites."""

    frame: Frame
    scale: float
    """Of the paper's lengths. Bare sites take it from `r_cut`."""

    @classmethod
    def of(cls, contacts: Contacts, r_cut: float) -> "MeasuredBeads":
        frame = contacts.frame
        if contacts.bonds is None:
            return cls(frame, r_cut / PAPER_CUTOFF)
        whole = frame.chains.unwrapped(frame.positions, frame.box)
        return cls(Frame.from_arrays(whole, frame.box), contacts.scale)

    def count_pairs(self) -> Float[Array, " radii"] | None:
        """In each shell, left on the device. None for a system too dense to search that far."""
        frame, edges = self.frame, self.scale * _EDGES
        if mean_neighbors(len(frame), frame.box.matrix, float(edges[-1])) > MAX_MEAN_NEIGHBORS:
            return None
        radii = jax.device_put(edges.astype(np.float32))
        return _count_in_shells(*to_device(frame, edges[-1], pad=True), radii)

    def pair_correlation(self, counts: _Counts) -> Float[np.ndarray, " radii"]:
        """g(r) at `RADII` times the scale."""
        shells = 4 / 3 * np.pi * np.diff((self.scale * _EDGES) ** 3)
        ideal = len(self.frame) ** 2 / self.frame.box.volume * shells
        return (np.nan if counts is None else np.asarray(counts)) / ideal


def classical_measures(
    contacts: Contacts, beads: MeasuredBeads, counts: _Counts, sticky_types: Collection[str]
) -> tuple[dict[str, float], Float[np.ndarray, " radii"]]:
    """The measures of `TITLES` that the frame allows, and its g(r), from `beads.count_pairs`."""
    correlation, blur = beads.pair_correlation(counts), _SITE_BLUR
    measures = {"g_8": float(correlation[RADII == 8][0])}
    if contacts.bonds is not None:
        chains, blur = contacts.frame.chains, _BEAD_BLUR
        has_sticky = bool(set(sticky_types) & set(contacts.types))
        sticky = contacts.sticky(sticky_types)[chains.rows] & has_sticky
        measures |= chain_shapes(beads.frame.positions, chains) | _links(contacts, chains, sticky)
        measures |= _blocks(chains, sticky) if sticky.any() else {}
    return measures | surface_measures(beads.frame, blur * beads.scale), correlation


def chain_shapes(whole: Float[np.ndarray, "beads 3"], chains: Chains) -> dict[str, float]:
    """Means over chains. A rod has anisotropy 1 and shape 2; a disc has 1/4 and -1/4."""
    eigenvalues = np.linalg.eigvalsh(moments(whole, chains.strand_of)[2])
    trace = eigenvalues.sum(axis=1)
    excess = eigenvalues / trace[:, None] - 1 / 3
    spans = np.linalg.norm(whole[chains.starts + chains.lengths - 1] - whole[chains.starts], axis=1)
    return {
        "Rg": float(np.sqrt(trace).mean()),
        "end_to_end": np.nan if chains.closed.all() else float(spans[~chains.closed].mean()),
        "anisotropy": float(1.5 * (excess**2).sum(axis=1).mean()),
        "shape": float(27 * excess.prod(axis=1).mean()),
    }


@wide_jit()
def _count_in_shells(
    positions: Float[Array, "beads 3"], cell: Cell, edges: Float[Array, " edges"]
) -> Float[Array, " edges-1"]:
    nothing = jnp.zeros(len(positions))
    _, within = neighbor_sums(
        lambda _, other: [other], positions, cell, edges, nothing, check_range=False
    )
    return jnp.diff(within).sum(axis=0, dtype=jnp.float32)  # an integer could overflow


def _links(
    contacts: Contacts, chains: Chains, sticky: Bool[np.ndarray, " beads"]
) -> dict[str, float]:
    """Clusters of chains that touch, and contacts between sticky beads that are not bonded."""
    slot_of, strand = np.full(len(contacts.frame), -1), chains.strand_of
    slot_of[chains.rows] = np.arange(len(chains.rows))
    first, second, apart = contacts.pairs
    i, j = np.minimum(slot_of[first], slot_of[second]), np.maximum(slot_of[first], slot_of[second])
    squared = np.einsum("ij,ij->i", apart, apart)
    i, j, squared = (
        each[(i >= 0) & (squared < (CONTACT * contacts.scale) ** 2)] for each in (i, j, squared)
    )
    touching = squared < (_CLUSTER_LINK * contacts.scale) ** 2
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
