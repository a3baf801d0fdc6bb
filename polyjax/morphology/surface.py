"""The surface of the aggregates, as an isosurface of the smoothed density in the periodic box."""

from functools import partial
from itertools import combinations, product

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from polyjax.device import to_device
from polyjax.system.box import Box
from polyjax.system.cell import Cell, reciprocal, to_cartesian, to_fractional
from polyjax.system.frame import Frame

MAX_GRID_POINTS = 2**24

_SPACING = 0.7  # in widths of the blur
_FIXED_POINT = 2**16


def surface_measures(frame: Frame, blur: float) -> dict[str, float]:
    """Area, volume, genus and thickness of where the density is over half its value at a bead.

    The genus counts handles less cavities, and the thickness is the mean diameter of the spheres
    that fit the aggregates' ridges. A box too large for the grid gives nothing.
    """
    positions, cell = to_device(frame, 4 * blur)
    box = Box(np.asarray(cell, float))
    shape = tuple(
        8 * int(n) for n in np.ceil(np.linalg.norm(box.matrix, axis=1) / (8 * _SPACING * blur))
    )
    if np.prod(shape, dtype=float) > MAX_GRID_POINTS:
        return {}
    excess, area_share, euler = jax.device_get(_isosurface(positions, cell, blur, shape))
    inside = excess > 0
    area, volume = float(area_share) * box.volume, float(inside.mean()) * box.volume
    return {
        "area": area,
        "volume": volume,
        "area_to_volume": area / volume,
        "genus": _count_pieces(inside) - int(euler) if area else np.nan,
        "thickness": _thickness(excess, box) if area else np.nan,
    }


@partial(jax.jit, static_argnames="shape")
def _isosurface(
    positions: Float[Array, "beads 3"],
    cell: Cell,
    blur: Float[ArrayLike, ""],
    shape: tuple[int, ...],
) -> tuple[Float[Array, "a b c"], Float[Array, ""], Array]:
    """The density less the level; the surface's area per volume of box; the Euler number."""
    size = jnp.array(shape)[:, None]
    places = to_fractional(positions.T, cell) * size
    corner, remainder = jnp.floor(places).astype(jnp.int32), places - jnp.floor(places)
    grid = jnp.zeros(shape, jnp.int32)  # integers add up alike in any order
    for offset in np.array(list(product((0, 1), repeat=3)))[..., None]:
        share = jnp.where(offset, remainder, 1 - remainder).prod(axis=0)
        grid = grid.at[tuple((corner + offset) % size)].add(
            (share * _FIXED_POINT).astype(jnp.int32)
        )

    waves = jnp.stack(jnp.meshgrid(*(jnp.fft.fftfreq(n, 1 / n) for n in shape), indexing="ij"))
    wave_squared = (to_cartesian(waves[..., : shape[2] // 2 + 1], reciprocal(cell)) ** 2).sum(
        axis=0
    )
    gaussian = jnp.exp(-2 * (jnp.pi * blur) ** 2 * wave_squared)
    density = jnp.fft.irfftn(jnp.fft.rfftn(grid / _FIXED_POINT) * gaussian, shape)
    excess = density - jnp.median(density[tuple(jnp.round(places).astype(jnp.int32) % size)]) / 2
    inside = excess > 0

    # Each grid edge that the surface cuts stands for a patch of it, by the normal there.
    slopes = jnp.stack(
        [jnp.roll(excess, -1, axis) - jnp.roll(excess, 1, axis) for axis in range(3)]
    )
    gradient = to_cartesian(slopes, reciprocal(cell) * size)
    area = jnp.zeros(())
    for axis in range(3):
        normal = gradient + jnp.roll(gradient, -1, axis + 1)
        normal /= jnp.linalg.norm(normal, axis=0) + 1e-30
        crossing = jnp.roll(inside, -1, axis).astype(jnp.int32) - inside
        area += (crossing * to_fractional(normal, cell)[axis] * shape[axis]).mean()
    return excess, area, _euler_number(inside)


def _euler_number(inside: Bool[Array, "a b c"]) -> Array:
    """Points less edges plus squares less cubes: pieces less handles plus cavities."""
    total = jnp.zeros((), jnp.int32)
    for dimension in range(4):
        for axes in combinations(range(3), dimension):
            cells = inside
            for axis in axes:
                cells &= jnp.roll(cells, 1, axis)
            total += (-1) ** dimension * cells.sum()
    return total


def _count_pieces(inside: Bool[np.ndarray, "a b c"]) -> int:
    labels, count = ndimage.label(inside)
    faces = np.hstack([np.moveaxis(labels, axis, 0)[[0, -1]].reshape(2, -1) for axis in range(3)])
    joins = faces[:, faces.all(axis=0)] - 1
    graph = sparse.coo_array((np.ones(joins.shape[1]), tuple(joins)), shape=(count, count))
    return int(connected_components(graph)[0])


def _thickness(excess: Float[np.ndarray, "a b c"], box: Box) -> float:
    inside, shape = excess > 0, np.array(excess.shape)
    cuts = []
    for axis, step in enumerate(np.eye(3)):
        following = np.roll(excess, -1, axis)
        cut = inside != (following > 0)
        cuts.append(np.argwhere(cut) + np.outer(excess[cut] / (excess[cut] - following[cut]), step))
    # No point lies deeper than 3 V / A in a sphere; ten times V / A is room for any shape.
    surface = np.vstack(cuts) / shape
    margin = 10 * inside.sum() / len(surface) / shape.min() + 0.05
    images = (surface + np.array(list(product((-1, 0, 1), repeat=3)))[:, None]).reshape(-1, 3)
    near = images[(np.abs(images - 0.5) < 0.5 + margin).all(axis=1)]
    depth = np.zeros(excess.shape)
    depth[inside] = KDTree(near @ box.matrix, balanced_tree=False).query(
        np.argwhere(inside) / shape @ box.matrix
    )[0]
    ridge = inside & (depth >= ndimage.maximum_filter(depth, 3, mode="wrap"))
    return float(2 * np.average(depth[ridge], weights=depth[ridge]))
