"""Where an analysis puts its work as it goes: in memory here, and on disk in a `Workspace`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from polyjax.device import device_name
from polyjax.io import Trajectory
from polyjax.io.annotated import AnnotatedFrame, Record
from polyjax.io.tables import csv_bytes
from polyjax.runtime.parallel import shares
from polyjax.runtime.progress import track
from polyjax.store.checkpoints import NO_CHECKPOINTS, Checkpoints
from polyjax.store.folder import without_nan
from polyjax.store.journal import Annotate, Revise
from polyjax.version import __version__

_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "scikit-learn")
_MOST_HELD_BEADS = 2_000_000  # in all frames together, which take about 250 MB


@dataclass(frozen=True)
class Recorder:
    """Writes nothing, and has no earlier attempt to go on from."""

    header: dict[str, Any]
    """What the summary says of the command: its experiment and its settings."""
    seconds: dict[str, float] = field(default_factory=dict)
    tables: dict[str, bytearray] = field(default_factory=dict)
    """The CSV files that grow frame by frame."""
    held: list[AnnotatedFrame] = field(default_factory=list)
    """The first frames, as far as they fit a small share of the memory."""

    @property
    def checkpoints(self) -> Checkpoints:
        return NO_CHECKPOINTS

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = round(time.perf_counter() - start, 2)

    @property
    def model_folder(self) -> Path | None:
        """Where an earlier attempt at this run may have kept its model."""
        return None

    @property
    def first_record(self) -> Record | None:
        """Of the frames that an earlier attempt has recorded."""
        return None

    def keep_model(self, save: Callable[[Path], None]) -> None:
        """For a later attempt to go on with."""

    def forget_frames(self) -> None:
        """Drop all that was made with the model so far."""
        self.tables.clear()
        self.held.clear()

    def record_frames(
        self, annotate: Annotate, n_frames: int, name: str, label: str, revise: Revise | None = None
    ) -> tuple[list[Record], int]:
        """Go through the frames, for a file of this name and under a progress bar with this label.

        Returns:
            The records of all frames, and the frame that this call started from.
        """
        records, beads = list[Record](), 0
        for each in track(annotate(range(n_frames), None), label, n_frames):
            for table, rows in each.tables.items():
                self.tables.setdefault(table, bytearray()).extend(
                    csv_bytes(rows, with_header=not records)
                )
            records.append(each.record)
            if (beads := beads + len(each.source or each.frame)) <= _MOST_HELD_BEADS:
                self.held.append(each)
        return records, 0

    def summarise(self, findings: dict[str, Any], **used: Any) -> dict[str, Any]:
        """The findings, with what every summary says of its run.

        `used` gives the values of the settings that were left for the run to choose.
        """
        versions = {"polyjax": __version__} | {name: version(name) for name in _LIBRARIES}
        settings = self.header["settings"] | used
        if "files" in findings and settings["data"]["path"] is None:
            settings["data"] = settings["data"] | {"path": findings["files"]}
        about = {"settings": settings, "device": device_name(), "versions": versions}
        return without_nan(findings | self.header | about) | {"seconds": self.seconds}


def describe_pass(trajectory: Trajectory, start: int, notes: list[str]) -> dict[str, Any]:
    """What every analysis says in its summary of the frames that it went through."""
    return {
        "files": [str(source.path) for source in trajectory.sources],
        "notes": trajectory.notes + notes,
        "resumed_from": start,
        "frames_per_device": shares(len(trajectory) - start),
        "length_unit": trajectory.unit,
    }
