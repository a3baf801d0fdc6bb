"""The report of a simulation: its thermodynamics, and how it ended."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from polyjax.md.free_energy import FreeEnergy
from polyjax.report.crystal.curves import time_axis
from polyjax.report.morphology.rendering import MONOMER_COLORS, render
from polyjax.report.page import INK, Section, house_style, panels, write_page
from polyjax.system.frame import Frame

MOST_SHOWN = 8

_LABELS = {
    "T": "temperature",
    "density": "density",
    "pressure": "pressure",
    "E_pair": "pair energy per bead",
    "E_bond": "bond energy per bead",
    "E_angle": "angle energy per bead",
}


def write_simulation_report(
    path: Path,
    summary: dict[str, Any],
    thermo: dict[str, np.ndarray],
    last: dict[str, Frame],
    profile: FreeEnergy | None = None,
) -> None:
    """`last` has the final frames of the first runs, by file."""
    is_melt = "E_angle" in thermo
    part = f" The first {len(last)} runs are shown." if summary["runs"] > len(last) else ""
    hint = (
        "Crystallisation shows as a rise of the density with a fall of the angle energy."
        if is_melt
        else "Aggregation has not ended while the pair energy still falls."
    )
    coloring = (
        "Beads take the colour of their chain's direction, so crystals show as plain patches."
        if is_melt
        else "Sticky A beads are orange, and B beads blue."
    )
    with house_style():
        sections = [
            Section(
                "Thermodynamics",
                "Momentary values in reduced units; the dashed line is the set temperature. "
                f"{hint}{part}",
                _curves(thermo, list(last), summary["runs"]),
            ),
            Section("The last frame", coloring + part, _pictures(last, is_melt)),
        ]
        if "coordinate" in thermo:
            sections.insert(0, _umbrella_section(thermo, summary["runs"], profile))
        write_page(path, "Simulation", summary, sections)


def _curves(thermo: dict[str, np.ndarray], files: list[str], n_runs: int) -> Figure:
    by_run = {name: values.reshape(n_runs, -1) for name, values in thermo.items()}
    names = [
        name for name in _LABELS if name in thermo and (name != "density" or "E_angle" in thermo)
    ]
    figure, all_axes = panels(2, len(names) // 2, 5.4, sharex=True)
    steps = by_run["step"][: len(files)].T
    for axes, name in zip(all_axes, names, strict=True):
        time_axis(axes, steps[:, 0])
        lines = axes.plot(steps, by_run[name][: len(files)].T, lw=0.9)
        axes.set(ylabel=_LABELS[name])
        if not axes.get_subplotspec().is_last_row():
            axes.set(xlabel="")
    all_axes[0].plot(steps, by_run["T_set"][: len(files)].T, color=INK, ls="--", lw=0.8)
    if len(files) > 1:
        figure.legend(lines, map(_name, files), loc="outside lower center", ncols=3, fontsize=8)
    return figure


def _umbrella_section(
    thermo: dict[str, np.ndarray], n_runs: int, profile: FreeEnergy | None
) -> Section:
    figure, (counts, *free) = panels(1, 1 + bool(profile), 3.4)
    steps, values = (thermo[name].reshape(n_runs, -1) for name in ("step", "coordinate"))
    time_axis(counts, steps[0])
    counts.plot(steps.T, values.T, lw=0.9)
    counts.set(ylabel="smooth count of crystalline beads")
    if profile:
        free[0].errorbar(*profile, fmt=".-", color=INK, lw=1, elinewidth=0.6)
        free[0].set(xlabel="smooth count of crystalline beads", ylabel="free energy (kT)")
    return Section(
        "Umbrella sampling",
        "A line for each window. They must have settled, and neighbours must overlap, for a free "
        "energy to follow from them. Its error bars are standard errors.",
        figure,
    )


def _pictures(last: dict[str, Frame], by_direction: bool) -> Figure:
    columns = min(len(last), 4)
    rows = -(-len(last) // columns)
    figure, all_axes = panels(rows, columns, rows * min(10 / columns, 4.5))
    for axes in all_axes:
        axes.set_axis_off()
    for axes, (file, frame) in zip(all_axes, last.items(), strict=False):
        if by_direction:
            bonds, colors = frame.chains.bonds, np.full((len(frame), 3), 0.7)
            squares = frame.bond_vectors(bonds) ** 2
            colors[bonds[:, 0]] = 0.25 + 0.7 * squares / squares.sum(axis=1, keepdims=True)
        else:
            sticky, other = map(to_rgb, MONOMER_COLORS.values())
            colors = np.where((frame.type_names == "A")[:, None], sticky, other)
        axes.imshow(render(frame, colors, 0.4 if by_direction else 0.55, 600))
        axes.set_title(_name(file), fontsize=8, loc="center")
    return figure


def _name(file: str) -> str:
    return file.removesuffix(".gsd")[-36:]
