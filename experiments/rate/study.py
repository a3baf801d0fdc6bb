"""How long isothermal replicas wait for a nucleus, beside a steered run. See README.md."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments.tools import Bench, main, panels, table

NUCLEUS = 100
"""The beads of a domain that counts as a nucleus, in comparing free and steered runs."""


def study(bench: Bench) -> tuple[Figure, dict[str, Any]]:
    long = bench.pick(
        small={"n_chains": 30, "T_start": 0.69}, paper={"n_chains": 1000, "T_start": 0.77}
    )
    waiting = bench.pick(
        small={"replicas": 8, "steps": 500_000, "frames": 50},
        paper={"replicas": 40, "steps": 20_000_000, "frames": 400},
    )
    short = {"n_chains": 200, "chain_length": 10, "T_start": 0.58, "steps": 240_000, "frames": 80}
    short["replicas"] = bench.pick(small=12, paper=200)
    warmer = short | {"T_start": 0.61, "steps": 600_000, "frames": 150}
    warmer["equilibration_steps"] = 50_000
    pushed = {"replicas": 3, "steps": 12_000, "frames": 6, "equilibration_steps": 0}
    pushed["umbrella_centres"] = 30 * long["n_chains"]

    steered = labelled(bench, "steered", long | pushed, {})
    folders = {
        "10 beads, T = 0.61": labelled(bench, "warmer", warmer, {}),
        "10 beads, T = 0.58": labelled(bench, "short", short, {}),
        "100 beads": labelled(bench, "isothermal", long | waiting, {"model": steered / "model"}),
        "100 beads, steered": steered,
    }
    figure, all_axes = panels(2, 2)
    results = {}
    for axes, (name, folder) in zip(all_axes, folders.items(), strict=True):
        columns, firsts = table(folder / "crystallinity.csv"), []
        for run in np.unique(columns["run"]):
            steps, sizes = (
                columns[key][columns["run"] == run] for key in ("step", "largest_domain")
            )
            axes.plot(steps / 1000, sizes, lw=1)
            firsts.append(int(steps[sizes >= NUCLEUS][0]) if sizes.max() >= NUCLEUS else None)
        axes.set(title=name, xlabel="thousand steps", ylabel="largest domain (beads)")
        axes.set_ylim(-10, max(axes.get_ylim()[1], NUCLEUS))
        summary = json.loads((folder / "summary.json").read_text())
        results[name] = {"first_step_with_a_nucleus": firsts, "answer": summary["answer"]}
    return figure, results


def labelled(bench: Bench, name: str, simulation: dict, analysis: dict) -> Path:
    folder = bench.run(name, "crystal_md", simulation)
    data = {"data.path": folder / "trajectory-*.gsd", "data.thermo": folder / "thermo.csv"}
    data |= {"data.runs": "separate", "data.dt": 0.01, "labels_format": "gsd"}
    return bench.run(f"{name}-labels", "crystal_ae", data | analysis)


if __name__ == "__main__":
    main(study, __file__)
