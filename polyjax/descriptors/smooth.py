"""Orientational order that can be differentiated with respect to the positions."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from polyjax.arguments import checked
from polyjax.descriptors.fingerprint import Descriptor
from polyjax.descriptors.scale import bond_length, find_repeats, length_scale
from polyjax.descriptors.strands import Strands, bond_vectors, directions_along
from polyjax.device import check_cutoff
from polyjax.errors import PolyjaxError, check_range
from polyjax.neighbors import Tiles
from polyjax.neighbors.sums import signed_sums
from polyjax.runtime.xla import in_float32
from polyjax.system.cell import Cell
from polyjax.system.frame import Frame

_FULL_WEIGHT = 0.7  # of R_max; from there the weight falls to zero
_Vectors = Float[Array, "3 slots"]


@checked
def smooth_order(
    frame: Frame, R_max: float | None = None, chord: int | None = None
) -> Callable[[ArrayLike], Float[Array, " beads"]]:
    """A function from positions to each bead's order, for `jax.grad`, `jax.jit` and `jax.vmap`.

    The order of bead i is the mean of P2(u_i . u_j) = (3 (u_i . u_j)^2 - 1) / 2 over the other
    beads j, where u is the direction of the chain. Each has a weight that falls smoothly from 1,
    at 0.7 `R_max`, to 0 at `R_max`. It is about 0.1 in a melt and over 0.5 in a crystal or a
    nematic. Only first derivatives in reverse mode, as `jax.grad` takes them, are defined.

    Args:
        frame: It gives the chains and the box, which the function keeps.
        R_max: In the units of the frame; by default that of the fingerprints.
        chord: The bonds that make a direction; by default the backbone's period.

    Returns:
        The function. It takes positions of shape (beads, 3), wrapped or not, and returns shape
        (beads,), with 0 for solvent and side groups.

    >>> from polyjax import read, samples
    >>> frame = read(samples.PVA_TRAJECTORY)[-1]
    >>> order = smooth_order(frame)
    >>> jax.grad(lambda x: order(x).mean())(frame.positions).shape
    (7000, 3)
    """
    chord = find_repeats([frame])[0].chord if chord is None else chord
    check_range("chord", chord, 1, int(frame.chains.lengths.max(initial=2)) - 1)
    radius = Descriptor.scaled(length_scale(bond_length(frame))).R_max if R_max is None else R_max
    # An open side leaves room for the beads to move on by the size of the box.
    cell = check_cutoff(frame, radius) * np.where(frame.box.periodic, 1, 2)[:, None]
    strands = jax.device_get(Strands.from_chains(frame.chains.select(frame.chains.lengths > chord)))

    @checked
    def order(positions: ArrayLike) -> Float[Array, " beads"]:
        if np.shape(positions) != frame.positions.shape:
            raise PolyjaxError(
                f"The positions have shape {np.shape(positions)}.",
                f"Give the frame's {frame.positions.shape}, and use jax.vmap for a batch.",
            )
        # Centred in the precision that they come in, so that nothing is lost far from the origin.
        centred = jnp.asarray(positions - frame.box.origin, jnp.float32)
        return in_float32(_order)(
            centred, cell.astype(np.float32), strands, float(radius), int(chord)
        )

    return order


@partial(jax.jit, static_argnames=("radius", "chord"))
def _order(
    positions: Float[Array, "beads 3"], cell: Cell, strands: Strands, radius: float, chord: int
) -> Float[Array, " beads"]:
    sites = strands.sites(positions, cell)
    aligned, weight = _weighted_sums(
        radius, sites, directions_along(bond_vectors(sites, cell, strands), strands, chord), cell
    )
    # The small constant takes the order of a bead without neighbours smoothly to zero.
    order = (1.5 * aligned - 0.5 * weight) / (weight + 1e-2)
    return order.at[strands.slot_of_rows(len(positions))].get(mode="fill", fill_value=0)


def _weight(tiles: Tiles, radius: float) -> tuple[Array, Array]:
    """A cubic step in r^2, and its slope over the steepest, -1.5 per unit of the step."""
    x = jnp.clip((1 - tiles.distance_squared / radius**2) / (1 - _FULL_WEIGHT**2), 0, 1)
    return x * x * (3 - 2 * x), 4 * x * (1 - x)


def _cosine(tiles: Tiles) -> Array:
    (x, y, z, *_), (u, v, w, *_) = tiles.own.attributes, tiles.other.attributes
    return x * u + y * v + z * w


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _weighted_sums(
    radius: float, sites: _Vectors, directions: _Vectors, cell: Cell
) -> Float[Array, "2 slots"]:
    """Of cos^2 and of 1, over the other beads."""

    def terms(tiles: Tiles) -> list[Array]:
        weight, _ = _weight(tiles, radius)
        return [weight * _cosine(tiles) ** 2, weight]

    @sequential_vmap
    def search(sites: _Vectors, directions: _Vectors, cell: Cell) -> Array:
        sums = signed_sums(terms, 2, sites.T, cell, radius, tuple(directions)) - 1
        # A search takes NaN for no bead, and the sums would hide it.
        return jnp.where(jnp.isfinite(sites).all(), sums, jnp.nan)

    return search(sites, directions, cell)


def _forward(
    radius: float, sites: _Vectors, directions: _Vectors, cell: Cell
) -> tuple[Array, tuple[Array, ...]]:
    return _weighted_sums(radius, sites, directions, cell), (sites, directions, cell)


def _backward(
    radius: float, saved: tuple[Array, ...], cotangents: Float[Array, "2 slots"]
) -> tuple[_Vectors, _Vectors, None]:
    """Each pair counts for both its beads, so one more search gives all derivatives as sums."""

    def terms(tiles: Tiles) -> list[Array]:
        (*_, own_a, own_b), (*others, a, b) = tiles.own.attributes, tiles.other.attributes
        (weight, slope), cosine = _weight(tiles, radius), _cosine(tiles)
        turning = (own_a + a) * cosine
        pulling = slope * (turning * cosine + own_b + b) / radius
        apart = [
            far - near for near, far in zip(tiles.own.position, tiles.other.position, strict=True)
        ]
        return [pulling * each for each in apart] + [weight * turning * each for each in others]

    @sequential_vmap
    def search(sites: _Vectors, directions: _Vectors, cell: Cell, cotangents: Array) -> Array:
        scale = 4 * jnp.abs(cotangents).max() + 1e-30
        attributes = *directions, *cotangents / scale
        return scale * signed_sums(terms, 6, sites.T, cell, radius, attributes)

    sums = search(*saved, cotangents)
    by_site = sums[:3] * 3 / (radius * (1 - _FULL_WEIGHT**2))
    return by_site, 2 * (sums[3:] - 2 * cotangents[0] * saved[1]), None


_weighted_sums.defvjp(_forward, _backward)
