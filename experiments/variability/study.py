"""How far apart do replicas of one sequence end? See README.md."""

from typing import Any

from matplotlib.figure import Figure

from experiments.sequence_map.study import fit_map, system_size
from experiments.tools import ARCHETYPES, Bench, main, panels, places, scatter_of

KINDS = {"new noise": True, "new starts": False}


def study(bench: Bench) -> tuple[Figure, dict[str, Any]]:
    replicas, steps, frames = bench.pick(small=(6, 20_000, 10), paper=(125, 500_000, 21))
    settings = {"sequence": ARCHETYPES["disordered micelle"], "replicas": replicas, "steps": steps}
    settings |= {"frames": frames, "frame_spacing": "log", **system_size(bench)}
    _, background = places(the_map := fit_map(bench))

    figure, (*maps, spread) = panels(1, 3)
    maps[1].sharex(maps[0])
    maps[1].sharey(maps[0])
    results: dict[str, Any] = {"scatter_between_sequences": scatter_of(background)}
    for axes, color, (kind, shared) in zip(maps, ("C0", "C1"), KINDS.items(), strict=True):
        name = kind.replace(" ", "-")
        runs = bench.run(name, "copolymer_md", settings | {"shared_start": shared})
        placing = {"data.path": runs / "*.gsd", "model": the_map / "model", "measures": False}
        columns, points = places(bench.run(f"{name}-map", "morphology", placing))
        paths = points.reshape(replicas, -1, 2)

        axes.scatter(*background.T, s=10, color="0.8")
        axes.plot(*paths.T, color=color, lw=0.6)
        axes.scatter(*paths[:, -1].T, color="black", s=16, zorder=3)
        axes.set(title=f"{kind}; the ends in black", xlabel="Z0", ylabel="Z1")
        scatters = [scatter_of(moment) for moment in paths.transpose(1, 0, 2)]
        spread.semilogx(
            columns["step"][1 : len(scatters)], scatters[1:], "o-", color=color, label=kind
        )
        results[kind] = {
            "first_scatter": scatters[0],
            "final_scatter": scatters[-1],
            "frames_outside_the_map": int(columns["outside"].sum()),
        }
    spread.axhline(
        results["scatter_between_sequences"], color="0.6", ls="--", label="between sequences"
    )
    spread.set(xlabel="step", ylabel="scatter on the map", ylim=(0, None))
    spread.legend()
    return figure, results


if __name__ == "__main__":
    main(study, __file__)
