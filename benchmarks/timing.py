"""How every benchmark times its work and records the result."""

import argparse
import json
import os
import platform
import statistics
import time
from collections.abc import Callable, Iterable
from importlib.metadata import version
from importlib.util import find_spec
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


def beside(peer: dict[str, float], ours: dict[str, float]) -> dict[str, float]:
    """A peer's timing, with its ratios to ours."""
    return peer | {
        "times_polyjax": round(peer["seconds"] / ours["seconds"], 1),
        "times_polyjax_cpu": round(peer["cpu_seconds"] / ours["cpu_seconds"], 1),
    }


def main(
    description: str,
    compare: Callable[[int, int], Iterable[dict[str, Any]]],
    unit: str,
    sizes: list[int],
    peers: dict[str, str],
) -> None:
    """Print `compare(size, repeats)` for each size. `peers` maps modules to their distributions."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(f"--{unit}", type=int, nargs="+", default=sizes)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--output", type=Path, help="a JSON file, with the hardware and versions")
    options = parser.parse_args()

    rows = []
    for size in getattr(options, unit):
        for row in compare(size, options.repeats):
            print("  ".join(f"{key}={value}" for key, value in row.items()), flush=True)
            rows.append(row)
    if options.output is not None:
        libraries = ["jax", "numpy", *(name for module, name in peers.items() if find_spec(module))]
        record = {
            "device": device_name(),
            "cores": os.cpu_count(),
            "python": platform.python_version(),
            "versions": {name: version(name) for name in libraries},
            "results": rows,
        }
        options.output.write_text(json.dumps(record, indent=1) + "\n")
