"""Seeded block copolymer melts of known phase, and systems in which nothing has gathered."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from benchmarks.known_aggregates import (
    Known,
    coils,
    even,
    finished,
    frame_of,
    length,
    log_uniform,
    waves,
)

_Level = Callable[[np.ndarray], np.ndarray]


class Phase(NamedTuple):
    level: _Level
    """Of fractional coordinates in the cell. It is lowest in the domains."""
    edges: tuple[float, float, float]
    """Of the cell, over the spacing."""
    shares: tuple[float, float]
    """The least and the most of the beads that are core."""
    kind: str
    count: int = 0
    """Of the domains: in a cell or, of networks, in all."""


def packing(sites: np.ndarray, edges: tuple[float, ...], shares: tuple[float, float]) -> Phase:
    tree = KDTree(np.asarray(sites) % 1 % 1 * edges, boxsize=edges)
    return Phase(lambda p: tree.query(p % 1 * edges)[0], edges, shares, "micelle", len(sites))


def gyroid(p: np.ndarray) -> np.ndarray:
    return -np.abs((np.sin(2 * np.pi * p) * np.cos(2 * np.pi * np.roll(p, 1, axis=1))).sum(axis=1))


def diamond(p: np.ndarray) -> np.ndarray:
    return -np.abs(np.cos(np.pi * p).prod(axis=1) + np.sin(np.pi * p).prod(axis=1))


def fddd(p: np.ndarray) -> np.ndarray:
    x, y, z = 2 * np.pi * p.T
    first = np.cos(x) * np.cos(y) * np.cos(z) + np.sin(x) * np.sin(y) * np.sin(z)
    return -(2.8 * first + 1.4 * np.cos(2 * y) * np.cos(2 * z) + 1.2 * np.cos(4 * z))


def cylinders(p: np.ndarray) -> np.ndarray:
    apart = (length(((p[:, :2] + at) % 1 - 0.5) * [1, 3**0.5]) for at in (0, 0.5))
    return np.minimum(*apart)


def perforated(p: np.ndarray) -> np.ndarray:
    return np.maximum(np.abs(p[:, 2] % 1 - 0.5), 0.5 - 1.1 * cylinders(p))


def sigma_sites() -> np.ndarray:
    """The 30 of the space group P42/mnm, after Bergman and Shoemaker."""
    x, y, z = np.array([[0, 0, 0], [0.399, 0.399, 0], [0.463, 0.131, 0], [0.739, 0.066, 0],
                        [0.183, 0.183, 0.252]]).T  # fmt: skip
    images = [(x, y, z), (y, x, z), (0.5 - y, 0.5 + x, 0.5 + z), (0.5 - x, 0.5 + y, 0.5 + z)]
    sites = [np.array(each).T * [a, a, c] for each in images for a, c in product((1, -1), repeat=2)]
    return np.unique((np.vstack(sites) % 1).round(3) % 1, axis=0)


_FACES = [np.roll([0.25 + half, 0, 0.5], turn) for half in (0, 0.5) for turn in range(3)]
_HEXAGONAL = 2 / 3**0.5, 2, 1
PHASES = {
    "LAM": Phase(lambda p: np.abs(p[:, 2] % 1 - 0.5), (1, 1, 1), (0.35, 0.49), "sheet", 1),
    "HEX": Phase(cylinders, _HEXAGONAL, (0.22, 0.36), "worm", 2),
    "BCC": packing(np.array([[0, 0, 0], [0.5] * 3]), (2**0.5,) * 3, (0.13, 0.24)),
    "FCC": packing(np.vstack([[0, 0, 0], 0.5 - np.eye(3) / 2]), (3**0.5,) * 3, (0.13, 0.24)),
    "GYR": Phase(gyroid, (6**0.5,) * 3, (0.3, 0.42), "network", 2),
    "DD": Phase(diamond, (2**0.5,) * 3, (0.3, 0.42), "network", 2),
    "HPL": Phase(perforated, (1.25, 1.25 * 3**0.5, 1), (0.32, 0.38), "sheet", 1),
    "Fddd": Phase(fddd, tuple(1.155 * np.array([1, 2, 12**0.5])), (0.36, 0.44), "network", 1),
    "A15": packing(np.vstack([[0, 0, 0], [0.5] * 3, *_FACES]), (2.0,) * 3, (0.13, 0.21)),
    "sigma": packing(sigma_sites(), tuple(17**0.5 * np.array([1, 1, 0.526])), (0.13, 0.21)),
}
_TURNED = np.array([[1, 1, 0], [-1, 1, 0], [0, 0, 1]])


def melt(seed: int, name: str | None = None) -> Known:
    """One or several cells, which may lie askew in the box and be strained by a few percent."""
    random = np.random.default_rng([seed, 1])
    name = name or str(random.choice(list(PHASES)))
    phase, is_ideal = PHASES[name], random.random() < 0.2
    spacing = log_uniform(random, 7, 10) * (1.45 if is_ideal else 1) * (1 + 0.2 * (name == "Fddd"))
    edges = spacing * np.array(phase.edges)
    counts = np.ceil(random.uniform(11, 24, 3) / edges).astype(int)
    counts += counts % 2 * (name == "DD")
    cells = np.diag(counts)
    if name in ("BCC", "FCC", "GYR", "A15") and random.random() < 0.3:
        cells = np.diag(np.ceil(counts / [2, 2, 1]).astype(int)) @ _TURNED
    sides = np.array([even(each * random.uniform(0.97, 1.03)) for each in length(cells * edges)])
    if name == "LAM" and random.random() < 0.5:
        cells[:2, 2] = random.integers(0, 3, 2)
        spacing = 1 / length(cells[:, 2] / sides)
        sides = np.array([even(each) for each in sides * max(7.5 / spacing, 1)])

    points = coils(random, sides, 24 if phase.kind == "micelle" else 8, is_ideal)
    flat = points.reshape(-1, 3)
    bends = np.column_stack([waves(random, flat, 1.5 * spacing, sides) for _ in range(3)])
    moved = flat + spacing * random.uniform(0, 0.035) * bends
    ripples = [waves(random, flat, 0.7 * spacing, sides) for _ in range(3)]
    moved += spacing * random.uniform(0, 0.03) * np.column_stack(ripples)
    moved += spacing * random.normal(0, random.uniform(0.01, 0.06), flat.shape)
    level = phase.level(moved / sides @ cells)
    is_core = (level < np.quantile(level, random.uniform(*phase.shares))).reshape(len(points), -1)

    repeats = {
        "network": 1,
        "sheet": np.gcd.reduce(cells[:, 2]),
        "worm": counts[0] * counts[1],
        "micelle": round(abs(np.linalg.det(cells))),
    }
    actual = np.cbrt(sides.prod() / abs(np.linalg.det(cells * edges))) * edges[0] / phase.edges[0]
    if phase.kind == "worm":
        actual = np.sqrt(sides[:2].prod() / (counts * phase.edges)[:2].prod())
    if phase.kind == "sheet":
        actual = 1 / length(cells[:, 2] / sides)
    kinds = [phase.kind] * (phase.count * repeats[phase.kind])
    known = Known(frame_of([points], [is_core], sides), kinds, 0 * level, name, float(actual))
    return finished(random, known, is_turned=True)


def stack(seed: int) -> Known:
    """Thick layers of the core type, with thin ones of the other between them."""
    random = np.random.default_rng([seed, 5])
    sides = 2.0 * random.integers([5, 5, 7], 12)
    flat = (points := coils(random, sides, 8, False)).reshape(-1, 3)
    heights = flat[:, 2] + random.uniform(0, 0.5) * waves(random, flat, sides[0], sides)
    is_core = (heights % sides[2] > random.uniform(2, 5)).reshape(len(points), -1)
    known = Known(frame_of([points], [is_core], sides), ["sheet"], 0 * heights, "LAM", sides[2])
    return finished(random, known, is_turned=True)


def sponge(seed: int) -> Known:
    """A melt that has parted into two phases at random, each in one piece."""
    random = np.random.default_rng([seed, 3])
    period = random.uniform(7, 10)
    sides = np.array([even(period * random.uniform(1.8, 3.6)) for _ in range(3)])
    flat = (points := coils(random, sides, 8, False)).reshape(-1, 3)
    level = sum(waves(random, flat, period, sides) for _ in range(4)) / 2
    level += random.normal(0, random.uniform(0, 0.5), len(level))
    is_core = level < np.quantile(level, random.uniform(0.4, 0.49))
    frame = frame_of([points], [is_core.reshape(len(points), -1)], sides)
    return finished(random, Known(frame, ["network"], 0 * level, "other"), is_turned=True)


def mixture(seed: int) -> Known:
    """Diblocks that are mixed evenly: a disordered melt, or a gas of ideal chains."""
    random = np.random.default_rng([seed, 4])
    beads, is_melt = 4 * int(random.integers(2, 11)), random.random() < 0.35
    sides = 2.0 * random.integers(8, 13, 3)
    points = coils(random, sides, beads, is_ideal=not is_melt)
    beads = points.shape[1]
    is_core = np.tile(np.arange(beads) < beads * random.uniform(0.2, 0.8), (len(points), 1))
    if not is_melt:
        stretch = log_uniform(random, 0.001, 0.1) ** (-1 / 3)
        points, sides = points + (stretch - 1) * points[:, :1], stretch * sides
    frame = frame_of([points], [is_core], sides)
    known = Known(frame, ["melt"] * is_melt, np.zeros(len(frame), int), "DIS" * is_melt)
    return finished(random, known, is_turned=True)
