"""Slow, plain float64 versions of the fast paths."""

from itertools import pairwise, product

import numpy as np


def neighbors_of(bead, positions, cell, cutoff, periodic=(True, True, True)):
    """The rows and displacements of all images within the cutoff of one bead."""
    inverse = np.linalg.inv(cell)
    offsets = positions - positions[bead]
    offsets -= (np.round(offsets @ inverse) * periodic) @ cell
    reach = np.floor(cutoff * np.linalg.norm(inverse, axis=0) + 0.5).astype(int) * periodic
    images = np.array(list(product(*(range(-n, n + 1) for n in reach))))
    displacements = offsets + (images @ cell)[:, None]
    close = np.linalg.norm(displacements, axis=2) < cutoff
    close[len(images) // 2, bead] = False
    return np.nonzero(close)[1], displacements[close]


def chain_geometry(positions, cell, strand, closed, n_max, chord, trans_angle=150):
    """Directions, conformation fingerprints and stem lengths along one strand of rows."""
    size = len(strand)
    steps = np.roll(positions[strand], -1, axis=0) - positions[strand]
    steps -= np.round(steps @ np.linalg.inv(cell)) @ cell

    def unit(start):
        vector = sum(steps[(start + k) % size] for k in range(chord))
        return vector / np.linalg.norm(vector)

    def clamp(start, margin):
        return start if closed else min(max(start, margin), size - 1 - chord - margin)

    directions = [unit(clamp(i - chord // 2, 0)) for i in range(size)]
    conformations = []
    for i in range(size):
        centre = clamp(i - chord // 2, n_max * chord)
        window = [unit(centre + m * chord) for m in range(-n_max, n_max + 1)]
        pairs = sorted(
            ((j, k) for k in range(len(window)) for j in range(k)),
            key=lambda p: (p[1] - p[0], p[0]),
        )
        conformations.append([(window[j] @ window[k]) ** 2 for j, k in pairs])

    def is_trans(i):
        if not closed and not chord <= i < size - chord:
            if chord == 1 or not 0 <= i < size or size <= 2 * chord:
                return False
            i = min(max(i, chord), size - chord - 1)
        return np.degrees(np.arccos(np.clip(-unit(i - chord) @ unit(i), -1, 1))) >= trans_angle

    def run(i, sign):
        return next((n for n in range(size) if not is_trans(i + sign * n)), size)

    stems = [min(run(i, 1) + run(i, -1) - 1, size) if is_trans(i) else 0 for i in range(size)]
    return np.array(directions), np.array(conformations), np.array(stems)


def alignment(bead, positions, cell, directions, edges):
    """Mean cos^2 between consecutive edges, and whether no pair is too near an edge to call."""
    rows, displacements = neighbors_of(bead, positions, cell, edges[-1] + 1e-3)
    distances = np.linalg.norm(displacements, axis=1)
    cos_squared = (directions[rows] @ directions[bead]) ** 2
    means, clear = [], []
    for inner, outer in pairwise(edges):
        inside = (inner <= distances) & (distances < outer) & np.isfinite(cos_squared)
        means.append(cos_squared[inside].mean() if inside.any() else 1 / 3)
        clear.append((np.abs(distances[:, None] - [inner, outer]) > 2e-5).all())
    return np.array(means), np.array(clear)


def three_body(site, positions, cell, r_cut, bins):
    _, neighbors = neighbors_of(site, positions, cell, r_cut)
    members = np.vstack([neighbors, np.zeros(3)])
    lengths = np.linalg.norm(members, axis=1)
    j, k = np.nonzero(~np.eye(len(members), dtype=bool))
    with np.errstate(invalid="ignore"):
        cosine = np.nan_to_num((members[j] * members[k]).sum(axis=1) / (lengths[j] * lengths[k]))
    features = [
        np.linalg.norm(members[j] - members[k], axis=1) / (2 * r_cut),
        (lengths[j] + lengths[k]) / (2 * r_cut),
        np.arccos(cosine.clip(-1, 1)) / np.pi,
    ]
    d, path, theta = (
        np.exp(-0.5 * ((bins * each[:, None] - np.arange(bins) - 0.5) * 1.5) ** 2)
        for each in features
    )
    slices = [d.T @ path, d.T @ theta, path.T @ theta]
    return np.ravel([each / (each.sum() or 1) for each in slices])
