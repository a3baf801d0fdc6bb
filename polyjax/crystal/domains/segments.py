"""How chains run through the domains: as stems, with loops, ties and tails between."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from polyjax.system.chains import Chains

_PerSlot = Int[np.ndarray, " slots"]
_PerStem = Int[np.ndarray, " stems"]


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
    kinds: _PerSlot
    counts: Int[np.ndarray, "strands 5"]
    """Of each kind, for each strand."""
    stem_domains: _PerStem
    stem_lengths: _PerStem
    """In beads."""
    stem_starts: _PerStem
    """Slots."""
    after_stems: _PerStem
    """The kind of segment that follows each."""
    next_stems: _PerStem
    """The one that a loop or a tie leads to."""


def find_segments(chains: Chains, headings: _PerSlot, shortest: int) -> Segments:
    """`headings` are domain numbers from 1, negative where a chain runs against the director.

    A stem has at least `shortest` beads of one heading, and goes on across a shorter gap.
    """
    strand_of, chain_stops = chains.strand_of, chains.starts + chains.lengths
    is_first = np.append(True, (np.diff(headings) != 0) | (np.diff(strand_of) != 0))
    starts = np.flatnonzero(is_first)
    stops = np.append(starts[1:], len(headings))
    starts, stops = (each[headings[starts] != 0] for each in (starts, stops))

    def bridged(starts: _PerStem, stops: _PerStem) -> tuple[np.ndarray, np.ndarray]:
        before = np.roll(starts, 1)
        joins = (headings[starts] == headings[before]) & (strand_of[starts] == strand_of[before])
        joins &= (starts > before) & (starts - np.roll(stops, 1) < shortest)
        return starts[~joins], stops[~np.roll(joins, -1)]

    # A few beads of another heading are a gap too, unless they may go on round a ring.
    starts, stops = bridged(starts, stops)
    is_outermost = (np.diff(strand_of[starts], prepend=-1) != 0) | (
        np.diff(strand_of[starts], append=-1) != 0
    )
    keep = (stops - starts >= shortest) | is_outermost
    starts, stops = bridged(starts[keep], stops[keep])

    # A ring's last stem may go on, past the bead where the ring is cut open, as its first.
    following, gaps = _successors(chains, strand_of[starts], starts, stops)
    wraps = (
        (following < np.arange(len(starts)))
        & (gaps < shortest)
        & (headings[starts] == headings[starts[following]])
    )
    wraps &= chains.closed[strand_of[starts]]
    stops[wraps] += gaps[wraps] + (stops - starts)[following[wraps]]
    keep = stops - starts >= shortest
    keep[following[wraps]] = False
    starts, stops = starts[keep], stops[keep]

    strand, heading = strand_of[starts], headings[starts]
    following, gaps = _successors(chains, strand, starts, stops)
    is_last = following <= np.arange(len(starts))
    after = np.where(heading[following] == -heading, Segment.LOOP, Segment.TIE)
    after[(following == np.arange(len(starts))) & (gaps >= shortest)] = Segment.LOOP
    after[is_last & ~chains.closed[strand]] = Segment.TAIL
    is_endless = chains.closed[strand] & (following == np.arange(len(starts))) & (gaps < shortest)
    stops[is_endless] += gaps[is_endless]

    counts = np.zeros((len(chains), len(Segment)), int)
    np.add.at(counts, (strand, Segment.STEM), 1)
    is_there = ~is_endless & ((after != Segment.TAIL) | (stops < chain_stops[strand]))
    np.add.at(counts, (strand[is_there], after[is_there]), 1)
    firsts, open_strands = following[after == Segment.TAIL], strand[after == Segment.TAIL]
    counts[open_strands, Segment.TAIL] += starts[firsts] > chains.starts[open_strands]
    counts[:, Segment.FREE] = counts[:, Segment.STEM] == 0

    # Each slot belongs to the last stem that starts at or before it, going round its strand.
    last_stem = np.full(len(chains), -1)
    last_stem[strand[is_last]] = np.flatnonzero(is_last)
    kinds = np.zeros(len(headings), int)
    slots = np.flatnonzero(last_stem[strand_of] >= 0)
    stem = np.bincount(starts, minlength=len(headings)).cumsum()[slots] - 1
    is_before = (stem < 0) | (strand[stem] != strand_of[slots])
    stem[is_before] = last_stem[strand_of[slots[is_before]]]
    place = slots + is_before * chains.lengths[strand_of[slots]]
    kinds[slots] = np.where(place < stops[stem], Segment.STEM, after[stem])
    return Segments(kinds, counts, np.abs(heading), stops - starts, starts, after, following)


def _successors(
    chains: Chains, strand: _PerStem, starts: _PerStem, stops: _PerStem
) -> tuple[_PerStem, _PerStem]:
    """The next stem of each strand, after the last its first again, and the beads between."""
    is_last = np.diff(strand, append=-1) != 0
    following = np.where(is_last, np.searchsorted(strand, strand), np.arange(len(strand)) + 1)
    return following, starts[following] - stops + is_last * chains.lengths[strand]
