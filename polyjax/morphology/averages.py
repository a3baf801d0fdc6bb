"""Averages over the later half of each run, with errors from blocks of time, if it has settled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.special import stdtr

from polyjax.estimates import STANDARD, Estimate, student_factor
from polyjax.morphology.profiles import DensityProfile
from polyjax.morphology.records import GlobalMap
from polyjax.regression import block_means

UNITS = {
    "number_mean": "chains",
    "weight_mean": "chains",
    "free_concentration": "chains/{length}³",
    "exchange_rate": "1/step",
    "bridge_fraction": "",
    "loop_fraction": "",
    "dangling_fraction": "",
    "bridges_span": "share of frames",
    "spacing": "{length}",
    "dense_density": "beads/{length}³",
    "dilute_density": "beads/{length}³",
    "brush_height": "{length}",
}

AVERAGE_TABLES = "measures.csv", "aggregation_numbers.csv", "mean_profiles.csv"

_BLOCKS, _TREND_BLOCKS = 5, 10
_DRIFTS = (0.03, 0.005), (0.25, 0.05)  # of the mean, over the half; how often chance may give it
_MOST_FUSIONS = 3  # per fission
_MOST_EXCHANGED = 0.7  # between two frames
_WATCHED = "weight_mean", "share_free", "spacing", "brush_height", "bridge_fraction", "area"
_ABSENT = {
    "exchange_rate": "No chain left its aggregate, or too many did between two frames.",
    "bridges_span": "No chain has several core blocks.",
    "spacing": "This is no melt of two blocks.",
    "free_concentration": "This is a melt.",
    "brush_height": "The chains are not grafted to a plane.",
}
_ABSENT |= dict.fromkeys(("number_mean", "weight_mean"), "There are no aggregates.")
_ABSENT |= dict.fromkeys(("dense_density", "dilute_density"), "There is no single slab.")


@dataclass(frozen=True, eq=False)
class Averages:
    """Of one run."""

    file: str
    found: dict[str, Estimate]
    left_out: dict[str, str]
    numbers: dict[str, np.ndarray]
    """The columns of aggregation_numbers.csv."""
    profile: DensityProfile | None
    profile_errors: Float[np.ndarray, "types bins"] | None

    @classmethod
    def of(
        cls,
        table: dict[str, Any],
        numbers: Sequence[np.ndarray],
        profiles: Sequence[DensityProfile],
        run: range,
    ) -> "Averages":
        """From the columns of morphology.csv, and each frame's aggregation numbers and profile."""
        half, file = run[len(run) // 2 :], table["file"][run[0]]
        series = {
            name: np.array(table[name][half.start : half.stop], float)
            for name in {*UNITS, *_WATCHED, "exchanged", "step", "fusions", "fissions"}
            - {"exchange_rate", "bridges_span"}
        }
        if reason := _unsettled(series):
            return cls(file, {}, dict.fromkeys(UNITS, reason), _distribution([]), None, None)
        spans = np.array([bool(table["bridges_span"][each]) for each in half])
        series["bridges_span"] = np.where(np.isnan(series["bridge_fraction"]), np.nan, spans)
        shares, steps = series["exchanged"], np.diff(table["step"][half.start - 1 : half.stop])
        is_resolved = bool(0 < np.nansum(shares) < _MOST_EXCHANGED * len(half))
        rates = -np.log1p(-shares.clip(max=0.99)) / steps
        series["exchange_rate"] = np.where(is_resolved, rates, np.nan)
        known = {name: series[name][np.isfinite(series[name])] for name in UNITS}
        found = {
            name: Estimate.of(*map(float, _mean_and_error(values))).within(0, np.inf)
            for name, values in known.items()
            if len(values) >= max(len(half) / 2, _BLOCKS)
        }
        left_out = {
            name: _ABSENT.get(name, _ABSENT["bridges_span"]) for name in UNITS if name not in found
        }
        later = slice(half.start, half.stop)
        return cls(file, found, left_out, _distribution(numbers[later]), *_profile(profiles[later]))

    def summary(self, unit: str | None) -> dict[str, Any]:
        measures = {
            name: each._asdict() | {"unit": unit_of(name, unit)}
            for name, each in self.found.items()
        }
        return {"measures": measures, "left_out": self.left_out}


def unit_of(name: str, length: str | None) -> str:
    return UNITS[name].format(length=length or "length")


def average_runs(placed: GlobalMap) -> list[Averages]:
    table, numbers = placed.table(), [each.numbers for each in placed.distributions]
    return [Averages.of(table, numbers, placed.profiles, run) for run in placed.trajectories]


def average_tables(runs: Sequence[Averages], unit: str | None) -> dict[str, dict[str, Any]]:
    """By the names of their files."""
    pairs = [(run, name) for run in runs for name in UNITS]
    values = np.array([run.found.get(name, [np.nan] * 3) for run, name in pairs]).reshape(-1, 3)
    measures = {
        "measure": [name for _, name in pairs],
        **dict(zip(Estimate._fields, values.T, strict=True)),
        "unit": [unit_of(name, unit) for _, name in pairs],
        "left_out": [run.left_out.get(name) for run, name in pairs],
        "coverage": [round(STANDARD, 2)] * len(pairs),
        "file": [run.file for run, _ in pairs],
    }
    profiles = [
        (run, run.profile.table() | {"error": run.profile_errors.ravel()})
        for run in runs
        if run.profile is not None and run.profile_errors is not None
    ]
    tables = measures, _stacked([(run, run.numbers) for run in runs]), _stacked(profiles)
    return {name: rows for name, rows in zip(AVERAGE_TABLES, tables, strict=True) if rows["file"]}


def _stacked(parts: list[tuple[Averages, dict[str, Any]]]) -> dict[str, Any]:
    files = [run.file for run, rows in parts for _ in next(iter(rows.values()))]
    names = parts[0][1] if parts else ()
    columns = {name: np.concatenate([rows[name] for _, rows in parts]) for name in names}
    return columns | {"file": files}


def _unsettled(series: dict[str, np.ndarray]) -> str | None:
    """A slow fluctuation counts as a trend too, since blocks would understate its error."""
    if len(series["step"]) < _BLOCKS:
        return f"The run has fewer than {2 * _BLOCKS - 1} frames."
    if series["fusions"].sum() > _MOST_FUSIONS * series["fissions"].sum():
        return "The run has not settled: its aggregates still fuse, and seldom part."
    for name in _WATCHED:
        values = block_means(np.nan_to_num(series[name]), _TREND_BLOCKS)
        times = np.linspace(-0.5, 0.5, len(values))
        drift = times @ values / (times @ times)
        scatter = (values - drift * times).std(ddof=2) / np.sqrt(times @ times)
        chance = 2 * stdtr(len(values) - 2, -abs(drift) / (scatter + 1e-300))
        scale = 1 if name in ("share_free", "bridge_fraction") else values.mean()
        if any(chance < most and abs(drift) > least * scale for least, most in _DRIFTS):
            way = "rises" if drift > 0 else "falls"
            return f"The run has not settled: {name} still {way} in its later half."
    return None


def _mean_and_error(values: Float[np.ndarray, "frames *shape"]) -> tuple[np.ndarray, np.ndarray]:
    blocks = np.array([each.mean(axis=0) for each in np.array_split(values, _BLOCKS)])
    error = blocks.std(axis=0, ddof=1) / np.sqrt(_BLOCKS) * student_factor(_BLOCKS - 1)
    return np.asarray(values.mean(axis=0)), np.asarray(error)


def _distribution(numbers: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The share of the aggregates that have each number of chains."""
    sizes = np.unique(np.concatenate([[], *numbers])).astype(int)
    if len(sizes) == 0:
        return {"chains": sizes, "share": np.empty(0), "error": np.empty(0)}
    counts = np.array(
        [np.bincount(np.searchsorted(sizes, n), minlength=len(sizes)) for n in numbers]
    )
    share, error = _mean_and_error(counts / counts.sum(axis=1).mean())
    return {"chains": sizes, "share": share, "error": error}


def _profile(profiles: Sequence[DensityProfile]) -> tuple[DensityProfile | None, np.ndarray | None]:
    """Of the frames that have the commonest geometry, at the places that they all reach."""
    geometry = Counter(each.geometry for each in profiles).most_common(1)[0][0]
    alike = [each for each in profiles if each.geometry == geometry]
    if not geometry or len(alike) < _BLOCKS or any(each.types != alike[0].types for each in alike):
        return None, None
    shortest = min(alike, key=lambda each: each.places[-1])
    curves = [
        [np.interp(shortest.places, each.places, row) for row in each.densities] for each in alike
    ]
    mean, error = _mean_and_error(np.array(curves))
    return shortest._replace(densities=mean), error
