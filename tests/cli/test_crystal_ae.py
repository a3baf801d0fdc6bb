"""experiment=crystal_ae, as users meet it."""

import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from polyjax import read
from tests.results import rows, summary
from tests.systems import dump_text

MODEL = Path(__file__).parents[1] / "data" / "crystal_model_v1"


def test_the_sample_from_command_to_report_and_again_from_its_model(command, sample):
    assert command("experiment=crystal_ae") is None
    (folder,) = Path("outputs").glob("*/*")
    assert {path.name for path in folder.iterdir()} == {
        "bonds.data",
        "chains.csv",
        "fibre_pattern.csv",
        "growth.csv",
        "measures.csv",
        "scattering.csv",
        "stems.csv",
        "domains.csv",
        "events.csv",
        "pair_correlation.csv",
        "crystallinity.csv",
        "labels.lammpstrj",
        "model",
        "frames.jsonl",
        "report.html",
        "summary.json",
    }
    table, found = rows(folder / "crystallinity.csv"), summary(folder)
    assert float(table[0]["ae"]) < 0.001 and float(table[-1]["ae"]) > 0.2
    assert found["crystal_found"] and found["fingerprint_size"] == 17 and found["resumed_from"] == 0
    assert 300_000 <= found["onset"]["step"] <= 500_000 and found["settings"]["R_max"] == 3.5

    stems = [float(row["length"]) for row in rows(folder / "stems.csv") if row["step"] == "1760000"]
    length, thickness = (
        found["measures"][name]["value"] for name in ("stem_length", "lamellar_thickness")
    )
    last = np.array(
        [[row["thickness"], row["stems"]] for row in rows(folder / "domains.csv")[-2:]], float
    )
    assert length == pytest.approx(np.mean(stems)) and 0.9 * length < thickness < length
    assert thickness == pytest.approx(np.average(last[:, 0], weights=last[:, 1]))
    assert f"ranges from {float(table[0]['T']):.3g}" in found["left_out"]["nucleation_rate"]

    page = (folder / "report.html").read_text()
    assert f"<h1>{found['answer']}</h1>" in page and page.count('<img src="data:image/png') == 17
    assert not re.search(r"(src|href)=\"(?!data:)", re.sub(r"(?s)<script>.*?</script>", "", page))

    lines = (folder / "labels.lammpstrj").read_text().splitlines()
    assert lines[8].startswith("ITEM: ATOMS id mol type x y z ae sf sl ao probability")
    assert np.loadtxt(lines[-7000:])[:, 6].mean() == pytest.approx(float(table[-1]["ae"]))
    np.testing.assert_array_equal(
        read(folder / "labels.lammpstrj")[-1].positions, sample[-1].positions
    )

    assert (
        command(
            "experiment=crystal_ae", f"model={folder / 'model'}", "data.frames=-1", "output=again"
        )
        is None
    )
    assert Path("again/labels.lammpstrj").read_text().splitlines() == lines[-7009:]
    sizes = np.bincount(np.loadtxt(lines[-7000:])[:, 15].astype(int))[1:]
    assert [int(row["beads"]) for row in rows(folder / "domains.csv")[-2:]] == sizes.tolist()
    assert int(table[-1]["largest_domain"]) == sizes[0] and found["largest_domain_onset"] == 400_000
    assert [row["kind"] for row in rows(folder / "events.csv")] == ["birth", "birth"]


def test_a_melt_with_an_awkward_name_shuffled_rows_and_a_ramp(command, sample):
    name = "fondu à <b>0.9 (T=1).dump"
    order = np.random.default_rng(0).permutation(7000)
    Path(name).write_text(
        "".join(dump_text(frame, "zs id ys mol xs", order) for frame in sample[:2])
    )
    assert (
        command(
            "experiment=crystal_ae",
            f"data.path={name}",
            "output=é x",
            "T_start=0.9",
            "T_end=0.8",
            "labels_format=gsd",
            "local_order=true",
        )
        is None
    )
    assert summary("é x")["crystal_found"] is False and summary("é x")["answer"].startswith(
        "There is no crystal"
    )
    assert [(row["ae"], row["sf"], row["T"]) for row in rows("é x/crystallinity.csv")] == [
        ("0", "0", "0.9"),
        ("0", "0", "0.8"),
    ]
    assert (
        len(read("é x/labels.gsd")) == 2 and "&lt;b&gt;0.9" in Path("é x/report.html").read_text()
    )
    assert "seen only melt" in command("experiment=crystal_ae", "model=é x/model", "output=refused")
    assert not Path("refused").exists()


def test_a_sweep_compares_its_jobs(command, no_figures):
    assert (
        command(
            "-m",
            "experiment=crystal_ae",
            "dr=0.4,0.8",
            "data.frames=-1",
            "output=sweep",
        )
        is None
    )
    table = rows("sweep/sweep.csv")
    assert [(row["dr"], row["fingerprint_size"]) for row in table] == [("0.4", "17"), ("0.8", "13")]
    assert float(table[1]["ae"]) == pytest.approx(summary("sweep/1")["final_fraction"]["ae"])
    assert Path("sweep/sweep.png").read_bytes().startswith(b"\x89PNG")


def test_a_killed_run_resumes_to_the_same_files(command, no_figures):
    arguments = ["experiment=crystal_ae", f"model={MODEL}"]
    with subprocess.Popen(
        [sys.executable, "-m", "polyjax.run", *arguments, "output=killed"]
    ) as process:
        while process.poll() is None and not any(
            path.stat().st_size > 5000 for path in Path("killed").glob("unfinished/*/frames.jsonl")
        ):
            time.sleep(0.01)
        process.kill()
    assert [path.name for path in Path("killed").iterdir()] == ["unfinished"]

    assert (
        command(*arguments, "output=killed") is None and command(*arguments, "output=whole") is None
    )
    assert summary("killed")["resumed_from"] > 0
    for name in (
        "labels.lammpstrj",
        "crystallinity.csv",
        "domains.csv",
        "events.csv",
        "chains.csv",
    ):
        assert Path("killed", name).read_bytes() == Path("whole", name).read_bytes()


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("data.path=missing.dump", "No file matches missing.dump"),
        ("data.path=empty", "empty is empty"),
        ("data.path=nan", "Bead 1 at step 0"),
        ("data.path=no_mol", "no_mol: There is no way to tell the chains"),
        ("Rmax=3", "no setting 'Rmax'.\nDid you mean R_max?"),
        ("+data.pth=a", "no setting 'data.pth'.\nDid you mean data.path?"),
        ("R_max=big", "'big'"),
        ("R_max=0.5", "under two shells"),
        ("R_max=2.5,3.5", "Put -m first"),
        ("method=best", "Choose from: paper, robust"),
        ("method.members=0", "method.members is 0"),
        ("experiment=crystal", "Choose from: crystal_ae, morphology"),
        ("data.frames=50:", "selects no frame"),
        ("data.frames=::0", "start:stop:step"),
        ("T_start=1", "T_end"),
        ("ao_threshold=60", "between 0 and 1"),
        ("compactness_radius=-1", "compactness_radius"),
        ("link_distance=1000", "link_distance: A radius of 1000"),
        ("data.types=7", "has the types: 1"),
        ("data.molecules=first", "[1-20,35]"),
        ("seed=-1", "seed is -1"),
        ("model=.", "is not a model"),
        (f"model={MODEL} n_max=3", "trained with 2"),
    ],
)
def test_bad_input_gets_a_few_lines_and_leaves_nothing(command, sample, argument, message):
    Path("empty").touch()
    if "nan" in argument or "no_mol" in argument:
        Path("nan").write_text(
            dump_text(sample[0])
            .replace("\n1 1 1 7.731", "\n1 1 1 nan #")
            .replace("nan #", "nan 0 0 #")
        )
        Path("no_mol").write_text(dump_text(sample[0], "id x y z"))
    error = command("experiment=crystal_ae", "output=out", *re.split(r" (?=n_max)", argument))
    assert message in error and len(error.splitlines()) <= 6
    assert not Path("out").exists()


@pytest.mark.parametrize("arguments", [(), ("--help",), ("experiment=crystal_ae", "--help")])
def test_help_lists_the_experiments(command, capsys, arguments):
    assert command(*arguments) == 0
    assert "polyjax experiment=crystal_ae data.path=" in capsys.readouterr().out


IMPORT_ALL = """
import importlib, pkgutil, sys
sys.modules.update(hydra=None, omegaconf=None, gsd=None, jax_md=None)
import polyjax
for module in pkgutil.walk_packages(polyjax.__path__, "polyjax."):
    if module.name != "polyjax.run":
        importlib.import_module(module.name)
from jax._src import xla_bridge
assert "polyjax.crystal.kernel" in sys.modules and not xla_bridge.backends_are_initialized()
"""


def test_importing_needs_neither_hydra_nor_gsd_and_starts_no_back_end():
    """Every module is imported by name, since `import polyjax` alone loads none of them."""
    subprocess.run([sys.executable, "-c", IMPORT_ALL], check=True)


def test_a_failed_run_keeps_the_users_empty_folder(command):
    Path("mine").mkdir()
    assert "under two shells" in command("experiment=crystal_ae", "R_max=0.5", "output=mine")
    assert list(Path().iterdir()) == [Path("mine")] and not any(Path("mine").iterdir())
