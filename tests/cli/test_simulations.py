import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import polyjax
from polyjax.cli import simulating
from polyjax.io import read
from polyjax.io.formats import hoomd_gsd
from polyjax.md import continuing, recording
from tests.io.files import recorded_temperatures
from tests.results import rows, summary

COOLING = (
    "experiment=crystal_md",
    "n_chains=20",
    "chain_length=30",
    "equilibration_steps=500",
    "schedule=[[0.9,1000],[0.9,0.7,3000]]",
)
PAIR = ("experiment=copolymer_md", "n_chains=10", "steps=400", "frames=3")
DIBLOCK, LIQUID = "BBBBBBBBAAAAAAAAAAAA", "BAABAABAABAABABBAAAB"


@pytest.fixture
def no_reports(monkeypatch):
    """Drawing one takes longer than these runs, and the other tests draw every kind."""
    monkeypatch.setattr(simulating, "write_simulation_report", lambda *_: None)


def positions(path):
    return np.array([frame.positions for frame in polyjax.read(path)])


def test_a_killed_run_ends_on_the_same_frames(command, monkeypatch):
    assert not command(*COOLING, "output=calm")
    table = rows("calm/thermo.csv")
    assert list(table[0])[:6] == ["step", "T", "density", "E_pair", "E_bond", "E_angle"]
    assert float(table[-1]["T"]) == pytest.approx(0.7, abs=0.08)
    assert [frame.step for frame in polyjax.read("calm/trajectory.gsd")] == [*range(0, 4001, 200)]

    process = subprocess.Popen([sys.executable, "-m", "polyjax.run", *COOLING, "output=killed"])
    while process.poll() is None and not list(Path().glob("killed/*/*/batch*/step[0-9]*")):
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL

    def dies_within_a_frame(path, frame, columns):
        hoomd_gsd.append_frame(path, frame, columns)
        if frame.step == 3600:
            hoomd_gsd.append_frame(path, frame)
            with path.open("ab") as file:
                file.write(b"half a frame")
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(continuing, "append_frame", dies_within_a_frame)
        assert command(*COOLING, "output=killed") == 130
    assert not command(*COOLING, "output=killed")
    assert 3600 - 450 <= summary("killed")["resumed_from"] < 3600
    np.testing.assert_array_equal(
        *(positions(f"{run}/trajectory.gsd") for run in ("calm", "killed"))
    )
    assert rows("killed/thermo.csv") == table


def test_replicas_share_a_start_only_if_asked(command):
    assert not command(
        *PAIR, "replicas=2", "shared_start=true", "frame_spacing=log", "output=shared"
    )
    assert not command(*PAIR, "replicas=2", "output=fresh")
    for folder, is_shared in (("shared", True), ("fresh", False)):
        one, other = (positions(f"{folder}/{DIBLOCK}-{replica}.gsd") for replica in (1, 2))
        assert np.array_equal(one[0], other[0]) == is_shared
        assert not np.allclose(one[-1], other[-1], atol=0.1)
    assert [frame.step for frame in polyjax.read(f"shared/{DIBLOCK}-1.gsd")] == [0, 4, 40, 400]


def test_sequences_feed_the_simulation_and_can_be_switched(command):
    assert not command("experiment=sequences", "count=2", "output=two")
    chosen = [row["sequence"] for row in rows("two/sequences.csv")]
    assert not command(*PAIR, "sequences=two/sequences.csv", "output=runs")
    assert list(dict.fromkeys(row["sequence"] for row in rows("runs/thermo.csv"))) == chosen

    source = f"runs/{chosen[0]}.gsd"
    switch = "experiment=copolymer_md", "steps=400", f"sequence=[{DIBLOCK.lower()},{LIQUID}]"
    assert not command(*switch, f"start={source}", "output=switched")
    before, after = polyjax.read(source)[-1], polyjax.read(f"switched/{LIQUID}.gsd")[0]
    assert "".join(before.types) == 10 * chosen[0] and "".join(after.types) == 10 * LIQUID
    assert np.abs(before.box.minimum_image(after.positions - before.positions)).max() < 1e-5


def test_a_start_goes_on_with_its_temperature_momenta_and_step(command, no_reports):
    assert not command(*PAIR, "T_start=0.9", "T_end=0.7", "output=first")
    assert not command(*PAIR, "T_start=0.6", "seed=1", "output=other")
    again = "experiment=copolymer_md", "steps=400", "frames=3"
    starts = f"start=[first/{DIBLOCK}.gsd,other/{DIBLOCK}.gsd]"
    assert not command(*again, starts, "output=second")
    for number, (folder, temperature) in enumerate([("first", "0.7"), ("other", "0.6")], start=1):
        name = f"{DIBLOCK}-start{number}.gsd"
        table = [row for row in rows("second/thermo.csv") if row["file"] == name]
        assert {row["T_set"] for row in table} == {temperature}
        assert (table[0]["step"], table[-1]["step"]) == ("400", "800")
        before = continuing.read_start(f"{folder}/{DIBLOCK}.gsd")
        after = continuing.read_start(f"second/{name}", index=0)
        assert after.frame.step == 400
        np.testing.assert_array_equal(after.momenta, before.momenta)
        np.testing.assert_allclose(after.frame.positions, before.frame.positions, atol=1e-4)

    used = summary("first")["settings"]
    assert (used["sequence"], used["chain_length"], used["density"]) == (DIBLOCK, 20, 0.125)
    assert summary("second")["settings"]["T_start"] == [0.7, 0.6] and used["thermo_every"] == 50

    bare = polyjax.read(f"first/{DIBLOCK}.gsd")[-1]
    hoomd_gsd.append_frame(Path("bare.gsd"), bare)
    assert not command(*again, "start=bare.gsd", "output=bare")
    velocities, temperature = summary("bare")["notes"]
    assert "new ones are drawn" in velocities and "T_start=0.5" in temperature

    Path("bare.gsd").replace(f"first/{DIBLOCK}.gsd")  # as version 0.2 wrote it
    assert not command(*again, f"start=first/{DIBLOCK}.gsd", "output=old")
    assert summary("old")["settings"]["T_start"] == 0.7


@pytest.mark.parametrize("damaged", ["results/*.gsd", "batch-0/step1*/model.json"])
def test_a_simulation_resumes_from_what_a_power_cut_left(command, monkeypatch, no_reports, damaged):
    def interrupted(path, frame, columns):
        if frame.step == 2000:
            raise KeyboardInterrupt
        hoomd_gsd.append_frame(path, frame, columns)

    arguments = *PAIR[:2], "steps=2000", "frames=4"
    with monkeypatch.context() as patch:
        patch.setattr(continuing, "append_frame", interrupted)
        assert command(*arguments, "output=cut") == 130
    (folder,) = Path("cut/unfinished").iterdir()
    (notes := folder / "batch-0" / "steps.txt").write_text("mine")
    path = max(folder.glob(damaged))
    path.write_bytes(path.read_bytes()[:-2000].ljust(path.stat().st_size, b"\0"))
    assert not command(*arguments, "output=cut") and not command(*arguments, "output=calm")
    assert summary("cut")["resumed_from"] == 1000 and notes.exists()
    np.testing.assert_array_equal(*(positions(f"{run}/{DIBLOCK}.gsd") for run in ("calm", "cut")))
    assert rows("cut/thermo.csv") == rows("calm/thermo.csv")


def test_a_blow_up_keeps_what_was_sound(command):
    message = command(*PAIR[:2], "replicas=2", "schedule=[[0.5,300],[0.5,100,300]]", "output=hot")
    assert "blew up at step" in message and "dt=0.005" in message
    (folder,) = Path("hot/unfinished").iterdir()
    last = polyjax.read(folder / "results" / f"{DIBLOCK}-1.gsd")[-1]
    assert last.step >= 300 and f"up to step {last.step} are sound" in message
    assert recording.saved_steps(folder / "batch-0")[0] == last.step


def test_kmeans_samples_by_bursts(command):
    settings = "chain_length=8", "n_sticky=4", "count=3", "candidates=12", "steps=400"
    assert not command("experiment=sequences", "sampling=kmeans", *settings, "output=chosen")
    bursts, chosen = rows("chosen/bursts.csv"), rows("chosen/sequences.csv")
    assert len(bursts) == 12 and len(chosen) == 3 and all(row in bursts for row in chosen)
    assert all(float(row["E_pair"]) < 0 and 0.9 < float(row["Rg"]) < 2.3 for row in bursts)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("copolymer_md sequence=AABCA", "'C' as letter 4"),
        ("copolymer_md sequence=[AB,AB]", "replicas="),
        ("copolymer_md n_chains=1", "too small for the cutoff of 3"),
        ("copolymer_md chain_length=30", "has 20 letters"),
        ("copolymer_md frame_spacing=often", "linear, log"),
        ("crystal_md n_chains=1 chain_length=10", "too small for the cutoff"),
        ("crystal_md n_chains=1000000000", "n_chains is"),
        ("crystal_md T_start=-1", "T_start is"),
        ("crystal_md dt=0", "dt is"),
        ("crystal_md schedule=[0.9,100]", "[T,steps]"),
        ("crystal_md_paper schedule=[[0.9,100]]", "steps=null"),
        ("copolymer_md_paper density=0", "density is"),
        ("sequences_paper count=70000", "63,090"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(command, arguments, message):
    assert message in command(*f"experiment={arguments} output=out".split())
    assert not Path("out").exists()


def test_melts_run_as_replicas_under_umbrellas_and_are_analysed_as_separate_runs(command):
    small = "experiment=crystal_md", "n_chains=5", "chain_length=40", "equilibration_steps=0"
    held = "field=kremer_grest", "integrator=langevin", "T_start=1", "steps=600", "frames=2"
    held += ("umbrella_stiffness=0.5",)
    assert not command(*small, *held, "replicas=2", "umbrella_centres=[0,60]", "output=a")
    thermo, runs = pd.read_csv("a/thermo.csv"), read("a/*.gsd")
    counts = thermo.groupby("file")["coordinate"].last()
    assert counts.nunique() == 4 and counts.iloc[2:].min() > counts.iloc[:2].max()
    assert runs.runs.tolist() == np.repeat(range(4), 3).tolist()
    assert recorded_temperatures(runs, "a/thermo.csv").tolist() == [1] * 12
    assert "free energy is left out" in summary("a")["notes"][0]
    assert (
        read("a/trajectory-4.data")[0].step == 600
        and "fix 2 all langevin 1 1 10" in Path("a/in.lammps").read_text()
    )
