"""The heat capacity, from real records and from ones whose answers were set beforehand."""

import numpy as np
import pytest

from polyjax.crystal.measures import Measures
from polyjax.io.formats.thermo_records import make_rows, read_record
from tests.io.files import RECORDS

COOLING = np.linspace(0.9, 0.7, 2000)


def measured(rows, is_box_fixed=False, pressure=None, span=(0, np.inf)):
    measures = Measures("length", "time")
    measures.of_record([rows], span, is_box_fixed, pressure)
    return measures


def enthalpy(temperatures, noise=0.005, width=0.01):
    exact = 5 * temperatures + 0.5 * np.tanh((temperatures - 0.78) / width)
    return np.random.default_rng(0).normal(exact, noise)


def record(temperatures, **columns):
    return make_rows(np.arange(len(temperatures)), T=temperatures, **columns)


@pytest.mark.parametrize(
    ("name", "kind", "slope"),
    [("melt_ramps.csv.gz", "Cp", 4), ("liquid2.log.gz", "Cp", 4), ("nvt1.log.gz", "Cv", 1.9)],
)
def test_a_liquid_has_its_slope_and_no_peak(name, kind, slope):
    for rows in read_record(RECORDS / name).by_file.values():
        measures = measured(rows)
        assert not measures.found and "no peak" in measures.left_out["heat_capacity_peak_T"]
        assert measures.heat.kind == kind
        assert measures.heat.mean.value == pytest.approx(slope, rel=0.08)
        assert measures.heat.table()["value"].mean() == pytest.approx(slope, rel=0.1)


@pytest.mark.parametrize("noise", [0, 0.005])
def test_the_peak_is_the_one_that_was_put_in(noise):
    found = measured(record(COOLING, enthalpy=enthalpy(COOLING, noise))).found
    height, where = found["heat_capacity_peak"], found["heat_capacity_peak_T"]
    assert abs(height.value - 55) < 3 * height.error + 0.01 < 1.5
    assert where.value == pytest.approx(0.78, abs=3e-4)


def test_exact_values_on_a_line_or_a_bend_have_no_peak():
    for heats in (5 * COOLING, np.exp(10 * COOLING), 0 * COOLING, np.maximum(COOLING, 0.8)):
        assert not measured(record(COOLING, enthalpy=heats)).found


def test_a_jump_between_two_rows_has_a_temperature_and_no_height():
    measures = measured(record(COOLING, enthalpy=enthalpy(COOLING, width=1e-6)))
    assert measures.found["heat_capacity_peak_T"].value == pytest.approx(0.78, abs=1e-3)
    assert "too sharp" in measures.left_out["heat_capacity_peak"]


def test_of_a_cycle_the_ramp_with_the_frames_counts():
    cycle = np.concatenate([COOLING, np.full(500, 0.7), COOLING[::-1]])
    rows = record(cycle, enthalpy=enthalpy(cycle - 0.05 * (np.arange(4500) > 2250)))
    for span, expected in (((0, 1900), 0.78), ((2600, 4500), 0.83)):
        where = measured(rows, span=span).found["heat_capacity_peak_T"]
        assert where.value == pytest.approx(expected, abs=1e-3)


def test_what_the_record_lacks_is_named():
    heats, breathing = enthalpy(COOLING), np.linspace(1, 0.9, 2000)
    for rows, reason in (
        (record(COOLING), "no column"),
        (record(np.random.default_rng(0).normal(0.8, 0.01, 2000), enthalpy=heats), "steady ramp"),
        (record(COOLING, enthalpy=heats, has_barostat=0), "constant volume"),
        (record(COOLING, energy=heats, size=breathing), "no enthalpy"),
    ):
        assert reason in measured(rows).left_out["heat_capacity_peak"]


def test_a_box_that_keeps_its_size_takes_the_energy():
    rows = record(COOLING, energy=2 * COOLING, enthalpy=5 * COOLING)
    slopes = [measured(rows, is_fixed).heat.mean.value for is_fixed in (True, False)]
    assert slopes == pytest.approx([2, 5])


def test_the_published_run_has_its_peak(shared):
    (rows,) = read_record(shared / "published" / "pva_thermo.csv").by_file.values()
    found = measured(rows, pressure=8).found
    assert found["heat_capacity_peak"].value == pytest.approx(89, abs=1.5)
    assert found["heat_capacity_peak_T"].value == pytest.approx(0.788, abs=1e-3)
    assert list(measured(rows).found) == ["heat_capacity_peak_T"]
