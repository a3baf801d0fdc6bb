"""The surface around some beads, as an isosurface of their smoothed density in a periodic box.

Every aggregate has a grid of another shape, which XLA would compile anew, so this is SciPy's work.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import fft, ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from polyjax.system.box import Box
from polyjax.system.frame import Frame

MAX_GRID_POINTS = 2**24
SPACING = 0.7
"""Of the grid, in widths of the blur."""

_MOST_RIDGE_POINTS = 200_000
_CORNERS = np.array(list(product((0, 1), repeat=3)))

Mask = Bool[np.ndarray, "a b c"]


@dataclass(frozen=True, eq=False)
class Density:
    values: Float[np.ndarray, "a b c"]
    """Over the value at a typical bead. The surface lies at one half."""
    box: Box

    @classmethod
    def of(
        cls, positions: Float[np.ndarray, "beads 3"], box: Box, blur: float, shape: tuple[int, ...]
    ) -> "Density":
        places = box.fractional(positions) * shape
        below, rest = np.divmod(places, 1)
        grid = np.zeros(np.prod(shape))
        for corner in _CORNERS:
            cells = np.ravel_multi_index((below.astype(int) + corner).T, shape, mode="wrap")
            np.add.at(grid, cells, np.abs(1 - corner - rest).prod(axis=1))
        orders = np.ix_(*(fft.fftfreq(n, 1 / n) for n in shape[:2]), np.arange(shape[2] // 2 + 1))
        squared = sum(
            (a * orders[0] + b * orders[1] + c * orders[2]).astype(np.float32) ** 2
            for a, b, c in np.linalg.inv(box.matrix)
        )
        waves = fft.rfftn(grid.reshape(shape).astype(np.float32))
        values = fft.irfftn(waves * np.exp(-2 * (np.pi * blur) ** 2 * squared), shape)
        at_beads = values[tuple((np.rint(places).astype(int) % shape).T)]
        return cls(values / np.median(at_beads), box)

    @cached_property
    def inside(self) -> Mask:
        return self.values > 0.5

    @property
    def cell_volume(self) -> float:
        return self.box.volume / self.values.size

    def places(self, cells: np.ndarray) -> Float[np.ndarray, "cells 3"]:
        return cells / self.values.shape @ self.box.matrix

    def slopes(self, cells: Int[np.ndarray, "cells 3"]) -> Float[np.ndarray, "cells 3"]:
        rises = [self._at(cells + step) - self._at(cells - step) for step in np.eye(3, dtype=int)]
        return np.column_stack(rises) @ (np.linalg.inv(self.box.matrix) * self.values.shape).T / 2

    def area(self) -> float:
        """Each grid edge that the surface cuts stands for a patch of it, by the normal there."""
        shape, area = np.array(self.values.shape), 0.0
        inverse = np.linalg.inv(self.box.matrix) * shape
        for axis, step in enumerate(np.eye(3, dtype=int)):
            cells = self._cut_edges(axis)
            normals = self.slopes(cells) + self.slopes(cells + step)
            normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
            area += np.where(self._at(cells) > 0.5, -1, 1) @ normals @ inverse[:, axis]
        return float(area * self.cell_volume)

    @cached_property
    def ridges(self) -> tuple[Float[np.ndarray, "points 3"], Float[np.ndarray, " points"]]:
        """The centres of the spheres that fit inside, and their diameters."""
        shape, cuts = np.array(self.values.shape), []
        for axis, step in enumerate(np.eye(3, dtype=int)):
            cells = self._cut_edges(axis)
            here, there = self._at(cells), self._at(cells + step)
            cuts.append(cells + np.outer((here - 0.5) / (here - there), step))
        surface = np.vstack(cuts) / shape
        # No point lies deeper than 3 V / A in a sphere; ten times V / A is room for any shape.
        margin = 10 * self.inside.sum() / len(surface) / shape.min() + 0.05
        for axis in range(3):
            if self.inside.take([0, -1], axis).any():
                images = np.vstack([surface + shift * np.eye(3)[axis] for shift in (-1, 0, 1)])
                surface = images[np.abs(images[:, axis] - 0.5) < 0.5 + margin]
        depth = np.zeros(shape, np.float32)
        tree = KDTree(surface @ self.box.matrix, leafsize=64, balanced_tree=False)
        depth[self.inside] = tree.query(self.places(np.argwhere(self.inside)))[0]
        is_ridge = self.inside & (depth >= ndimage.maximum_filter(depth, 3, mode="wrap"))
        return self.places(np.argwhere(is_ridge)), 2 * depth[is_ridge].astype(float)

    @property
    def thickness(self) -> float:
        diameters = self.ridges[1]
        return float(np.average(diameters, weights=diameters))

    def _at(self, cells: Int[np.ndarray, "cells 3"]) -> np.ndarray:
        return self.values.ravel()[np.ravel_multi_index(cells.T, self.values.shape, mode="wrap")]

    def _cut_edges(self, axis: int) -> Int[np.ndarray, "cells 3"]:
        return np.argwhere(self.inside != np.roll(self.inside, -1, axis))


def surface_measures(frame: Frame, blur: float) -> dict[str, float]:
    """Area, volume, genus and thickness of where the density is over half its value at a bead.

    The genus counts handles less cavities, and the thickness is the mean diameter of the spheres
    that fit the aggregates' ridges. A box too large for the grid gives nothing.
    """
    box = Box(frame.box.periodic_cell(frame.positions, 4 * blur))
    sides = np.linalg.norm(box.matrix, axis=1)
    shape = tuple(8 * int(n) for n in np.ceil(sides / (8 * SPACING * blur)))
    if np.prod(shape, dtype=float) > MAX_GRID_POINTS:
        return {}
    density = Density.of(frame.positions - frame.positions[0], box, blur, shape)
    inside = density.inside
    area, volume = density.area(), float(inside.mean()) * box.volume
    return {
        "area": area,
        "volume": volume,
        "area_to_volume": area / volume,
        "genus": int(label_pieces(inside).max()) - euler_number(inside) if area else np.nan,
        "thickness": density.thickness if area else np.nan,
    }


def euler_number(inside: Mask) -> int:
    """Points less edges plus squares less cubes: pieces less handles plus cavities."""
    total = 0
    for dimension in range(4):
        for axes in combinations(range(3), dimension):
            cells = inside
            for axis in axes:
                cells = cells & np.roll(cells, 1, axis)
            total += (-1) ** dimension * int(np.count_nonzero(cells))
    return total


def label_pieces(inside: Mask) -> Int[np.ndarray, "a b c"]:
    """The connected pieces, across the faces too, numbered from 1."""
    labels, count = ndimage.label(inside)
    faces = np.hstack([np.moveaxis(labels, axis, 0)[[0, -1]].reshape(2, -1) for axis in range(3)])
    if not (joins := faces[:, faces.all(axis=0)]).size:
        return labels
    graph = sparse.coo_array((np.ones(joins.shape[1]), tuple(joins)), shape=(count + 1, count + 1))
    return connected_components(graph)[1][labels]
