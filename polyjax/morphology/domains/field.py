"""The blurred density of some beads, on a periodic grid that exists only where they are.

The grid is cut into bricks of 4 x 4 x 4 nodes, and only the bricks that beads touch are kept. So
time and memory follow the beads, and not the box. Each group of beads has a grid of its own.
"""

from itertools import product
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from polyjax.device import by_device, padded_size, rounded_up
from polyjax.runtime.xla import AnyArray, map_rows, take, wide_jit

SIDE, NODES = 4, 64
CORNERS = np.array(list(product((0, 1), repeat=3)), np.int32)

_REACH = 2  # of the blur, in steps
_UNIT = 2**12  # beads are deposited as integers, which add up alike in any order
_FEWEST_BRICKS = 2048

Field = Float[Array, "bricks 64"]
"""Beads per node. The last brick is empty, and stands for all that are not kept."""


class Bricks(NamedTuple):
    """Padded to sizes that like frames share."""

    around: Int[AnyArray, "bricks 27"]
    """Each brick's neighbours, with the last axis running fastest from -1 to 1."""
    places: Int[AnyArray, "3 bricks"]
    group: Int[AnyArray, " bricks"]
    """-1 for padding."""
    of_bead: Int[AnyArray, " beads"]
    offsets: Float[AnyArray, "3 beads"]
    """Of each bead from its brick's first node, in steps."""

    @classmethod
    def under(
        cls,
        steps: Float[np.ndarray, "3 beads"],
        group: Int[np.ndarray, " beads"] | Int[np.ndarray, "1"],
        counts: Int[np.ndarray, "3 groups"],
    ) -> "Bricks":
        """For beads at so many steps along each axis, in grids of `counts` bricks."""
        firsts = np.append(0, counts.prod(axis=0).cumsum())

        def key(places: np.ndarray, group: np.ndarray) -> np.ndarray:
            a, b, c = places % (own := counts[:, group])
            return firsts[group] + (a * own[1] + b) * own[2] + c

        def place(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            group = np.searchsorted(firsts, keys, "right") - 1
            rest, c = np.divmod(keys - firsts[group], counts[2, group])
            return np.array([*np.divmod(rest, counts[1, group]), c]), group

        places = np.floor(steps / SIDE)
        offsets = (steps - SIDE * places).astype(np.float32).clip(max=SIDE - 1e-6)
        homes, of_bead = np.unique(key(places.astype(int), group), return_inverse=True)

        # A bead past its brick's last node also deposits in the next brick.
        a, b, c = offsets >= SIDE - 1
        spills = np.bincount(8 * of_bead + 4 * a + 2 * b + c, minlength=8 * len(homes)) > 0
        home, corner = np.nonzero(spills.reshape(-1, 8) @ (CORNERS[:, None] >= CORNERS).all(axis=2))
        places, group = place(homes)
        keys = np.sort(key(places[:, home] + CORNERS[corner].T, group[home]))
        keys = keys[np.append(True, keys[1:] != keys[:-1])]

        places, group = place(keys)
        own = counts[:, group]
        a, b, c = (places[:, None] + np.arange(-1, 2)[:, None]) % own[:, None]
        wanted = firsts[group] + (a[:, None, None] * own[1] + b[:, None]) * own[2] + c
        wanted = wanted.reshape(27, -1)
        size = rounded_up(max(len(keys) + 1, _FEWEST_BRICKS), 1 if len(keys) < 2**15 else 4)
        found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        around = np.where(keys[found] == wanted, found, size - 1).T
        n_beads = padded_size(len(of_bead))
        return cls(
            _padded(around.T, size, size - 1).T.copy(),
            _padded(places, size, 0),
            _padded(group, size, -1),
            _padded(np.searchsorted(keys, homes)[of_bead], n_beads, size - 1),
            np.pad(offsets, ((0, 0), (0, n_beads - len(of_bead)))),
        )


def _padded(values: np.ndarray, size: int, filler: int) -> np.ndarray:
    widths = [(0, 0)] * (values.ndim - 1) + [(0, size - values.shape[-1])]
    return np.pad(values.astype(np.int32), widths, constant_values=filler)


def node_at(
    around: Int[Array, "bricks 27"],
    brick: Int[Array, "..."],
    steps: Int[AnyArray, "3 ..."],
    hops: int = 1,
) -> Int[Array, "..."]:
    """The flat index of the node so many steps from a brick's first, within `hops` bricks."""
    places = [each >> 2 for each in steps]
    for _ in range(hops):
        a, b, c = moves = [each.clip(-1, 1) for each in places]
        brick = take(around.ravel(), 27 * brick + (9 * a + 3 * b + c + 13))
        places = [each - move for each, move in zip(places, moves, strict=True)]
    a, b, c = (each & 3 for each in steps)
    return NODES * brick + (16 * a + 4 * b + c)


def corners_of(bricks: Bricks) -> tuple[Int[Array, "8 beads"], Float[Array, "8 beads"]]:
    """The nodes around each bead, and its share at each."""
    below = jnp.floor(bricks.offsets)
    corners = CORNERS.T[..., None]
    a, b, c = jnp.abs(1 - corners - (bricks.offsets - below)[:, None])
    steps = below.astype(jnp.int32)[:, None] + corners
    return node_at(bricks.around, bricks.of_bead, steps), a * b * c


def blur_weights(axes: Float[np.ndarray, "3 3"]) -> Float[np.ndarray, "512 64"]:
    """From a brick with its margin to the brick, on a grid with these steps as rows.

    The steps are in units of the blur. The deposit has blurred by a sixth of their square already.
    """
    taps = np.array(list(product(range(-_REACH, _REACH + 1), repeat=3)))
    inverse = np.linalg.inv(axes)
    covariance = inverse.T @ inverse - np.eye(3) / 6
    kernel = np.exp(-0.5 * (taps @ np.linalg.inv(covariance) * taps).sum(axis=1))
    nodes = np.indices((SIDE,) * 3).reshape(3, -1)
    rows = np.ravel_multi_index(tuple(nodes[:, None] + _REACH + taps.T[..., None]), (8, 8, 8))
    weights = np.zeros((512, NODES), np.float32)
    weights[rows, np.arange(NODES)] = kernel[:, None] / kernel.sum()
    return weights


@wide_jit()
def blurred(bricks: Bricks, weights: Float[AnyArray, "512 64"]) -> Field:
    nodes, shares = corners_of(bricks)
    shares = jnp.round(_UNIT * shares).astype(jnp.int32) * (bricks.of_bead < len(bricks.group) - 1)
    deposit = jnp.zeros(NODES * len(bricks.group), jnp.int32)
    deposit = deposit.at[nodes.T].add(
        shares.T, mode="promise_in_bounds", wrap_negative_indices=False
    )
    deposit = deposit.astype(jnp.float32) / _UNIT
    margin = np.indices((8, 8, 8), np.int32).reshape(3, -1) - _REACH

    def blur(some: Int[Array, " batch"]) -> Float[Array, "batch 64"]:
        block = take(deposit, node_at(bricks.around, some[:, None], margin))
        return jnp.dot(block, weights, precision="highest")

    return map_rows(blur, *each_brick(bricks))


def each_brick(bricks: Bricks) -> tuple[Int[Array, " bricks"], int, Int[Array, ""]]:
    """The arguments with which `map_rows` goes through the bricks, and skips the padding."""
    count = (bricks.group >= 0).sum()
    return jnp.arange(len(bricks.group)), by_device(cpu=256, accelerator=2**16), count
