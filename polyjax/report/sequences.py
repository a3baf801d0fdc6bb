"""The report of `sequences`."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from polyjax.report.morphology.rendering import MONOMER_COLORS
from polyjax.report.page import FAINT, Section, house_style, panels, write_page

_MOST_DRAWN = 40


def write_sequences_report(
    path: Path, summary: dict[str, Any], table: dict[str, list], bursts: dict[str, list] | None
) -> None:
    with house_style():
        sections = [
            Section(
                "Sequences",
                f"Left: up to {_MOST_DRAWN} rows, evenly spaced through sequences.csv, with the "
                "sticky A in orange. Right: all rows, by their longest block of B.",
                _overview(table["sequence"], summary["by_longest_B"]),
            )
        ]
        if bursts is not None:
            caption = (
                "Each dot is a candidate, after a short run of five chains. The orange ones lie "
                "nearest to the centres of the k-means clusters, and are chosen."
            )
            sections.append(Section("Bursts", caption, _features(table, bursts)))
        write_page(path, "Sequences", summary, sections)


def _overview(sequences: list[str], counts: dict[int, int]) -> Figure:
    figure, (letters, blocks) = panels(1, 2, 3.6)
    drawn = sequences[:: -(-len(sequences) // _MOST_DRAWN)]
    letters.pcolormesh(
        np.array([[letter == "B" for letter in sequence] for sequence in drawn]),
        cmap=ListedColormap([MONOMER_COLORS["A"], MONOMER_COLORS["B"]]),
        vmin=0,
        vmax=1,
        edgecolors="white" if len(drawn[0]) <= 60 else "none",
    )
    letters.set(xlabel="bead", yticks=[], ylim=(len(drawn), 0))
    blocks.bar_label(blocks.bar(list(counts), list(counts.values()), color=MONOMER_COLORS["B"]))
    blocks.set(xlabel="longest block of B", ylabel="sequences")
    for axis in (letters.xaxis, blocks.xaxis, blocks.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _features(table: dict[str, list], bursts: dict[str, list]) -> Figure:
    figure, (axes,) = panels(1, 1, 4.5)
    axes.scatter(bursts["E_pair"], bursts["Rg"], s=8, color=FAINT, linewidths=0)
    axes.scatter(table["E_pair"], table["Rg"], s=24, color=MONOMER_COLORS["A"], linewidths=0)
    axes.set(xlabel="pair energy per bead (ε)", ylabel="radius of gyration (σ)")  # noqa: RUF001
    return figure
