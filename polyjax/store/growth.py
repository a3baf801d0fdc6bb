"""Taking over the work of a run, finished or not, whose input has grown since."""

import shutil
from contextlib import suppress

from polyjax.errors import PolyjaxError
from polyjax.store import models
from polyjax.store.command import Command
from polyjax.store.folder import ResultFolder
from polyjax.store.journal import JOURNAL, Line, read_journal, write_journal
from polyjax.store.models import MODEL
from polyjax.store.unfinished import WorkFolder

_MOST_GROWTH = 1.2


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
    with suppress(PolyjaxError):  # without its model, the run starts anew
        models.save(own.results / MODEL, models.load(folder.path / MODEL))
        for name in lines[-1]["written"] if lines else ():
            if (folder.path / name).is_file():
                shutil.copyfile(folder.path / name, own.results / name)
        write_journal(own.journal, _outdated(lines))


def _outdated(lines: list[Line]) -> list[Line]:
    """Marked for `write_frames` to revise, since they were made with another last frame."""
    return [line | {"outdated": True} for line in lines]
