"""How the chains pack: g(r), and the distance within which two stems are neighbours."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from polyjax.device import check_cutoff, mean_neighbors
from polyjax.system.box import Box
from polyjax.system.chains import Chains
from polyjax.system.filled import FilledSpace
from polyjax.system.frame import Frame
from polyjax.system.grid import Grid

_REACH, _BINS = 8, 80  # in bonds
_ENOUGH_PAIRS, _SHELL_POINTS = 2 * 10**6, 4000
_OWN_STEM = 3 * _REACH  # beads further along a chain than this have turned back, if they are near
_SMOOTHING = 2.5  # bins: merges the spikes of a perfect lattice into shells
_USUAL_LINK = 3.5  # bonds, where a dilute system has no first shell to show
_LINK_PER_SPACING = 1.1, 1.4, 1.8  # least, usual and most


class PairCorrelation(NamedTuple):
    radii: Float[np.ndarray, " bins"]
    between_chains: Float[np.ndarray, " bins"]
    """g(r) without each bead's own stretch of chain."""
    stem_spacing: float
    """The distance between the chains, if they were straight and packed hexagonally."""

    @property
    def link_distance(self) -> float:
        """The first minimum between chains, which closes the first shell of neighbours.

        A melt may hide that of a small nucleus, and a crystal of sheets has one too early. So it
        must suit the spacing, unless the system is too dilute for that to say anything.
        """
        smooth = gaussian_filter1d(self.between_chains, _SMOOTHING, mode="nearest")
        rising = np.diff(smooth) > 0
        peaks = np.flatnonzero(~rising & (smooth[:-1] > 0.6 * smooth.max()))
        troughs = np.flatnonzero(rising[peaks[0] :]) + peaks[0] if len(peaks) else peaks
        link = self.radii[troughs[0]] if len(troughs) else self.radii[-1] * _USUAL_LINK / _REACH
        least, usual, most = self.stem_spacing * np.array(_LINK_PER_SPACING)
        if self.stem_spacing < self.radii[-1] and not (len(troughs) and least < link < most):
            link = usual
        return float(f"{link:.3g}")


class NearbyStems(NamedTuple):
    """The close pairs among a sample of the backbone's sites."""

    slots: Int[np.ndarray, " sample"]
    """A large frame is thinned at random, which leaves all means over pairs as they are."""
    i: Int[np.ndarray, " pairs"]
    j: Int[np.ndarray, " pairs"]
    distances: Float[np.ndarray, " pairs"]
    is_other_stem: Bool[np.ndarray, " pairs"]


def nearby_stems(frame: Frame, bond_length: float, chains: Chains) -> NearbyStems:
    reach, n_beads = _REACH * bond_length, len(chains.rows)
    check_cutoff(frame, reach)
    grid = Grid.around(frame.positions[chains.rows], frame.box, reach, margin=0)
    crowded = np.bincount(grid.of_beads)[grid.of_beads].mean() / grid.cell_volume * reach**3
    # In vacuum the mean density would let far too many pairs through.
    all_pairs = n_beads * max(mean_neighbors(n_beads, frame.box.matrix, reach), crowded)
    size = int(n_beads * min(np.sqrt(_ENOUGH_PAIRS / all_pairs), 1))
    slots = np.sort(np.random.default_rng(0).choice(n_beads, max(size, 2), replace=False))
    sample = frame.centred_on(chains).positions[chains.rows[slots]]
    i, j, distances = pairs_on_host(sample, frame.box, reach)

    strand, apart = chains.strand_of[slots], np.abs(slots[i] - slots[j])
    around = np.where(chains.closed, chains.lengths, 2 * n_beads)[strand[i]] - apart
    is_other = (strand[i] != strand[j]) | (np.minimum(apart, around) > _OWN_STEM)
    return NearbyStems(slots, i, j, distances, is_other)


def pairs_on_host(positions: np.ndarray, box: Box, reach: float) -> tuple[np.ndarray, ...]:
    """The sample is small, so a tree is done long before the device's search would be compiled."""
    places, rows = box.wrap(positions), np.arange(len(positions))
    own = KDTree(places)
    for axis in np.flatnonzero(box.periodic):
        margin = reach / box.heights[axis]
        shifts = np.arange(-np.ceil(margin), np.ceil(margin) + 1)
        along = box.fractional(places - box.origin)[:, axis] + shifts[:, None]
        shift, bead = np.nonzero(np.abs(along - 0.5) < 0.5 + margin)
        places, rows = places[bead] + np.outer(shifts[shift], box.matrix[axis]), rows[bead]
    found = own.sparse_distance_matrix(KDTree(places), reach, output_type="ndarray")
    i, j, distances = found["i"], rows[found["j"]], found["v"]
    is_pair = (i != j) | (distances > 0)
    return i[is_pair], j[is_pair], distances[is_pair]


def pair_correlation(
    frame: Frame, bond_length: float, chains: Chains | None = None, chord: int = 1
) -> PairCorrelation:
    chains, reach = chains or frame.chains, _REACH * bond_length
    pairs = nearby_stems(frame, bond_length, chains)
    radii, (between,) = _correlations(
        frame, pairs, reach, [pairs.is_other_stem], [len(pairs.slots)]
    )
    whole = chains.unwrapped(frame.centred_on(chains).positions, frame.box)
    rise = np.median(np.linalg.norm(whole[chord:] - whole[:-chord], axis=1)) / chord
    # Beside a void, g(r) levels off above 1.
    density = len(whole) / frame.box.volume * max(between[_BINS // 2 :].mean(), 1)

    def packed_at(density: float) -> PairCorrelation:
        return PairCorrelation(radii, between, float(np.sqrt(2 / np.sqrt(3) / (density * rise))))

    # It falls again towards the size of a droplet. Each link distance resolves the surface better.
    for _ in range(3):
        volume = FilledSpace.of(frame, chains, packed_at(density).link_distance).volume
        if len(whole) / volume <= density:
            break
        density = len(whole) / volume
    return packed_at(density)


def correlations_in_polymer(
    frame: Frame,
    bond_length: float,
    chains: Chains,
    is_crystal: Bool[np.ndarray, " slots"],
    space: FilledSpace,
) -> dict[str, Float[np.ndarray, " bins"]]:
    """The columns of pair_correlation.csv; NaN around a phase that is not there.

    Each shell counts only as far as it lies within the polymer, so g(r) of a film or a droplet
    levels off at 1 like that of the bulk.
    """
    pairs = nearby_stems(frame, bond_length, chains)
    everyone, crystal = np.ones(len(pairs.slots), bool), is_crystal[pairs.slots]
    centres = {
        "g": everyone,
        "g_between_chains": everyone,
        "g_amorphous": ~crystal,
        "g_crystal": crystal,
    }
    chosen = [
        each[pairs.i] & (pairs.is_other_stem | (name == "g")) for name, each in centres.items()
    ]
    counts = [each.sum() or np.nan for each in centres.values()]
    radii, curves = _correlations(frame, pairs, _REACH * bond_length, chosen, counts)

    random = np.random.default_rng(0)
    ways = random.normal(size=(_SHELL_POINTS, 1, 3))
    shells = ways / np.linalg.norm(ways, axis=2, keepdims=True) * radii[:, None]
    columns = {"r": radii}
    for (name, members), curve in zip(centres.items(), curves, strict=True):
        rows = np.resize(chains.rows[random.permutation(pairs.slots[members])], _SHELL_POINTS)
        inside = space.contains((frame.positions[rows, None] + shells).reshape(-1, 3))
        share = inside.reshape(_SHELL_POINTS, -1).mean(axis=0)
        columns[name] = curve * space.volume / frame.box.volume / np.where(share, share, np.nan)
    return columns


def _correlations(
    frame: Frame,
    pairs: NearbyStems,
    reach: float,
    chosen: Sequence[Bool[np.ndarray, " pairs"]],
    centres: Sequence[float | np.integer],
) -> tuple[Float[np.ndarray, " bins"], list[Float[np.ndarray, " bins"]]]:
    bins, edges = (pairs.distances * (_BINS / reach)).astype(int), np.linspace(0, reach, _BINS + 1)
    ideal = len(pairs.slots) / frame.box.volume * 4 / 3 * np.pi * np.diff(edges**3)
    return (edges[1:] + edges[:-1]) / 2, [
        np.bincount(bins[each], minlength=_BINS)[:_BINS] / (count * ideal)
        for each, count in zip(chosen, centres, strict=True)
    ]
