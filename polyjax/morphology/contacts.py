"""Which beads of a frame can stick together, and how near they must be."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from polyjax.morphology.lens import paper_scale
from polyjax.morphology.sites import bond_if_any, chains_if_any
from polyjax.neighbors import Pairs, neighbor_list
from polyjax.system.chains import Bonds, bond_graph
from polyjax.system.frame import Frame

CONTACT = 2.0
"""The reach of the paper's contacts, for bonds of 0.97."""

_LINK = 1.4  # bead sizes: the first minimum of g(r) in a liquid
_SITE_NEIGHBORS = 8  # within the link distance of a typical bare site
_LARGEST_SOLVENT = 5  # beads
_PROBES, _NEAREST = 1500, 40
_CLEAR_CONTRAST, _SEGREGATED = 0.08, 0.1
_FILLED = 0.7  # of the density around a bead
_CROWDED = 4  # beads of other chains around a bead; a melt of bead-spring chains has 14
_FEW, _WITHOUT_SOLVENT = 0.15, 0.95  # of the beads
_RARE_TYPE = 0.02  # of the contacts
_MICROPHASES = 0.25  # a segregation: 0 if the types mix, and 1 if they never touch
_SWOLLEN = 0.7  # of the other phase's contacts: such a phase holds a solvent that has no beads
_MOST_CROWDED = "they have the most other chains around them"


class Guess(NamedTuple):
    types: list[str]
    clarity: float = 0.0
    """From 0 to 1."""
    reason: str = "no type stands out"


@dataclass(frozen=True, eq=False)
class Contacts:
    """The molecules of a frame, without its solvent. Bare sites are a molecule each."""

    frame: Frame

    @cached_property
    def bonds(self) -> Bonds | None:
        if (chains := chains_if_any(self.frame)) is None:
            return None
        return chains.bonds if self.frame.bonds is None else self.frame.bonds

    @cached_property
    def bond_length(self) -> float | None:
        return bond_if_any(self.frame)

    @property
    def scale(self) -> float:
        return paper_scale(self.bond_length)

    @cached_property
    def molecule_of(self) -> Int[np.ndarray, " beads"]:
        """From 0, or -1 for solvent."""
        if self.bonds is None:
            return np.arange(len(self.frame))
        pieces = connected_components(
            bond_graph(self.bonds[:, 0], self.bonds[:, 1], len(self.frame))
        )[1]
        sizes = np.bincount(pieces)
        is_kept = sizes > min(_LARGEST_SOLVENT, sizes.max() / 2.5)
        return np.where(is_kept, is_kept.cumsum() - 1, -1)[pieces]

    @cached_property
    def rows(self) -> Int[np.ndarray, " kept"]:
        return np.flatnonzero(self.molecule_of >= 0)

    @cached_property
    def link_distance(self) -> float:
        """Beads are about a bond wide; atoms, which are wider, touch where most of them are."""
        distances, _, is_other = self._nearest
        if (size := self.bond_length) is None:
            return float(np.median(distances[:, min(_SITE_NEIGHBORS, distances.shape[1]) - 1]))
        close, usual = np.quantile(np.where(is_other, distances, 9 * size).min(axis=1), [0.1, 0.5])
        is_wider = 1.15 * size < close < 3.2 * size and usual < min(1.4, 1.1 * close / size) * close
        return _LINK * float(close if is_wider else size)

    @cached_property
    def pairs(self) -> Pairs:
        """Of rows of the frame, once each, as far as a link or one of the paper's contacts."""
        reach = self.link_distance
        if self.bonds is not None:
            reach = max(reach, CONTACT * self.scale)
        kept = Frame.from_arrays(self.frame.positions[self.rows], self.frame.box)
        i, j, displacement = map(np.asarray, neighbor_list(kept, reach))
        is_first = i < j
        return Pairs(self.rows[i[is_first]], self.rows[j[is_first]], displacement[is_first])

    @cached_property
    def types(self) -> list[str]:
        names = self.frame.monomers
        return [] if names is None else np.unique(names[self.rows]).tolist()

    def sticky(self, types: Collection[str]) -> Bool[np.ndarray, " beads"]:
        """Those of these types or, if the frame has none of them, all."""
        is_kept = self.molecule_of >= 0
        if self.bonds is None or not set(types) & set(self.types):
            return is_kept
        return is_kept & np.isin(np.asarray(self.frame.monomers), list(types))

    def guess_sticky(self) -> Guess:
        """The types that form the cores: in a solvent the crowded ones, and in a melt the fewer."""
        if self.bonds is None or len(self.types) < 2:
            return Guess(self.types)
        distances, rows, is_other = self._nearest
        touches = is_other & (distances < 1.3 * self.link_distance)
        names = np.asarray(self.frame.monomers)[rows]
        is_dense = self._fills_box and touches.sum(axis=1).mean() > _CROWDED
        has_blocks = len(self.rows) > _LARGEST_SOLVENT * (self.molecule_of.max() + 1)  # no lipids
        if is_dense and has_blocks and len(self.rows) > _WITHOUT_SOLVENT * len(self.frame):
            return self._minority_block(names, touches)

        means = {name: touches[names[:, 0] == name].sum(axis=1).mean() for name in set(names[:, 0])}
        most, least = max(means.values()), min(means.values())
        contrast = float((most - least) / (most + 2))  # a gas has few neighbours, and much noise
        crowded = sorted(str(name) for name, mean in means.items() if 2 * mean > most + least)
        guess = Guess(crowded, contrast, _MOST_CROWDED)
        if contrast < _CLEAR_CONTRAST:
            guess = Guess(["A"] if self.types == ["A", "B"] else self.types)
        # Chain ends and outer atoms meet many others too, so in doubt the types must keep apart.
        chosen = np.isin(names, guess.types)
        is_doubtful = is_dense or len(self.types) > 2 or chosen.mean() < _FEW
        if is_doubtful and _segregation(chosen, touches) <= _SEGREGATED:
            return Guess(self.types)
        return guess

    def _minority_block(self, names: np.ndarray, touches: Bool[np.ndarray, "probes k"]) -> Guess:
        """A block may have several types: those that are commoner around one than elsewhere."""
        types = np.array(self.types)
        codes = np.searchsorted(types, names)
        met = np.zeros((len(types), len(types)))
        np.add.at(met, (codes[:, :1], codes[:, 1:]), touches)
        is_enriched = met * met.sum() > np.outer(met.sum(axis=1), met.sum(axis=0))
        blocks = is_enriched[met.sum(axis=1) > _RARE_TYPE * met.sum()]
        scores = [_segregation(block[codes], touches) for block in blocks]
        if max(scores, default=0) <= _MICROPHASES:
            return Guess(self.types)
        block = blocks[np.argmax(scores)]
        sides = [types[block == side].tolist() for side in (block[0], not block[0])]
        fewer, more = sorted(sides, key=lambda side: self.sticky(side).sum())
        around = [touches[np.isin(names[:, 0], side)].sum(axis=1).mean() for side in (fewer, more)]
        if around[0] < _SWOLLEN * around[1]:
            return Guess(more, max(scores), _MOST_CROWDED)
        return Guess(fewer, max(scores), "they form the smaller phase of this melt")

    @property
    def _fills_box(self) -> bool:
        distances = self._nearest[0]
        local = distances.shape[1] / (4 / 3 * np.pi * np.median(distances[:, -1]) ** 3)
        return bool(len(self.rows) / self.frame.box.volume > _FILLED * local)

    @cached_property
    def _nearest(self) -> tuple[Float[np.ndarray, "probes k"], np.ndarray, np.ndarray]:
        """Of some beads: the distances to their nearest, the rows of both, and the strangers."""
        box, rows = self.frame.box, self.rows
        places = box.wrap(self.frame.positions[rows])
        probes = np.random.default_rng(0).permutation(len(rows))[:_PROBES]
        tree = KDTree(places, balanced_tree=False)
        ranks = np.arange(1, max(min(_NEAREST, len(rows) - 1), 1) + 1) + 1
        distances, others = tree.query(places[probes], ranks, workers=-1)
        found = rows[np.column_stack([probes, others.clip(max=len(rows) - 1)])]
        molecules = self.molecule_of[found]
        return distances.clip(max=box.heights.max()), found, molecules[:, 1:] != molecules[:, :1]


def _segregation(
    chosen: Bool[np.ndarray, "probes _"], touches: Bool[np.ndarray, "probes k"]
) -> float:
    """How much more often chosen probes, in the first column, touch chosen beads than others do."""
    of_chosen, of_others = (
        (chosen[side, 1:] & touches[side]).sum() / max(touches[side].sum(), 1)
        for side in (chosen[:, 0], ~chosen[:, 0])
    )
    return float(of_chosen - of_others) if chosen.any() and not chosen.all() else 0.0
