"""The shape of each domain, from a field of its own that is blurred in proportion to its depth.

At that blur, a thick drop and a thin worm are equally smooth and equally well resolved, and lengths
in steps of the grid mean the same in every system.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy import ndimage
from scipy.special import chndtr, sph_harm_y

from polyjax.morphology.domains.field import (
    NODES,
    SIDE,
    Bricks,
    Field,
    blur_weights,
    blurred,
    corners_of,
    each_brick,
    node_at,
)
from polyjax.morphology.domains.labelling import brick_counts
from polyjax.runtime.xla import AnyArray, group_sums, map_rows, take, wide_jit
from polyjax.system.cell import dot
from polyjax.system.periodic import moments

_BLUR_PER_DEPTH = 0.7
# At that blur, the field at the mean bead is 0.72 of the density, whatever the shape.
_SURFACE = 0.5 / 0.72
_LEVELS = 0.55, 0.75, 1.0, 1.25  # of the surface's, at which the Euler number is taken
_RADII, _DIRECTIONS, _DEGREES = (3.0, 5.0, 7.5), 48, 5  # of the spheres around a brick's peak
_TRUE_RADII = np.geomspace(0.8, 12, 24)  # in blurs; thinner bodies all look alike
_RAY = 12  # steps
_ALIKE = 0.7  # the cosine between normals
_CENTRAL = 1 / ((np.indices((SIDE,) * 3).reshape(3, -1, 1) - 1.5) ** 2).sum(axis=0)
_PORE = 2  # steps: the radius of an opening that still shuts a cavity in


class BrickSums(NamedTuple):
    """In steps of each domain's grid."""

    volume: Float[AnyArray, " bricks"]
    area: Float[AnyArray, " bricks"]
    euler: Float[AnyArray, "bricks levels"]
    chord: Float[AnyArray, " bricks"]
    """Through the domain, at right angles to the brick's piece of its surface."""
    around: Float[AnyArray, "bricks features"]
    """The field at the brick's peak, and the strength of its harmonics on spheres around that."""
    inside: Bool[AnyArray, "bricks 64"]


class Shapes(NamedTuple):
    """Lengths are in the units of the frame."""

    bricks: Bricks
    sums: BrickSums
    blur: Float[np.ndarray, " domains"]
    centres: Float[np.ndarray, "domains 3"]
    cell_volume: Float[np.ndarray, " domains"]
    rank: Int[np.ndarray, " domains"]
    """In how many directions each is endless."""
    spread: Float[np.ndarray, "domains features"]
    """How its beads lie about its centre; zeros if it is endless."""
    overlap: float
    """As in `Packing`."""

    @property
    def volume(self) -> Float[np.ndarray, " domains"]:
        return self._total(self.sums.volume).clip(min=1) * self.cell_volume

    @property
    def area(self) -> Float[np.ndarray, " domains"]:
        return self._total(self.sums.area) * self.cell_volume / self.blur

    @property
    def radius(self) -> Float[np.ndarray, " domains"]:
        """Of a ball with the same two shorter axes of gyration, if it is not endless."""
        return self.blur * np.sqrt(5 * np.exp(self.spread[:, :2].mean(axis=1)))

    @property
    def euler(self) -> Float[np.ndarray, "levels domains"]:
        """Pieces less handles plus cavities."""
        return np.array([self._total(each) for each in self.sums.euler.T])

    @property
    def chord(self) -> Float[np.ndarray, " domains"]:
        """The median over the surface, which a rim or an end does not move."""
        order = np.lexsort([self.sums.chord, self.bricks.group])
        areas, reached = self._total(self.sums.area), self.sums.area[order].cumsum(dtype=float)
        middles = order[
            np.searchsorted(reached, areas.cumsum() - areas / 2).clip(max=len(order) - 1)
        ]
        return np.where(areas > 0, self.sums.chord[middles] * self.blur, np.nan)

    def unblurred(
        self, seen: Float[np.ndarray, " domains"], curved: Int[np.ndarray, " domains"]
    ) -> Float[np.ndarray, " domains"]:
        """The thickness of the slab, cylinder or ball that would look so thick in its field.

        `curved` is 0, 1 or 2 for those. The blur draws a curved surface in, and widens a thin body.
        """
        tables = map(_seen_radii, range(3))
        factors = [np.interp(seen / 2 / self.blur, each, _TRUE_RADII / each) for each in tables]
        return seen * np.choose(curved, factors)

    def enclosed_volume(self, domain: int) -> float:
        """What it shuts in, if need be with its pores plugged. NaN for an endless tube."""
        if self.rank[domain]:
            return np.nan
        own = np.flatnonzero(self.bricks.group == domain)
        places = self.bricks.places[:, own]
        dense = np.zeros((*places.max(axis=1) + 1, SIDE, SIDE, SIDE), bool)
        dense[*places] = self.sums.inside[own].reshape(-1, SIDE, SIDE, SIDE)
        wall = dense.transpose(0, 3, 1, 4, 2, 5).reshape(np.multiply(dense.shape[:3], SIDE))
        wall, volumes = np.pad(wall, _PORE + 1), []
        for plugged in (wall, ndimage.binary_dilation(wall, iterations=_PORE)):
            regions = ndimage.label(~plugged)[0]
            cavity = regions > 1  # the first is the outside
            volumes.append(ndimage.binary_dilation(cavity, iterations=_PORE, mask=~wall).sum())
        radius = np.cbrt(max(volumes) * self.cell_volume[domain] * 3 / (4 * np.pi))
        # The blur has drawn the curved surface in.
        return float(4 / 3 * np.pi * (radius**2 + 2 * self.blur[domain] ** 2) ** 1.5 * (radius > 0))

    def _total(self, values: np.ndarray) -> Float[np.ndarray, " domains"]:
        return np.bincount(self.bricks.group + 1, values, len(self.blur) + 1)[1:]


@cache
def _seen_radii(curved: int) -> Float[np.ndarray, " radii"]:
    """Where the surface lies for each of `_TRUE_RADII`, in units of the blur."""
    shares = np.linspace(0.005, 2.995, 300)
    radii = _TRUE_RADII[:, None]
    fields = chndtr(radii**2, curved + 1, (shares * radii) ** 2)
    levels = _SURFACE * np.average(fields, axis=1, weights=shares**curved * (shares < 1))
    found = [np.interp(-level, -each, shares) for level, each in zip(levels, fields, strict=True)]
    return _TRUE_RADII * found


def measure_shapes(
    whole: Float[np.ndarray, "beads 3"],
    domain: Int[np.ndarray, " beads"],
    cell: Float[np.ndarray, "3 3"],
    windings: Float[np.ndarray, "domains 3 3"],
    depth: Float[np.ndarray, " domains"],
    least_blur: float,
    overlap: float,
) -> Shapes:
    """Of the core beads of domains that are made whole, with each one's volume over its area."""
    sides, blur = np.linalg.norm(cell, axis=1), np.maximum(_BLUR_PER_DEPTH * depth, least_blur)
    axes, spans = cell / sides[:, None], np.einsum("dii->di", windings) > 0
    counts = brick_counts(sides / blur[:, None])
    steps = np.where(spans, sides / (SIDE * counts), blur[:, None])
    along = np.linalg.inv(axes).T @ whole.T / steps.T.take(domain, axis=1)

    # Where a domain does not span the box, its grid is as long as itself, with a gap.
    for axis, places in enumerate(along):
        low, high = np.full(len(blur), np.inf), np.zeros(len(blur))
        np.minimum.at(low, domain, places)
        places -= (low - 0.5)[domain]
        np.maximum.at(high, domain, places)
        counts[:, axis] = np.where(spans[:, axis], counts[:, axis], high // SIDE + 4)
    bricks = Bricks.under(along, domain, counts.T)
    sent = jax.device_put(bricks)
    stretch = (steps / blur[:, None]).astype(np.float32)[bricks.group].T
    field = blurred(sent, blur_weights(axes))
    sums = jax.device_get(describe(sent, field, np.linalg.inv(axes).astype(np.float32), stretch))

    rank = np.linalg.matrix_rank(windings, hermitian=True)
    centres, spread = _spread(whole, domain, blur)
    cell_volume = abs(np.linalg.det(axes)) * steps.prod(axis=1)
    return Shapes(
        bricks, sums, blur, centres, cell_volume, rank, spread * (rank == 0)[:, None], overlap
    )


def _spread(
    whole: Float[np.ndarray, "beads 3"],
    domain: Int[np.ndarray, " beads"],
    blur: Float[np.ndarray, " domains"],
) -> tuple[Float[np.ndarray, "domains 3"], Float[np.ndarray, "domains features"]]:
    """The centres. Then the axes of gyration and, in their units, how hollow and lopsided it is."""
    sizes, centres, tensors = moments(whole, domain)
    variances, directions = np.linalg.eigh(tensors + 0.1 * blur[:, None, None] ** 2 * np.eye(3))
    offsets = whole.T - centres.T.take(domain, axis=1)
    scaled = [
        sum(row[domain] * offset for row, offset in zip(axis, offsets, strict=True))
        for axis in (directions / np.sqrt(variances)[:, None]).T
    ]
    squared = scaled[0] ** 2 + scaled[1] ** 2 + scaled[2] ** 2
    terms = [squared < 0.6, squared < 1.6, squared**2 / 10, *(each * squared for each in scaled)]
    means = np.array([np.bincount(domain, each) / sizes for each in terms]).T
    return centres, np.hstack([np.log(variances / blur[:, None] ** 2), np.abs(means)])


@wide_jit()
def describe(
    bricks: Bricks,
    field: Field,
    inverse: Float[AnyArray, "3 3"],
    stretch: Float[AnyArray, "3 bricks"],
) -> BrickSums:
    """`inverse` is that of the grid's unit axes, and `stretch` its steps over the blur."""
    corners, shares = corners_of(bricks)
    at_beads = (take(field.ravel(), corners) * shares).sum(axis=0)
    group, count = jnp.where(bricks.group < 0, len(field), bricks.group), len(field)
    terms = jnp.stack([at_beads, jnp.ones_like(at_beads)])
    total, beads = group_sums(terms, take(group, bricks.of_bead), count, at_beads.max() + 1)
    level = _SURFACE * take(total / jnp.maximum(beads, 1), bricks.group.clip(min=0))
    field = field / level[:, None]  # the surface now lies at 1

    def describe_some(some: Int[Array, " batch"]) -> tuple[Array, Array, Array, Array, Array]:
        def sample(steps: Int[Array, "3 points batch"] | np.ndarray, hops: int) -> Array:
            return take(field.ravel(), node_at(bricks.around, some, steps, hops))

        margin = np.indices((6, 6, 6), np.int32).reshape(3, -1, 1) - 1
        block = sample(margin, 1).reshape(6, 6, 6, -1)
        values = block[1:5, 1:5, 1:5].reshape(NODES, -1)
        reciprocal = inverse.T[..., None] / stretch[:, None, some]  # step, direction, brick
        volume, area, slopes, steepness = _surface(block, reciprocal)

        # The normal at one node is noisy, so those that face the same way are averaged.
        start = (steepness.clip(max=1e-3) * _CENTRAL).argmax(axis=0)
        own = jnp.take_along_axis(slopes, start[None, None], axis=1)
        is_alike = (steepness > 0) & (
            (slopes * own).sum(axis=0) > _ALIKE * steepness * _length(own)
        )
        slope = (slopes * is_alike).sum(axis=1) / jnp.maximum(is_alike.sum(axis=0), 1)
        steep = _length(slope)
        inwards = (reciprocal * slope / steep).sum(axis=1)[:, None]
        ray = jnp.round(inwards * np.arange(-1, _RAY)[:, None]).astype(jnp.int32)
        along = sample(_place(start) + ray, 3)
        has_left = jnp.dot(np.tri(_RAY + 1, k=-1) * (np.arange(_RAY + 1) > 0), along < 1) > 0
        chord = jnp.where(has_left, 0, (0.5 + (along - 1) / steep).clip(0, 1)).sum(axis=0)

        points = jnp.round((inverse.T[:, None] * _SPHERES).sum(axis=2)).astype(jnp.int32)
        shells = sample(_place(values.argmax(axis=0)) + points[..., None], 2).clip(max=2)
        waves = jnp.dot(_HARMONICS, shells, precision="highest")
        strengths = jnp.sqrt(jnp.dot(_BY_DEGREE, waves**2, precision="highest"))
        around = jnp.vstack([values.max(axis=0), strengths]).T
        return volume, area, _euler(block[1:, 1:, 1:]).T, chord, around

    return BrickSums(*map_rows(describe_some, *each_brick(bricks)), field > 1)


def _length(vectors: Float[Array, "3 *shape"]) -> Float[Array, "*shape"]:
    return jnp.sqrt(dot(vectors, vectors)) + 1e-9


def _place(node: Int[Array, " batch"]) -> Int[Array, "3 1 batch"]:
    return (jnp.stack([node >> 4, node >> 2, node]) & 3)[:, None]


def _surface(
    block: Float[Array, "6 6 6 batch"], reciprocal: Float[Array, "3 3 batch"]
) -> tuple[Array, Array, Float[Array, "3 64 batch"], Float[Array, "64 batch"]]:
    """The volume and the area; and the slopes, with their size at the nodes just inside.

    Each edge of the grid that the surface cuts stands for a patch of it, by the normal there.
    """

    def shifted(axis: int, step: int) -> Float[Array, "64 batch"]:
        starts = 1 + step * (np.arange(3) == axis)
        return block[*(slice(each, each + SIDE) for each in starts)].reshape(NODES, -1)

    values = shifted(0, 0)
    beside = jnp.array([[shifted(axis, step) for axis in range(3)] for step in (-1, 1)])
    is_cut = (values > 1) & (beside <= 1)
    falls = jnp.where(is_cut, values - beside, 0)
    rises = jnp.where(is_cut[0] != is_cut[1], falls[0] - falls[1], (beside[1] - beside[0]) / 2)
    slopes = jnp.stack([dot(rises, reciprocal[:, direction, None]) for direction in range(3)])
    size = _length(slopes)
    patches = is_cut * jnp.abs((reciprocal[:, :, None] * slopes).sum(axis=1)) / size
    # The surface lies so far beyond the middle of the edge.
    beyond = (values - 1) / jnp.maximum(falls, 1e-9) - 0.5
    extra = (patches * beyond * jnp.abs(rises) / size).sum(axis=(0, 1))
    steepness = jnp.where(is_cut.any(axis=(0, 1)), size, 0)
    return ((values > 1) + extra).sum(axis=0), patches.sum(axis=(0, 1, 2)), slopes, steepness


def _euler(block: Float[Array, "5 5 5 batch"]) -> Float[Array, "levels batch"]:
    """Nodes less edges plus squares less cubes, of those that start in the brick."""
    total, levels = jnp.zeros(()), np.array(_LEVELS, np.float32)[:, None, None, None, None]
    for dimension in range(4):
        for axes in combinations(range(3), dimension):
            lowest = block
            for axis in axes:
                both = (
                    jax.lax.slice_in_dim(lowest, each, each + SIDE, axis=axis) for each in (0, 1)
                )
                lowest = jnp.minimum(*both)
            total += (-1) ** dimension * (lowest[:SIDE, :SIDE, :SIDE] > levels).astype(jnp.float32)
    return total.sum(axis=(1, 2, 3))


def _spheres() -> tuple[np.ndarray, ...]:
    """Evenly spread points; their spherical harmonics; and which of those belong to one degree."""
    turns = np.arange(_DIRECTIONS) + 0.5
    polar, azimuth = np.arccos(1 - 2 * turns / _DIRECTIONS), np.pi * (1 + 5**0.5) * turns
    units = np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)
    degree, order = np.array([(n, m) for n in range(_DEGREES) for m in range(-n, n + 1)]).T
    waves = sph_harm_y(degree[:, None], order[:, None], polar, azimuth % (2 * np.pi))
    harmonics = (waves.real + waves.imag) * np.sqrt(4 * np.pi) / _DIRECTIONS
    each_radius = np.eye(len(_RADII))
    return tuple(
        each.astype(np.float32)
        for each in (
            np.kron(_RADII, units).T,
            np.kron(each_radius, harmonics),
            np.kron(each_radius, np.arange(_DEGREES)[:, None] == degree),
        )
    )


_SPHERES, _HARMONICS, _BY_DEGREE = _spheres()
