"""The folders under `unfinished/`: who may write there, and which files in them are a run's own."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from polyjax.errors import PolyjaxError
from polyjax.runtime.disk import DRAFT, atomic, files_in, remove_empty_folders
from polyjax.store.journal import JOURNAL

UNFINISHED = "unfinished"

_NAMES, _COMMAND, _STOPPED = "polyjax-run", "polyjax-command.json", "polyjax-stopped"
# What a run writes inside a folder that it has named: a model, checkpoints, or numbered frames.
_WITHIN = re.compile(r"/((step-?\d+/)?(model\.json|weights/.+)|\d+\.npz)$")


@dataclass(frozen=True, kw_only=True)
class WorkFolder:
    """One run's folder. The run notes each name before it writes there, so a kill loses none."""

    path: Path

    @classmethod
    def all_in(cls, folder: Path) -> list["WorkFolder"]:
        return [cls(path=names.parent) for names in sorted(folder.glob(f"{UNFINISHED}/*/{_NAMES}"))]

    @property
    def results(self) -> Path:
        """All that is written here ends up in the result folder."""
        return self.path / "results"

    @property
    def journal(self) -> Path:
        return self.path / JOURNAL

    @property
    def command(self) -> dict[str, Any]:
        """The record of the command that works here or, failing that, what its name tells."""
        with suppress(OSError, ValueError):
            return dict(json.loads((self.path / _COMMAND).read_bytes()))
        return {"run_id": self.path.name}

    def open(self, command: dict[str, Any], result_names: Sequence[str]) -> None:
        self.results.mkdir(parents=True, exist_ok=True)
        self.note(*(f"results/{name}" for name in result_names))
        with atomic(self.path / _COMMAND) as draft:
            draft.write_text(json.dumps(command))
        (self.path / _STOPPED).unlink(missing_ok=True)

    def note(self, *names: str) -> None:
        """Say that files or folders, by their paths from this folder, are the run's own."""
        with (self.path / _NAMES).open("a", encoding="utf-8") as file:
            file.writelines(f"\n{name}" for name in names)

    def stop(self) -> None:
        """Mark the time, since whatever changes here later is not the run's doing."""
        with suppress(OSError):
            (self.path / _STOPPED).touch()

    def own_files(self) -> list[Path]:
        noted = (self.path / _NAMES).read_text("utf-8", "replace").split("\n")
        names = {*noted, JOURNAL, _COMMAND, _STOPPED}

        def is_own(file: Path) -> bool:
            name = file.relative_to(self.path).as_posix()
            return _WITHIN.sub("", name) in names or f"/{DRAFT}" in f"/{name}"

        return list(filter(is_own, files_in(self.path)))

    def remove(self, inputs: Sequence[Path]) -> None:
        """Delete the run's own files, except those that are inputs or were changed after it."""
        stopped, read = self.path / _STOPPED, {path.resolve() for path in inputs}
        latest = stopped.stat().st_mtime_ns if stopped.exists() else float("inf")
        for file in self.own_files():
            if file.lstat().st_mtime_ns <= latest and read.isdisjoint(_with_parents(file)):
                file.unlink()
        (self.path / _NAMES).unlink()
        remove_empty_folders(self.path)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a result folder. Folders made for that go again if they stay empty."""
    scratch = folder / UNFINISHED
    made = [scratch] if folder.exists() else [scratch, folder]
    scratch.mkdir(parents=True, exist_ok=True)
    # A lock by a file's mere existence would outlive a killed job, and bar it from resuming.
    lock = FileLock(scratch / "polyjax.lock", fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise PolyjaxError(
            f"Another run is writing to {folder}.", "Wait for it, or choose another output=."
        ) from None
    except OSError:
        pass  # some Lustre and NFS mounts have no locks
    try:
        yield
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
        for each in made:
            with suppress(OSError):
                each.rmdir()


def _with_parents(file: Path) -> list[Path]:
    return [file.resolve(), *file.resolve().parents]
