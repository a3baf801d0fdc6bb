"""The two strongest Bragg peaks of a small sphere of points, seen along an axis.

Lengths are in stem spacings. A peak's amplitude is |sum w exp(i q.r)| / sum w: 1 if all points lie
on the peak's planes, and near 0 in a fluid.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from polyjax.descriptors.strands import unit
from polyjax.system.cell import dot

RADIUS = 4.0
"""Of the sphere. A smaller one finds lattices by chance in a dense nematic or a drawn glass."""
PLANE_SPACINGS = (0.42, 1.9)
"""Those searched. A hexagonal lattice has 0.87; sheets of stacked rings lie near both ends."""

_GRID_STEP = 0.1  # of q / 2 pi; a peak between the points of the grid keeps 80% of its height
_GRID = (np.arange(math.ceil(1 / PLANE_SPACINGS[0] / _GRID_STEP)) + 0.5) * _GRID_STEP
_LIKE_PEAKS = 0.8  # the cos^2 above which two peaks belong to one family of planes
_REFINEMENTS = 2
_DELAYS = np.float32([0, 0.25])  # in turns: they make a cosine and a sine

_Points = Float[Array, "3 spheres points"]
_PerPoint = Float[Array, "spheres points"]
_Waves = Float[Array, "3 2 spheres"]


def strongest_waves(
    offsets: _Points, weights: _PerPoint, axes: Float[Array, "3 spheres"]
) -> tuple[_Waves, Float[Array, " spheres"]]:
    """Two wave vectors over 2 pi, in different directions across each axis.

    And the number of rows that the points form along it: the mean power is one over that.
    """
    least = jnp.abs(axes).argmin(axis=0) == jnp.arange(3)[:, None]
    first = unit(jnp.cross(axes, least.astype(axes.dtype), axis=0))
    second = jnp.cross(axes, first, axis=0)
    power = _power(dot(offsets, first[..., None]), dot(offsets, second[..., None]), weights)

    x, y = (each.ravel() for each in np.meshgrid(_GRID, [*_GRID, *-_GRID], indexing="ij"))
    length = np.hypot(x, y)
    is_searched = (length > 1 / PLANE_SPACINGS[1]) & (length < 1 / PLANE_SPACINGS[0])
    power *= is_searched
    rows = weights.sum(axis=1) ** 2 * is_searched.sum() / (power.sum(axis=1) + 1e-9)
    grid, lines = jnp.array([x, y], power.dtype), jnp.array([x, y] / length, power.dtype)
    best = _highest(power)
    cosines = lines[0, best, None] * lines[0] + lines[1, best, None] * lines[1]
    along_first, along_second = grid[
        :, jnp.stack([best, _highest(power * (cosines**2 < _LIKE_PEAKS))])
    ]
    waves = first[:, None] * along_first + second[:, None] * along_second
    return _refined(waves, offsets, weights), rows


def phase_factors(waves: _Waves, offsets: _Points) -> Float[Array, "2 2 spheres points"]:
    """The real and the imaginary part of exp(i q.r), for each of the two waves."""
    return _cos(dot(waves[..., None], offsets[:, None]) - _DELAYS[:, None, None, None])


def count_planes(waves: _Waves, offsets: _Points, weights: _PerPoint) -> Float[Array, "2 spheres"]:
    """How many equally filled planes would spread as widely along each wave as the points do."""
    turns = dot(waves[..., None], offsets[:, None])
    shares = weights / jnp.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    variance = (shares * turns**2).sum(axis=2) - (shares * turns).sum(axis=2) ** 2
    return jnp.sqrt(12 * jnp.maximum(variance, 0) + 1)


def _power(x: _PerPoint, y: _PerPoint, weights: _PerPoint) -> Float[Array, "spheres waves"]:
    """On half of a square grid. There exp(i q.r) is a product, and the sum one of matrices."""
    grid, delays = np.tile(_GRID, 2).astype(x.dtype), np.repeat(_DELAYS, len(_GRID))
    along_x = weights[:, None] * _cos(x[:, None] * grid[:, None] - delays[:, None])
    along_y = _cos(y[..., None] * grid - delays)
    sums = jnp.matmul(along_x, along_y, precision="highest")
    (cos_cos, cos_sin), (sin_cos, sin_sin) = (
        jnp.split(each, 2, 2) for each in jnp.split(sums, 2, 1)
    )
    halves = [(cos_cos - sign * sin_sin) ** 2 + (sin_cos + sign * cos_sin) ** 2 for sign in (1, -1)]
    return jnp.concatenate(halves, axis=2).reshape(len(x), -1)


def _highest(power: Float[Array, "spheres waves"]) -> Int[Array, " spheres"]:
    """With each index in the low bits of its value, a maximum does the work of a slow `argmax`."""
    low = 2 ** power.shape[1].bit_length() - 1
    return (power.view(jnp.int32) & ~low | jnp.arange(power.shape[1], dtype=jnp.int32)).max(
        axis=1
    ) & low


def _refined(waves: _Waves, offsets: _Points, weights: _PerPoint) -> _Waves:
    """Newton steps to the top of each peak, so that neither the grid nor the axis need be exact."""
    total = weights.sum(axis=1) + 1e-9
    centred = offsets - ((weights * offsets).sum(axis=2) / total)[..., None]
    spread = (weights * centred * centred[:, None]).sum(axis=3) + 0.05 * total * jnp.eye(3)[
        ..., None
    ]
    normals = jnp.cross(jnp.roll(spread, -1, axis=0), jnp.roll(spread, -2, axis=0), axis=1)
    inverse = normals / dot(spread[0], normals[0])

    def step(_: int, waves: _Waves) -> _Waves:
        cos, sin = factors = phase_factors(waves, offsets)
        real, imaginary = (weights * factors).sum(axis=3, keepdims=True)
        lag = (sin * real - cos * imaginary) * lax.rsqrt(real**2 + imaginary**2 + 1e-9)
        slope = (weights * lag * centred[:, None]).sum(axis=3)
        return waves - dot(inverse[:, :, None], slope[:, None]) / (2 * math.pi)

    return lax.fori_loop(0, _REFINEMENTS, step, waves)


def _cos(turns: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Of 2 pi turns, to 2e-3. A polynomial vectorises, where the library's function does not."""
    squared = (turns - jnp.round(turns)) ** 2
    return 0.99856 + squared * (-19.5524 + squared * (61.103 - 59.5666 * squared))
