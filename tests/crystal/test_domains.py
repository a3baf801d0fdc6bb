"""Domains, segments and their tracking, on crystals whose answers are known."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from polyjax import neighbor_list
from polyjax.crystal import Tracker, find_domains
from polyjax.crystal.domains.linking import LIKE_DIRECTION
from polyjax.crystal.domains.stems import Segment, find_segments
from polyjax.descriptors.correlation import pair_correlation
from polyjax.descriptors.strands import Strands
from polyjax.system.chains import Chains
from polyjax.system.frame import Frame
from tests.systems import TILTED, chain_frame, rods, walks


def test_touching_bundles_part_by_direction_and_join_across_the_box():
    bundle = np.mgrid[:4, :4, :12].reshape(3, -1).T * [0.9, 0.9, 0.5]
    crossed = bundle[: 12 * 12, [0, 2, 1]] + [3.6, 0, 0]
    cell = np.array([[12.0, 0, 0], [2, 12, 0], [-3, 1, 12]])
    positions = (np.vstack([bundle, crossed]) - 1.5) @ np.linalg.inv(cell) % 1 @ cell
    domains = find_domains(chain_frame(positions, cell, 12), 1, link_distance=1.3)
    assert domains.of_bead.tolist() == [1] * 192 + [2] * 144
    np.testing.assert_allclose(domains.directors, [[0, 0, 1], [0, 1, 0]], atol=1e-5)
    np.testing.assert_allclose(domains.nematic_order, 1, atol=1e-5)
    assert domains.table()["stems"].tolist() == [16, 12]
    assert domains.table()["mean_stem"].tolist() == [12, 12]


def test_a_folded_chain_has_loops_and_tails():
    up = np.outer(np.arange(10), [0, 0, 0.5])
    fold = np.array([[0, 0.3, 0.4], [0.4, 0.55, 0.55], [0.85, 0.3, 0.4]])
    parts = []
    for number in range(4):
        sign = (-1) ** number
        parts += [np.add(up[::sign], [0.9 * number, 0, 0])]
        parts += [parts[-1][-1] + fold * [1, 1, sign]]
    labels = np.tile([1] * 10 + [0] * 3, 4)
    domains = find_domains(chain_frame(np.vstack(parts), [20, 20, 20], 52), labels, 1.3, chord=1)
    assert {name: count[0] for name, count in domains.chain_table().items()} == {
        "stems": 4,
        "loops": 3,
        "ties": 0,
        "tails": 1,
    }


def test_components_equal_those_of_a_pair_list():
    frame = chain_frame(walks(60, 30, TILTED, stiffness=4), TILTED, 30)
    labels = np.random.default_rng(0).random(len(frame)) < 0.8
    directions = np.diff(frame.positions.reshape(60, 30, 3), axis=1) / 0.5
    directions = np.concatenate([directions, directions[:, -1:]], axis=1).reshape(-1, 3)
    i, j, _ = neighbor_list(frame, 1.1)
    linked = labels[i] & labels[j] & ((directions[i] * directions[j]).sum(1) ** 2 > LIKE_DIRECTION)
    graph = coo_array((np.ones(linked.sum()), (i[linked], j[linked])), shape=(1800, 1800))
    expected = connected_components(graph)[1][labels]
    found = find_domains(frame, labels, 1.1, chord=1, smallest=1).of_bead[labels]
    assert len(set(zip(found, expected, strict=True))) == len(set(expected)) == len(set(found)) > 50


def test_the_link_distance_closes_the_first_shell():
    assert (
        1.0 < pair_correlation(rods(), 0.5).link_distance < 1.27
    )  # the chains stand 0.9 and 1.27 apart
    assert find_domains(rods(), 1).sizes.tolist() == [3000]


HEADINGS = {".": 0, "a": 1, "A": -1, "b": 2}
FIND_SEGMENTS = jax.jit(find_segments)


def segments_of(patterns, closed, shortest=3):
    lengths = np.array([len(pattern) for pattern in patterns])
    chains = Chains(np.arange(lengths.sum()), lengths, np.array(closed))
    strands = Strands.from_chains(chains, pad=True)
    headings = np.zeros(len(strands.rows), np.int32)
    headings[: lengths.sum()] = [HEADINGS[each] for each in "".join(patterns)]
    found = jax.device_get(FIND_SEGMENTS(strands, headings, shortest))
    kinds, counts = found.segments
    return kinds[: lengths.sum()], counts[: len(lengths)], found.spans.stops - found.spans.starts


CASES = [
    ("..aaa...AAA...bbb", False, "44111222111333111", [0, 3, 1, 1, 1]),
    ("aaa....aaa.", False, "11133331114", [0, 2, 0, 1, 1]),
    ("aa.aa...b..", False, "11111444444", [0, 1, 0, 0, 1]),
    ("aaabaaa", False, "1111111", [0, 1, 0, 0, 0]),
    ("..a...", False, "000000", [1, 0, 0, 0, 0]),
    ("aaaaaa", True, "111111", [0, 1, 0, 0, 0]),
    ("a...AAA...aa", True, "122211122211", [0, 2, 2, 0, 0]),
    ("..bbb..", True, "2211122", [0, 1, 1, 0, 0]),
    (".aaa...bbb..", True, "311133311133", [0, 2, 0, 2, 0]),
]


@given(st.lists(st.sampled_from(CASES), min_size=1, max_size=6))
def test_segments_of_chains_and_rings(cases):
    patterns, closed, kinds, counts = zip(*cases, strict=True)
    found_kinds, found_counts, beads = segments_of(patterns, closed)
    assert "".join(map(str, found_kinds)) == "".join(kinds)
    assert found_counts.tolist() == list(counts)
    assert beads.sum() == "".join(kinds).count("1")


def test_the_most_stems_that_a_frame_can_hold_all_find_room():
    """2048 strands of 4 fill the smallest size, and the ends of each are spans of their own."""
    assert (segments_of(["aaaa"] * 2048, [False] * 2048, 4)[2] > 0).sum() == 2048
    kinds, counts, _ = segments_of(["abAb"] * 2047 + ["aaaa"], [False] * 2048, 4)
    assert counts[:, Segment.STEM].nonzero()[0].tolist() == [2047] and kinds.sum() == 4


def test_directors_and_stems_match_plain_sums_also_round_rings():
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    ring = np.column_stack([12 * np.cos(angles), 3 * np.sin(angles), 0.3 * np.sin(2 * angles)])
    whole = np.vstack([np.roll(ring, 30 + n, axis=0) + np.array([0, 0, 0.9 * n]) for n in range(3)])
    rows = np.arange(360).reshape(3, 120)
    bonds = np.column_stack([rows.ravel(), np.roll(rows, -1, axis=1).ravel()])
    cell = np.array([[30.0, 0, 0], [4, 20, 0], [-3, 2, 15]])
    frame = Frame.from_arrays(whole @ np.linalg.inv(cell) % 1 @ cell, cell, bonds)
    domains = find_domains(frame, np.abs(whole[:, 0]) < 8, 1.3, chord=1)
    stems, steps = domains.stems, np.diff(whole[bonds], axis=1)[:, 0]
    assert len(stems.beads) == 6 and (stems.first_rows % 120 + stems.beads > 120).sum() == 3
    for first, beads, vector, centre in zip(
        stems.first_rows, stems.beads, stems.vectors, stems.centres, strict=True
    ):
        own = whole[np.roll(rows[first // 120], -first)[:beads]]
        np.testing.assert_allclose(vector, own[-1] - own[0], atol=1e-4)
        offset = frame.box.minimum_image((centre + whole[0] - own.mean(axis=0))[None])
        np.testing.assert_allclose(offset, 0, atol=1e-4)
    for number, director in enumerate(domains.directors, 1):
        units = (own := steps[domains.of_bead == number]) / np.linalg.norm(own, axis=1)[:, None]
        values, vectors = np.linalg.eigh(units.T @ units / len(units))
        assert abs(director @ vectors[:, -1]) == pytest.approx(1, abs=1e-6)
        assert domains.nematic_order[number - 1] == pytest.approx(1.5 * values[-1] - 0.5, abs=1e-5)


def test_names_follow_the_beads():
    tracker = Tracker()

    def follow(pattern):
        names, events = tracker.follow(np.array(list(pattern), int))
        return names, [tuple(event) for event in events]

    assert follow("1110220000") == ([1, 2], [])
    assert follow("2201111033") == ([2, 1, 3], [("birth", 3, None, 2)])
    assert follow("1111111000") == ([2], [("merger", 1, 2, 2), ("death", 3, None, 2)])
    assert follow("1111022000") == ([2, 4], [("split", 4, 2, 2)])
    assert follow("0000000000") == ([], [("death", 2, None, 4), ("death", 4, None, 2)])
