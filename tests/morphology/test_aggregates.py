from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.aggregate_accuracy import judge
from benchmarks.known_melts import PHASES, melt
from polyjax import Box, Frame, PolyjaxError, analyze_morphology, read
from polyjax.md import copolymer_solution
from polyjax.morphology import find_aggregates
from polyjax.morphology.sites import SiteRule
from polyjax.morphology.sizes import SizeDistribution
from tests.analysis.test_results import MAP
from tests.morphology.built import diblock_melt, filled, length, microphases, shapes


def kinds_of(frame, **options):
    return SizeDistribution.of(find_aggregates(frame, **options))


@pytest.mark.parametrize("name", shapes(12))
@pytest.mark.parametrize(("size", "tail", "tilt"), [(10, 6, 0.3), (14, 8, 0.0)])
def test_each_built_shape_has_its_kind(name, size, tail, tilt):
    kind, distance = shapes(size)[name]
    assert kinds_of(filled(distance, size, tail, tilt=tilt)).dominant == kind


@pytest.mark.parametrize(
    ("name", "genus", "spans", "enclosed"),
    [
        ("ring", 1, "", 0),
        ("endless rod", 0, "z", 0),
        ("membrane", 0, "xy", 0),
        ("vesicle", 0, "", 11.5),
    ],
)
def test_thickness_genus_cavity_and_span_are_those_built(name, genus, spans, enclosed):
    row = pd.DataFrame(find_aggregates(filled(shapes(14)[name][1], 14, tail=5)).table()).iloc[0]
    assert (row["genus"], row["spans"]) == (genus, spans)
    assert row["thickness"] == pytest.approx(5, abs=0.7)
    assert np.cbrt(row["enclosed_volume"] * 3 / 4 / np.pi) == pytest.approx(enclosed, abs=0.7)
    assert np.isnan(row["Rg"]) if spans else row["Rg"] == pytest.approx(14.3, abs=0.7)


def test_the_kind_follows_the_bonds_into_other_units_and_an_open_box():
    frame = filled(shapes(14)["vesicle"][1], 14)
    whole = 4.7 * frame.box.minimum_image(frame.positions)
    assert kinds_of(replace(frame, positions=whole, box=Box.around(whole))).dominant == "vesicle"


@pytest.mark.parametrize("shift", [0, -500])
def test_a_drop_in_an_open_box_has_its_profile_about_its_own_centre(shift, no_figures):
    frame = filled(shapes(10)["drop"][1], 10)
    whole = frame.box.minimum_image(frame.positions) + shift
    result = analyze_morphology(
        replace(frame, positions=whole, box=Box.around(whole)), measures=False
    )
    density = result.tables["profiles"].groupby("position")["density"].sum()
    assert density.loc[3:8].mean() > 0.7 > 0.05 > density.loc[12:].mean()


def test_a_vast_box_costs_nothing_up_to_its_limit():
    frame = filled(shapes(10)["micelle"][1], 10)
    whole = frame.box.minimum_image(frame.positions)
    vast, endless = (
        replace(frame, positions=whole, box=Box.from_array([n] * 3)) for n in (1e6, 1e9)
    )
    assert kinds_of(vast).dominant == "micelle"
    with pytest.raises(PolyjaxError, match="which is the limit"):
        find_aggregates(endless)


def test_a_bilayer_of_two_tailed_lipids_in_water_is_one_sheet():
    random = np.random.default_rng(0)
    lipid = np.array([[0.5, 0, 4.5], *([x, 0, z] for x in (0, 1) for z in (3.5, 2.5, 1.5, 0.5))])
    sites = np.mgrid[:12:2, :12, :1].reshape(3, -1).T[:, None] * 1.05
    beads = np.concatenate([sites + lipid, sites + lipid * [1, 1, -1]]).reshape(-1, 3)
    own = np.array([[0, 1], [1, 2], [2, 3], [3, 4], [0, 5], [5, 6], [6, 7], [7, 8]])
    bonds = (own + 9 * np.arange(144)[:, None, None]).reshape(-1, 2)
    water = random.random((900, 3)) * [12.6, 12.6, 9] + [0, 0, 5.5]
    positions = np.vstack([beads + random.normal(0, 0.08, beads.shape), water])
    types = np.array((["H"] + ["T"] * 8) * 144 + ["W"] * 900)
    frame = replace(Frame.from_arrays(positions, [12.6, 12.6, 20], bonds), types=types)
    assert kinds_of(frame).sizes == {"sheet": [144]}


@pytest.mark.parametrize(
    ("sequence", "density", "words"),
    [("A" * 20, 0.002, "no aggregate"), ("A" * 20, 0.85, "one dense melt of 200 chains")],
)
def test_a_gas_and_a_melt_are_called_so(sequence, density, words):
    frame = copolymer_solution(sequence, 200, density)
    assert words in analyze_morphology(frame, measures=False).summary["answer"]


@pytest.mark.parametrize("types", ["A" + "B" * 18 + "A", "B" + "A" * 18 + "B", "ABCDEFGHIJ" * 2])
def test_a_melt_is_one_whatever_its_ends_and_beads_are_called(types):
    frame = copolymer_solution("A" * 20, 200, 0.85)
    assert kinds_of(replace(frame, types=np.array(list(types) * 200))).sizes == {"melt": [200]}


@pytest.mark.parametrize(
    ("name", "kind", "count"),
    [
        ("lamellae", "sheet", 2),
        ("cylinders", "worm", 4),
        ("spheres", "micelle", 16),
        ("double gyroid", "network", 2),
    ],
)
def test_a_diblock_melt_is_named_after_its_smaller_phase_whatever_the_types(name, kind, count):
    level, first, second = microphases()[name]
    built = diblock_melt(level, first, second)
    for fewer, more in [(["2"], ["1"]), (["ring", "stem"], ["EO", "CH2"])]:
        chain = np.append(np.resize(fewer, first), np.resize(more, second))
        frame = replace(built, types=np.resize(chain, len(built)))
        census = kinds_of(frame)
        assert (census.dominant, len(census.numbers)) == (kind, count)
    if first < second:
        matrix = {"spheres": "melt", "cylinders": "melt network", "double gyroid": "network sheet"}
        assert kinds_of(frame, sticky_types=more).dominant in matrix[name].split()


@pytest.mark.parametrize("name", PHASES)
def test_each_generated_phase_is_named_with_its_spacing(name):
    known = melt(20_000, name)
    found = find_aggregates(known.frame)
    assert (found.phase, found.kinds[: len(found.shapes)]) == (name, known.kinds)
    assert found.spacing == pytest.approx(known.spacing, rel=0.02)


def test_generated_systems_that_the_model_has_not_seen_are_mostly_right():
    assert sum(judge(seed).is_right for seed in range(20_000, 20_020)) >= 19


def test_a_film_with_a_narrow_gap_is_a_sheet_and_no_melt():
    points = np.mgrid[:12, :12, :30].reshape(3, -1).T + np.random.default_rng(0).normal(
        0, 0.1, (4320, 3)
    )
    found = find_aggregates(
        Frame.from_arrays(points, [12, 12, 36], bonds=np.arange(4320).reshape(-1, 2))
    )
    assert (found.sizes_by_kind(), found.phase) == ({"sheet": [2160]}, "")


def test_a_shape_between_two_kinds_is_in_doubt_and_the_answer_says_so(no_figures):
    frames = [filled(lambda p, r=radius: length(p) - r, 10) for radius in np.arange(4.5, 8, 0.25)]
    shapes = [find_aggregates(each).shapes[0] for each in frames]
    assert (shapes[0].kind, shapes[-1].kind) == ("micelle", "drop")
    assert min(shapes[0].confidence, shapes[-1].confidence) > 0.9
    between = frames[np.argmin([each.confidence for each in shapes])]
    assert "In doubt: one" in analyze_morphology(between, measures=False).summary["answer"]


def test_a_swollen_corona_is_not_sticky_though_it_is_the_smaller_phase():
    built = diblock_melt(microphases()["lamellae"][0], 10, 10)
    place = np.arange(len(built)) % 20
    frame = replace(built, types=np.where(place < 10, "core", "corona")).select(place < 15)
    assert set(frame.types[find_aggregates(frame).sticky]) == {"core"}


@pytest.mark.parametrize("name", ["ps_melt_cg.gro", "melt_z1.dump", "ipp_melt.data.gz"])
def test_public_melts_are_melts(shared, name):
    assert kinds_of(read(shared / "public" / name)[0]).dominant == "melt"


def two_balls(gap, step):
    """Of 4 in radius, at this distance between their centres."""
    one = filled(lambda p: length(p) - 4, 10)
    offsets = one.box.minimum_image(one.positions)
    positions = np.vstack([offsets, offsets * [-1, 1, 1] + [gap, 0, 0]])
    frame = Frame.from_arrays(positions, one.box, molecules=np.arange(len(positions)) // 10 + 1)
    return replace(frame, step=step, types=np.tile(one.types, 2))


def test_touching_coronas_link_nothing_and_fusion_and_fission_are_followed():
    frames = [two_balls(gap, 100 * n) for n, gap in enumerate([10, 6, 10])]
    result, chains = analyze_morphology(frames, model=MAP), len(frames[0]) // 10
    table, events = result.tables["morphology"], result.tables["aggregate_events"]
    assert table["aggregates"].tolist() == [2, 1, 2] and table["clusters"].iloc[0] == 1
    assert events[["step", "kind"]].values.tolist() == [[100, "fusion"], [200, "fission"]]
    assert list(result.tables["aggregates"])[:4] == ["file", "step", "kind", "chains"]
    assert result.tables["aggregates"].groupby("step")["chains"].sum().tolist() == [chains] * 3
    assert result.summary["answer"].startswith("At step 200, the run holds two micelles of ")
    assert "type B are taken as the sticky ones" in result.summary["notes"][0]
    named = analyze_morphology(frames[0], model=MAP, sticky_type=[1, 2])
    assert named.tables["morphology"]["aggregates"].tolist() == [1]


def test_chains_of_any_lengths_make_sites():
    molecules = np.repeat([1, 2, 3, 4], [3, 14, 15, 27])
    positions = np.column_stack([range(59), 2 * molecules, 0 * molecules])
    frame = Frame.from_arrays(positions, [99, 9, 9], molecules=molecules)
    sites = SiteRule().sites(frame)
    assert sites.molecules.tolist() == [1, 2, 3, 3, 4, 4, 4]
    assert sites.positions[:, 0].tolist() == [1, 9.5, 20, 27.5, 36, 45, 54]


def test_the_sample_has_reached_its_morphologies(runs):
    found = {
        runs.files[i].name.split("_sequence")[0]: kinds_of(runs[i]).dominant
        for i in range(6, 56, 7)
    }
    expected = {"vesicle": "vesicle", "membrane": "sheet", "liquid": "drop", "string": "worm"}
    assert found.items() >= (expected | {"spherical_micelle": "micelle"}).items()
    assert found["structured_liquid"] == "drop"
    assert found["wormlike_micelle"] == found["disordered_micelle"] == "worm"


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("spherical_micelle", [47, 38, 28, 24, 24, 15, 9, 9, 6]),
        ("disordered_micelle", [88, 42, 28, 18, 16, 10]),
    ],
)
def test_lammps_runs_have_their_aggregation_numbers(shared, name, sizes):
    frames = read(shared / "generated" / "copolymer" / f"{name}.gsd")
    assert find_aggregates(frames[-1]).chains.tolist() == sizes
    assert find_aggregates(frames[0]).shapes == []


MISSED = pytest.mark.xfail(strict=True, reason="its A beads alone form thin, curled ribbons")


@pytest.mark.parametrize(
    "name", [pytest.param("liquid", marks=MISSED), "membrane", "string", "structured_liquid"]
)
def test_a_young_gel_of_thick_strands_is_no_sheet(shared, name):
    frame = read(shared / "generated" / "copolymer" / f"{name}.gsd")[-1]
    assert kinds_of(frame).dominant in ("network", "worm")


def test_published_snapshots_have_the_kinds_that_their_pictures_show(shared):
    """Model-labelled from pictures. Their nearness to an archetype is no truth about them."""
    kinds = {
        0: "micelle",
        1: "micelle",
        3: "worm",
        48: "drop",
        70: "sheet",
        74: "sheet",
        79: "vesicle",
    }
    frames = read(shared / "published" / "copolymer_sites.gsd")
    assert {index: kinds_of(frames[index], site_reach=7.5).dominant for index in kinds} == kinds


def test_molecules_that_cannot_be_traced_are_not_taken_for_bare_sites():
    positions = np.random.default_rng(0).random((200, 3)) * 8
    with pytest.raises(PolyjaxError, match="do not trace chains"):
        find_aggregates(Frame.from_arrays(positions, [8] * 3, molecules=np.arange(200) // 10 + 1))


def three_bead_lipids(middles, normals, side):
    beads = np.stack([middles + depth * normals for depth in (2.4, 1.45, 0.5)], axis=1)
    beads += np.random.default_rng(0).normal(0, 0.05, beads.shape)
    frame = Frame.from_arrays(
        beads.reshape(-1, 3), side, molecules=np.arange(len(beads)).repeat(3) + 1
    )
    return replace(frame, types=np.resize(["head", "tail", "tail"], len(frame)))


def test_a_vesicle_of_lipids_may_have_a_cavity_narrower_than_its_wall():
    turns = [np.arange(count) + 0.5 for count in (440, 130)]
    heights = np.hstack([1 - 2 * each / len(each) for each in turns])
    around = np.sqrt(1 - heights**2) * np.exp(2.39996j * np.hstack(turns))
    radial = np.column_stack([around.real, around.imag, heights])
    signs = np.repeat([1, -1], [440, 130])[:, None]
    (shape,) = find_aggregates(three_bead_lipids(5.3 * radial, signs * radial, [30] * 3)).shapes
    assert shape.kind == "vesicle" and 3.9 < shape.thickness < 5.8  # without and with the heads


def test_a_small_patch_of_bilayer_is_no_drop():
    grid = 1.05 * np.mgrid[-4:5, -4:5, :1].reshape(3, -1).T
    grid = np.tile(grid[length(grid) < 4.3], (2, 1))
    normals = np.repeat([[0, 0, 1], [0, 0, -1]], len(grid) // 2, axis=0)
    assert kinds_of(three_bead_lipids(grid, normals, [30] * 3)).dominant in ("micelle", "sheet")
