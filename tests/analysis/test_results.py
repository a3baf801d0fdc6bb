"""The calls in Python, their results, and that the commands give the same."""

from collections import Counter
from pathlib import Path

import MDAnalysis
import numpy as np
import pandas as pd
import pytest

import polyjax
from polyjax import PolyjaxError, analyze_crystal, analyze_morphology, read, samples
from polyjax.io.formats import lammps_dump
from tests.results import summary

DATA = Path(__file__).parents[1] / "data"
CRYSTAL_MODEL, MAP = DATA / "crystal_model_v1", DATA / "morphology_model_v1"


@pytest.fixture(scope="module")
def result():
    return analyze_crystal(samples.PVA_TRAJECTORY, model=CRYSTAL_MODEL, frames=slice(2, None, 5))


@pytest.fixture
def parsed(monkeypatch):
    """How often each step is parsed."""
    counts, parse = Counter(), lammps_dump._parse_frame

    def counted(*arguments):
        frame = parse(*arguments)
        counts[frame.step, frame.positions[0, 0]] += 1
        return frame

    monkeypatch.setattr(lammps_dump, "_parse_frame", counted)
    return counts


def same_files(one, other):
    names = {path.name for path in Path(one).iterdir()}
    assert names == {path.name for path in Path(other).iterdir()}
    for name in names - {"model", "summary.json"}:
        assert Path(one, name).read_bytes() == Path(other, name).read_bytes(), name


def test_a_call_writes_nothing_and_saves_what_the_command_writes(command, result, parsed):
    assert len(repr(result)) < 250 and not list(Path().iterdir())
    assert not command(
        "experiment=crystal_ae", f"model={CRYSTAL_MODEL}", "data.frames=2::5", "output=a"
    )
    assert list(parsed.values()) == [1] * 5
    result.save("b")
    same_files("a", "b")
    assert summary("a")["final_fraction"] == result.summary["final_fraction"]


def test_a_saved_result_opens_as_it_was(result, tmp_path):
    result.save(tmp_path / "a")
    loaded = polyjax.load_result(tmp_path / "a")
    assert loaded.tables.keys() == result.tables.keys() and loaded.report == result.report
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table)
    for one, other in zip(loaded.labels[::-2], result.labels[::-2], strict=True):
        pd.testing.assert_frame_equal(one, other, check_dtype=False, atol=1e-3)
    assert loaded.figures.keys() == result.figures.keys() and len(result.figures) > 10
    assert loaded.model.link_distance == result.summary["settings"]["link_distance"]
    assert "srcdoc=" in loaded._repr_html_() and "<h1>" not in loaded._repr_html_()
    loaded.save(tmp_path / "b")
    same_files(tmp_path / "a", tmp_path / "b")


def test_saving_replaces_nothing_unasked(result, sample, tmp_path):
    result.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    other = analyze_crystal([sample[-1]], model=result.model)
    with pytest.raises(PolyjaxError, match="overwrite"):
        other.save(tmp_path)
    loaded = polyjax.load_result(tmp_path)
    labels = iter(loaded.labels)
    next(labels)
    other.save(tmp_path, overwrite=True)
    for part in (lambda: loaded.tables, lambda: loaded.report, lambda: loaded.labels[0]):
        with pytest.raises(PolyjaxError, match="was replaced"):
            part()
    with pytest.raises(PolyjaxError, match="was replaced"):
        next(labels)
    assert summary(tmp_path)["frames"] == 1 and (tmp_path / "notes.txt").read_text() == "mine"


def test_frames_that_are_not_held_are_labelled_again_alike(result, sample, monkeypatch):
    monkeypatch.setattr("polyjax.store.recorder._MOST_HELD_BEADS", 7000)
    lean = analyze_crystal(sample[2::5], model=result.model)
    for index in (0, 3, -1):
        pd.testing.assert_frame_equal(lean.labels[index], result.labels[index])
    assert [each["domain"].max() for each in lean.labels] == [
        each["domain"].max() for each in result.labels
    ]


def test_a_universe_gives_the_numbers_of_its_file(result, sample):
    frame = sample[-1]
    universe = MDAnalysis.Universe.empty(len(frame), trajectory=True)
    universe.atoms.positions, universe.dimensions = (
        frame.positions,
        [*frame.box.heights, 90, 90, 90],
    )
    universe.add_TopologyAttr("bonds", frame.chains.bonds)
    found = analyze_crystal(universe, model=CRYSTAL_MODEL).summary["final_fraction"]
    assert found == pytest.approx(result.summary["final_fraction"], abs=0.002)


def test_only_training_frames_are_read_twice(parsed):
    analyze_crystal(samples.PVA_TRAJECTORY)
    assert Counter(parsed.values()) == {1: 18, 2: 5}


def test_a_crystal_between_the_training_frames_is_trained_on(sample):
    result = analyze_crystal([sample[0], sample[-1], *[sample[0]] * 18])
    assert np.flatnonzero(result.tables["crystallinity"]["ae"] > 0.2).tolist() == [1]


def test_a_map_from_python_is_that_of_the_command(command, parsed):
    runs = read(samples.COPOLYMER_RUNS)
    parsed.clear()  # where files overlap in their steps, a few frames were compared
    result = analyze_morphology(runs, frames="::7", training_sites=500)
    assert sorted(parsed.values()) == [1] * 5 + [2] * 3  # five are held, to choose the cores
    result.save("a")
    assert not command(
        "experiment=morphology",
        "data=copolymer_sample",
        "data.frames=::7",
        "training_sites=500",
        "output=b",
    )
    same_files("a", "b")
    assert np.isfinite(result.tables["morphology"]["Z0"]).all() and len(result.labels[0]) == 400


def test_frames_are_placed_on_a_stored_map_in_one_pass(parsed):
    result = analyze_morphology(samples.COPOLYMER_RUNS[0], model=MAP, measures=False)
    assert set(parsed.values()) == {1} and "pair_correlation" not in result.tables


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"Rmax": 3}, "Did you mean R_max"),
        ({"R_max": "big"}, "Give a number"),
        ({"chord": 1.5}, "whole number"),
        ({"method": "best"}, "robust, paper"),
        ({"method": {"members": 0}}, "method.members is 0"),
        ({"output": "here"}, "of the command alone"),
        ({"model": MAP}, "holds a morphology model"),
        ({"model": 3}, "model is a int"),
        ({"topology": "system.data"}, "have been read already"),
        ({"seed": -1}, "seed is -1"),
    ],
)
def test_bad_arguments_are_named(sample, settings, message):
    with pytest.raises(PolyjaxError, match=message):
        analyze_crystal(sample, **settings)


def test_what_is_no_trajectory_or_no_result_is_refused(tmp_path):
    with pytest.raises(PolyjaxError, match="is no trajectory"):
        analyze_crystal(np.zeros((5, 3)))
    with pytest.raises(PolyjaxError, match="no finished result"):
        polyjax.load_result(tmp_path)
