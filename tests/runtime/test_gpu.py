import inspect
import warnings
from functools import partial

import jax
import numpy as np
import pytest

from polyjax import fingerprints, three_body
from polyjax.crystal.kernel import analyze_frame
from polyjax.descriptors import Descriptor, describe, three_body_histograms
from polyjax.device import to_device
from polyjax.md import PVA, NoseHoover, Schedule, Simulation
from polyjax.md.engine import Chunk, advance
from polyjax.neighbors import close_pairs
from tests.systems import TILTED, chain_frame, walks


def on_both(work):
    with jax.default_device(jax.devices("cpu")[0]):
        on_cpu = jax.device_get(work())
    return on_cpu, jax.device_get(work())


@pytest.mark.gpu
def test_fingerprints_match_the_cpu():
    frame = chain_frame(walks(2000, 100, 5 * TILTED), 5 * TILTED, 100)
    on_cpu, on_gpu = on_both(lambda: fingerprints(frame))
    assert (np.abs(on_cpu - on_gpu) > 2e-4).mean() < 1e-3  # pairs on a shell's edge


@pytest.mark.gpu
def test_labels_match_the_cpu(sample, sample_model):
    on_cpu, on_gpu = on_both(lambda: sample_model.label(sample[-1]))
    assert (np.array(on_cpu.schemes) != np.array(on_gpu.schemes)).sum() <= 2
    assert np.quantile(np.abs(on_cpu.latent - on_gpu.latent), 0.99) < 1e-4


@pytest.mark.gpu
def test_histograms_and_places_match_the_cpu(runs, runs_model):
    on_cpu, on_gpu = on_both(lambda: runs_model.place(runs[5]))
    np.testing.assert_allclose(on_gpu.view.histograms, on_cpu.view.histograms, atol=1e-5)
    width = np.ptp(runs_model.training_coordinates)
    np.testing.assert_allclose(on_gpu.coordinates, on_cpu.coordinates, atol=1e-3 * width)


@pytest.mark.gpu
def test_dynamics_match_the_cpu(sample):
    def short_run():
        simulation = Simulation([sample[0]], PVA, NoseHoover(), 0.9, [0])
        simulation.run(Schedule.of((0.9, 20)))
        return simulation.frames()[0].positions

    np.testing.assert_allclose(*on_both(short_run), atol=2e-3)


def test_labels_domains_and_dynamics_lower_for_cuda(sample, sample_model, monkeypatch):
    """This needs no card. No matrix product may be left to TF32.

    The setting of rank promotion only keeps JAX from reusing what it has traced for the CPU.
    """
    frame, model = sample[-1], sample_model
    melt = Simulation([frame], PVA, NoseHoover(), 0.9, [0])
    dynamics = melt.states, melt._topologies, Chunk(1, 0.01, 0.9, 0.0, 0, 0.0)
    calls = {
        analyze_frame: model.inputs(frame),
        advance: (*dynamics, PVA, melt.integrator, melt.capacities, 5, melt._mesh),
    }
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    for function, arguments in calls.items():
        plain = partial(inspect.unwrap(function), *arguments)
        with jax.numpy_rank_promotion("warn"), warnings.catch_warnings(action="ignore"):
            code = jax.export.export(jax.jit(plain), platforms=["cuda"])().mlir_module()
        products = [line for line in code.splitlines() if "dot_general %" in line]
        assert all("HIGHEST" in line for line in products)
        assert bool(products) == (function is analyze_frame)


def test_a_gpus_batch_sizes_give_the_same_results_and_lower_for_cuda(sample, monkeypatch):
    """This needs no card."""
    frame, descriptor = sample[-1], Descriptor(R_max=3.2)
    strands = descriptor.strands(frame.chains)

    def both(positions, cell):
        pairs, _ = close_pairs(positions, cell, 1.0, 2**16)
        return describe(positions, cell, strands, descriptor).fingerprint, three_body_histograms(
            pairs, 7000, 1.0
        )[0]

    expected, arguments = (fingerprints(frame), three_body(frame, 1.0)), to_device(frame, 3.2)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    for found, wanted in zip(jax.jit(both)(*arguments), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2**-14)  # one step of the integer sums
    assert jax.export.export(jax.jit(both), platforms=["cuda"])(*arguments).platforms == ("cuda",)
