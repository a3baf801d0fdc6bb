"""The aggregates of one frame: sets of chains that are linked by contacts between sticky beads."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.sparse import csgraph

from polyjax.arguments import checked
from polyjax.morphology.contacts import Contacts
from polyjax.morphology.kinds import KINDS, Shape, classify
from polyjax.system.box import Box
from polyjax.system.frame import Frame

FEWEST_CHAINS, FEWEST_SITES = 5, 10
"""Of an aggregate that is not `free`."""

_BLUR, _SITE_BLUR = 0.75, 0.5  # link distances
_EMBEDDED = 0.35  # of the sticky neighbours that a sticky bead has
_REACH = 1.25  # times a chain's mean extent
_FEW_CONTACTS, _RARE_CONTACTS = 1.5, 0.4  # with other chains, per sticky bead; a liquid has 5


@dataclass(frozen=True, eq=False)
class Aggregates:
    """Numbered from 0, with the most chains first. A free chain is one of its own."""

    box: Box
    of_bead: Int[np.ndarray, " beads"]
    """-1 for solvent."""
    of_chain: Int[np.ndarray, " chains"]
    whole: Float[np.ndarray, "beads 3"]
    """The positions, moved to the images in which each aggregate is in one piece."""
    sticky: Bool[np.ndarray, " beads"]
    spans: Bool[np.ndarray, "aggregates 3"]
    shapes: list[Shape]
    """Of those that are not free, which come first."""

    @cached_property
    def chains(self) -> Int[np.ndarray, " aggregates"]:
        return np.bincount(self.of_chain)

    @property
    def kinds(self) -> list[str]:
        return [each.kind for each in self.shapes] + ["free"] * (
            len(self.chains) - len(self.shapes)
        )

    def table(self) -> dict[str, Any]:
        """A row for each."""
        rows = np.flatnonzero(self.of_bead >= 0)
        beads, _, tensors = moments(self.whole[rows], self.of_bead[rows])
        trace = np.trace(tensors, axis1=1, axis2=2)
        anisotropy = (
            1.5 * (tensors**2).sum(axis=(1, 2)) / np.where(trace > 0, trace, np.nan) ** 2 - 0.5
        )
        shapes = self.shapes + [Shape("free")] * (len(beads) - len(self.shapes))
        is_endless = self.spans.any(axis=1)
        return {
            "kind": self.kinds,
            "chains": self.chains,
            "beads": beads,
            "Rg": np.where(is_endless, np.nan, np.sqrt(trace)),
            "anisotropy": np.where(is_endless, np.nan, anisotropy),
            **{
                name: np.array([getattr(s, name) for s in shapes], float)
                for name in Shape._fields[1:]
            },
            "spans": np.array(["", "x", "y", "xy", "z", "xz", "yz", "xyz"])[self.spans @ [1, 2, 4]],
        }

    def sizes_by_kind(self) -> dict[str, list[int]]:
        """The chains of each aggregate; of the free ones, only their sum."""
        kinds = np.array(self.kinds)
        sizes = {kind: self.chains[kinds == kind].tolist() for kind in KINDS if kind in kinds}
        return sizes | ({"free": [sum(sizes["free"])]} if "free" in sizes else {})


@checked
def find_aggregates(
    frame: Frame | Contacts,
    sticky_types: Collection[str] | None = None,
    site_reach: float | None = None,
) -> Aggregates:
    """Link the chains of a frame, and name each aggregate's kind.

    Args:
        frame: Of chains, of branched molecules such as lipids, or of bare sites.
        sticky_types: The types whose contacts link chains, as letters. By default they are those
            that have the most other chains around them or, in a melt, the smaller phase.
        site_reach: For bare sites, how far their chains extend; it tells micelles from drops.

    Returns:
        The aggregates. Their `table()` has the columns of aggregates.csv.

    >>> from polyjax import read, samples
    >>> find_aggregates(read(samples.COPOLYMER_RUNS[-2])[-1]).kinds[0]
    'vesicle'
    """
    if isinstance(frame, Frame) and frame.molecules is not None and site_reach is None:
        _ = frame.chains  # refuses molecules that cannot be traced, which are no bare sites
    contacts = frame if isinstance(frame, Contacts) else Contacts(frame)
    frame, link, molecule = contacts.frame, contacts.link_distance, contacts.molecule_of
    sticky = contacts.sticky(
        contacts.guess_sticky().types if sticky_types is None else sticky_types
    )
    i, j, apart = map(np.asarray, contacts.pairs)
    is_link = sticky[i] & sticky[j] & (np.einsum("ij,ij->i", apart, apart) < link**2)
    i, j, apart = i[is_link], j[is_link], apart[is_link]

    # Each molecule is made whole along its bonds, and then each aggregate along its contacts.
    whole, loops = frame.positions, np.empty((0, 4), int)
    if (bonds := contacts.bonds) is not None:
        first, second = bonds.T
        images = _images(frame.box, whole, first, second, frame.bond_vectors(bonds))
        _, shifts, loops = _join(len(frame), first, second, images)
        whole = whole + shifts @ frame.box.matrix
        loops = loops[molecule[loops[:, 0]] >= 0]
        loops[:, 0] = molecule[loops[:, 0]]
    n_chains, images = int(molecule.max()) + 1, _images(frame.box, whole, i, j, apart)
    group, shifts, windings = _join(n_chains, molecule[i], molecule[j], images)
    if bonds is not None:
        chance = sticky.sum() / frame.box.volume * 4 / 3 * np.pi * link**3
        between = np.bincount(group[molecule[i]], molecule[i] != molecule[j], n_chains)
        touching = (
            2 * between / np.bincount(group[molecule[sticky]], minlength=n_chains).clip(min=1)
        )
        # Dissolved chains touch by chance, and may do so right through the box.
        is_loose = (touching < np.clip(3 * chance, _RARE_CONTACTS, _FEW_CONTACTS))[group]
        group, shifts[is_loose] = np.where(is_loose, n_chains + np.arange(n_chains), group), 0
        windings = windings[~is_loose[windings[:, 0]]]
    windings = np.vstack([windings, loops])

    _, group, sizes = np.unique(group, return_inverse=True, return_counts=True)
    of_chain = np.argsort(np.argsort(-sizes, kind="stable"))[group]
    of_bead = np.where(molecule < 0, -1, of_chain[molecule])
    whole = whole + shifts[molecule] @ frame.box.matrix
    spans = np.zeros((len(sizes), 3), bool)
    np.logical_or.at(spans, of_chain[windings[:, 0]], windings[:, 1:] != 0)

    count = int((sizes >= (FEWEST_SITES if bonds is None else FEWEST_CHAINS)).sum())
    extents = np.sqrt(
        6 * np.trace(moments(whole[contacts.rows], molecule[contacts.rows])[2], axis1=1, axis2=2)
    )
    # The extent is between the beads' centres, and a rough surface lies further out.
    reaches = _REACH * np.bincount(of_chain, extents) / np.bincount(of_chain) + link
    in_core = sticky | _are_embedded(contacts, sticky)
    order = np.flatnonzero(in_core)[np.argsort(of_bead[in_core], kind="stable")]
    cores = np.split(whole[order], np.searchsorted(of_bead[order], np.arange(1, count + 1)))[:count]
    shapes = []
    for number, core in enumerate(cores):
        own = windings[of_chain[windings[:, 0]] == number, 1:]
        endless = int(np.linalg.matrix_rank(own)) if len(own) else 0
        blur, reach = (
            (_SITE_BLUR * link, site_reach or 3 * link)
            if bonds is None
            else (_BLUR * link, reaches[number])
        )
        shapes.append(classify(core, frame.box, spans[number], endless, blur, float(reach)))
    return Aggregates(frame.box, of_bead, of_chain, whole, sticky, spans, shapes)


def _are_embedded(
    contacts: Contacts, sticky: Bool[np.ndarray, " beads"]
) -> Bool[np.ndarray, " beads"]:
    """Other beads among the sticky ones are part of the wall, and no pore in it."""
    i, j, _ = contacts.pairs
    around = np.bincount(i, sticky[j], len(sticky)) + np.bincount(j, sticky[i], len(sticky))
    return around > _EMBEDDED * np.median(around[sticky])


def _images(
    box: Box, positions: np.ndarray, i: np.ndarray, j: np.ndarray, apart: np.ndarray
) -> Int[np.ndarray, "pairs 3"]:
    """By how many cell vectors j must move to lie `apart` from i."""
    return np.rint(box.fractional(positions[i] + apart - positions[j])).astype(int)


def _join(
    count: int, i: np.ndarray, j: np.ndarray, images: Int[np.ndarray, "pairs 3"]
) -> tuple[Int[np.ndarray, " nodes"], Int[np.ndarray, "nodes 3"], Int[np.ndarray, "_ 4"]]:
    """The connected pieces of a periodic graph, and the image of each node that makes them whole.

    Last come the ways round the box: a node on each, and how many cell vectors it goes.
    """
    pieces = csgraph.connected_components(
        sparse.coo_array((np.ones(len(i)), (i, j)), shape=(count, count)), directed=False
    )[1]
    # One search from a common root spans every piece. An entry names one edge, and its sense.
    roots = np.unique(pieces, return_index=True)[1]
    once = np.unique(
        np.minimum(i, j).astype(np.int64) * count + np.maximum(i, j), return_index=True
    )[1]
    once = once[i[once] != j[once]]
    rows, columns = np.hstack([(i[once], j[once]), (j[once], i[once]), (0 * roots + count, roots)])
    entries = np.concatenate([once + 1, -once - 1, 0 * roots + len(i) + 1])
    graph = sparse.csr_array((entries, (rows, columns)), shape=(count + 1, count + 1))
    parents = csgraph.breadth_first_order(abs(graph), count)[1].clip(min=0)
    parents[count] = count
    edges = np.append(graph[parents[:count], np.arange(count)], len(i) + 1)
    shifts = np.sign(edges)[:, None] * np.pad(images, ((0, 1), (0, 0)))[np.abs(edges) - 1]
    while (parents != count).any():
        shifts, parents = shifts + shifts[parents], parents[parents]
    windings = images + shifts[i] - shifts[j]
    is_round = windings.any(axis=1)
    return pieces, shifts[:count], np.column_stack([i[is_round], windings[is_round]])


def moments(
    positions: Float[np.ndarray, "beads 3"], groups: Int[np.ndarray, " beads"]
) -> tuple[np.ndarray, np.ndarray, Float[np.ndarray, "groups 3 3"]]:
    """The beads, the centre and the gyration tensor of each group."""
    sizes = np.bincount(groups)
    centres = np.column_stack([np.bincount(groups, axis) for axis in positions.T]) / sizes[:, None]
    offsets = (positions - centres[groups]).T
    tensors = np.array([[np.bincount(groups, a * b) for a in offsets] for b in offsets])
    return sizes, centres, tensors.T / sizes[:, None, None]
