"""Crystals built into a melt or a nematic, so that the right label of every bead is known."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from polyjax import Frame

NOISE = 0.09
"""Of each coordinate, in stem spacings. It gives the Bragg amplitude of a crystal near melting."""


class Polymer(NamedTuple):
    """A helix: each bead lies `turn` degrees further round it, and `rise` further along."""

    turn: float
    rise: float
    radius: float
    cell: tuple[float, float]
    """Of the centred rectangular lattice of stems."""
    length: int
    """Beads in a chain; in the crystal, each chain is one stem."""

    def helix(self, phases: np.ndarray) -> np.ndarray:
        """A stem along z for each phase, centred on 0."""
        place = np.arange(self.length) - (self.length - 1) / 2
        angles = phases[:, None] + np.radians(self.turn) * place
        across = self.radius * np.stack([np.cos(angles), np.sin(angles)], axis=2)
        return np.dstack([across, np.broadcast_to(self.rise * place, angles.shape)])

    @property
    def spacing(self) -> float:
        return float(np.sqrt(np.prod(self.cell) / np.sqrt(3)))


POLYMERS = {
    "CG-PVA": Polymer(0, 0.5, 0, (1.0, 1.732), 24),
    "bead-spring": Polymer(0, 0.97, 0, (1.1, 1.905), 16),
    "polyethylene": Polymer(180, 1.27, 0.435, (4.93, 7.4), 40),
    "3/1 helix": Polymer(60, 1.08, 1.1, (6.5, 10.5), 48),
    "7/2 helix": Polymer(720 / 21, 0.93, 1.85, (6.5, 6.5), 54),
    "stacked sheets": Polymer(0, 1.3, 0, (3.8, 32.0), 48),
}
"""Lengths are reduced for the first two, and in ångström for the others."""


def stem_crystal(
    polymer: Polymer, n_stems: int, surroundings: str, n_chains: int = 400, seed: int = 0
) -> tuple[Frame, np.ndarray]:
    """A round bundle of stems in a `melt` or a `nematic` that is nine tenths as dense."""
    random, spacing = np.random.default_rng([seed, n_stems]), polymer.spacing
    grid = np.mgrid[-30:31, -30:31].reshape(2, -1).T
    sites = np.vstack([grid, grid + 0.5]) * polymer.cell
    sites = sites[np.argsort(np.linalg.norm(sites - 0.01 * spacing, axis=1))[:n_stems]]
    stems = polymer.helix(np.zeros(n_stems)) + np.pad(sites, ((0, 0), (0, 1)))[:, None]

    height, area = polymer.rise * polymer.length, np.prod(polymer.cell) / 2
    volume = height * area * (n_stems + (n_chains - n_stems) / 0.9)
    tall = 2 * height if surroundings == "melt" else height + spacing
    box = np.array([np.sqrt(volume / tall)] * 2 + [tall])
    reach = np.sqrt(n_stems * area / np.pi) + 0.4 * spacing * (n_stems > 0)
    if surroundings == "melt":
        bonds = np.diff(polymer.helix(np.zeros(1))[0], axis=0)
        bond = np.linalg.norm(bonds[0])
        bend = max(np.arccos(bonds[0] @ bonds[1] / bond**2 - 1e-9), 0.75)
        cylinder = reach, height / 2 + 0.4 * spacing
        others = _coils(random, n_chains - n_stems, polymer.length, bond, bend, box, cylinder)
    else:
        others = _nematic(random, polymer, n_chains - n_stems, box, sites)
    chains = np.concatenate([stems, others])
    return _frame(chains + _thermal(random, chains.shape, polymer.rise, spacing), box, n_stems)


def flexible_crystal(
    n_crystal: int, n_chains: int = 400, seed: int = 0
) -> tuple[Frame, np.ndarray]:
    """Chains of 16 that wander over a ball of an fcc lattice, in a melt of coils."""
    random, length, bond = np.random.default_rng([seed, n_crystal]), 16, 1.1
    grid = np.mgrid[-16:17, -16:17, -16:17].reshape(3, -1).T
    sites = grid[grid.sum(axis=1) % 2 == 0] * bond / np.sqrt(2)
    sites = sites[np.argsort(np.linalg.norm(sites - 0.01, axis=1))]
    size = n_crystal * length
    # There are sites to spare, since walks that are trapped leave holes.
    walks = _lattice_walks(random, sites[: 2 * size], n_crystal, length, bond)
    box = np.full(3, (n_chains * length / 0.95) ** (1 / 3))
    reach = np.quantile(np.linalg.norm(walks, axis=2), 0.97) + 0.5 * bond if size else 0
    ball = reach, None
    chains = np.concatenate(
        [walks, _coils(random, n_chains - n_crystal, length, bond, 1.3, box, ball)]
    )
    return _frame(chains + random.normal(0, 0.07 * bond, chains.shape), box, n_crystal)


def _frame(chains: np.ndarray, box: np.ndarray, n_crystal: int) -> tuple[Frame, np.ndarray]:
    rows = np.arange(chains[..., 0].size).reshape(chains.shape[:2])
    bonds = np.column_stack([rows[:, :-1].ravel(), rows[:, 1:].ravel()])
    frame = Frame.from_arrays(chains.reshape(-1, 3) + box / 2, box, bonds)
    return replace(frame, step=n_crystal), rows.ravel() < n_crystal * chains.shape[1]


def _thermal(
    random: np.random.Generator, shape: tuple[int, ...], rise: float, spacing: float
) -> np.ndarray:
    """Bonds are stiff, so the noise is smooth along a chain over about two stem spacings."""
    place = np.arange(shape[1]) * rise / (2 * spacing)
    kernel = np.exp(-((place[:, None] - place) ** 2))
    kernel /= np.linalg.norm(kernel, axis=1, keepdims=True)
    return NOISE * spacing * kernel @ random.normal(size=shape) + random.normal(
        0, 0.03 * rise, shape
    )


def _coils(
    random: np.random.Generator,
    count: int,
    length: int,
    bond: float,
    bend: float,
    box: np.ndarray,
    hole: tuple[float, float | None],
) -> np.ndarray:
    """Freely rotating chains that stay out of a cylinder along z or, without a height, a ball."""
    steps = random.normal(size=(length, 12 * count, 3))
    steps[0] /= np.linalg.norm(steps[0], axis=1, keepdims=True)
    for before, step in pairwise(steps):
        across = np.cross(before, step)
        step[:] = (
            np.cos(bend) * before + np.sin(bend) * across / np.linalg.norm(across, axis=1)[:, None]
        )
    coils = (bond * steps.cumsum(axis=0) + box * random.random((12 * count, 3))).swapaxes(0, 1)
    x, y, z = ((coils + box / 2) % box - box / 2).T
    radius, height = hole
    inside = (
        x**2 + y**2 + z**2 < radius**2
        if height is None
        else (np.hypot(x, y) < radius) & (np.abs(z) < height)
    )
    return coils[~inside.any(axis=0)][:count]


def _nematic(
    random: np.random.Generator, polymer: Polymer, count: int, box: np.ndarray, fixed: np.ndarray
) -> np.ndarray:
    """Stems like the crystal's, tilted a little, on the places of a two-dimensional liquid."""
    places, nearest = list(fixed), 0.7 * polymer.spacing
    reach = np.linalg.norm(fixed, axis=1).max(initial=0) + 0.3 * polymer.spacing
    while len(places) < len(fixed) + count:
        trial = (random.random(2) - 0.5) * box[:2]
        gaps = (np.reshape(places, (-1, 2)) - trial + box[:2] / 2) % box[:2] - box[:2] / 2
        if np.linalg.norm(trial) > reach and (np.linalg.norm(gaps, axis=1) > nearest).all():
            places.append(trial)
    stems = polymer.helix(2 * np.pi * random.random(count))
    stems[..., :2] += stems[..., 2:] * random.normal(0, 0.06, (count, 1, 2))
    return stems + np.column_stack([places[len(fixed) :], box[2] * random.random(count)])[:, None]


def _lattice_walks(
    random: np.random.Generator, sites: np.ndarray, count: int, length: int, bond: float
) -> np.ndarray:
    """From the centre outwards. Each step prefers the free sites that come first in the list."""
    beside = np.abs(np.linalg.norm(sites[:, None] - sites, axis=2) - bond) < 0.01
    free, walks = np.ones(len(sites), bool), []
    while len(walks) < count:
        walk, options = [], np.flatnonzero(free)[:1]
        while len(walk) < length and len(options):
            walk.append(options[np.argmin(np.cbrt(options) + random.random(len(options)))])
            free[walk[-1]] = False
            options = np.flatnonzero(beside[walk[-1]] & free)
        if len(walk) == length:
            walks.append(walk)
        else:
            free[walk[1:]] = True
    return sites[np.array(walks, int).reshape(count, length)]
