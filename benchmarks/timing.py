"""How every benchmark times its work and records the result."""

import json
import os
import platform
import statistics
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax

from polyjax.device import device_name


def measure(work: Callable[[], Any], repeats: int) -> tuple[Any, dict[str, float]]:
    """The result of a first call, which compiles, and medians over the warm calls after it."""

    def timed() -> tuple[Any, float, float]:
        wall, cpu = time.perf_counter(), time.process_time()
        result = jax.block_until_ready(work())
        return result, time.perf_counter() - wall, time.process_time() - cpu

    result, first, _ = timed()
    walls, cpus = zip(*(timed()[1:] for _ in range(repeats)), strict=True)
    return result, {
        "first_call_seconds": round(first, 3),
        "seconds": round(statistics.median(walls), 5),
        "seconds_range": round(max(walls) - min(walls), 5),
        "cpu_seconds": round(statistics.median(cpus), 5),
    }


def report(rows: list[dict[str, Any]], libraries: list[str], output: Path | None) -> None:
    """Print a line per row and, if asked, save the rows with the hardware and versions."""
    for row in rows:
        print("  ".join(f"{key}={value}" for key, value in row.items()))
    if output is not None:
        record = {
            "device": device_name(),
            "cores": os.cpu_count(),
            "python": platform.python_version(),
            "versions": {name: version(name) for name in ["jax", "numpy", *libraries]},
            "results": rows,
        }
        output.write_text(json.dumps(record, indent=1) + "\n")
