"""Fingerprints beside neighbour lists from vesin and freud, summed with NumPy.

Every contender starts from host arrays. The peers compute the shells only, and polyjax the
conformation too.

    python -m benchmarks.fingerprints [--beads 100000 1000000] [--output FILE]
"""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

import polyjax
from benchmarks.timing import beside, main, measure

DENSITY, CHAIN, BOND = 2.3, 100, 0.5
R_MAX, DR, SHELLS = 3.5, 0.4, 7
CUTOFF = (SHELLS + 1) * DR
MOST_PEER_BEADS = 200_000  # their pair lists take 40 kB a bead


class Melt(NamedTuple):
    positions: np.ndarray
    side: float
    bonds: np.ndarray


def random_melt(n_beads: int) -> Melt:
    """Freely jointed chains at the crystal paper's density."""
    random = np.random.default_rng(0)
    side = (n_beads / DENSITY) ** (1 / 3)
    steps = random.normal(size=(n_beads // CHAIN, CHAIN, 3))
    steps *= BOND / np.linalg.norm(steps, axis=2, keepdims=True)
    positions = steps.cumsum(axis=1) + side * random.random((len(steps), 1, 3))
    first = np.arange(n_beads).reshape(-1, CHAIN)[:, :-1].ravel()
    return Melt(positions.reshape(-1, 3) % side, side, np.column_stack([first, first + 1]))


def with_polyjax(melt: Melt) -> Any:
    frame = polyjax.Frame.from_arrays(melt.positions, [melt.side] * 3, melt.bonds)
    return polyjax.fingerprints(frame, R_MAX, DR)


def with_vesin(melt: Melt, full_list: bool = True) -> np.ndarray:
    import vesin

    search = vesin.NeighborList(cutoff=CUTOFF, full_list=full_list)
    i, j, distance = search.compute(melt.positions, melt.side * np.eye(3), True, "ijd")
    return shell_means(melt, i, j, distance, full_list)


def with_freud(melt: Melt) -> np.ndarray:
    import freud

    points = melt.positions - melt.side / 2
    search = freud.locality.AABBQuery(freud.Box.cube(melt.side), points)
    pairs = search.query(points, {"r_max": CUTOFF, "exclude_ii": True}).toNeighborList()
    return shell_means(melt, pairs.query_point_indices, pairs.point_indices, pairs.distances, True)


def shell_means(
    melt: Melt, i: np.ndarray, j: np.ndarray, distance: np.ndarray, full_list: bool
) -> np.ndarray:
    steps = np.diff(melt.positions.reshape(-1, CHAIN, 3), axis=1)
    steps -= melt.side * np.round(steps / melt.side)
    directions = np.concatenate([steps, steps[:, -1:]], axis=1).reshape(-1, 3) / BOND

    i, j = i.astype(np.intp), j.astype(np.intp)
    cos_squared = np.einsum("ij,ij->i", directions[i], directions[j]) ** 2
    shell = np.minimum((distance / DR).astype(np.intp), SHELLS)
    sums, counts = np.zeros((2, len(directions) * (SHELLS + 1)))
    for bead in [i] if full_list else [i, j]:
        slot = bead * (SHELLS + 1) + shell
        sums += np.bincount(slot, cos_squared, len(sums))
        counts += np.bincount(slot, minlength=len(sums))
    return np.where(counts > 0, sums / np.maximum(counts, 1), 1 / 3).reshape(-1, SHELLS + 1)[:, 1:]


def brute_force(melt: Melt, beads: np.ndarray) -> np.ndarray:
    """The shells of a few beads, from their distances to all others."""
    found = []
    for bead in beads:
        offsets = melt.positions - melt.positions[bead]
        distance = np.linalg.norm(offsets - melt.side * np.round(offsets / melt.side), axis=1)
        near = np.flatnonzero(distance < CUTOFF)
        found.append((np.full_like(near, bead), near, distance[near]))
    return shell_means(melt, *map(np.concatenate, zip(*found, strict=True)), True)[beads]


PEERS = {
    "vesin + NumPy": ("vesin", with_vesin),
    "vesin half list + NumPy": ("vesin", partial(with_vesin, full_list=False)),
    "freud + NumPy": ("freud", with_freud),
}


def check(name: str, shells: np.ndarray, expected: np.ndarray) -> None:
    # Some pair in 10^6 lies within float32 rounding of a shell's edge, and moves two means.
    differing = (~(np.abs(shells - expected) < 2e-4)).mean()
    if differing > 0.01:
        raise SystemExit(f"polyjax and {name} differ on {differing:.1%} of the shell means")


def compare(n_beads: int, repeats: int) -> Iterator[dict[str, Any]]:
    melt = random_melt(n_beads)
    ours, timing = measure(partial(with_polyjax, melt), 3 * repeats)
    ours = np.asarray(ours[:, :SHELLS])
    some = np.linspace(0, n_beads - 1, 40).astype(int)
    check("brute force", ours[some], brute_force(melt, some))
    yield {"beads": n_beads, "method": "polyjax", **timing}

    for name, (library, method) in PEERS.items():
        if find_spec(library) is None or n_beads > MOST_PEER_BEADS:
            yield {"beads": n_beads, "method": name, "skipped": "not installed, or too many beads"}
            continue
        theirs, peer = measure(partial(method, melt), repeats)
        check(name, ours, theirs)
        yield {"beads": n_beads, "method": name, **beside(peer, timing)}


if __name__ == "__main__":
    main(__doc__, compare, "beads", [100_000], {"vesin": "vesin", "freud": "freud-analysis"})
