"""The plots that compare the jobs of a sweep."""

from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from polyjax.crystal import SCHEMES
from polyjax.report.crystal.curves import COLORS, FRACTION, time_axis
from polyjax.report.page import house_style, panels


def draw_crystal_jobs(path: Path, jobs: dict[str, list[dict[str, str]]]) -> None:
    """Draw each named job from the rows of its crystallinity.csv."""
    with house_style():
        has_curves = any(len(rows) > 1 for rows in jobs.values())
        figure, (*curves, finals) = panels(1, 1 + has_curves, max(4, 1 + 0.3 * len(jobs)))
        for axes in curves:
            for name, rows in jobs.items():
                style: dict[str, Any] = {"label": name}
                for run in _runs(rows):
                    times = time_axis(axes, np.array([int(row["step"]) for row in run]))
                    (line,) = axes.plot(
                        times, [100 * float(row["ae"]) for row in run], "o-", **style
                    )
                    style = {"color": line.get_color()}
            axes.set(title="ae", ylabel=FRACTION)
            axes.legend(fontsize=8)
        for scheme, marker in zip(SCHEMES, "osD^", strict=True):
            percent = [
                100 * np.mean([float(run[-1][scheme]) for run in _runs(rows)])
                for rows in jobs.values()
            ]
            finals.plot(percent, range(len(jobs)), marker, color=COLORS[scheme], ms=6, label=scheme)
        finals.set(title="last frame", xlabel=FRACTION, ylim=(len(jobs) - 0.5, -0.5))
        finals.set_yticks(range(len(jobs)), list(jobs), fontsize=8)
        finals.set_xlim(0, 1.1 * finals.get_xlim()[1])
        finals.grid(axis="y", lw=0.4)
        finals.legend(loc="upper left", bbox_to_anchor=(1, 1))
        figure.savefig(path)


def _runs(rows: list[dict[str, str]]) -> list[list[dict[str, str]]]:
    return [list(run) for _, run in groupby(rows, lambda row: row.get("run"))]


def draw_morphology_jobs(path: Path, jobs: dict[str, list[dict[str, str]]]) -> None:
    """Draw each named job's map from the rows of its morphology.csv."""
    columns = min(len(jobs), 3)
    rows = -(-len(jobs) // columns)
    with house_style():
        figure, all_axes = panels(rows, columns, 9 / max(columns, 2) * rows)
        for axes, (name, table) in zip(all_axes, jobs.items(), strict=False):
            points = np.array([[float(row[key] or "nan") for key in ("Z0", "Z1")] for row in table])
            dots = axes.scatter(points[:, 0], points[:, 1], c=range(len(points)), s=14)
            axes.set(title=name, xlabel="Z0", ylabel="Z1", aspect="equal", adjustable="datalim")
        for axes in all_axes[len(jobs) :]:
            axes.set_axis_off()
        figure.colorbar(dots, ax=all_axes.tolist(), label="frame", shrink=0.8)
        figure.savefig(path)


def draw_thermo_jobs(column: str, path: Path, jobs: dict[str, list[dict[str, str]]]) -> None:
    """Draw a column of each named job's thermo.csv, as the mean over its runs."""
    with house_style():
        figure, (axes,) = panels(1, 1, 4)
        for name, rows in jobs.items():
            steps, row_of = np.unique([int(row["step"]) for row in rows], return_inverse=True)
            means = np.bincount(row_of, [float(row[column]) for row in rows]) / np.bincount(row_of)
            axes.plot(time_axis(axes, steps), means, lw=0.9, label=name)
        axes.set(ylabel=column)
        axes.legend(fontsize=8)
        figure.savefig(path)
