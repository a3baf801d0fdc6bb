"""The report's sections on density profiles, and on the averages of runs that have settled."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from polyjax.morphology.averages import Averages, unit_of
from polyjax.morphology.profiles import DensityProfile
from polyjax.morphology.records import GlobalMap
from polyjax.report.morphology.kinds import portrayed_frames, short_name
from polyjax.report.page import INK, Section, Table, panels

_MOST_RUNS, _MOST_TYPES = 8, 10
_PLACES = {
    "brush": "above the plane",
    "layer": "from the middle",
    "radial": "from the centre",
}

_Curves = tuple[str, DensityProfile, np.ndarray | None]


def average_sections(
    placed: GlobalMap, averages: list[Averages], unit: str | None
) -> Iterator[Section]:
    settled = [each for each in averages if each.found][:_MOST_RUNS]
    if settled:
        rows = [
            [short_name(run.file), name.replace("_", " "), f"{value} {unit_of(name, unit)}"]
            for run in settled
            for name, value in run.found.items()
        ]
        sized = [each for each in settled if len(each.numbers["chains"]) > 1]
        yield Section(
            "Averages",
            "Over the later half of each run, with one standard error from five blocks of time. "
            "measures.csv says why any other measure is left out."
            + " The figure shows the distribution of the aggregation numbers."
            * bool(sized),
            _distributions(sized) if sized else None,
            Table(["file", "measure", "value"], rows),
        )
    elif averages:
        reasons = dict.fromkeys(next(iter(each.left_out.values())) for each in averages)
        yield Section("Averages", f"None are given. {' '.join(reasons)}")

    curves: list[_Curves] = [
        (each.file, each.profile, each.profile_errors) for each in settled if each.profile
    ]
    source = "Means over the later half of each run, with bands of one standard error."
    if not curves:
        source = "In the last frame."
        last = [
            (placed.entries[n].file, placed.profiles[n], None) for n in portrayed_frames(placed)
        ]
        curves = [each for each in last if each[1].geometry]
    if curves:
        yield Section(
            "Density profiles",
            f"The beads of each type per volume. {source} Around round aggregates, each bead "
            "counts for the nearest centre. profiles.csv has every frame.",
            _profiles(curves, unit or "length"),
        )


def _panels(titles: list[str]) -> tuple[Figure, np.ndarray]:
    columns = min(len(titles), 3)
    rows = -(-len(titles) // columns)
    figure, all_axes = panels(rows, columns, rows * (3.2 if columns < 3 else 2.6))
    for axes, title in zip(all_axes, titles, strict=False):
        axes.set_title(short_name(title) * (len(titles) > 1), fontsize=9)
    for axes in all_axes[len(titles) :]:
        axes.set_axis_off()
    return figure, all_axes[: len(titles)]


def _distributions(runs: list[Averages]) -> Figure:
    figure, all_axes = _panels([each.file for each in runs])
    for axes, run in zip(all_axes, runs, strict=True):
        axes.errorbar(*run.numbers.values(), fmt="o", color=INK, markersize=3, lw=1)
        axes.set(xlabel="aggregation number", ylabel="share of the aggregates", ylim=0)
    return figure


def _profiles(curves: list[_Curves], unit: str) -> Figure:
    figure, all_axes = _panels([each[0] for each in curves])
    for axes, (_, profile, errors) in zip(all_axes, curves, strict=True):
        shown = np.sort(np.argsort(-profile.densities.sum(axis=1))[:_MOST_TYPES])
        for row in shown:
            # A dollar sign would start mathematics, and an underscore hide the label.
            label, density = " " + profile.types[row].replace("$", r"\$"), profile.densities[row]
            (line,) = axes.plot(profile.places, density, label=label)
            if errors is not None:
                band = density - errors[row], density + errors[row]
                axes.fill_between(profile.places, *band, color=line.get_color(), alpha=0.25, lw=0)
        axes.set(xlabel=f"{_PLACES[profile.geometry]} ({unit})", ylabel=f"beads / {unit}³", ylim=0)
        axes.legend(title="type", fontsize=8, ncols=1 + len(shown) // 5)
    return figure
