"""What the cases work on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from polyjax import Box, Frame

DENSITY, CHAIN, BOND = 2.3, 100, 0.5


class Melt(NamedTuple):
    positions: np.ndarray
    side: float
    bonds: np.ndarray


def random_melt(n_beads: int, void: float = 0.0) -> Melt:
    """Freely jointed chains at the crystal paper's density, with `void` sides of nothing around."""
    random = np.random.default_rng(0)
    side = (n_beads / DENSITY) ** (1 / 3)
    walks = random.normal(size=(n_beads // CHAIN, CHAIN, 3))
    walks *= BOND / np.linalg.norm(walks, axis=2, keepdims=True)
    walks = walks.cumsum(axis=1) + side * random.random((len(walks), 1, 3))
    if void:  # folded back at the faces of the drop, which keeps it as dense as the melt
        walks = np.abs((walks + side) % (2 * side) - side)
    first = np.arange(n_beads).reshape(-1, CHAIN)[:, :-1].ravel()
    side *= 1 + void
    return Melt(walks.reshape(-1, 3) % side, side, np.column_stack([first, first + 1]))


def replica(frame: Frame, n_beads: int) -> Frame:
    """Periodic copies of a frame of chains in id order, in a block as even as can be."""
    copies = max(n_beads // len(frame), 1)
    blocks = [
        (a, b, copies // (a * b))
        for a in range(1, 30)
        for b in range(a, 30)
        if copies % (a * b) == 0
    ]
    counts = np.array(min(blocks, key=sum))
    shifts = np.indices(counts).reshape(3, -1).T @ frame.box.matrix
    box = Box(frame.box.matrix * counts[:, None], frame.box.origin)
    whole = frame.chains.unwrapped(frame.positions, frame.box)
    return replace(
        frame,
        positions=box.wrap((shifts[:, None] + whole).reshape(-1, 3)).round(5),
        box=box,
        ids=np.arange(1, copies * len(frame) + 1),
        types=np.tile(frame.type_names, copies),
        molecules=(
            frame.chains.strand_of + 1 + len(frame.chains) * np.arange(copies)[:, None]
        ).ravel(),
    )
