"""Results that a GPU must share with the CPU, from the inputs of the timed cases.

Training and UMAP amplify rounding, so their cases check the quality of the result instead.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import polyjax
from benchmarks.cases import dynamics, neighbors, three_body
from benchmarks.processes import Failure, in_new_process
from benchmarks.systems import random_melt
from benchmarks.timing import Row
from polyjax.md import Schedule

METHOD = "against the CPU"
LARGEST = 1_008_000

_COMPARED_ROWS = 20_000
_STEPS = 20  # before chaos has grown the rounding


class Result(NamedTuple):
    compute: Callable[[int], np.ndarray]
    tolerance: float
    outliers: float = 0.0
    """The share of values that may differ more, because a pair lies on an edge."""


def _neighbor_counts(n_beads: int) -> np.ndarray:
    pairs = neighbors.with_polyjax(random_melt(n_beads), neighbors.CUTOFF)
    return np.bincount(pairs.i, minlength=n_beads)


def _fingerprints(void: float, n_beads: int) -> np.ndarray:
    positions, side, bonds = random_melt(n_beads, void)
    return np.asarray(polyjax.fingerprints(polyjax.Frame.from_arrays(positions, [side] * 3, bonds)))


def _histograms(n_sites: int) -> np.ndarray:
    return np.asarray(three_body.with_polyjax(*three_body.random_sites(n_sites)))


def _positions(system: dynamics.System, n_beads: int) -> np.ndarray:
    simulation = dynamics.batch_of(system, n_beads)
    simulation.run(Schedule.of((system.temperature, _STEPS)))
    return np.vstack([frame.positions for frame in simulation.frames()])


RESULTS = {
    "neighbors": Result(_neighbor_counts, 0, 1e-3),
    "fingerprints": Result(partial(_fingerprints, 0), 2e-4, 1e-3),
    "drop": Result(partial(_fingerprints, 3), 2e-4, 1e-3),
    "three_body": Result(_histograms, 1e-4, 1e-4),
    "pva_md": Result(lambda size: _positions(dynamics.melt(size), size), 2e-3, 1e-3),
    "micelle_md": Result(lambda size: _positions(dynamics.aggregate("spherical"), size), 2e-3),
    "liquid_md": Result(lambda size: _positions(dynamics.aggregate("liquid"), size), 2e-3),
}


def against_cpu(name: str, size: int) -> Iterator[Row]:
    """Compute a case's result on the default device, and again in a process that has only CPUs."""
    (found,), (expected,) = (
        in_new_process(_some_rows, name, size, on_cpu=on_cpu) for on_cpu in (False, True)
    )
    yield compared(found, expected, RESULTS[name])


def compared(found: np.ndarray, expected: np.ndarray, result: Result) -> Row:
    differing = 1 - np.isclose(found, expected, 0, result.tolerance, equal_nan=True).mean()
    if differing > result.outliers:
        raise Failure(f"{differing:.2%} of the values differ by over {result.tolerance:g}")
    return {"method": METHOD, "share_differing": round(float(differing), 6)}


def _some_rows(name: str, size: int) -> Iterator[np.ndarray]:
    rows = RESULTS[name].compute(size)
    yield rows[:: max(len(rows) // _COMPARED_ROWS, 1)]
