"""What an analysis returns, whether it has just run or was saved long ago."""

import html
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from polyjax.arguments import checked
from polyjax.config import RunSettings
from polyjax.crystal import CrystalModel
from polyjax.errors import PolyjaxError, check_choice
from polyjax.io.annotated import Columns
from polyjax.io.tables import read_own_table
from polyjax.morphology import MorphologyModel
from polyjax.report.page import COLUMNS, FIGURE_FORMATS, Section, house_style, write_figures
from polyjax.results.workspace import Workspace, run_in
from polyjax.runtime.disk import checksum

if TYPE_CHECKING:
    from pandas import DataFrame
else:  # pandas is slow to import, and the commands do without it
    DataFrame = Any


class Result(ABC):
    """The outcome of `analyze_crystal` or `analyze_morphology`. In a notebook it shows its report.

    Attributes:
        summary: What `summary.json` holds: the `answer` in words, headline numbers, `notes`, and
            the `settings` with the values that were chosen from the data.
        model: The trained model, for `model=` or for single frames.
    """

    summary: dict[str, Any]
    model: CrystalModel | MorphologyModel

    @cached_property
    def tables(self) -> dict[str, DataFrame]:
        """A pandas table for each CSV file of the command, by the file's name without `.csv`."""
        return {Path(name).stem: read_own_table(each) for name, each in self._csv_files().items()}

    @property
    def labels(self) -> Sequence[DataFrame]:
        """For each frame, a table with a row per bead or site, by `id`: `x`, `y`, `z`, the results.

        A frame is fetched or computed when you ask for it, so a long run takes no memory.
        """
        return _Labels(self._columns, range(self.summary["frames"]))

    @property
    @abstractmethod
    def figures(self) -> dict[str, Figure]:
        """The report's Matplotlib figures, by their titles. Those of a loaded result are images."""

    @property
    @abstractmethod
    def report(self) -> str:
        """The report, as one page of HTML that needs no network."""

    @checked
    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write what the command writes: tables, labels, model, report and summary.

        Args:
            folder: It is made if need be. `polyjax.load_result` opens it again.
            overwrite: Replace another result in that folder. Your own files there are kept.
        """

        def write(workspace: Workspace) -> dict[str, Any]:
            self._write(workspace)
            own = {key: value for key, value in self.summary.items() if key not in _OF_THE_FOLDER}
            return own | {"run_id": workspace.header["run_id"]}

        name, settings = self.summary["experiment"], RunSettings(overwrite=overwrite)
        content = checksum(self.summary, *(each.decode() for each in self._csv_files().values()))
        run_in(
            Path(folder).expanduser().absolute(),
            name,
            settings,
            [],
            self._file_names,
            write,
            content=content,
        )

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
        with house_style(column):
            write_figures(target, self._sections(), format)

    def _sections(self) -> Sequence[Section]:
        raise PolyjaxError(
            "A loaded result has its figures only as images.",
            "Repeat its command with figures=pdf and model=ITS_FOLDER/model.",
        )

    def __repr__(self) -> str:
        return f"<polyjax result: {self.summary['answer']}>"

    def _repr_html_(self) -> str:
        """In a frame of its own, so that the page's style leaves the notebook's alone."""
        style = 'sandbox="allow-scripts" style="width:100%;height:50rem;border:0"'
        return f'<iframe {style} srcdoc="{html.escape(self.report)}"></iframe>'

    @property
    @abstractmethod
    def _file_names(self) -> list[str]: ...

    @abstractmethod
    def _csv_files(self) -> Mapping[str, bytes]: ...

    @abstractmethod
    def _columns(self, indices: Iterable[int]) -> Iterator[Columns]:
        """Of these frames, in ascending order."""

    @abstractmethod
    def _write(self, workspace: Workspace) -> None: ...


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
