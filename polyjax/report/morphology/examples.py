"""Figures of the local map, and of single frames."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from polyjax.morphology import MorphologyModel, Placement
from polyjax.morphology.global_map import GlobalMap
from polyjax.morphology.lens import frame_scale
from polyjax.morphology.sites import chains_if_any
from polyjax.report.morphology.rendering import Palette, render
from polyjax.report.page import panels
from polyjax.system.frame import Frame

_MOST_EXAMPLES = 8
_SITE_RADIUS = 0.23  # of r_cut
_BEAD_RADIUS = 0.75
_MOST_DOTS = 30_000


class Example(NamedTuple):
    title: str
    picture: Float[np.ndarray, "pixels pixels 4"]
    typical_site: Float[np.ndarray, "3 bins bins"]
    pooled: Float[np.ndarray, "3 global_bins global_bins"]


def example_frames(atlas: GlobalMap) -> list[int]:
    """The ends of a few trajectories, or else frames as far apart on the map as can be."""
    count = len(atlas.entries)
    if not atlas.has_map or count <= _MOST_EXAMPLES:
        return np.unique(np.linspace(0, count - 1, _MOST_EXAMPLES).round().astype(int)).tolist()
    ends = [run[-1] for run in atlas.trajectories]
    candidates = np.array(ends if len(ends) >= _MOST_EXAMPLES else range(count))
    points = atlas.coordinates[candidates]
    chosen, distance = [], np.linalg.norm(points - points.mean(axis=0), axis=1)
    for turn in range(_MOST_EXAMPLES):
        chosen.append(int(distance.argmax()))
        new = np.linalg.norm(points - points[chosen[-1]], axis=1)
        distance = np.minimum(distance, new) if turn else new
    return np.unique(candidates[chosen]).tolist()


def picture(
    frame: Frame, placed: Placement, model: MorphologyModel, sticky_type: str, pixels: int
) -> np.ndarray:
    """Bare sites; or beads in their sites' colours, less any corona that would hide the cores."""
    colors, r_cut = Palette.of(model.local_map)(placed.local), placed.view.r_cut
    chains = chains_if_any(frame)
    if chains is None:
        return render(frame, colors, _SITE_RADIUS * r_cut, pixels)
    size, names = model.lens.rule.beads_per_site, frame.monomers
    colors = colors[chains.rows] if size == 1 else np.repeat(colors, size, axis=0)
    shown = np.ones(len(colors), bool)
    if names is not None and sticky_type in names[chains.rows]:
        shown = names[chains.rows] == sticky_type
    beads = Frame.from_arrays(frame.positions[chains.rows[shown]], frame.box)
    return render(beads, colors[shown], _BEAD_RADIUS * frame_scale(frame), pixels)


def example(atlas: GlobalMap, frame: int, placed: Placement, image: np.ndarray) -> Example:
    entry = atlas.entries[frame]
    some = placed.local[:_MOST_DOTS]
    densest = KDTree(some).query(some, [max(len(some) // 20, 1)])[0].argmin()
    where = f"step {entry.step:,}" + (
        ", Z = ({:.1f}, {:.1f})".format(*atlas.coordinates[frame]) if atlas.has_map else ""
    )
    title = "\n".join(
        filter(
            None, [Path(entry.file).name.partition(".lammps")[0][-32:], where, atlas.names[frame]]
        )
    )
    bins, side = atlas.model.lens.bins, round((len(placed.histogram) / 3) ** 0.5)
    site = np.asarray(placed.view.histograms)[densest].reshape(3, bins, bins)
    return Example(title, image, site, placed.histogram.reshape(3, side, side))


def gallery(examples: list[Example]) -> Figure:
    columns = min(len(examples), 4)
    rows = -(-len(examples) // columns)
    figure, all_axes = panels(rows, columns, rows * (0.5 + min(9.6 / columns, 5)))
    for axes in all_axes:
        axes.set_axis_off()
    for number, (axes, each) in enumerate(zip(all_axes, examples, strict=False), start=1):
        axes.imshow(each.picture)
        axes.set_title(f"{number}: {each.title}", fontsize=8)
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


def histograms(examples: list[Example]) -> Figure:
    figure, flat = panels(len(examples), 6, 0.6 + 1.3 * len(examples), sharex="col")
    spans = {"d / r_cut": 2, "l / r_cut": 2, "θ (degrees)": 180}
    axes_names = [list(spans), ["local0", "local1", "local2"]]
    pairs = [(names[a], names[b]) for names in axes_names for a, b in ((0, 1), (0, 2), (1, 2))]
    for number, (row, each) in enumerate(zip(flat.reshape(-1, 6), examples, strict=True), start=1):
        for axes, values, (up, across) in zip(
            row, [*each.typical_site, *each.pooled], pairs, strict=True
        ):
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
