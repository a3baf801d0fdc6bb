"""The one pass of every analysis through its frames: read, device, host pool, write."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Int
from threadpoolctl import threadpool_limits

from polyjax.io.annotated import AnnotatedFrame, Columns, Record
from polyjax.io.trajectory import Trajectory
from polyjax.runtime.parallel import on_devices
from polyjax.store.journal import Revise
from polyjax.store.recorder import Recorder
from polyjax.store.workspace import Workspace
from polyjax.system.tracking import Event, Tracker

Measure = Callable[[Sequence[int]], Iterator[Any]]
"""From the indices of frames to what `Analysis.on_host` makes of them."""


@runtime_checkable
class Analysis(Protocol):
    """The steps that a frame goes through. Several frames are under way at once."""

    @property
    def trajectory(self) -> Trajectory: ...

    def read(self, indices: Sequence[int]) -> Iterator[Any]:
        """Each frame, with whatever the next two steps need to know of it."""

    def on_device(self, item: Any) -> Any:
        """Send the frame, run its kernel, and fetch the arrays."""

    def on_host(self, item: Any, arrays: Any) -> Any:
        """Check their status, and measure what needs no other frame."""

    def groups(self, measured: Any) -> Int[np.ndarray, " members"]:
        """The domain or aggregate of each bead or block, from 1, or 0 for none."""

    def continues(self, index: int, measured: Any, before: Record) -> bool:
        """Whether the groups are followed from the frame before, whose record is given."""

    def annotate(
        self,
        index: int,
        measured: Any,
        names: list[int],
        events: list[Event],
        before: Int[np.ndarray, " members"] | None,
    ) -> AnnotatedFrame:
        """Lay out the results, with the names that the groups keep through time.

        `before` has each member's name in the frame before, if that is followed.
        """


@dataclass(eq=False)
class Loop:
    """Takes an analysis through its frames, and gives any of them again afterwards."""

    analysis: Analysis
    recorder: Recorder
    file: str
    """The name of the file with the results for each bead or site."""
    from_parts: Measure | None = None
    """The frames of a split run, which its jobs have measured."""
    records: list[Record] = field(default_factory=list)

    def measure(self, indices: Sequence[int]) -> Iterator[Any]:
        if self.from_parts is not None:
            return self.from_parts(indices)
        analysis, beads = self.analysis, len(self.analysis.trajectory[0])
        return on_devices(analysis.on_device, analysis.read(indices), analysis.on_host, beads)

    @property
    def n_frames(self) -> int:
        return len(self.analysis.trajectory)

    def run(
        self, label: str, watch: Callable[[int, Any], None], revise: Revise | None = None
    ) -> int:
        """Record the frames that are not recorded yet, and return the first of those.

        `watch` is shown each with its index, and may keep what the report will draw.
        """
        annotate = partial(self._annotate, watch=watch)
        # After each small product, the threads of BLAS would spin on cores that others need.
        with threadpool_limits(1, "blas"):
            self.records, start = self.recorder.record_frames(
                annotate, self.n_frames, self.file, label, revise
            )
        return start

    def columns(self, indices: Iterable[int]) -> Iterator[Columns]:
        """Of these frames, in ascending order, as the file would have them."""
        wanted = list(indices)
        is_unbroken = wanted and wanted[-1] - wanted[0] == len(wanted) - 1
        for first, last in (
            [(wanted[0], wanted[-1])] if is_unbroken else zip(wanted, wanted, strict=True)
        ):
            for frame, columns, *_ in self._again(range(first, last + 1)):
                positions = dict(zip("xyz", frame.positions.T, strict=True))
                yield {"id": frame.ids, **positions, **columns}

    def write(self, workspace: Workspace) -> None:
        """The frames and their tables, unless they were recorded there in the first place."""
        if workspace is not self.recorder:
            workspace.record_frames(
                lambda span, _: self._again(span), self.n_frames, self.file, "Writing frames"
            )

    def _again(self, span: range) -> Iterator[AnnotatedFrame]:
        """Those that were not held are computed anew."""
        held = self.recorder.held
        yield from held[span.start : span.stop]
        if rest := range(max(span.start, len(held)), span.stop):
            yield from self._annotate(rest, self.records[rest.start - 1] if rest.start else None)

    def _annotate(
        self, span: range, before: Record | None, watch: Callable[[int, Any], None] | None = None
    ) -> Iterator[AnnotatedFrame]:
        analysis, tracker = self.analysis, Tracker()
        goes_on = bool(span) and before is not None
        frames = self.measure(range(span.start - goes_on, span.stop))
        if span and before is not None:  # a record has the names, and not which beads bear them
            names = np.array([0, *before["names"]])[analysis.groups(next(frames))]
            tracker = Tracker(names, before["named"])
        for index in span:
            measured = next(frames)
            if watch is not None:
                watch(index, measured)
            if before is None or not analysis.continues(index, measured, before):
                tracker = Tracker()
            earlier = tracker.of_bead
            names, events = tracker.follow(analysis.groups(measured))
            annotated = analysis.annotate(index, measured, names, events, earlier)
            before = annotated.record | {"names": names, "named": tracker.named}
            del measured
            yield annotated._replace(record=before)
            del annotated
