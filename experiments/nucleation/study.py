"""The four label schemes through a crystallisation. See README.md."""

import json
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import polyjax
from experiments.tools import Bench, main, panels, table
from polyjax.crystal import SCHEMES

SMALL_COOLING = {"n_chains": 40, "T_start": 0.78, "T_end": 0.66, "steps": 3_000_000, "frames": 60}
JOURNAL_SETTINGS = {"R_max": 3.2, "ao_threshold": 0.68, "sl_threshold": 16}


def study(bench: Bench) -> tuple[Figure, dict[str, Any]]:
    experiment, settings = bench.pick(
        small=("crystal_md", SMALL_COOLING), paper=("crystal_md_paper", {})
    )
    cooling = bench.run("cooling", experiment, settings)
    data = {"data.path": cooling / "trajectory.gsd", "data.thermo": cooling / "thermo.csv"}
    labelled = bench.run(
        "cooling-labels", "crystal_ae", data | JOURNAL_SETTINGS | {"labels_format": "gsd"}
    )
    columns = table(labelled / "crystallinity.csv")

    figure, all_axes = panels(2, 4)
    curves = {
        "": "crystalline fraction",
        "_fs": "survival over chance",
        "_dN": "growth (beads a frame)",
        "_compactness": "compactness",
    }
    for axes, (suffix, label) in zip(all_axes, curves.items(), strict=False):
        for scheme in SCHEMES:
            axes.plot(columns["T"], columns[scheme + suffix], lw=1, label=scheme)
        axes.set(xlabel="temperature, falling", ylabel=label, xlim=columns["T"][[0, -1]])
    all_axes[0].legend()

    model, frames = polyjax.load_model(labelled / "model"), polyjax.read(data["data.path"])
    shares = columns["ae"] / (columns["ae"].max() or 1)
    moments = [0, int(np.argmax(shares > 0.1)), int(np.argmax(shares > 0.5)), len(frames) - 1]
    for axes, index in zip(all_axes[4:], moments, strict=True):
        axes.sharex(all_axes[4])
        axes.sharey(all_axes[4])
        labels, some = model.label(frames[index]), slice(None, None, len(frames[0]) // 5000 + 1)
        colors = np.where(labels.ae[some] == 1, "C0", "0.75")
        axes.scatter(*labels.latent[some].T, c=colors, s=3, linewidths=0)
        axes.set(title=f"T = {columns['T'][index]:.3f}", xlabel="latent 0", ylabel="latent 1")

    summary = json.loads((labelled / "summary.json").read_text())
    in_melt = slice(0, max((summary["onset"] or {"frame": 1})["frame"] // 2, 1))
    results = {key: summary[key] for key in ("onset", "steepest_growth", "final_domains")}
    for scheme in SCHEMES:
        results[scheme] = {
            "in_the_melt": float(f"{columns[scheme][in_melt].mean():.2g}"),
            "final_fraction": round(columns[scheme][-1], 3),
            "final_compactness": round(columns[f"{scheme}_compactness"][-1], 2),
            "survival_of_first_nuclei": round(columns[f"{scheme}_fs"][moments[1]], 2),
        }
    return figure, results


if __name__ == "__main__":
    main(study, __file__)
