"""The kind of one aggregate, from the geometry of its core alone."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import fft, ndimage, sparse
from scipy.sparse import csgraph

from polyjax.morphology.surface import MAX_GRID_POINTS, Density, Mask, euler_number, label_pieces
from polyjax.system.box import Box

KINDS = ("free", "micelle", "drop", "worm", "network", "sheet", "vesicle", "melt")

_SPACING = 0.9  # of the grid, in widths of the blur
_POINTS_PER_BEAD = 400  # of the grid, at most: a long worm must not cost as much as its box
_THIN = 0.3  # of the typical density: from here on, a neck holds and a wall is tight
_MELT, _LARGEST_DROP = 0.8, 0.55  # of the box
# The most volume, over that of the largest ball inside, at the least ratio of the two largest
# eigenvalues of the gyration tensor: a lump may be larger if it is not also long.
_COMPACT = (6.0, 0.5), (3.2, 0.33)
_ROUND = 0.4  # the smallest of those eigenvalues over the largest
_SOLID = 3.0  # such volumes leave no room for a cavity
_BLUR_PER_DEPTH = 1.1  # a ball of diameter d has d/9 of volume per face of its cells
_SHARP_BLUR = 0.15  # thicknesses
_FILLED = 0.75
_PORE = 0.5  # thicknesses: the radius of an opening that leaves a vesicle a vesicle
_LEAST_CAVITY = 0.5  # cubed thicknesses
_NARROWEST_CAVITY = 0.28  # of the outer radius
# Of what a flat sheet has within 1.5 thicknesses, where a worm has 0.33. A dense network has more.
_WIDE, _WIDE_IF_FOLDED = 0.56, 0.65
# A sheet has 0.7 to 1, a worm 0.5, and a lump 0.33. A network of flattened strands has 0.65.
_FLAT, _FLAT_IF_FOLDED = 0.57, 0.68
_POROUS_DROP = 0.9  # the width of a lump whose voids leave no room for a large ball
_PROBES, _MOST_SURFACE_CELLS = 60, 200_000


class Shape(NamedTuple):
    kind: str
    thickness: float = np.nan
    genus: float = np.nan
    enclosed_volume: float = np.nan


def classify(
    core: Float[np.ndarray, "beads 3"],
    box: Box,
    spans: Bool[np.ndarray, "3"],
    endless: int,
    blur: float,
    reach: float,
) -> Shape:
    """Of an aggregate that is made whole.

    Args:
        core: Its sticky beads.
        box: Of the frame.
        spans: The cell vectors along which it meets its own image.
        endless: In how many independent directions it does.
        blur: About the distance between neighbouring beads.
        reach: How far its chains extend.
    """
    shape = _from_coarse_view(core, box, spans, endless, blur, reach)
    if shape.kind == "drop" and not spans.any():
        return _small_vesicle(core, box, spans, blur) or shape
    if shape.kind not in ("sheet", "vesicle") or np.isnan(shape.thickness):
        return shape
    # The blur that hides a wall's pores also widens it by a quarter, at the cost of its cavity.
    sharp = _density(core, box, spans, max(blur, _SHARP_BLUR * shape.thickness))
    thickness, enclosed = min(_thickness(sharp), shape.thickness), shape.enclosed_volume
    if enclosed:
        radius = np.cbrt(enclosed / (4 / 3 * np.pi))
        enclosed *= float(1 + (shape.thickness - thickness) / 2 / radius) ** 3
    return shape._replace(thickness=thickness, enclosed_volume=enclosed)


def _small_vesicle(
    core: Float[np.ndarray, "beads 3"], box: Box, spans: Bool[np.ndarray, "3"], blur: float
) -> Shape | None:
    """The coarse view blurs a narrow cavity away. It lies in the middle, unlike a chance void."""
    # In a spherical shell, the share of the beads within r is linear in r cubed.
    cubes = np.quantile(np.linalg.norm(core - core.mean(axis=0), axis=1) ** 3, [0.01, 0.1, 0.5])
    cavity = cubes[0] - (cubes[1] - cubes[0]) / 9
    inner, outer = np.cbrt([cavity, 2 * cubes[2] - cavity]).tolist()
    if inner < max(_NARROWEST_CAVITY * outer, 2 * blur):
        return None
    density = _density(core, box, spans, blur)
    if not _enclosed(density.inside, density, spans, 0.0):
        return None
    return Shape("vesicle", outer - inner, 0, 4 / 3 * np.pi * inner**3)


def _from_coarse_view(
    core: Float[np.ndarray, "beads 3"],
    box: Box,
    spans: Bool[np.ndarray, "3"],
    endless: int,
    blur: float,
    reach: float,
) -> Shape:
    density = _density(core, box, spans, blur)
    if endless == 3 and density.inside.mean() > _MELT:
        return Shape("melt")
    if density.inside.all():
        return Shape("sheet" if endless == 2 else "worm")
    # What is thick is seen as well on a coarser grid, which noise punches no holes into.
    faces = sum(
        np.count_nonzero(density.inside != np.roll(density.inside, 1, axis)) for axis in range(3)
    )
    coarser = _BLUR_PER_DEPTH * density.inside.sum() / faces * np.cbrt(density.cell_volume)
    if coarser > 1.1 * blur:
        smoother = _density(core, box, spans, float(coarser))
        density = density if smoother.inside.all() else smoother
    pieces = label_pieces(density.values > _THIN)
    sizes = np.bincount(pieces[density.inside])
    body, volume = pieces == sizes.argmax(), sizes.max() * density.cell_volume
    density = Density(np.where(body, density.values, 0), density.box)
    thickness, widest = _thickness(density), float(density.ridges[1].max())

    # A way round the periodic box is no handle.
    genus = max(int(label_pieces(~body).max()) - euler_number(body) - (0, 1, 1, 3)[endless], 0)
    step = float(np.cbrt(density.cell_volume))
    ball_diameter = float(2 * np.cbrt(volume / (4 / 3 * np.pi)))
    size, is_thick = volume / (np.pi / 6 * widest**3), widest > 2 * reach
    shortest, middle, longest = np.linalg.eigvalsh(np.cov(density.places(np.argwhere(body)).T))
    is_compact = any(size < most and middle > least * longest for most, least in _COMPACT)

    if (sizes > sizes.max() / 4).sum() > 3:  # separate cores that chains tie together
        return Shape("network", thickness, genus, 0.0)
    if is_compact and not endless and size < _SOLID:
        return Shape("drop" if is_thick else "micelle", widest, genus, 0.0)
    enclosed = _enclosed(body, density, spans, 0.0)
    if enclosed > max(0.02 * volume, _LEAST_CAVITY * thickness**3):
        return Shape("vesicle", thickness, genus // 2, enclosed)
    # A large drop may touch its own image.
    is_large_drop = is_thick and size < _COMPACT[0][0] and volume < _LARGEST_DROP * box.volume
    if (is_compact and not endless) or is_large_drop:
        if shortest > _ROUND * longest and not is_thick:  # voids leave no room for a large ball
            widest, is_thick = ball_diameter, ball_diameter > 2 * reach
        return Shape("drop" if is_thick else "micelle", widest, genus, 0.0)
    # A small disc is mostly rim, but it fills its outline, as no curled worm does.
    filling = volume / thickness / (4 * np.pi * np.sqrt(middle * longest))
    is_disc = not endless and middle > max(0.4 * longest, 3 * shortest) and filling > _FILLED
    width = _width(density, thickness)
    wide, flat = (_WIDE, _FLAT) if endless < 3 else (_WIDE_IF_FOLDED, _FLAT_IF_FOLDED)
    if is_disc or (width > wide and _flatness(density, thickness) > flat):
        enclosed = _enclosed(body, density, spans, _PORE * thickness / step)
        if enclosed > 0.1 * volume:
            return Shape("vesicle", thickness, genus, enclosed)
        return Shape("sheet", thickness, genus, 0.0)
    if width > _POROUS_DROP and endless < 2:
        return Shape("drop", ball_diameter, genus, 0.0)
    is_branched = endless > 1 or _has_junction(body, thickness / step)
    return Shape("network" if is_branched else "worm", thickness, genus, 0.0)


def _thickness(density: Density) -> float:
    """By volume, since every bump of a rough surface has a shallow ridge of its own."""
    diameters = density.ridges[1]
    return float(np.average(diameters, weights=diameters**3))


def _enclosed(body: Mask, density: Density, spans: Bool[np.ndarray, "3"], pore: float) -> float:
    """The volume that the body shuts in, once pores of this radius in steps are plugged."""
    sealed = _widened(body, spans, pore)
    around = label_pieces(~sealed)
    is_closed = np.arange(around.max() + 1) > 0
    for axis in range(3):
        planes = np.moveaxis(around, axis, 0).reshape(around.shape[axis], -1)
        is_there = np.array([np.bincount(each, minlength=len(is_closed)) > 0 for each in planes])
        is_closed &= ~(is_there.all(axis=0) if spans[axis] else is_there[0] | is_there[-1])
    if not is_closed.any():
        return 0.0
    cavity = _widened(is_closed[around], spans, pore + 1) & ~density.inside
    return float(cavity.sum() * density.cell_volume)


def _widened(mask: Mask, spans: Bool[np.ndarray, "3"], steps: float) -> Mask:
    if steps == 0:
        return mask
    margins = spans * (int(steps) + 1)
    padded = np.pad(mask, np.column_stack([margins, margins]), mode="wrap")
    within = tuple(slice(n, n + size) for n, size in zip(margins, mask.shape, strict=True))
    return ndimage.distance_transform_edt(~padded)[within] <= steps


def _density(
    core: Float[np.ndarray, "beads 3"], box: Box, spans: Bool[np.ndarray, "3"], blur: float
) -> Density:
    """In a periodic box of its own, which leaves room around the core where it does not span."""
    offsets = core - core.mean(axis=0)
    axes = box.matrix if spans.any() else np.linalg.eigh(offsets.T @ offsets).eigenvectors.T
    fractions = offsets @ np.linalg.inv(axes)
    margin = 2.6 * blur * np.linalg.norm(np.linalg.inv(axes), axis=0)
    low, high = fractions.min(axis=0) - margin, fractions.max(axis=0) + margin
    own = Box(axes * np.where(spans, 1, high - low)[:, None])
    counts = np.linalg.norm(own.matrix, axis=1) / (_SPACING * blur)
    coarser = max(counts.prod() / min(_POINTS_PER_BEAD * len(core) + 2**15, MAX_GRID_POINTS), 1)
    shape = tuple(fft.next_fast_len(int(n) + 1, True) for n in counts / np.cbrt(coarser))
    return Density.of(offsets - low @ axes, own, blur * max(np.cbrt(coarser) / 1.5, 1), shape)


def _probes(density: Density) -> tuple[Float[np.ndarray, "probes 3"], Int[np.ndarray, " probes"]]:
    """Points on the middle surface, drawn by volume, and how often each was drawn."""
    centres, diameters = density.ridges
    weights = diameters**3 / (diameters**3).sum()
    drawn = np.random.default_rng(0).choice(len(centres), _PROBES, p=weights)
    probes, counts = np.unique(drawn, return_counts=True)
    return centres[probes], counts


def _flatness(density: Density, thickness: float) -> float:
    """How much of the surface around a point faces one way: crowded worms are only wide."""
    cells = np.argwhere(np.abs(density.values - 0.5) < 0.25)
    cells = np.random.default_rng(0).permutation(cells)[:_MOST_SURFACE_CELLS]
    slopes, places = density.slopes(cells), density.places(cells)
    probes, counts = _probes(density)
    shares = []
    for centre in probes:
        apart = density.box.minimum_image(places - centre)
        near = slopes[np.einsum("ij,ij->i", apart, apart) < (1.2 * thickness) ** 2]
        shares.append(np.linalg.eigvalsh(near.T @ near)[-1] / ((near**2).sum() + 1e-30))
    return float(np.median(np.repeat(shares, counts)))


def _width(density: Density, thickness: float) -> float:
    """The volume within 1.5 thicknesses of a point on the middle surface, over a flat sheet's.

    Bending hardly changes it: a ball cuts the same area out of a sphere as out of a plane.
    """
    box, (probes, counts) = density.box, _probes(density)
    radius, steps = 1.5 * thickness, np.array(density.values.shape)
    extent = np.ceil(radius / box.heights * steps).astype(int)
    ball = np.mgrid[tuple(slice(-n, n + 1) for n in extent)].reshape(3, -1).T
    ball = ball[np.linalg.norm(density.places(ball), axis=1) < radius]
    # Along a side that the core does not span, there is no image to be met.
    is_open = [not density.inside.take([0, -1], axis).any() for axis in range(3)]
    volumes = []
    for centre in np.rint(box.fractional(probes) * steps).astype(int):
        cells = centre + ball
        cells = cells[~(((cells < 0) | (cells >= steps)) & is_open).any(axis=1)] % steps
        volumes.append(density.inside[tuple(cells.T)].sum() * density.cell_volume)
    return float(np.median(np.repeat(volumes, counts)) / (np.pi * radius**2 * thickness))


def _has_junction(body: Mask, thickness: float) -> bool:
    """Cut the body into slices at equal distances from one end, and see if any has three others.

    The thickness is in steps of the grid.
    """
    numbers = np.where(body, np.cumsum(body).reshape(body.shape) - 1, -1)
    pairs = np.hstack([[numbers[body], np.roll(numbers, 1, axis)[body]] for axis in range(3)])
    pairs, count = pairs[:, pairs[1] >= 0], int(body.sum())

    def graph(pairs: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))

    end, whole = 0, graph(pairs)
    for _ in range(2):
        distance = csgraph.dijkstra(whole, directed=False, indices=end, unweighted=True)
        end = int(distance.argmax())
    band = (distance // (1.3 * thickness))[pairs]
    slices = csgraph.connected_components(graph(pairs[:, band[0] == band[1]]), directed=False)[1]
    links = np.unique(np.sort(slices[pairs[:, band[0] != band[1]]], axis=0), axis=1)
    # A slice that leads nowhere is a bump, and no arm.
    is_ring = links.shape[1] > slices.max()  # which has two such where the cuts begin and end
    for _ in range(1 + is_ring):
        links = links[:, (np.bincount(links.ravel())[links] > 1).all(axis=0)]
    return bool(np.bincount(links.ravel()).max(initial=0) > 2)
