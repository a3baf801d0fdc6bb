"""A result that was saved in a folder, by a command or by `Result.save`."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from matplotlib.figure import Figure

from polyjax.arguments import checked
from polyjax.errors import PolyjaxError
from polyjax.io.annotated import FORMATS, Columns, read_columns
from polyjax.models import load_model
from polyjax.report.page import figures_in
from polyjax.results.growth import MODEL
from polyjax.results.publishing import read_summary
from polyjax.results.recorder import REPORT
from polyjax.results.result import Result
from polyjax.results.workspace import Workspace
from polyjax.runtime.disk import checksum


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
    return _SavedResult(Path(folder).expanduser().absolute())


class _SavedResult(Result):
    def __init__(self, folder: Path) -> None:
        self._folder, self.summary = folder, read_summary(folder)
        if MODEL not in self.summary.get("results", []):
            raise PolyjaxError(
                f"{folder} holds no finished result of crystal_ae or morphology.",
                "Give the folder in which its summary.json stands.",
            )
        self._checksum = checksum(self.summary)
        with self._still_there():
            self.model = load_model(folder / MODEL)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        return figures_in(self.report)

    @property
    def report(self) -> str:
        with self._still_there():
            return self._path(REPORT).read_text(encoding="utf-8")

    @property
    def _file_names(self) -> list[str]:
        return [Path(name).name for name in self.summary["results"]]

    def _csv_files(self) -> Mapping[str, bytes]:
        names = (name for name in self._file_names if name.endswith(".csv"))
        with self._still_there():
            return {name: self._path(name).read_bytes() for name in names}

    def _columns(self, indices: Iterable[int]) -> Iterator[Columns]:
        (name,) = (name for name in self._file_names if name.endswith(FORMATS))
        with self._still_there():
            for columns in read_columns(self._path(name), indices):
                self._check_still_there()
                yield columns

    def _write(self, workspace: Workspace) -> None:
        workspace.keep_model(self.model)
        with self._still_there():
            for name in set(self._file_names) - {MODEL}:
                if (self._folder / name).is_dir():
                    shutil.copytree(self._folder / name, workspace.results / name)
                else:
                    shutil.copyfile(self._path(name), workspace.results / name)

    @contextmanager
    def _still_there(self) -> Iterator[None]:
        """A new result removes the summary first, so what was read before this check is ours."""
        try:
            yield
        except Exception:
            self._check_still_there()
            raise
        self._check_still_there()

    def _check_still_there(self) -> None:
        if checksum(read_summary(self._folder)) != self._checksum:
            raise PolyjaxError(
                f"The result in {self._folder} was replaced or removed after you loaded it.",
                "Call load_result again. To keep a result, give each run a folder of its own.",
            )

    def _path(self, name: str) -> Path:
        if not (path := self._folder / name).is_file():
            raise PolyjaxError(f"{path} is missing.", "Repeat the command that made this folder.")
        return path
