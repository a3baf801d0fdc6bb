"""A report as one HTML file with its pictures inside, and the look that all figures share."""

import base64
import io
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

INK = "#1c2733"
FAINT = "#b9c0c8"

_WIDTH_INCHES = 10
_STYLE = {
    "font.size": 10,
    "text.parse_math": False,  # labels can hold users' file names
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    "lines.markersize": 3,
    "savefig.dpi": 150,
}


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Section(NamedTuple):
    title: str
    caption: str
    figure: Figure | None = None
    table: Table | None = None


def house_style() -> AbstractContextManager:
    """Within this, figures look the same whatever the user's matplotlibrc says."""
    return matplotlib.style.context(["default", _STYLE])


def panels(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    """A page-wide figure, `height` inches tall, and its axes as a flat array."""
    figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def write_page(
    path: Path, title: str, summary: dict[str, Any], sections: Sequence[Section]
) -> None:
    """The page opens with the summary's `answer` and `notes`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("polyjax.report", "."), autoescape=True
    )
    environment.filters["png"] = _embed
    page = environment.get_template("page.html").render(
        title=title, summary=summary, sections=sections
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _embed(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
