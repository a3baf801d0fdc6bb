"""A report as one HTML file with its pictures inside, and the look that all figures share."""

import base64
import html
import io
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imread
from matplotlib.layout_engine import ConstrainedLayoutEngine

from polyjax.io.tables import write_table
from polyjax.process import undisturbed
from polyjax.report.series import pointer_values, table_of
from polyjax.report.view import View

INK = "#1c2733"
FAINT = "#b9c0c8"
CAMERA = np.array([[0.94, 0.34, 0.0], [-0.10, 0.27, 0.96], [0.33, -0.90, 0.29]])
"""How boxes are seen: the directions right, up, and towards the viewer."""

COLUMNS = {"single": 3.33, "double": 7.0}
"""Widths in inches."""
FIGURE_FORMATS = ("pdf", "svg")

_WIDTH_INCHES, _DOTS_PER_INCH = 10, 150
_STYLE = {
    "figure.figsize": (_WIDTH_INCHES, 1),
    "font.size": 10,
    "text.parse_math": False,  # labels can hold users' file names
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "lines.markersize": 3,
    "savefig.dpi": _DOTS_PER_INCH,
    "agg.path.chunksize": 10_000,
}
_JOURNAL = {
    "font.size": 7,
    "axes.titlesize": 7,
    "lines.markersize": 2,
    "savefig.dpi": 400,
    "pdf.fonttype": 42,  # publishers refuse Matplotlib's default kind of font
    "svg.fonttype": "none",
}


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Hotspot(NamedTuple):
    """Text that shows when the pointer is at a place, in percent from a figure's top left."""

    left: float
    top: float
    text: str


class Section(NamedTuple):
    title: str
    caption: str
    figure: Figure | None = None
    table: Table | None = None
    hotspots: Sequence[Hotspot] = ()
    view: View | None = None


def house_style(column: str | None = None) -> AbstractContextManager:
    """Within this, figures look the same whatever the user's matplotlibrc says.

    They are as wide as the report, or as a journal's `single` or `double` column.
    """
    journal = [] if column is None else [_JOURNAL | {"figure.figsize": (COLUMNS[column], 1)}]
    return matplotlib.style.context(["default", _STYLE, *journal])


def panels(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    """A page-wide figure, `height` inches tall, and its axes as a flat array."""
    width = matplotlib.rcParams["figure.figsize"][0]
    if width < _WIDTH_INCHES / 2 and rows * columns <= 6:  # too narrow for panels side by side
        options.pop("width_ratios", None)
        rows, columns, height = rows * columns, 1, min(0.7 * height / rows, 2.6) * rows * columns
    else:
        height *= max(width / _WIDTH_INCHES, 0.5)
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def hotspots(figure: Figure, axes: Axes, points: np.ndarray, texts: Sequence[str]) -> list[Hotspot]:
    """Hotspots at points in data coordinates. This fixes the figure's layout."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    places = 100 * (axes.transData - figure.transFigure).transform(points)
    return [
        Hotspot(round(x, 2), round(100 - y, 2), text)
        for (x, y), text in zip(places.tolist(), texts, strict=True)
    ]


def input_row(files: Sequence[str]) -> tuple[str, str]:
    several = f"{files[0]} to {files[-1]} ({len(files):,} files)"
    return "Input", files[0] if len(files) == 1 else several


def page_html(title: str, summary: dict[str, Any], sections: Sequence[Section]) -> str:
    """The page opens with the summary's `answer` and `notes`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("polyjax.report", "."), autoescape=True
    )
    environment.filters |= {"png": _embed, "pointer_values": pointer_values}
    scripts = [Path(__file__).with_name("page.js").read_text(encoding="utf-8")]
    if any(section.view for section in sections):
        with undisturbed():
            from plotly.offline import get_plotlyjs  # slow to import

        scripts.insert(0, get_plotlyjs())
    with house_style():
        return environment.get_template("page.html").render(
            title=title, summary=summary, sections=sections, scripts=scripts
        )


def write_page(
    path: Path, title: str, summary: dict[str, Any], sections: Sequence[Section]
) -> None:
    path.write_text(page_html(title, summary, sections), encoding="utf-8", errors="replace")


def write_figures(folder: Path, sections: Sequence[Section], suffix: str) -> None:
    """Each figure under its title, with the numbers behind it. Call it within `house_style`."""
    folder.mkdir(parents=True, exist_ok=True)
    for section in sections:
        if section.figure is not None:
            stem = re.sub(r"\W+", "_", section.title.lower())
            section.figure.savefig(folder / f"{stem}.{suffix}")
            if table := table_of(section.figure):
                write_table(folder / f"{stem}.csv", table)


def figures_in(page: str) -> dict[str, Figure]:
    """The pictures of a page that `page_html` made, by their titles."""
    figures = {}
    for content, title in re.findall(
        r'<img src="data:image/png;base64,([^"]*)" alt="([^"]*)"', page
    ):
        pixels = imread(io.BytesIO(base64.b64decode(content)))
        height, width = np.divide(pixels.shape[:2], _DOTS_PER_INCH)
        figure = figures[html.unescape(title)] = Figure((width, height), _DOTS_PER_INCH)
        figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[]).imshow(pixels)
    return figures


def _embed(figure: Figure) -> str:
    image, engine = io.BytesIO(), figure.get_layout_engine()
    if isinstance(engine, ConstrainedLayoutEngine):  # `savefig` would draw twice to lay it out
        figure.set_dpi(_DOTS_PER_INCH)
        engine.execute(figure)
    figure.set_layout_engine(None)
    figure.savefig(image, format="png", pil_kwargs={"compress_level": 3})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
