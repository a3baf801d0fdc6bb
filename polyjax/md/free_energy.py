"""The free energy along a coordinate, from the windows of umbrella sampling."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from polyjax.arguments import checked
from polyjax.errors import PolyjaxError, check_range
from polyjax.estimates import NotMeasurable
from polyjax.md.bias import Umbrellas
from polyjax.process import undisturbed

_FEWEST_SAMPLES = 5  # independent ones, in a window and in a bin
_LEAST_OVERLAP = 0.01


class FreeEnergy(NamedTuple):
    """Arrays of shape (bins,): the bins' centres, F in units of kT, and its standard error.

    F is measured from its lowest bin, and is NaN in a bin with too few samples.
    """

    coordinate: Float[np.ndarray, " bins"]
    F: Float[np.ndarray, " bins"]
    error: Float[np.ndarray, " bins"]


@checked
@undisturbed("pymbar")  # it announces itself with warnings, and reseeds NumPy
def free_energy(
    values: ArrayLike, umbrellas: Umbrellas, temperature: float, bins: int = 30
) -> FreeEnergy:
    """Join the windows into one profile, by pymbar's MBAR (Shirts and Chodera, 2008).

    Each window's settling time is cut off, and what follows is thinned to independent samples.

    Args:
        values: Shape (samples, windows): `Simulation.coordinates()` at even intervals.
        umbrellas: The bias that the simulation ran with.
        temperature: Its constant temperature.
        bins: Equal bins over the range that was sampled.

    Returns:
        The profile. Windows that do not overlap, or have not settled, raise a `PolyjaxError`.

    >>> umbrellas = Umbrellas(lambda x: x[0, 0], centres=[0, 1, 2], stiffness=4)
    >>> flat = np.random.default_rng(0).normal([0, 1, 2], 0.5, (3000, 3))
    >>> bool(np.ptp(free_energy(flat, umbrellas, temperature=1.0, bins=6).F[1:-1]) < 0.2)
    True
    """
    with jax.enable_x64(True):
        import pymbar

    series = np.asarray(values, float)
    if series.ndim != 2 or series.shape[1] != len(umbrellas.centres):
        raise PolyjaxError(
            f"The values have shape {series.shape}.",
            f"Give a row of {len(umbrellas.centres)} numbers for each sample.",
        )
    if not np.isfinite(series).all() or len(series) < _FEWEST_SAMPLES:
        raise PolyjaxError(
            f"The values hold a NaN or an infinity, or fewer than {_FEWEST_SAMPLES} samples.",
            "Give the coordinates of a run that has not blown up, at many times.",
        )
    check_range("temperature", temperature, 1e-9, 1e9)
    check_range("bins", bins, 2, 1000)
    samples = []
    for centre, each in zip(umbrellas.centres, series.T, strict=True):
        if np.ptp(each) == 0:
            raise NotMeasurable(f"The coordinate never changes in the window at {centre:g}.")
        start, spacing, count = pymbar.timeseries.detect_equilibration(
            each, nskip=len(each) // 20 + 1
        )
        if count < _FEWEST_SAMPLES or start > 0.7 * len(each):
            raise NotMeasurable(f"The window at {centre:g} has not settled: run it for longer.")
        samples.append(each[np.arange(start, len(each), spacing).astype(int)])

    pooled = np.concatenate(samples)
    edges = np.linspace(pooled.min(), np.nextafter(pooled.max(), np.inf), bins + 1)
    is_in = np.digitize(pooled, edges) - 1 == np.arange(bins)[:, None]
    is_known = is_in.sum(axis=1) >= _FEWEST_SAMPLES
    if is_known.sum() < 2:
        raise NotMeasurable("There are too few independent samples: run for longer.")
    with jax.enable_x64(True):
        windows = pymbar.MBAR(umbrellas.energies(pooled) / temperature, list(map(len, samples)))
        _check_overlap(windows.compute_overlap()["matrix"], umbrellas.centres)
        # A bin is one more state, whose energy is zero within it and very high outside.
        found = windows.compute_perturbed_free_energies(np.where(is_in[is_known], 0.0, 1e4))
    lowest = np.argmin(found["Delta_f"][0])
    profile = np.full((2, bins), np.nan)
    profile[:, is_known] = found["Delta_f"][lowest], found["dDelta_f"][lowest]
    return FreeEnergy((edges[1:] + edges[:-1]) / 2, *profile)


def _check_overlap(overlap: np.ndarray, centres: np.ndarray) -> None:
    order = np.argsort(centres)
    for split in range(1, len(order)):
        if np.asarray(overlap)[np.ix_(order[:split], order[split:])].sum() < _LEAST_OVERLAP:
            low, high = centres[order[split - 1 : split + 1]]
            raise NotMeasurable(
                f"The windows at {low:g} and {high:g} do not overlap: add one between them, or "
                "lower the stiffness."
            )
