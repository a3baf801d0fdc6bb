"""Fingerprints from host arrays. The peers compute the shells, but no conformation."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import polyjax
from benchmarks.cases import neighbors
from benchmarks.systems import CHAIN, Melt, random_melt
from benchmarks.timing import Row, measure, measure_peer, require, skipped

R_MAX, DR, SHELLS = 3.5, 0.4, 7
CUTOFF = (SHELLS + 1) * DR


def with_polyjax(melt: Melt) -> Any:
    frame = polyjax.Frame.from_arrays(melt.positions, [melt.side] * 3, melt.bonds)
    return polyjax.fingerprints(frame, R_MAX, DR)


def with_vesin(melt: Melt, full_list: bool = True) -> np.ndarray:
    i, j, distance = neighbors.with_vesin(melt, CUTOFF, "ijd", full_list)
    return shell_means(directions(melt), i, j, distance, full_list)


def with_freud(melt: Melt) -> np.ndarray:
    return shell_means(directions(melt), *neighbors.with_freud(melt, CUTOFF), True)


def with_numba(melt: Melt) -> np.ndarray:
    from benchmarks.cases.cell_loop import shell_sums

    return _means(*shell_sums(melt.positions, directions(melt), melt.side, DR, SHELLS + 1))


def directions(melt: Melt) -> np.ndarray:
    steps = np.diff(melt.positions.reshape(-1, CHAIN, 3), axis=1)
    steps -= melt.side * np.round(steps / melt.side)
    steps /= np.linalg.norm(steps, axis=2, keepdims=True)
    return np.concatenate([steps, steps[:, -1:]], axis=1).reshape(-1, 3)


def shell_means(
    units: np.ndarray, i: np.ndarray, j: np.ndarray, distance: np.ndarray, full_list: bool
) -> np.ndarray:
    i, j = i.astype(np.intp), j.astype(np.intp)
    cos_squared = np.einsum("ij,ij->i", units[i], units[j]) ** 2
    shell = np.minimum((distance / DR).astype(np.intp), SHELLS)
    sums, counts = np.zeros((2, len(units) * (SHELLS + 1)))
    for bead in [i] if full_list else [i, j]:
        slot = bead * (SHELLS + 1) + shell
        sums += np.bincount(slot, cos_squared, len(sums))
        counts += np.bincount(slot, minlength=len(sums))
    return _means(sums, counts)


def _means(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.where(counts > 0, sums / np.maximum(counts, 1), 1 / 3).reshape(-1, SHELLS + 1)[:, 1:]


def brute_force_check(melt: Melt) -> Callable[[Any], None]:
    """Compares a few beads' shells with those from their distances to all others."""
    beads, expected = np.linspace(0, len(melt.positions) - 1, 30).astype(int), []

    def shells_of(bead: int, units: np.ndarray) -> np.ndarray:
        across = np.abs(melt.positions[:, 0] - melt.positions[bead, 0])
        slab = np.append(bead, np.flatnonzero(np.minimum(across, melt.side - across) < CUTOFF))
        offsets = melt.positions[slab] - melt.positions[bead]
        distance = np.linalg.norm(offsets - melt.side * np.round(offsets / melt.side), axis=1)
        near = np.flatnonzero(distance < CUTOFF)
        return shell_means(units[slab], 0 * near, near, distance[near], True)[0]

    def check(shells: Any) -> None:
        if not expected:  # only now, so that it is no part of polyjax's peak memory
            expected.extend(map(partial(shells_of, units=directions(melt)), beads))
        # Some pair lies within float32 rounding of a shell's edge, and moves two means.
        alike = np.abs(np.asarray(shells)[beads, :SHELLS] - expected) < 3e-4
        require(alike.mean() > 0.97, "the shells differ from brute force")

    return check


PEERS = {  # the library, the method, and the most beads: a pair list takes 40 kB for each
    "vesin + NumPy": ("vesin", with_vesin, 200_000),
    "vesin half list + NumPy": ("vesin", partial(with_vesin, full_list=False), 200_000),
    "freud + NumPy": ("freud", with_freud, 200_000),
    "numba cell loop": ("numba", with_numba, 10**6),
}


def in_melt(n_beads: int, repeats: int) -> Iterator[Row]:
    melt = random_melt(n_beads)
    check = brute_force_check(melt)
    yield (ours := _measure_polyjax(melt, check, repeats))
    for name, (library, method, most) in PEERS.items():
        if n_beads > most or melt.side < 3 * CUTOFF:
            yield skipped(name, "too large for it" if n_beads > most else "too small a box")
        else:
            yield measure_peer(name, library, partial(method, melt), check, ours, repeats)


def in_drop(n_beads: int, repeats: int) -> Iterator[Row]:
    """A dense cube in a box of 64 times its volume."""
    drop = random_melt(n_beads, void=3)
    yield _measure_polyjax(drop, brute_force_check(drop), repeats)


def _measure_polyjax(melt: Melt, check: Callable[[Any], None], repeats: int) -> Row:
    is_short = len(melt.positions) <= 10**5
    return measure("polyjax", partial(with_polyjax, melt), check, repeats * (5 if is_short else 1))
