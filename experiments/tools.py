"""What the studies share: they run polyjax's commands, and draw from its tables."""

import argparse
import csv
import json
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from polyjax.md import sequences
from polyjax.morphology.maps import periphery

ARCHETYPES = {name.replace("_", " "): each for name, each in sequences.ARCHETYPES.items()}


class Bench(NamedTuple):
    """Where the studies of one size keep their runs."""

    folder: Path
    size: str

    def run(self, name: str, experiment: str, settings: Mapping[str, object]) -> Path:
        """Run a command, or take it up again; a finished one is left as it is."""
        output = self.folder / self.size / name
        words = [f"{key}={_value(value)}" for key, value in {**settings, "output": output}.items()]
        subprocess.run(
            [sys.executable, "-m", "polyjax.run", f"experiment={experiment}", *words], check=True
        )
        return output

    def pick(self, *, small: Any, paper: Any) -> Any:
        return small if self.size == "small" else paper


def _value(value: object) -> str:
    return (
        "[" + ",".join(f"'{each}'" for each in value) + "]"
        if isinstance(value, list)
        else str(value)
    )


def main(study: Callable[[Bench], tuple[Figure, dict[str, Any]]], script: str) -> None:
    parser = argparse.ArgumentParser(description="See the README beside this script.")
    parser.add_argument("--size", choices=["small", "paper"], default="small")
    parser.add_argument("--folder", type=Path, default=Path("studies"), help="for the runs")
    options = parser.parse_args()
    figure, results = study(Bench(options.folder.absolute(), options.size))
    stem = Path(script).with_name(options.size)
    figure.savefig(stem.with_suffix(".png"), dpi=80)
    stem.with_suffix(".json").write_text(json.dumps(results, indent=1) + "\n")
    print(json.dumps(results, indent=1), f"Figure: {stem}.png", sep="\n")


def table(path: Path) -> dict[str, np.ndarray]:
    """A CSV file by column: numbers, with NaN in empty cells, except for names."""
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return {
        name: np.array(
            cells
            if name in ("file", "sequence", "dominant_kind")
            else [float(c or "nan") for c in cells]
        )
        for name, cells in zip(header, zip(*rows, strict=True), strict=True)
    }


def places(folder: Path) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The table of a `morphology` run, and its Z0 and Z1."""
    columns = table(folder / "morphology.csv")
    return columns, np.column_stack([columns["Z0"], columns["Z1"]])


def panels(rows: int, columns: int, **options: Any) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(4 * columns, 3.4 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def outline(axes: Axes, points: np.ndarray, alpha: float, label: str, color: Any) -> float:
    """Draw points with their periphery, and return its area."""
    axes.scatter(*points.T, s=14, color=color, label=label)
    axes.set(xlabel="Z0", ylabel="Z1")
    if (shape := periphery(points, alpha)) is None:
        return 0.0
    axes.plot(*points[shape.edges].T, color=color, lw=1)
    return round(shape.area, 1)


def scatter_of(points: np.ndarray) -> float:
    """The root mean square distance from the centre."""
    return round(float(np.sqrt(points.var(axis=0).sum())), 2)
