"""One table and one plot over the finished jobs of a sweep."""

import csv
import logging
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from polyjax.config import flatten
from polyjax.io.tables import write_table
from polyjax.progress import atomic
from polyjax.report.sweep import draw_crystal_jobs, draw_morphology_jobs, draw_thermo_jobs
from polyjax.tasks import copolymer_md, crystal_ae, crystal_md, morphology, simulating
from polyjax.tasks.workspace import read_summary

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
    if foreign := _foreign_file(folder):
        _log.warning(f"\n{foreign} is not from a sweep. Move it and repeat, to compare the jobs.")
        return
    table, headline, draw = _COMPARISONS[experiment]
    jobs = {
        job: summary for job, summary in finished.items() if summary["experiment"] == experiment
    }
    summaries = list(jobs.values())
    settings = [flatten(summary["settings"]) for summary in summaries]
    varied = _varied_keys(settings)
    headlines = list(map(headline, summaries))
    columns = {"job": [job.name for job in jobs]}
    columns |= {key: [each[key] for each in settings] for key in varied}
    columns |= {key: [each[key] for each in headlines] for key in headlines[0]}
    with atomic(folder / "sweep.csv") as draft:
        write_table(draft, columns)

    names = [
        " ".join([f"{job.name}:", *(f"{key}={str(each[key])[-30:]}" for key in varied)])
        for job, each in zip(jobs, settings, strict=True)
    ]
    with atomic(folder / "sweep.png") as draft:
        draw(draft, {name: _rows(job / table) for name, job in zip(names, jobs, strict=True)})
    _log.info("\nComparison: %s and sweep.png", folder / "sweep.csv")


def _foreign_file(folder: Path) -> Path | None:
    table, plot = folder / "sweep.csv", folder / "sweep.png"
    if table.exists():
        return None if table.read_bytes().startswith(b"job,") else table
    return plot if plot.exists() else None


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
    crystal_ae.NAME: (crystal_ae.TABLE, _crystal_headline, draw_crystal_jobs),
    morphology.NAME: (morphology.TABLE, _morphology_headline, draw_morphology_jobs),
    crystal_md.NAME: (simulating.TABLE, itemgetter("final"), partial(draw_thermo_jobs, "density")),
    copolymer_md.NAME: (simulating.TABLE, itemgetter("final"), partial(draw_thermo_jobs, "E_pair")),
}
