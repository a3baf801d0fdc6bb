"""Crystals with a set size, thickness, tilt and period, with bonds of 0.5 like CG-PVA's."""

from dataclasses import replace

import numpy as np

from polyjax import Frame
from tests.systems import walks

ROW = np.sqrt(3) / 2


def frame_of(chains, cell, step=0, seed=0):
    positions = np.concatenate(chains)
    positions = positions + np.random.default_rng([seed, step]).normal(0, 0.04, positions.shape)
    molecules = np.repeat(np.arange(len(chains)) + 1, [len(each) for each in chains])
    first = np.flatnonzero(np.diff(molecules) == 0)
    frame = Frame.from_arrays(positions, cell, np.column_stack([first, first + 1]), molecules)
    return replace(frame, step=step)


def grown(is_inside, step, side=20, seed=0):
    """Chains of 8 are stems along z where `is_inside(their centres)`, and coils elsewhere."""
    rows = 2 * round(side / ROW / 2)
    i, j, k = np.mgrid[:side, :rows, : side // 4].reshape(3, -1)
    offsets = np.random.default_rng(0).integers(8, size=(side, rows))[i, j] / 2
    centres = np.column_stack([i + j % 2 / 2, j * ROW, 4 * k + offsets])
    cell = np.array([side, rows * ROW, side // 4 * 4])
    stems = np.outer(np.arange(8) - 3.5, [0, 0, 0.5])
    coils = walks(len(centres), 8, np.zeros((3, 3)), seed=[seed, step]).reshape(-1, 8, 3)
    inside = is_inside(centres, cell)
    chains = centres[:, None] + np.where(
        inside[:, None, None], stems, coils - coils.mean(axis=1, keepdims=True)
    )
    return frame_of(chains, cell, step, seed), np.repeat(inside, 8)


def from_corner(centres, cell):
    """Around the origin, so that the crystal lies across every face."""
    return (centres + cell / 2) % cell - cell / 2


def folded_stack(stem_beads, tilt, period, lamellae=2, skip=1):
    """Lamellae across z. Each chain folds along a row of stems, into every `skip`-th one."""
    sine, cosine = np.sin(np.radians(tilt)), np.cos(np.radians(tilt))
    rows, per_row, half = 12, 12, (stem_beads - 1) / 4
    cell = np.array([rows * ROW / cosine, per_row, lamellae * period])
    stem = np.outer(np.linspace(-half, half, stem_beads), [sine, 0, cosine])
    arc = np.linspace(0, np.pi, 3 * skip + 1)[1:-1]
    fold = skip / 2 * np.column_stack([np.sin(arc) * sine, 1 - np.cos(arc), np.sin(arc) * cosine])
    chains, labels = [], []
    for layer, row, first in np.ndindex(lamellae, rows, skip):
        pieces = []
        for count, place in enumerate(range(first, per_row, skip)):
            sign = (-1) ** count
            centre = np.array([row * ROW / cosine, place + row % 2 / 2, layer * period])
            pieces += [centre + sign * stem, centre + sign * stem[-1] + fold * [sign, 1, sign]]
        chains.append(np.concatenate(pieces[:-1]))
        labels += [np.full(len(each), len(each) == stem_beads) for each in pieces[:-1]]

    gap = period - 2 * half * cosine - 1
    coils = walks(int(2.2 * cell[0] * cell[1] * gap * lamellae / 10), 10, np.diag(cell))
    coils = coils.reshape(-1, 10, 3)
    depth = coils[..., 2] % (2 * gap)  # reflected at both lamellae
    layer = np.arange(len(coils))[:, None] % lamellae
    coils[..., 2] = (layer + 0.5) * period + np.abs(depth - gap) - gap / 2
    truth = np.concatenate([*labels, np.zeros(coils[..., 0].size, bool)])
    return frame_of([*chains, *coils], cell), truth
