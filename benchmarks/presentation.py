"""From records to the manual's table and scaling plots, and two records side by side."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.timing import Row

Record = dict[str, Any]


def table(record: Record) -> str:
    header = (
        "Case",
        "Size",
        "Method",
        "Seconds (range)",
        "CPU seconds",
        "On the host",
        "Compiling",
        "Peak GB",
        "Over polyjax",
    )
    # A GPU's work does not show in CPU seconds.
    ratio = "times_polyjax_cpu" if record["device"].endswith("CPU") else "times_polyjax"
    return _markdown(header, (_cells(row, ratio) for row in record["results"]))


def _cells(row: Row, ratio: str) -> list[str]:
    start = [row["case"], f"{row['size']:,} {row['unit']}", row["method"]]
    if "seconds" not in row:
        reasons = (f"{key}: {row[key]}" for key in ("skipped", "failed") if key in row)
        return [*start, next(reasons, "checked").replace("|", "/"), *[""] * 5]
    peaks = " + ".join(f"{row[key]:.2f}" for key in ("peak_gb", "device_peak_gb") if key in row)
    return [
        *start,
        f"{row['seconds']:.3g} ({row['seconds_range']:.1g})",
        f"{row['cpu_seconds']:.3g}",
        f"{row['host_seconds']:.2g}" if "host_seconds" in row else "",
        f"{row['compile_seconds']:.1f}" if "compile_seconds" in row else "",
        peaks,
        f"{row[ratio]:.3g}x" if ratio in row else "",
    ]


def comparison(old: Record, new: Record) -> str:
    def timed(record: Record) -> dict[tuple, Row]:
        return {(r["case"], r["size"], r["method"]): r for r in record["results"] if "seconds" in r}

    before, rows = timed(old), []
    for (case, size, method), row in timed(new).items():
        if was := before.get((case, size, method)):
            is_noise = (
                abs(was["seconds"] - row["seconds"]) <= was["seconds_range"] + row["seconds_range"]
            )
            speedup = f"{was['seconds'] / row['seconds']:.2f}x" + " (within the spread)" * is_noise
            rows.append(
                [
                    case,
                    f"{size:,}",
                    method,
                    f"{was['seconds']:.3g}",
                    f"{row['seconds']:.3g}",
                    speedup,
                ]
            )
    return _markdown(["Case", "Size", "Method", _title(old), _title(new), "Speed-up"], rows)


def draw_scaling(record: Record, path: Path) -> None:
    """Of the cases that ran at several sizes. Level lines mean a cost in step with the size."""
    figure = Figure(figsize=(10.5, 3.4), layout="constrained")
    time, memory = figure.subplots(1, 2, sharex=True)
    ours = [row for row in record["results"] if row["method"] == "polyjax" and "seconds" in row]
    for case, group in groupby(ours, key=lambda row: row["case"]):
        if len(rows := list(group)) > 1 and rows[0]["unit"] != "frames":
            sizes = [row["size"] for row in rows]
            time.loglog(
                sizes, [1e6 * row["seconds"] / row["size"] for row in rows], "o-", label=case
            )
            memory.loglog(
                sizes, [row.get("device_peak_gb", row["peak_gb"]) for row in rows], "o-", label=case
            )
    time.set(xlabel="beads or sites", ylabel="microseconds for each", title=_title(record))
    memory.set(xlabel="beads or sites", ylabel="peak memory (GB)")
    if memory.lines:
        figure.legend(handles=list(memory.lines), loc="outside right center")
    figure.savefig(path, dpi=90)


def _title(record: Record) -> str:
    return f"{record['device']}, {record['cores']} cores, JAX {record['versions']['jax']}"


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(
        "| " + " | ".join(row) + " |\n" for row in [header, ["---"] * len(header), *rows]
    )
