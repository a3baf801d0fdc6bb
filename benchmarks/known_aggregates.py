"""Seeded systems whose aggregates, and whose phases, are known.

A shape is a skeleton of points with a radius each. Chains fill the space around it, packed as in a
liquid or as ideal coils, and their beads are core where they lie within the radius of the skeleton.
Lengths are in spacings of the beads, until the system is scaled at the end.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from polyjax import Box, Frame

STEP = 0.7
"""Between the points of a skeleton."""
_THINNEST, _THINNEST_IDEAL = 1.6, 2.8  # radii: a strand with a thinner neck would be two


class Known(NamedTuple):
    frame: Frame
    """Type A is the core."""
    kinds: list[str]
    of_bead: np.ndarray
    """The aggregate that each bead was built for."""
    phase: str = ""
    spacing: float = np.nan
    thickness: float = np.nan
    """Of the first aggregate, if it is even."""


class Body(NamedTuple):
    kind: str
    skeleton: np.ndarray
    radius: float
    sides: tuple[float, ...] = (0, 0, 0)
    """Of the box, along the axes where it is endless."""
    has_holes: bool = False


def length(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1)


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def direction(random: Generator) -> np.ndarray:
    return (vector := random.normal(size=3)) / length(vector)


def waves(
    random: Generator, points: np.ndarray, wavelength: float, sides: np.ndarray | None = None
) -> np.ndarray:
    """A smooth random field of variance 1, which fits a box with these sides."""
    vectors = np.array([direction(random) for _ in range(12)]) * random.uniform(0.8, 1.2, (12, 1))
    vectors /= wavelength
    if sides is not None:
        vectors = np.rint(vectors * sides) / sides
    angles = (2 * np.pi * (points @ vectors.T + random.random(12))).astype(np.float32)
    return np.cos(angles).sum(axis=-1) / 6**0.5


def curve(random: Generator, extent: float, bend: float, heading: np.ndarray) -> np.ndarray:
    """From the origin, with a radius of curvature of about `bend` at least."""
    count = max(int(extent / STEP), 2)
    along = np.outer(np.arange(count) * STEP, [1, 1, 1]) / 3**0.5
    turns = np.column_stack([waves(random, along, 4 * bend) for _ in range(3)]) * STEP / bend / 2
    steps = [heading]
    for turn in turns:
        steps.append((new := steps[-1] + np.cross(turn, steps[-1])) / length(new))
    return STEP * (np.cumsum(steps, axis=0) - heading)


def line(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    return np.linspace(start, end, int(length(end - start) / STEP) + 2)


def sphere(radius: float) -> np.ndarray:
    turns = np.arange(int(4 * np.pi * (radius / STEP) ** 2) + 1) + 0.5
    heights = 1 - 2 * turns / len(turns)
    around = np.sqrt(1 - heights**2) * np.exp(2.39996j * turns)
    return radius * np.column_stack([around.real, around.imag, heights])


def plane(a: float, b: float) -> np.ndarray:
    x, y = np.meshgrid(*(np.linspace(-n / 2, n / 2, int(n / STEP), endpoint=False) for n in (a, b)))
    return np.column_stack([x.ravel(), y.ravel(), 0 * x.ravel()])


def ring(random: Generator, radius: float) -> np.ndarray:
    angles = np.arange(0, 2 * np.pi, STEP / radius / 1.3)
    points = radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    bends = [waves(random, points, 4 * radius) for _ in range(3)]
    return points + np.column_stack(bends) * radius * random.uniform(0, 0.2)


def strand_radius(random: Generator) -> float:
    return log_uniform(random, 1.7, 4)


def lump(random: Generator, kind: str, radius: float) -> Body:
    """Round, somewhat long, or somewhat flat."""
    size = max(radius, min(8.5 / radius, 4.2)) * random.random() ** 1.5  # small ones vary more
    flat = plane(2 * radius, 2 * radius)
    skeleton = line(np.zeros(3), 1.3 * size * direction(random))
    return Body(
        kind,
        flat[length(flat) < 0.5 * min(size, radius) + STEP] if random.random() < 0.3 else skeleton,
        radius,
    )


def micelle(random: Generator) -> Body:
    return lump(random, "micelle", log_uniform(random, 1.6, 6.5))


def drop(random: Generator) -> Body:
    return lump(random, "drop", random.uniform(5.5, 11))


def worm(random: Generator) -> Body:
    radius = strand_radius(random)
    while True:
        extent, bend = (
            max(radius * log_uniform(random, 2.4, 45), 6.5),
            radius * log_uniform(random, 2.5, 25),
        )
        points = curve(random, extent, bend, direction(random))
        near = KDTree(points).query_pairs(2 * radius + 4, output_type="ndarray")
        if np.ptp(near, axis=1).max() * STEP < 1.6 * (2 * radius + 4):
            return Body("worm", blemished(random, points, radius), radius)


def blemished(random: Generator, points: np.ndarray, radius: float) -> np.ndarray:
    """Half of the long worms get stubs, or an eyelet narrower than they are thick."""
    margin, added = int(3 * radius / STEP) + 1, [points]
    for _ in range(random.integers(1, 3) * (len(points) > 3 * margin and random.random() < 0.5)):
        place = random.integers(margin, len(points) - margin)
        side = np.cross(points[place + 1] - points[place], direction(random))
        tip = points[place] + side / length(side) * radius * random.uniform(1, 2.4)
        if len(points) > 5 * margin and random.random() < 0.6:
            tip += side / length(side) * radius * 1.7
            added += [line(points[place + each], tip) for each in (-margin, margin - 1)]
        else:
            added.append(line(points[place], tip))
    return np.vstack(added)


def closed_worm(random: Generator) -> Body:
    radius = strand_radius(random)
    points = ring(random, size := (radius + 1) * log_uniform(random, 2, 5))
    return Body("worm", blemished(random, points, radius) if size > 4 * radius else points, radius)


def endless_worm(random: Generator) -> Body:
    radius = strand_radius(random)
    side = even(radius * log_uniform(random, 4, 20))
    sides = np.array([side, side * (radius < side / 7 and random.random() < 0.3), 0])
    points = line(np.zeros(3), sides)
    for axis in (1, 2):
        height = random.uniform(0, 0.07) * side
        points[:, axis] += height * np.sin(2 * np.pi * (points[:, 0] / side + random.random()))
    return Body("worm", points, radius, tuple(sides))


def branched_worm(random: Generator) -> Body:
    """A worm or a ring with arms, or with a strand across it."""
    radius = strand_radius(random)
    if is_ring := random.random() < 0.4:
        trunk = ring(random, (radius + 1) * log_uniform(random, 2.5, 5))
    else:
        bend = radius * log_uniform(random, 4, 25)
        trunk = curve(random, radius * log_uniform(random, 9.5, 25), bend, direction(random))
    points, margin = trunk, int(4.4 * radius / STEP)
    if is_ring and random.random() < 0.5:
        return Body("network", np.vstack([trunk, line(trunk[0], trunk[len(trunk) // 2])]), radius)
    for _ in range(random.integers(1, 4)):
        place = random.integers(margin, max(len(trunk) - margin, margin + 1))
        heading = np.cross(trunk[place + 1] - trunk[place], direction(random))
        if is_ring:
            heading = trunk[place] / length(trunk[place]) + 0.5 * direction(random)
        extent = radius * log_uniform(random, 4.3, 12)
        arm = curve(random, extent, 8 * radius, heading / length(heading))
        points = np.vstack([points, trunk[place] + arm])
    return Body("network", points, radius)


def endless_network(random: Generator) -> Body:
    """Strands between the sites of a shaken lattice, some of which are missing."""
    radius, rank = log_uniform(random, 1.7, 3), random.choice([1, 2, 3], p=[0.15, 0.25, 0.6])
    mesh = (2 * radius + 1) * log_uniform(random, 2, 3.2)
    counts = np.where(np.arange(3) < rank, random.integers(1, 3, 3), [1, 2, 1])
    sides = np.array([even(mesh * n) for n in counts]) * (np.arange(3) < rank)
    edges = np.where(sides > 0, sides / counts, mesh)
    shakes, strands = random.normal(0, 0.1 * mesh, (*counts, 3)), []
    for site, axis in product(np.ndindex(*counts), range(3)):
        other = np.add(site, np.arange(3) == axis)
        is_needed = not any(np.delete(site, axis)) or not any(site[axis + 1 :]) or rank == 1
        if (axis < rank or other[axis] < counts[axis]) and (is_needed or random.random() < 0.6):
            strands.append(line(*(each * edges + shakes[*each % counts] for each in (site, other))))
    return Body("network", np.vstack(strands), radius, tuple(sides))


def wall_radius(random: Generator) -> float:
    return log_uniform(random, 1.1, 3.2)


def patch(random: Generator) -> Body:
    """A disc or a ribbon: flat, rolled, or bent to a saddle."""
    radius = wall_radius(random)
    half = radius * log_uniform(random, 2.9, 9)
    long = half * (1 + 1.2 * random.random() ** 2)
    points = plane(2 * long, 2 * half)
    outline = 1 - random.uniform(0, 0.12) * np.abs(waves(random, points, 1.5 * half))
    points = points[length(points / [long, half, 1]) < outline]
    points[:, 2] = points[:, :2] ** 2 @ (random.uniform(-0.4, 0.4, 2) / [long, half])
    return Body("sheet", points, radius, has_holes=half > 5 * radius and random.random() < 0.4)


def cup(random: Generator) -> Body:
    radius = wall_radius(random)
    points = sphere(size := radius * log_uniform(random, 3.2, 6))
    return Body("sheet", points[points[:, 2] < size * random.uniform(-0.4, 0.55)], radius)


def membrane(random: Generator) -> Body:
    is_slab = random.random() < 0.15
    radius = log_uniform(random, 3, 10) if is_slab else wall_radius(random)
    sides = np.array([even(log_uniform(random, 12, 24 if is_slab else 40)) for _ in "xy"])
    points = plane(*sides)
    height = random.uniform(0, 0.1 - 0.06 * is_slab) * sides.min()
    points[:, 2] = height * waves(random, points, sides.min(), np.append(sides, 1))
    has_holes = sides.min() > 5 * radius and random.random() < 0.5
    if not has_holes and sides.min() > 12 * radius and random.random() < 0.6:  # one wide opening
        points = points[length(points[:, :2]) > sides.min() * random.uniform(0.15, 0.3)]
    return Body("sheet", points, radius, (*sides, 0), has_holes)


def ribbon(random: Generator) -> Body:
    """Endless along one direction, with bays in its edges, and rolled up in part."""
    radius = wall_radius(random)
    side, width = even(log_uniform(random, 14, 36)), radius * log_uniform(random, 7.5, 16)
    points = plane(side, 1.5 * width)
    bays = random.uniform(0, 0.16) * waves(random, points, 0.8 * side, np.array([side, 99, 1]))
    x, y, _ = points[np.abs(points[:, 1]) < width * (0.5 + bays.clip(-0.2, 0.25))].T
    bend = width * log_uniform(random, 0.45, 10)
    height = bend * np.cos(y / bend) + random.uniform(0, 0.08) * side * np.sin(2 * np.pi * x / side)
    return Body(
        "sheet", np.column_stack([x, bend * np.sin(y / bend), height]), radius, (side, 0, 0)
    )


def touching_drop(random: Generator) -> Body:
    """One that meets its own image in a narrow neck."""
    radius = random.uniform(7, 11)
    sides = [even(radius * random.uniform(1.6, 1.9)) for _ in "xy"]
    return Body("drop", np.zeros((1, 3)), radius, (sides[0], sides[1] * random.integers(2), 0))


def crumpled(random: Generator) -> Body:
    """A folded membrane with free edges. It may be in several pieces, so it is for fitting only."""
    radius = log_uniform(random, 1.1, 2)
    sides = np.array([even(radius * random.uniform(13, 20)) for _ in range(3)])
    points = random.random((int(6 * sides.prod()), 3)) * sides
    level = waves(random, points, sides.min(), sides)
    points = points[np.abs(level) < 0.8 / sides.min()]
    outline = waves(random, points, sides.min(), sides)
    return Body("sheet", points[outline > random.uniform(-1, 0.2)], radius, tuple(sides))


def tube(random: Generator) -> Body:
    """A vesicle that is endless along one direction."""
    radius, side = wall_radius(random), even(log_uniform(random, 14, 36))
    size = max(radius * log_uniform(random, 2.2, 5), radius + 2.8)
    x, y, _ = plane(side, 2 * np.pi * size).T
    out = size * (1 + random.uniform(0, 0.15) * np.sin(2 * np.pi * x / side))
    points = np.column_stack([x, out * np.sin(y / size), out * np.cos(y / size)])
    return Body("vesicle", points, radius, (side, 0, 0))


def vesicle(random: Generator) -> Body:
    radius = wall_radius(random)
    size = max(radius * log_uniform(random, 2, 6.5), radius + 2.5)
    points = (
        sphere(1.3 * size) / 1.3 * [1, 1 + 0.3 * random.random(), 1 + 0.9 * random.random() ** 2]
    )
    points *= 1 + random.uniform(0, 0.07) * waves(random, points, 2.5 * size)[:, None]
    for _ in range(random.integers(6) * (size > 3.2 * radius) * (random.random() < 0.6)):
        pore = radius * random.uniform(1.2, 2)  # the wall reaches one radius into it
        points = points[length(points - random.choice(points)) > pore]
    return Body("vesicle", points, radius)


def even(side: float) -> float:
    return 2.0 * round(side / 2)


BODIES: dict[Callable[[Generator], Body], int] = {
    micelle: 6,
    drop: 4,
    worm: 5,
    closed_worm: 2,
    branched_worm: 4,
    patch: 2,
    cup: 1,
    vesicle: 3,
}
ENDLESS_BODIES = {
    endless_worm: 3,
    endless_network: 5,
    membrane: 5,
    ribbon: 4,
    tube: 1,
    touching_drop: 1,
}


def coils(random: Generator, sides: np.ndarray, beads: int, is_ideal: bool) -> np.ndarray:
    """Chains that fill a box: ideal ones, or ones that wind through a shaken lattice."""
    if is_ideal:
        steps = random.normal(size=(int(sides.prod() / beads), beads, 3))
        steps *= random.uniform(0.7, 1.1) / length(steps)[..., None]
        return random.random((len(steps), 1, 3)) * sides + steps.cumsum(axis=1)
    beads = max(each for each in range(6, max(beads, 8) + 1) if 4 * sides[2] % each == 0)
    rows = np.mgrid[: sides[0] : 2, : sides[1] : 2].reshape(2, -1, 1)
    # Up a column of four sites at a time, which is about as compact as a coil.
    turn = np.arange(4 * int(sides[2]))
    x, y = np.array([[0, 1, 1, 0], [0, 0, 1, 1]])[:, (turn - turn // 4) % 4]
    z = turn // 4 + random.integers(0, sides[2], rows[0].shape)
    points = np.stack([rows[0] + x, rows[1] + y, z], axis=-1)
    points = points.reshape(-1, beads, 3)
    return points + random.random(3) + random.normal(0, random.uniform(0.12, 0.28), points.shape)


def fill(random: Generator, body: Body, is_ideal: bool) -> tuple[np.ndarray, np.ndarray, str]:
    """The chains that reach into a body, which of their beads are core, and its kind."""
    kind, skeleton, radius, sides, _ = body
    beads = int(random.choice([6, 8, 12] if is_ideal else [6, 8, 12, 16, 24]))
    if kind in ("micelle", "worm"):  # its chains reach its middle
        beads = max(
            beads,
            4
            * int(
                np.ceil(
                    radius**2 / (3 if kind == "micelle" else 6) if is_ideal else 1.3 * radius - 1.5
                )
            ),
        )
    elif kind == "drop":
        beads = min(beads, max(4 * int(radius**2 / 14 if is_ideal else 0.75 * radius - 2), 6))
    is_endless, margin = np.array(sides) > 0, radius + 2 + is_ideal * beads**0.5
    skeleton = skeleton - (skeleton.min(axis=0) - margin) * ~is_endless
    box = np.where(is_endless, sides, 2 * np.ceil((skeleton.max(axis=0) + margin) / 2))
    if not is_ideal and not is_endless[2]:
        box[2] = beads * np.ceil(box[2] / beads)  # which leaves no column short
    if body.has_holes:
        pitch = (2 * radius + 1) * random.uniform(1.7, 3)
        for hole in random.permutation(skeleton)[: int(len(skeleton) * (STEP / pitch) ** 2) + 1]:
            apart = length((skeleton - hole + box / 2) % box - box / 2)
            rest = skeleton[apart > radius * random.uniform(1.4, 2)]
            if (apart < 3 * radius).sum() > 0.8 * np.pi * (3 * radius / STEP) ** 2:
                skeleton = rest

    points = coils(random, box, beads, is_ideal)
    flat, beads = points.reshape(-1, 3), points.shape[1]
    tree = KDTree(skeleton % box % box, boxsize=box)
    depth = radius - tree.query(flat % box, distance_upper_bound=1.5 * radius + 1)[0]
    near = np.isfinite(depth)
    roughness = random.uniform(0, 0.1 if is_ideal else 0.22) * min(radius, 4)
    bumps = roughness * waves(random, flat[near], radius * random.uniform(2.5, 6), box)
    depth[near] += bumps.clip(min=min((_THINNEST_IDEAL if is_ideal else _THINNEST) - radius, 0))
    is_core = depth + random.normal(0, random.uniform(0, 0.4), len(depth)) > 0
    is_kept = is_core.reshape(-1, beads).any(axis=1)
    if (
        kind in ("micelle", "drop") and random.random() < 0.2 and not is_endless.any()
    ):  # of a homopolymer
        is_kept, kind = is_core.reshape(-1, beads).mean(axis=1) > 0.6, "drop"
        if is_kept.sum() < 8:
            return fill(random, body, is_ideal)
        is_core[:] = True
    elif kind == "drop" and not is_ideal and random.random() < 0.7:  # with pockets of the corona
        pockets = waves(random, flat[near], min(random.uniform(3.5, 10), radius), box)
        has_skin = depth[near] < random.uniform(-2, 2)
        is_core[near] &= has_skin | (pockets > random.uniform(-1.1, 0))
    if is_kept.sum() < 8:
        return fill(random, body._replace(radius=1.1 * radius), is_ideal)
    points, is_core = points[is_kept], is_core.reshape(-1, beads)[is_kept]
    anchors = points[np.arange(len(points)), is_core.argmax(axis=1), None]
    return points - np.floor(anchors / box) * box, is_core, kind


def finished(random: Generator, known: Known, is_turned: bool) -> Known:
    """In any units, anywhere in a box that may be tilted, and in any orientation."""
    frame, scale = known.frame, log_uniform(random, 0.2, 5)
    strain = 0.04 if known.phase else 0.15
    shear = np.eye(3) + np.tril(random.uniform(-strain, strain, (3, 3)), -1) * (
        random.random() < 0.3
    )
    change = scale * shear @ (Rotation.random(rng=random).as_matrix() if is_turned else np.eye(3))
    cell = frame.box.matrix @ change
    short, _, long = np.argsort(length(cell))
    cell[long] += cell[short] * (random.random() < 0.2)  # the same periodic system
    box = Box(cell)
    positions = box.wrap(frame.positions @ change + random.random(3) @ box.matrix)
    frame = replace(frame, positions=positions, box=box)
    return known._replace(
        frame=frame, spacing=scale * known.spacing, thickness=scale * known.thickness
    )


def frame_of(chains: list[np.ndarray], is_core: list[np.ndarray], box: np.ndarray) -> Frame:
    lengths = np.concatenate([np.full(len(each), each.shape[1]) for each in chains])
    first = np.delete(np.arange(lengths.sum()), lengths.cumsum() - 1)
    frame = Frame.from_arrays(
        np.vstack([each.reshape(-1, 3) for each in chains]),
        box,
        np.column_stack([first, first + 1]),
    )
    return replace(
        frame, types=np.where(np.concatenate([each.ravel() for each in is_core]), "A", "B")
    )


def thickened(body: Body, factor: float) -> Body:
    sides = tuple(factor * each for each in body.sides)
    return body._replace(skeleton=factor * body.skeleton, radius=factor * body.radius, sides=sides)


def solution(seed: int, most: int = 3, maker: Callable[[Generator], Body] | None = None) -> Known:
    """One aggregate that spans the box, or up to `most` that do not. A `maker` makes the first."""
    random = np.random.default_rng([seed, 0])
    is_ideal, is_endless = random.random() < 0.25, bool(maker) or random.random() < 0.36
    makers = {maker: 1} if maker else ENDLESS_BODIES if is_endless else BODIES
    chances = np.array(list(makers.values())) / sum(makers.values())
    count = 1 if is_endless else random.integers(1, most + 1)
    bodies = [list(makers)[each](random) for each in random.choice(len(makers), count, p=chances)]
    if is_ideal:  # by chance, thin strands of ideal chains have gaps
        bodies = [thickened(each, max(1.2, _THINNEST_IDEAL / each.radius)) for each in bodies]
    chains, is_core, kinds = map(
        list, zip(*(fill(random, each, is_ideal) for each in bodies), strict=True)
    )
    reached, gap = np.zeros(3), log_uniform(random, 8, 60)
    for number, each in enumerate(chains):
        if not is_endless:
            each = each @ Rotation.random(rng=random).as_matrix()
            each += reached * [1, 0, 0] - each.min(axis=(0, 1))
        chains[number] = each
        reached = np.maximum(reached, each.max(axis=(0, 1)) + gap)
    box = np.where(bodies[0].sides, bodies[0].sides, reached)
    of_bead = np.repeat(np.arange(count), [each.size for each in is_core])
    thickness = np.nan if kinds[0] in ("micelle", "drop") else 2 * bodies[0].radius
    known = Known(frame_of(chains, is_core, box), kinds, of_bead, thickness=thickness)
    return finished(random, known, is_turned=False)
