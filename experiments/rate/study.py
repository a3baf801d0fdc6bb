"""A nucleation rate from isothermal replicas, and a steered run beside them. See README.md."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments.tools import Bench, main, panels, table

NUCLEUS = 200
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
    pushed = {"replicas": 3, "steps": 12_000, "frames": 6, "equilibration_steps": 0}
    pushed["umbrella_centres"] = 30 * long["n_chains"]

    steered = labelled(bench, "steered", long | pushed, {})
    folders = {
        "short": labelled(bench, "short", short, {}),
        "long": labelled(bench, "isothermal", long | waiting, {"model": steered / "model"}),
        "steered": steered,
    }
    figure, all_axes = panels(1, 3)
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
        if name != "steered":  # a bias leaves no meaning in rates
            results[name] |= {key: summary[key] for key in ("measures", "left_out")}
    return figure, results


def labelled(bench: Bench, name: str, simulation: dict, analysis: dict) -> Path:
    folder = bench.run(name, "crystal_md", simulation)
    data = {"data.path": folder / "trajectory-*.gsd", "data.thermo": folder / "thermo.csv"}
    data |= {"data.runs": "separate", "data.dt": 0.01, "labels_format": "gsd"}
    return bench.run(f"{name}-labels", "crystal_ae", data | analysis)


if __name__ == "__main__":
    main(study, __file__)
