"""Built frames, which are labelled by a trained model as a user's would be."""

from functools import cache, partial

import numpy as np

import polyjax
from benchmarks.calibration.cases import Family, Truths
from benchmarks.known_crystals import POLYMERS, stem_crystal
from polyjax import Frame, Trajectory, samples
from polyjax.crystal import CrystalModel
from polyjax.crystal.analysis import CrystalAnalysis
from polyjax.crystal.domains.properties import SMALLEST_DOMAIN
from polyjax.crystal.measures import Measures
from polyjax.crystal.polymer import PolymerFrames

STEMS = "stem_length", "lamellar_thickness", "chain_tilt"
LAYERS = "long_period", "interphase"
OTHERS = "adjacent_reentry", "hermans_crystal", "hermans_amorphous"

# As many beads as the sample has, so that all frames share its compiled code.
_BEADS, _DENSITY, _BOND, _COIL = 7000, 2.2, 0.5, 10
_ROWS, _PER_ROW, _ROW = 10, 8, np.sqrt(3) / 2
_Z = np.array([0.0, 0, 1])

_Case = tuple[Measures, Truths]


@cache
def _model(polymer: str | None = None) -> CrystalModel:
    if polymer is None:
        return polyjax.fit_crystal(samples.PVA_TRAJECTORY)
    return polyjax.fit_crystal([stem_crystal(POLYMERS[polymer], n, "melt")[0] for n in (61, 91)])


def _measured(frame: Frame, axis: np.ndarray | None, model: CrystalModel) -> Measures:
    probe = model.probe
    frames = PolymerFrames(Trajectory.from_frames([frame]), probe)
    measures = Measures("length", "time")
    analysis = CrystalAnalysis(frames.trajectory, model, frames, 3 * probe.scale, SMALLEST_DOMAIN)
    measures.of_frame(analysis.run_of(0).last, axis, probe.bond_length)
    return measures


def _frame(
    random: np.random.Generator, chains: list[np.ndarray], box: np.ndarray, noise: float
) -> Frame:
    """With thermal noise, and cut to the common number of beads."""
    positions = np.concatenate(chains)[:_BEADS]
    molecules = np.repeat(np.arange(len(chains)), list(map(len, chains)))[:_BEADS]
    molecules[-1] = molecules[-2]  # a lone bead would be no chain
    positions[-1] = positions[-2] + _BOND * np.array([0.6, 0.8, 0])
    first = np.flatnonzero(np.diff(molecules) == 0)
    return Frame.from_arrays(
        random.normal(positions, noise), box, np.column_stack([first, first + 1])
    )


def _coils(random: np.random.Generator, count: int, length: int, pull: float = 0) -> np.ndarray:
    """Stiff random walks about the origin, whose steps are drawn out along z by `pull`."""
    steps = random.normal(size=(count, length, 3))
    for place in range(length):
        steps[:, place] += 1.2 * steps[:, place - 1] * (place > 0)
        steps[:, place] /= np.linalg.norm(steps[:, place], axis=1, keepdims=True)
    steps *= 1 + pull * _Z
    walks = np.cumsum(_BOND * steps / np.linalg.norm(steps, axis=2, keepdims=True), axis=1)
    return walks - walks.mean(axis=1, keepdims=True)


def _hermans(random: np.random.Generator, chains: np.ndarray, noise: float) -> float:
    bonds = np.diff(random.normal(chains, noise), axis=1)
    return float(np.mean(1.5 * bonds[..., 2] ** 2 / (bonds**2).sum(axis=2) - 0.5))


def _melt(random: np.random.Generator, is_drawn: bool) -> _Case:
    """In the bulk or as a film."""
    length, pull = random.choice([10, 35, 100]), random.uniform(0.15, 0.5) * is_drawn
    side, noise = np.cbrt(_BEADS / _DENSITY), random.uniform(0.03, 0.06)
    coils = _coils(random, _BEADS // length, length, pull)
    coils += side * random.random((len(coils), 1, 3))
    frame = _frame(random, list(coils), side * np.array([random.choice([1, 3]), 1, 1]), noise)
    truths: dict[str, float | None] = dict.fromkeys(STEMS + LAYERS + OTHERS)
    if is_drawn:
        truths["hermans_amorphous"] = _hermans(
            random, _coils(random, 100_000 // length, length, pull), noise
        )
    return _measured(frame, None, _model()), truths


def _stack(random: np.random.Generator, form: str) -> _Case:
    """Wavy lamellae of tilted hairpins with coils between them, in the bulk or as a film."""
    layers, beads = 1 if form == "one" else 2, random.integers(15, 24)
    tilt, adjacent = np.radians(random.choice([0, random.uniform(0, 35)])), random.uniform(0.2, 1)
    director, half = np.array([np.sin(tilt), 0, np.cos(tilt)]), _BOND * (beads - 1) / 2
    width = np.array([_ROWS * _ROW / director[2], _PER_ROW])
    height, thickness = _BEADS / _DENSITY / width.prod(), 2 * half * director[2]
    centres = (np.arange(layers) + 0.5 + random.normal(0, 0.02, layers)) * height / layers
    along = np.outer(np.linspace(-half, half, beads), director)
    chains = []
    for centre, row, first in ((z, r, f) for z in centres for r in range(_ROWS) for f in (0, 4)):
        for one, other in ((0, 1), (2, 3)) if random.random() < adjacent else ((0, 2), (1, 3)):
            foot = np.array([row * _ROW / director[2], first + one + row % 2 / 2, centre])
            sign, span = random.choice([-1, 1]), (other - one) * np.array([0, 1, 0])
            arc = np.linspace(0, np.pi, 3 * (other - one) + 1)[1:-1, None]
            fold = span * (1 - np.cos(arc)) / 2 + sign * director * span[1] * np.sin(arc) / 2
            stem = sign * along
            chains.append(foot + np.vstack([stem, stem[-1] + fold, stem[::-1] + span]))

    count = (_BEADS - sum(map(len, chains))) // _COIL + 1
    faces = np.add.outer(centres, np.array([-1, 1]) * (thickness + 1) / 2).ravel()
    gaps = np.append(faces[1:], faces[0] + height).reshape(-1, 2)
    low, high = gaps[random.choice(layers, count, p=np.diff(gaps)[:, 0] / np.diff(gaps).sum())].T
    coils = _coils(random, count, _COIL) + random.random((count, 1, 3)) * [*width, 99]
    room = (high - low)[:, None]
    coils[..., 2] = low[:, None] + np.abs(coils[..., 2] % (2 * room) - room)  # reflected
    noise = random.uniform(0.03, 0.06)
    folds = [each[beads - 1 : 1 - beads] for each in chains]
    bonds = [np.stack([each[:-1], each[1:]], axis=1) for each in [*folds, *coils]]
    amorphous = _hermans(random, np.concatenate(bonds), noise)

    def wave(points: np.ndarray) -> np.ndarray:
        return np.sin(2 * np.pi * points[..., :2] / width) @ amplitudes

    amplitudes = random.uniform(0, 0.8, 2)
    chains = [each + wave(each.mean(axis=0)) * director / director[2] for each in chains]
    coils[..., 2] += wave(coils)
    frame = _frame(
        random, [*chains, *coils], np.append(width, height * (1 + (form == "film"))), noise
    )
    heights = wave(random.random((5000, 2)) * width)
    return _measured(frame, _Z, _model()), {
        "stem_length": 2 * half,
        "lamellar_thickness": thickness,
        "chain_tilt": np.degrees(tilt),
        "long_period": {"one": None, "bulk": height / layers, "film": np.ptp(centres)}[form],
        "interphase": float(np.ptp(np.quantile(heights, [0.1, 0.9]))),
        "adjacent_reentry": adjacent,
        "hermans_crystal": _hermans(random, np.tile(along, (500, 1, 1)), noise),
        "hermans_amorphous": amorphous,
    }


def _bundle(random: np.random.Generator, polymers: tuple[str, ...]) -> _Case:
    """Extended chains in their melt: a crystal that does not fold, and does not cross the box."""
    polymer = POLYMERS[name := str(random.choice(polymers))]
    frame, _ = stem_crystal(polymer, random.integers(37, 120), "melt", seed=random.integers(2**31))
    length = polymer.rise * (polymer.length - 1)
    truths = dict(zip(STEMS, (length, length, 0), strict=True))
    return _measured(frame, None, _model(name)), truths | dict.fromkeys([*LAYERS, OTHERS[0]])


FAMILIES = [
    Family("a melt, or a molten film", partial(_melt, is_drawn=False)),
    Family("a drawn melt", partial(_melt, is_drawn=True)),
    Family("a stack of lamellae", partial(_stack, form="bulk")),
    Family("a film of lamellae", partial(_stack, form="film")),
    Family("one lamella", partial(_stack, form="one")),
    Family(
        "a bundle of extended chains",
        partial(_bundle, polymers=("CG-PVA", "bead-spring", "polyethylene", "3/1 helix")),
    ),
]
