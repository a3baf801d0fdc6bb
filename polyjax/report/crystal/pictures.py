"""Figures of single frames: the labelled box, the latent map and the distributions of order."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.figure import Figure

from polyjax.crystal import SCHEMES, Labels, Thresholds
from polyjax.report.crystal.curves import COLORS
from polyjax.report.crystal.snapshots import Snapshot
from polyjax.report.page import CAMERA, FAINT, INK, panels
from polyjax.system.box import Box

_AXIS_COLORS = np.array([to_rgba(color) for color in ("#d1495b", "#2a9d6f", "#0b5fa5")])


def boxes(snapshots: list[Snapshot], by_domain: Sequence[str] = ()) -> Figure:
    """Crystal is coloured by its direction, or `by_domain` with a colour each, largest first."""
    width, height, _ = np.max(
        [np.abs(each.box.matrix @ CAMERA.T).sum(axis=0) for each in snapshots], axis=0
    )
    inches = min(0.6 + 9.5 / len(snapshots) * height / width, 6)
    figure, all_axes = panels(1, len(snapshots), inches, sharex=True, sharey=True)
    for axes, snapshot in zip(all_axes, snapshots, strict=True):
        centre = snapshot.box.matrix.sum(axis=0) / 2
        seen = (snapshot.segments - centre) @ CAMERA.T
        depth = seen[:, :, 2].mean(axis=1)
        crystalline = snapshot.segment_labels[:, 0] == 1

        shares = np.diff(snapshot.segments, axis=1)[:, 0] ** 2
        colors = shares / shares.sum(axis=1, keepdims=True).clip(min=1e-30) @ _AXIS_COLORS
        if by_domain:
            crystalline = snapshot.segment_domains > 0
            colors = to_rgba_array(by_domain)[snapshot.segment_domains - 1]
        haze = 0.55 * (depth.max() - depth[:, None]) / (np.ptp(depth) or 1)
        colors = (colors + (1 - colors) * haze).clip(0, 1)
        width = min(4, (8000 / len(depth)) ** 0.5)
        oriented = ~crystalline & (snapshot.segment_labels[:, 4] == 1)
        _draw_alike(axes, seen[~crystalline & ~oriented, :, :2], to_rgba(FAINT, 0.55), 0.45 * width)
        _draw_alike(axes, seen[oriented, :, :2], to_rgba(COLORS["oriented"], 0.45), 0.6 * width)
        order = np.flatnonzero(crystalline)[np.argsort(depth[crystalline])]
        axes.add_collection(
            LineCollection(
                seen[order, :, :2], colors=colors[order], linewidths=1.3 * width, zorder=2
            )
        )
        _draw_edges(axes, snapshot.box, centre)
        axes.set(title=f"step {snapshot.step:,}", aspect="equal")
        axes.set_axis_off()
    return figure


def _draw_alike(axes: Axes, segments: np.ndarray, color: Any, width: float) -> None:
    """As one broken line, which is drawn many times as fast as a collection."""
    points = np.pad(segments, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
    axes.plot(*points.T, color=color, lw=width, solid_capstyle="butt", zorder=1)


def _draw_edges(axes: Axes, box: Box, centre: np.ndarray) -> None:
    def project(fractions: object) -> np.ndarray:
        return ((np.array(fractions) @ box.matrix - centre) @ CAMERA.T)[..., :2]

    for edge in combinations(product((0, 1), repeat=3), 2):
        if np.abs(np.subtract(*edge)).sum() == 1:
            axes.plot(*project(edge).T, color=INK, lw=0.5, alpha=0.6)
    middles = [(0.5, 0, 0), (1, 0.5, 0), (0, 0, 0.5)]
    offsets = [(-4, -11), (12, -8), (-9, 0)]
    for axis, name in enumerate("xyz"):
        axes.annotate(
            f"{name}: {np.linalg.norm(box.matrix[axis]):.3g}",
            tuple(project(middles[axis])),
            offsets[axis],
            textcoords="offset points",
            ha="center",
            va="center",
            rotation=(-6, 38, 90)[axis],
            color=_AXIS_COLORS[axis],
            fontsize=8,
        )


def slices(snapshot: Snapshot) -> Figure:
    across = [axis for axis in range(3) if axis != snapshot.cut[0]]
    basis, triangle = np.linalg.qr(snapshot.box.matrix[across].T)
    seen = snapshot.segments[: snapshot.n_in_slice] @ (basis * np.sign(np.diag(triangle)))
    tallness = np.clip(abs(triangle[1, 1] / triangle[0, 0]), 0.5, 2)
    figure, all_axes = panels(1, 4, 0.9 + 2.3 * tallness, sharex=True, sharey=True)
    for axes, scheme, labels in zip(
        all_axes, SCHEMES, snapshot.segment_labels[: len(seen), :4].T, strict=True
    ):
        width = min(1.2, 50 / max(len(seen), 1) ** 0.5)
        _draw_alike(axes, seen[labels != 1], FAINT, 0.6 * width)
        _draw_alike(axes, seen[labels == 1], COLORS[scheme], width)
        axes.set(title=scheme, aspect="equal", xlabel=f"{'xyz'[across[0]]} (length unit)")
    all_axes[0].set_ylabel(f"{'xyz'[across[1]]} (length unit)")
    return figure


def latent_maps(snapshot: Snapshot) -> Figure:
    figure, all_axes = panels(2, 3, 6.2, sharex=True, sharey=True)
    points = snapshot.points
    for axes, scheme, labels in zip(all_axes[[0, 1, 3, 4]], SCHEMES, points.schemes, strict=True):
        _latent(axes, points, scheme, c=np.where(labels == 1, COLORS[scheme], FAINT))
    for axes, name, values in (
        (all_axes[2], "mean orientation (cos²)", snapshot.orientation),
        (all_axes[5], "Z_conf (P₂)", points.z_conf),
    ):
        figure.colorbar(_latent(axes, points, name, c=values, cmap="viridis"), ax=axes)
    return figure


def latent_over_time(snapshots: list[Snapshot]) -> Figure:
    figure, all_axes = panels(1, len(snapshots), 3.0, sharex=True, sharey=True)
    for axes, snapshot in zip(all_axes, snapshots, strict=True):
        colors = np.where(snapshot.points.ae == 1, COLORS["ae"], FAINT)
        _latent(axes, snapshot.points, f"step {snapshot.step:,}", c=colors)
    return figure


def _latent(axes: Axes, points: Labels, title: str, **colors: Any) -> PathCollection:
    axes.set(title=title, xlabel="latent 0", ylabel="latent 1")
    axes.label_outer()
    return axes.scatter(
        points.latent[:, 0],
        points.latent[:, 1],
        s=min(15, 25_000 / len(points.latent)),
        linewidths=0,
        **colors,
    )


def order_distributions(snapshot: Snapshot, thresholds: Thresholds) -> Figure:
    figure, (trans, orientation, lattice) = panels(1, 3, 3.0)
    counts = np.pad(snapshot.trans_counts, (0, 1))[1:]
    trans.stairs(counts, np.arange(len(counts) + 1) + 0.5, fill=True, color=COLORS["sl"])
    trans.axvline(
        thresholds.sl - 0.5, color=INK, ls="--", lw=0.8, label=f"sl: {thresholds.sl} or more"
    )
    trans.set(xlabel="trans run (beads)", ylabel="beads")
    edges = np.linspace(0, 1, len(snapshot.orientation_counts) + 1)
    orientation.stairs(snapshot.orientation_counts, edges, fill=True, color=COLORS["ao"])
    orientation.axvline(
        thresholds.ao, color=INK, ls="--", lw=0.8, label=f"ao: over {thresholds.ao:g}"
    )
    orientation.set(xlabel="mean orientation (cos²)", ylabel="beads")
    points = snapshot.points
    kinds = {"ae": points.ae == 1, "oriented": (points.oriented == 1) & (points.ae == 0)}
    kinds["others"] = ~np.any(list(kinds.values()), axis=0)
    lattice.hist(
        [points.lattice[kind] for kind in kinds.values()],
        edges,
        weights=[np.full(kind.sum(), 100 / len(kind)) for kind in kinds.values()],
        stacked=True,
        histtype="stepfilled",
        color=[COLORS.get(name, FAINT) for name in kinds],
        label=list(kinds),
    )
    lattice.set(xlabel="lattice (Bragg amplitude)", ylabel="beads (%)")
    lattice.legend()
    trans.legend()
    orientation.legend()
    return figure
