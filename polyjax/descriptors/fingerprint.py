"""The bond-vector fingerprint of Bhardwaj, Sommer and Werner: environment, then conformation."""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from polyjax.arguments import checked
from polyjax.defaults import defaults
from polyjax.descriptors.conformation import stem_lengths, window_alignment
from polyjax.descriptors.environment import alignment_sums, mean_alignment
from polyjax.descriptors.scale import MAX_CHORD, bond_length, length_scale
from polyjax.descriptors.strands import Strands, bead_directions, bond_vectors, chord_directions
from polyjax.device import to_device
from polyjax.errors import PolyjaxError
from polyjax.runtime.xla import wide_jit
from polyjax.system.cell import Cell
from polyjax.system.chains import ASK_FOR_TOPOLOGY, Chains
from polyjax.system.frame import Frame

MAX_SHELLS = 64
MAX_N_MAX = 10

_DEFAULTS = defaults("experiment/crystal_ae")

_Numbers = TypeVar("_Numbers", Array, np.ndarray)


@checked
@dataclass(frozen=True)
class Descriptor:
    """All that defines a fingerprint. The defaults are the paper's, for bonds of length 0.5."""

    R_max: float = _DEFAULTS["scaled"]["R_max"]
    """The radius of the environment."""
    dr: float = _DEFAULTS["scaled"]["dr"]
    """The width of a shell."""
    n_max: int = _DEFAULTS["n_max"]
    """Chords on each side of a bead in its conformation window."""
    chord: int = 1
    """Bonds per direction vector."""
    trans_angle: float = _DEFAULTS["trans_angle"]
    """The least angle, in degrees, at a bead within a stem."""

    def __post_init__(self) -> None:
        for name in ("R_max", "dr"):
            if not 0 < getattr(self, name) < math.inf:
                raise PolyjaxError(f"{name} is {getattr(self, name)}.", "Give a positive length.")
        for name, most in (("n_max", MAX_N_MAX), ("chord", MAX_CHORD)):
            if getattr(self, name) not in range(1, most + 1):
                raise PolyjaxError(
                    f"{name} is {getattr(self, name)}.", f"Give a whole number from 1 to {most}."
                )
        if not 0 < self.trans_angle < 180:
            raise PolyjaxError(f"trans_angle is {self.trans_angle}.", "Give degrees below 180.")
        if self.n_shells < 1:
            raise PolyjaxError(
                f"R_max={self.R_max:g} is under two shells of dr={self.dr:g}.",
                f"The innermost shell is not used: give an R_max of at least {2 * self.dr:g}, "
                "or a smaller dr.",
            )
        if self.n_shells > MAX_SHELLS:
            raise PolyjaxError(
                f"R_max={self.R_max:g} and dr={self.dr:g} give {self.n_shells} shells; "
                f"the limit is {MAX_SHELLS}.",
                "Give both in the units of the file.",
            )

    @classmethod
    @checked
    def scaled(cls, scale: float, **given: float | None) -> "Descriptor":
        """The paper's lengths times `scale`, except where a setting is given."""
        settings: dict = {"R_max": round(cls.R_max * scale, 12), "dr": round(cls.dr * scale, 12)}
        settings |= {name: value for name, value in given.items() if value is not None}
        return cls(**settings)

    @property
    def n_shells(self) -> int:
        return math.floor(self.R_max / self.dr + 1e-6) - 1  # 2.4 / 0.4 is just under 6

    @property
    def size(self) -> int:
        return self.n_shells + self.n_max * (2 * self.n_max + 1)

    @property
    def window(self) -> int:
        """The beads that a conformation window spans."""
        return (2 * self.n_max + 1) * self.chord + 1

    @property
    def edges(self) -> Float[np.ndarray, " edges"]:
        return self.dr * np.arange(1, self.n_shells + 2)

    def holds_window(self, lengths: _Numbers, closed: _Numbers) -> _Numbers:
        """A ring has as many bonds as beads, and an open strand one fewer."""
        return lengths + closed >= self.window

    def count_analysed(self, chains: Chains) -> int:
        """The beads in strands that hold a window."""
        return int(chains.bead_counts[self.holds_window(chains.lengths, chains.closed)].sum())

    def directed(self, chains: Chains) -> Chains:
        """The strands that have a direction, of which at least one must hold a window."""
        if not self.holds_window(chains.lengths, chains.closed).any():
            raise PolyjaxError(
                f"The longest unbranched strand has {chains.lengths.max(initial=1)} beads, but "
                f"n_max={self.n_max} and chord={self.chord} need {self.window}.",
                "For short chains, lower n_max. For a densely branched model, select the backbone "
                f"with data.types. If `mol` numbers monomers, bonds are needed. {ASK_FOR_TOPOLOGY}",
            )
        return chains.select(chains.lengths > self.chord)

    def strands(self, chains: Chains) -> Strands:
        return Strands.from_chains(self.directed(chains))


class Description(NamedTuple):
    """What is known of each bead's order. Rows that are not analysed hold NaN or -1."""

    fingerprint: Float[Array, "beads size"]
    orientation: Float[Array, " beads"]
    """The mean cos^2 to all other directions within R_max."""
    neighbors: Int[Array, " beads"]
    """How many those are."""
    stem_length: Int[Array, " beads"]

    @property
    def analysed(self) -> Bool[Array | np.ndarray, " beads"]:
        return self.stem_length >= 0


def describe(
    positions: Float[Array, "beads 3"], cell: Cell, strands: Strands, descriptor: Descriptor
) -> Description:
    """Fingerprints, mean orientations and stem lengths, as a pure function for `jit` and `vmap`.

    Args:
        positions: Shape (beads, 3), as `polyjax.device.to_device` gives them.
        cell: Shape (3, 3), with the cell vectors as rows.
        strands: The chains, from `descriptor.strands(frame.chains)`.
        descriptor: The lengths and the chord. Under `jit` it is static.

    >>> import jax
    >>> rod = Frame.from_arrays(np.outer(range(8), [0.5, 0, 0]), [20, 20, 20], molecules=[1] * 8)
    >>> descriptor = Descriptor(R_max=1.2, n_max=1)
    >>> strands = descriptor.strands(rod.chains)
    >>> jax.jit(describe, static_argnums=3)(*to_device(rod, 1.2), strands, descriptor).stem_length
    Array([0, 6, 6, 6, 6, 6, 6, 0], dtype=int32)
    """
    return _describe(positions, cell, strands, descriptor, [descriptor.R_max])[0]


def describe_and_count(
    positions: Float[Array, "beads 3"],
    cell: Cell,
    strands: Strands,
    descriptor: Descriptor,
    radius: Float[Array, ""],
) -> tuple[Description, Int[Array, " slots"]]:
    """`describe`, and from the same search the neighbours within one more radius."""
    return _describe(positions, cell, strands, descriptor, [descriptor.R_max, radius])


@checked
def fingerprints(
    frame: Frame,
    R_max: float | None = None,
    dr: float | None = None,
    n_max: int = Descriptor.n_max,
    chord: int = 1,
) -> Float[Array, "beads size"]:
    """Each bead's bond-vector fingerprint, after Bhardwaj, Sommer and Werner.

    With u the direction of a chain at a bead, it is first the mean of (u_i . u_j)^2 over the beads
    j in each shell around bead i, and then (u_j . u_k)^2 for all pairs in a window along its chain.

    Args:
        frame: With bonds, or with molecule numbers that trace its chains.
        R_max: The radius of the environment, in the units of the frame. By default it is the
            paper's 3.5, times the frame's bond length over 0.5.
        dr: The width of a shell; by default the paper's 0.4, scaled likewise.
        n_max: The window holds so many directions on each side of the bead.
        chord: The bonds that make a direction. A model chooses its own from the data, so use
            `model.fingerprints` to get what a model sees.

    Returns:
        Shape (beads, shells + n_max (2 n_max + 1)), from 0 to 1. Solvent, and beads in strands too
        short for a window, get a row of NaN.

    >>> rod = Frame.from_arrays(np.outer(range(8), [0.5, 0, 0]), [20, 20, 20], molecules=[1] * 8)
    >>> fingerprints(rod, R_max=1.2, dr=0.4, n_max=1)[0].tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0]
    """
    scale = length_scale(bond_length(frame)) if R_max is None or dr is None else 1.0
    descriptor = Descriptor.scaled(scale, R_max=R_max, dr=dr, n_max=n_max, chord=chord)
    strands = descriptor.strands(frame.chains)
    return _fingerprints(*to_device(frame, descriptor.R_max), strands, descriptor)


@wide_jit("descriptor")
def _fingerprints(
    positions: Float[Array, "beads 3"], cell: Cell, strands: Strands, descriptor: Descriptor
) -> Float[Array, "beads size"]:
    # Without the mean orientation, the search can stop at the last shell.
    return _describe(positions, cell, strands, descriptor, [])[0].fingerprint


def _describe(
    positions: Float[Array, "beads 3"],
    cell: Cell,
    strands: Strands,
    descriptor: Descriptor,
    more_radii: list[float | Array],
) -> tuple[Description, Int[Array, " slots"]]:
    chord = descriptor.chord
    sites = strands.sites(positions, cell)
    chords = chord_directions(bond_vectors(sites, cell, strands), strands, chord)
    directions = bead_directions(chords, strands, chord)

    radii = jnp.array([*descriptor.edges.tolist(), *more_radii], jnp.float32)
    sums, counts = alignment_sums(sites.T, cell, directions, radii)
    shells = mean_alignment(jnp.diff(sums), jnp.diff(counts))[:, : descriptor.n_shells]
    whole = descriptor.n_shells + bool(more_radii)
    window = window_alignment(chords, strands, chord, descriptor.n_max)
    stems = stem_lengths(chords, strands, chord, descriptor.trans_angle)

    slots = strands.slot_of_rows(len(positions))
    is_analysed = descriptor.holds_window(strands.length, strands.closed)
    slots = jnp.where(is_analysed[slots], slots, len(is_analysed))

    def in_row_order(values: Array, missing: float) -> Array:
        return values.at[slots].get(mode="fill", fill_value=missing)

    description = Description(
        in_row_order(jnp.hstack([shells, window]), math.nan),
        in_row_order(mean_alignment(sums[:, whole], counts[:, whole]), math.nan),
        in_row_order(counts[:, whole], -1),
        in_row_order(stems, -1),
    )
    return description, counts[:, -1]
