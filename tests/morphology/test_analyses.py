from dataclasses import replace

import numpy as np
import pytest
import scipy.spatial
from scipy.sparse.csgraph import connected_components

from polyjax import Frame, PolyjaxError
from polyjax.morphology.frames import FrameKey, FrameTable, find_trajectories, sequence_of
from polyjax.morphology.maps import periphery, procrustes
from polyjax.morphology.measures import RADII, MeasuredBeads, chain_shapes, classical_measures
from polyjax.morphology.molecules import Molecules
from tests import reference
from tests.systems import TILTED, chain_frame, walks

GRID = np.mgrid[:9, :9].reshape(2, -1).T * 0.5


def measures_of(frame):
    beads = MeasuredBeads.of(frame, Molecules.of(frame), ["A"], 1.0)
    return classical_measures(beads, counts := beads.count_pairs()), beads.pair_correlation(counts)


def test_procrustes_undoes_a_similarity_and_measures_what_is_left():
    targets = 3 * GRID @ [[0.6, 0.8], [0.8, -0.6]] + [5, -2]
    move, disparity = procrustes(GRID, targets)
    np.testing.assert_allclose(move.then(procrustes(targets, GRID)[0])(GRID), GRID, atol=1e-9)
    np.testing.assert_allclose(move(GRID), targets, atol=1e-9)
    noisy = np.random.default_rng(0).normal(targets)
    assert disparity < 1e-12
    assert procrustes(GRID, noisy)[1] == pytest.approx(scipy.spatial.procrustes(noisy, GRID)[2])


def test_the_periphery_follows_a_bay_and_ignores_a_hole():
    square = periphery(GRID, 1.0)
    assert square.area == pytest.approx(16) and square.on_it.sum() == 32
    assert periphery(GRID[np.abs(GRID - 2).max(axis=1) > 1.2], 1.0).area == pytest.approx(16)
    bay = GRID[(GRID < 1.2).any(axis=1)]
    assert 7 <= periphery(bay, 1.0).area < 8 and periphery(bay, 0.0).area == pytest.approx(11.5)


def test_a_sparse_map_gets_a_lower_alpha_and_a_line_gets_none():
    sparse = periphery(np.vstack([10 * GRID, [[0, 0]]]))
    assert sparse.area == pytest.approx(1600) and sparse.alpha < 0.3 and sparse.on_it.sum() == 33
    assert periphery(GRID[:9]) is None and periphery(GRID[:1]) is None


def test_shapes_of_a_rod_and_a_disc():
    rod = np.outer(np.arange(11), [1.0, 0, 0])
    turn = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = 2 * np.column_stack([np.cos(turn), np.sin(turn), 0 * turn])
    for points, expected in ((rod, [10**0.5, 10, 1, 2]), (ring, [2, np.nan, 0.25, -0.25])):
        found = chain_shapes(points, chain_frame(points, [50] * 3, len(points)).chains)
        np.testing.assert_allclose(list(found.values()), expected)


def test_clusters_contacts_and_blocks_across_the_box():
    rod = np.outer(np.arange(5), [0, 0, 0.97])
    offsets = [[0.3, 5, 28], [29.3, 5, 28], [15, 15, 15]]  # the first two touch through a face
    frame = chain_frame(np.vstack([rod + offset for offset in offsets]) % 30, [30] * 3, 5)
    frame = replace(frame, types=np.array(list("11121") * 3))
    measures, _ = measures_of(frame)
    # Within a rod: beads 0-2 and 2-4. Between the two: 4 side by side and 4 diagonal.
    expected = {
        "clusters": 2,
        "contacts_within": 2,
        "contacts_between": 8 / 3,
        "longest_A_block": 3,
        "A_blocks": 2,
    }
    assert {name: measures[name] for name in expected} == pytest.approx(expected)
    assert sequence_of(Molecules.of(frame)) == "AAABA"


def test_the_pair_correlation_matches_brute_force():
    cell = 2 * TILTED
    positions = walks(10, 20, cell, bond=1)
    distances = np.hstack(
        [
            np.linalg.norm(reference.neighbors_of(i, positions, cell, 11)[1], axis=1)
            for i in range(200)
        ]
    )
    edges = np.append(RADII - 0.25, 10.25)
    ideal = 200**2 / np.linalg.det(cell) * 4 / 3 * np.pi * np.diff(edges**3)
    found = measures_of(Frame.from_arrays(positions, cell))[1]
    np.testing.assert_allclose(found, np.histogram(distances, edges)[0] / ideal, rtol=1e-3)


def test_contacts_and_clusters_match_brute_force():
    cell = 3 * TILTED
    positions, chain = walks(30, 10, cell, bond=1), np.arange(300) // 10
    frame = replace(chain_frame(positions, cell, 10), types=np.resize([*"1112121122"], 300))
    sticky, contacts, links = frame.types == "1", [], np.eye(30)
    for i in range(300):
        others, apart = reference.neighbors_of(i, positions, cell, 2.0)
        links[chain[i], chain[others[np.linalg.norm(apart, axis=1) < 1.3]]] = 1
        is_bonded = (abs(others - i) == 1) & (chain[others] == chain[i])
        contacts += (chain[others] == chain[i])[sticky[i] & sticky[others] & ~is_bonded].tolist()
    found = measures_of(frame)[0]
    assert 1 < found["clusters"] == connected_components(links)[0] < 30
    assert found["contacts"] == pytest.approx(len(contacts) / 60)
    assert found["contacts_within"] == pytest.approx(sum(contacts) / 60)


ENTRIES = [
    FrameKey("a/run.gsd", 0, 9, "AAB"),
    FrameKey("a/run.gsd", 50, 9, "AAB"),
    FrameKey("b/run.gsd", 50, 9, "ABB"),
]


@pytest.mark.parametrize(
    ("text", "frames"),
    [
        ("file,step,Z0,Z1\na/run.gsd,0,1,2\nb/run.gsd,50,1,2\nc/run.gsd,0,7,7", [0, 2]),
        ("z1,Z0,Step\n2,1,0\n2,1,7", [0]),
        ("File,Z0,Z1\na/run.gsd,1,2", [1]),
        ("BAA,1,2\nBBB,1,2", [1]),
    ],
)
def test_rows_find_their_frames(tmp_path, text, frames):
    (tmp_path / "a.csv").write_text(text)
    matches = FrameTable.read(tmp_path / "a.csv", ["z0", "z1"], 0).match(ENTRIES)
    assert {frame: (row["z0"], row["z1"]) for frame, row in matches.items()} == dict.fromkeys(
        frames, (1, 2)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step,Z0,Z1\n50,1,2", "several files"),
        ("step,Z0\n0,1", "z0 and z1"),
        ("step,Z0,Z1\n0,1,", "line 2"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(PolyjaxError, match=message):
        FrameTable.read(tmp_path / "a.csv", ["z0", "z1"], 0).match(ENTRIES)


def test_a_landmark_that_fits_no_frame_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("file,name\nb/run.gsd,drop\nb/rum.gsd,vesicle")
    with pytest.raises(PolyjaxError, match="line 3 fits none"):
        FrameTable.read(tmp_path / "a.csv", ["name"], 0).match(ENTRIES)


def test_trajectories_are_told_from_collections():
    assert find_trajectories(ENTRIES) == [range(2)]
    indexed = [FrameKey("all.gsd", step, 9, "") for step in range(4)]
    assert find_trajectories(indexed) == [] and find_trajectories(indexed, True) == [range(4)]
    assert find_trajectories([FrameKey(f"{step}.dump", step, 9, "") for step in (0, 10, 20)]) == [
        range(3)
    ]
    replicas = [
        FrameKey(f"{run}/{step}.dump", step, 9, "") for run in "ab" for step in range(0, 50, 10)
    ]
    assert find_trajectories(replicas) == [range(5), range(5, 10)]


def test_a_system_too_dense_for_g_of_r_keeps_its_other_measures():
    measures, correlation = measures_of(
        chain_frame(walks(30, 10, np.eye(3), bond=1), [3.5] * 3, 10)
    )
    assert np.isnan(correlation).all() and measures["clusters"] == 1
