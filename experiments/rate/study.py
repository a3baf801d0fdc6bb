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
    system = bench.pick(
        small={"n_chains": 30, "T_start": 0.69}, paper={"n_chains": 1000, "T_start": 0.77}
    )
    runs = bench.pick(
        small={"replicas": 8, "steps": 500_000, "frames": 50},
        paper={"replicas": 40, "steps": 20_000_000, "frames": 400},
    )
    free = labelled(bench, "isothermal", system | runs, {})
    pushed = {"replicas": 3, "steps": 12_000, "frames": 6, "equilibration_steps": 0}
    pushed["umbrella_centres"] = 30 * system["n_chains"]
    steered = labelled(bench, "steered", system | pushed, {"model": free / "model"})

    figure, all_axes = panels(1, 2, sharey=True)
    results = {}
    for axes, (name, folder) in zip(
        all_axes, {"free": free, "steered": steered}.items(), strict=True
    ):
        columns, firsts = table(folder / "crystallinity.csv"), []
        for run in np.unique(columns["run"]):
            steps, sizes = (
                columns[key][columns["run"] == run] for key in ("step", "largest_domain")
            )
            axes.plot(steps, sizes, lw=1)
            firsts.append(int(steps[sizes >= NUCLEUS][0]) if sizes.max() >= NUCLEUS else None)
        axes.set(title=name, xlabel="step", ylabel="largest domain (beads)")
        results[f"first_step_with_a_nucleus_{name}"] = firsts
    summary = json.loads((free / "summary.json").read_text())
    return figure, results | {key: summary[key] for key in ("answer", "measures", "left_out")}


def labelled(bench: Bench, name: str, simulation: dict, analysis: dict) -> Path:
    folder = bench.run(name, "crystal_md", simulation)
    data = {"data.path": folder / "trajectory-*.gsd", "data.thermo": folder / "thermo.csv"}
    data |= {"data.runs": "separate", "data.dt": 0.01, "labels_format": "gsd"}
    return bench.run(f"{name}-labels", "crystal_ae", data | analysis)


if __name__ == "__main__":
    main(study, __file__)
