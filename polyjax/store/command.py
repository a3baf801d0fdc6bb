"""How a command and its input are recognised, and whether that input has only grown."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from polyjax.io import Trajectory
from polyjax.io.inputs import DataSettings, open_trajectory, select_frames
from polyjax.keys import flatten
from polyjax.runtime.disk import checksum, file_checksum
from polyjax.runtime.progress import track
from polyjax.store import models
from polyjax.system.frame import Frame

Inputs = Sequence[Path | str | None]

_MOST_HASHED_BYTES = 2**30


@dataclass
class RunSettings:
    output: str | None = None
    overwrite: bool = False
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Command:
    """An experiment with its settings and its input files.

    `frames` are those that it analyses one by one, if it can follow them as they grow.
    """

    experiment: str
    settings: RunSettings
    inputs: Inputs
    frames: Trajectory | None = None
    content: str = ""

    @cached_property
    def run_id(self) -> str:
        return identify(self.experiment + self.content, self.settings, self.inputs)

    @cached_property
    def paths(self) -> list[Path]:
        return [path for path in _paths(self.inputs) if path.exists()]

    @cached_property
    def record(self) -> dict[str, Any]:
        """What a run notes of its command, for `is_same` and `extends` to be asked later."""
        if self.frames is None:
            return {"run_id": self.run_id}
        ends = self.frames[sorted({0, len(self.frames) - 1})]
        return {
            "run_id": self.run_id,
            "input": {
                "command": self._settings_id,
                "frames": len(self.frames),
                "ends": [frame_checksum(frame) for frame in ends],
                "sources": [str(path) for path in self._frame_files],
                "files": {
                    str(path): [size := path.stat().st_size, file_checksum(path, 0, size)]
                    for path in self._other_files
                },
            },
        }

    def is_same(self, earlier: dict[str, Any]) -> bool:
        """Frames are counted too, since a file may grow between being opened and being hashed."""
        count = None if self.frames is None else len(self.frames)
        is_as_long = earlier.get("input", {}).get("frames", count) == count
        return earlier.get("run_id") == self.run_id and is_as_long

    def has_settings_of(self, earlier: dict[str, Any]) -> bool:
        """Whether the two differ in no setting and in no stored model."""
        return "input" in earlier and earlier["input"]["command"] == self._settings_id

    def extends(self, earlier: dict[str, Any], done: Sequence[str]) -> int | None:
        """Whether this is the earlier command, on input that has only been added to.

        Args:
            earlier: The `record` of that command.
            done: The `frame_checksum` of each frame that it analysed.

        Returns:
            How many of those frames still lead the input. None if any is changed or gone.
        """
        if self.frames is None or not self.has_settings_of(earlier):
            return None
        before = earlier["input"]
        if not all(
            Path(name).is_file() and file_checksum(Path(name), 0, size) == expected
            for name, (size, expected) in before["files"].items()
        ):
            return None
        # An interrupted run knows no more of the frames that it did not reach than the ends.
        known = list(done) or before["ends"][:1]
        known += before["ends"][-1:] * (len(known) < before["frames"])
        places = _places(known, track(self.frames, "Comparing frames", len(self.frames)))
        if len(places) < len(known) and not self._still_hold(before["sources"], known):
            return None
        return sum(place == index for index, place in enumerate(places[: len(done)]))

    def _still_hold(self, files: list[str], known: Sequence[str]) -> bool:
        """A new file from a restart takes the place of frames that are unchanged in the old."""
        if not set(files) < set(map(str, self._frame_files)):
            return False
        data: DataSettings = replace(vars(self.settings)["data"], path=files)
        frames = select_frames(open_trajectory(data), data.frames)
        return len(_places(known, frames)) == len(known)

    @property
    def _frame_files(self) -> list[Path]:
        others = self._other_files
        return [path for path in self.paths if path.is_file() and path not in others]

    @cached_property
    def _settings_id(self) -> str:
        return identify(self.experiment, self.settings, [p for p in self.paths if p.is_dir()])

    @property
    def _other_files(self) -> list[Path]:
        """Those that are not among the files of the frames, such as a table of temperatures."""
        others = flatten(asdict(self.settings)) | {"data.path": None}
        values = [each for v in others.values() for each in (v if isinstance(v, list) else [v])]
        named = [str(Path(value).expanduser()) for value in values if isinstance(value, str)]
        return [
            path
            for path in self.paths
            if path.is_file() and any(str(path) == n or fnmatchcase(str(path), n) for n in named)
        ]


def identify(experiment: str, settings: RunSettings, inputs: Inputs) -> str:
    """The same for the same command on the same input."""
    # Defaults are left out, so that a release with a new setting still knows the command.
    defaults = flatten(
        asdict(replace(type(settings)(), output=settings.output, overwrite=settings.overwrite))
    )
    command = {
        key: value for key, value in flatten(asdict(settings)).items() if value != defaults[key]
    }
    digest = hashlib.sha256(json.dumps([experiment, command], sort_keys=True).encode())
    is_large = (
        sum(path.stat().st_size for path in _paths(inputs) if path.is_file()) > _MOST_HASHED_BYTES
    )
    for path in _paths(inputs):
        if is_large and path.is_file():  # reading it all would take as long as some runs
            digest.update(repr((path.name, path.stat().st_size, path.stat().st_mtime_ns)).encode())
            continue
        parts = [path / models.DEFINITION_FILE, *sorted(path.glob(f"{models.WEIGHTS_FOLDER}/**/*"))]
        for file in filter(Path.is_file, [path, *parts]):
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()[:16]


def frame_checksum(frame: Frame) -> str:
    """Of all that was read of a frame. Molecules come last: an analysis may have added them."""
    box, types = frame.box, "" if frame.types is None else np.asarray(frame.types, np.str_)
    numbers = (frame.positions, box.matrix, box.origin, box.periodic, frame.step)
    found = checksum(*(np.asarray(each, float) for each in numbers), frame.ids, types, frame.bonds)
    return found if frame.molecules is None else found + checksum(frame.molecules)


def _places(known: Sequence[str], frames: Iterable[Frame]) -> list[int]:
    """Where the known frames stand among these, for as long as they come in their order."""
    places: list[int] = []
    for index, frame in enumerate(frames):
        if known[len(places)].startswith(frame_checksum(frame)):
            places.append(index)
            if len(places) == len(known):
                break
    return places


def _paths(inputs: Inputs) -> list[Path]:
    return [Path(path).expanduser() for path in inputs if path is not None]
