"""A result folder that a run can be interrupted in, and that other commands leave alone.

A run works in `unfinished/`. Its results move up into the folder only when all are complete,
`summary.json` last: where that file stands, the results are whole.
"""

import hashlib
import json
import logging
import math
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import polyjax
from polyjax import store
from polyjax.config import RunSettings, flatten
from polyjax.device import device_name
from polyjax.errors import BlowUp, PolyjaxError
from polyjax.progress import Checkpoints, atomic

SUMMARY = "summary.json"
REPORT = "report.html"
MODEL = "model"

_MOST_HASHED_BYTES = 2**30
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "scikit-learn")

_log = logging.getLogger(__name__)


@dataclass
class Workspace:
    """Where a run writes while it is under way."""

    scratch: Path
    header: dict[str, Any]
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def results(self) -> Path:
        """All that is written here ends up in the result folder."""
        return self.scratch / "results"

    @property
    def journal(self) -> Path:
        return self.scratch / "frames.jsonl"

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.scratch)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = round(time.perf_counter() - start, 2)

    def summarise(self, findings: dict[str, Any]) -> dict[str, Any]:
        """The findings, with what every summary says of its run."""
        versions = {"polyjax": polyjax.__version__} | {name: version(name) for name in _LIBRARIES}
        return (
            findings
            | self.header
            | {"device": device_name(), "versions": versions, "seconds": self.seconds}
        )


def run_in(
    folder: Path,
    experiment: str,
    settings: RunSettings,
    inputs: Sequence[Path | str | None],
    result_names: Sequence[str],
    work: Callable[[Workspace], dict[str, Any]],
) -> None:
    """Start, resume or skip the `work`, which writes results and returns their summary."""
    paths = _paths(inputs)
    run_id = identify(experiment, settings, paths)
    before = read_summary(folder)
    earlier = [folder / Path(name).name for name in before.get("results", [])]
    is_repeat = before.get("run_id") == run_id

    if is_repeat and all(path.exists() for path in earlier) and not settings.overwrite:
        _log.info("This command has already finished here; overwrite=true runs it again.")
    else:
        wanted = dict.fromkeys(
            [folder / SUMMARY, *earlier, *(folder / name for name in result_names)]
        )
        in_the_way = [path for path in wanted if path.exists()]
        header = {"experiment": experiment, "run_id": run_id, "settings": asdict(settings)}
        workspace = Workspace(folder / "unfinished" / run_id, header)
        summary_path = workspace.results / SUMMARY
        # Results that this very run was moving up when it stopped are not in the way.
        if not summary_path.exists():
            _check_replaceable(in_the_way, earlier, paths)
            if not (settings.overwrite or is_repeat):
                _check_free(in_the_way, workspace)
        with _claimed(workspace):
            if not summary_path.exists():
                summary = work(workspace)
                summary["results"] = [
                    name for name in result_names if (workspace.results / name).exists()
                ]
                with atomic(summary_path) as draft:
                    draft.write_text(json.dumps(_without_nan(summary), indent=2) + "\n")
            _publish(workspace, folder, in_the_way)
    summary = read_summary(folder)
    notes = [f"Note: {note}" for note in summary.get("notes", [])]
    report = [f"Report: {folder / REPORT}"] if REPORT in summary["results"] else []
    _log.info("\n".join(["", summary["answer"], *notes, *report]))


def suggest(experiment: str, settings: dict[str, object]) -> None:
    """Print the command that takes a run's results further."""
    words = [f"experiment={experiment}", *(f"{key}={value}" for key, value in settings.items())]
    _log.info("Next: polyjax %s", shlex.join(words))


def read_summary(folder: Path) -> dict[str, Any]:
    """The summary of the finished run in a folder, or nothing."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) and "run_id" in summary else {}


def identify(experiment: str, settings: RunSettings, inputs: Sequence[Path | str | None]) -> str:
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
        parts = [path / store.DEFINITION_FILE, *sorted(path.glob(f"{store.WEIGHTS_FOLDER}/**/*"))]
        for file in filter(Path.is_file, [path, *parts]):
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()[:16]


def _paths(inputs: Sequence[Path | str | None]) -> list[Path]:
    return [Path(path).expanduser() for path in inputs if path is not None]


def _check_replaceable(in_the_way: list[Path], earlier: list[Path], inputs: list[Path]) -> None:
    """What not even overwrite=true may replace."""
    for path in in_the_way:
        if path.is_dir() and path not in earlier and not (path / store.DEFINITION_FILE).exists():
            raise PolyjaxError(
                f"{path} is a folder that polyjax did not write.", "Choose another output=."
            )
        if path.is_file() and any(each.exists() and path.samefile(each) for each in inputs):
            raise PolyjaxError(
                f"{path} is an input, and would be replaced.", "Choose another output=."
            )


def _check_free(in_the_way: list[Path], workspace: Workspace) -> None:
    scratch = workspace.scratch.parent
    if in_the_way or set(_unfinished_runs(scratch)) - {workspace.scratch}:
        found = in_the_way[0].name if in_the_way else "unfinished work"
        raise PolyjaxError(
            f"{scratch.parent} holds {found} from another command, or from other input.",
            "Choose another output=, or add overwrite=true to replace it.",
        )


def _unfinished_runs(scratch: Path) -> list[Path]:
    return [marker.parent for marker in scratch.glob("*/polyjax-run")]


@contextmanager
def _claimed(workspace: Workspace) -> Iterator[None]:
    """Hold the scratch folder. Only success, or the refusal of a first attempt, removes it."""
    scratch = workspace.scratch.parent
    made = [scratch] if scratch.parent.exists() else [scratch, scratch.parent]
    scratch.mkdir(parents=True, exist_ok=True)
    lock = FileLock(scratch / "polyjax.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise PolyjaxError(
            f"Another run is writing to {scratch.parent}.",
            "Wait for it, or choose another output=.",
        ) from None
    finished_with, is_resumed = [], workspace.scratch.exists()
    try:
        workspace.results.mkdir(parents=True, exist_ok=True)
        (workspace.scratch / "polyjax-run").touch()
        for draft in workspace.results.glob("draft-*/"):
            shutil.rmtree(draft)
        yield
        finished_with = _unfinished_runs(scratch)
    except BlowUp:
        if not any(workspace.results.iterdir()):
            finished_with = [workspace.scratch]
        raise
    except PolyjaxError:
        finished_with = [] if is_resumed else [workspace.scratch]
        raise
    finally:
        for run in finished_with:
            shutil.rmtree(run)
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
        for each in made:
            if not any(each.iterdir()):
                each.rmdir()


def _publish(workspace: Workspace, folder: Path, in_the_way: list[Path]) -> None:
    """Safe to repeat: a result that has moved up already is not taken for an old one."""
    summary = json.loads((workspace.results / SUMMARY).read_bytes())
    moved = {name for name in summary["results"] if not (workspace.results / name).exists()}
    bin_folder = Path(tempfile.mkdtemp(dir=workspace.scratch))
    for path in in_the_way:
        if path.name not in moved:
            path.replace(bin_folder / path.name)
    for name in (*summary["results"], SUMMARY):
        if name not in moved:
            (workspace.results / name).replace(folder / name)


def _without_nan(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
