"""How many chains does it take for the morphologies to differ? See README.md."""

from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure

from experiments.sequence_map.study import fit_map
from experiments.tools import ARCHETYPES, Bench, main, outline, panels, places


def sequences(bench: Bench) -> list[str]:
    if bench.size == "small":
        return list(ARCHETYPES.values())
    columns, _ = places(fit_map(bench))
    return sorted(set(columns["sequence"][columns["periphery"] == 1].tolist()))


def study(bench: Bench) -> tuple[Figure, dict[str, Any]]:
    sizes = bench.pick(small=[20, 50, 100, 200], paper=[20, 50, 100, 200, 500, 1000, 2000])
    settings = {
        "sequence": sequences(bench),
        "steps": bench.pick(small=15_000, paper=2_500_000),
        "frames": 1,
    }
    files = [
        bench.run(f"size-{n}", "copolymer_md", settings | {"n_chains": n}) / "*.gsd" for n in sizes
    ]
    mapping = {"data.path": files, "data.frames": "1::2", "measures": False}
    columns, points = places(bench.run("size-map", "morphology", mapping))

    figure, (cover, growth) = panels(1, 2)
    areas = {}
    for rank, size in enumerate(sizes):
        chosen = [Path(file).parent.name == f"size-{size}" for file in columns["file"]]
        color = colormaps["viridis"](rank / len(sizes))
        areas[size] = outline(
            cover, points[chosen], bench.pick(small=0, paper=0.4), f"{size}", color
        )
    cover.legend(title="chains", fontsize=8)
    growth.semilogx(sizes, list(areas.values()), "o-")
    growth.set(xlabel="chains", ylabel="area covered", ylim=(0, None))
    growth.set_xticks(sizes, map(str, sizes))
    growth.minorticks_off()
    return figure, {"area_by_chains": areas}


if __name__ == "__main__":
    main(study, __file__)
