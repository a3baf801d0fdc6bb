"""The report's sections on one frame's structure: scattering, lamellae and the largest domain."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from polyjax.crystal.lamellae.structure import Structure
from polyjax.crystal.results import CrystalResults
from polyjax.report.crystal.curves import COLORS, logarithmic
from polyjax.report.crystal.snapshots import Snapshot
from polyjax.report.page import FAINT, INK, Section, panels

_GROUP_COLORS = {"rest": COLORS["sf"], "crystal": COLORS["ae"], "whole": INK}


class Roc(NamedTuple):
    """The shares of amorphous and of crystalline beads that pass a falling threshold."""

    false: Float[np.ndarray, " thresholds"]
    true: Float[np.ndarray, " thresholds"]
    scheme: tuple[float, float]
    """The same two shares by the scheme's own labels."""

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.true, self.false))


def structure_sections(results: CrystalResults) -> Iterator[Section]:
    structure, unit = results.structure, results.measures.length_unit
    about = "the largest domain's director" if len(structure.largest_domain) else "the chains' axis"
    yield Section(
        "Scattering",
        f"At step {structure.step:,}, with all beads scattering alike. Left: the powder pattern. "
        "The outline of the crystal adds to both parts at low q, and cancels in the whole. Right: "
        f"the fibre pattern about {about}, which is upright; spots on the equator come from the "
        "packing of the chains.",
        _scattering(structure, unit),
    )
    if len(structure.stem_lengths):
        profile = results.measures.profile
        figure, (stems, above, side, *layers) = panels(1, 3 + bool(profile), 2.9)
        stems.hist(structure.stem_lengths, 25, color=COLORS["ae"])
        stems.set(xlabel=f"stem length ({unit})", ylabel="stems", xlim=(0, None))
        points = structure.largest_domain
        size = min(12, 6000 / len(points))
        for axes, upright, title in ((above, 1, "along its director"), (side, 2, "from the side")):
            axes.scatter(*points.T[[0, upright]], s=size, color=COLORS["ae"], alpha=0.5, lw=0)
            axes.set(title=title, aspect="equal", xlabel=unit)
        if profile:
            layers[0].plot(profile.places, 100 * profile.shares, color=COLORS["ae"])
            layers[0].set(xlabel=f"along the normal ({unit})", ylabel="crystalline beads (%)")
        yield Section(
            "Stems and the largest domain",
            "A stem is a stretch of chain that runs one way through a domain; stems.csv has them "
            "all. Seen along the director, each stem is a spot, and the spots show the lattice."
            + " On the right is the profile through the stack of lamellae."
            * bool(profile),
            figure,
        )


def _scattering(structure: Structure, unit: str) -> Figure:
    figure, (powder, fibre) = panels(1, 2, 3.9, width_ratios=[3, 2])
    for name, color in _GROUP_COLORS.items():
        q, values, _ = structure.scattering[name]
        if (is_known := values > 0).any():
            powder.plot(q[is_known], values[is_known], color=color, lw=1.1, label=name)
    known = np.concatenate([each.S[each.S > 0] for each in structure.scattering.values()] + [[1]])
    logarithmic(powder, max(0.7 * known.min(), 1e-3), 1.4 * known.max())
    powder.set(xlabel=f"q (1/{unit})", ylabel="S(q)", xlim=(0, None))
    powder.legend()

    quarter = structure.fibre_pattern.clip(min=1e-6)
    half = np.vstack([quarter[::-1], quarter])
    top = np.nanmax([*quarter.ravel(), 3])
    end = structure.fibre_cell * len(quarter)
    image = fibre.imshow(
        np.hstack([half[:, ::-1], half]),
        extent=(-end, end, -end, end),
        norm=LogNorm(0.1, top),
        cmap="magma_r",
    )
    fibre.set(xlabel=f"q across (1/{unit})", ylabel=f"q along (1/{unit})")
    figure.colorbar(image, ax=fibre, label="S", shrink=0.8, format="{x:g}")
    return figure


def roc_section(curves: dict[str, Roc], step: int) -> Section:
    figure, (axes,) = panels(1, 1, 3.4)
    for name, roc in curves.items():
        if name != "sf":
            axes.plot(100 * roc.false, 100 * roc.true, color=COLORS[name], lw=1.2)
        label = name + f": area {roc.area:.3f}" * (name != "sf")
        axes.plot(*np.multiply(100, roc.scheme), "o", ms=6, color=COLORS[name], label=label)
    axes.plot([0, 100], [0, 100], color=FAINT, lw=0.8)
    axes.set(xlabel="of ae's melt (%)", ylabel="of ae's crystal (%)", box_aspect=1)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return Section(
        "ROC curves",
        f"The beads that sl and ao would call crystalline at step {step:,}, for every threshold. "
        "Dots mark the schemes as they are set. A curve through the top left corner would mean "
        "that some threshold gives the labels of ae.",
        figure,
    )


def roc_curves(snapshot: Snapshot) -> dict[str, Roc]:
    """Against `ae`, on the snapshot's sample of beads. `sf` has no threshold, and so one point."""
    points = snapshot.points
    is_crystal = np.asarray(points.ae) == 1
    if is_crystal.all() or not is_crystal.any():
        return {}
    scores = {"sf": points.sf, "sl": snapshot.trans_runs, "ao": snapshot.orientation}
    curves = {}
    for name, score in scores.items():
        marked = np.asarray(getattr(points, name)) == 1
        own = float(marked[~is_crystal].mean()), float(marked[is_crystal].mean())
        rank = np.unique(-np.asarray(score, float), return_inverse=True)[1] + 1
        false, true = (
            np.bincount(rank, each).cumsum() / each.sum() for each in (~is_crystal, is_crystal)
        )
        curves[name] = Roc(false, true, own)
    return curves
