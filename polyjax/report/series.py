"""The numbers behind a figure, read back from what was drawn."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.container import BarContainer, ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, StepPatch

_MOST_POINTED_AT = 500  # of a series


class Series(NamedTuple):
    axes: Axes
    name: str
    points: np.ndarray
    is_curve: bool = True


def series_of(figure: Figure) -> Iterator[Series]:
    for axes in figure.axes:
        if axes.axison and axes.get_label() != "<colorbar>" and axes.get_aspect() == "auto":
            yield from _drawn_in(axes)
        elif axes.axison:
            yield from (each for each in _drawn_in(axes) if not each.is_curve)


def _drawn_in(axes: Axes) -> Iterator[Series]:
    def name_of(artist: Any) -> str:
        label = str(names.get(artist, artist).get_label())
        return "" if label.startswith("_") else label

    names = {each[0]: each for each in axes.containers if isinstance(each, ErrorbarContainer)}
    for line in axes.lines:
        if line.get_transform() is axes.transData:
            yield Series(axes, name_of(line), np.asarray(line.get_xydata(), float))
    for patch in axes.patches:
        if isinstance(patch, StepPatch):
            values, edges, _ = patch.get_data()
            yield Series(
                axes, name_of(patch), np.column_stack([(edges[1:] + edges[:-1]) / 2, values])
            )
        elif isinstance(patch, Polygon) and patch.get_data_transform() is axes.transData:
            yield Series(axes, name_of(patch), patch.get_xy(), is_curve=False)
    for bars in (each for each in axes.containers if isinstance(each, BarContainer)):
        centres = np.array([bar.get_center() for bar in bars])
        centres[:, int(bars.orientation == "vertical")] = bars.datavalues
        yield Series(axes, name_of(bars), centres)
    for band in (each for each in axes.collections if isinstance(each, PolyCollection)):
        for path in band.get_paths():
            yield Series(axes, name_of(band), np.asarray(path.vertices, float), is_curve=False)
    for dots in (each for each in axes.collections if isinstance(each, PathCollection)):
        yield Series(axes, name_of(dots), np.asarray(dots.get_offsets(), float), is_curve=False)


def table_of(figure: Figure) -> dict[str, list]:
    """A row for each point of each curve, histogram and cloud of dots."""
    rows = [
        (figure.axes.index(axes) + 1, name, axes.get_xlabel(), axes.get_ylabel(), x, y)
        for axes, name, points, _ in series_of(figure)
        for x, y in points.tolist()
    ]
    names = "panel", "series", "x_label", "y_label", "x", "y"
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)) if rows else {}


def pointer_values(figure: Figure) -> list[dict[str, Any]]:
    """Each curve's values, with their places in percent from the top left. It must be laid out."""
    curves = []
    for axes, name, points, is_curve in series_of(figure):
        points = points[np.isfinite(points).all(axis=1)][:: len(points) // _MOST_POINTED_AT + 1]
        if is_curve and len(points):
            places = (axes.transData - figure.transFigure).transform(points) * [100, -100] + [
                0,
                100,
            ]
            is_seen = ((places >= 0) & (places <= 100)).all(axis=1)
            values = [[float(f"{each:.7g}") for each in row] for row in points[is_seen].tolist()]
            labels = [axes.get_xlabel() or "x", axes.get_ylabel() or "y"]
            curves.append(
                {
                    "name": name,
                    "labels": labels,
                    "places": places[is_seen].round(2).tolist(),
                    "values": values,
                }
            )
    return curves
