"""How every case times its work: check first, then wait for the device in each warm run."""

import resource
import statistics
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import monitoring

Row = dict[str, Any]

_compiling: list[float] = []
monitoring.register_event_duration_secs_listener(
    lambda event, seconds, **_: _compiling.append(seconds if "backend_compile" in event else 0)
)


def measure(
    method: str, work: Callable[[], Any], check: Callable[[Any], object], repeats: int
) -> Row:
    """Time `work` after a first call, which compiles and whose result goes to `check`.

    Without repeats, that is all.
    """

    def timed() -> np.ndarray:
        start = _clocks()
        jax.block_until_ready(work())
        return _clocks() - start

    _compiling.clear()
    result = jax.block_until_ready(work())
    row = {"method": method, "compile_seconds": round(sum(_compiling), 2)} | _peak_memory()
    check(result)
    del result
    if repeats == 0:
        return row
    walls, cpus, hosts = np.array([timed() for _ in range(repeats)]).T.tolist()
    return row | {
        "seconds": round(statistics.median(walls), 5),
        "seconds_range": round(max(walls) - min(walls), 5),
        "cpu_seconds": round(statistics.median(cpus), 5),
        "host_seconds": round(statistics.median(hosts), 5),
    }


def measure_peer(
    method: str,
    module: str,
    work: Callable[[], Any],
    check: Callable[[Any], object],
    ours: Row,
    repeats: int,
) -> Row:
    if find_spec(module) is None:
        return skipped(method, "not installed")
    return beside(measure(method, work, check, repeats), ours)


def beside(peer: Row, ours: Row) -> Row:
    """A peer's times, with their ratios to ours. It shares our process, so it has no own peak."""
    if "seconds" not in ours:
        return peer
    return {
        key: peer[key]
        for key in peer
        if not key.endswith(("_gb", "compile_seconds", "host_seconds"))
    } | {
        "times_polyjax": round(peer["seconds"] / ours["seconds"], 2),
        "times_polyjax_cpu": round(peer["cpu_seconds"] / ours["cpu_seconds"], 2),
    }


def skipped(method: str, reason: str) -> Row:
    return {"method": method, "skipped": reason}


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise RuntimeError(f"Wrong result: {complaint}")


def _clocks() -> np.ndarray:
    """By the wall; of the CPU; and of the host, which is the CPU's time outside XLA's threads."""
    of_xla = 0
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # it has ended meanwhile
            if "XLA" in (thread / "comm").read_text():
                of_xla += int((thread / "schedstat").read_text().split()[0])
    return np.array([time.perf_counter(), cpu := time.process_time(), cpu - of_xla / 1e9])


def _peak_memory() -> Row:
    """Of the whole process so far, with its imports and input; each size runs in a new one."""
    peaks = {"peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024}
    if stats := jax.local_devices()[0].memory_stats():
        peaks["device_peak_gb"] = stats["peak_bytes_in_use"]
    return {name: round(size / 1e9, 2) for name, size in peaks.items()}
