"""Scattering beside freud, the smooth order and its gradient, and the kinds of aggregates."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

import polyjax
from benchmarks.systems import replica
from benchmarks.timing import Row, beside, measure, measure_peer, require, skipped
from polyjax import samples
from polyjax.morphology import Aggregates, find_aggregates

(MICELLES,) = (each for each in samples.COPOLYMER_RUNS if each.name.startswith("spherical"))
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
    """Copies of the sample's micelles. OVITO finds clusters and a surface, but names nothing."""
    frame = replica(polyjax.read(MICELLES)[-1], n_beads)
    count = 12 * len(frame) // 4000

    def check(found: Aggregates) -> None:
        require(found.kinds.count("micelle") == len(found.shapes) == count, "micelles are missing")

    yield (ours := measure("polyjax", partial(find_aggregates, frame, ["A"]), check, repeats))
    cores = frame.positions[frame.monomers == "A"]

    def check_ovito(found: int) -> None:
        require(abs(found / count - 1) < 0.2, f"OVITO finds {found} of {count} micelles")

    for method, with_surface in (("OVITO: clusters", False), ("OVITO: clusters, surface", True)):
        work = partial(_ovito_clusters, cores, frame.box, with_surface)
        yield measure_peer(method, "ovito", work, check_ovito, ours, min(repeats, 1))


def dilute_kinds(n_beads: int, repeats: int) -> Iterator[Row]:
    """A thousandth as dense: a third of the chains in micelles, and the others free."""
    frame = replica(polyjax.read(MICELLES)[-1], n_beads)
    found, random = find_aggregates(frame, ["A"]), np.random.default_rng(0)
    group = np.where(
        found.of_chain % 3 == 0, found.of_chain, np.arange(len(found.of_chain)) + len(frame)
    )
    box = polyjax.Box(10 * frame.box.matrix)
    places = random.random((group.max() + 1, 3))[group] @ box.matrix
    dilute = replace(frame, positions=found.whole + places[frame.chains.strand_of], box=box)
    count = -(-len(found.shapes) // 3)
    del found

    def check(found: Aggregates) -> None:
        require(abs(found.kinds.count("micelle") / count - 1) < 0.02, "micelles are missing")

    yield measure("polyjax", partial(find_aggregates, dilute, ["A"]), check, repeats)


def _ovito_clusters(cores: np.ndarray, box: polyjax.Box, with_surface: bool) -> int:
    """Its Gaussian surface is on a grid of one bead's width, as ours is."""
    from ovito.data import DataCollection
    from ovito.modifiers import ClusterAnalysisModifier, ConstructSurfaceModifier

    data = DataCollection()
    data.create_particles(count=len(cores)).create_property("Position", data=cores)
    data.particles_.create_property("Radius", data=np.full(len(cores), 0.8))
    data.create_cell(np.column_stack([box.matrix.T, box.origin]))
    data.apply(ClusterAnalysisModifier(cutoff=1.35, compute_gyration=True))
    if with_surface:
        gaussian = ConstructSurfaceModifier.Method.GaussianDensity
        data.apply(
            ConstructSurfaceModifier(method=gaussian, grid_resolution=int(box.heights.max()))
        )
    return int((np.bincount(data.particles["Cluster"][...]) >= 60).sum())
