"""What `configs/` shows, and what the commands make of it."""

from dataclasses import asdict
from pathlib import Path

import pytest

from polyjax import PolyjaxError, samples
from polyjax.cli import EXPERIMENTS, Experiment
from polyjax.config import CrystalSettings
from polyjax.defaults import defaults
from polyjax.keys import flatten, merge


@pytest.fixture
def settings_of(command, monkeypatch):
    def compose(*arguments):
        seen = []
        monkeypatch.setattr(Experiment, "run", lambda _, settings, __: seen.append(settings))
        assert not command(*arguments)
        return seen[0]

    return compose


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_file_shows_every_setting_and_gives_the_librarys_defaults(settings_of, name):
    unset = EXPERIMENTS[name].settings()
    assert settings_of(f"experiment={name}") == unset
    shown = {*flatten(defaults(f"experiment/{name}")), "output", "overwrite", "seed"}
    of_other_groups = {"pressure", "friction", "bending", "density"}
    assert {*flatten(asdict(unset))} - shown <= of_other_groups


def test_groups_are_swapped(settings_of):
    crystal = settings_of(
        "experiment=crystal_ae", "method=paper", "data=pva_sample", "method.members=2"
    )
    assert (crystal.method.depth, crystal.method.members) == (14, 2)
    assert crystal.data.path == str(samples.PVA_TRAJECTORY)
    melt = settings_of("experiment=crystal_md", "integrator=langevin", "friction=1")
    assert (melt.integrator, melt.friction) == ("langevin", 1)


def test_a_value_that_is_given_counts_though_it_is_the_default(settings_of):
    assert settings_of("experiment=morphology", "beads_per_site=10").beads_per_site == 10
    assert settings_of("experiment=crystal_md_paper", "T_start=0.85").T_end == 0.75
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/hot.yaml").write_text(
        "# @package _global_\ndefaults: [crystal_md, _self_]\nT_start: 0.95\nT_end: 0.75\n"
    )
    own = settings_of("experiment=hot", "--config-dir", "mine")
    assert (own.T_start, own.T_end, own.steps) == (0.95, 0.75, None)


def test_text_and_numbers_become_the_type_of_their_setting(settings_of, monkeypatch):
    monkeypatch.setenv("TASK", "3")
    typed = "part=${oc.env:TASK}", "R_max=3", "data.frames=5", "overwrite=yes", "dr=auto"
    found = settings_of("experiment=crystal_ae", *typed)
    given = {"part": 3, "R_max": 3.0, "data.frames": "5", "overwrite": True, "dr": None}
    assert repr(found) == repr(merge(CrystalSettings(), given))
    assert repr([flatten(asdict(found))[key] for key in given]) == repr([*given.values()])
    for key, value in {"part": 1.5, "overwrite": 2, "seed": None, "model": ["a"]}.items():
        with pytest.raises(PolyjaxError, match=f"{key} is"):
            merge(CrystalSettings(), {key: value})
