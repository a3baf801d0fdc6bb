"""One snapshot of a simulation."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_uppercase

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped
from numpy.typing import ArrayLike

from polyjax.arguments import as_numbers, checked
from polyjax.errors import NotDifferentiable, PolyjaxError
from polyjax.system.backbone import find_backbone
from polyjax.system.box import FLATNESS, Box
from polyjax.system.chains import ASK_FOR_TOPOLOGY, Bonds, Chains
from polyjax.system.molecules import bonds_from_molecules

MAX_BEADS = 50_000_000

_BLANKS = [code for code in range(0x3001) if chr(code).isspace()]
_LETTERS = {str(number): letter for number, letter in enumerate(ascii_uppercase, start=1)}


@dataclass(frozen=True, eq=False)
class Frame:
    """Beads in a box, a row each in id order. Positions are as given: wrapped or not."""

    positions: Float[np.ndarray, "beads 3"]
    box: Box
    ids: Int[np.ndarray, " beads"]
    step: int = 0
    types: Shaped[np.ndarray, " beads"] | None = None
    molecules: Int[np.ndarray, " beads"] | None = None
    bonds: Bonds | None = None
    """Pairs of rows, not of ids."""
    time: float | None = None
    """Where the file states it, in its unit: ps for GROMACS."""
    type_labels: Mapping[str, str] | None = None
    """The label of each LAMMPS type number, where `types` holds labels."""

    def __post_init__(self) -> None:
        _check_not_traced(self.positions)
        own = as_numbers("positions", self.positions, None).copy()  # loops reuse their buffers
        if own.dtype.kind not in "iuf" or own.shape != (np.size(self.ids), 3):
            raise PolyjaxError(
                f"The positions are {own.dtype} of shape {own.shape}.", "Give three for each id."
            )
        object.__setattr__(self, "positions", own)
        if not np.isfinite(self.positions).all():
            row = np.isfinite(self.positions).all(axis=1).argmin()
            raise PolyjaxError(
                f"Bead {self.ids[row]} at step {self.step} is at {self.positions[row].tolist()}.",
                "A NaN or infinite position means that the simulation blew up. "
                "Leave that frame out with data.frames=start:stop.",
            )

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    @checked
    def from_arrays(
        cls,
        positions: ArrayLike,
        box: Box | ArrayLike,
        bonds: ArrayLike | None = None,
        molecules: ArrayLike | None = None,
        types: Iterable[str | int] | None = None,
    ) -> "Frame":
        """Make a frame with ids 1, 2, 3, ... from copies of these arrays.

        Args:
            positions: Shape (N, 3), anywhere in or outside the box.
            box: Three lengths, or a 3x3 matrix with the cell vectors as rows.
            bonds: Pairs of row numbers, counted from 0.
            molecules: In place of bonds, each bead's chain; beads follow it in row order.
            types: Each bead's type, as a name or a whole number; shape (N,).

        >>> frame = Frame.from_arrays(np.eye(3), [9, 9, 9], bonds=[[0, 1], [1, 2]])
        >>> frame.chains.lengths.tolist()
        [3]
        """
        _check_not_traced(positions)
        points = as_numbers("positions", positions)
        if points.ndim != 2 or points.shape[1] != 3 or len(points) == 0:
            raise PolyjaxError(f"The positions have shape {points.shape}.", "Give an (N, 3) array.")
        numbers = None if molecules is None else as_numbers("molecules", molecules, int)
        names = None if types is None else np.array(types, object).astype(str)
        for key, column in {"molecules": numbers, "types": names}.items():
            if column is not None and column.shape != (len(points),):
                raise PolyjaxError(f"The {key} have shape {column.shape}.", "Give one per bead.")
        pairs = None if bonds is None else as_numbers("bonds", bonds, None)
        return cls(
            points,
            box if isinstance(box, Box) else Box.from_array(box).opened_if_flat(points),
            ids=np.arange(1, len(points) + 1),
            types=names,
            molecules=numbers,
            bonds=None if pairs is None else _checked_bonds(pairs, len(points)),
        )

    @property
    def is_flat(self) -> bool:
        """Whether all beads lie in one plane, as in a two-dimensional simulation.

        >>> Frame.from_arrays([[0, 0, 1], [1, 0, 1], [0, 1, 1], [2, 2, 1]], [9, 9, 9]).is_flat
        True
        """
        offsets = self.positions - self.positions[0]
        least, _, most = np.linalg.eigvalsh(offsets.T @ offsets)
        return bool(least <= FLATNESS**2 * most)

    @property
    def type_names(self) -> Shaped[np.ndarray, " beads"]:
        """The types as files want them: never missing, and one word each."""
        if self.types is None:
            return np.full(len(self), "1")
        names = np.where(self.types == "", "_", self.types).astype(str)
        letters = names.view(np.uint32)
        letters[np.isin(letters, _BLANKS)] = ord("_")
        return names

    @property
    def monomers(self) -> Shaped[np.ndarray, " beads"] | None:
        """The types as letters: LAMMPS's 1, 2, ... become A, B, ..."""
        if self.types is None:
            return None
        names, kinds = np.unique(self.types, return_inverse=True)
        return np.array([monomer_name(str(name)) for name in names])[kinds]

    @cached_property
    def chains(self) -> Chains:
        """The backbones that the bonds form or, without bonds, that `mol` and id order trace."""
        if self.bonds is not None:
            bonds = self.bonds
            if np.bincount(bonds.ravel(), minlength=1).max() > 2:
                lengths = np.linalg.norm(self.bond_vectors(bonds), axis=1)
                bonds, site_of = find_backbone(bonds, lengths, len(self))
                return Chains.from_bonds(bonds, len(self)).with_sites(site_of)
            return Chains.from_bonds(bonds, len(self))
        if self.molecules is None:
            raise PolyjaxError(
                "There is no way to tell the chains: the frame has neither bonds nor a `mol` "
                "column.",
                ASK_FOR_TOPOLOGY,
            )
        bonds = bonds_from_molecules(self.molecules, self.types, self.ids, self.positions, self.box)
        return Chains.from_bonds(bonds, len(self))

    def with_chains(self, chains: Chains) -> "Frame":
        """The same arrays, with chains that are known already and so need no tracing."""
        frame = copy(self)
        vars(frame)["chains"] = chains
        return frame

    @property
    def notes(self) -> list[str]:
        """Names the groups that are left out because `mol` and id order trace no chain in them."""
        if self.bonds is not None or self.molecules is None:
            return []
        try:
            numbers, sizes = np.unique(
                np.delete(self.molecules, self.chains.rows), return_counts=True
            )
        except PolyjaxError:  # there are no chains to leave them out of
            return []
        if not (groups := numbers[sizes > 1].tolist()):
            return []
        listed = ", ".join(map(str, groups[:5])) + ", ..." * (len(groups) > 5)
        return [
            f"The {sizes[sizes > 1].sum():,} beads with `mol` {listed} form no chain, and are left "
            "out as a wall, a filler or solvent. If they are polymer, give its bonds as "
            "data.topology."
        ]

    @checked
    def centred_on(self, chains: Chains) -> "Frame":
        """With each row of these chains at the centre of its site, which matters only in rings."""
        if chains.companions is None:
            return self
        positions = self.positions.copy()
        offsets = sum(
            self.bond_vectors(np.column_stack([chains.rows, each])) for each in chains.companions
        )
        positions[chains.rows] += offsets / chains.site_sizes[:, None]
        return replace(self, positions=positions)

    @checked
    def bond_vectors(self, bonds: Bonds) -> Float[np.ndarray, "bonds 3"]:
        """From the first bead of each pair to the nearest image of the second."""
        return self.box.minimum_image(self.positions[bonds[:, 1]] - self.positions[bonds[:, 0]])

    @checked
    def select(self, keep: Bool[np.ndarray, " beads"]) -> "Frame":
        """These beads, with their ids and the bonds among them."""
        bonds = self.bonds
        return replace(
            self,
            positions=self.positions[keep],
            ids=self.ids[keep],
            types=None if self.types is None else self.types[keep],
            molecules=None if self.molecules is None else self.molecules[keep],
            bonds=None if bonds is None else (np.cumsum(keep) - 1)[bonds[keep[bonds].all(axis=1)]],
        )


def monomer_name(type_name: str) -> str:
    return _LETTERS.get(type_name, type_name)


def check_bead_count(count: int) -> None:
    """For what a header claims, before anything of that size is read."""
    if count > MAX_BEADS:
        raise PolyjaxError(
            f"the header gives {count} atoms; the limit is {MAX_BEADS:,} in a frame.",
            "Repair the header if it is wrong, or save a part of the system.",
        )


def rows_of(
    wanted: Int[np.ndarray, "*shape"], ids: Int[np.ndarray, " beads"]
) -> Int[np.ndarray, "*shape"]:
    """Where each wanted id stands among ascending ids, or -1."""
    if ids[-1] - ids[0] == len(ids) - 1:  # no gaps, so no search
        return np.where((wanted >= ids[0]) & (wanted <= ids[-1]), wanted - ids[0], -1)
    rows = np.minimum(np.searchsorted(ids, wanted), len(ids) - 1)
    return np.where(ids[rows] == wanted, rows, -1)


def _check_not_traced(positions: object) -> None:
    if type(positions).__name__.endswith("Tracer"):
        raise NotDifferentiable


def _checked_bonds(bonds: np.ndarray, n_beads: int) -> Bonds | None:
    if bonds.size == 0:
        return None
    remedy = f"Give pairs of two different row numbers, from 0 to {n_beads - 1}."
    if bonds.ndim != 2 or bonds.shape[1] != 2 or bonds.dtype.kind not in "iu":
        raise PolyjaxError(f"The bonds are {bonds.dtype} of shape {bonds.shape}.", remedy)
    if bonds.min() < 0 or bonds.max() >= n_beads:
        raise PolyjaxError(f"The bonds name rows {bonds.min()} to {bonds.max()}.", remedy)
    if (bonds[:, 0] == bonds[:, 1]).any():
        raise PolyjaxError("A bond joins a bead to itself.", remedy)
    return bonds.astype(np.int64)
