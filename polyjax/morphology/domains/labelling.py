"""The connected pieces of the region where the cores are dense, and the beads that touch each."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import ArrayLike, Bool, Float, Int

from polyjax.errors import PolyjaxError
from polyjax.morphology.domains.field import (
    CORNERS,
    NODES,
    SIDE,
    Bricks,
    Field,
    blur_weights,
    blurred,
    corners_of,
    node_at,
)
from polyjax.runtime.components import merged
from polyjax.runtime.xla import AnyArray, take, wide_jit
from polyjax.system.periodic import join

NODES_PER_BEAD = 1.5
"""Inside: a liquid has about one. If they are more, the labels are found again."""

_UPHILL = np.hstack([np.zeros((3, 1)), np.eye(3), -np.eye(3)]).astype(np.int32)
_MOST_BRICKS = 2**20  # along an axis, so that a brick's number fits an integer


class Pieces(NamedTuple):
    """Made whole across the faces of the box."""

    of_bead: Int[np.ndarray, " beads"]
    """The piece that each bead touches, or -1."""
    is_within: Bool[np.ndarray, " beads"]
    """Whether it lies in that piece or at its surface, and not just beside it."""
    whole: Float[np.ndarray, "beads 3"]
    """The positions, moved to the images in which each piece is whole."""
    windings: Float[np.ndarray, "pieces 3 3"]
    depth: Float[np.ndarray, " pieces"]
    """Volume over area."""


class Labels(NamedTuple):
    """Of the nodes inside. A *part* crosses no face of the box, and is named by its first node."""

    count: Int[AnyArray, ""]
    """All else holds if this fits the capacity."""
    part: Int[AnyArray, " nodes"]
    across: Int[AnyArray, "3 nodes"]
    """The part that follows beyond a face of the box, or -1."""
    sums: Int[AnyArray, "nodes 4"]
    """By part: its nodes, and the links between them along each axis."""
    of_bead: Int[AnyArray, " beads"]
    """The part of the densest node near each bead, or -1."""
    moves: Int[AnyArray, "3 beads"]
    """To that node, from the one below the bead."""
    is_within: Bool[AnyArray, " beads"]
    """Whether it is one of the eight around the bead. If none is inside, it is one step uphill."""


def find_pieces(
    positions: Float[np.ndarray, "beads 3"],
    cell: Float[np.ndarray, "3 3"],
    blur: float,
    level: float,
    probes: Int[np.ndarray, " probes"],
) -> Pieces:
    """The inside lies above `level` times the field's upper decile at the beads `probes`."""
    counts = brick_counts(np.linalg.norm(cell, axis=1) / blur)
    if counts.max() == _MOST_BRICKS:
        raise PolyjaxError(
            f"The box is over {SIDE * _MOST_BRICKS * blur:.2g} long, which is the limit for beads "
            "that are packed as these are.",
            "Check its bounds, or give data.periodic=[false,false,false] if it has no images.",
        )
    axes, nodes = cell / (SIDE * counts[:, None]), SIDE * counts[:, None]
    steps = np.linalg.inv(axes).T @ positions.T
    images = np.floor(steps / nodes)
    steps -= images * nodes
    bricks = jax.device_put(Bricks.under(steps, np.zeros(1, int), counts[:, None]))
    field, capacity = blurred(bricks, blur_weights(axes / blur)), len(bricks.of_bead)
    found, sizes = None, (np.float32(level), probes.astype(np.int32), counts.astype(np.int32))
    while found is None or found.count > len(found.part):
        found = jax.device_get(label(bricks, field, *sizes, int(NODES_PER_BEAD * capacity)))
        capacity *= 2

    parts = np.flatnonzero(found.sums[: found.count, 0])
    number = np.full(len(found.part) + 1, -1, np.int32)
    number[parts] = np.arange(len(parts))
    axis, node = np.nonzero(found.across[:, : found.count] >= 0)
    links = number[found.part[node]], number[found.across[axis, node]]
    joined = join(len(parts), *links, np.eye(3, dtype=int)[axis])
    volume, *linked = (np.bincount(joined.piece, each) for each in found.sums[parts].T)
    # From the faces of cells: exact for a plane, and an eighth too small for a sphere.
    area = np.linalg.norm(2 * (volume - np.array(linked)), axis=0).clip(min=volume ** (2 / 3))
    depth = volume / area * np.cbrt(abs(np.linalg.det(axes)))

    own = slice(len(positions))
    part = number[found.of_bead[own]]
    images += np.floor((np.floor(steps) + found.moves[:, own]) / nodes)
    whole = positions + (joined.shifts.take(part, axis=0) - images.T) @ cell
    return Pieces(
        np.append(joined.piece, -1)[part], found.is_within[own], whole, joined.windings, depth
    )


def brick_counts(steps: Float[np.ndarray, "*shape"]) -> Int[np.ndarray, "*shape"]:
    """Along sides of about so many steps."""
    return np.rint(steps / SIDE).clip(1, _MOST_BRICKS).astype(int)


@wide_jit("capacity")
def label(
    bricks: Bricks,
    field: Field,
    level: Float[ArrayLike, ""],
    probes: Int[AnyArray, " probes"],
    counts: Int[AnyArray, "3"],
    capacity: int,
) -> Labels:
    corners, shares = corners_of(bricks)
    values = take(field.ravel(), corners)
    threshold = level * jnp.quantile((values * shares)[:, probes].sum(axis=0), 0.9)
    inside = field > threshold

    # Only the nodes inside are linked, so they are numbered and listed.
    within = jnp.dot(inside.astype(jnp.float32), np.tri(NODES, dtype=np.float32).T)
    before = jnp.cumsum(in_brick := within[:, -1].astype(jnp.int32))
    numbers = within.astype(jnp.int32) + (before - in_brick)[:, None] - 1
    numbers, own = jnp.where(inside, numbers, capacity).ravel(), jnp.arange(capacity)
    nodes = jnp.full(capacity, field.size - 1).at[numbers].set(jnp.arange(field.size), mode="drop")
    brick, steps = nodes >> 6, jnp.stack([nodes >> 4, nodes >> 2, nodes]) & 3
    ahead = take(
        numbers, node_at(bricks.around, brick, steps[:, None] + np.eye(3, dtype=int)[..., None])
    )
    is_linked = ahead < capacity
    crosses = (steps == SIDE - 1) & (bricks.places[:, brick] == counts[:, None] - 1)
    partners = jnp.where(is_linked & ~crosses, ahead, own)

    # Neighbours along the last axis mostly follow each other in the list, and need no merging.
    runs = lax.cummax(jnp.where(jnp.roll(partners[2] == own + 1, 1), 0, own))
    part = merged(runs, partners)
    terms = jnp.vstack([own < before[-1], is_linked]).T.astype(jnp.int32)
    named, moves = jnp.append(part, -1), jnp.asarray(CORNERS.T)[:, values.argmax(axis=0)]
    is_within, below = values.max(axis=0) > threshold, jnp.floor(bricks.offsets).astype(jnp.int32)
    beside = node_at(bricks.around, bricks.of_bead, (below + moves)[:, None] + _UPHILL[..., None])
    best = jnp.where(is_within, 0, take(field.ravel(), beside).argmax(axis=0))
    touched = take(numbers, jnp.take_along_axis(beside, best[None], 0)[0])
    return Labels(
        before[-1],
        part,
        jnp.where(crosses, take(named, ahead.clip(max=capacity)), -1),
        jnp.zeros((capacity, 4), jnp.int32).at[part].add(terms),
        take(named, touched.clip(max=capacity)),
        (moves + jnp.asarray(_UPHILL)[:, best]).astype(jnp.int8),
        is_within,
    )
