"""The cases and their sizes, and running them into one record."""

import json
import os
import platform
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import distributions
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.cases import (
    analyses,
    dynamics,
    embedding,
    files,
    fingerprints,
    neighbors,
    three_body,
    training,
)
from benchmarks.timing import Row
from polyjax.device import device_name

_LIBRARIES = ("polyjax", "jax", "numpy", "vesin", "freud-analysis", "numba", "umap-learn")


class Case(NamedTuple):
    run: Callable[[int, int], Iterable[Row]]
    """Takes a size and a number of repeats."""
    unit: str
    quick: int
    full: Sequence[int]
    gpu_only: Sequence[int] = ()


CASES = {
    "neighbors": Case(neighbors.compare, "beads", 2000, (10**5, 10**6)),
    "fingerprints": Case(fingerprints.in_melt, "beads", 2100, (10**5, 10**6, 10**7)),
    "drop": Case(fingerprints.in_drop, "beads", 2100, (10**5, 10**6, 10**7)),
    "three_body": Case(three_body.compare, "sites", 150, (1000, 10**5), (10**6,)),
    "training": Case(training.compare, "members", 8, (8,)),
    "umap": Case(embedding.compare, "rows", 600, (20_000,), (10**6,)),
    "pva_md": Case(dynamics.pva_melt, "beads", 7000, (7000,), (1_008_000,)),
    "micelle_md": Case(dynamics.micelles, "beads", 4000, (4000,), (10**6,)),
    "liquid_md": Case(dynamics.liquid, "beads", 4000, (4000,)),
    "files": Case(files.compare, "beads", 7000, (1_008_000,)),
    "crystal_ae": Case(analyses.crystal, "beads", 7000, (105_000, 1_008_000, 1_512_000)),
    "long_crystal_ae": Case(analyses.long_crystal, "frames", 3, (10, 100)),
    "morphology": Case(analyses.morphology, "frames", 8, (56,)),
}


def run_case(name: str, size: int, repeats: int) -> list[Row]:
    case = CASES[name]
    return [
        {"case": name, "size": size, "unit": case.unit} | row for row in case.run(size, repeats)
    ]


def run_suite(names: Sequence[str], sizes: str | Sequence[int], repeats: int, output: Path) -> None:
    """Each size runs in a new process, so that its compilation and its memory are its own."""
    record: dict[str, Any] = _in_new_process(_machine) | {"results": []}
    for name in names:
        case = CASES[name]
        full = [*case.full, *(case.gpu_only if record["device"] != "CPU" else ())]
        for size in (
            {"quick": [case.quick], "full": full}[sizes] if isinstance(sizes, str) else sizes
        ):
            for row in _in_new_process(run_case, name, size, repeats):
                print("  ".join(f"{key}={value}" for key, value in row.items()), flush=True)
                record["results"].append(row)
            output.write_text(json.dumps(record, indent=1) + "\n")


def _machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return {
        "device": device_name(),
        "cpu": next(names, platform.processor()),
        "vectors": np.show_config("dicts")["SIMD Extensions"].get("found", []),
        "cores": len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count(),
        "python": platform.python_version(),
        "versions": {
            each.name: each.version for each in distributions() if each.name in _LIBRARIES
        },
    }


def _in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
