"""A result folder that a run can be interrupted in, and that other commands leave alone.

A run works in `unfinished/`. Its results move up into the folder only when all are complete,
`summary.json` last: where that file stands, the results are whole.
"""

import logging
import shlex
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from polyjax.errors import BlowUp, PolyjaxError
from polyjax.io import Trajectory
from polyjax.io.annotated import Record
from polyjax.runtime.disk import files_in
from polyjax.store import models
from polyjax.store.checkpoints import Checkpoints
from polyjax.store.command import Command, Inputs, RunSettings
from polyjax.store.folder import REPORT, SUMMARY, ResultFolder, read_summary, set_aside
from polyjax.store.journal import (
    JOURNAL,
    Annotate,
    Line,
    Revise,
    read_journal,
    write_frames,
    write_journal,
)
from polyjax.store.models import MODEL
from polyjax.store.recorder import Recorder
from polyjax.store.unfinished import UNFINISHED, WorkFolder, locked

_log = logging.getLogger(__name__)

_MOST_GROWTH = 1.2


@dataclass(frozen=True)
class Workspace(WorkFolder, Recorder):
    """Records a run in its work folder, from which it can be resumed."""

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.path, self.note)

    @property
    def model_folder(self) -> Path:
        return self.results / MODEL

    @property
    def first_record(self) -> Record | None:
        return next((line["record"] for line in read_journal(self.journal)), None)

    def keep_model(self, save: Callable[[Path], None]) -> None:
        models.remove(self.model_folder)
        save(self.model_folder)

    def forget_frames(self) -> None:
        self.journal.unlink(missing_ok=True)
        models.remove(self.model_folder)

    def record_frames(
        self, annotate: Annotate, n_frames: int, name: str, label: str, revise: Revise | None = None
    ) -> tuple[list[Record], int]:
        return write_frames(annotate, n_frames, self.results / name, self.journal, label, revise)


def run_in(
    folder: Path,
    experiment: str,
    settings: RunSettings,
    inputs: Inputs,
    result_names: Sequence[str],
    work: Callable[[Workspace], dict[str, Any]],
    frames: Trajectory | None = None,
    content: str = "",
) -> None:
    """Start, resume or skip the `work`, which writes results and returns their summary.

    Args:
        inputs: Every file or model folder that the work reads.
        result_names: Every file or folder that it may write in the workspace's `results`.
        frames: Those that it records. If they have only grown since an earlier run in
            this folder, the work finds that run's model and frames in its workspace.
        content: A checksum of whatever else the results depend on.
    """
    command = Command(experiment, settings, inputs, frames, content)
    before = ResultFolder(folder, read_summary(folder))
    if command.is_same(before.summary) and before.is_complete and not settings.overwrite:
        _log.info("This command has already finished here; overwrite=true runs it again.")
    else:
        with locked(folder):
            _run(command, folder, [*result_names, *[JOURNAL] * (frames is not None)], work)
    summary = read_summary(folder)
    notes = [f"Note: {note}" for note in summary.get("notes", [])]
    report = [f"Report: {folder / REPORT}"] if REPORT in summary.get("results", []) else []
    _log.info("\n".join(["", summary.get("answer", ""), *notes, *report]))


def suggest(experiment: str, settings: dict[str, object]) -> None:
    """Print the command that takes a run's results further."""
    words = [f"experiment={experiment}", *(f"{key}={value}" for key, value in settings.items())]
    _log.info("Next: polyjax %s", shlex.join(words))


def _run(
    command: Command, folder: Path, names: list[str], work: Callable[[Workspace], dict[str, Any]]
) -> None:
    own = WorkFolder(path=folder / UNFINISHED / command.run_id)
    is_resumed = _resume(command, folder, own)
    before = ResultFolder(folder, read_summary(folder))
    # Only a result that is missing is made again, so the others stay as the user has left them.
    keeps_edits = command.is_same(before.summary) and not command.settings.overwrite
    is_done = is_resumed and "written" in read_summary(own.results)
    lines = None
    if not is_done:  # or else results that this very run has moved up would be in the way
        before.check_replaceable(names, command.paths)
        if not (command.settings.overwrite or keeps_edits):
            lines = finished_lines(command, before)
            _check_free(before, names, is_resumed, has_grown=lines is not None)
    if not is_resumed:
        if own in WorkFolder.all_in(folder):
            own.remove(command.paths)
        set_aside(folder, [path for name in names if (path := own.results / name).exists()])

    try:
        own.open(command.record, [*names, SUMMARY])
        if lines is not None and not is_resumed:
            _log.info("The input has grown. Frames that are done already: %s.", f"{len(lines):,}")
            take_over_finished(before, lines, own)
        if not is_done:
            header = {"experiment": command.experiment, "settings": asdict(command.settings)}
            others = {*files_in(own.results), *command.paths} - {*own.own_files()}
            summary = work(Workspace(header | command.record, path=own.path))
            if own.journal.exists() and JOURNAL in names:
                shutil.copyfile(own.journal, own.results / JOURNAL)
            before.summarise(own.results, summary, names, others)
        before.publish(own.results, keeps_edits)
    except BaseException as error:
        is_refused = isinstance(error, PolyjaxError) and not is_resumed
        if is_refused and not (isinstance(error, BlowUp) and any(own.results.iterdir())):
            own.remove(command.paths)
        else:
            own.stop()
        raise
    for each in WorkFolder.all_in(folder):
        if each == own or command.settings.overwrite:
            each.remove(command.paths)


def _resume(command: Command, folder: Path, own: WorkFolder) -> bool:
    """Whether `own` now holds earlier work of this command."""
    unfinished = WorkFolder.all_in(folder)
    if own in unfinished and command.is_same(own.command):
        return True
    for earlier in unfinished:
        if command.has_settings_of(earlier.command) and read_summary(earlier.results):
            ResultFolder(folder, read_summary(folder)).publish(earlier.results, keeps_edits=False)
            earlier.remove(command.paths)
        elif take_over_unfinished(command, earlier, own):
            return True
    return False


def _check_free(before: ResultFolder, names: list[str], is_resumed: bool, has_grown: bool) -> None:
    """Refuse what only overwrite=true may replace."""
    folder, remedy = before.path, "Choose another output=, or add overwrite=true to replace it."
    grown = [SUMMARY, *before.summary["results"]] if has_grown else []
    found = [name for name in (SUMMARY, *names) if name not in grown and (folder / name).exists()]
    if found or (WorkFolder.all_in(folder) and not is_resumed):
        what = found[0] if found else "unfinished work"
        raise PolyjaxError(
            f"{folder} holds {what} from another command, or from other input.", remedy
        )
    if edited := before.edited(grown):
        raise PolyjaxError(
            f"The input has grown, and {edited[0]} has been edited since polyjax wrote it.",
            "Rename that file and repeat the command, or choose another output=.",
        )


def has_outgrown(n_frames: int, trained_on: int) -> bool:
    """By a fixed factor, so that training takes a bounded share of the time, and by 3 frames."""
    return n_frames > max(_MOST_GROWTH * trained_on, trained_on + 2)


def take_over_unfinished(command: Command, earlier: WorkFolder, own: WorkFolder) -> bool:
    """Make `earlier` the command's `own` folder, if its input has only grown."""
    lines = read_journal(earlier.journal)
    count = command.extends(earlier.command, [line["frame"] for line in lines])
    if count is None or (own != earlier and own.path.exists()):
        return False
    write_journal(earlier.journal, _outdated(lines[:count]))
    for file in earlier.own_files():
        if file.suffix == ".npz":  # training that has not ended begins again, on all frames
            file.unlink()
    earlier.path.rename(own.path)
    return True


def finished_lines(command: Command, folder: ResultFolder) -> list[Line] | None:
    """The journal of the frames that need no new analysis, or None if the input has changed."""
    lines = read_journal(folder.path / JOURNAL)
    if len(lines) != folder.summary.get("input", {}).get("frames"):
        return None
    count = command.extends(folder.summary, [line["frame"] for line in lines])
    return None if count is None else lines[:count]


def take_over_finished(folder: ResultFolder, lines: list[Line], own: WorkFolder) -> None:
    """Copy the model and the frames written so far. The results stay until the new are whole."""
    with suppress(PolyjaxError):  # with a damaged model, the run starts anew
        if MODEL in folder.summary["results"]:
            models.save(own.results / MODEL, models.load(folder.path / MODEL))
        for name in lines[-1]["written"] if lines else ():
            if (folder.path / name).is_file():
                shutil.copyfile(folder.path / name, own.results / name)
        write_journal(own.journal, _outdated(lines))


def _outdated(lines: list[Line]) -> list[Line]:
    """Marked for `write_frames` to revise, since they were made with another last frame."""
    return [line | {"outdated": True} for line in lines]
