"""The result of an analysis that has just run."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from matplotlib.figure import Figure

from polyjax.crystal import CrystalModel
from polyjax.io.annotated import AnnotatedFrame, Columns, Record
from polyjax.io.tables import Table, csv_bytes
from polyjax.morphology import MorphologyModel
from polyjax.report.page import Section, house_style, page_html, write_figures
from polyjax.results.growth import MODEL
from polyjax.results.journal import JOURNAL
from polyjax.results.recorder import FIGURES, REPORT, Recorder
from polyjax.results.result import Result
from polyjax.results.streaming import Annotate
from polyjax.results.workspace import Workspace


@dataclass(eq=False, repr=False)
class ComputedResult(Result):
    summary: dict[str, Any]
    model: CrystalModel | MorphologyModel
    _title: str
    _run_tables: Mapping[str, Table]
    """Those that need all frames; the recorder has the others."""
    _draw: Callable[[], Sequence[Section]]
    _labels_file: str
    _annotate: Annotate
    _records: list[Record]
    _recorder: Recorder
    _other_files: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        with house_style():
            return {each.title: each.figure for each in self._draw() if each.figure is not None}

    @cached_property
    def report(self) -> str:
        with house_style():  # drawn anew, since the user may have changed `figures`
            return page_html(self._title, self.summary, self._draw())

    def finish_in(self, workspace: Workspace) -> dict[str, Any]:
        """Write what the pass through the frames has not written there. Returns the summary."""
        with workspace.stage("report"):
            for name, table in self._run_tables.items():
                (workspace.results / name).write_bytes(csv_bytes(table))
            (workspace.results / REPORT).write_text(self.report, encoding="utf-8", errors="replace")
            for name, content in self._other_files.items():
                (workspace.results / name).write_bytes(content())
            if suffix := (settings := self.summary["settings"])["figures"]:
                with house_style(settings["figure_column"]):
                    write_figures(workspace.results / FIGURES, self._draw(), suffix)
        return self.summary

    def _sections(self) -> Sequence[Section]:
        return self._draw()

    @property
    def _file_names(self) -> list[str]:
        return [
            MODEL,
            *self._run_tables,
            *self._recorder.tables,
            REPORT,
            FIGURES,
            *self._other_files,
            self._labels_file,
            JOURNAL,
        ]

    def _csv_files(self) -> Mapping[str, bytes]:
        files = {name: csv_bytes(table) for name, table in self._run_tables.items()}
        return files | {name: bytes(content) for name, content in self._recorder.tables.items()}

    def _columns(self, indices: Iterable[int]) -> Iterator[Columns]:
        wanted = list(indices)
        is_unbroken = wanted and wanted[-1] - wanted[0] == len(wanted) - 1
        for span in (
            [range(wanted[0], wanted[-1] + 1)] if is_unbroken else (range(n, n + 1) for n in wanted)
        ):
            for frame, columns, *_ in self._frames(span):
                yield {
                    "id": frame.ids,
                    **dict(zip("xyz", frame.positions.T, strict=True)),
                    **columns,
                }

    def _write(self, workspace: Workspace) -> None:
        workspace.keep_model(self.model)
        workspace.record_frames(
            lambda span, _: self._frames(span),
            len(self._records),
            self._labels_file,
            "Writing frames",
        )
        self.finish_in(workspace)

    def _frames(self, span: range) -> Iterator[AnnotatedFrame]:
        """Those that were not held are computed again."""
        held = self._recorder.held
        yield from held[span.start : span.stop]
        if rest := range(max(span.start, len(held)), span.stop):
            yield from self._annotate(rest, self._records[rest.start - 1] if rest.start else None)
