"""Result folders that earlier releases wrote. Their reports are cut after the first picture."""

import shutil
import tarfile
from pathlib import Path

import pytest

import polyjax
from tests.results import summary

DATA = Path(__file__).parents[1] / "data"
COMMAND = "experiment=crystal_ae", "data.path=run.dump", "model=given"


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """Both hold the first two of the three frames in all.dump."""
    monkeypatch.chdir(tmp_path)
    with tarfile.open(DATA / "results.tar.xz") as archive:
        archive.extractall(filter="data")
    shutil.copytree(DATA / "crystal_model_v1", "given")


@pytest.mark.parametrize(("release", "n_tables"), [("0.2", 5), ("0.3", 10)])
def test_a_folder_opens_whole(release, n_tables):
    result = polyjax.load_result(release)
    fractions = result.tables["crystallinity"]["ae"].tolist()
    assert len(result.tables) == n_tables and list(result.figures) == ["Crystallinity"]
    assert [each["ae"].mean() for each in result.labels] == pytest.approx(fractions)
    assert result.model.label(polyjax.read("all.dump")[1]).ae.mean() == pytest.approx(
        fractions[1], abs=0.02
    )
    result.save("copy")
    assert polyjax.load_result("copy").tables["domains"].equals(result.tables["domains"])


def test_a_folder_with_a_journal_grows_and_an_older_one_says_how_to_go_on(command):
    Path("all.dump").rename("run.dump")
    assert "overwrite=true" in command(*COMMAND, "output=0.2")
    Path("0.3/report.html").unlink()  # it was cut, and so counts as the user's work
    assert not command(*COMMAND, "output=0.3") and summary("0.3")["frames"] == 3
    assert polyjax.load_result("0.3").tables["crystallinity"]["ae"].is_monotonic_increasing
