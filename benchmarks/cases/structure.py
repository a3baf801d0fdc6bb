"""Scattering beside freud, the smooth order and its gradient, and the kinds of aggregates."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

import polyjax
from benchmarks.cases.dynamics import aggregate
from benchmarks.systems import replica
from benchmarks.timing import Row, beside, measure, measure_peer, require, skipped
from polyjax import samples
from polyjax.morphology import Aggregates, find_aggregates
from polyjax.morphology.contacts import Contacts

Q_MAX, BINS = 8.0, 80
MOST_FOR_FREUD = 30_000  # its direct sum grows as the square of the beads


def _crystal(n_beads: int) -> polyjax.Frame:
    """Copies of the sample, shaken so that they do not scatter in step."""
    frame = replica(polyjax.read(samples.PVA_TRAJECTORY)[-1], n_beads)
    frame.positions[:] += np.random.default_rng(0).normal(0, 0.05, frame.positions.shape)
    return frame


def _beside_fingerprints(frame: polyjax.Frame, ours: Row, repeats: int) -> Row:
    def check(found: Any) -> None:
        require(len(found) == len(frame), "some fingerprints are missing")

    return beside(
        measure("fingerprints", partial(polyjax.fingerprints, frame), check, repeats), ours
    )


def scattering(n_beads: int, repeats: int) -> Iterator[Row]:
    """freud sums over every wave vector too, which is what it takes to be as accurate."""
    frame, found = _crystal(n_beads), []

    def check(scattering: Any) -> None:
        found.append(scattering)
        peak = scattering.q[20 + np.nanargmax(scattering.S[20:])]
        require(7.2 < peak < 7.8, f"the peak between chains is at {peak}")

    work = partial(polyjax.structure_factor, frame, Q_MAX, BINS)
    yield (ours := measure("polyjax", work, check, repeats))
    yield _beside_fingerprints(frame, ours, repeats)
    if n_beads > MOST_FOR_FREUD:
        yield skipped("freud", "not run at this size")
        return

    def with_freud() -> np.ndarray:
        import freud

        box = freud.Box.from_matrix(frame.box.matrix.T)
        direct = freud.diffraction.StaticStructureFactorDirect(BINS, Q_MAX)
        return direct.compute((box, box.wrap(frame.positions))).S_k

    def check_freud(values: np.ndarray) -> None:
        # It takes one octant of the wave vectors, so only the level can be compared.
        ratio = np.nanmedian(values[20:] / found[0].S[20:])
        require(abs(ratio - 1) < 0.1, f"freud has {ratio} times our S")

    yield measure_peer("freud", "freud", with_freud, check_freud, ours, repeats)


def smooth_order(n_beads: int, repeats: int) -> Iterator[Row]:
    frame = _crystal(n_beads)
    order = polyjax.smooth_order(frame)
    mean = jax.jit(lambda positions: order(positions).mean())

    def check(value: Any) -> None:
        require(0.2 < value < 0.5, f"the mean order is {value}")

    def check_gradient(gradient: Any) -> None:
        total = np.abs(np.sum(gradient, axis=0)).max() / np.abs(gradient).sum()
        require(total < 1e-4, "moving all beads alike would change the order")

    yield (ours := measure("polyjax", partial(mean, frame.positions), check, repeats))
    gradient = partial(jax.jit(jax.grad(mean)), frame.positions)
    yield beside(measure("its gradient", gradient, check_gradient, repeats), ours)


def kinds(n_beads: int, repeats: int) -> Iterator[Row]:
    """Copies of the sample's micelles. The classical measures share the contacts."""
    frame = replica(aggregate("spherical_micelle").frame, n_beads)

    def check(found: Aggregates) -> None:
        micelles = np.array(found.kinds) == "micelle"
        require(found.chains[micelles].sum() > 0.9 * found.chains.sum(), "these are no micelles")

    yield measure("polyjax", lambda: find_aggregates(Contacts(frame), ["A"]), check, repeats)
