"""The structure factor, on the box's own wave vectors, by a fast Fourier transform.

Beads are spread on a grid with the kernel exp(beta sqrt(1 - x^2)) (Barnett, Magland and af
Klinteberg, 2019), whose transform is divided out again. Nothing is lost by the grid's coarseness.
All sums whose order a GPU may choose are of integers.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Complex, Float, Int
from scipy.fft import next_fast_len

from polyjax.arguments import checked
from polyjax.device import by_device, padded_size, rounded_up
from polyjax.errors import PolyjaxError, check_range
from polyjax.runtime.xla import fusion_barrier, wide_jit
from polyjax.system.box import Box
from polyjax.system.frame import Frame

MAX_WAVE_VECTORS = 2**27

_WAVES_AT_ONCE = 2**23  # which take about 400 MB
_MANY_BEADS = 50_000  # from here on, each bin averages so many terms that a narrow kernel serves
_FEWEST_ORDERS = 16
_MOST_STEPS = 2**21
_ALIGNER = np.float32(3 * 2**22)  # adding it rounds a weight into the mantissa's low bits
_AS_CUBES = lax.ScatterDimensionNumbers((1, 2, 3), (), (0, 1, 2))

_Waves = Complex[Array, "a b c"]


class Scattering(NamedTuple):
    """S(q), averaged over directions.

    Attributes:
        q: The centres of the bins, of shape (bins,), in radians per unit of length.
        S: The mean over the bin's wave vectors, or NaN if it has none.
        count: The wave vectors in the bin, with q and -q counted apart.
    """

    q: Float[np.ndarray, " bins"]
    S: Float[np.ndarray, " bins"]
    count: Int[np.ndarray, " bins"]  # type: ignore[assignment]

    @property
    def error(self) -> Float[np.ndarray, " bins"]:
        """In a fluid, each pair of q and -q scatters by as much as its mean."""
        return self.S / np.sqrt(np.maximum(self.count / 2, 1))


class _Grid(NamedTuple):
    orders: tuple[int, ...]
    """The highest wave number that is needed along each cell vector."""
    shape: tuple[int, ...]
    width: int
    """Of the kernel, in points."""
    beta: float
    strides: tuple[int, ...]
    """A box with too many wave vectors is done in so many passes, each over every nth number."""

    @classmethod
    def for_box(cls, box: Box, q_max: float, n_beads: int) -> "_Grid":
        needed = q_max * np.linalg.norm(box.matrix, axis=1) / (2 * np.pi)
        strides = np.ones(3, int)
        strides[needed.argmax()] = math.ceil(np.prod(2 * needed + 1) / _WAVES_AT_ONCE) | 1
        needed = needed / strides + (strides > 1)
        width, excess = (4, 1.4) if n_beads >= _MANY_BEADS else (7, 1.6)
        shape = [next_fast_len(max(int(excess * (2 * n + 1)), 2 * width), True) for n in needed]
        # As many orders as the grid can give, so that a box that breathes keeps its shapes.
        orders = tuple(int((size + 1) / excess / 2) for size in shape)
        beta = 0.97 * np.pi * width * (1 - 0.5 / excess)
        return cls(orders, tuple(shape), width, beta, tuple(strides.tolist()))

    def numbers(self, axis: int) -> Int[np.ndarray, " waves"]:
        """The last axis has no negative ones, since those only mirror the others."""
        return np.arange(-self.orders[axis] * (axis < 2), self.orders[axis] + 1)

    def kernel_transform(self, axis: int) -> Float[np.ndarray, " waves"]:
        x, weights = np.polynomial.legendre.leggauss(64)
        phases = np.outer(self.numbers(axis), x) * np.pi * self.width / self.shape[axis]
        kernel = np.exp(self.beta * (np.sqrt(1 - x**2) - 1))
        return np.cos(phases) @ (weights * kernel) * self.width / 2


@checked
def structure_factor(frame: Frame, q_max: float = 8.0, bins: int = 80) -> Scattering:
    """S(q) = |sum of exp(i q . r)|^2 / N, as a scattering experiment on a powder sees it.

    Only the wave vectors that fit the box are used, without q = 0, and all beads scatter alike.

    Args:
        frame: In any box.
        q_max: The end of the last bin, in radians per unit of length. A spacing d shows at 2 pi/d.
        bins: Equal bins from 0 to `q_max`.

    Returns:
        `q`, `S` and `count`, each of shape (bins,).

    >>> cubic = Frame.from_arrays(np.mgrid[:6, :6, :6].reshape(3, -1).T, box=[6, 6, 6])
    >>> scattering = structure_factor(cubic)
    >>> round(float(scattering.q[np.nanargmax(scattering.S)]), 2)
    6.25
    """
    check_range("q_max", q_max, 1e-9, 1e9)
    check_range("bins", bins, 1, 10_000)
    count = np.prod(q_max * np.linalg.norm(frame.box.matrix, axis=1) / np.pi + 1)
    if count > MAX_WAVE_VECTORS:
        raise PolyjaxError(
            f"q_max={q_max:g} takes {count:.2g} wave vectors in this box; the limit is "
            f"{MAX_WAVE_VECTORS:.2g}.",
            f"Give at most {0.95 * highest_q(frame.box, MAX_WAVE_VECTORS):.3g}, in radians per "
            "unit of length.",
        )
    return scatter_by_groups(frame, [np.ones(len(frame), bool)], q_max, bins)[0][0]


def scatter_by_groups(
    frame: Frame,
    groups: Sequence[Bool[np.ndarray, " beads"]],
    q_max: float,
    bins: int,
    fibre: tuple[Float[np.ndarray, "3"], int] | None = None,
) -> tuple[list[Scattering], Float[np.ndarray, "along across"] | None]:
    """S(q) of each of some disjoint groups and, if there are several, of all together.

    Given an axis and a number of bins, also S of all against q along and across that axis.
    """
    grid = _Grid.for_box(frame.box, q_max, len(frame))
    fractions = frame.box.fractional(frame.positions - frame.box.origin) % 1
    sizes = [group.sum() for group in groups]
    sizes += [sum(sizes)] * (len(sizes) > 1)
    direction, n_fibre = fibre or (np.zeros(3), 0)
    reciprocal = 2 * np.pi * np.linalg.inv(frame.box.matrix).T / q_max
    powder, pattern = (np.zeros((size, 1 + len(sizes))) for size in (bins, n_fibre**2))
    for offset, waves in _passes(grid, fractions, groups):
        with jax.enable_x64(True):  # so that a wave vector near the edge of a bin falls on its side
            sums = _bin_powers(waves, offset, reciprocal, direction, grid, int(bins), n_fibre)
            powder, pattern = map(np.add, (powder, pattern), jax.device_get(sums))
    centres, counts = (np.arange(bins) + 0.5) * q_max / bins, powder[:, 0].astype(int)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.where(sizes, powder[:, 1:] / powder[:, :1] / sizes, np.nan)
        image = (pattern[:, -1] / pattern[:, 0] / sizes[-1]).reshape(n_fibre, n_fibre)
    return [Scattering(centres, each, counts) for each in means.T], image if fibre else None


def box_waves(
    frame: Frame, weights: Float[np.ndarray, " beads"], q_max: float
) -> tuple[list[Int[np.ndarray, " _"]], Float[np.ndarray, "a b c"]]:
    """The power |sum of w exp(i q . r)|^2 / N at each wave vector of the box, to `q_max` at least.

    First come the wave numbers along each axis. The last has none below 0, which mirror others.
    """
    q_max = min(q_max, highest_q(frame.box, _WAVES_AT_ONCE / 4))
    needed = q_max * np.linalg.norm(frame.box.matrix, axis=1) / (2 * np.pi)
    orders = [rounded_up(max(each, _FEWEST_ORDERS), 3) for each in needed]  # which boxes share
    grid = _Grid.for_box(Box.from_array(orders), 2 * np.pi, _MANY_BEADS)
    places = frame.box.fractional(frame.positions) % 1 % 1 * grid.shape
    arrays = _padded(places, weights, padded_size(len(frame)))
    waves = jax.device_get(_transform(grid, _finest_steps(grid, places), *arrays))
    return [grid.numbers(axis) for axis in range(3)], np.abs(waves) ** 2 / len(frame)


def highest_q(box: Box, wave_vectors: float) -> float:
    """The `q_max` that takes about so many wave vectors in a box."""
    return float(np.pi * (wave_vectors / np.linalg.norm(box.matrix, axis=1).prod()) ** (1 / 3))


def _passes(
    grid: _Grid,
    fractions: Float[np.ndarray, "beads 3"],
    groups: Sequence[Bool[np.ndarray, " beads"]],
) -> Iterator[tuple[Int[np.ndarray, "3"], list[_Waves]]]:
    """Each group's waves at the numbers `grid.numbers * grid.strides + offset`, for each offset."""
    places, axis = fractions * grid.strides % 1 * grid.shape, int(np.argmax(grid.strides))
    steps = _finest_steps(grid, places)

    def transforms(weights: Float[np.ndarray, " beads"]) -> list[_Waves]:
        parts = (_padded(places[own], weights[own], len(places)) for own in groups)
        return [_transform(grid, steps, *part) for part in parts]

    yield np.zeros(3, int), transforms(np.ones(len(places)))
    for number in range(1, grid.strides[axis] // 2 + 1):
        phases = 2 * np.pi * number * fractions[:, axis]
        both = list(zip(transforms(np.cos(phases)), transforms(np.sin(phases)), strict=True))
        for sign in (1, -1):
            waves = [cosine - sign * 1j * sine for cosine, sine in both]
            yield sign * number * np.eye(3, dtype=int)[axis], waves


def _finest_steps(grid: _Grid, places: Float[np.ndarray, "beads 3"]) -> np.float32:
    """How many integer steps a bead's weight may have, if no point of the grid is to overflow."""
    # Cells that share a counter only make the bound safer.
    cells = np.ravel_multi_index(tuple(places.T.astype(int)), grid.shape, mode="clip") % (2**20 - 3)
    reach = (1 + grid.kernel_transform(2)[0]) ** 3  # bounds the weights from one bead in each cell
    return np.float32(min(2**30 / min(np.bincount(cells).max() * reach, len(places)), _MOST_STEPS))


def _padded(
    places: Float[np.ndarray, "beads 3"], weights: Float[np.ndarray, " beads"], n_all: int
) -> tuple[Any, ...]:
    """The grid point below each bead, and the rest, in arrays that all groups' sizes share."""
    rows = rounded_up(max(n_all, 1024), 4)
    whole, rest = np.zeros((2, rows, 3), np.float32)
    whole[: len(places)], rest[: len(places)] = np.divmod(places, 1)
    padded = np.pad(weights.astype(np.float32), (0, rows - len(places)))
    return whole.astype(np.int32), rest, padded, len(places)


@wide_jit("grid")
def _transform(
    grid: _Grid,
    steps: Float[Array, ""] | np.float32,
    below: Int[Array, "rows 3"],
    rest: Float[Array, "rows 3"],
    weights: Float[Array, " rows"],
    count: Int[Array, ""],
) -> _Waves:
    """The weighted sum of exp(-i q . r) over the first rows, but for a phase that all share."""
    width, batch = grid.width, min(by_device(cpu=2048, accelerator=2**19), len(below))

    def spread(number: Int[Array, ""], density: Array) -> Array:
        first = jnp.minimum(number * batch, len(below) - batch)
        corners, offsets, own = (
            lax.dynamic_slice_in_dim(each, first, batch) for each in (below, rest, weights)
        )
        x = (jnp.arange(1, width + 1) - offsets.T[..., None]) * (2 / width) - 1
        kernel = jnp.exp(grid.beta * (jnp.sqrt(jnp.maximum(1 - x * x, 0)) - 1))
        own *= steps * (first + jnp.arange(batch) >= number * batch)
        cubes = fusion_barrier((kernel[0] * own[:, None], kernel[1], kernel[2]), _cubes)
        return lax.scatter_add(density, corners, cubes, _AS_CUBES, mode="promise_in_bounds")

    density = jnp.zeros([size + width for size in grid.shape], jnp.int32)
    waves = lax.fori_loop(0, (count + batch - 1) // batch, spread, density) / steps
    # One axis at a time, so that the later transforms skip the orders that are not needed.
    for axis in (2, 1, 0):
        inside, beyond = jnp.split(jnp.moveaxis(waves, axis, -1), [grid.shape[axis]], axis=-1)
        wrapped = inside + jnp.pad(beyond, ((0, 0), (0, 0), (0, grid.shape[axis] - width)))
        full, order = (jnp.fft.rfft if axis == 2 else jnp.fft.fft)(wrapped), grid.orders[axis]
        kept = [full[..., grid.shape[axis] - order :]] * (axis < 2) + [full[..., : order + 1]]
        gain = (1 / grid.kernel_transform(axis)).astype(np.float32)
        waves = jnp.moveaxis(jnp.concatenate(kept, axis=-1) * gain, -1, axis)
    return waves


def _cubes(kernels: Sequence[Float[Array, "beads width"]]) -> Int[Array, "beads width width width"]:
    a, b, c = kernels
    products = a[:, :, None, None] * b[:, None, :, None] * c[:, None, None]
    return (products + _ALIGNER).view(jnp.int32) - _ALIGNER.view(np.int32)


@partial(jax.jit, static_argnames=("grid", "bins", "n_fibre"))
def _bin_powers(
    waves: list[_Waves],
    offset: Int[Array, "3"],
    reciprocal: Float[Array, "3 3"],
    direction: Float[Array, "3"],
    grid: _Grid,
    bins: int,
    n_fibre: int,
) -> tuple[Float[Array, "bins columns"], Float[Array, "cells columns"]]:
    """In each bin, the number of wave vectors and then the groups' summed powers."""
    waves = waves + [sum(waves[1:], waves[0])] * (len(waves) > 1)
    a, b, c = jnp.ix_(
        *(grid.numbers(axis) * grid.strides[axis] + offset[axis] for axis in range(3))
    )
    q = [a * x + b * y + c * z for x, y, z in reciprocal.T]
    squared = q[0] ** 2 + q[1] ** 2 + q[2] ** 2
    weight = (1 + jnp.sign(c)) * ((squared > 0) & (squared < 1))
    terms = jnp.stack([weight, *(weight * (w.real**2 + w.imag**2) for w in waves)], axis=-1)
    # A power of two, so that the counts stay whole.
    steps = jnp.ldexp(1.0, 61 - jnp.frexp(terms.sum(axis=(0, 1, 2)) + 1)[1]).astype(float)
    integers = (terms * steps).astype(int)

    def sums(cell: Array, size: int) -> Array:
        """Plane by plane, or all threads of a GPU would wait at the same few bins."""
        planes = jnp.zeros((len(cell), size, terms.shape[-1]), int)
        plane = jnp.arange(len(cell))[:, None, None]
        return planes.at[plane, cell].add(integers, mode="drop").sum(axis=0) / steps

    along = jnp.abs(q[0] * direction[0] + q[1] * direction[1] + q[2] * direction[2])
    across = jnp.sqrt(jnp.maximum(squared - along**2, 0))
    cell = (along * n_fibre).astype(int) * n_fibre + (across * n_fibre).astype(int)
    pattern = sums(cell, n_fibre**2) if n_fibre else jnp.zeros((0, terms.shape[-1]))
    return sums((jnp.sqrt(squared) * bins).astype(int), bins), pattern
