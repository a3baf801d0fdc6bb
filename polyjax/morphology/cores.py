"""What surrounds a sample of the beads: which types form cores, and whether they have gathered.

Only *strangers* count, which are beads of other molecules, since a bead's own chain is always near.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import KDTree

from polyjax.errors import PolyjaxError
from polyjax.morphology.grafting import Grafting, find_grafting
from polyjax.morphology.molecules import Molecules
from polyjax.runtime.parallel import cores
from polyjax.system.frame import Frame, monomer_name

_PROBES, _NEAREST, _SHELL = 1500, 64, 12
_FILLED = 0.7  # the density anywhere in a dense system, over that at its beads
_EVEN, _LUMPY = 0.085, 0.2  # the most that it scatters there, over its mean
_SOFT = 0.3, 0.43  # or else, the most of a bead's neighbours that are its own: by the overlap
_CLOSE = 0.3  # of the volume per bead: in a liquid, no stranger comes so near
_MOST_SOLVENT = 0.25  # of the beads of a melt
# Between what chance gives and what domains do. `segregation` is 1 at each.
_DEMIXED, _VOID_CONTRAST = 0.45, 4.0
_LEAST_CONTRAST, _LEAST_DEMIXING = 0.1, 0.05  # for some types to be cores, and others not
_SWOLLEN = 0.7  # of the other block's crowding: such a block holds a solvent that has no beads

_Mask = Bool[np.ndarray, " beads"]


class CoreTypes(NamedTuple):
    types: list[str]
    clarity: float = 0.0
    """From 0 to 1."""
    reason: str = ""


class Packing(NamedTuple):
    """Of the cores. A bead counts by the density around it, so that free chains hardly do."""

    spacing: float
    """The density to the power -1/3."""
    lumpiness: float
    """The upper decile of the density over its median: 1.4 in a liquid, and 2.2 in ideal chains."""
    overlap: float
    """How freely strangers pass through each other: 0 in a liquid, and 1 in ideal chains."""
    probes: Int[np.ndarray, " probes"]
    """Rows of the frame, drawn with those weights."""


class _Around(NamedTuple):
    """The nearest beads of some points."""

    rows: Int[np.ndarray, "points nearest"]
    volumes: Float[np.ndarray, "points nearest"]
    """Of the sphere that reaches each."""
    counts: Bool[np.ndarray, "points nearest"]
    """False for the point's own molecule."""
    molecules: Int[np.ndarray, "points nearest"]

    def density(self, chosen: _Mask) -> Float[np.ndarray, " points"]:
        """Of these beads, out to the twelfth of them or else to the last of all.

        They must come from three molecules, since two that touch by chance are no dense phase.
        """
        is_new = chosen[self.rows] & self.counts
        found, points = is_new.cumsum(axis=1), np.arange(len(is_new))
        for _ in range(2):
            is_new &= self.molecules != self.molecules[points, is_new.argmax(axis=1), None]
        is_enough = (found >= _SHELL) & (is_new.cumsum(axis=1) > 0)
        last = (~is_enough).sum(axis=1).clip(max=found.shape[1] - 1)
        return (found[points, last] - is_enough[:, -1]) / self.volumes[points, last]

    @property
    def is_near(self) -> Bool[np.ndarray, "points nearest"]:
        """The twelve nearest."""
        return self.counts & (self.counts.cumsum(axis=1) <= _SHELL)

    def share(self, chosen: _Mask) -> float:
        """Of these beads among the nearest."""
        return float((chosen[self.rows] & self.is_near).sum() / max(self.is_near.sum(), 1))


@dataclass(frozen=True, eq=False)
class Surroundings:
    frame: Frame
    molecules: Molecules
    _found: dict[bytes, _Around] = field(default_factory=dict, init=False, repr=False)
    """The searches so far, by their rows."""

    @cached_property
    def grafting(self) -> Grafting | None:
        return find_grafting(self.frame, self.molecules)

    @cached_property
    def is_dense(self) -> bool:
        """Whether the beads, with any solvent, fill most of the box.

        They do so evenly; or as soft coils that overlap; or as two phases that are equally crowded.
        """
        at_beads = self._polymer[1]
        usual, high = np.quantile(1 / self._anywhere.volumes[:, -1], [0.5, 0.84])
        if self.grafting or usual < _FILLED * np.median(1 / at_beads.volumes[:, -1]):
            return False
        size = len(self.molecules.rows) // len(self.molecules)
        own = 1 - at_beads.counts[:, : min(2 * _SHELL, size)].mean()
        # Finely drawn molecules, whose beads have mostly their own around them, are lumpier.
        is_even = bool(high / usual - 1 < _EVEN + _LUMPY * own**2)
        if is_even or size == 1:
            return is_even
        if own < np.interp(self.packing(self.molecules.of_bead >= 0).overlap, (0, 1), _SOFT):
            return True
        block, ratio = self._blocks
        core = block[self.molecules.type_of] & (self.molecules.of_bead >= 0)
        return _SWOLLEN < ratio < 1 / _SWOLLEN and self._demixing(core, ~core) > _DEMIXED

    @property
    def is_melt(self) -> bool:
        return self.is_dense and len(self.molecules.rows) > (1 - _MOST_SOLVENT) * len(self.frame)

    def packing(self, core: _Mask) -> Packing:
        rows, around = self._at(core)
        densities = around.density(core)
        order = np.argsort(densities, kind="stable")
        reached = densities[order].cumsum()
        drawn = order[np.searchsorted(reached, (np.arange(_PROBES) + 0.5) / _PROBES * reached[-1])]
        usual, high = np.quantile(densities[drawn], [0.5, 0.9]) + 1 / self.frame.box.volume
        is_close = around.volumes * densities[:, None] < _CLOSE
        close = (is_close & around.counts & core[around.rows]).sum(axis=1)[drawn].mean() / _CLOSE
        return Packing(float(usual ** (-1 / 3)), float(high / usual), min(close, 1.0), rows[drawn])

    def segregation(self, core: _Mask) -> float:
        """How far these beads have gathered: about 0 by chance, and over 1 if they form domains.

        In a dense system they must keep the other beads away, and otherwise leave voids.
        """
        if self.is_dense and not core.all():
            return self._demixing(core, ~core) / _DEMIXED
        # Even where none is near, the next one may lie just beyond.
        voids = np.maximum(self._anywhere.density(core), 1 / self._anywhere.volumes[:, -1])
        emptiest = np.quantile(voids, 0.05 if self.is_dense else 0.25)  # a film leaves a narrow gap
        contrast = self._at(core)[1].density(core).mean() / emptiest
        least = max(_VOID_CONTRAST, 2 * self.packing(core).lumpiness)
        return float(np.log(max(contrast, 1)) / np.log(least))

    def background(self, core: _Mask, blur: float) -> float:
        """The blurred density of the cores at the other beads, over that at their own."""

        def usual(around: _Around) -> float:
            radii = np.cbrt(around.volumes * 3 / (4 * np.pi))
            weights = np.exp(-0.5 * (radii / blur) ** 2)
            return float(np.median((weights * core[around.rows]).sum(1) / weights.sum(1)))

        return usual(self._at(~core)[1]) / usual(self._at(core)[1])

    def core_types(self) -> CoreTypes:
        """In a solvent, the types that are most crowded; in a melt, the smaller phase."""
        molecules, (rows, around) = self.molecules, self._polymer
        if molecules.bonds is None or len(molecules.types) < 2:
            return CoreTypes(molecules.types)
        is_polymer, own = molecules.of_bead >= 0, molecules.type_of[rows]
        beads, reason = np.bincount(molecules.type_of), "they are the most crowded"
        if self.is_melt and is_polymer.mean() > 0.99:
            (chosen, ratio), clarity = self._blocks, 1.0
            if _SWOLLEN < ratio < 1 / _SWOLLEN:
                chosen = chosen == (beads[chosen].sum() <= beads[~chosen].sum())
                reason = "they form the smaller phase of this melt"
            else:
                chosen = chosen == (ratio > 1)
        else:
            seen, crowding = np.unique(own), around.density(is_polymer)
            means, chosen = np.bincount(own, crowding)[seen] / np.bincount(own)[seen], beads < 0
            chosen[seen] = 2 * means > means.max() + means.min()
            clarity = float(np.ptp(means) / (means.max() or 1))
        types = sorted({*np.array(molecules.type_names)[chosen].tolist()} & {*molecules.types})
        core = molecules.are_of(types)
        # Chain ends and outer atoms meet many strangers too, so the types must also keep apart.
        demixing = self._demixing(core, is_polymer & ~core)
        if clarity < _LEAST_CONTRAST or demixing < _LEAST_DEMIXING:
            return CoreTypes(molecules.types)
        return CoreTypes(types, clarity * demixing, reason)

    @cached_property
    def _blocks(self) -> tuple[Bool[np.ndarray, " types"], float]:
        """The split of the types that keeps most contacts within its two sides.

        First comes the side of the first type, and then its crowding over the other side's.
        """
        (rows, around), type_of = self._polymer, self.molecules.type_of
        is_polymer, met = self.molecules.of_bead >= 0, np.zeros((type_of.max() + 1,) * 2)
        is_near = around.is_near & is_polymer[around.rows]
        np.add.at(met, (type_of[rows, None], type_of[around.rows]), is_near)
        met += met.T
        excess = met * met.sum() - np.outer(met.sum(axis=0), met.sum(axis=0))
        sides = np.linalg.eigh(excess).eigenvectors[:, -1] > 0
        sides = sides == sides[type_of[rows].min()]
        crowding, is_first = around.density(is_polymer) + 1e-30, sides[type_of[rows]]
        if is_first.all():
            return sides, 1.0
        return sides, float(crowding[is_first].mean() / crowding[~is_first].mean())

    def _demixing(self, one: _Mask, other: _Mask) -> float:
        """How much more of the first beads are around themselves than around the others."""
        if not (one.any() and other.any()):
            return 0.0
        return self._at(one)[1].share(one) - self._at(other)[1].share(one)

    @cached_property
    def _polymer(self) -> tuple[Int[np.ndarray, " probes"], _Around]:
        return self._at(self.molecules.of_bead >= 0)

    def _at(self, chosen: _Mask) -> tuple[Int[np.ndarray, " probes"], _Around]:
        rows = np.flatnonzero(chosen)
        rows = np.random.default_rng(0).choice(rows, min(_PROBES, len(rows)), replace=False)
        if (key := rows.tobytes()) not in self._found:
            around, of_bead = self._around(self._tree.data[rows], 1), self.molecules.of_bead
            is_own = (around.molecules == of_bead[rows, None]) & (of_bead[rows, None] >= 0)
            self._found[key] = around._replace(counts=~is_own)
        return rows, self._found[key]

    @cached_property
    def _anywhere(self) -> _Around:
        """Grafted chains can only move sideways, so their points keep the heights of beads."""
        points = np.random.default_rng(0).random((_PROBES, 3)) * self._tree.boxsize
        if self.grafting is not None:
            heights = self._tree.data[self._polymer[0], self.grafting.axis]
            points[:, self.grafting.axis] = np.resize(heights, _PROBES)
        return self._around(points, 0)

    def _around(self, points: Float[np.ndarray, "points 3"], skipped: int) -> _Around:
        last = min(_NEAREST, len(self.frame))
        distances, rows = self._tree.query(
            points, np.arange(min(skipped + 1, last), last + 1), workers=min(cores(), 4)
        )
        volumes = 4 / 3 * np.pi * distances.clip(min=1e-9 * self._tree.boxsize.min()) ** 3
        return _Around(rows, volumes, np.ones(rows.shape, bool), self.molecules.of_bead[rows])

    @cached_property
    def _tree(self) -> KDTree:
        """A tilted box is sheared upright, which keeps densities."""
        box, fractions = self.frame.box, self.frame.box.fractional(self.frame.positions)
        sides = np.linalg.norm(box.matrix, axis=1)
        sides *= np.cbrt(box.volume / sides.prod())
        fractions -= np.floor(fractions)
        places = np.minimum(fractions, 1 - 1e-12) * sides
        return KDTree(places, 64, compact_nodes=False, balanced_tree=False, boxsize=sides)


def choose_core_types(frames: Iterable[Surroundings]) -> CoreTypes:
    """From the frame that shows them most clearly. If none does, all types are taken."""
    guesses = [each.core_types() for each in frames]
    clearest = max(guesses, key=lambda each: each.clarity)
    every = sorted({name for each in guesses for name in each.types})
    return clearest if clearest.clarity else CoreTypes(every)


def named_types(given: object, present: list[str]) -> list[str]:
    """The core types that a user gives: one, several or `all`. A is always allowed."""
    listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    names = [monomer_name(str(each)) for each in listed]
    if names == ["all"]:
        return present
    if not names or not set(names) <= {*present, "A"}:
        raise PolyjaxError(
            f"sticky_type is {given!r}, and the types are {present}, without any solvent's.",
            "Give one or several of those, or all; LAMMPS's types 1, 2, ... are called A, B, ...",
        )
    return names
