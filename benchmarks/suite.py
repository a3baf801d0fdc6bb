"""The cases and their sizes, and running them into one record."""

import json
import os
import platform
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import agreement
from benchmarks.cases import (
    analyses,
    commands,
    dynamics,
    embedding,
    files,
    fingerprints,
    gpu_peers,
    neighbors,
    structure,
    three_body,
    training,
)
from benchmarks.processes import Failure, in_new_process
from benchmarks.timing import Row
from polyjax.device import device_name

_LIBRARIES = ("polyjax", "jax", "numpy", "vesin", "freud-analysis", "numba", "umap-learn", "ovito")
_GPU_LIBRARIES = "jax-cuda", "nvalchemi", "cuml"  # their names end in a version of CUDA
_RESULTS = Path(__file__).parent / "results"


class Case(NamedTuple):
    run: Callable[[int, int], Iterable[Row]]
    """Takes a size and a number of repeats."""
    unit: str
    quick: int
    full: Sequence[int]
    gpu_only: Sequence[int] = ()
    gpu_peer: Callable[[int, int, Row], Iterable[Row]] | None = None
    """Takes the case's first row too."""


CASES = {
    "neighbors": Case(neighbors.compare, "beads", 2000, (10**5, 10**6), (), gpu_peers.nvalchemi),
    "fingerprints": Case(fingerprints.in_melt, "beads", 2100, (10**5, 10**6, 10**7)),
    "drop": Case(fingerprints.in_drop, "beads", 2100, (10**5, 10**6, 10**7)),
    "three_body": Case(three_body.compare, "sites", 150, (1000, 10**5), (10**6,)),
    "training": Case(training.compare, "members", 8, (8,)),
    "umap": Case(embedding.compare, "rows", 600, (20_000, 200_000), (10**6,), gpu_peers.cuml),
    "pva_md": Case(dynamics.pva_melt, "beads", 7000, (7000,), (1_008_000,)),
    "micelle_md": Case(
        dynamics.micelles,
        "beads",
        4000,
        (4000,),
        (10**6, 4 * 10**6),
        partial(dynamics.kokkos, "spherical_micelle"),
    ),
    "liquid_md": Case(
        dynamics.liquid, "beads", 4000, (4000,), (10**6,), partial(dynamics.kokkos, "liquid")
    ),
    "own_field_md": Case(dynamics.own_field, "beads", 1000, (8000,), (10**6,)),
    "biased_md": Case(dynamics.biased, "beads", 1000, (7000,), (105_000,)),
    "scattering": Case(structure.scattering, "beads", 7000, (28_000, 105_000, 1_008_000)),
    "smooth_order": Case(structure.smooth_order, "beads", 7000, (105_000, 1_008_000)),
    "kinds": Case(structure.kinds, "beads", 4000, (12_000, 10**5, 10**6)),
    "dilute_kinds": Case(structure.dilute_kinds, "beads", 4000, (10**6,)),
    "commands": Case(commands.compare, "commands", 2, (9,)),
    "files": Case(files.compare, "beads", 7000, (1_008_000,)),
    "crystal_ae": Case(analyses.crystal, "beads", 7000, (105_000, 336_000, 1_008_000)),
    "long_crystal_ae": Case(analyses.long_crystal, "frames", 3, (10, 100)),
    "morphology": Case(analyses.morphology, "frames", 8, (56,)),
    "large_morphology": Case(analyses.large_morphology, "beads", 4000, (10**5, 10**6)),
}


def run_suite(
    names: Sequence[str], sizes: str | Sequence[int], repeats: int, output: Path | None = None
) -> Path:
    """Write a record, by default under the device's name, and return its path.

    Each size runs in a new process, so that its compilation, its memory and its failure are its
    own. The file is complete after every row.
    """
    (record,) = in_new_process(_machine)
    record["results"], has_gpu = [], not record["device"].endswith("CPU")
    output = output or _RESULTS / record_name(record["device"], datetime.now())
    output.parent.mkdir(parents=True, exist_ok=True)
    for name in names:
        case = CASES[name]
        named = {"quick": [case.quick], "full": [*case.full, *(case.gpu_only if has_gpu else ())]}
        for size in named[sizes] if isinstance(sizes, str) else sizes:
            for measured in _rows(name, size, repeats, has_gpu):
                row = {"case": name, "size": size, "unit": case.unit} | measured
                print("  ".join(f"{key}={value}" for key, value in row.items()), flush=True)
                record["results"].append(row)
                output.write_text(json.dumps(record, indent=1) + "\n")
    return output


def record_name(device: str, time: datetime) -> str:
    return f"{'-'.join(re.findall('[a-z0-9]+', device.lower()))}-{time:%Y%m%d-%H%M%S}.json"


def _rows(name: str, size: int, repeats: int, has_gpu: bool) -> Iterator[Row]:
    case, rows = CASES[name], []
    for row in _or_failure("polyjax", in_new_process(case.run, size, repeats)):
        yield row | {"method": f"after {rows[-1]['method']}"} if "failed" in row and rows else row
        rows.append(row)
    if not has_gpu or "failed" in rows[0]:
        return
    if name in agreement.RESULTS and size <= agreement.LARGEST:
        yield from _or_failure(agreement.METHOD, agreement.against_cpu(name, size))
    if case.gpu_peer is not None:
        yield from _or_failure("GPU peer", in_new_process(case.gpu_peer, size, repeats, rows[0]))


def _or_failure(method: str, rows: Iterator[Row]) -> Iterator[Row]:
    try:
        yield from rows
    except Failure as failure:
        yield {"method": method, "failed": str(failure)}


def _machine() -> Iterator[dict[str, Any]]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    yield {
        "device": device_name(),
        "cpu": next(names, platform.processor()),
        "vectors": np.show_config("dicts")["SIMD Extensions"].get("found", []),
        "cores": len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count(),
        "python": platform.python_version(),
        "versions": {
            each.name: each.version
            for each in distributions()
            if each.name in _LIBRARIES or each.name.replace("_", "-").startswith(_GPU_LIBRARIES)
        },
    }
