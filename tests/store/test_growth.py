"""Going on with a pass through frames: after a power cut, and when the input has grown."""

import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from polyjax import Frame, PolyjaxError, load_model, read
from polyjax.analysis.crystal import prepare
from polyjax.analysis.morphology import _earlier_maps
from polyjax.config import CrystalDataSettings, CrystalSettings
from polyjax.crystal.polymer import PolymerFrames
from polyjax.crystal.sampling import shows_more
from polyjax.io.annotated import AnnotatedFrame, open_annotated, read_columns
from polyjax.store import models
from polyjax.store.command import Command, frame_checksum
from polyjax.store.journal import RECORD_VERSION, write_frames
from polyjax.store.recorder import Recorder
from polyjax.store.workspace import has_outgrown, run_in
from tests.results import rows, summary

MODEL = Path(__file__).parents[1] / "data" / "crystal_model_v1"
TABLES = "crystallinity.csv", "domains.csv", "events.csv", "chains.csv"


@pytest.fixture(params=["lammpstrj", "gsd"])
def suffix(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("thermo.csv").write_text("step,T\n0,1\n")
    return request.param


def write(name, steps, moved=None):
    with open_annotated(Path(name)) as writer:
        for step in steps:
            positions = np.random.default_rng([step, step == moved]).random((5, 3))
            writer.append(replace(Frame.from_arrays(positions, [2, 2, 2]), step=step), {})


def run(suffix, stop_at=None, **settings):
    """Labels each frame with its step. Returns the steps that needed it."""
    trajectory, labels, done = read(f"run*.{suffix}"), f"labels.{suffix}", []

    def analyse(indices, _before):
        for frame in trajectory[list(indices)]:
            if frame.step == stop_at:
                raise KeyboardInterrupt
            done.append(frame.step)
            columns, table = {"step": np.full(5, frame.step)}, {"step": [frame.step]}
            yield AnnotatedFrame(frame, columns, {"of": len(trajectory)}, {"steps.csv": table})

    def work(workspace):
        if not (model := workspace.results / "model").exists():
            models.save(model, models.Stored("test", {}, {"frames": np.array(len(trajectory))}))
        records, _ = write_frames(
            analyse,
            len(trajectory),
            workspace.results / labels,
            workspace.journal,
            "",
            lambda record, _: record | {"of": len(trajectory)},
        )
        assert records == [{"of": len(trajectory)}] * len(trajectory)
        return workspace.summarise({"answer": ""})

    given = CrystalSettings(data=CrystalDataSettings(thermo="thermo.csv"), **settings)
    inputs, names = [*dict.fromkeys(trajectory.files), "thermo.csv"], ["model", labels, "steps.csv"]
    run_in(Path("out"), "test", given, inputs, names, work, trajectory)
    steps = [frame.step for frame in trajectory]
    assert [int(row["step"]) for row in rows("out/steps.csv")] == steps
    assert [
        each["step"][0] for each in read_columns(Path("out", labels), range(len(steps)))
    ] == steps
    assert sorted(path.name for path in Path("out").iterdir()) == sorted(
        [*names, "summary.json", "frames.jsonl"]
    )
    return done


def interrupt(suffix, stop_at):
    with pytest.raises(KeyboardInterrupt):
        run(suffix, stop_at)


def test_only_new_frames_are_analysed_and_the_model_stays(suffix):
    write(f"run1.{suffix}", range(3))
    interrupt(suffix, 2)
    write(f"run1.{suffix}", range(4))
    assert run(suffix) == [2, 3] and run(suffix) == []
    write(f"run1.{suffix}", range(5))
    write(f"run2.{suffix}", [10, 11])
    Path("thermo.csv").write_text("step,T\n0,1\n11,2\n")
    interrupt(suffix, 10)
    assert len(rows("out/steps.csv")) == 4
    write(f"run2.{suffix}", [10, 11, 12])
    assert run(suffix) == [10, 11, 12]
    write(f"run1.{suffix}", range(6))
    assert run(suffix) == [5, 10, 11, 12]
    assert models.load("out/model").arrays["frames"] == 3


@pytest.mark.parametrize("stop_at", [None, 0, 2])
@pytest.mark.parametrize("change", ["first frame", "last frame", "fewer", "thermo", "setting"])
def test_a_change_that_is_no_growth_is_refused(suffix, stop_at, change):
    write(f"run.{suffix}", range(4))
    run(suffix) if stop_at is None else interrupt(suffix, stop_at)
    moved = {"first frame": 0, "last frame": 3}.get(change)
    write(f"run.{suffix}", range(3 if change == "fewer" else 6), moved)
    if change == "thermo":
        Path("thermo.csv").write_text("step,T\n0,2\n5,2\n")
    with pytest.raises(PolyjaxError, match="from other input"):
        run(suffix, seed=int(change == "setting"))


def test_a_new_file_may_take_the_place_of_earlier_frames(suffix):
    def command(frames):
        settings = CrystalSettings(data=CrystalDataSettings(path=f"run*.{suffix}"))
        return Command("test", settings, sorted(Path().glob("run*")), frames)

    write(f"run1.{suffix}", range(3))
    first = read(f"run1.{suffix}")
    earlier, done = command(first).record, [frame_checksum(frame) for frame in first]
    write(f"run2.{suffix}", [2, 3], moved=2)
    restart = read(f"run2.{suffix}")
    joined = replace(first, entries=[*first.entries[:2], *restart.entries])
    assert command(joined).extends(earlier, done) == 2
    write(f"run1.{suffix}", range(3), moved=2)
    assert command(joined).extends(earlier, done) is None


def test_growth_replaces_no_edited_result(suffix):
    write(f"run.{suffix}", range(2))
    run(suffix)
    Path("out/steps.csv").write_text("mine")
    write(f"run.{suffix}", range(3))
    with pytest.raises(PolyjaxError, match=r"steps\.csv has been edited"):
        run(suffix)
    Path("out/steps.csv").rename("mine.csv")
    assert run(suffix) == [0, 1, 2]


@pytest.mark.parametrize("name", ["frames.jsonl", "results/labels.*", "results/steps.csv"])
@pytest.mark.parametrize("damage", ["short", "zeros", "gone"])
def test_what_a_power_cut_took_is_written_again(suffix, name, damage):
    write(f"run.{suffix}", range(5))
    interrupt(suffix, 4)
    (path,) = Path("out/unfinished").glob(f"*/{name}")
    content = path.read_bytes()
    kept = content[: -max(len(content) // 50, 2)]
    path.write_bytes(kept.ljust(len(content), b"\0") if damage == "zeros" else kept)
    if damage == "gone":
        path.unlink()
    assert run(suffix)[-2:] == [3, 4]


@pytest.mark.parametrize("stop_at", [None, 2])
def test_frames_recorded_by_another_version_are_analysed_again(suffix, stop_at):
    write(f"run.{suffix}", range(3))
    run(suffix) if stop_at is None else interrupt(suffix, stop_at)
    write(f"run.{suffix}", range(4))
    with patch("polyjax.store.journal.RECORD_VERSION", RECORD_VERSION + 1):
        assert run(suffix) == [0, 1, 2, 3]


def test_a_run_that_grows_frame_by_frame_is_trained_on_now_and_then():
    trained_on = [7]
    for count in range(8, 1001):
        trained_on += [count] * has_outgrown(count, trained_on[-1])
    assert len(trained_on) < 30 and trained_on[-1] > 830 and min(np.diff(trained_on)) > 2


def test_a_burst_of_crystal_outgrows_a_model(sample, sample_model):
    frames = PolymerFrames(sample[[6, 6, -1]], sample_model.probe)
    seen = sample_model.training["core_counts"]
    assert shows_more(frames, 2, [60, 7000]) and not shows_more(frames, 2, seen)


def write_sample(frames):
    with open_annotated(Path("run.gsd")) as writer:
        for frame in frames:
            writer.append(replace(frame, bonds=frame.chains.bonds), {})


@pytest.mark.parametrize("labels", ["lammpstrj", "gsd"])
def test_a_grown_crystal_run_has_the_tables_of_a_whole_one(command, sample, labels, no_figures):
    arguments = "experiment=crystal_ae", "data.path=run.gsd", f"model={MODEL}"
    arguments += "link_distance=1.4", f"labels_format={labels}"
    write_sample(sample[[15, 18]])
    assert not command(*arguments, "output=grown")
    before = rows("grown/crystallinity.csv")
    write_sample(sample[[15, 18, -1]])
    assert not command(*arguments, "output=grown") and not command(*arguments, "output=whole")
    assert summary("grown")["resumed_from"] == 2
    assert rows("grown/crystallinity.csv")[1]["ae_survivors"] != before[1]["ae_survivors"]
    for name in TABLES:
        assert Path("grown", name).read_bytes() == Path("whole", name).read_bytes()


def test_a_model_of_the_melt_is_trained_anew_once_crystal_appears(command, sample, no_figures):
    def grow(indices):
        write_sample(sample[indices])
        assert not command("experiment=crystal_ae", "data.path=run.gsd", "output=out")
        return summary("out")["resumed_from"], load_model("out/model").only_phase

    assert grow([0]) == (0, "melt") and grow([0, 1]) == (1, "melt")
    assert grow([0, 1, -2]) == (0, None)
    shutil.copytree("out/model", "before")
    assert grow([0, 1, -2, -1]) == (3, None) and summary("out")["final_fraction"]["ae"] > 0.2
    assert Path("before/model.json").read_text() == Path("out/model/model.json").read_text()


def test_an_outgrown_model_gives_way_to_that_of_a_fresh_folder(sample, sample_model, monkeypatch):
    early = replace(sample_model, training=sample_model.training | {"of_frames": 7})
    monkeypatch.setattr("polyjax.analysis.crystal.earlier_model", lambda *_: early)
    model = prepare(CrystalSettings(), sample, None, Recorder({})).model
    assert model.training == sample_model.training
    np.testing.assert_array_equal(model.losses["autoencoder"], sample_model.losses["autoencoder"])


@pytest.mark.parametrize(("frames", "is_kept"), [(21, True), (25, False)])
def test_a_map_is_outgrown_too(monkeypatch, frames, is_kept):
    early = replace(load_model(MODEL.with_name("morphology_model_v1")), training={"frames": 20})
    monkeypatch.setattr("polyjax.analysis.morphology.earlier_model", lambda *_: early)
    assert (_earlier_maps(Recorder({}), frames, None) is not None) == is_kept
