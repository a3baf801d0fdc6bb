"""experiment=morphology, as users meet it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from polyjax import load_model, read
from polyjax.morphology import analysis
from polyjax.morphology.measures import TITLES
from tests.results import rows, summary
from tests.systems import chain_frame, dump_text

DATA = Path(__file__).parents[1] / "data"
MODEL = DATA / "morphology_model_v1"


def places(folder):
    return np.array(
        [[float(row["Z0"]), float(row["Z1"])] for row in rows(f"{folder}/morphology.csv")]
    )


def test_a_map_is_fitted_named_reused_and_aligned(command, monkeypatch):
    Path("names.csv").write_text(
        "file,name\nspherical_micelle_sequence.lammpstrj.gz,<micelles>\nliquid_sequence.lammpstrj.gz,drop\n"
    )
    assert (
        command(
            "experiment=morphology",
            "data.frames=::2",  # as `runs_model` and the manual, to share their compiled code
            "training_sites=3000",
            "landmarks=names.csv",
            "output=a",
        )
        is None
    )
    table, found, page = rows("a/morphology.csv"), summary("a"), Path("a/report.html").read_text()
    assert list(table[0])[:4] == ["file", "step", "Z0", "Z1"] and len(table) == 28
    measured = [name for name in table[0] if name in {*TITLES, "novelty", "confidence"}]
    assert all(row[name] for row in table for name in measured) and len(measured) == 18
    assert table[13]["archetype"] == "<micelles>"
    assert (
        found["trajectories"] == 8 and found["frames_outside"] == 0 and found["periphery_area"] > 0
    )
    assert (
        page.count('tabindex="0" style="left') == 28
        and "BBBBBBBBAAAAAAAAAAAA\n" in page
        and "\n&lt;micelles&gt;" in page
    )
    assert [len(frame) for frame in read("a/sites.lammpstrj")] == [400] * 21 + [600] * 4 + [400] * 3
    assert "x y z local0 local1 local2" in Path("a/sites.lammpstrj").read_text()[:400]

    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    assert command("experiment=morphology", "data.frames=26", "model=a/model", "output=b") is None
    np.testing.assert_allclose(places("b"), places("a")[[13]], atol=1e-5)
    assert "nearest to <micelles>, within" in summary("b")["on_the_map"]

    other = pd.read_csv("a/morphology.csv")
    other[["Z0", "Z1"]] = targets = 2 * places("a") @ [[0.6, 0.8], [0.8, -0.6]] + 5
    other.to_csv("other.csv", index=False)
    arguments = "data.frames=::8", "model=a/model", "align_to=other.csv", "measures=false"
    assert command("experiment=morphology", *arguments, "output=c") is None
    np.testing.assert_allclose(places("c"), targets[::4], atol=1e-3)
    assert summary("c")["disparity"] < 1e-6
    assert not np.allclose(*(load_model(f"{each}/model").training_coordinates for each in "ac"))


def test_one_frame_alone_can_get_local_results_and_the_remedy(command):
    assert command("experiment=morphology", "data.frames=6", "fit_map=true", "output=a") is None
    assert "at least 8" in summary("a")["on_the_map"] and rows("a/morphology.csv")[0]["Z0"] == ""
    assert len(read("a/sites.lammpstrj")[0]) == 400


def test_a_strange_frame_is_marked(command):
    rods = np.mgrid[:6, :6, :20].reshape(3, -1).T * [4.5, 4.5, 0.97]
    Path("rods").write_text(dump_text(chain_frame(rods, [27, 27, 22], 20)))
    assert command("experiment=morphology", "data.path=rods", f"model={MODEL}", "output=a") is None
    assert rows("a/morphology.csv")[0]["outside"] == "1"
    assert "Frames outside what the map has seen" in Path("a/report.html").read_text()


def test_an_interrupted_run_resumes_to_the_same_files(command, monkeypatch, runs, no_figures):
    arguments = "experiment=morphology", f"model={MODEL}", "data.frames=:4"
    measure, stops = analysis.aggregates_in, [runs[2].step]

    def interrupted(around, *given):
        if around.frame.step in stops:  # by its step, since frames are measured side by side
            stops.clear()
            raise KeyboardInterrupt
        return measure(around, *given)

    monkeypatch.setattr(analysis, "aggregates_in", interrupted)
    assert command(*arguments, "output=a") == 130
    assert command(*arguments, "output=a") is None and summary("a")["resumed_from"] == 2
    assert (
        command("-m", *arguments, "alpha=0.4", "output=b") is None and len(rows("b/sweep.csv")) == 1
    )
    assert Path("a/sites.lammpstrj").read_bytes() == Path("b/0/sites.lammpstrj").read_bytes()
    np.testing.assert_array_equal(places("a"), places("b/0"))
    used = summary("a")["settings"]
    assert used["alpha"] == summary("a")["periphery_alpha"] and used["trajectories"] is True
    assert used["data"]["path"] == summary("a")["files"]


def test_a_map_is_kept_for_more_files_once_it_has_enough(command, runs, no_figures):
    def grow(count):
        for number in range(count):
            Path(f"{number}.dump").write_text(dump_text(runs[5 * number + 1]))
        arguments = "data.path=*.dump", "training_sites=500", "measures=false", "output=a"
        assert command("experiment=morphology", *arguments) is None
        return summary("a")

    assert not grow(2)["global_map"] and grow(9)["resumed_from"] == 0
    before = places("a")
    assert grow(11)["resumed_from"] == 9 and len(read("a/sites.lammpstrj")) == 11
    np.testing.assert_array_equal(places("a")[:9], before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["beads_per_site=0"], "beads_per_site"),
        ([f"model={DATA / 'crystal_model_v1'}"], "holds a crystal model"),
        ([f"model={MODEL}", "r_cut=5"], "trained with 6"),
        ([f"model={MODEL}", "beads_per_site=5"], "fitted with beads_per_site=10"),
        ([f"model={MODEL}", "site=last"], "fitted with beads_per_site=10 site=centre"),
        ([f"model={MODEL}", "beads_per_site=1"], "fitted on sites of several beads"),
        (["sticky_type=3"], "are called A, B"),
        (["site=middle"], "centre or last"),
        (["r_cut=-1"], "positive length"),
        (["rcut=5"], "Did you mean r_cut?"),
        (["published=none.csv"], "none.csv cannot be read"),
    ],
)
def test_bad_input_gets_its_remedy(command, arguments, message):
    assert message in command("experiment=morphology", "data.frames=:2", "output=out", *arguments)
    assert not Path("out").exists()


def test_the_crystal_experiment_refuses_a_morphology_model(command):
    assert "holds a morphology model" in command("experiment=crystal_ae", f"model={MODEL}")
