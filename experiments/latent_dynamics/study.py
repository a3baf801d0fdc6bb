"""Does an aggregate forget its past when its sequence is switched? See README.md."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments.sequence_map.study import fit_map
from experiments.tools import ARCHETYPES, Bench, main, panels, places, scatter_of


def far_apart(points: np.ndarray, count: int) -> list[int]:
    """Each next point is the farthest from those before it."""
    chosen = [int(np.linalg.norm(points - points.mean(axis=0), axis=1).argmax())]
    while len(chosen) < min(count, len(points)):
        chosen.append(
            int(np.linalg.norm(points[:, None] - points[chosen], axis=2).min(axis=1).argmax())
        )
    return chosen


def study(bench: Bench) -> tuple[Figure, dict[str, Any]]:
    names = bench.pick(small=["string", "liquid", "spherical micelle"], paper=list(ARCHETYPES)[:6])
    n_starts, steps, longer = bench.pick(small=(4, 5000, 20_000), paper=(125, 500_000, 20_000_000))
    columns, background = places(the_map := fit_map(bench))
    edge = columns["periphery"] == 1
    starts = columns["file"][edge][far_apart(background[edge], n_starts)].tolist()

    figure, all_axes = panels(len(names) // 3, 3, sharex=True, sharey=True)
    results = {}
    for axes, name in zip(all_axes, names, strict=True):
        stem = name.replace(" ", "-")
        switch = {"start": starts, "sequence": ARCHETYPES[name], "frame_spacing": "log"}
        switched = bench.run(f"to-{stem}", "copolymer_md", switch | {"steps": steps, "frames": 10})
        going_on = {"start": switched / "*.gsd", "steps": longer, "frames": 3, "seed": 1}
        later = bench.run(f"to-{stem}-longer", "copolymer_md", going_on)
        placing = {"data.path": [switched / "*.gsd", later / "*.gsd"], "model": the_map / "model"}
        placed = bench.run(f"to-{stem}-map", "morphology", placing | {"measures": False})
        columns, points = places(placed)
        early, late = (
            part.reshape(len(starts), -1, 2) for part in np.split(points, [11 * len(starts)])
        )

        axes.scatter(*background.T, s=10, color="0.8")
        axes.plot(*early.T, color="C0", lw=0.8)
        axes.plot(*late.T, color="C1", lw=0.8)
        stages = {
            "start": early[:, 0],
            "after the switch": early[:, -1],
            "after running on": late[:, -1],
        }
        for (stage, ends), color in zip(stages.items(), ("black", "C0", "C1"), strict=True):
            axes.scatter(*ends.T, color=color, s=22, zorder=3, label=stage)
        axes.set(title=f"to the {name} sequence", xlabel="Z0", ylabel="Z1")
        results[name] = {f"scatter {stage}": scatter_of(ends) for stage, ends in stages.items()}
        results[name]["mean move while running on"] = round(
            float(np.linalg.norm(late[:, -1] - late[:, 0], axis=1).mean()), 2
        )
        ends_outside = columns["outside"][11 * len(starts) :].reshape(len(starts), -1)[:, -1]
        results[name]["ends outside the map"] = int(ends_outside.sum())
    all_axes[0].legend(fontsize=8)
    return figure, results


if __name__ == "__main__":
    main(study, __file__)
