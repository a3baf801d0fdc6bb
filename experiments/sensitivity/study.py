"""How much do the `ae` labels depend on the settings and on the seed? See README.md."""

from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import f1_score

import polyjax
from experiments.tools import Bench, main, panels
from polyjax import samples
from polyjax.crystal import PAPER, ROBUST, Method, Probe
from polyjax.device import keep_compiled_code
from polyjax.store.checkpoints import Checkpoints

RADII, WINDOWS, SEEDS = (2.0, 2.8, 3.5), (1, 2, 3), range(10)
SLICE_STARTS = (0.0, 0.33, 0.67)


def disagreement(labellings: list[np.ndarray]) -> float:
    return round(max(float((a != b).mean()) for a, b in combinations(labellings, 2)), 4)


def study(bench: Bench) -> tuple[Figure, dict[str, Any]]:
    keep_compiled_code()
    path = samples.PVA_TRAJECTORY
    if bench.size == "paper":
        path = bench.run("cooling", "crystal_md_paper", {}) / "trajectory.gsd"
    frames = polyjax.read(path)
    first, last = frames[0], frames[-1]
    ruler = Probe.for_frame(last, R_max=3.2)
    truth = np.asarray(ruler.measure(last)[-1].orientation[: len(last)] > 0.68)
    (folder := bench.folder / bench.size / "sensitivity").mkdir(parents=True, exist_ok=True)

    def labels(name: str, method: Method, seed: int = 0, **given: float) -> np.ndarray:
        """Of the first and the last frame."""

        def fit_and_label() -> list[np.ndarray]:
            print(f"Training {name}", flush=True)
            model = polyjax.fit_crystal(frames, Probe.for_frame(first, **given), method, seed=seed)
            return [model.label(frame).ae == 1 for frame in (first, last)]

        return np.array(Checkpoints(folder).remember(name, fit_and_label))

    figure, (sweep, sampling, seeds) = panels(1, 3, sharey=True)
    grid = {
        (r, n): labels(f"sweep-{r}-{n}", ROBUST, R_max=r, n_max=n)[1]
        for r, n in product(RADII, WINDOWS)
    }
    for n_max in WINDOWS:
        sweep.plot(RADII, [grid[r, n_max].mean() for r in RADII], "o-", label=f"n_max={n_max}")
    sweep.set(xlabel="R_max", ylabel="crystalline fraction, last frame", ylim=(0, 1))
    sweep.legend()
    results: dict[str, Any] = {
        "yardstick": round(float(truth.mean()), 3),
        "fraction_by_R_max_and_n_max": {
            r: [round(float(grid[r, n].mean()), 3) for n in WINDOWS] for r in RADII
        },
    }

    part = replace(ROBUST, beads=min(len(last) // 4, 10_000))
    drawn = {
        "slice": [
            labels(f"slice-{z}", replace(part, sampling="slice", slice_start=z))[1]
            for z in SLICE_STARTS
        ],
        "random": [
            labels(f"random-{s}", replace(part, sampling="random"), s)[1]
            for s in range(len(SLICE_STARTS))
        ],
    }
    results["disagreement_by_sampling"] = {name: disagreement(each) for name, each in drawn.items()}

    epochs = bench.pick(small=150, paper=PAPER.schedule.epochs)
    published = replace(PAPER, schedule=replace(PAPER.schedule, epochs=epochs))
    trained = {
        m.name: [labels(f"{m.name}-{seed}", m, seed) for seed in SEEDS] for m in (published, ROBUST)
    }
    finals = {name: [end for _, end in runs] for name, runs in trained.items()}
    for name, runs in trained.items():
        scores = [f1_score(truth, end) for _, end in runs]
        results[name] = {
            "fraction": np.quantile([end.mean() for _, end in runs], [0, 1]).round(3).tolist(),
            "F1": np.quantile(scores, [0, 1]).round(3).tolist(),
            "in_the_melt": np.quantile([melt.mean() for melt, _ in runs], [0, 1]).round(3).tolist(),
            "disagreement": disagreement(finals[name]),
        }
    for axes, groups, title in ((sampling, drawn, "training beads"), (seeds, finals, "ten seeds")):
        for name, labellings in groups.items():
            axes.plot([name] * len(labellings), np.mean(labellings, axis=1), "_", ms=30)
        axes.set(title=title, xlim=(-0.6, 1.6))
    for axes in (sweep, sampling, seeds):
        axes.axhline(truth.mean(), color="0.6", ls="--", lw=0.8)
    return figure, results


if __name__ == "__main__":
    main(study, __file__)
