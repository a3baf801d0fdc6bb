"""Which beads follow which: unbranched strands, from bonds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped
from scipy import sparse
from scipy.sparse import csgraph

from polyjax.system.box import Box

Bonds = Int[np.ndarray, "bonds 2"]

ASK_FOR_TOPOLOGY = (
    "Give a LAMMPS data, GSD, TPR, TOP or PSF file that has the bonds: data.topology=FILE "
    "(in Python, topology= or bonds=)."
)


@dataclass(frozen=True, eq=False)
class Chains:
    """Unbranched strands of two or more beads. Solvent and branch points belong to none."""

    rows: Int[np.ndarray, " beads"]
    """Rows of the frame, strand after strand, each from its end with the lower id."""
    lengths: Int[np.ndarray, " strands"]
    closed: Bool[np.ndarray, " strands"]
    """True for rings, and for chains bonded to their own image across the box."""
    companions: Int[np.ndarray, "most beads"] | None = None
    """Where backbones have rings, each entry of `rows` stands for a *site* of several atoms. These
    are its other rows, filled up with its own."""

    def __len__(self) -> int:
        return len(self.lengths)

    @classmethod
    def from_bonds(cls, bonds: Bonds, n_beads: int) -> "Chains":
        """Follow the bonds, given as pairs of rows, and cut molecules at their branch points."""
        low, high = np.minimum(*bonds.T), np.maximum(*bonds.T)
        if (high - low == 1).all():
            return cls._from_consecutive_rows(low, n_beads)

        graph = bond_graph(low, high, n_beads)
        unbranched = np.diff(graph.indptr) <= 2
        keep = unbranched[low] & unbranched[high]
        low, high = low[keep], high[keep]
        graph = bond_graph(low, high, n_beads)
        degree = np.diff(graph.indptr)
        _, strand = csgraph.connected_components(graph, directed=False)

        # A strand starts at its lowest end or, having none, at its lowest row.
        by_rank = np.flatnonzero(degree)
        by_rank = by_rank[np.argsort(degree[by_rank], kind="stable")]
        starts = by_rank[np.unique(strand[by_rank], return_index=True)[1]]
        closed = degree[starts] == 2

        # With each ring opened beside its start, one search from a common root walks every strand.
        ring_end = np.full(n_beads, -1)
        ring_end[starts[closed]] = graph.indices[graph.indptr[starts[closed]] + 1]
        keep = ring_end[low] != high
        root = np.full_like(starts, n_beads)
        tree = bond_graph(np.append(low[keep], starts), np.append(high[keep], root), n_beads + 1)
        walk = csgraph.breadth_first_order(tree, n_beads, return_predecessors=False)[1:]
        rows = walk[np.argsort(strand[walk], kind="stable")]
        return cls(rows, np.bincount(strand)[strand[starts]], closed)

    @classmethod
    def _from_consecutive_rows(
        cls, bonded_to_next: Int[np.ndarray, " bonds"], n_beads: int
    ) -> "Chains":
        """The usual numbering needs no graph search, which would cost more than a fingerprint."""
        bonded = np.zeros(n_beads + 1, bool)
        bonded[bonded_to_next + 1] = True
        before, after = bonded[:-1], bonded[1:]
        lengths = np.flatnonzero(before & ~after) - np.flatnonzero(after & ~before) + 1
        return cls(np.flatnonzero(before | after), lengths, np.zeros(len(lengths), bool))

    def with_sites(self, site_of: Int[np.ndarray, " rows"]) -> "Chains":
        """`site_of` gives, for every row of the frame, the row that stands for its site."""
        slot_of = np.full(len(site_of), -1)
        slot_of[self.rows] = np.arange(len(self.rows))
        others = np.flatnonzero((slot_of[site_of] >= 0) & (slot_of < 0))
        if len(others) == 0:
            return self
        others = others[np.argsort(slot_of[site_of[others]])]
        slots = slot_of[site_of[others]]
        number = np.arange(len(slots)) - np.searchsorted(slots, slots)
        companions = np.tile(self.rows, (number.max() + 1, 1))
        companions[number, slots] = others
        return replace(self, companions=companions)

    @property
    def site_sizes(self) -> Int[np.ndarray, " beads"]:
        """How many rows of the frame each entry of `rows` stands for."""
        if self.companions is None:
            return np.ones(len(self.rows), int)
        return 1 + (self.companions != self.rows).sum(axis=0)

    @property
    def bead_counts(self) -> Int[np.ndarray, " strands"]:
        """The rows of the frame in each strand: its length, or more if it has rings."""
        if self.companions is None:
            return self.lengths
        return np.add.reduceat(self.site_sizes, self.starts)

    def by_row(
        self, values: Shaped[np.ndarray, " beads"], n_rows: int, missing: float
    ) -> Shaped[np.ndarray, " rows"]:
        """From a value for each entry of `rows` to one for each row of the frame."""
        result = np.full(n_rows, missing, values.dtype)
        result[self.rows] = values
        if self.companions is not None:
            result[self.companions] = values
        return result

    @cached_property
    def bonds(self) -> Bonds:
        """The bonds along the strands, as pairs of rows."""
        last = np.cumsum(self.lengths) - 1
        following = np.roll(self.rows, -1)
        following[last] = self.rows[last - self.lengths + 1]
        return np.delete(np.column_stack([self.rows, following]), last[~self.closed], axis=0)

    @property
    def starts(self) -> Int[np.ndarray, " strands"]:
        """Where each strand begins in `rows`."""
        return np.cumsum(self.lengths) - self.lengths

    @property
    def strand_of(self) -> Int[np.ndarray, " beads"]:
        """The strand of each entry of `rows`."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def unwrapped(
        self, positions: Float[np.ndarray, "rows 3"], box: Box
    ) -> Float[np.ndarray, "beads 3"]:
        """The positions of `rows`, moved to the images that make every strand whole."""
        along = positions[self.rows]
        walk = np.cumsum(box.minimum_image(np.diff(along, axis=0, prepend=along[:1])), axis=0)
        return walk + (along - walk)[self.starts][self.strand_of]

    def select(self, keep: Bool[np.ndarray, " strands"]) -> "Chains":
        slots = np.repeat(keep, self.lengths)
        companions = None if self.companions is None else self.companions[:, slots]
        return Chains(self.rows[slots], self.lengths[keep], self.closed[keep], companions)


def bond_graph(
    a: Int[np.ndarray, " bonds"], b: Int[np.ndarray, " bonds"], size: int
) -> sparse.csr_array:
    """A symmetric adjacency matrix with sorted rows, in which repeated bonds count once."""
    edges = (np.append(a, b), np.append(b, a))
    return sparse.csr_array((np.ones(2 * len(a), bool), edges), shape=(size, size))
