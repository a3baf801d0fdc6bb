"""The field and its pieces against slow float64 references, and the geometry of known bodies."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components

from polyjax import Box
from polyjax.morphology.domains.field import Bricks, blur_weights, blurred
from polyjax.morphology.domains.labelling import find_pieces
from polyjax.morphology.domains.shapes import measure_shapes
from polyjax.system import profiles
from polyjax.system.periodic import join


def dense_field(steps, shape):
    """Deposited on the whole grid, and blurred along each axis."""
    grid, below = np.zeros(shape), np.floor(steps).astype(int)
    for corner in product((0, 1), repeat=3):
        shares = np.abs(1 - np.array(corner) - (steps - below)).prod(axis=1)
        np.add.at(grid, tuple(((below + corner) % shape).T), shares)
    return ndimage.gaussian_filter(grid, (5 / 6) ** 0.5, mode="wrap", radius=2)


def clumps(seed, shape, count=14):
    random = np.random.default_rng(seed)
    centres = random.random((count, 1, 3)) * shape
    return (centres + random.normal(0, 1.3, (count, 120, 3))).reshape(-1, 3) % shape


@pytest.mark.parametrize("shape", [(32, 24, 28), (4, 8, 40)])
def test_the_sparse_field_is_the_dense_one_wherever_it_is_kept(shape):
    steps = clumps(0, shape, 5)
    bricks = Bricks.under(steps.T.copy(), np.zeros(1, int), np.array(shape)[:, None] // 4)
    is_kept = bricks.group == 0
    found = np.asarray(blurred(bricks, blur_weights(np.eye(3))))[is_kept]
    nodes = 4 * bricks.places[:, is_kept, None] + np.indices((4, 4, 4)).reshape(3, 1, -1)
    expected = dense_field(steps, shape)
    np.testing.assert_allclose(found, expected[*nodes], atol=2e-4)
    expected[*nodes] = 0
    assert expected.max() < 0.15 * found.max()


@pytest.mark.parametrize("seed", range(3))
def test_pieces_are_those_of_the_dense_grid(seed):
    steps, shape = clumps(seed, (24, 24, 24)), (24, 24, 24)
    pieces = find_pieces(steps + 48, 24 * np.eye(3), 1.0, 0.2, np.arange(1500))
    field = dense_field(steps, shape)
    at_beads = ndimage.map_coordinates(field, steps[:1500].T, order=1, mode="grid-wrap")
    inside = field > 0.2 * np.quantile(at_beads, 0.9)
    numbers = np.arange(field.size).reshape(shape)
    edges = np.hstack(
        [
            np.stack([numbers, np.roll(numbers, 1, axis)])[:, inside & np.roll(inside, 1, axis)]
            for axis in range(3)
        ]
    )
    graph = sparse.coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(field.size,) * 2)
    nearest = numbers[*(np.rint(steps).astype(int) % 24).T]
    expected, is_inside = connected_components(graph)[1][nearest], inside.ravel()[nearest]
    pairs = np.unique(np.column_stack([expected, pieces.of_bead])[is_inside], axis=0)
    assert len(pairs) == len({*pairs[:, 0]}) == len({*pairs[:, 1]}) > 3 and pairs.min() >= 0
    smallest = pairs[np.bincount(pieces.of_bead + 1)[pairs[:, 1] + 1].argmin(), 1]
    assert np.ptp(pieces.whole[pieces.of_bead == smallest], axis=0).max() < 12


def test_a_huge_empty_box_costs_no_bricks():
    steps = clumps(0, (10**6,) * 3).T.copy()
    assert (Bricks.under(steps, np.zeros(1, int), np.full((3, 1), 250_000)).group >= 0).sum() < 600


def radius(points, axes=slice(None)):
    return np.linalg.norm(points[:, axes], axis=1)


BODIES = {  # the test for a point, its curved directions, volume, area, Euler number, thickness
    "sphere": (lambda p: radius(p) < 10, 2, 4189, 1257, 1, 20),
    "vesicle": (lambda p: abs(radius(p) - 10) < 3, 0, 7766, 2739, 2, 6),
    "torus": (lambda p: np.hypot(radius(p, slice(2)) - 9, p[:, 2]) < 5, 1, 4441, 1777, 0, 10),
    "endless membrane": (lambda p: abs(p[:, 2]) < 4, 0, 8 * 32**2, 2 * 32**2, 0, 8),
}


@pytest.mark.parametrize("tilt", [0, 0.25])
@pytest.mark.parametrize("body", BODIES)
def test_known_bodies_have_their_measures(body, tilt):
    is_inside, curved, volume, area, euler, thickness = BODIES[body]
    cell = 32.0 * np.array([[1, 0, 0], [tilt, 1, 0], [0, tilt, 1]])
    lattice = (np.mgrid[:32, :32, :32].reshape(3, -1).T / 32 - 31 / 64) @ cell
    points = lattice[is_inside(lattice)]
    windings = np.diag([1.0, 1.0, 0.0])[None] * body.startswith("endless")
    depth = np.array([volume / area])
    shapes = measure_shapes(points, np.zeros(len(points), int), cell, windings, depth, 0.8, 0.0)
    growth = (shapes.unblurred(shapes.chord, np.array([curved])) / shapes.chord).item()
    found = (
        shapes.volume * growth ** (curved + 1),
        shapes.area * growth**curved,
        shapes.chord * growth,
    )
    assert np.ravel(found[:2]) == pytest.approx([volume, area], rel=0.07)
    assert found[2].item() == pytest.approx(thickness, abs=1)
    assert shapes.euler[2].tolist() == [euler]
    cavity = 4 / 3 * np.pi * 7**3 * (body == "vesicle")
    assert windings.any() or shapes.enclosed_volume(0) == pytest.approx(cavity, rel=0.1)


def test_a_periodic_graph_is_made_whole_and_its_ways_round_are_found():
    i, j = np.array([[0, 1, 2, 4, 5], [1, 2, 0, 5, 4]])
    joined = join(6, i, j, np.array([[1, 0, 0], [0, 0, 0], [-1, 0, 0], [0, 1, 0], [0, 0, 1]]))
    assert joined.piece.tolist() == [0, 0, 0, 1, 2, 2]
    assert (joined.shifts[1:3] - joined.shifts[0]).tolist() == [[1, 0, 0]] * 2
    assert np.linalg.matrix_rank(joined.windings).tolist() == [0, 0, 1]


def test_an_even_gas_has_flat_profiles_in_a_tilted_box():
    random, box = np.random.default_rng(0), Box(np.array([[20.0, 0, 0], [6, 18, 0], [0, 5, 22]]))
    points, centres = (random.random((count, 3)) @ box.matrix for count in (60_000, 9))
    for bins in (
        profiles.slices(points, box, np.array([1, 0, 2]), 1.0, 0.3, 0.5),
        profiles.shells(points, box, centres, 1.5, 30.0),
    ):
        (density,) = bins.densities(np.zeros(len(points), int), 1)
        assert len(density) > 3 and density * box.volume == pytest.approx(60_000, rel=0.25)
        assert density.mean() * box.volume == pytest.approx(60_000, rel=0.08)
