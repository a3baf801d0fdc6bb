import json
from pathlib import Path

import pytest

from polyjax import PolyjaxError
from polyjax.config import RunSettings
from polyjax.tasks.workspace import run_in

NAMES = ("table.csv", "report.html", "model")


def run(folder, work=None, inputs=(), **settings):
    """Returns whether any work was done."""
    calls = []

    def write(workspace):
        calls.append(work and work(workspace))
        for name in NAMES[:2]:
            (workspace.results / name).write_text(str(settings.get("seed", 0)))
        return workspace.summarise({"answer": "Yes.", "undefined": float("nan")})

    run_in(folder, "test", RunSettings(**settings), inputs, NAMES, write)
    return bool(calls)


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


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


def test_a_deleted_result_is_made_again_and_a_stale_one_goes(tmp_path):
    run(tmp_path)
    (tmp_path / "report.html").unlink()
    assert run(tmp_path) and "report.html" in contents(tmp_path)
    run_in(
        tmp_path,
        "other",
        RunSettings(overwrite=True),
        [],
        [],
        lambda work: work.summarise({"answer": ""}),
    )
    assert set(contents(tmp_path)) == {"summary.json"}


def test_an_error_on_resuming_keeps_the_earlier_work(tmp_path):
    for error in (KeyboardInterrupt(), PolyjaxError("The disk hiccupped.")):
        with pytest.raises(type(error)):
            run(tmp_path, fail_with(error))
    assert list(tmp_path.glob("unfinished/*/step.npz"))
