"""Rates, from trajectories and records whose answers were set beforehand."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.calibration.kinetics import run_of
from polyjax import PolyjaxError, analyze_crystal
from polyjax.crystal.kinetics.avrami import fit_avrami
from polyjax.crystal.kinetics.conditions import clocks
from tests.crystal.built import folded_stack, from_corner, grown
from tests.systems import dump_text


def ball(radius):
    return lambda centres, cell: np.linalg.norm(from_corner(centres, cell), axis=1) < radius


def disc(radius):
    def is_inside(centres, cell):
        x, y, z = from_corner(centres, cell).T
        return (np.hypot(x, y) < radius) & (np.abs(z) < 4)

    return is_inside


def growing(shape, radii, seed=0):
    return [grown(shape(radius), 1000 * n, seed=seed)[0] for n, radius in enumerate(radii)]


def numbers(result):
    return {name: each["value"] for name, each in result.summary["measures"].items()}


@pytest.mark.parametrize(("shape", "along"), [(ball, 2), (disc, 0)])
def test_a_crystal_grows_at_its_set_rate_until_it_meets_its_image(shape, along, sample_model):
    frames = growing(shape, [4, 4.6, 5.2, 5.8, 6.4, 7, 7.6, 12, 12])
    result = analyze_crystal(frames, model=sample_model, dt=0.01)
    assert numbers(result)["growth_rate_across"] == pytest.approx(0.06, rel=0.12)
    assert numbers(result)["growth_rate_along"] == pytest.approx(0.06 * along, abs=0.025)
    assert result.tables["growth"]["end"].between(40, 60).tolist() == [True]
    assert result.tables["crystallinity"]["time"].tolist() == list(range(0, 90, 10))
    assert "many nuclei" in result.summary["left_out"]["avrami_exponent"]
    assert "separate runs" in result.summary["left_out"]["nucleation_rate"]


def test_a_ramp_gives_no_rates(sample_model):
    frames = growing(ball, [4, 5, 6, 7])
    left_out = analyze_crystal(frames, model=sample_model, T_start=0.8, T_end=0.7).summary[
        "left_out"
    ]
    for name in ("nucleation_rate", "growth_rate_across", "avrami_exponent"):
        assert "temperature is not constant" in left_out[name]


def test_a_labelled_stack_has_its_period_and_tilt(sample_model):
    result = analyze_crystal(folded_stack(25, 25, period=20)[0], model=sample_model, axis="z")
    found = numbers(result)
    assert found["long_period"] == pytest.approx(20) and found["chain_tilt"] == pytest.approx(
        25, abs=2
    )
    assert found["lamellar_thickness"] == pytest.approx(12 * np.cos(np.radians(25)), rel=0.12)
    assert found["adjacent_reentry"] > 0.95 and abs(found["hermans_amorphous"]) < 0.15
    assert found["hermans_crystal"] == pytest.approx(0.73, abs=0.1)  # noise and folds lower it
    stems = result.tables["stems"]
    assert list(stems)[:5] == ["step", "domain", "molecule", "beads", "length"]
    assert (stems["beads"] > 12).sum() == 288 and len(stems) < 295  # a few tails lie along a stem
    assert "Stems and the largest domain" in result.report


def test_separate_runs_share_a_model_and_nothing_else(sample_model, tmp_path):
    for run, wait in enumerate([1, 4, 9, 20]):
        radii = np.clip(np.arange(12) - wait + 4.0, None, 8) * (np.arange(12) >= wait)
        text = "".join(map(dump_text, growing(ball, radii, seed=run)))
        (tmp_path / f"run{run}.dump").write_text(text)
        (tmp_path / f"run{run}.csv").write_text("step,T\n0,0.7\n11000,0.7\n")
    result = analyze_crystal(tmp_path / "*.dump", model=sample_model, thermo=tmp_path / "*.csv")
    alone = analyze_crystal(tmp_path / "run1.dump", model=sample_model, T_start=0.7, T_end=0.7)
    for name in ("domains", "events", "chains", "stems", "crystallinity"):
        own = result.tables[name].query("run == 1").reset_index(drop=True)
        columns = [each for each in own if each != "run" and "hermans" not in each]
        assert np.array_equal(
            *(t[columns].astype(object).fillna(0) for t in (own, alone.tables[name]))
        )
    assert result.summary["answer"].startswith("There is crystal in 3 of the 4 runs.")
    rate, volume = result.summary["measures"]["nucleation_rate"], 20 * 20 * 24 * np.sqrt(0.75)
    assert rate["low"] < 3 / (25_000 * volume) < rate["high"]
    assert rate["value"] == pytest.approx(3 / (25_000 * volume), rel=0.3)
    assert all(title in result.report for title in ("The runs", "First passage", "Growth rates"))
    assert result.labels[13].equals(alone.labels[1])


def test_runs_may_differ_in_size(sample, sample_model, tmp_path):
    for name, frame in (("a", sample[-1]), ("b", folded_stack(25, 25, period=20)[0])):
        (tmp_path / name).write_text(dump_text(frame))
    result = analyze_crystal(tmp_path / "*", runs="separate", model=sample_model)
    assert [each["analysed_beads"] for each in result.summary["by_run"]] == [
        len(labels) for labels in result.labels
    ]


@pytest.mark.parametrize("exponent", [2, 3, 4])
def test_the_avrami_exponent_is_that_of_the_law(exponent):
    times = np.linspace(0, 100, 41)
    crystal = 0.6 * (1 - np.exp(-((np.maximum(times - 8, 0) / 35) ** exponent)))
    noisy = crystal * np.random.default_rng(0).normal(1, 0.005, len(times))
    fit = fit_avrami(times, noisy, n_nuclei=100)
    assert fit.exponent.value == pytest.approx(exponent, rel=0.06)
    with pytest.raises(PolyjaxError, match="still grows"):
        fit_avrami(times[:17], noisy[:17], n_nuclei=100)


def test_a_ramp_at_constant_volume_shows_in_the_bonds():
    sizes = 100 + 40 * np.arange(20.0)[:, None]
    run = replace(run_of(sizes), bond_variances=np.random.default_rng(0).normal(1, 0.02, 20))
    assert len(clocks([run])[0]) == 20
    with pytest.raises(PolyjaxError, match="vibration of the bonds drifts"):
        clocks([replace(run, bond_variances=run.bond_variances * np.linspace(1, 0.85, 20))])


@pytest.mark.parametrize(
    ("beads", "steepest"),
    [
        ([3000, 3019, 2990, 3010, 2500, 900, 0, 25, 0], None),
        ([3000, 3100, 2950, 3080, 3020, 2940, 3060], None),
        ([0, 0, 100, 900, 1000, 500, 0], 2),
        ([3000, 3100, 3210, 3400, 3500, 3590, 3700], 2),
    ],
)
def test_only_a_crystal_that_grows_has_a_steepest_growth(beads, steepest):
    assert run_of(np.array(beads, float)[:, None]).kinetics.steepest == steepest


def test_a_melting_run_has_no_growth_and_joins_its_logs(shared):
    folder = shared / "generated" / "crystals"
    result = analyze_crystal(folder / "c20*.dump.gz", thermo=folder / "c20*.log")
    assert result.summary["steepest_growth"] is None
    assert "ranges from 203 to 535" in result.summary["left_out"]["growth_rate_across"]
    assert numbers(result)["heat_capacity_peak_T"] == pytest.approx(422, abs=6)
    assert set(result.tables["heat_capacity"]["unit"]) == {"kcal/(mol K) per atom"}
    assert "Heat capacity" in result.figures
