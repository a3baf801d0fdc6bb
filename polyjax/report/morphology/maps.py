"""Figures of the global map."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from jaxtyping import Float
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy import ndimage

from polyjax.morphology.measures import TITLES
from polyjax.morphology.records import GlobalMap
from polyjax.report.morphology.kinds import KIND_COLORS
from polyjax.report.page import COLUMNS, FAINT, INK, Hotspot, hotspots, panels

MOST_TRAJECTORY_PANELS = 9

_BLUE, _RED = "#0b5fa5", "#d1233b"
_PICTURES_ACROSS = 7
_HALO = [patheffects.withStroke(linewidth=3, foreground="white")]


def picture_size(placed: GlobalMap) -> float:
    """The side of a rendered snapshot, in the map's units."""
    return float(np.ptp(_all_points(placed), axis=0).max()) / _PICTURES_ACROSS


def pictured_frames(placed: GlobalMap) -> list[int]:
    """Frames whose pictures do not overlap: the ends of runs first, then from the rim inwards."""
    points, size = placed.coordinates, picture_size(placed)
    ends = np.isin(np.arange(len(points)), [run[-1] for run in placed.trajectories])
    chosen: list[int] = []
    for frame in np.lexsort(
        [-np.linalg.norm(points - points.mean(axis=0), axis=1), ~ends]
    ).tolist():
        if (np.linalg.norm(points[chosen] - points[frame], axis=1) > 0.85 * size).all():
            chosen.append(frame)
    return chosen


def global_map(
    placed: GlobalMap, pictures: dict[int, np.ndarray], with_training: bool
) -> tuple[Figure, list[Hotspot]]:
    points, half = placed.coordinates, picture_size(placed) / 2
    low, high = (
        _all_points(placed).min(axis=0) - 1.2 * half,
        _all_points(placed).max(axis=0) + 1.2 * half,
    )
    figure, (axes,) = panels(
        1, 1, float(np.clip(0.9 + 9.3 * (high - low)[1] / (high - low)[0], 4, 11))
    )
    if with_training:
        axes.scatter(
            *placed.model.training_coordinates.T, s=14, color=FAINT, label="training frames"
        )
    if placed.periphery is not None:
        axes.add_collection(
            LineCollection(
                points[placed.periphery.edges],
                color=_BLUE,
                lw=1,
                ls="--",
                zorder=1,
                label="periphery",
            )
        )
    dominant = np.array([each.dominant for each in placed.distributions])
    for kind, color in KIND_COLORS.items():
        if kind in dominant:
            style = {"color": color, "edgecolors": "white", "linewidths": 0.8, "label": kind}
            axes.scatter(
                *points[dominant == kind].T, s=min(70, 20_000 / len(points)), zorder=3.5, **style
            )
    for frame, image in pictures.items():
        x, y = points[frame]
        axes.imshow(image, extent=(x - half, x + half, y - half, y + half), zorder=3)
    if placed.outside.any():
        style = {"marker": "X", "color": _RED, "edgecolors": "white", "s": 330, "linewidths": 2}
        axes.scatter(
            *points[placed.outside].T, zorder=4, label="outside what the map has seen", **style
        )
    for name, *place in placed.model.landmarks:
        x, y = np.clip(place, low + half, high - half / 2)
        axes.text(x, y, name, ha="center", va="center", weight="bold", zorder=5, path_effects=_HALO)
    axes.set(
        xlabel="Z0", ylabel="Z1", xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal"
    )
    figure.legend(loc="outside upper right", ncols=6)
    return figure, hotspots(
        figure, axes, points, [_describe(placed, frame) for frame in range(len(points))]
    )


def _describe(placed: GlobalMap, frame: int) -> str:
    entry = placed.entries[frame]
    novelty = f"novelty {placed.novelty[frame]:.2f}" + (
        ": outside what the map has seen" if placed.outside[frame] else ""
    )
    return "\n".join(
        filter(
            None,
            [
                entry.file,
                f"step {entry.step}",
                entry.sequence,
                placed.distributions[frame].in_words(),
                placed.names[frame],
                novelty,
            ],
        )
    )


def measure_maps(placed: GlobalMap, with_novelty: bool) -> Figure:
    titles = {"neighbors": "neighbours per site", **TITLES}
    shown = {
        titles[name]: placed.measures[name]
        for name in titles
        if np.isfinite(placed.measures[name]).any()
    }
    if with_novelty:
        shown["novelty"] = placed.novelty
    rows = -(-len(shown) // 3)
    figure, all_axes = panels(rows, 3, 0.4 + 2.15 * rows, sharex=True, sharey=True)
    fix_layout(figure, left=0.07, right=0.97, wspace=0.2, hspace=0.25)
    size = min(30, 3000 / len(placed.entries))
    for axes, (title, values) in zip(all_axes, shown.items(), strict=False):
        low, high = np.nanquantile(values, [0.02, 0.98])
        dots = axes.scatter(
            *placed.coordinates.T, c=values, s=size, linewidths=0, vmin=low, vmax=high
        )
        figure.colorbar(dots, ax=axes)
        axes.set(title=title, xlabel="Z0", ylabel="Z1")
        axes.label_outer()
    for axes in all_axes[len(shown) :]:
        axes.set_axis_off()
    return figure


def fix_layout(figure: Figure, **spacing: float) -> None:
    """Solving for the places of so many panels would take twice as long as drawing them."""
    if figure.get_figwidth() > COLUMNS["double"]:  # a journal's have no room to spare
        figure.set_layout_engine(None)
        height = figure.get_figheight()
        figure.subplots_adjust(bottom=0.5 / height, top=1 - 0.3 / height, **spacing)


def trajectory_maps(placed: GlobalMap) -> Figure:
    """A panel for each sequence that has replicas, and one for all other runs."""
    by_sequence = defaultdict(list)
    for run in placed.trajectories:
        by_sequence[placed.entries[run[0]].sequence].append(run)
    replicated = [item for item in by_sequence.items() if len(item[1]) > 1][
        : MOST_TRAJECTORY_PANELS - 1
    ]
    groups = {
        f"{sequence[:24]} ({len(runs)} replicas)".strip(): runs for sequence, runs in replicated
    }
    if others := [
        run for run in placed.trajectories if not any(run in runs for _, runs in replicated)
    ]:
        groups["other runs" if groups else ""] = others

    columns = min(len(groups), 3)
    rows = -(-len(groups) // columns)
    figure, all_axes = panels(
        rows, columns, 5.5 if columns == 1 else 8.5 / columns * rows, sharex=True, sharey=True
    )
    for axes, (title, runs) in zip(all_axes, groups.items(), strict=False):
        axes.scatter(*placed.model.training_coordinates.T, s=6, color=FAINT)
        if len(runs) > 1:
            _density_contours(axes, placed.coordinates[np.hstack(runs)], _all_points(placed))
        distinct = runs is others and len(runs) <= 10
        for run in runs:
            path, name = placed.coordinates[run], Path(placed.entries[run[0]].file).name
            style = (
                {"label": f" {name[:44]}", "lw": 1.4}
                if distinct
                else {"color": INK, "lw": 0.6, "alpha": 0.6}
            )
            (line,) = axes.plot(*path.T, **style)
            axes.plot(*path[0], "o", color=line.get_color(), mfc="white", ms=5)
            axes.plot(*path[-1], "o", color=line.get_color(), ms=7)
        if distinct:
            figure.legend(loc="outside lower center", ncols=3, fontsize=8)
        axes.set(title=title, xlabel="Z0", ylabel="Z1", aspect="equal")
    for axes in all_axes[len(groups) :]:
        axes.set_axis_off()
    return figure


def _density_contours(
    axes: Axes, points: Float[np.ndarray, "points 2"], whole_map: Float[np.ndarray, "all 2"]
) -> None:
    step = np.ptp(whole_map, axis=0).max() / 100
    edges = [
        np.arange(values.min() - 12 * step, values.max() + 12 * step, step)
        for values in whole_map.T
    ]
    density = ndimage.gaussian_filter(np.histogram2d(points[:, 0], points[:, 1], edges)[0], 4)
    levels = density.max() * np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.001])
    axes.contourf(
        *(edge[1:] - step / 2 for edge in edges),
        density.T,
        levels,
        cmap="Blues",
        alpha=0.45,
        zorder=0,
    )


def _all_points(placed: GlobalMap) -> Float[np.ndarray, "points 2"]:
    return np.vstack([placed.coordinates, placed.model.training_coordinates])
