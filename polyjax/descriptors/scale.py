"""What a polymer's own backbone says about the lengths and the chord to use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from polyjax.errors import PolyjaxError
from polyjax.system.chains import ASK_FOR_TOPOLOGY, Bonds, Chains
from polyjax.system.frame import Frame

MAX_CHORD = 24

_PAPER_BOND_LENGTH = 0.5
_ENOUGH_BONDS = 50_000  # to fix the two digits that are used
_LARGEST_SOLVENT = 20  # beads, in a strand under half as long as the longest

# A stem of period k has this many bonds in a row that are parallel to the one k further on.
_STEM_BONDS, _PARALLEL = 6, 0.8
_FEWEST_STEMS, _LEAST_STEM_SHARE = 10, 0.005
_STEMS_FOR_WOBBLE, _WOBBLE_DEGREES = 100, 13  # CG-PVA has 8 to 10, coarse polyethylene 15 to 19


class Repeat(NamedTuple):
    """How a backbone repeats itself along its regular stretches."""

    period: int | None
    """In bonds: 1 if straight, 2 for a zig-zag, more for a helix; None without such stretches."""
    chord: int
    """The fewest bonds that together point along a stem."""


def bond_length(frame: Frame, chains: Chains | None = None) -> float:
    """The median length of the bonds along the strands, which are the frame's own by default."""
    chains = frame.chains if chains is None else chains
    vectors = frame.centred_on(chains).bond_vectors(_some_bonds(chains))
    length = float(np.median(np.linalg.norm(vectors, axis=1)))
    if length == 0:
        raise PolyjaxError("Most bonded beads lie on top of each other.", "Check the coordinates.")
    return length


def length_scale(bond_length: float, reference: float = _PAPER_BOND_LENGTH) -> float:
    """What a paper's lengths are multiplied by: two digits, and exactly 1 within 5% of it."""
    ratio = bond_length / reference
    return 1.0 if abs(ratio - 1) <= 0.05 else float(f"{ratio:.2g}")


def find_repeats(frames: Sequence[Frame]) -> list[Repeat]:
    """For each frame, with the first one's chains; the longest chord first.

    That is the one to believe: a run may start from straight rods, and a melt may hide its helix.
    """
    bonds = _some_bonds(frames[0].chains)
    strand = np.append(True, bonds[1:, 0] != bonds[:-1, 1]).cumsum()
    repeats = [
        _repeat(frame.centred_on(frames[0].chains).bond_vectors(bonds), strand)
        for frame in dict.fromkeys(frames)
    ]
    return sorted(repeats, key=lambda each: (each.chord, each.period or 0), reverse=True)


def _repeat(vectors: Float[np.ndarray, "bonds 3"], strand: Int[np.ndarray, " bonds"]) -> Repeat:
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-30)
    stems = {gap: _stems(units, strand, gap) for gap in range(1, MAX_CHORD + 1)}
    most = max(map(len, stems.values()))
    if most < max(_FEWEST_STEMS, _LEAST_STEM_SHARE * len(units)):
        adjacent, second = (np.nansum(_cosines(units, strand, gap) ** 2) for gap in (1, 2))
        return Repeat(None, 2 if second - adjacent > 0.1 * len(units) else 1)
    # Every multiple of the period fits too.
    period = next(gap for gap, found in stems.items() if 3 * len(found) >= most)
    if period == 1 and len(stems[1]) >= _STEMS_FOR_WOBBLE:
        bends = np.degrees(np.arccos(stems[1].clip(max=1)))
        return Repeat(1, 2 if np.sqrt(np.mean(bends**2)) > _WOBBLE_DEGREES else 1)
    return Repeat(period, period)


def _cosines(
    units: Float[np.ndarray, "bonds 3"], strand: Int[np.ndarray, " bonds"], gap: int
) -> Float[np.ndarray, " _"]:
    """Between each bond and the one `gap` further on; NaN past the end of a strand."""
    products = np.einsum("ij,ij->i", units[:-gap], units[gap:])
    return np.where(strand[:-gap] == strand[gap:], products, np.nan)


def _stems(
    units: Float[np.ndarray, "bonds 3"], strand: Int[np.ndarray, " bonds"], gap: int
) -> Float[np.ndarray, "_ _"]:
    cosines = np.append(_cosines(units, strand, gap), [np.nan] * _STEM_BONDS)
    windows = sliding_window_view(cosines, _STEM_BONDS)
    return windows[sliding_window_view(cosines > _PARALLEL, _STEM_BONDS).all(axis=1)]


def may_be_solvent(chains: Chains) -> Bool[np.ndarray, " strands"]:
    """Or the short chains of a blend: only the user knows."""
    return chains.lengths < min(_LARGEST_SOLVENT, chains.lengths.max() / 2)


def typical_strand(chains: Chains) -> int:
    """The beads that a conformation window may span, for half of the polymer to hold one."""
    wanted = ~may_be_solvent(chains)
    spans = np.sort((chains.lengths + chains.closed)[wanted])
    return int(spans[np.searchsorted(spans.cumsum(), spans.sum() / 2, side="right")])


def _some_bonds(chains: Chains) -> Bonds:
    if len(chains) == 0:
        raise PolyjaxError(
            "No two bonded beads form a strand: there is only solvent, or only branch points.",
            f"Select the backbone with data.types=[...], or check the bonds. {ASK_FOR_TOPOLOGY}",
        )
    wanted = ~may_be_solvent(chains)
    wanted &= np.cumsum(wanted * chains.lengths) - chains.lengths < 2 * _ENOUGH_BONDS
    return chains.select(wanted).bonds[:_ENOUGH_BONDS]
