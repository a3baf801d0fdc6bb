"""Where Hydra's runs and sweeps put their results."""

from datetime import datetime
from pathlib import Path

from polyjax.cli.sweep import compare_jobs
from tests.results import rows, summary


def test_runs_of_one_second_get_a_folder_each(command, monkeypatch):
    class Frozen(datetime):
        @classmethod
        def now(cls):
            return cls(2020, 1, 2, 3, 4, 5)

    monkeypatch.setattr("hydra.core.utils.datetime", Frozen)
    for count in (2, 3):
        assert not command("experiment=sequences", f"count={count}")
        assert not command("-m", "experiment=sequences", f"count={count}")
    for folder, job in (("outputs", ""), ("multirun", "0")):
        runs = [Path(folder, "2020-01-02", name, job) for name in ("03-04-05", "03-04-05-2")]
        assert [summary(run)["sequences"] for run in runs] == [2, 3]


def test_a_sweep_leaves_the_users_own_table_alone(tmp_path):
    (job := tmp_path / "0").mkdir()
    (job / "thermo.csv").write_text("step,density\n0,2.1\n100,2.2\n")
    (job / "summary.json").write_text(
        '{"run_id": "a", "experiment": "crystal_md", "settings": {}, "final": {"density": 2.2}}'
    )
    (table := tmp_path / "sweep.csv").write_text("my,notes\n")
    compare_jobs(tmp_path)
    assert table.read_text() == "my,notes\n"

    table.write_text("job,density\n")
    compare_jobs(tmp_path)
    assert rows(table) == [{"job": "0", "density": "2.2"}]
    assert (tmp_path / "kept-1" / "sweep.csv").read_text() == "job,density\n"

    compare_jobs(tmp_path)
    assert not (tmp_path / "kept-2").exists()
    table.write_text(edited := table.read_text() + "my,note\n")
    compare_jobs(tmp_path)
    assert table.read_text() == edited
