"""The aggregates of one frame: the domains of its cores, with the chains that have blocks there."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import expit
from threadpoolctl import threadpool_limits

from polyjax.arguments import checked
from polyjax.errors import check_range
from polyjax.morphology.bridges import Bridges, find_bridges
from polyjax.morphology.cores import Surroundings, named_types
from polyjax.morphology.domains.finding import (
    Domains,
    blocks_of,
    commonest,
    find_domains,
    members_of,
    one_melt,
    without_domains,
)
from polyjax.morphology.domains.kinds import KINDS, Shape, is_above, name_shapes
from polyjax.morphology.grafting import Grafting
from polyjax.morphology.molecules import Molecules
from polyjax.morphology.phases import Peaks, find_peaks
from polyjax.system.box import Box
from polyjax.system.frame import Frame
from polyjax.system.periodic import moments

AXES = np.array(["", "x", "y", "xy", "z", "xz", "yz", "xyz"])
"""By the sum of 1 for x, 2 for y and 4 for z."""

_SITE_REACH = 4  # spacings of the sites
_LEAST_LIKE = 0.55
_LEAST_TIED = 0.1  # of a micelle's chains have a corona
_STEEPNESS = 10  # of the confidence that cores have gathered, against their segregation


@dataclass(frozen=True, eq=False)
class Aggregates:
    """Numbered from 0, with the most chains first. A free chain is one of its own."""

    box: Box
    of_bead: Int[np.ndarray, " beads"]
    """-1 for solvent, and for molecules without a core bead. A bead of a bridge goes with the
    nearest core block along its chain."""
    of_chain: Int[np.ndarray, " chains"]
    """The one that holds most of its blocks."""
    chains: Int[np.ndarray, " aggregates"]
    """How many have a block in each, so that a bridge counts in both."""
    whole: Float[np.ndarray, "beads 3"]
    """The positions, moved to the images in which each aggregate is in one piece."""
    sticky: Bool[np.ndarray, " beads"]
    """The core beads."""
    shapes: list[Shape]
    """Of those that are not free, which come first."""
    phase: str
    """Of a melt: LAM, HEX, BCC, FCC, GYR, DD, HPL, Fddd, A15, sigma, DIS or other."""
    spacing: float
    """Of a melt of two blocks: 2 pi over the wave number of its first peak."""
    bridges: Bridges
    """Its `bridge_fraction`, `loop_fraction`, `dangling_fraction` and `spans`."""
    grafting: Grafting | None
    """Of a brush, with its `height`."""
    certainty: float
    """That the cores have gathered or, if there are no domains, that they have not."""
    domains: Domains
    molecules: Molecules

    @property
    def kinds(self) -> list[str]:
        return [each.kind for each in self.shapes] + ["free"] * self._n_free

    @cached_property
    def spans(self) -> Bool[np.ndarray, "aggregates 3"]:
        """The cell vectors along which each meets its own image."""
        return np.pad(np.einsum("dii->di", self.domains.windings) > 0, ((0, self._n_free), (0, 0)))

    @property
    def of_block(self) -> Int[np.ndarray, " blocks"]:
        """Of each stretch of bonded core beads; -1 for those that are free."""
        piece = self.domains.blocks.piece
        return np.where(piece < len(self.shapes), piece, -1)

    @property
    def chain_of_block(self) -> Int[np.ndarray, " blocks"]:
        return self.domains.blocks.chain

    def table(self) -> dict[str, Any]:
        """A row for each."""
        rows, count = np.flatnonzero(self.of_bead >= 0), len(self.shapes)
        beads, _, tensors = moments(self.whole.take(rows, 0), self.of_bead[rows], len(self.chains))
        trace = np.einsum("aii->a", tensors)
        anisotropy = 1.5 * (tensors**2).sum(axis=(1, 2)) / np.where(trace > 0, trace, np.nan) ** 2
        shapes = [*self.shapes, Shape("free", self.certainty)]
        columns = {
            name: np.array(values).repeat([1] * count + [self._n_free])
            for name, values in zip(Shape._fields, zip(*shapes, strict=True), strict=True)
        }
        own, chain = self.of_block, self.chain_of_block
        own = np.where(self.of_chain[chain] < count, own, self.of_chain[chain])
        is_endless = self.spans.any(axis=1)
        return {
            "kind": columns.pop("kind"),
            "chains": self.chains,
            "beads": beads,
            "Rg": np.where(is_endless, np.nan, np.sqrt(trace)),
            "anisotropy": np.where(is_endless, np.nan, anisotropy - 0.5),
            **{name: columns.pop(name) for name in ("thickness", "genus", "enclosed_volume")},
            "spans": AXES[self.spans @ [1, 2, 4]],
            "blocks": np.bincount(own[own >= 0], minlength=len(self.chains)),
            **columns,
        }

    def composition(self) -> dict[str, Any]:
        """A row for each type in each aggregate that is not free, with its `number` from 0."""
        molecules, count = self.molecules, len(self.shapes)
        names, rows = np.array(molecules.type_names), np.flatnonzero(self.of_bead >= 0)
        keys = self.of_bead[rows].clip(max=count) * len(names) + molecules.type_of[rows]
        beads, cores = (
            np.bincount(keys, each, (count + 1) * len(names)).reshape(count + 1, -1)[:count]
            for each in (None, self.sticky[rows])
        )
        places = number, type_of = np.nonzero(beads)
        return {
            "number": number,
            "type": names[type_of],
            "beads": beads[places],
            "share": beads[places] / beads.sum(axis=1)[number],
            "core_share": cores[places] / cores.sum(axis=1)[number],
        }

    def sizes_by_kind(self) -> dict[str, list[int]]:
        """The chains of each aggregate; of the free ones, only their sum."""
        kinds = np.array(self.kinds)
        sizes = {kind: self.chains[kinds == kind].tolist() for kind in KINDS if kind in kinds}
        return sizes | ({"free": [sum(sizes["free"])]} if "free" in sizes else {})

    @property
    def _n_free(self) -> int:
        return len(self.chains) - len(self.shapes)


@checked
def find_aggregates(
    frame: Frame, sticky_types: Collection[str] | None = None, site_reach: float | None = None
) -> Aggregates:
    """Find the domains in the density of a frame's core beads, and name each one's kind.

    Args:
        frame: Of chains, of other molecules, or of bare sites. It needs `mol` or bonds to count
            chains, but no backbone.
        sticky_types: The types that form the cores, as letters, or "all". By default they are
            those that have the most other chains around them or, in a melt, the smaller phase.
        site_reach: For bare sites, how far their chains extend; it tells micelles from drops.

    Returns:
        The aggregates. Their `table()` has the columns of aggregates.csv.

    >>> from polyjax import read, samples
    >>> find_aggregates(read(samples.COPOLYMER_RUNS[-2])[-1]).kinds[0]
    'vesicle'
    """
    if site_reach is not None:
        check_range("site_reach", site_reach, 1e-30, 1e30)
    around = Surroundings(frame, Molecules.of(frame))
    with threadpool_limits(1, "blas"):  # or they would spin on the cores that XLA needs
        if sticky_types is None:
            return aggregates_in(around, around.core_types().types, site_reach)
        return aggregates_in(around, named_types(sticky_types, around.molecules.types), site_reach)


def aggregates_in(
    around: Surroundings, core_types: Collection[str], site_reach: float | None
) -> Aggregates:
    """If those types have not gathered, all the polymer may have, as in a drop of a mixture."""
    frame, molecules = around.frame, around.molecules
    whole, polymer = molecules.made_whole(frame), molecules.of_bead >= 0
    core = molecules.are_of(core_types)
    core = core if core.any() and molecules.bonds is not None else polymer
    is_blocky = bool((core != polymer).any())
    peaks = find_peaks(frame, core) if around.is_melt and molecules.are_joined(core) else None
    spacing = np.nan if peaks is None else peaks.spacing
    segregation = np.inf if peaks and peaks.is_beyond_chance else around.segregation(core)
    if segregation < 1 and is_blocky and (together := around.segregation(polymer)) > 1:
        core, segregation = polymer, together
    certainty = float(expit(_STEEPNESS * abs(segregation - 1)))

    if segregation >= 1:
        domains = find_domains(around, core, whole, peaks)
    else:
        domains = without_domains(blocks_of(molecules, core))
    shapes, phase = [], ""
    if domains.shapes is not None:
        reach = _reach(molecules, core, whole, domains, site_reach)
        is_lattice = bool(peaks and peaks.is_ordered)
        alike = np.where(is_lattice, _likeness(domains.chains), 1.0)
        shapes = name_shapes(domains.shapes, *reach, frame.box.volume, certainty * alike)
        phase = _phase(peaks, shapes, domains.chains) if around.is_melt and is_blocky else ""
    elif around.is_melt:
        domains, phase = one_melt(domains.blocks, len(molecules), frame.box), "DIS"
        shapes = [Shape("melt", certainty, "free", volume=frame.box.volume, area=0.0)]

    bridges = find_bridges(domains, len(molecules))
    of_bead, of_chain, images = _members(molecules, core, domains, bridges)
    chains = np.append(domains.chains, np.bincount(of_chain + 1)[len(shapes) + 1 :])
    whole += images @ frame.box.matrix
    found = frame.box, of_bead, of_chain, chains, whole, core, shapes, phase, spacing, bridges
    return Aggregates(*found, around.grafting, certainty, domains, molecules)


def _reach(
    molecules: Molecules,
    core: Bool[np.ndarray, " beads"],
    whole: Float[np.ndarray, "beads 3"],
    domains: Domains,
    site_reach: float | None,
) -> tuple[Float[np.ndarray, " domains"], Bool[np.ndarray, " domains"]]:
    """How far the chains of each extend, and whether a corona ties them to its surface."""
    if molecules.bonds is None:
        reach = np.full(len(domains.chains), site_reach or _SITE_REACH * domains.spacing)
        return reach, np.ones(len(reach), bool)
    of_bead, rows = molecules.of_bead[molecules.rows], molecules.rows
    extents = np.sqrt(6 * np.einsum("mii->m", moments(whole.take(rows, axis=0), of_bead)[2]))
    has_corona = np.bincount(of_bead, ~core[rows]) > 0
    held, chain = members_of(domains.blocks.piece, domains.blocks.chain)
    tied, extent = (
        np.bincount(held, each[chain])[: len(domains.chains)] / domains.chains
        for each in (has_corona, extents)
    )
    return extent + domains.spacing, (tied > _LEAST_TIED) | (not molecules.types)


def _likeness(chains: Int[np.ndarray, " domains"]) -> Float[np.ndarray, " domains"]:
    """In a lattice, a domain of half the usual size may be a fragment, and one of twice it two."""
    ratios = chains / np.median(chains)
    return is_above(np.minimum(ratios, 1 / ratios), _LEAST_LIKE)


def _phase(peaks: Peaks | None, shapes: list[Shape], chains: Int[np.ndarray, " domains"]) -> str:
    kinds = np.array([each.kind for each in shapes])
    dominant = max(KINDS, key=lambda kind: chains[kinds == kind].sum())
    sheets = np.array([(each.genus, each.area / 2) for each in shapes])[kinds == "sheet"]
    holes, area = np.nansum(sheets, axis=0)
    return "other" if peaks is None else peaks.phase(dominant, float(holes / (area or 1)))


def _members(
    molecules: Molecules, core: Bool[np.ndarray, " beads"], domains: Domains, bridges: Bridges
) -> tuple[Int[np.ndarray, " beads"], Int[np.ndarray, " chains"], Int[np.ndarray, "beads 3"]]:
    """The aggregate of each bead and chain, and the cell vectors that move each bead there."""
    blocks, count, n_chains = domains.blocks, len(domains.chains), len(molecules)
    is_held = (blocks.piece >= 0) & (blocks.piece < count)
    has_domain = np.bincount(blocks.chain, is_held, n_chains) > 0
    votes = np.where(is_held | ~has_domain[blocks.chain], blocks.piece, -1)
    piece, block = commonest(blocks.chain, votes, n_chains)
    is_free = ((piece < 0) | (piece >= count)) & (np.bincount(blocks.chain, None, n_chains) > 0)
    if count and domains.shapes is None:
        piece[:], is_free[:] = 0, False  # a melt holds the chains that have no core too
    groups = np.where(piece < 0, -1 - np.arange(n_chains), piece)[is_free]
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    piece[is_free] = count + np.argsort(np.argsort(-sizes, kind="stable"))[groups]
    of_bead, block = np.append(piece, -1)[molecules.of_bead], block[molecules.of_bead]

    if bridges.is_bridge.any():
        rows = np.flatnonzero(np.append(bridges.is_bridge, False)[molecules.of_bead])
        anchors, own = np.flatnonzero(core)[(kept := is_held[blocks.of_core])], blocks.of_core[kept]
        sides = (np.searchsorted(anchors, rows) - [[1], [0]]).clip(0, len(anchors) - 1)
        is_own = molecules.of_bead[anchors[sides]] == molecules.of_bead[rows]
        nearer = np.where(is_own, np.abs(anchors[sides] - rows), np.inf).argmin(axis=0)
        block[rows] = np.where(is_own.any(axis=0), own[np.choose(nearer, sides)], block[rows])
        of_bead[rows] = blocks.piece[block[rows]]
    return of_bead, piece, blocks.images.take(block, axis=0)
