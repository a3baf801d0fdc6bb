"""Exchange of chains, and averages over time, on runs that are made to have known values."""

import numpy as np
import pytest

from polyjax import Frame, analyze_morphology
from polyjax.morphology.averages import UNITS, Averages
from polyjax.morphology.exchange import follow_chains
from polyjax.morphology.profiles import DensityProfile
from polyjax.system.tracking import Tracker

CENTRES = np.mgrid[:2, :2, :2].reshape(3, -1).T * 30.0


def micelles(homes, random, step):
    """A chain of 4 core and 2 corona beads in each given micelle, or anywhere for -1."""
    rays = random.normal(size=(len(homes), 1, 3))
    rays = rays * np.linspace(0.6, 4.6, 6)[:, None] / np.linalg.norm(rays, axis=2, keepdims=True)
    far = 15 + CENTRES[random.integers(8, size=len(homes))] + random.uniform(-7, 7, (len(homes), 3))
    positions = (np.where(homes[:, None] < 0, far, CENTRES[homes])[:, None] + rays).reshape(-1, 3)
    first = np.delete(np.arange(len(positions)), np.s_[5::6])
    frame = Frame.from_arrays(
        positions, [60] * 3, np.column_stack([first, first + 1]), types=[*"AAAABB"] * len(homes)
    )
    return Frame(frame.positions, frame.box, frame.ids, step, frame.types, bonds=frame.bonds)


def test_a_settled_run_gives_its_exchange_rate_its_free_chains_and_its_sizes():
    random, homes, frames = np.random.default_rng(0), np.arange(216) % 9 - 1, []
    for step in range(0, 2000, 100):
        frames.append(micelles(homes, random, step))
        leaving = random.choice(np.flatnonzero(homes >= 0), 19, replace=False)
        homes[random.choice(np.flatnonzero(homes < 0), 19, replace=False)] = homes[leaving]
        homes[leaving] = -1
    result = analyze_morphology(frames, fit_map=False, measures=False)
    found = result.tables["measures"].set_index("measure")["value"]
    assert found["exchange_rate"] == pytest.approx(-np.log(1 - 19 / 192) / 100, rel=0.1)
    assert found["number_mean"] == pytest.approx(24, abs=0.3)
    assert found["free_concentration"] == pytest.approx(24 / 60**3, rel=0.1)
    assert "no melt" in result.summary["left_out"]["spacing"]
    numbers = result.tables["aggregation_numbers"]
    assert numbers["share"].sum() == pytest.approx(1) and numbers["share"].max() > 0.7
    profile = result.tables["mean_profiles"].query("type == 'B'")
    shells = 4 * np.pi * profile["position"] ** 2 * np.diff(profile["position"]).mean()
    assert shells @ profile["density"] == pytest.approx(48, rel=0.06)
    assert "Density profiles" in result.figures and "exchange rate" in result.report


def test_chains_that_leave_in_a_fission_or_a_fusion_are_not_exchanged():
    before, now = np.repeat([1, 2, 3], [12, 6, 6]), np.repeat([1, 2, 3, 0], [7, 5, 11, 1])
    tracker = Tracker(before, 3)
    _, events = tracker.follow(now)
    table, counts = follow_chains(np.arange(24), before, tracker.of_bead, events)
    assert counts == {"fusions": 1, "fissions": 1, "exchanged": 1 / 24}
    assert dict(zip(table["kind"], table["chains"], strict=True)) == {"fusion": 6, "fission": 5}


def averages_of(values, fusions=0):
    count, nothing = len(values), DensityProfile("", np.empty(0), [], np.empty((0, 0)), {})
    table = dict.fromkeys([*UNITS, "exchanged", "share_free", "area"], np.full(count, np.nan))
    table |= {"fusions": np.full(count, fusions), "fissions": np.ones(count)}
    table |= {"step": np.arange(count), "weight_mean": values, "bridges_span": [""] * count}
    return Averages.of(
        table | {"file": ["run"]}, [np.empty(0)] * count, [nothing] * count, range(count)
    )


def test_errors_cover_and_a_run_that_drifts_or_is_short_is_left_out():
    random = np.random.default_rng(0)
    noise = np.apply_along_axis(np.convolve, 1, random.normal(size=(300, 103)), np.ones(4), "valid")
    found = [averages_of(30 + each).found.get("weight_mean") for each in noise]
    covered = [each.low < 30 < each.high for each in found if each]
    assert len(covered) > 285 and 0.58 < np.mean(covered) < 0.76
    growing = [averages_of(np.linspace(10, 50, 100) + each) for each in noise[:50]]
    assert all("weight_mean still rises" in each.left_out["number_mean"] for each in growing)
    assert "still fuse" in averages_of(np.full(20, 30.0), 4).left_out["weight_mean"]
    assert "fewer than 9 frames" in averages_of(np.full(8, 30.0)).left_out["weight_mean"]
