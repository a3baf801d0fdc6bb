"""Do sequences chosen by k-means cover more morphologies than random ones? See README.md."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import spearmanr

from experiments.tools import Bench, main, outline, panels, places, table

SAMPLINGS = ("random", "kmeans")
MEASURES = ("clusters", "Rg", "area_to_volume", "contacts_between", "longest_A_block")


def system_size(bench: Bench) -> dict[str, int]:
    return bench.pick(small={"n_chains": 100}, paper={"n_chains": 500})


def fit_map(bench: Bench) -> Path:
    """The `morphology` run on the final frames of both samples, which other studies use too."""
    count, steps = bench.pick(small=(16, 40_000), paper=(1022, 2_500_000))
    files = []
    for sampling in SAMPLINGS:
        pool = {"candidates": bench.pick(small=1000, paper=63_090)} if sampling == "kmeans" else {}
        chosen = bench.run(
            f"{sampling}-sequences", "sequences", {"sampling": sampling, "count": count, **pool}
        )
        settings = {"sequences": chosen / "sequences.csv", "steps": steps, "frames": 1}
        files.append(
            bench.run(f"{sampling}-runs", "copolymer_md", settings | system_size(bench)) / "*.gsd"
        )
    return bench.run("map", "morphology", {"data.path": files, "data.frames": "1::2"})


def study(bench: Bench) -> tuple[Figure, dict[str, Any]]:
    columns, points = places(folder := fit_map(bench))
    figure, (cover, *others) = panels(2, 3, sharex=True, sharey=True)
    results: dict[str, Any] = {}
    for sampling, color in zip(SAMPLINGS, ("C0", "C1"), strict=True):
        chosen = [Path(file).parent.name == f"{sampling}-runs" for file in columns["file"]]
        blocks = table(folder.with_name(f"{sampling}-sequences") / "sequences.csv")["longest_B"]
        results[sampling] = {
            "area": outline(cover, points[chosen], bench.pick(small=0, paper=1), sampling, color),
            "on_the_common_periphery": int(columns["periphery"][chosen].sum()),
            "with_a_B_block_of_5_or_more": int((blocks >= 5).sum()),
        }
    cover.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)

    first_axis = points @ np.linalg.eigh(np.cov(points.T)).eigenvectors[:, -1]
    results["rank_correlation_with_the_long_axis"] = {
        name: round(abs(float(spearmanr(first_axis, columns[name]).statistic)), 2)
        for name in MEASURES
    }
    for axes, name in zip(others, MEASURES, strict=True):
        figure.colorbar(axes.scatter(*points.T, c=columns[name], s=30))
        axes.set(title=name, xlabel="Z0")
    return figure, results


if __name__ == "__main__":
    main(study, __file__)
