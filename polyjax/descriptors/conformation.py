"""How straight a chain is around each bead."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from polyjax.descriptors.strands import BondCount, Strands
from polyjax.runtime.xla import AnyArray, fusion_barrier, take
from polyjax.system.cell import dot


def window_alignment(
    chords: Float[Array, "3 beads"], strands: Strands, chord: BondCount, n_max: int
) -> Float[Array, "beads pairs"]:
    """(u_j . u_k)^2 among the 2 n_max + 1 chords around each bead, ordered by k - j, then j.

    The chords follow each other end to end: overlapping ones are nearly parallel even in a melt.
    """
    half = n_max * chord
    centre = strands.keep_within(strands.place - chord // 2, half, half + chord)
    gaps = range(1, 2 * n_max + 1)
    places = [centre + number * chord for number in range(-n_max, n_max)]
    places += [strands.place + gap * chord for gap in gaps]

    def fetch(slots: list[Int[Array, " beads"]]) -> list[Float[Array, " beads"]]:
        columns = []
        for gap, later in zip(gaps, slots[len(gaps) :], strict=True):
            # Neighbouring windows share their cosines, so each is computed once and then fetched.
            x, y, z = (axis * take(axis, later) for axis in chords)
            columns += [take(x + y + z, start) for start in slots[: len(gaps) + 1 - gap]]
        return columns

    # Only a strand that is too short for a window reaches beyond the slots.
    columns = fusion_barrier([strands.slot_at(at).clip(0, len(centre) - 1) for at in places], fetch)
    return jnp.minimum(jnp.stack(columns, axis=1) ** 2, 1)


def stem_lengths(
    chords: Float[Array, "3 beads"],
    strands: Strands,
    chord: BondCount,
    least_cosine: Float[AnyArray, ""],
) -> Int[Array, " beads"]:
    """The number of consecutive trans beads around each bead, or 0 if it is not trans.

    A bead is trans if the chords that end and start at it have at least the `least_cosine`.
    One too near an end for that takes the nearest angle, as it takes the nearest chord. With single
    bonds, as in the paper, an end bead has no angle.
    """
    arriving = chords[:, strands.slot_at(strands.place - chord)]
    is_straight = dot(arriving, chords) >= least_cosine
    nearest = strands.slot_at(strands.keep_within(strands.place, chord, chord))
    trans = is_straight[nearest] & (strands.closed | (strands.length > 2 * chord))
    trans &= (chord > 1) | (nearest == jnp.arange(len(trans)))

    slot = jnp.arange(len(trans))
    first = slot - strands.place
    last = first + strands.length - 1
    start = lax.cummax(jnp.where(trans, first, slot + 1))
    stop = lax.cummin(jnp.where(trans, last + 1, slot), reverse=True)
    run = jnp.where(trans, stop - start, 0)

    at_seam = trans & strands.closed & ((start == first) != (stop == last + 1))
    return jnp.where(at_seam, run[first] + run[last], run)
