"""Continuing a simulation is the same as never having stopped."""

import json
import logging
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from polyjax import md, read
from polyjax.cli import Experiment, simulating
from polyjax.io.formats import hoomd_gsd
from polyjax.md import continuing, recording
from polyjax.md.continuing import append_state, read_start
from tests.results import rows, summary

MD = "experiment=crystal_md"
KG = MD, "field=kremer_grest", "integrator=langevin", "friction=0.5", "bending=1.5"
PVA = MD, "n_chains=20", "chain_length=30", "equilibration_steps=500", "T_start=0.9", "frames=1"
PAIR = "experiment=copolymer_md", "n_chains=10", "steps=20", "frames=1"
DIBLOCK = "BBBBBBBBAAAAAAAAAAAA"
OWN = {"field": "kremer_grest", "bending": 1.5, "integrator": "langevin", "friction": 0.5}


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    monkeypatch.setattr(simulating, "write_simulation_report", lambda *_: None)


@pytest.fixture
def planned(command, monkeypatch):
    """The runs that a command of crystal_md would make, and what it would be known by."""

    def plan(*arguments):
        seen = []
        with monkeypatch.context() as patch:
            patch.setattr(simulating, "run_in", lambda *all, **named: seen.extend([*all, named]))
            assert not command(*arguments, "output=unused")
        return seen[5].__self__.runs, (seen[2], seen[6])

    return plan


def stored(name, frame=None, **settings):
    frame = frame or md.melt(md.kremer_grest(1.5), 30, 10, 0.02)
    momenta = np.ones((len(frame), 3), np.float32)
    append_state(Path(name), frame, momenta, 1.0, np.ones(7, np.float32), settings)
    return f"start={name}"


def test_segments_keep_their_model_and_clock_and_have_fresh_noise(command, monkeypatch):
    monkeypatch.setattr(recording, "_WORTH_A_CHECKPOINT", 10**9)
    # Straight chains that lie apart need no push-off, which would be compiled too.
    apart = np.mgrid[:5, :6, :10].reshape(3, -1).T * [4, 4, 0.97]
    dilute = md.melt(md.kremer_grest(1.5), 30, 10, density=0.02)
    hoomd_gsd.append_frame(Path("apart.gsd"), replace(dilute, positions=apart))
    short = "steps=4000", "frames=1", "thermo_every=2000"
    assert not command(*KG, "start=apart.gsd", "T_start=1", *short, "output=0")
    for number in range(1, 7):
        lone = shutil.copy(f"{number - 1}/trajectory.gsd", f"{number}.gsd")
        assert not command(MD, f"start={lone}", *short, f"output={number}")
    centres = [read_start(f"{n}/trajectory.gsd").frame.positions for n in range(7)]
    moves = np.diff(np.reshape(centres, (7, 30, 10, 3)).mean(axis=2), axis=0).reshape(6, -1)
    assert np.abs(np.corrcoef(moves) - np.eye(6)).max() < 0.35
    # 6 D t for chains of ten beads, with D = T / (10 friction). Replayed noise gives five times it.
    assert 3 * np.mean(moves.sum(axis=0) ** 2) == pytest.approx(6 * 0.2 * 240, rel=0.4)
    last = rows("6/thermo.csv")[-1]
    assert float(last["density"]) == pytest.approx(0.02) and float(last["E_angle"]) > 0.3
    assert summary("6")["settings"].items() >= OWN.items() and not summary("6")["notes"]

    for seed in (1, 2):
        other = "start=6/trajectory.gsd", "dt=0.005", f"seed={seed}", f"output=seed{seed}"
        assert not command(*KG, *short, *other)
    assert [float(row["time"]) for row in rows("seed1/thermo.csv")] == [280, 290, 300]
    assert rows("seed1/thermo.csv")[1]["T"] != rows("seed2/thermo.csv")[1]["T"]
    stages = read(["6/trajectory.gsd", "seed1/trajectory.gsd"])
    assert stages.times.tolist() == [frame.time for frame in stages] == [240, 280, 300]


def test_the_thermostat_and_the_barostat_go_on(command):
    assert not command(*PVA, "steps=40", "output=whole")
    assert not command(*PVA, "steps=20", "output=half")
    assert not command(MD, "start=half/trajectory.gsd", "steps=20", "frames=1", "output=rest")
    whole, rest = (read_start(f"{name}/trajectory.gsd") for name in ("whole", "rest"))
    np.testing.assert_allclose(rest.frame.positions, whole.frame.positions, atol=1e-4)
    np.testing.assert_allclose(rest.thermostat, whole.thermostat, rtol=0.01, atol=0.01)


@pytest.mark.parametrize(
    ("given", "changed"),
    [
        ("", {}),
        ("friction=0.1 dt=0.01", {"friction": 0.1, "dt": 0.01}),
        ("bending=0", {"bending": 0}),
        ("field=kremer_grest integrator=langevin", {}),
        ("integrator=nose_hoover", {"integrator": "nose_hoover", "friction": None, "pressure": 8}),
    ],
)
def test_only_what_is_given_replaces_a_starts_settings(planned, given, changed):
    (run,), _ = planned(MD, stored("a.gsd", **OWN, dt=0.004), *given.split())
    assert run.dynamics._asdict().items() >= (OWN | {"dt": 0.004} | changed).items()


def test_a_command_is_known_by_what_it_runs(planned):
    start = stored("a.gsd", **OWN, dt=0.01)
    known = planned(MD, start)[1]
    assert planned(*KG, start, "dt=0.01")[1] == known != planned(MD, start, "friction=0.1")[1]


def test_a_finished_command_of_version_0_3_keeps_its_id(command, monkeypatch):
    ids = []
    monkeypatch.setattr("polyjax.store.workspace._run", lambda own, *_: ids.append(own.run_id))
    melt = "T_start=1 n_chains=30 chain_length=10 steps=400 frames=2 equilibration_steps=100"
    assert not command(*KG, *melt.split(), "dt=0.01", "output=a")
    assert ids == ["f3c9905d4190ded1"]


@pytest.mark.parametrize("given", ["pressure=2", "angle_table=none.table", "density=1"])
def test_a_setting_that_would_have_no_effect_is_refused(command, given):
    assert given.split("=")[0] in command(MD, stored("a.gsd", **OWN), given, "output=out")
    assert not Path("out").exists()


def test_an_angle_table_travels_in_the_frame(planned):
    Path("my.table").write_text("A\nN 3\n\n1 0 9 0.1\n2 90 2 0.05\n3 180 0 0\n")
    (first,), _ = planned(*PVA, "angle_table=my.table")
    Path("my.table").unlink()
    start = stored("a.gsd", md.pva_melt(20, 30), **first.dynamics._asdict())
    assert planned(MD, start)[0][0].dynamics == first.dynamics
    assert first.dynamics.angle_rows[1] == (90, 2, 0.05)
    assert planned(MD, start, "angle_table=null")[0][0].dynamics.angle_rows is None


def test_each_window_stays_under_its_umbrella_until_it_is_freed(planned):
    for centre in (10, 20):
        spring = {"umbrella_centre": centre, "umbrella_stiffness": 0.5, "umbrella_radius": 0.1}
        stored(f"{centre}.gsd", **OWN, **spring)
    runs, held = planned(MD, "start=*.gsd")
    assert [run.dynamics[-3:] for run in runs] == [(10, 0.5, 0.1), (20, 0.5, 0.1)]
    runs, freed = planned(MD, "start=*.gsd", "umbrella_centres=null")
    assert {run.dynamics.umbrella_radius for run in runs} == {None} and freed != held


@pytest.mark.parametrize(
    ("given", "keeps"), [("", 1), ("seed=3", 1), ("seed=0", 0), ("replicas=2", 0)]
)
def test_without_noise_another_seed_or_a_replica_has_new_momenta(planned, given, keeps):
    start = stored("a.gsd", field="kremer_grest", integrator="nose_hoover", seed=3)
    assert (planned(MD, start, *given.split())[0][0].start.momenta is not None) == keeps


def test_several_starts_keep_their_own_settings_each(command):
    assert not command(*PAIR, "dt=0.005", "output=a") and not command(*PAIR, "output=b")
    both = f"start=[a/{DIBLOCK}.gsd,b/{DIBLOCK}.data]"
    assert not command(PAIR[0], *PAIR[2:], both, "thermo_every=20", "output=c")
    assert [float(row["time"]) for row in rows("c/thermo.csv")] == [0.1, 0.2, 0.2, 0.4]
    assert "timestep 0.005" in Path("c/in.lammps").read_text()
    assert "timestep 0.01" in Path(f"c/{DIBLOCK}-start2.lammps").read_text()
    assert "experiment=copolymer_md" in command(MD, f"start=a/{DIBLOCK}.gsd", "output=d")


def as_version_0_3(path, frame, columns):
    own = {name: each for name, each in columns.items() if name.startswith("particles/")}
    hoomd_gsd.append_frame(path, frame, own)


def test_version_0_3_is_continued_by_its_summary_or_with_a_note(command, monkeypatch):
    def interrupted(path, frame, columns):
        if frame.step == 2000:
            raise KeyboardInterrupt
        as_version_0_3(path, frame, columns)

    first = *PAIR[:2], "steps=2000", "frames=2", "dt=0.005", "output=old"
    with monkeypatch.context() as patch:
        patch.setattr(continuing, "append_frame", interrupted)
        assert command(*first) == 130
    assert not command(*first) and summary("old")["resumed_from"] >= 1000
    assert not read_start(file := f"old/{DIBLOCK}.gsd").settings
    assert not command(PAIR[0], *PAIR[2:], f"start={file}", "output=new")
    assert read(f"new/{DIBLOCK}.gsd").times.tolist() == [10, 10.1] and not summary("new")["notes"]
    assert not command(PAIR[0], *PAIR[2:], f"start={shutil.copy(file, 'a.gsd')}", "output=lone")
    assert "integrator=langevin friction=0.1 dt=0.01" in summary("lone")["notes"][0]


def test_the_windows_of_version_0_3_are_told_apart_by_their_numbers(planned):
    frame = replace(md.melt(md.kremer_grest(1.5), 30, 10, 0.02), step=100)
    files = [stored(f"trajectory-{number}.gsd", frame)[6:] for number in range(1, 5)]
    used = OWN | {"dt": 0.01, "umbrella_centres": [5, 9], "umbrella_stiffness": 0.3}
    about = {"run_id": "", "experiment": "crystal_md", "runs": 4, "schedule": [[1, 1, 100]]}
    Path("summary.json").write_text(json.dumps(about | {"results": files, "settings": used}))
    runs, _ = planned(MD, "start=*.gsd")
    assert [run.dynamics.umbrella_centre for run in runs] == [5, 5, 9, 9]


def test_the_next_command_reads_only_this_runs_files(command, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "polyjax")
    output = "output=T=0.5, [it's]"
    assert not command(*PAIR, output)
    assert not command(*PAIR, "replicas=2", "overwrite=true", output)
    words = shlex.split([line for line in caplog.messages if line.startswith("Next:")][-1])
    seen = []
    monkeypatch.setattr(Experiment, "run", lambda _, settings, __: seen.append(settings.data))
    assert not command(*words[2:])
    frames = read(seen[0].path, runs=seen[0].runs)
    assert [each.path.name for each in frames.sources] == [f"{DIBLOCK}-{n}.gsd" for n in (1, 2)]
