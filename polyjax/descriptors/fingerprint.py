"""The bond-vector fingerprint of Bhardwaj, Sommer and Werner: environment, then conformation."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from polyjax.arguments import checked
from polyjax.defaults import defaults
from polyjax.descriptors.conformation import stem_lengths, window_alignment
from polyjax.descriptors.scale import MAX_CHORD, bond_length, length_scale
from polyjax.descriptors.strands import (
    Backbone,
    Strands,
    bead_directions,
    chord_vectors,
    trace_backbone,
    unit,
)
from polyjax.device import to_device
from polyjax.errors import PolyjaxError
from polyjax.neighbors.columns import Columns, sort_into_columns
from polyjax.neighbors.sums import column_sums
from polyjax.runtime.xla import wide_jit
from polyjax.system.cell import Cell
from polyjax.system.chains import ASK_FOR_TOPOLOGY, Chains
from polyjax.system.frame import Frame

MAX_SHELLS = 64
MAX_N_MAX = 10
ISOTROPIC = 1 / 3
"""The mean cos^2 between random directions, which an empty shell is given."""

_DEFAULTS = defaults("experiment/crystal_ae")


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

    def holds_window(
        self, lengths: Int[np.ndarray, " strands"], closed: Bool[np.ndarray, " strands"]
    ) -> Bool[np.ndarray, " strands"]:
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

    def strands(self, chains: Chains, pad: bool = False) -> Strands:
        return Strands.from_chains(self.directed(chains), pad)

    @property
    def arrays(self) -> "DescriptorArrays":
        numbers = self.edges, self.R_max, -math.cos(math.radians(self.trans_angle))
        chord, window = (np.array(each, np.int32) for each in (self.chord, self.window))
        edges, R_max, cosine = (np.array(each, np.float32) for each in numbers)
        return DescriptorArrays(edges, R_max, cosine, chord, window, self.n_max)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DescriptorArrays:
    """A descriptor as an argument of kernels, of which only the fingerprint's size is compiled."""

    edges: Any
    R_max: Any
    trans_cosine: Any
    chord: Any
    window: Any
    n_max: int = field(metadata={"static": True})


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

    >>> rod = Frame.from_arrays(np.outer(range(8), [0.5, 0, 0]), [20, 20, 20], molecules=[1] * 8)
    >>> descriptor = Descriptor(R_max=1.2, n_max=1)
    >>> strands = descriptor.strands(rod.chains)
    >>> jax.jit(describe, static_argnums=3)(*to_device(rod, 1.2), strands, descriptor).stem_length
    Array([0, 6, 6, 6, 6, 6, 6, 0], dtype=int32)
    """
    backbone = trace_backbone(positions, cell, strands)
    return describe_backbone(backbone, descriptor.arrays, [descriptor.R_max])[0]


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
    strands = descriptor.strands(frame.chains, pad=True)
    backbone = trace_backbone(*to_device(frame, descriptor.R_max, pad=True), strands)
    return _fingerprints(backbone, descriptor.arrays)[: len(frame)]


@wide_jit()
def _fingerprints(backbone: Backbone, descriptor: DescriptorArrays) -> Float[Array, "beads size"]:
    # Without the mean orientation, the search can stop at the last shell.
    return describe_backbone(backbone, descriptor, [])[0].fingerprint


def describe_backbone(
    backbone: Backbone, descriptor: DescriptorArrays, more_radii: list[Any]
) -> tuple[Description, Float[Array, "3 slots"], Columns, Int[Array, " slots"]]:
    """The orientation is that within the first of the `more_radii`.

    Returns:
        The description and, for later searches, each slot's direction, the sorted slots, and
        their neighbours within the last radius.
    """
    strands, chord, n_shells = backbone.strands, descriptor.chord, len(descriptor.edges) - 1
    chords = unit(chord_vectors(backbone.bonds, strands, chord)[0])
    directions = bead_directions(chords, strands, chord)

    radii = jnp.append(descriptor.edges, jnp.array(more_radii, jnp.float32))
    columns = sort_into_columns(backbone.sites, backbone.cell, radii.max())
    sums, counts = column_sums(_cos_squared, columns, radii, tuple(directions))
    sums, whole = sums[..., 0], n_shells + bool(more_radii)
    shells = _mean_alignment(jnp.diff(sums), jnp.diff(counts))[:, :n_shells]
    window = window_alignment(chords, strands, chord, descriptor.n_max)
    stems = stem_lengths(chords, strands, chord, descriptor.trans_cosine)

    holds_window = backbone.by_row(strands.length + strands.closed >= descriptor.window, False)
    analysed = backbone._replace(slots=jnp.where(holds_window, backbone.slots, len(stems)))
    description = Description(
        analysed.by_row(jnp.hstack([shells, window]), math.nan),
        analysed.by_row(_mean_alignment(sums[:, whole], counts[:, whole]), math.nan),
        analysed.by_row(counts[:, whole], -1),
        analysed.by_row(stems, -1),
    )
    return description, directions, columns, counts[:, -1]


def _mean_alignment(
    sums: Float[Array, "*shape"], counts: Int[Array, "*shape"]
) -> Float[Array, "*shape"]:
    return jnp.where(counts > 0, jnp.clip(sums / counts, 0, 1), ISOTROPIC)


def _cos_squared(own: tuple[Array, ...], other: tuple[Array, ...]) -> list[Array]:
    return [(own[0] * other[0] + own[1] * other[1] + own[2] * other[2]) ** 2]
