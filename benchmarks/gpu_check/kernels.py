"""The kernels that are checked, at the sizes that a GPU is given, with their budgets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import optax

import polyjax
from benchmarks.cases.analyses import MODEL
from benchmarks.cases.dynamics import System, aggregate, melt
from benchmarks.cases.structure import MICELLES
from benchmarks.gpu_check.budgets import Budget
from benchmarks.gpu_check.card import Call, first_call
from benchmarks.systems import random_melt, replica
from polyjax import md
from polyjax.crystal import ROBUST
from polyjax.crystal.kernel import analyze_frame
from polyjax.descriptors import Descriptor, fingerprint, scattering, three_body_histograms
from polyjax.learn import training
from polyjax.learn.networks import Autoencoder
from polyjax.learn.umap import model as umap
from polyjax.md import Schedule, Simulation, simulation
from polyjax.morphology import Lens, Maps, place_frame
from polyjax.morphology.domains import field, labelling, shapes
from polyjax.morphology.kernel import GLOBAL_BINS
from polyjax.morphology.maps import Similarity
from polyjax.neighbors import close_pairs

MILLION = 10**6

_PAIRS = 2**26  # the list's capacity for a million sites of 42 neighbours
_DENSE_ROWS = 1.4  # formed micelles need this much more than the lists that a run starts with

Kernel = tuple[Call, Budget]


def _dynamics(system: Callable[[], System], fills_card: bool, step_launches: int) -> Kernel:
    frame, force_field, integrator, temperature, _ = system()
    runs = simulation.beads_per_batch() // len(frame) if fills_card else 1
    batch = Simulation([frame] * runs, force_field, integrator, temperature, range(runs))
    batch.capacities = tuple(
        each._replace(per_run=each.per_run + 32, rows=int(_DENSE_ROWS * each.rows))
        if term.sticky_only
        else each
        for term, each in zip(force_field.pairs, batch.capacities, strict=True)
    )
    call = first_call(simulation, "advance", lambda: batch.run(Schedule.of((temperature, 1000))))
    megabytes = simulation.BYTES_PER_BEAD * batch.n_beads / 1e6
    return call, Budget(megabytes, 105, 1, step_launches=step_launches, counts_data=True)


def _large_melt() -> polyjax.Frame:
    positions, side, bonds = random_melt(MILLION)
    return polyjax.Frame.from_arrays(positions, [side] * 3, bonds)


def _fingerprints() -> Kernel:
    call = first_call(fingerprint, "_fingerprints", lambda: polyjax.fingerprints(_large_melt()))
    return call, Budget(500, 40, 2, branches=1, fuses_pairs=True)


def _crystal_frame() -> Kernel:
    model = replace(polyjax.load_model(MODEL), link_distance=1.4)
    budget = Budget(800, 60, 3, branches=1, open_loops=16, single_launches=400)
    return Call(jax.jit(analyze_frame), model.inputs(_large_melt()), {}), budget


def _three_body() -> Kernel:
    positions, cell = _floats(MILLION, 3), _floats(3, 3)
    pairs, _ = jax.eval_shape(partial(close_pairs, cutoff=6.0, capacity=_PAIRS), positions, cell)
    kernel = jax.jit(partial(three_body_histograms, n_sites=MILLION, r_cut=6.0))
    return Call(kernel, (pairs,), {}), Budget(1000, 40, 1)


def _morphology_frame() -> Kernel:
    """With maps of the default sizes. Only the search and the histograms have loops that wait."""
    inputs = Lens.for_frame(frame := _large_melt(), r_cut=3.5).inputs(frame)
    size, pooled = 3 * 12**2, 3 * GLOBAL_BINS**2
    local = umap.Umap(
        *(_floats(*shape) for shape in [(size,), (size, 50), (20_000, 50), (20_000,), (20_000, 3)])
    )
    whole = umap.Umap(
        *(_floats(*shape) for shape in [(pooled,), (pooled, 50), (500, 50), (500,), (500, 2)])
    )
    maps = Maps(local, _floats(2, 3), whole, Similarity.identity())
    kernel = jax.jit(partial(place_frame, capacity=2**23))
    return Call(kernel, (*inputs, maps), {}), Budget(1000, 40, 2)


def _aggregate_stage(name: str, budget: Budget) -> Kernel:
    """Of a million beads in micelles, with shapes of arrays in place of the results before it."""
    frame = replica(polyjax.read(MICELLES)[-1], MILLION)
    cores = frame.positions[frame.monomers == "A"]
    counts = labelling.brick_counts(frame.box.heights)
    steps = frame.box.fractional(cores).T % 1 * (field.SIDE * counts[:, None])
    bricks = field.Bricks.under(steps, np.zeros(1, int), counts[:, None])
    values, rows = _floats(len(bricks.group), field.NODES), len(bricks.of_bead)
    probes = np.zeros(1500, np.int32)
    kernel, *arguments = {
        "field": (field.blurred, bricks, _floats(512, field.NODES)),
        "labels": (
            partial(labelling.label, capacity=int(labelling.NODES_PER_BEAD * rows)),
            *(bricks, values, _floats(), probes, counts.astype(np.int32)),
        ),
        "shapes": (shapes.describe, bricks, values, _floats(3, 3), _floats(3, len(bricks.group))),
    }[name]
    return Call(jax.jit(kernel), tuple(arguments), {}), budget


def _scattering() -> Kernel:
    call = first_call(scattering, "_transform", lambda: polyjax.structure_factor(_large_melt()))
    return call, Budget(300, 20, 1)


def _smooth_gradient() -> Kernel:
    order = polyjax.smooth_order(_large_melt(), chord=1)
    kernel = jax.jit(jax.grad(lambda positions: order(positions).sum()))
    return Call(kernel, (_floats(MILLION, 3),), {}), Budget(1100, 40, 2)


def _training() -> Kernel:
    size = Descriptor(R_max=3.2).size
    network = Autoencoder(size, ROBUST.width, ROBUST.depth, ROBUST.hidden_bias)
    rows = np.zeros((ROBUST.beads, size), np.float32)
    sets = [training.Examples(each, each) for each in np.split(rows, [4 * len(rows) // 5])]
    keys = jax.random.split(jax.random.key(0), ROBUST.members)
    work = partial(training.train, network, optax.squared_error, *sets, ROBUST.schedule, keys)
    return first_call(training._Trainer, "run_leg", work), Budget(10, 45, 0)


def _umap_fit() -> Kernel:
    rows = np.random.default_rng(0).random((MILLION, 50), np.float32)
    call = first_call(umap, "_fit", lambda: umap.fit_umap(rows, 3, 10, 0.0))
    return call, Budget(1000, 45, 1)


def _floats(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, np.float32)


def _bead_springs() -> System:
    return System(
        md.melt(md.kremer_grest(), 80, 50, 0.85), md.kremer_grest(), md.Langevin(), 1.0, ""
    )


_micelles = partial(aggregate, "spherical_micelle")

KERNELS: dict[str, Callable[[], Kernel]] = {
    "copolymer_run": partial(_dynamics, _micelles, False, 25),
    "copolymer_batch": partial(_dynamics, _micelles, True, 25),
    "own_field_run": partial(_dynamics, _bead_springs, False, 25),
    "pva_run": partial(_dynamics, partial(melt, 7000), False, 30),
    "pva_million": partial(_dynamics, partial(melt, 1_008_000), False, 30),
    "fingerprints": _fingerprints,
    "crystal_frame": _crystal_frame,
    "scattering": _scattering,
    "smooth_gradient": _smooth_gradient,
    "three_body": _three_body,
    "morphology_frame": _morphology_frame,
    "density_field": partial(_aggregate_stage, "field", Budget(400, 20, 0)),
    "domain_labels": partial(_aggregate_stage, "labels", Budget(400, 20, 2, open_loops=2)),
    "domain_shapes": partial(_aggregate_stage, "shapes", Budget(800, 80, 0)),
    "training": _training,
    "umap_fit": _umap_fit,
}
