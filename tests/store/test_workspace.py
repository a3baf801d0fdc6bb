import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest

from polyjax import PolyjaxError
from polyjax.store import models
from polyjax.store.command import RunSettings
from polyjax.store.workspace import run_in

NAMES = ("table.csv", "report.html", "model")


def run(folder, work=None, inputs=(), names=NAMES, **settings):
    """Returns whether any work was done."""
    calls = []

    def write(workspace):
        calls.append(work and work(workspace))
        for name in names[:2]:
            (workspace.results / name).write_text(str(settings.get("seed", 0)))
        return workspace.summarise({"answer": "Yes.", "undefined": float("nan")})

    run_in(folder, "test", RunSettings(**settings), inputs, names, write)
    return bool(calls)


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def with_model(workspace):
    models.save(workspace.results / "model", models.Stored("test", {}, {"weights": np.arange(3)}))


def fail_with(error):
    def work(workspace):
        workspace.checkpoints.remember("step", lambda: [1])
        raise error

    return work


def test_a_finished_command_is_not_repeated(tmp_path):
    assert run(tmp_path) and not run(tmp_path) and run(tmp_path, overwrite=True)
    assert set(contents(tmp_path)) == {"table.csv", "report.html", "summary.json"}
    assert json.loads(contents(tmp_path)["summary.json"])["undefined"] is None


@pytest.mark.parametrize("change", [{"seed": 1}, {"inputs": [__file__]}])
def test_another_command_overwrites_only_when_asked(tmp_path, change):
    run(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(PolyjaxError, match="overwrite=true"):
        run(tmp_path, **change)
    with pytest.raises(PolyjaxError, match="bad input"):
        run(tmp_path, fail_with(PolyjaxError("bad input")), overwrite=True, **change)
    assert contents(tmp_path) == before
    assert run(tmp_path, overwrite=True, **change) and contents(tmp_path) != before


def test_the_users_own_files_are_safe(tmp_path):
    (tmp_path / "unfinished").mkdir()
    (tmp_path / "unfinished" / "thesis.tex").write_text("mine")
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(PolyjaxError, match=r"holds table\.csv"):
        run(tmp_path)
    (tmp_path / "model").mkdir()
    with pytest.raises(PolyjaxError, match="did not write"):
        run(tmp_path, overwrite=True)
    (tmp_path / "model").rmdir()
    run(tmp_path, overwrite=True)
    assert contents(tmp_path / "unfinished") == {"thesis.tex": "mine"}
    assert contents(tmp_path / "kept-1") == {"table.csv": "mine"}


def test_an_interrupted_run_keeps_its_work_and_shows_no_result(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, fail_with(KeyboardInterrupt()))
    assert set(contents(tmp_path)) == {"unfinished"}
    with pytest.raises(PolyjaxError, match="unfinished work"):
        run(tmp_path, seed=1)
    kept = []
    run(tmp_path, lambda workspace: kept.append(workspace.checkpoints.has("step")))
    assert kept == [True] and "unfinished" not in contents(tmp_path)


@pytest.mark.parametrize("stop_at", [*NAMES[:2], "summary.json"])
def test_an_interruption_while_publishing_is_made_good(tmp_path, monkeypatch, stop_at):
    run(tmp_path)
    replace = Path.replace

    def interrupted(source, target):
        if target == tmp_path / stop_at:
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        run(tmp_path, seed=1, overwrite=True)
    assert "summary.json" not in contents(tmp_path)
    assert not run(tmp_path, seed=1, overwrite=True)
    assert contents(tmp_path)["table.csv"] == contents(tmp_path)["report.html"] == "1"


def test_two_runs_cannot_share_a_folder(tmp_path):
    with pytest.raises(PolyjaxError, match="Another run is writing"):
        run(tmp_path, lambda _: run(tmp_path))


def test_an_input_is_never_replaced(tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(PolyjaxError, match="is an input"):
        run(tmp_path, inputs=[tmp_path / "table.csv"], overwrite=True)
    assert contents(tmp_path) == {"table.csv": "mine"}


def test_only_a_deleted_result_is_made_again(tmp_path):
    run(tmp_path, with_model)
    summary = json.dumps(json.loads((tmp_path / "summary.json").read_text()) | {"my": "note"})
    mine = {"table.csv": "edited", "model/notes.txt": "mine", "summary.json": summary}
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    assert not run(tmp_path)
    (tmp_path / "report.html").unlink()
    assert run(tmp_path, with_model) and not run(tmp_path)
    assert set(contents(tmp_path)) == {*NAMES, "summary.json"}
    assert {name: (tmp_path / name).read_text() for name in mine} == mine
    assert models.load(tmp_path / "model").kind == "test"


def test_overwriting_moves_edits_aside_and_leaves_notes(tmp_path):
    run(tmp_path, with_model)
    files = len(list(tmp_path.rglob("*")))
    run(tmp_path, with_model, overwrite=True)
    assert "kept-1" not in contents(tmp_path) and len(list(tmp_path.rglob("*"))) <= files + 2
    for name in ("table.csv", "model/notes.txt", "model/weights/notes.txt"):
        (tmp_path / name).write_text("mine")
    run(tmp_path, with_model, overwrite=True, seed=1)
    assert contents(tmp_path / "kept-1") == {"table.csv": "mine"}
    assert contents(tmp_path)["table.csv"] == "1" and len(list(tmp_path.rglob("notes.txt"))) == 2

    with (tmp_path / "model" / "model.json").open("a") as file:
        file.write("\n")
    run(tmp_path, with_model, overwrite=True)
    assert models.load(tmp_path / "kept-2" / "model").kind == models.load(tmp_path / "model").kind


def test_earlier_trajectories_stay_and_another_format_of_a_result_goes(tmp_path):
    run(tmp_path, names=["AB.gsd", "labels.lammpstrj"])
    run(tmp_path, names=["BA.gsd", "labels.gsd"], overwrite=True)
    assert set(contents(tmp_path)) == {"AB.gsd", "BA.gsd", "labels.gsd", "summary.json"}
    run(tmp_path, names=["AB.gsd"], overwrite=True, seed=1)
    assert contents(tmp_path)["AB.gsd"] == "1" and "kept-1" not in contents(tmp_path)


def test_a_model_that_the_user_saved_is_not_replaced(tmp_path):
    models.save(tmp_path / "model", models.Stored("mine", {}, {"weights": np.arange(3)}))
    with pytest.raises(PolyjaxError, match="did not write"):
        run(tmp_path, with_model, overwrite=True)
    assert models.load(tmp_path / "model").kind == "mine"


def test_results_without_checksums_are_known_and_never_deleted(tmp_path):
    run(tmp_path, with_model)
    summary = json.loads((tmp_path / "summary.json").read_text())
    del summary["written"], summary["checksum"]
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    (tmp_path / "model" / "notes.txt").write_text("mine")
    assert not run(tmp_path) and run(tmp_path, with_model, overwrite=True, seed=1)
    assert set(contents(tmp_path / "kept-1")) == {*NAMES, "summary.json"}
    assert (tmp_path / "model" / "notes.txt").exists() and contents(tmp_path)["table.csv"] == "1"


@pytest.mark.parametrize("change", [{}, {"seed": 1, "overwrite": True}])
def test_the_users_files_among_unfinished_work_stay(tmp_path, change):
    def interrupted(workspace):
        with_model(workspace)
        fail_with(KeyboardInterrupt())(workspace)

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, interrupted)
    (folder,) = (tmp_path / "unfinished").iterdir()
    mine = {folder / name for name in ("mine.npz", "results/draft-1.tex", "results/model/notes")}
    for path in mine:
        path.write_text("mine")
    run(tmp_path, **change)
    assert set(filter(Path.is_file, (tmp_path / "unfinished").rglob("*"))) == mine
    assert run(tmp_path, seed=2, overwrite=True) and all(map(Path.exists, mine))


def test_unfinished_work_that_is_an_input_or_was_edited_stays(tmp_path):
    def interrupted(workspace):
        for name in NAMES[:2]:
            (workspace.results / name).write_text("sound")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, interrupted)
    report, table = sorted(tmp_path.glob("unfinished/*/results/*"))
    os.utime(report, (0, report.stat().st_mtime + 60))
    run(tmp_path, inputs=[table], overwrite=True)
    assert table.read_text() == report.read_text() == "sound"


@pytest.mark.parametrize("damage", [lambda _: b"", lambda b: b[:-9], lambda b: bytes(len(b))])
def test_damaged_work_files_are_made_again(tmp_path, damage):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, fail_with(KeyboardInterrupt()))
    for path in [*tmp_path.rglob("*.npz"), *tmp_path.rglob("*.json")]:
        path.write_bytes(damage(path.read_bytes()))
    found = []
    run(tmp_path, lambda work: found.extend(work.checkpoints.remember("step", lambda: [2])))
    assert found == [2] and "unfinished" not in contents(tmp_path)


def test_every_result_is_on_the_disk_before_it_takes_its_name(tmp_path, monkeypatch):
    synced, replace = set(), Path.replace

    def checked(source, target):
        assert all(each.stat().st_ino in synced for each in [source, *source.rglob("*")])
        return replace(source, target)

    monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(file).st_ino))
    monkeypatch.setattr(Path, "replace", checked)
    run(tmp_path, with_model)
    assert tmp_path.stat().st_ino in synced


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_serves(tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    (tmp_path / "unfinished").mkdir()
    (tmp_path / "unfinished" / "polyjax.lock").touch()  # as a killed job leaves it
    assert run(tmp_path) and set(contents(tmp_path)) == {*NAMES[:2], "summary.json"}


def test_an_error_on_resuming_keeps_the_earlier_work(tmp_path):
    for error in (KeyboardInterrupt(), PolyjaxError("The disk hiccupped.")):
        with pytest.raises(type(error)):
            run(tmp_path, fail_with(error))
    assert list(tmp_path.glob("unfinished/*/step.npz"))
