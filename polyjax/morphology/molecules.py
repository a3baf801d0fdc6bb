"""The molecules of a frame, from its bonds or else its `mol` column, and which are solvent."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from polyjax.descriptors.scale import bond_length
from polyjax.errors import PolyjaxError
from polyjax.system.chains import Bonds, Chains
from polyjax.system.frame import Frame, monomer_name
from polyjax.system.molecules import NumbersMonomers
from polyjax.system.periodic import join, pieces_of

_LARGEST_SOLVENT = 5  # beads, beside molecules of 2.5 times as many
_LONGEST_STEP = 0.25  # of the box: between beads at random places, the median is 0.49
_WATER = {"H", "O"}


@dataclass(frozen=True, eq=False)
class Molecules:
    """What the frames of one system share. Particles without any bonds are a molecule each."""

    of_bead: Int[np.ndarray, " beads"]
    """From 0, or -1 for solvent."""
    bonds: Bonds | None
    """As listed or, if none are, from each id of a molecule to the next. None for bare sites."""
    chains: Chains | None
    """The backbones, if they can be traced."""
    type_names: list[str]
    """As letters, in alphabetical order."""
    type_of: Int[np.ndarray, " beads"]
    source: Frame
    """The frame that they were found in."""

    @classmethod
    def of(cls, frame: Frame, like: "Molecules | None" = None) -> "Molecules":
        """Those of an earlier frame are used again, if they fit."""
        if like is not None and like._fit(frame):
            return like
        names, type_of = _types(frame)
        bonds, chains = _bonds_and_chains(frame)
        if bonds is None:
            return cls(np.arange(len(frame)), None, None, names, type_of, frame)
        molecule = pieces_of(len(frame), bonds[:, 0], bonds[:, 1])
        is_kept = ~_are_solvent(molecule, names, type_of)
        of_bead = np.where(is_kept, is_kept.cumsum() - 1, -1)[molecule]
        return cls(of_bead, bonds[of_bead[bonds[:, 0]] >= 0], chains, names, type_of, frame)

    def __len__(self) -> int:
        return int(self.of_bead.max()) + 1

    @cached_property
    def rows(self) -> Int[np.ndarray, " kept"]:
        """Of all but the solvent."""
        return np.flatnonzero(self.of_bead >= 0)

    @cached_property
    def types(self) -> list[str]:
        """Of all but the solvent; none if the frame names no types."""
        present = np.flatnonzero(np.bincount(self.type_of[self.rows]))
        return [self.type_names[each] for each in present if self.source.types is not None]

    @cached_property
    def strands(self) -> Chains | None:
        """The chains or, for molecules that have none, their beads in id order."""
        if self.chains is not None or self.bonds is None:
            return self.chains
        rows = self.rows[np.argsort(self.of_bead[self.rows], kind="stable")]
        return Chains(rows, np.bincount(self.of_bead[rows]), np.zeros(len(self), bool))

    @property
    def notes(self) -> list[str]:
        if self.bonds is None or self.chains is not None or self.source.bonds is not None:
            return self.source.notes
        return [
            "There are no bonds, so molecules are read by `mol` or residue, and their beads are "
            "taken to follow in id order. data.topology gives their true blocks and contacts."
        ]

    def are_of(self, types: Collection[str]) -> Bool[np.ndarray, " beads"]:
        """The beads of these types, less the solvent."""
        return np.isin(self.type_names, list(types))[self.type_of] & (self.of_bead >= 0)

    def bond_length(self, frame: Frame) -> float | None:
        """The median, or None for bare sites."""
        if self.bonds is None:
            return None
        if self.chains is not None:
            return bond_length(frame, self.chains)
        return float(np.median(np.linalg.norm(frame.bond_vectors(self.bonds), axis=1)))

    def made_whole(self, frame: Frame) -> Float[np.ndarray, "beads 3"]:
        """The positions, moved to the images in which each molecule is in one piece."""
        if self.bonds is None:
            return frame.positions.astype(float)
        fractions, (i, j) = frame.box.fractional(frame.positions), self.bonds.T
        steps = fractions.take(i, axis=0) - fractions.take(j, axis=0)
        images = np.rint(steps).astype(np.int32) * np.array(frame.box.periodic)
        return frame.positions + join(len(frame), i, j, images).shifts @ frame.box.matrix

    def are_joined(self, core: Bool[np.ndarray, " beads"]) -> bool:
        """Whether any molecule has both these beads and others, as a copolymer does."""
        return self.bonds is not None and bool(np.diff(core[self.bonds]).any())

    def _fit(self, frame: Frame) -> bool:
        return all(
            np.array_equal(getattr(frame, column), getattr(self.source, column))
            for column in ("ids", "types", "molecules", "bonds")
        )


def _types(frame: Frame) -> tuple[list[str], Int[np.ndarray, " beads"]]:
    if frame.types is None:
        return ["all"], np.zeros(len(frame), int)
    names, type_of = np.unique(frame.types, return_inverse=True)
    letters, numbers = np.unique([monomer_name(str(name)) for name in names], return_inverse=True)
    return letters.tolist(), numbers[type_of]


def _bonds_and_chains(frame: Frame) -> tuple[Bonds | None, Chains | None]:
    """Soft bonds and branches trace no chains in id order, but `mol` still tells the molecules."""
    listed = frame.bonds if frame.bonds is not None and len(frame.bonds) else None
    try:
        if len(chains := frame.chains):
            return chains.bonds if listed is None else listed, chains
    except PolyjaxError as error:
        if listed is None and frame.molecules is not None:
            bonds = _in_id_order(frame.molecules)
            steps = np.linalg.norm(frame.box.fractional(frame.bond_vectors(bonds)), axis=1)
            if len(bonds) and (
                isinstance(error, NumbersMonomers)
                or np.median(steps) > _LONGEST_STEP
                or not np.ptp(frame.molecules)
            ):
                raise
            return bonds if len(bonds) else None, None
    return listed, None


def _in_id_order(molecules: Int[np.ndarray, " beads"]) -> Bonds:
    """LAMMPS gives free particles molecule 0, but some tools number their chains from 0."""
    order = np.argsort(molecules, kind="stable")
    numbers, sizes = np.unique(molecules, return_counts=True)
    are_free = (molecules[order[1:]] == 0) & (sizes[numbers == 0].sum() not in sizes[numbers != 0])
    return np.column_stack([order[:-1], order[1:]])[(np.diff(molecules[order]) == 0) & ~are_free]


def _are_solvent(
    molecule: Int[np.ndarray, " beads"], names: list[str], type_of: Int[np.ndarray, " beads"]
) -> Bool[np.ndarray, " molecules"]:
    """Small molecules, but for surfactants: those made of several of the large ones' types."""
    sizes = np.bincount(molecule)
    is_small = sizes <= max(min(_LARGEST_SOLVENT, sizes.max() / 2.5), 1)
    is_shared = np.bincount(type_of, ~is_small[molecule]) > 0
    is_in_water = np.isin(names, list(_WATER))
    is_mixed = np.bincount(molecule, type_of**2) * sizes > np.bincount(molecule, type_of) ** 2
    has_own_type = np.bincount(molecule, ~is_shared[type_of]) > 0
    is_water = (np.bincount(molecule, ~is_in_water[type_of]) == 0) & (sizes == 3)
    return is_small & (~is_mixed | has_own_type | is_water)
