"""The temperature of each frame."""

import gzip

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose

from polyjax import PolyjaxError, read
from polyjax.analysis import thermo as analysis_thermo
from polyjax.analysis.thermo import Temperatures
from polyjax.config import CrystalDataSettings, CrystalSettings
from polyjax.io.formats.thermo_records import read_record
from polyjax.io.thermo import ramp_temperatures
from tests.io.files import (
    MISREAD,
    RECORDS,
    frame_at,
    recorded_temperatures,
    write_dump,
    write_xtc,
    xyz_text,
)
from tests.systems import dump_text

START = "Per MPI rank memory allocation (min/avg/max) = 3.1 | 3.1 | 3.1 Mbytes\n"
END = "Loop time of 0.1 on 1 procs for 10 steps with 30 atoms\n\nHistogram: 1 0 0\n1 2 3\n"
XVG = """# gmx energy
@    title "GROMACS Energies"
@    xaxis  label "Time ({unit})"
@    yaxis  label "(kJ/mol), (K)"
@ s0 legend "Potential"
@ s1 legend "Temperature"
    0.000000  -1200.5  450.000000
    {end}  -1300.5  300.000000
"""


def log(*runs, header="Step Temp Press"):
    blocks = [f"{START}{header}\n{rows}{END}" for rows in runs]
    return "LAMMPS (22 Jul 2025)\nthermo_style custom step temp press\n" + "".join(blocks)


@pytest.fixture
def at(tmp_path, saved):
    def temperatures(steps, record):
        path = saved(record) if isinstance(record, str) else record
        return recorded_temperatures(read(write_dump(tmp_path / "run", steps)), path)

    return temperatures


@pytest.mark.parametrize(
    "text",
    [
        "step,T\n0,0.9\n10,0.8\n",
        "step;T\n0;0.9 # hold\n10;0.8\n",
        "step;T\n0;0,9\n10;0,8\n",
        "step\tT\n0\t0.9\n10\t0.8\n",
        "\ufeff# run 3\r\nTemp, Step ,x\r\n\r\n0.8,10,a\r\n0.9,0,b\r\n",
        "Cooling run\n\nstep,T\n0,0.9\n10,0.8\n",
        "step,t,T\n0,0,0.9\n10,1,0.8",
        "step,T\n-,K\n0,0.9\n10,0.8\n",
        "step,t\n0,0.9\n10,0.8\n",
        "STEP,T,TEMPERATURE (K)\n0,0,0.9\n10,1,0.8",
        "step,T,T_set\n0.000,1,0.9\n10.000,1,0.8\n",
        "# step,T\n0.0e+00,0.9\n1.0e+01,0.8\n",
        "step,T\n0,0.9\n4,0.86\n8,5\n6,0.84\n8,0.82\n10,0.8\n",
        "# Time-averaged data for fix 2\n# TimeStep c_pe c_thermo_temp\n0 1 0.9\n10 1 0.8\n20 1",
        "# Time-averaged data for fix 2\n# TimeStep v_T\n0 0.9\n10 0.8\n",
        log("0 0.9 1\nWARNING: FENE bond too long: 4 1 2\n4 0.86 1\n", "4 0.86 1\n10 0.8 1\n"),
        log("0 0.9 1\nSHAKE stats (type/ave/delta) on step 0\n10 0.8 1\n") + START + "Step Temp\n1",
        log("0 0 1\n2 0 1\n", "0 0.9 1\n10 0.8 1\n"),
        log("0.9 0\n0.8 10\n", header="   Temp   Step  "),
        log("data:\n  - [0, 0.9, ]\n  - [10, 0.8, ]\n...\n", header="keywords: ['Step', 'Temp', ]"),
        log(
            "TotEng = 1 Temp = 0.9\n---- Step 10 ----- CPU = 1 (sec) ----\nTotEng = 1 Temp = 0.8\n",
            header="------------ Step 0 ----- CPU = 0 (sec) -------------",
        ),
    ],
    ids=lambda text: text[-30:],
)
def test_records_as_users_have_them(at, text):
    assert_allclose(at([0, 5, 10, 11], text), [0.9, 0.85, 0.8, nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step,rho\n0,1\n", "header 'step,rho'"),
        ("", "header ''"),
        ("step,T\n0,0,9\n", "line 2 has 3 cells"),
        ("step,T\n\n0,nan\n", "line 3"),
        ("step,t,E\n0,0,1\n10,0.1,1\n", "rises like a time"),
        ("step,T [ps]\n0,0\n10,0.1\n", "header"),
        ("step,T\n0,0.9\n500.000,0.8\n", "line 3 has the step '500.000'"),
        ("step;T\n0;0,9\n500,000;0,8\n", "line 3 has the step"),
        ("# TimeStep c_hot_temp c_cold_temp\n0 1 2\n", "several temperatures"),
        ("step T\n0 1\n5\n10 1\n", "line 3 has 1 values"),
        (log("0 1\n", header="Step Press"), "no thermo output with Step and Temp"),
        (log("0 2 1\n20 2 1\n", "0 1 1\n20 1 1\n"), "unclear which rows"),
        (XVG.format(unit="ps", end=20), "does not state its times"),
        (XVG.format(unit="ps", end=20).replace("Temperature", "Pressure"), "gmx energy"),
    ],
    ids=lambda text: text[-30:],
)
def test_unclear_records_are_refused(at, text, message):
    with pytest.raises(PolyjaxError, match=message):
        at([0, 10], text)


def test_the_time_is_not_taken_for_the_temperature(at):
    assert_allclose(at([0, 2_000_000], MISREAD / "thermo_time_as_T.csv"), [450, 300])


def test_stages_are_matched_in_turn_or_refused(at):
    assert_allclose(at([0, 1000, 0, 500], MISREAD / "thermo_reset.csv"), [0.9, 0.9, 0.7, 0.7])
    with pytest.raises(PolyjaxError, match="Stages in that file: 2; in the frames: 1"):
        at([0, 1000], MISREAD / "thermo_reset.csv")
    with pytest.raises(PolyjaxError, match="Stages in that file: 1; in the frames: 2"):
        at([0, 10, 0], "step,T\n0,1\n10,2\n")


def test_a_run_that_prints_no_temperature_leaves_a_gap(at, tmp_path):
    text = (
        log("0 1 1\n10 1 1\n") + log("10 5\n20 5\n", header="Step Press") + log("20 2 1\n30 2 1\n")
    )
    (tmp_path / "log.gz").write_bytes(gzip.compress(text.encode()))
    assert_allclose(at([10, 15, 20, 25], tmp_path / "log.gz"), [1, nan, 2, 2])


@pytest.mark.parametrize(("unit", "end"), [("ps", 20.2), ("ns", 0.0202)])
def test_an_xvg_file_is_matched_by_time(tmp_path, saved, unit, end):
    pytest.importorskip("MDAnalysis")
    frames = read(write_xtc(tmp_path / "run", [0, 5050, 10100, 15150], [0, 10.1, 20.2, 30.3]))
    record = saved(XVG.format(unit=unit, end=end))
    assert_allclose(recorded_temperatures(frames, record), [450, 375, 300, nan])


def test_dumps_and_titles_state_their_time(saved):
    dump = read(saved("ITEM: TIME\n2.5\n" + dump_text(frame_at(0)) + dump_text(frame_at(9))))
    assert [frame.time for frame in dump] == [2.5, None]
    titles = ["T=300 Time=1e2", "PE t=  5.00000 step= 7", "T=300"]
    frames = read(saved("".join(xyz_text(frame_at(0).positions, title) for title in titles)))
    assert_allclose(frames.times, [100, 5, nan])


def test_frames_without_steps_take_only_a_table_that_counts_them(saved):
    frames = read(saved("".join(xyz_text(frame_at(step).positions) for step in range(3))))
    assert_allclose(recorded_temperatures(frames, saved("step,T\n0,3\n2,1\n")), [3, 2, 1])
    with pytest.raises(PolyjaxError, match="does not state its steps"):
        recorded_temperatures(frames, saved("step,T\n0,3\n2000,1\n"))


def test_a_ramp_refuses_steps_that_start_again(tmp_path):
    with pytest.raises(PolyjaxError, match="start again"):
        ramp_temperatures(read(write_dump(tmp_path / "run", [0, 10, 0, 20])), 1.0, 2.0)


def test_chosen_frames_keep_the_temperature_of_their_stage(tmp_path):
    path = write_dump(tmp_path / "run", [0, 1000, 0, 1000])
    data = CrystalDataSettings(path, frames="1::2", thermo=str(MISREAD / "thermo_reset.csv"))
    whole = read(path)
    thermo = Temperatures.of(CrystalSettings(data=data), whole, whole[1::2])
    assert_allclose(thermo.temperatures, [0.9, 0.7])


COOLED = [1, 0.6696, 0.7404, 0.8189, 0.8443, 0.9452, 0.7699, 0.7273, 0.7010, 0.5753, 0.5188]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((f"{name}.log", COOLED) for name in ("colname2", "multi", "norm", "renamed", "prints")),
        ("fixprint2.log", np.interp(range(11), [0, 5, 10], COOLED[::5])),
        ("cpu.log", [1, 0.6711, 0.75, 2.9896, 3.1908, 3.3734, 2.8476, 2.5866, 1, 1.6054, 1.1704]),
        (
            "avetime.yaml",
            [nan, 0.57, 0.6751, 0.8001, 0.8605, 0.8798, 0.8081, 0.7137, 0.6676, 0.618, 0.5511],
        ),
    ],
)
def test_what_lammps_really_writes(at, name, expected):
    assert_allclose(at(range(0, 1001, 100), RECORDS / name), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["colname2.log", "multi.log", "norm.log"])
def test_energies_are_per_atom_whatever_the_log_calls_them(name):
    rows = read_record(RECORDS / name).by_file[""]
    assert rows["enthalpy"][[0, -1]] == pytest.approx([-11.6826, -7.6202], abs=1e-4)
    assert set(rows["unit"]) == {"k_B per atom"} and not rows["is_jump"].any()


def test_totals_and_values_per_atom_are_not_joined_where_no_command_tells_them_apart():
    rows = read_record(RECORDS / "silent.log").by_file[""]
    assert rows["clock"][rows["is_jump"]].tolist() == [500]


def test_printed_lines_that_look_like_thermo_rows_are_refused(at):
    with pytest.raises(PolyjaxError, match="fix print"):
        at([0, 10], log("0 0.9 1\n5 5.04 128\n10 5.04 128\n10 0.8 1\n"))


def test_no_temperature_is_interpolated_across_a_missing_run(at):
    assert_allclose(at([10, 50, 100], log("0 1 1\n10 1 1\n", "100 2 1\n110 2 1\n")), [1, nan, 2])


def temperatures_of(folder, thermo, runs=None):
    whole = read(folder / "**" / "*.dump", runs=runs)
    data = CrystalDataSettings(thermo=[str(folder / each) for each in thermo])
    return Temperatures.of(CrystalSettings(data=data), whole, whole).temperatures


def write_stage(path, steps, temperature, **how):
    path.parent.mkdir(exist_ok=True)
    write_dump(path.with_suffix(".dump"), steps, **how)
    path.with_suffix(".log").write_text(log("".join(f"{n} {temperature} 1\n" for n in steps)))


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_records_are_joined_as_their_dumps_are(tmp_path, order):
    write_stage(tmp_path / "a", [0, 10, 20, 30], 1)
    write_stage(tmp_path / "b", [20, 30, 40], 2)
    assert temperatures_of(tmp_path, [f"{name}.log" for name in order]).tolist() == [1, 1, 2, 2, 2]


def test_stages_that_each_count_from_zero_keep_their_order(tmp_path):
    write_stage(tmp_path / "a", [0, 10], 1)
    write_stage(tmp_path / "b", [0, 10], 2, branch=1)
    assert temperatures_of(tmp_path, ["*.log"], "joined").tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("separator", ["-", "/"])
def test_each_replica_joins_its_own_records(tmp_path, separator):
    for seed in (0, 1):
        for stage, steps in enumerate([[0, 10], [10, 20]]):
            write_stage(
                tmp_path / f"{seed}{separator}{stage}", steps, 1 + 2 * seed + stage, seed=seed
            )
    assert temperatures_of(tmp_path, ["**/*.log"]).tolist() == [1, 2, 2, 3, 4, 4]


def test_one_record_of_many_replicas_is_read_once(tmp_path, monkeypatch):
    for seed in range(3):
        write_dump(tmp_path / f"{seed}.dump", [0, 10], seed=seed)
    rows = (f"{step},{seed + 1},{seed}.dump\n" for seed in range(3) for step in (0, 10))
    (tmp_path / "thermo.csv").write_text("step,T,file\n" + "".join(rows))
    opened = []
    monkeypatch.setattr(
        analysis_thermo, "read_record", lambda path: opened.append(path) or read_record(path)
    )
    assert temperatures_of(tmp_path, ["thermo.csv"]).tolist() == [1, 1, 2, 2, 3, 3]
    assert len(opened) == 1
