"""Jobs that share a cache of compiled code, or a GPU, do not harm each other."""

import os
import subprocess
import sys

import pytest
from filelock import FileLock
from omegaconf import OmegaConf

from polyjax import run
from polyjax.runtime.compile_cache import prune
from polyjax.runtime.gpu_sharing import take_gpus

JOB = """
import jax, numpy as np
from polyjax.device import keep_compiled_code
keep_compiled_code()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
for size in (1, 2, 3):
    jax.jit(lambda x: x + 1)(np.ones(size))
"""


def test_a_job_ignores_the_lock_and_replaces_only_the_damaged_entry(tmp_path):
    own = {name: value for name, value in os.environ.items() if not name.startswith("JAX_COMP")}
    own["XDG_CACHE_HOME"] = str(tmp_path)
    subprocess.run([sys.executable, "-c", JOB], env=own, check=True)
    damaged, *healthy = tmp_path.rglob("*lambda*-cache")
    damaged.write_bytes(damaged.read_bytes()[:50])
    written = [entry.stat().st_mtime_ns for entry in healthy]
    with FileLock(damaged.with_name(".lockfile")):  # under it, JAX could not write the entry again
        subprocess.run([sys.executable, "-c", JOB], env=own, check=True)
    assert damaged.stat().st_size > 50 and len(healthy) == 2
    assert [entry.stat().st_mtime_ns for entry in healthy] == written


def test_the_entries_that_were_used_last_stay(tmp_path):
    for name, used in {"a-cache": 3, "b-cache": 1, "c-cache": 2, "mine.txt": 0}.items():
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (used, 0))
    prune(tmp_path, 250)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-cache", "c-cache", "mine.txt"]


@pytest.mark.parametrize(
    ("swept", "wanted", "cards", "fraction"),
    [
        (["seed=0,1"], 1, ["2", "5"], None),
        (["seed=range(3)", "R_max=2,3", "data.path=[a,b]"], 1, ["2", "5"] * 3, "0.25"),
        (["seed=0,1"], 2, ["2,5"] * 2, "0.375"),
    ],
)
def test_local_jobs_are_dealt_the_cards_and_their_memory(
    swept, wanted, cards, fraction, monkeypatch
):
    monkeypatch.setattr(run, "_show_progress", lambda: None)
    monkeypatch.setattr(os, "environ", parent := {"CUDA_VISIBLE_DEVICES": "2,5"})
    hydra = {"launcher": {"_target_": "LocalLauncher"}, "sweeper": {}, "overrides": {"task": swept}}
    run.AroundSweep().on_multirun_start(OmegaConf.create({"hydra": hydra}))
    for job, card in enumerate(cards):
        monkeypatch.setattr(os, "environ", own := parent | {"CUDA_VISIBLE_DEVICES": ""})
        take_gpus(job, wanted)
        assert own["CUDA_VISIBLE_DEVICES"] == card
        assert own.get("XLA_PYTHON_CLIENT_MEM_FRACTION") == fraction
