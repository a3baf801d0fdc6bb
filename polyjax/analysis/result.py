"""What an analysis returns, whether it has just run or was saved long ago."""

import html
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from polyjax.analysis.loop import Loop
from polyjax.arguments import checked
from polyjax.crystal import CrystalModel
from polyjax.errors import PolyjaxError, check_choice
from polyjax.io.annotated import FORMATS, Columns, read_columns
from polyjax.io.tables import read_own_table
from polyjax.models import load_model
from polyjax.morphology import MorphologyModel
from polyjax.report.page import (
    COLUMNS,
    FIGURE_FORMATS,
    Section,
    figures_in,
    house_style,
    page_html,
    write_figures,
)
from polyjax.runtime.disk import checksum
from polyjax.store.command import RunSettings
from polyjax.store.folder import FIGURES, REPORT, ResultFolder, read_summary
from polyjax.store.journal import JOURNAL
from polyjax.store.models import MODEL
from polyjax.store.workspace import Workspace, run_in

if TYPE_CHECKING:
    from pandas import DataFrame
else:  # pandas is slow to import, and the commands do without it
    DataFrame = Any


@dataclass(eq=False, repr=False)
class Result:
    """The outcome of `analyze_crystal` or `analyze_morphology`. In a notebook it shows its report.

    Attributes:
        summary: What `summary.json` holds: the `answer` in words, headline numbers, `notes`, and
            the `settings` with the values that were chosen from the data.
        model: The trained model, for `model=` or for single frames. None if no map was fitted.
    """

    summary: dict[str, Any]
    model: CrystalModel | MorphologyModel | None
    _names: Sequence[str]
    """Of all its files and folders, less the summary."""
    _files: Mapping[str, Callable[[], bytes]]
    """The content of the tables and the report."""
    _columns: Callable[[Iterable[int]], Iterator[Columns]]
    """Of some frames, in ascending order."""
    _write: Callable[[Workspace], None]
    """Writes all but the model and the summary."""
    _draw: Callable[[], Sequence[Section]] | None = None

    @cached_property
    def tables(self) -> dict[str, DataFrame]:
        """A pandas table for each CSV file of the command, by the file's name without `.csv`."""
        return {Path(name).stem: read_own_table(each) for name, each in self._csv_files.items()}

    @property
    def labels(self) -> Sequence[DataFrame]:
        """For each frame, a table with a row per bead or site, by `id`: `x`, `y`, `z`, the results.

        A frame is fetched or computed when you ask for it, so a long run takes no memory.
        """
        return _Labels(self._columns, range(self.summary["frames"]))

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's Matplotlib figures, by their titles. Those of a loaded result are images."""
        if self._draw is None:
            return figures_in(self.report)
        with house_style():
            return {each.title: each.figure for each in self._draw() if each.figure is not None}

    @property
    def report(self) -> str:
        """The report, as one page of HTML that needs no network."""
        return self._files[REPORT]().decode()

    @checked
    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write what the command writes: tables, labels, model, report and summary.

        Args:
            folder: It is made if need be. `polyjax.load_result` opens it again.
            overwrite: Replace another result in that folder. Your own files there are kept.
        """

        def write(workspace: Workspace) -> dict[str, Any]:
            if self.model is not None:
                workspace.keep_model(self.model.save)
            self._write(workspace)
            own = {key: value for key, value in self.summary.items() if key not in _OF_THE_FOLDER}
            return own | {"run_id": workspace.header["run_id"]}

        name, settings = self.summary["experiment"], RunSettings(overwrite=overwrite)
        content = checksum(self.summary, *(each.decode() for each in self._csv_files.values()))
        target = Path(folder).expanduser().absolute()
        run_in(target, name, settings, [], self._names, write, content=content)

    @checked
    def save_figures(
        self, folder: str | os.PathLike[str], format: str = "pdf", column: str = "double"
    ) -> None:
        """Draw every figure for a journal, with a CSV file of the numbers behind it.

        Args:
            folder: A new or empty one.
            format: `pdf` or `svg`.
            column: `single`, 3.33 inches wide, or `double`, 7 inches.
        """
        check_figure_settings(format, column)
        if any((target := Path(folder).expanduser()).glob("*")):
            raise PolyjaxError(f"{target} is not empty.", "Give a new folder.")
        if self._draw is None:
            raise PolyjaxError(
                "A loaded result has its figures only as images.",
                "Repeat its command with figures=pdf and model=ITS_FOLDER/model.",
            )
        with house_style(column):
            write_figures(target, self._draw(), format)

    def finish_in(self, workspace: Workspace) -> dict[str, Any]:
        self._write(workspace)
        return self.summary

    def __repr__(self) -> str:
        return f"<polyjax result: {self.summary['answer']}>"

    def _repr_html_(self) -> str:
        """In a frame of its own, so that the page's style leaves the notebook's alone."""
        style = 'sandbox="allow-scripts" style="width:100%;height:50rem;border:0"'
        return f'<iframe {style} srcdoc="{html.escape(self.report)}"></iframe>'

    @property
    def _csv_files(self) -> dict[str, bytes]:
        return {name: read() for name, read in self._files.items() if name.endswith(".csv")}


def new_result(
    title: str,
    summary: dict[str, Any],
    model: CrystalModel | MorphologyModel | None,
    loop: Loop,
    files: Mapping[str, Callable[[], bytes]],
    draw: Callable[[], Sequence[Section]],
) -> Result:
    """Of a loop that has run. `files` are those that need all frames."""

    @cache
    def report() -> bytes:
        with house_style():  # drawn anew, since the user may have changed `figures`
            return page_html(title, summary, draw()).encode(errors="replace")

    def write(workspace: Workspace) -> None:
        loop.write(workspace)
        with workspace.stage("report"):
            for name, content in own.items():
                (workspace.results / name).write_bytes(content())
            if suffix := summary["settings"]["figures"]:
                with house_style(summary["settings"]["figure_column"]):
                    write_figures(workspace.results / FIGURES, draw(), suffix)

    own: dict[str, Callable[[], bytes]] = {**files, REPORT: report}
    every = own | {name: partial(bytes, rows) for name, rows in loop.recorder.tables.items()}
    names = [MODEL, *every, FIGURES, loop.file, JOURNAL]
    return Result(summary, model, names, every, loop.columns, write, draw)


@checked
def load_result(folder: str | os.PathLike[str]) -> Result:
    """Open the results of `crystal_ae` or `morphology`, whichever release wrote them.

    Args:
        folder: The `output` of the command, or what was given to `Result.save`.

    Returns:
        A result like that of `analyze_crystal`, which needs no trajectory. Its labels have the
        digits of the file, and its figures are the report's images. It reads the folder as you
        ask for them, and refuses once another result has replaced it there.

    >>> import tempfile
    >>> from polyjax import analyze_crystal, samples
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     analyze_crystal(samples.PVA_TRAJECTORY, frames="::11").save(folder)
    ...     len(load_result(folder).tables["crystallinity"])
    3
    """
    path = Path(folder).expanduser().absolute()
    summary, saved = read_summary(path), ResultFolder(path, read_summary(path))
    if not {MODEL, "aggregates.csv"} & {*summary.get("results", [])}:
        raise PolyjaxError(
            f"{path} holds no finished result of crystal_ae or morphology.",
            "Give the folder in which its summary.json stands.",
        )
    names = [Path(name).name for name in summary["results"]]

    def content(name: str) -> bytes:
        with saved.reading(name) as file:
            return file.read_bytes()

    def columns(indices: Iterable[int]) -> Iterator[Columns]:
        with saved.reading(next(name for name in names if name.endswith(FORMATS))) as file:
            for each in read_columns(file, indices):
                saved.check_still_there()
                yield each

    def write(workspace: Workspace) -> None:
        for name in set(names) - {MODEL}:
            with saved.reading(name) as file:
                copy = shutil.copytree if file.is_dir() else shutil.copyfile
                copy(file, workspace.results / name)

    model = None
    if MODEL in names:
        with saved.reading(MODEL) as file:
            model = load_model(file)
    files = {name: partial(content, name) for name in [*names, REPORT]}
    return Result(summary, model, names, files, columns, write)


def check_figure_settings(format: str | None, column: str) -> None:
    check_choice("figures", format or "pdf", FIGURE_FORMATS)
    check_choice("figure_column", column, COLUMNS)


_OF_THE_FOLDER = "results", "written", "checksum", "input"


class _Labels(Sequence[DataFrame]):
    def __init__(self, read: Callable[[Iterable[int]], Iterator[Columns]], indices: range) -> None:
        self._read, self._indices = read, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._indices[index]
        if isinstance(chosen, range):
            return _Labels(self._read, chosen)
        (table,) = _Labels(self._read, range(chosen, chosen + 1))
        return table

    def __iter__(self) -> Iterator[DataFrame]:
        import pandas as pd

        batches = (
            [self._indices]
            if self._indices.step > 0
            else [range(each, each + 1) for each in self._indices]
        )
        return (
            pd.DataFrame(columns).set_index("id")
            for each in batches
            for columns in self._read(each)
        )

    def __repr__(self) -> str:
        return f"<labels of {len(self):,} frames>"
