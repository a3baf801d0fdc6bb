"""Chains on the device, and directions along them."""

from itertools import accumulate
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from polyjax.runtime.xla import in_float32
from polyjax.system.cell import Cell, dot, wrap
from polyjax.system.chains import Chains

_PerBead = Int[Array, " beads"]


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
    @in_float32
    def from_chains(cls, chains: Chains) -> "Strands":
        return _spread_over_beads(
            *jax.device_put((chains.rows, chains.lengths, chains.closed, chains.companions))
        )

    def sites(self, positions: Float[Array, "rows 3"], cell: Cell) -> Float[Array, "3 beads"]:
        """Each slot's position: its bead's, or the centre of its atoms."""
        own = positions[self.rows].T
        if self.companions is None:
            return own
        offsets = wrap(positions.T[:, self.companions] - own[:, None], cell)
        return own + offsets.sum(axis=1) / (1 + (self.companions != self.rows).sum(axis=0))

    def slot_of_rows(self, n_rows: int) -> Int[Array, " rows"]:
        """The slot after the last stands for none."""
        rows = self.rows if self.companions is None else jnp.vstack([self.rows, self.companions])
        return jnp.full(n_rows, len(self.rows)).at[rows].set(jnp.arange(len(self.rows)))

    def slot_at(self, place: Int[Array, "*shifts beads"]) -> Int[Array, "*shifts beads"]:
        """The slot at a place of each bead's own strand, at most one turn beyond its ends."""
        turns = (place >= self.length).astype(place.dtype) - (place < 0)
        return jnp.arange(len(self.rows)) - self.place + place - turns * self.length

    def keep_within(self, place: _PerBead, before: int, after: int) -> _PerBead:
        """Move a place inwards until the strand has that many beads on each side. Rings have."""
        return jnp.where(self.closed, place, jnp.clip(place, before, self.length - 1 - after))


@jax.jit
def _spread_over_beads(
    rows: _PerBead,
    lengths: Int[Array, " strands"],
    closed: Bool[Array, " strands"],
    companions: Int[Array, "most beads"] | None,
) -> Strands:
    strand = jnp.repeat(jnp.arange(len(lengths)), lengths, total_repeat_length=len(rows))
    place = jnp.arange(len(rows)) - (jnp.cumsum(lengths) - lengths)[strand]
    return Strands(rows, place, lengths[strand], closed[strand], companions)


def bond_vectors(
    positions: Float[Array, "3 beads"], cell: Cell, strands: Strands
) -> Float[Array, "3 beads"]:
    """From each slot to the next. That of an open strand's last slot means nothing."""
    return wrap(positions[:, strands.slot_at(strands.place + 1)] - positions, cell)


def chord_directions(
    bonds: Float[Array, "3 beads"], strands: Strands, chord: int
) -> Float[Array, "3 beads"]:
    """Unit vectors along the `chord` bonds that start at each slot."""
    return unit(partial_chords(bonds, strands, chord)[-1])


def partial_chords(
    bonds: Float[Array, "3 beads"], strands: Strands, chord: int
) -> list[Float[Array, "3 beads"]]:
    """From each slot to the ones 1, 2, ... `chord` further on."""
    return list(
        accumulate(
            bonds[:, strands.slot_at(strands.place + n)] if n else bonds for n in range(chord)
        )
    )


def unit(vectors: Float[Array, "3 *shape"]) -> Float[Array, "3 *shape"]:
    return vectors / jnp.sqrt(jnp.maximum(dot(vectors, vectors), jnp.finfo(vectors.dtype).tiny))


def bead_directions(
    chords: Float[Array, "3 beads"], strands: Strands, chord: int
) -> Float[Array, "3 beads"]:
    """Each bead's own direction: the chord that is centred on it, as far as the ends allow."""
    return chords[:, strands.slot_at(strands.keep_within(strands.place - chord // 2, 0, chord))]


def directions_along(
    sites: Float[Array, "3 beads"], cell: Cell, strands: Strands, chord: int
) -> Float[Array, "3 beads"]:
    chords = chord_directions(bond_vectors(sites, cell, strands), strands, chord)
    return bead_directions(chords, strands, chord)
