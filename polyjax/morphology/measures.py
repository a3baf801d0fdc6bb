"""The classical measures of a frame, to hold against the map."""

from collections.abc import Collection
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from polyjax.device import MAX_MEAN_NEIGHBORS, mean_neighbors, to_device
from polyjax.morphology.domains.kinds import Shape
from polyjax.morphology.molecules import Molecules
from polyjax.neighbors import neighbor_sums
from polyjax.neighbors.columns import sort_into_columns
from polyjax.neighbors.linking import link_neighbors
from polyjax.neighbors.sums import column_sums
from polyjax.runtime.xla import AnyArray, wide_jit
from polyjax.system.cell import Cell
from polyjax.system.chains import Chains
from polyjax.system.frame import Frame
from polyjax.system.periodic import moments

TITLES = {
    "clusters": "groups of touching chains",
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
_CLUSTER_LINK, _CONTACT = 1.3, 2.0
_MOST_CORRELATED = 2**17  # beads: a random share of them has the same g(r)


class PairCounts(NamedTuple):
    """What takes a search. None for what the frame does not allow."""

    shells: Float[AnyArray, " radii"] | None
    clusters: Int[AnyArray, ""] | None
    contacts: Float[AnyArray, "2"] | None
    """Of sticky beads, bonded ones too: all, and those within a chain."""


class MeasuredBeads(NamedTuple):
    """The chains of a frame, one after the other and without solvent, or its bare sites."""

    frame: Frame
    chains: Chains | None
    is_traced: bool
    """If not, the chains are molecules in id order, and have no ends or blocks."""
    sticky: Bool[np.ndarray, " beads"]
    scale: float
    """Of the paper's lengths."""

    @classmethod
    def of(
        cls, frame: Frame, molecules: Molecules, sticky_types: Collection[str], scale: float
    ) -> "MeasuredBeads":
        if (chains := molecules.strands) is None:
            return cls(frame, None, False, np.zeros(len(frame), bool), scale)
        chains = chains.select(molecules.of_bead[chains.rows[chains.starts]] >= 0)
        kept = Frame.from_arrays(frame.positions.take(chains.rows, axis=0), frame.box)
        own = Chains(np.arange(len(kept)), chains.lengths, chains.closed)
        sticky = molecules.are_of(sticky_types)[chains.rows] & bool(molecules.types)
        return cls(kept, own, molecules.chains is not None, sticky, scale)

    def count_pairs(self) -> PairCounts:
        """Left on the device. A system that is too dense to search so far gets no g(r)."""
        some, edges, shells = self._correlated, (self.scale * _EDGES).astype(np.float32), None
        if mean_neighbors(len(some), some.box.matrix, float(edges[-1])) <= MAX_MEAN_NEIGHBORS:
            positions, cell = to_device(some, float(edges[-1]), pad=True)
            shells = _count_in_shells(positions, cell, jax.device_put(edges))
        if (chains := self.chains) is None:
            return PairCounts(shells, None, None)
        positions, cell = to_device(self.frame, _CONTACT * self.scale, pad=True)
        starts, sticky = np.arange(len(positions), dtype=np.int32), np.zeros(len(positions), bool)
        starts[: len(self.frame)] = chains.starts.repeat(chains.lengths)
        sticky[: len(self.frame)] = self.sticky
        sent = jax.device_put((starts, sticky, np.float32(self.scale)))
        return PairCounts(shells, *_count_contacts(positions, cell, *sent))

    def pair_correlation(self, counts: PairCounts) -> Float[np.ndarray, " radii"]:
        """g(r) at `RADII` times the scale."""
        shells = 4 / 3 * np.pi * np.diff((self.scale * _EDGES) ** 3)
        ideal = min(len(self.frame), _MOST_CORRELATED) ** 2 / self.frame.box.volume * shells
        return (np.nan if counts.shells is None else np.asarray(counts.shells)) / ideal

    @property
    def _correlated(self) -> Frame:
        if len(self.frame) <= _MOST_CORRELATED:
            return self.frame
        rows = np.random.default_rng(0).choice(len(self.frame), _MOST_CORRELATED, replace=False)
        return Frame.from_arrays(self.frame.positions[rows], self.frame.box)


def classical_measures(beads: MeasuredBeads, counts: PairCounts) -> dict[str, float]:
    """Those of `TITLES` that the beads allow, less the surface's."""
    measures = {"g_8": float(beads.pair_correlation(counts)[RADII == 8][0])}
    if (chains := beads.chains) is None or counts.contacts is None:
        return measures
    whole = chains.unwrapped(beads.frame.positions, beads.frame.box)
    measures |= chain_shapes(whole, chains) | {"clusters": int(np.asarray(counts.clusters))}
    if not beads.is_traced:
        del measures["end_to_end"]
    elif (sticky := beads.sticky).any():
        first, second = chains.bonds.T
        bonds = beads.frame.bond_vectors(chains.bonds[sticky[first] & sticky[second]])
        bonded = (np.einsum("ij,ij->i", bonds, bonds) < (_CONTACT * beads.scale) ** 2).sum()
        contacts, within = ((np.asarray(counts.contacts, float) - bonded) / len(chains)).tolist()
        measures |= {"contacts": contacts, "contacts_between": contacts - within}
        measures |= {"contacts_within": within} | _blocks(chains, sticky)
    return measures


def surface_measures(shapes: list[Shape]) -> dict[str, float]:
    """The sums over the aggregates' cores, and the mean of their thickness by volume."""
    area, volume, genus, thickness = (
        np.array([getattr(each, name) for each in shapes], float)
        for name in ("area", "volume", "genus", "thickness")
    )
    measures = {"area": float(area.sum()), "volume": float(volume.sum())}
    if not shapes:
        return measures
    return measures | {
        "area_to_volume": measures["area"] / measures["volume"],
        "genus": float(genus.sum()),
        "thickness": float(thickness @ volume / volume.sum()),
    }


def chain_shapes(whole: Float[np.ndarray, "beads 3"], chains: Chains) -> dict[str, float]:
    """Means over chains. A rod has anisotropy 1 and shape 2; a disc has 1/4 and -1/4."""
    tensors = moments(whole, chains.strand_of)[2]
    trace = np.einsum("cii->c", tensors)
    excess = tensors / trace[:, None, None] - np.eye(3) / 3
    spans = np.linalg.norm(whole[chains.starts + chains.lengths - 1] - whole[chains.starts], axis=1)
    return {
        "Rg": float(np.sqrt(trace).mean()),
        "end_to_end": np.nan if chains.closed.all() else float(spans[~chains.closed].mean()),
        "anisotropy": float(1.5 * (excess**2).sum(axis=(1, 2)).mean()),
        "shape": float(27 * np.linalg.det(excess).mean()),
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


@wide_jit()
def _count_contacts(
    positions: Float[Array, "beads 3"],
    cell: Cell,
    starts: Int[Array, " beads"],
    sticky: Bool[Array, " beads"],
    scale: Float[Array, ""],
) -> tuple[Int[Array, ""], Float[Array, "2"]]:
    """`starts` is the first row of each bead's chain."""
    columns = sort_into_columns(positions.T, cell, _CONTACT * scale)
    roots = link_neighbors(columns._replace(cutoff=_CLUSTER_LINK * scale), starts)
    clusters = ((roots == jnp.arange(len(roots))) & ~jnp.isnan(positions[:, 0])).sum()

    def contacts(own: tuple[Array, Array], other: tuple[Array, Array]) -> list[Array]:
        both = own[1] * other[1]
        return [both, jnp.where(own[0] == other[0], both, 0)]

    attributes = starts, sticky.astype(jnp.float32)
    pairs = column_sums(contacts, columns, columns.cutoff[None], attributes)[0][:, 0]
    pairs = jnp.where(sticky[:, None], pairs, 0).astype(jnp.int32)
    return clusters, pairs.sum(axis=0).astype(jnp.float32) / 2


def _blocks(chains: Chains, sticky: Bool[np.ndarray, " beads"]) -> dict[str, float]:
    follows_sticky = np.roll(sticky, 1)
    follows_sticky[chains.starts] = False
    opens = sticky & ~follows_sticky
    lengths = np.bincount(np.cumsum(opens)[sticky])
    return {"longest_A_block": int(lengths.max()), "A_blocks": float(opens.sum() / len(chains))}
