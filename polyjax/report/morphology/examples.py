"""Figures of the local map, and of single frames."""

from pathlib import Path

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from polyjax.io.trajectory import evenly_spaced
from polyjax.morphology import MorphologyModel
from polyjax.morphology.maps import Palette
from polyjax.morphology.records import GlobalMap
from polyjax.report.morphology.maps import fix_layout
from polyjax.report.morphology.snapshots import MorphologySnapshot
from polyjax.report.page import panels

_MOST_EXAMPLES = 8
_MOST_DOTS = 30_000


def example_frames(placed: GlobalMap) -> list[int]:
    """The ends of a few trajectories, or else frames as far apart on the map as can be."""
    count = len(placed.entries)
    if not placed.has_map or count <= _MOST_EXAMPLES:
        return evenly_spaced(count, _MOST_EXAMPLES)
    ends = [run[-1] for run in placed.trajectories]
    candidates = np.array(ends if len(ends) >= _MOST_EXAMPLES else range(count))
    points = placed.coordinates[candidates]
    chosen, distance = [], np.linalg.norm(points - points.mean(axis=0), axis=1)
    for turn in range(_MOST_EXAMPLES):
        chosen.append(int(distance.argmax()))
        new = np.linalg.norm(points - points[chosen[-1]], axis=1)
        distance = np.minimum(distance, new) if turn else new
    return np.unique(candidates[chosen]).tolist()


def title_of(placed: GlobalMap, frame: int) -> str:
    entry = placed.entries[frame]
    where = f"step {entry.step:,}" + (
        ", Z = ({:.1f}, {:.1f})".format(*placed.coordinates[frame]) if placed.has_map else ""
    )
    return "\n".join(
        filter(
            None, [Path(entry.file).name.partition(".lammps")[0][-32:], where, placed.names[frame]]
        )
    )


def gallery(examples: list[tuple[str, Float[np.ndarray, "pixels pixels 4"]]]) -> Figure:
    columns = min(len(examples), 4)
    rows = -(-len(examples) // columns)
    figure, all_axes = panels(rows, columns, rows * (0.5 + min(9.6 / columns, 5)))
    for axes in all_axes:
        axes.set_axis_off()
    for number, (axes, (title, picture)) in enumerate(
        zip(all_axes, examples, strict=False), start=1
    ):
        axes.imshow(picture)
        axes.set_title(f"{number}: {title}", fontsize=8)
    return figure


def local_map(model: MorphologyModel) -> Figure:
    figure, all_axes = panels(1, 3, 3.4)
    points = np.asarray(model.local_map.embedding)[:_MOST_DOTS]
    colors = Palette.of(model.local_map)(points)
    low, high = model.local_range
    margin = 0.2 * (high - low) + 0.1
    for axes, (x, y) in zip(all_axes, ((0, 1), (0, 2), (1, 2)), strict=True):
        axes.scatter(
            points[:, x], points[:, y], c=colors, s=min(12, 40_000 / len(points)), linewidths=0
        )
        axes.set(xlabel=f"local{x}", ylabel=f"local{y}")
        axes.set(
            xlim=(low[x] - margin[x], high[x] + margin[x]),
            ylim=(low[y] - margin[y], high[y] + margin[y]),
        )
    return figure


def histograms(examples: list[MorphologySnapshot]) -> Figure:
    figure, flat = panels(len(examples), 6, 0.6 + 1.3 * len(examples), sharex="col")
    fix_layout(figure, left=0.07, right=0.985, wspace=0.3, hspace=0.15)
    spans = {"d / r_cut": 2, "l / r_cut": 2, "θ (degrees)": 180}
    axes_names = [list(spans), ["local0", "local1", "local2"]]
    pairs = [(names[a], names[b]) for names in axes_names for a, b in ((0, 1), (0, 2), (1, 2))]
    for number, (row, each) in enumerate(zip(flat.reshape(-1, 6), examples, strict=True), start=1):
        for axes, values, (up, across) in zip(row, each.histograms, pairs, strict=True):
            extent = (0, spans.get(across, 1), 0, spans.get(up, 1))
            axes.imshow(
                values,
                origin="lower",
                extent=extent,
                aspect="auto",
                cmap="Blues" if up in spans else "Oranges",
                vmin=0,
            )
            axes.set(xticks=extent[:2], yticks=extent[2:])
            axes.tick_params(labelsize=7)
            axes.set_ylabel(up, fontsize=8, labelpad=-4)
            if number == len(examples):
                axes.set_xlabel(across, fontsize=8, labelpad=-4)
        row[0].annotate(
            str(number), (-0.45, 0.5), xycoords="axes fraction", weight="bold", va="center"
        )
    return figure


def pair_correlations(curves: Float[np.ndarray, "examples 2 radii"]) -> Figure:
    figure, (axes,) = panels(1, 1, 3.2)
    for number, (radii, correlation) in enumerate(curves, start=1):
        axes.plot(radii, correlation, "o-", lw=1, label=str(number))
    axes.axhline(1, color="black", lw=0.6)
    axes.set(xlabel="r (length unit)", ylabel="g(r)")
    axes.legend(title="example", ncols=4)
    return figure
