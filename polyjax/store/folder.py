"""Moving finished results into the result folder, without deleting anything of the user's.

`summary.json` records a checksum of every file that polyjax wrote in the folder, itself included.
Only a file that still matches that record is ever deleted.
"""

import json
import logging
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from polyjax.errors import PolyjaxError
from polyjax.runtime.disk import (
    atomic,
    checksum,
    file_checksum,
    files_in,
    remove_empty_folders,
    sync,
)

SUMMARY, REPORT, FIGURES = "summary.json", "report.html", "figures"

_log = logging.getLogger(__name__)


def read_summary(folder: Path) -> dict[str, Any]:
    """The summary of the finished run in a folder, or nothing."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) and "run_id" in summary else {}


@dataclass(frozen=True)
class ResultFolder:
    """A folder, and the summary that stood in it when the command began."""

    path: Path
    summary: dict[str, Any]

    @property
    def is_complete(self) -> bool:
        return all((self.path / name).exists() for name in self.summary.get("results", []))

    @property
    def written(self) -> dict[str, str]:
        return self.summary.get("written", {})

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """A new result removes the summary first, so what was read before that is ours."""
        try:
            if not (path := self.path / name).exists():
                raise PolyjaxError(
                    f"{path} is missing.", "Repeat the command that made this folder."
                )
            yield path
        except Exception:
            self.check_still_there()
            raise
        self.check_still_there()

    def check_still_there(self) -> None:
        if checksum(read_summary(self.path)) != checksum(self.summary):
            raise PolyjaxError(
                f"The result in {self.path} was replaced or removed after you loaded it.",
                "Call load_result again. To keep a result, give each run a folder of its own.",
            )

    def is_unchanged(self, file: Path) -> bool:
        """Whether polyjax wrote this file, and nobody has changed it since."""
        if file.is_symlink() or not file.is_file():
            return False
        if file == self.path / SUMMARY:
            found = read_summary(self.path)
            return found.pop("checksum", None) == checksum(found)
        expected = self.written.get(file.relative_to(self.path).as_posix())
        return expected is not None and expected == file_checksum(file)

    def edited(self, names: Iterable[str]) -> list[Path]:
        """The files of these results that are there, and differ from their record."""
        files = self._recorded(set(names))
        return [file for file in files if file.exists() and not self.is_unchanged(file)]

    def check_replaceable(self, names: Iterable[str], inputs: Sequence[Path]) -> None:
        """Refuse what not even overwrite=true may replace."""
        ours = {
            name.partition("/")[0] for name in [*self.summary.get("results", []), *self.written]
        }
        read = {path.resolve() for path in inputs}
        for path in (self.path / name for name in names):
            if path.is_dir() and (path.name not in ours or path.is_symlink()):
                raise PolyjaxError(
                    f"{path} is a folder that polyjax did not write.",
                    "Choose another output=, or move that folder.",
                )
            if path.is_file() and path.resolve() in read:
                raise PolyjaxError(
                    f"{path} is an input, and would be replaced.", "Choose another output=."
                )

    def summarise(
        self,
        results: Path,
        summary: dict[str, Any],
        names: Sequence[str],
        others: Collection[Path],
    ) -> None:
        """Write the summary among the new results, once those are safe on the disk.

        `others` are the inputs and the user's files, which are neither published nor removed.
        """
        made = [name for name in names if (results / name).exists()]
        files = [file for name in made for file in files_in(results / name) if file not in others]
        sync(*files)
        # The same result in another format is out of date too. An earlier trajectory is not.
        stems, read = {Path(name).stem for name in names}, {path.resolve() for path in others}
        staying = {
            name: expected
            for name, expected in self.written.items()
            if (path := self.path / name).exists()
            and (Path(name.partition("/")[0]).stem not in stems or path.resolve() in read)
        }
        written = {file.relative_to(results).as_posix(): file_checksum(file) for file in files}
        summary = without_nan(summary) | {"results": made, "written": staying | written}
        with atomic(results / SUMMARY) as draft:
            draft.write_text(json.dumps(summary | {"checksum": checksum(summary)}, indent=2) + "\n")

    def publish(self, results: Path, keeps_edits: bool) -> None:
        """Move the results up, the summary last. It is safe to repeat after an interruption.

        What is in the way and not ours to delete is moved aside or, with `keeps_edits`, stays in
        place of the new result.
        """
        summary = read_summary(results)
        names = [SUMMARY, *summary["results"]]
        outdated = {name.partition("/")[0] for name in self.written.keys() - summary["written"]}
        unchanged = set(filter(self.is_unchanged, self._recorded({*names, *outdated})))
        unchanged |= set(filter(self.is_unchanged, [self.path / SUMMARY]))
        left = {results / name for name in [SUMMARY, *summary["written"]]} & {*files_in(results)}
        unchanged -= {self.path / name for name in summary["written"] if results / name not in left}

        def target(file: Path) -> Path:
            return self.path / file.relative_to(results)

        moving, aside = [], []
        for name in names:
            files = [file for file in files_in(results / name) if file in left]
            is_blocked = any(_is_there(target(f)) and target(f) not in unchanged for f in files)
            if is_blocked:
                # A model's definition and its weights stay together, wherever they go.
                parts = [*(results / name).glob("*")] or [results / name]
                old = [target(part) for part in parts if _is_there(target(part))]
                unchanged -= {file for part in old for file in files_in(part)}
                aside += [] if keeps_edits else old
            moving += [] if is_blocked and keeps_edits else files

        for file in sorted(unchanged, key=lambda file: file.name != SUMMARY):
            file.unlink()
        set_aside(self.path, aside)
        for parent in {file.parent for file in unchanged} - {self.path}:
            remove_empty_folders(parent)
        for file in sorted(moving, key=lambda file: file == results / SUMMARY):
            target(file).parent.mkdir(parents=True, exist_ok=True)
            if file == results / SUMMARY:
                sync(*{target(each).parent for each in moving})
            file.replace(target(file))
        sync(self.path)
        if others := sorted({name.partition("/")[0] for name in summary["written"]} - set(names)):
            _log.info("Results of earlier commands stay here too: %s", ", ".join(others[:20]))

    def _recorded(self, names: set[str]) -> list[Path]:
        inside = (name for name in self.written if ".." not in Path(name).parts)
        return [self.path / name for name in inside if name.partition("/")[0] in names]


def set_aside(folder: Path, paths: Sequence[Path]) -> None:
    """Move what may be the user's work to a new subfolder, `kept-1` or the next that is free."""
    kept = next(path for n in count(1) if not _is_there(path := folder / f"kept-{n}"))
    for path in paths:
        (target := kept / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
        _log.warning("%s may hold your own work, so it is now %s.", path, target)


def _is_there(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def without_nan(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
