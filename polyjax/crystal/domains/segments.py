"""How chains run through the domains: as stems, with loops, ties and tails between."""

from enum import IntEnum
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, Int8

from polyjax.descriptors.strands import BondCount, Strands
from polyjax.runtime.xla import AnyArray

_PerSlot = Int[Array, " slots"]
_PerStem = Int[Array, " stems"]

SHORTEST_STEM = 4
"""Beads; more where the chord is long."""


class Segment(IntEnum):
    FREE = 0
    """Of a chain without stems."""
    STEM = 1
    LOOP = 2
    """Folds back into the domain that it left."""
    TIE = 3
    """Leads to another domain, or on in the same direction, as to a lamella's periodic image."""
    TAIL = 4


class Segments(NamedTuple):
    kinds: Int8[AnyArray, " slots"]
    counts: Int[AnyArray, "strands 5"]
    """Of each kind, for each strand."""


class StemSpans(NamedTuple):
    """Stretches of slots with one heading, in their order, and then padding with the heading 0."""

    starts: _PerStem
    stops: _PerStem
    """Round a ring, a stop may lie beyond its last slot."""
    headings: _PerStem
    firsts: _PerStem
    """The first slot of each one's strand, or -1."""

    @property
    def beads(self) -> _PerStem:
        return self.stops - self.starts

    def select(self, keep: Bool[Array, " stems"], capacity: int) -> "StemSpans":
        return self.joined(keep, jnp.zeros_like(keep), capacity)

    def joined(
        self, keep: Bool[Array, " stems"], joins: Bool[Array, " stems"], capacity: int
    ) -> "StemSpans":
        """Those to keep, where one that `joins` becomes a part of the kept one before it."""
        keep &= self.headings != 0
        rank = jnp.cumsum(keep & ~joins) - 1
        table = jnp.stack([-self.starts, self.stops, self.headings, self.firsts], axis=1)
        lowest = jnp.full((capacity, 4), np.iinfo(np.int32).min)
        starts, *others = lowest.at[jnp.where(keep, rank, capacity)].max(table, mode="drop").T
        is_there = jnp.arange(capacity) <= rank[-1]
        columns = zip((-starts, *others), (0, 0, 0, -1), strict=True)
        return StemSpans(*(jnp.where(is_there, each, spare) for each, spare in columns))

    def bridged(self, shortest: BondCount) -> "StemSpans":
        before = StemSpans(*(jnp.roll(each, 1) for each in self))
        joins = (self.headings == before.headings) & (self.firsts == before.firsts)
        joins &= (self.starts > before.starts) & (self.starts - before.stops < shortest)
        return self.joined(self.headings != 0, joins, len(joins))

    def ends(self) -> tuple[Bool[Array, " stems"], Bool[Array, " stems"]]:
        """Whether each is the first of its strand, and whether the last."""
        is_first = self.firsts != jnp.pad(self.firsts[:-1], (1, 0), constant_values=-2)
        return is_first, jnp.append(is_first[1:], True)

    def successors(self, strands: Strands) -> tuple[_PerStem, _PerStem]:
        """The next stem of each strand, after the last its first again, and the beads between."""
        (is_first, is_last), number = self.ends(), jnp.arange(len(self.starts))
        following = jnp.where(is_last, lax.cummax(jnp.where(is_first, number, 0)), number + 1)
        laps = is_last * strands.length[self.starts]
        return following, self.starts[following] - self.stops + laps


def find_stems(strands: Strands, headings: _PerSlot, shortest: BondCount) -> StemSpans:
    """`headings` are domain numbers from 1, negative where a chain runs against the director.

    A stem has at least `shortest` beads of one heading, and goes on across a shorter gap.
    """
    slots = jnp.arange(len(headings))
    goes_on = (headings == jnp.roll(headings, 1)) & (strands.place > 0)
    spans = StemSpans(slots, slots + 1, headings, slots - strands.place)
    spans = spans.joined(strands.length >= shortest, goes_on, len(slots)).bridged(shortest)

    # A few beads of another heading are a gap too, unless they may go on round a ring.
    is_first, is_last = spans.ends()
    keep = (spans.beads >= shortest) | is_first | is_last
    spans = spans.select(keep, 2 * len(slots) // SHORTEST_STEM + 1).bridged(shortest)

    # A ring's last stem may go on, past the bead where the ring is cut open, as its first.
    (following, gaps), number = spans.successors(strands), jnp.arange(len(spans.starts))
    wraps = (following < number) & (gaps < shortest) & strands.closed[spans.starts]
    wraps &= (spans.headings == spans.headings[following]) & (spans.headings != 0)
    is_taken = jnp.zeros_like(wraps).at[following].max(wraps)
    spans = spans._replace(stops=spans.stops + wraps * (gaps + spans.beads[following]))
    return spans.select((spans.beads >= shortest) & ~is_taken, len(slots) // SHORTEST_STEM + 1)


class Threading(NamedTuple):
    """The stems of a frame, and what lies between them."""

    spans: StemSpans
    after: _PerStem
    """The kind of segment that follows each."""
    following: _PerStem
    """The stem that a loop or a tie leads to."""
    stem_of: _PerSlot
    """The stem that each slot is in, or the one after the last."""
    place: _PerSlot
    """Of a slot within its stem."""
    segments: Segments


def find_segments(strands: Strands, headings: _PerSlot, shortest: BondCount) -> Threading:
    spans, slots = find_stems(strands, headings, shortest), jnp.arange(len(headings))
    (following, gaps), number = spans.successors(strands), jnp.arange(len(spans.starts))
    is_stem, closed = spans.headings != 0, strands.closed[spans.starts]
    is_last, is_alone = following <= number, following == number
    turns = (spans.headings[following] == -spans.headings) | (is_alone & (gaps >= shortest))
    after = jnp.select([is_last & ~closed, turns], [Segment.TAIL, Segment.LOOP], Segment.TIE)
    is_endless = is_stem & closed & is_alone & (gaps < shortest)
    spans = spans._replace(stops=spans.stops + is_endless * gaps)

    # A strand has two slots or more, and its last stem counts the tails at both of its ends.
    strand_of, n_strands = jnp.cumsum(strands.place == 0) - 1, len(slots) // 2 + 1
    strand = jnp.where(is_stem, strand_of[spans.starts], n_strands)
    last_tail = spans.stops < spans.firsts + strands.length[spans.starts]
    tails = last_tail.astype(jnp.int32) + (spans.starts[following] > spans.firsts)
    rows = (after[:, None] == np.arange(len(Segment))) * ~is_endless[:, None]
    rows = (rows * jnp.where(after == Segment.TAIL, tails, 1)[:, None]).at[:, Segment.STEM].set(1)
    counts = jnp.zeros((n_strands, len(Segment)), jnp.int32).at[strand].add(rows, mode="drop")
    counts = counts.at[:, Segment.FREE].set((counts[:, Segment.STEM] == 0).astype(jnp.int32))

    # Each slot belongs to the last stem that starts at or before it, going round its strand.
    last_stem = jnp.full(n_strands, -1).at[strand].max(number, mode="drop")
    last_stem = last_stem.at[strand_of].get(mode="fill", fill_value=-1)
    begins = jnp.zeros_like(slots).at[spans.starts].add(is_stem.astype(jnp.int32))
    stem = jnp.cumsum(begins) - 1
    is_before = (stem < 0) | (spans.firsts[stem] != slots - strands.place)
    stem = jnp.where(is_before, last_stem, stem)
    place = slots + is_before * strands.length - spans.starts[stem]
    is_within = (stem >= 0) & (place < spans.beads[stem])
    kinds = jnp.select([is_within, stem >= 0], [Segment.STEM, after[stem]], Segment.FREE)
    stem_of = jnp.where(is_within, stem, len(number))
    return Threading(
        spans, after, following, stem_of, place, Segments(kinds.astype(jnp.int8), counts)
    )
