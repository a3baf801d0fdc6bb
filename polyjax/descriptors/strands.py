"""Chains on the device, and directions along them."""

from itertools import accumulate
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from polyjax.device import padded_size
from polyjax.runtime.xla import AnyArray, group_sums, wide_jit
from polyjax.system.cell import Cell, dot, wrap
from polyjax.system.chains import Chains

_PerBead = Int[Array, " beads"]
BondCount = int | np.integer | Int[AnyArray, ""]
"""A number of bonds. It may be traced, so that all polymers share their compiled code."""

_NO_ROW = np.iinfo(np.int32).max


class Strands(NamedTuple):
    """The beads of unbranched strands, in order along them: a *slot* each."""

    rows: _PerBead
    """The frame's row in each slot."""
    place: _PerBead
    """The distance from the start of the strand, in bonds."""
    length: _PerBead
    closed: Bool[Array, " beads"]
    companions: Int[Array, "most beads"] | None = None
    """Where backbones have rings: the other rows of each slot's site, filled up with its own."""

    @classmethod
    def from_chains(cls, chains: Chains, pad: bool = False) -> "Strands":
        """With `pad`, empty slots are added up to a size that like systems share."""
        spare = padded_size(len(chains.rows)) - len(chains.rows) if pad else 0

        def padded(values: np.ndarray, fill: int, dtype: type = np.int32) -> np.ndarray:
            widths = [(0, 0)] * (values.ndim - 1) + [(0, spare)]
            return np.pad(values.astype(dtype), widths, constant_values=fill)

        strand = chains.strand_of
        arrays = (
            padded(chains.rows, _NO_ROW),
            padded(np.arange(len(strand)) - chains.starts[strand], 0),
            padded(chains.lengths[strand], 1),
            padded(chains.closed[strand], False, bool),
            None if chains.companions is None else padded(chains.companions, _NO_ROW),
        )
        return cls(*jax.device_put(arrays))

    def sites(self, positions: Float[Array, "rows 3"], cell: Cell) -> Float[Array, "3 beads"]:
        """Each slot's position: its bead's, the centre of its atoms, or NaN if it is empty."""
        own = jnp.asarray(positions).at[self.rows].get(mode="fill").T
        if self.companions is None:
            return own
        offsets = wrap(jnp.asarray(positions).T[:, self.companions] - own[:, None], cell)
        return own + offsets.sum(axis=1) / (1 + (self.companions != self.rows).sum(axis=0))

    def slot_of_rows(self, n_rows: int) -> Int[Array, " rows"]:
        """The slot after the last stands for none."""
        rows = self.rows if self.companions is None else jnp.vstack([self.rows, self.companions])
        slots = jnp.arange(len(self.rows), dtype=jnp.int32)
        return jnp.full(n_rows, len(slots), jnp.int32).at[rows].set(slots, mode="drop")

    def slot_at(self, place: Int[Array, "*shifts beads"]) -> Int[Array, "*shifts beads"]:
        """The slot at a place of each bead's own strand, at most one turn beyond its ends."""
        turns = (place >= self.length).astype(place.dtype) - (place < 0)
        return jnp.arange(len(self.rows)) - self.place + place - turns * self.length

    def keep_within(self, place: _PerBead, before: BondCount, after: BondCount) -> _PerBead:
        """Move a place inwards until the strand has that many beads on each side. Rings have."""
        return jnp.where(self.closed, place, jnp.clip(place, before, self.length - 1 - after))

    def chord_start(self, chord: BondCount) -> _PerBead:
        # The chord that is centred on each slot, as far as the ends allow.
        return self.slot_at(self.keep_within(self.place - chord // 2, 0, chord))


class Backbone(NamedTuple):
    """The strands in one frame. Its shapes do not depend on the polymer's rings or chord."""

    sites: Float[Array, "3 slots"]
    bonds: Float[Array, "3 slots"]
    chords: Float[Array, "3 slots"]
    """From each slot to the one `chord` further on."""
    on_axis: Float[Array, "3 slots"]
    """Each slot's place on the axis of its helix."""
    chord: Int[Array, ""]
    cell: Cell
    strands: Strands
    sizes: Int[Array, " slots"]
    """The rows of the frame that each slot stands for; 0 if it is empty."""
    slots: Int[Array, " rows"]
    """Of each row of the frame, or the one after the last."""

    @property
    def directions(self) -> Float[Array, "3 slots"]:
        return unit(self.chords[:, self.strands.chord_start(self.chord)])

    def by_row(self, values: Shaped[Array, "slots ..."], missing: float) -> Array:
        return values.at[self.slots].get(mode="fill", fill_value=missing)

    def by_slot(self, values: Shaped[Array, " rows"], missing: float) -> Shaped[Array, " slots"]:
        return values.at[self.strands.rows].get(mode="fill", fill_value=missing)


@wide_jit("chord")
def trace_backbone(
    positions: Float[Array, "rows 3"], cell: Cell, strands: Strands, chord: int
) -> Backbone:
    sites, sizes = strands.sites(positions, cell), (strands.rows != _NO_ROW).astype(jnp.int32)
    if strands.companions is not None:
        sizes += (strands.companions != strands.rows).sum(axis=0)
    bonds, on_axis = bond_vectors(sites, cell, strands), sites
    *between, chords = accumulate(
        bonds[:, strands.slot_at(strands.place + n)] if n else bonds for n in range(chord)
    )
    if chord > 2:  # a zig-zag is thin, and beads on a lattice must stay where they are
        start = strands.keep_within(strands.place - chord // 2, 0, chord)
        slot, shift = strands.slot_at(start), strands.place - start - (chord - 1) / 2
        on_axis = (sites + sum(between) / chord)[:, slot] + chords[:, slot] * shift / chord
    slots, strands = strands.slot_of_rows(len(positions)), strands._replace(companions=None)
    return Backbone(sites, bonds, chords, on_axis, jnp.int32(chord), cell, strands, sizes, slots)


def bond_vectors(
    positions: Float[Array, "3 beads"], cell: Cell, strands: Strands
) -> Float[Array, "3 beads"]:
    """From each slot to the next. That of an open strand's last slot means nothing."""
    return wrap(positions[:, strands.slot_at(strands.place + 1)] - positions, cell)


def unit(vectors: Float[Array, "3 *shape"]) -> Float[Array, "3 *shape"]:
    return vectors / jnp.sqrt(jnp.maximum(dot(vectors, vectors), jnp.finfo(vectors.dtype).tiny))


def orientation_tensors(
    directions: Float[Array, "3 beads"], groups: Int[Array, " beads"], count: int
) -> Float[Array, "3 3 count"]:
    """The sums of u u over the directions u in each group."""
    rows, columns = np.triu_indices(3)
    sums = group_sums(directions[rows] * directions[columns], groups, count)
    return sums[np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])]
