"""Aggregates of known kind: amphiphiles whose sticky tails fill a shape, with heads outside."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from polyjax import Frame


def length(points):
    return np.linalg.norm(points, axis=-1)


def segment(points, end):
    along = np.clip(points @ end / (end @ end), 0, 1)
    return length(points - along[..., None] * end)


def shapes(size):
    """Each kind with the distance from its surface, for a thickness of 5 and a box of `4 size`."""
    x, y, z = np.eye(3)
    arms = 1.5 * size * np.array([[1, 0, 0], [-0.5, 0.87, 0], [-0.5, -0.87, 0]])

    def ring(p):
        return np.hypot(length(p[..., :2]) - size, p[..., 2]) - 2.5

    def shell(p):
        return np.abs(length(p) - size) - 2.5

    def rods(p):
        return np.min([length(np.delete(p, axis, -1)) for axis in range(3)], axis=0) - 2.5

    return {
        "micelle": ("micelle", lambda p: length(p) - 3 - size / 10),
        "drop": ("drop", lambda p: length(p) - size),
        "rod": ("worm", lambda p: segment(p + size * x, 2 * size * x) - 2.5),
        "endless rod": ("worm", lambda p: length(p[..., :2]) - 2.5),
        "ring": ("worm", ring),
        "arc": ("worm", lambda p: np.maximum(ring(p), p @ y - size / 2)),
        "star": ("network", lambda p: np.min([segment(p, arm) for arm in arms], axis=0) - 2.5),
        "lattice": ("network", rods),
        "disc": ("sheet", lambda p: np.maximum(np.abs(p @ z) - 2.5, length(p) - size)),
        "membrane": ("sheet", lambda p: np.abs(p @ z + np.sin(np.pi / 2 / size * p @ x)) - 2.5),
        "cup": ("sheet", lambda p: np.maximum(shell(p), p @ z - size / 2)),
        "vesicle": ("vesicle", shell),
        "long vesicle": (
            "vesicle",
            lambda p: np.abs(segment(p + size / 2 * z, size * z) - 0.7 * size) - 2,
        ),
    }


def filled(distance, size, tail=8, seed=0, tilt=0.0):
    """Tails walk at random in the shape, at a density of 0.8. It lies across the faces."""
    random, side = np.random.default_rng(seed), 4.0 * size
    trials = (random.random((int(0.8 * side**3 / tail), 3)) - 0.5) * side
    beads = [trials[distance(trials) < 0]]
    for number in range(tail + 1):
        steps = random.normal(size=(12, *beads[0].shape))
        options = beads[-1] + steps / length(steps)[..., None]
        outside = distance((options + side / 2) % side - side / 2)
        choice = (outside > 0).argmin(axis=0) if number < tail - 1 else outside.argmax(axis=0)
        beads.append(options[choice, np.arange(len(choice))])
    shear = np.eye(3) + tilt * np.eye(3, k=-1)
    positions = np.stack(beads, axis=1).reshape(-1, 3) @ shear
    frame = Frame.from_arrays(
        positions + random.normal(0, 0.03, positions.shape),
        side * shear,
        molecules=np.arange(len(positions)) // (tail + 2) + 1,
    )
    types = np.resize(["2"] * tail + ["1"] * 2, len(frame))
    return replace(frame, positions=frame.box.wrap(frame.positions), types=types)


def microphases(side=30):
    """By name: a level that is lowest in the first block's domains, and both blocks' lengths."""

    def folded(p):
        return (p + side / 4) % (side / 2) - side / 4

    def centred(p, stretch=1):
        return np.minimum(*(length(folded(p / stretch + at) * stretch) for at in (0, side / 4)))

    def gyroid(p):
        angles = 2 * np.pi / side * p
        return (np.sin(angles) * np.cos(np.roll(angles, 1, axis=-1))).sum(axis=-1)

    return {
        "lamellae": (lambda p: abs(folded(p[..., 2])), 10, 10),
        "cylinders": (lambda p: centred(p[..., :2], np.array([1, 2])), 6, 16),
        "spheres": (centred, 4, 22),
        "double gyroid": (lambda p: -abs(gyroid(p)), 7, 13),
    }


def diblock_melt(level, first, second, side=30):
    """Both blocks grow from the interface into their own phase, towards the emptiest place."""
    random, beads = np.random.default_rng(0), first + second
    trials, count = random.random((50_000, 3)) * side, int(0.85 * side**3 / beads)
    excess = level(trials) - (interface := np.quantile(level(trials), first / beads))
    junctions = trials[np.argsort(abs(excess))[:count]]
    blocks = {1: [junctions], -1: [junctions]}
    for step in range(second):
        for sign in (1, -1) if step < first - 1 else (-1,):
            tree = KDTree(np.vstack(blocks[1] + blocks[-1][1:]) % side, boxsize=side)
            steps = random.normal(size=(8, count, 3))
            options = blocks[sign][-1] + steps / length(steps)[..., None]
            crowd = tree.query_ball_point(options % side, 1.3, return_length=True)
            cost = crowd + 1e3 * (sign * (level(options) - interface) > 0)
            blocks[sign].append(options[cost.argmin(axis=0), np.arange(count)])
    positions = np.stack(blocks[1][::-1] + blocks[-1][1:], axis=1).reshape(-1, 3) % side
    return Frame.from_arrays(positions, [side] * 3, molecules=np.arange(count).repeat(beads) + 1)
