"""The phase of a block copolymer melt, from the Bragg peaks of its composition.

A lattice that fits the periodic box has its peaks on the box's own wave vectors. Three strong peaks
are matched with three reflections of a phase, which fixes where all its others must lie. The score
is the share of the power in the first shell that those explain, in their expected proportions.
"""

from collections.abc import Sequence
from functools import cache
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from polyjax.descriptors.scattering import box_waves
from polyjax.system.frame import Frame

_SHORTEST_PERIOD = 3.0  # spacings of the beads
_SHELL = 0.72, 1.38  # of the wave number of the highest peak
_STRAIN = 0.16  # that a box may force on a lattice
_LEAST_SINE = 0.3  # between the peaks that are matched
_LEAST_SCORE = 0.75
_PERFORATED = 0.4, 0.87  # the score of lamellae whose holes take a share of the power
_BRAGG = 20  # a peak over the shell's median; a disordered melt has under 15
_FEWEST_WAVES = 60  # for that median, if the box is one period long
_HOLES = 0.55  # per squared period of a perforated layer, where a regular one has 0.9

_CUBE, _PRISM, _BRICK = list(permutations(range(3))), [(0, 1, 2), (1, 0, 2)], [(0, 1, 2)]


class Lattice(NamedTuple):
    edges: tuple[float, float, float]
    """Of a rectangular cell."""
    exchanges: Sequence[tuple[int, ...]]
    """The orders of its axes that are alike."""
    amplitudes: dict[str, float]
    """Of each family of reflections in the first shell. The first gives the spacing."""
    kinds: tuple[str, ...]
    """What its domains can be."""


_SPHERES, _NETWORKS = ("micelle", "drop", "melt"), ("network",)
LATTICES = {
    "LAM": Lattice((1, 1, 1), _BRICK, {"001": 1}, ("sheet", "network")),
    "HEX": Lattice((1, 3**0.5, 1), _BRICK, {"110": 1, "020": 1}, ("worm", "network", "melt")),
    "BCC": Lattice((1, 1, 1), _CUBE, {"110": 1}, _SPHERES),
    "FCC": Lattice((1, 1, 1), _CUBE, {"111": 1, "200": 0.8}, _SPHERES),
    "GYR": Lattice((1, 1, 1), _CUBE, {"211": 1, "220": 0.6}, _NETWORKS),
    "DD": Lattice((1, 1, 1), _CUBE, {"110": 1, "111": 0.85}, _NETWORKS),
    "Fddd": Lattice((1, 2, 12**0.5), _BRICK, {"111": 1, "022": 0.8, "004": 1.2}, _NETWORKS),
    "A15": Lattice((1, 1, 1), _CUBE, {"200": 1, "210": 0.92, "211": 0.83}, _SPHERES),
    "sigma": Lattice(
        (1, 1, 0.526),
        _PRISM,
        {"410": 0.95, "002": 1, "330": 0.85, "202": 0.55, "212": 0.65, "411": 0.85, "331": 0.75},
        _SPHERES,
    ),
}


class Peaks(NamedTuple):
    """What the structure factor says of a melt."""

    lattice: str
    """The one that fits best."""
    score: float
    layering: float
    """The score of lamellae."""
    contrast: float
    """The highest peak over the median of its shell."""
    spacing: float
    """2 pi over the wave number of that lattice's first reflection, or else of the shell."""

    @property
    def is_ordered(self) -> bool:
        return self.score > _LEAST_SCORE

    @property
    def is_beyond_chance(self) -> bool:
        """In a small box, a few chance waves can fit a lattice too, but they are not sharp."""
        return self.is_ordered and self.contrast > _BRAGG

    def phase(self, kind: str, holes_per_area: float) -> str:
        """Given the kind that holds the most chains, and the holes in the sheets."""
        is_porous = kind == "sheet" and holes_per_area * self.spacing**2 > _HOLES
        if is_porous and self.layering < _PERFORATED[1]:
            return "HPL" if self.layering > _PERFORATED[0] else "other"
        return self.lattice if self.is_ordered and kind in LATTICES[self.lattice].kinds else "other"


def find_peaks(frame: Frame, core: Bool[np.ndarray, " beads"]) -> Peaks:
    """Of the core beads' excess over their mean share."""
    q_max = 2 * np.pi / _SHORTEST_PERIOD * np.cbrt(len(frame) / frame.box.volume)
    numbers, power = box_waves(frame, core - core.mean(), q_max)
    reciprocal = 2 * np.pi * np.linalg.inv(frame.box.matrix).T
    a, b, c = np.ix_(*numbers)
    q = np.sqrt(sum((a * x + b * y + c * z) ** 2 for x, y, z in reciprocal.T))
    power = np.where((q > 0) & (q < q_max), power, 0)
    highest, ranked = q.ravel()[power.argmax()], np.partition(q, _FEWEST_WAVES, axis=None)
    is_in_shell = (q >= _SHELL[0] * highest) & (q <= _SHELL[1] * highest)
    is_background = is_in_shell | ((q > highest) & (q < ranked[_FEWEST_WAVES]))
    contrast = float(power.max() / (np.median(power[is_background]) + 1e-30))

    # The transform holds half of the wave vectors, whose mirror images have the same power.
    places = np.nonzero(is_in_shell)
    shell = np.column_stack([each[place] for each, place in zip(numbers, places, strict=True)])
    shell, once = np.unique(np.vstack([shell, -shell]), axis=0, return_index=True)
    power = np.tile(power[places], 2)[once].astype(float) + 1e-30
    lengths = np.linalg.norm(shell @ reciprocal, axis=1)
    fits = {name: _fit(name, shell, power, reciprocal) for name in LATTICES}
    best = max(fits, key=lambda name: fits[name][0])
    peaks = Peaks(best, fits[best][0], fits["LAM"][0], contrast, 0.0)
    first = fits[best][1] if peaks.is_ordered else np.average(lengths, weights=power**2)
    return peaks._replace(spacing=float(2 * np.pi / first) if first else np.nan)


def _fit(
    name: str,
    shell: Int[np.ndarray, "waves 3"],
    power: Float[np.ndarray, " waves"],
    reciprocal: Float[np.ndarray, "3 3"],
) -> tuple[float, float]:
    """A lattice's best score, and then the wave number of its first reflection."""
    reflections, amplitudes, is_first = _reflections(name)
    vectors, rank = shell @ reciprocal, int(np.linalg.matrix_rank(reflections))
    chosen, rest, lengths = [], vectors, np.linalg.norm(vectors, axis=1)
    for _ in range(rank):
        if not (is_new := np.linalg.norm(rest, axis=1) > _LEAST_SINE * lengths).any():
            return 0.0, 0.0
        chosen.append(int((power * is_new).argmax()))
        rest = rest - np.outer(rest @ (last := rest[chosen[-1]]), last) / (last @ last)

    # All choices of reflections that stand to each other as the chosen peaks do.
    sizes = np.linalg.norm(reflections, axis=1)
    cosines = reflections @ reflections.T / np.outer(sizes, sizes)
    seen = vectors[chosen] @ vectors[chosen].T / np.outer(lengths[chosen], lengths[chosen])
    choices = np.flatnonzero((reflections >= 0).all(axis=1))[:, None]  # the rest mirror these
    for new in range(1, rank):
        ratios = sizes / sizes[choices[:, :1]] * lengths[chosen[0]] / lengths[chosen[new]]
        misfits = np.abs(cosines[choices] - seen[new, :new, None]).max(axis=1)
        old, added = np.nonzero(np.maximum(misfits, np.abs(np.log(ratios))) < _STRAIN)
        choices = np.column_stack([choices[old], added])
    orders = reflections @ np.linalg.pinv(reflections[choices]) @ shell[chosen]
    orders = np.rint(orders[np.abs(orders - np.rint(orders)).max(axis=(1, 2)) < 0.01]).astype(int)
    if len(orders) == 0:
        return 0.0, 0.0

    keys, wanted = (each @ [2**40, 2**20, 1] for each in (shell, orders))
    found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    scores = (np.sqrt(power[found]) * (keys[found] == wanted) @ amplitudes) ** 2
    first = np.linalg.norm(orders[scores.argmax(), is_first] @ reciprocal, axis=1).mean()
    return float(scores.max() / power.sum() / (amplitudes @ amplitudes)), float(first)


@cache
def _reflections(name: str) -> tuple[Float[np.ndarray, "n 3"], np.ndarray, np.ndarray]:
    """The wave vectors, their amplitudes, and which are as long as the first."""
    lattice = LATTICES[name]
    amplitudes = {
        tuple(sign * int(family[axis]) for sign, axis in zip(signs, order, strict=True)): amplitude
        for family, amplitude in lattice.amplitudes.items()
        for order, signs in product(lattice.exchanges, product((1, -1), repeat=3))
    }
    vectors = np.array(list(amplitudes)) / lattice.edges
    sizes = np.linalg.norm(vectors, axis=1)
    return vectors, np.array(list(amplitudes.values()), float), np.isclose(sizes, sizes[0])
