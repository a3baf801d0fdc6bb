import jax
import numpy as np
import pytest

from polyjax import fingerprints
from tests.systems import TILTED, chain_frame, walks

pytestmark = pytest.mark.gpu


def on_both(work):
    with jax.default_device(jax.devices("cpu")[0]):
        on_cpu = jax.device_get(work())
    return on_cpu, jax.device_get(work())


def test_fingerprints_match_the_cpu():
    frame = chain_frame(walks(2000, 100, 5 * TILTED), 5 * TILTED, 100)
    on_cpu, on_gpu = on_both(lambda: fingerprints(frame))
    assert (np.abs(on_cpu - on_gpu) > 2e-4).mean() < 1e-3  # pairs on a shell's edge


def test_labels_match_the_cpu(sample, sample_model):
    on_cpu, on_gpu = on_both(lambda: sample_model.label(sample[-1]))
    assert (np.array(on_cpu.schemes) != np.array(on_gpu.schemes)).sum() <= 2
    assert np.quantile(np.abs(on_cpu.latent - on_gpu.latent), 0.99) < 1e-4


def test_histograms_and_places_match_the_cpu(runs, runs_model):
    on_cpu, on_gpu = on_both(lambda: runs_model.place(runs[5]))
    np.testing.assert_allclose(on_gpu.view.histograms, on_cpu.view.histograms, atol=1e-5)
    width = np.ptp(runs_model.training_coordinates)
    np.testing.assert_allclose(on_gpu.coordinates, on_cpu.coordinates, atol=1e-3 * width)
