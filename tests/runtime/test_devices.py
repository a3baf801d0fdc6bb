"""Several devices and several jobs give what one gives."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import polyjax
from tests.results import summary

MODEL = Path(__file__).parents[1] / "data" / "crystal_model_v1"
REPLICAS = ["experiment=copolymer_md", "n_chains=10", "steps=400", "frames=3"]

ON_FOUR_DEVICES = """
import sys, jax, numpy as np
jax.config.update("jax_num_cpu_devices", 4)
import polyjax
from polyjax import run, samples
from polyjax.crystal.polymer import PolymerFrames
from polyjax.runtime.parallel import gather, mesh_for, scatter

frames = polyjax.read(samples.PVA_TRAJECTORY)
model = polyjax.fit_crystal(frames)
model.save("model")
chain_frames = PolymerFrames(frames, model.probe)
used = chain_frames.measure(range(6), lambda *seen: seen[-1].packed.device.id)
assert list(used) == [0, 1, 2, 3, 0, 1]
sharded = scatter(np.arange(6), mesh_for(6))
shards = [shard.data.tolist() for shard in sharded.addressable_shards]
assert shards == [[0, 4], [1, 5], [2, 0], [3, 1]]
assert gather(sharded, mesh_for(6), 6).tolist() == list(range(6))
run.main()
"""


def test_four_devices_give_the_results_of_one(command, sample, sample_model):
    subprocess.run(
        [sys.executable, "-c", ON_FOUR_DEVICES, *REPLICAS, "replicas=5", "output=four"],
        env=os.environ | {"JAX_PLATFORMS": "cpu"},
        check=True,
    )
    with jax.default_device(jax.devices("cpu")[0]):
        assert not command(*REPLICAS, "replicas=2", "output=one")
    assert summary("four")["runs_per_device"] == [2, 1, 1, 1]
    for one, four in zip(polyjax.read("one/*.gsd"), polyjax.read("four/*.gsd")[:8], strict=True):
        np.testing.assert_array_equal(one.positions, four.positions)

    if jax.default_backend() == "cpu":
        for frame in sample[::11]:
            one, four = (
                float(model.label(frame).ae.mean())
                for model in (sample_model, polyjax.load_model("model"))
            )
            assert four == pytest.approx(one, abs=2e-4)


def test_parts_from_submitit_merge_into_what_one_job_writes(command, no_figures):
    pytest.importorskip("submitit")
    labelling = "experiment=crystal_ae", f"model={MODEL}", "data.frames=::5"
    split = "-m", "hydra/launcher=submitit_local", "parts=2", "output=parts"
    subprocess.run(
        [sys.executable, "-m", "polyjax.run", *labelling, *split, "part=range(2)"], check=True
    )
    assert not command(*labelling, "merge=parts", "output=merged")
    assert not command(*labelling, "output=whole")
    for name in (
        "labels.lammpstrj",
        "crystallinity.csv",
        "domains.csv",
        "events.csv",
        "chains.csv",
    ):
        assert Path("merged", name).read_bytes() == Path("whole", name).read_bytes()

    assert "no finished part" in command(
        *labelling, "sl_threshold=9", "merge=parts", "output=other"
    )
    Path("parts/1/summary.json").unlink()
    assert "have not finished: 1" in command(*labelling, "merge=parts", "output=other")
    assert "needs a stored model" in command("experiment=crystal_ae", "parts=2", "part=0")


# Stands in for Slurm: it runs the script's command at once, as the one job of an array.
SBATCH = """#!/bin/sh
cp "$1" submitted.sh
export SLURM_JOB_ID=7 SUBMITIT_EXECUTOR=slurm
sh -c "$(sed -n 's/^srun .* --error [^ ]* //p' "$1")" > job.log 2>&1 &
echo Submitted batch job 7
"""


def test_the_a100_preset_requeues_says_that_it_waits_and_needs_its_gpu(tmp_path):
    pytest.importorskip("submitit")
    for name, script in {"sbatch": SBATCH, "srun": "", "sacct": "#!/bin/sh"}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    arguments = "-m", "experiment=sequences", "count=2", "hydra/launcher=a100", "output=out"
    done = subprocess.run(
        [sys.executable, "-m", "polyjax.run", *arguments],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "JAX_PLATFORMS": "cpu"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    lines = (tmp_path / "submitted.sh").read_text().splitlines()
    assert "#SBATCH --requeue" in lines and "#SBATCH --gres=gpu:a100:1" in lines
    assert "squeue" in done.stdout and "Traceback" not in done.stderr
    assert done.returncode == 1 and "asked for a GPU, and JAX cannot use one" in done.stderr


def test_the_a100_preset_is_refused_where_hydra_would_ignore_it(command):
    pytest.importorskip("submitit")
    assert "Put -m first" in command("experiment=sequences", "hydra/launcher=a100")
