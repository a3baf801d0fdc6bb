"""A result folder that a run can be interrupted in, and that other commands leave alone.

A run works in `unfinished/`. Its results move up into the folder only when all are complete,
`summary.json` last: where that file stands, the results are whole.
"""

import hashlib
import json
import logging
import math
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import polyjax
from polyjax import store
from polyjax.config import RunSettings
from polyjax.device import device_name
from polyjax.errors import PolyjaxError
from polyjax.progress import Checkpoints, atomic

SUMMARY = "summary.json"
REPORT = "report.html"
MODEL = "model"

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
    inputs_digest: str,
    result_names: Sequence[str],
    work: Callable[[Workspace], dict[str, Any]],
) -> None:
    """Start, resume or skip the `work`, which writes results and returns their summary."""
    command = {k: v for k, v in asdict(settings).items() if k not in ("output", "overwrite")}
    identity = json.dumps([experiment, command, inputs_digest], sort_keys=True)
    run_id = hashlib.sha256(identity.encode()).hexdigest()[:16]
    existing = [folder / name for name in (SUMMARY, *result_names) if (folder / name).exists()]

    if read_summary(folder).get("run_id") == run_id and not settings.overwrite:
        _log.info("This command has already finished here; overwrite=true runs it again.")
    else:
        scratch = folder / "unfinished"
        header = {"experiment": experiment, "run_id": run_id, "settings": asdict(settings)}
        workspace = Workspace(scratch / run_id, header)
        summary_path = workspace.results / SUMMARY
        # Results that this very run was moving up when it stopped are not in the way.
        if not summary_path.exists():
            _check_free(existing, scratch, run_id, settings.overwrite)
        with _claimed(workspace):
            if not summary_path.exists():
                summary = work(workspace)
                with atomic(summary_path) as draft:
                    draft.write_text(json.dumps(_without_nan(summary), indent=2) + "\n")
            _publish(workspace, folder, result_names)
    _log.info("\n%s\nReport: %s", read_summary(folder)["answer"], folder / REPORT)


def read_summary(folder: Path) -> dict[str, Any]:
    """The summary of the finished run in a folder, or nothing."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) and "run_id" in summary else {}


def _check_free(existing: list[Path], scratch: Path, run_id: str, overwrite: bool) -> None:
    for path in existing:
        if path.is_dir() and not (path / store.DEFINITION_FILE).exists():
            raise PolyjaxError(
                f"{path} is a folder that polyjax did not write.", "Choose another output=."
            )
    others = [run for run in _unfinished_runs(scratch) if run.name != run_id]
    if (existing or others) and not overwrite:
        found = existing[0].name if existing else "unfinished work"
        raise PolyjaxError(
            f"{scratch.parent} holds {found} from another command, or from other input.",
            "Choose another output=, or add overwrite=true to replace it.",
        )


def _unfinished_runs(scratch: Path) -> list[Path]:
    return [marker.parent for marker in scratch.glob("*/polyjax-run")]


@contextmanager
def _claimed(workspace: Workspace) -> Iterator[None]:
    """Hold the scratch folder. It outlives an interruption, but neither success nor bad input."""
    scratch = workspace.scratch.parent
    scratch.mkdir(parents=True, exist_ok=True)
    lock = FileLock(scratch / "polyjax.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise PolyjaxError(
            f"Another run is writing to {scratch.parent}.",
            "Wait for it, or choose another output=.",
        ) from None
    finished_with = []
    try:
        workspace.results.mkdir(parents=True, exist_ok=True)
        (workspace.scratch / "polyjax-run").touch()
        for draft in workspace.results.glob("draft-*/"):
            shutil.rmtree(draft)
        yield
        finished_with = _unfinished_runs(scratch)
    except PolyjaxError:
        finished_with = [workspace.scratch]
        raise
    finally:
        for run in finished_with:
            shutil.rmtree(run)
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
        if not any(scratch.iterdir()):
            scratch.rmdir()


def _publish(workspace: Workspace, folder: Path, result_names: Sequence[str]) -> None:
    replaced = workspace.scratch / "replaced"
    if not (workspace.scratch / "publishing").exists():
        replaced.mkdir(exist_ok=True)
        for name in (SUMMARY, *result_names):
            if (folder / name).exists():
                (folder / name).replace(replaced / name)
        (workspace.scratch / "publishing").touch()
    for name in (*result_names, SUMMARY):
        if (workspace.results / name).exists():
            (workspace.results / name).replace(folder / name)


def _without_nan(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
