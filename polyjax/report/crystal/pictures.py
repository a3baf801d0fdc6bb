"""Figures of single frames: the labelled box, the latent map and the distributions of order."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.figure import Figure

from polyjax.crystal import SCHEMES, Labels, Thresholds
from polyjax.crystal.labelling import LabelledFrame
from polyjax.report.crystal.curves import COLORS
from polyjax.report.page import CAMERA, FAINT, INK, panels
from polyjax.system.box import Box
from polyjax.system.chains import Bonds, Chains
from polyjax.system.frame import Frame

MOST_BONDS = 30_000

_MOST_POINTS = 10_000
_SLICE_THICKNESS = 5  # in bonds
_AXIS_COLORS = np.array([to_rgba(color) for color in ("#d1495b", "#2a9d6f", "#0b5fa5")])


@dataclass(frozen=True, eq=False)
class Snapshot:
    """As much of a labelled frame as can be drawn."""

    step: int
    box: Box
    segments: Float[np.ndarray, "bonds 2 3"]
    """Bonds, from the box's origin, nearest first to the plane of the cut."""
    segment_labels: Int[np.ndarray, "bonds 5"]
    """By the four schemes, and as oriented."""
    segment_domains: Int[np.ndarray, " bonds"]
    cut: tuple[int, float]
    """A cell vector, and the fraction of it at which a plane goes through the most crystal."""
    n_in_slice: int
    points: Labels
    """Of a sample of the analysed beads."""
    orientation: Float[np.ndarray, " points"]
    orientation_counts: Int[np.ndarray, " bins"]
    stem_counts: Int[np.ndarray, " lengths"]

    @classmethod
    def take(
        cls, analysis: LabelledFrame, chains: Chains, cut: tuple[int, float] | None
    ) -> "Snapshot":
        frame, labels, orientation, stems = analysis[:4]
        frame, bonds = frame.centred_on(chains), chains.bonds
        analysed = np.flatnonzero(labels.ae >= 0)
        rows = np.random.default_rng(0).choice(
            analysed, min(len(analysed), _MOST_POINTS), replace=False
        )

        box, first = frame.box, bonds[:, 0]
        axis, level = cut or _best_cut(frame, bonds, np.asarray(labels.ae))
        normal = np.linalg.inv(box.matrix)[:, axis]
        offsets = (frame.positions @ normal)[first] - (box.origin @ normal + level)
        distance = np.abs(offsets - np.rint(offsets)) * box.heights[axis]
        shown = np.argpartition(distance, min(len(distance), MOST_BONDS) - 1)[:MOST_BONDS]
        shown = shown[np.argsort(distance[shown])]
        vectors = frame.bond_vectors(bonds[shown])
        starts = box.wrap(frame.positions[first[shown]]) - box.origin
        half_slice = _SLICE_THICKNESS / 2 * np.linalg.norm(vectors, axis=1).mean()
        return cls(
            frame.step,
            box,
            np.stack([starts, starts + vectors], axis=1),
            np.column_stack(
                [scheme[first[shown]] for scheme in (*labels.schemes, labels.oriented)]
            ),
            analysis.domains.of_bead[first[shown]],
            (axis, level),
            int((distance[shown] < half_slice).sum()),
            Labels._make([*(values[rows] for values in labels[:-1]), labels.member_fractions]),
            orientation[rows],
            np.histogram(orientation[analysed], 50, (0, 1))[0],
            np.bincount(stems[analysed]),
        )


def _best_cut(frame: Frame, bonds: Bonds, labels: Int[np.ndarray, " beads"]) -> tuple[int, float]:
    """The plane should lie along the stems, where they show as lines and not as dots."""
    box, crystalline = frame.box, bonds[labels[bonds[:, 0]] == 1]
    some = crystalline if len(crystalline) else bonds
    some = some[:: len(some) // MOST_BONDS + 1]
    fractions = box.fractional(box.wrap(frame.positions[some[:, 0]]) - box.origin)
    if len(crystalline) == 0:
        return 1, float(np.median(fractions[:, 1]))
    axis = int(
        (np.abs(box.fractional(frame.bond_vectors(some))).mean(axis=0) * box.heights).argmin()
    )
    counts, edges = np.histogram(fractions[:, axis], 12, (0, 1))
    return axis, float(edges[counts.argmax() : counts.argmax() + 2].mean())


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
    figure, (stems, orientation, lattice) = panels(1, 3, 3.0)
    counts = np.pad(snapshot.stem_counts, (0, 1))[1:]
    stems.stairs(counts, np.arange(len(counts) + 1) + 0.5, fill=True, color=COLORS["sl"])
    stems.axvline(
        thresholds.sl - 0.5, color=INK, ls="--", lw=0.8, label=f"sl: {thresholds.sl} or more"
    )
    stems.set(xlabel="stem length (beads)", ylabel="beads")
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
    stems.legend()
    orientation.legend()
    return figure
