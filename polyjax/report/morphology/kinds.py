"""The report's sections on the aggregates: their pictures, their kinds and their sizes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from polyjax.io.trajectory import evenly_spaced
from polyjax.morphology.records import GlobalMap
from polyjax.morphology.sizes import DOUBT
from polyjax.report.crystal.curves import time_axis
from polyjax.report.morphology.rendering import MONOMER_COLORS, render_spheres
from polyjax.report.morphology.snapshots import MOST_PORTRAITS, MorphologySnapshot, Portrait
from polyjax.report.page import FAINT, INK, Section, Table, panels
from polyjax.report.view import DISTINCT_COLORS, Scene, View

KIND_COLORS = {
    "free": "#b9c0c8",
    "micelle": "#e69f00",
    "drop": "#56b4e9",
    "worm": "#009e73",
    "network": "#8c564b",
    "sheet": "#0b5fa5",
    "vesicle": "#cc4f9a",
    "melt": "#4d5a68",
}

_MOST_FRAMES, _MOST_LISTED = 8, 40
_TIPPED = np.array([[1, 0, 0], [0, 0.82, 0.57], [0, -0.57, 0.82]])  # so that a sheet shows its edge


def portrayed_frames(placed: GlobalMap) -> list[int]:
    """Last frames, with one of each dominant kind first."""
    firsts = {placed.distributions[each].dominant: each for each in placed.last_frames[::-1]}
    return sorted(list(dict.fromkeys([*firsts.values(), *placed.last_frames]))[:_MOST_FRAMES])


def viewed_frames(placed: GlobalMap) -> list[int]:
    """Through time if there is one run, and otherwise the last frames."""
    if len(placed.last_frames) > 1:
        return portrayed_frames(placed)
    return evenly_spaced(len(placed.entries), 10)


def view_section(placed: GlobalMap, snapshots: dict[int, MorphologySnapshot]) -> Section:
    scenes = []
    for index in viewed_frames(placed):
        sticky, aggregate, kind = snapshots[index].cloud_labels.T
        rank = np.minimum(aggregate, len(DISTINCT_COLORS)) + 1
        classes = {"kind": sticky * (kind + 1), "aggregate": sticky * rank}
        title = f"{_name(placed, index)}, step {placed.entries[index].step:,}"
        scenes.append(Scene(title, snapshots[index].cloud, classes))
    by_size = [(f"number {n} by size", color) for n, color in enumerate(DISTINCT_COLORS, 1)]
    legends = {
        "kind": [("not sticky", FAINT), *KIND_COLORS.items()],
        "aggregate": [("not sticky", FAINT), *by_size, ("smaller ones", "#5f6b78")],
    }
    return Section(
        "The box in 3D",
        "Drag to turn the box, and move the slider to go through the frames. A click on a name in "
        "the legend hides those beads. In a large system, only a sample of the beads is shown.",
        view=View(scenes, legends),
    )


def kind_sections(placed: GlobalMap, snapshots: dict[int, MorphologySnapshot]) -> Iterator[Section]:
    frames, ends = portrayed_frames(placed), placed.last_frames
    by_rank = [
        (rank, index, portrait)
        for index in frames
        for rank, portrait in enumerate(snapshots[index].portraits)
    ]
    shown = sorted(
        sorted(by_rank, key=lambda each: each[0])[:MOST_PORTRAITS], key=lambda each: each[1]
    )
    rows = [
        [
            _name(placed, each),
            f"{placed.entries[each].step:,}",
            f"{(sizes := placed.distributions[each]).in_words()}. {sizes.doubt_in_words()}",
        ]
        for each in ends[:_MOST_LISTED]
    ]
    yield Section(
        "The aggregates",
        "The largest aggregates, each made whole and drawn to a scale of its own. Sticky beads are "
        "orange, and the others blue; those in front are left out. Of a vesicle, a slice "
        "through the middle is shown. aggregates.csv has every aggregate of every frame.",
        _portraits(placed, shown, len(frames) > 1) if shown else None,
        Table(["file", "step", "holds"], rows) if len(ends) > 1 else None,
    )
    if placed.trajectories and any(len(each.numbers) for each in placed.distributions):
        runs = placed.trajectories[:_MOST_FRAMES]
        fusions, fissions = (int(placed.measures[name].sum()) for name in ("fusions", "fissions"))
        yield Section(
            "Kinds and sizes over time",
            "For each run: above, the share of the chains in each kind. Below, a dot for each "
            "aggregate's chains, and a line for their weight mean. Aggregates are followed by "
            f"the chains that they keep; aggregate_events.csv lists {fusions:,} fusions and "
            f"{fissions:,} fissions.",
            _over_time(placed, runs),
        )


def short_name(file: str) -> str:
    return Path(file).name.partition(".lammps")[0][-28:]


def _name(placed: GlobalMap, frame: int) -> str:
    return short_name(placed.entries[frame].file)


def _portraits(placed: GlobalMap, shown: list[tuple[int, int, Portrait]], named: bool) -> Figure:
    columns = min(len(shown), 4)
    rows = -(-len(shown) // columns)
    figure, all_axes = panels(rows, columns, rows * (0.4 + min(9.6 / columns, 4.5)))
    sticky, other = map(to_rgb, MONOMER_COLORS.values())
    for axes in all_axes:
        axes.set_axis_off()
    for axes, (_, frame, portrait) in zip(all_axes, shown, strict=False):
        seen = portrait.positions @ (_TIPPED.T if portrait.kind == "sheet" else np.eye(3))
        # Half of the corona is left out, or it would hide the core.
        kept = portrait.sticky | (portrait.positions[:, 2] < 0)
        if portrait.kind == "vesicle":
            kept = np.abs(seen[:, 2]) < 2.5 * portrait.radius
        colors = np.where(portrait.sticky[kept, None], sticky, other)
        width, pixels = float(2 * np.abs(seen[:, :2]).max()), 720 // columns + 180
        axes.imshow(render_spheres(seen[kept], colors, 0.8 * portrait.radius, width, pixels))
        unit = "sites" if placed.distributions[frame].is_bare else "chains"
        title = f"{portrait.kind} of {portrait.chains:,} {unit}"
        title += f" (in doubt: {portrait.confidence:.0%})" * (portrait.confidence < DOUBT)
        axes.set_title(title + f"\n{_name(placed, frame)}" * named, fontsize=9, loc="center")
    return figure


def _over_time(placed: GlobalMap, runs: list[range]) -> Figure:
    columns = min(len(runs), 4)
    rows = -(-len(runs) // columns)
    figure, flat = panels(2 * rows, columns, 0.5 + rows * (4.6 if columns < 3 else 3.2))
    pairs = flat.reshape(rows, 2, columns).swapaxes(1, 2).reshape(-1, 2)
    for (shares, sizes), run in zip(pairs, runs, strict=False):
        distributions = [placed.distributions[each] for each in run]
        times = time_axis(sizes, np.array([placed.entries[each].step for each in run]))
        percent = [[100 * each.shares[kind] for each in distributions] for kind in KIND_COLORS]
        shares.stackplot(times, percent, colors=KIND_COLORS.values(), labels=KIND_COLORS)
        shares.set(ylim=(0, 100), xticks=[], xlim=times[[0, -1]])
        shares.set_title(_name(placed, run[0]), fontsize=9)
        numbers = [np.unique(each.numbers) for each in distributions]
        sizes.plot(
            np.repeat(times, list(map(len, numbers))),
            np.concatenate(numbers),
            ".",
            color=INK,
            alpha=0.5,
        )
        sizes.plot(times, [each.row()["weight_mean"] for each in distributions], color=INK, lw=1)
        sizes.set_ylim(0, 1.1 * sizes.get_ylim()[1])
        sizes.xaxis.get_major_locator().set_params(nbins=3)
    for shares, sizes in pairs[::columns]:
        shares.set_ylabel("chains (%)")
        sizes.set_ylabel("aggregation number")
    for axes in pairs[len(runs) :].ravel():
        axes.set_axis_off()
    seen = {kind for run in runs for each in run for kind in placed.distributions[each].sizes}
    patches = [
        Patch(color=color, label=kind) for kind, color in KIND_COLORS.items() if kind in seen
    ]
    figure.legend(handles=patches, loc="outside upper right", ncols=8)
    return figure
