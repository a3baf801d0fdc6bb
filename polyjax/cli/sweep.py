"""One table and one plot over the finished jobs of a sweep."""

import csv
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from polyjax.analysis import crystal, morphology
from polyjax.cli import copolymer_md, crystal_md, simulating
from polyjax.io.tables import write_table
from polyjax.keys import flatten
from polyjax.report.sweep import draw_crystal_jobs, draw_morphology_jobs, draw_thermo_jobs
from polyjax.runtime.disk import atomic, file_checksum
from polyjax.store.folder import read_summary, set_aside

_TABLE, _PLOT, _RECORD = "sweep.csv", "sweep.png", ".sweep-checksums.json"

_log = logging.getLogger(__name__)


def compare_jobs(folder: Path) -> None:
    """Write sweep.csv and sweep.png, with a row and a curve for each job below `folder`."""
    numbered = sorted(folder.iterdir(), key=lambda job: (len(job.name), job.name))
    finished = {job: summary for job in numbered if (summary := read_summary(job))}
    finished = {job: summary for job, summary in finished.items() if "whole_id" not in summary}
    if not finished:
        return
    experiment = next(iter(finished.values()))["experiment"]
    if experiment not in _COMPARISONS:
        return
    if foreign := _make_way(folder):
        _log.warning(f"\n{foreign} is yours, or edited. Move it and repeat, to compare the jobs.")
        return
    table, headline, draw = _COMPARISONS[experiment]
    jobs = {
        job: summary for job, summary in finished.items() if summary["experiment"] == experiment
    }
    summaries = list(jobs.values())
    settings = [flatten(summary["settings"]) for summary in summaries]
    varied = _varied_keys(settings)
    headlines = list(map(headline, summaries))
    columns: dict[str, list] = {"job": [job.name for job in jobs]}
    columns |= {key: [each.get(key) for each in settings] for key in varied}
    columns |= {key: [each[key] for each in headlines] for key in headlines[0]}
    _write(folder, _TABLE, partial(write_table, columns=columns))

    names = [
        " ".join([f"{job.name}:", *(f"{key}={str(each.get(key))[-30:]}" for key in varied)])
        for job, each in zip(jobs, settings, strict=True)
    ]
    curves = {name: _rows(job / table) for name, job in zip(names, jobs, strict=True)}
    _write(folder, _PLOT, lambda draft: draw(draft, curves))
    _log.info("\nComparison: %s and %s", folder / _TABLE, _PLOT)


def _make_way(folder: Path) -> Path | None:
    """Returns the user's file that stands where the comparison would go, if there is one."""
    present, record = [p for p in (folder / _TABLE, folder / _PLOT) if p.exists()], _record(folder)
    if not record and present and present[0].read_bytes().startswith(b"job,"):
        set_aside(folder, present)  # from a sweep, but with no record of whether it was edited
        return None
    return next((path for path in present if record.get(path.name) != file_checksum(path)), None)


def _record(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return json.loads((folder / _RECORD).read_bytes())
    return {}


def _write(folder: Path, name: str, write: Callable[[Path], None]) -> None:
    with atomic(folder / name) as draft:
        write(draft)
    with atomic(folder / _RECORD) as draft:
        draft.write_text(json.dumps(_record(folder) | {name: file_checksum(folder / name)}))


def _varied_keys(settings: list[dict[str, Any]]) -> list[str]:
    def variants(*keys: str) -> int:
        return len({str([each.get(key) for key in keys]) for each in settings})

    varied = [
        key for key in settings[0] if variants(key) > 1 and key not in ("output", "overwrite")
    ]
    # What follows from the choice of method need not be listed beside it.
    return [
        key
        for key in varied
        if not key.startswith("method.")
        or key == "method.name"
        or variants(key, "method.name") > variants("method.name")
    ]


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _crystal_headline(summary: dict[str, Any]) -> dict[str, Any]:
    return {
        **summary["final_fraction"],
        "ae_spread": summary["final_spread"],
        "ae_compactness": summary["final_compactness"]["ae"],
        "onset_step": (summary["onset"] or {}).get("step"),
        "crystal_found": summary["crystal_found"],
        "fingerprint_size": summary["fingerprint_size"],
    }


def _morphology_headline(summary: dict[str, Any]) -> dict[str, Any]:
    return {
        key: summary[key]
        for key in ("frames", "mean_neighbors", "periphery_area", "disparity", "frames_outside")
    }


_COMPARISONS: dict[str, tuple[str, Callable, Callable]] = {
    crystal.NAME: (crystal.TABLES[0], _crystal_headline, draw_crystal_jobs),
    morphology.NAME: (morphology.TABLE, _morphology_headline, draw_morphology_jobs),
    crystal_md.NAME: (simulating.TABLE, itemgetter("final"), partial(draw_thermo_jobs, "density")),
    copolymer_md.NAME: (simulating.TABLE, itemgetter("final"), partial(draw_thermo_jobs, "E_pair")),
}
