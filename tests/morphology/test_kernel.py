"""`place_frame`, and what the loop makes of it."""

import pickle
from collections import Counter
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import jax
import numpy as np
import pytest

from polyjax import Frame, fit_morphology, read
from polyjax.morphology import fit, kernel, place_frame, sites
from polyjax.morphology.analysis import MorphologyAnalysis
from polyjax.morphology.molecules import Molecules
from polyjax.morphology.sites import SiteRule
from polyjax.system.chains import Chains
from tests import reference


def counting(monkeypatch, *functions):
    """Counts the calls of each (owner, name), by the name."""
    calls = Counter()

    def watch(function, name):
        return lambda *given: calls.update([name]) or function(*given)

    for owner, name in functions:
        monkeypatch.setattr(owner, name, watch(getattr(owner, name), name))
    return calls


def test_the_kernel_works_under_jit_and_vmap_and_tells_of_a_short_list(runs, runs_model):
    frames = runs[30], runs[0]
    expected = [runs_model.place(frame) for frame in frames]
    counts = [round(400 * each.view.mean_neighbors) for each in expected]
    batch = jax.tree.map(lambda *each: np.stack(each), *map(runs_model.lens.inputs, frames))
    capacity = counts[0]
    assert capacity < counts[1]

    work = jax.vmap(lambda inputs: place_frame(*inputs, runs_model.maps, capacity))
    places, histograms = jax.device_get(jax.jit(work)(batch))
    assert places.status.ok.tolist() == [True, False] and places.status.n_pairs.tolist() == counts
    np.testing.assert_allclose(histograms[0], expected[0].view.histograms, atol=1e-4)
    width = np.ptp(runs_model.training_coordinates)
    np.testing.assert_allclose(places.coordinates[0], expected[0].coordinates, atol=1e-3 * width)
    assert places.novelty[0] == pytest.approx(expected[0].novelty, abs=1e-2)


def test_the_histograms_are_those_of_the_sites_in_float64(runs, runs_model):
    frame, view = runs[30], runs_model.place(runs[30]).view
    centres = frame.chains.unwrapped(frame.positions, frame.box).reshape(-1, 10, 3).mean(axis=1)
    expected = [reference.three_body(n, centres, frame.box.matrix, 6.0, 12) for n in (0, 150, 399)]
    np.testing.assert_allclose(np.asarray(view.histograms)[[0, 150, 399]], expected, atol=1e-4)
    np.testing.assert_allclose(view.sites.positions, frame.box.wrap(centres), atol=1e-9)


@pytest.mark.parametrize("site", ["centre", "last"])
def test_a_ring_counts_as_one_bead_at_its_centre(site):
    frame = read(Path(__file__).parents[1] / "data" / "phases" / "pet_crystal.data.gz")[0]
    chains, rule = frame.chains, SiteRule(4, site)
    whole = chains.unwrapped(frame.centred_on(chains).positions, frame.box)
    blocks = np.split(whole, np.flatnonzero(np.diff(rule.site_of(chains))) + 1)
    expected = [block.mean(axis=0) if site == "centre" else block[-1] for block in blocks]
    assert chains.site_sizes.max() > 1
    assert np.abs(frame.box.minimum_image(rule.sites(frame).positions - expected)).max() < 1e-5


def test_one_chain_fewer_compiles_nothing(runs, runs_model, compilations):
    frame = runs[30]
    whole = runs_model.place(frame)
    with compilations() as names:
        fewer = runs_model.place(frame.select(frame.molecules != frame.molecules[-1]))
    assert not names and len(fewer.local) == len(whole.local) - 2


def test_a_frame_is_measured_once_and_fetched_once_without_its_maps(runs, runs_model, monkeypatch):
    first = Molecules.of(runs[29])
    steps = MorphologyAnalysis(runs, runs_model.lens, runs_model, first, ["A"], True, None, {})
    steps.on_device(next(steps.read([29])))
    calls = counting(
        monkeypatch, (jax, "device_get"), (sites, "bond_length"), (Chains, "from_bonds")
    )
    sent, put = [], jax.device_put
    monkeypatch.setattr(jax, "device_put", lambda arrays: sent.append(arrays) or put(arrays))
    (item,) = steps.read([30])
    with jax.transfer_guard("disallow"):  # so all that is sent goes through `device_put`
        fetched = steps.on_device(item)
    assert calls["device_get"] == 1
    assert all(np.shape(each) != runs_model.local_map.rows.shape for each in jax.tree.leaves(sent))
    assert "g_8" in steps.on_host(item, fetched).annotated.record["measures"]
    assert calls["from_bonds"] == 0  # the chains of the first frame serve

    calls.clear()
    runs_model.place(runs[30])
    assert calls == {"device_get": 1, "bond_length": 1, "from_bonds": 1}


def test_a_list_that_was_too_short_is_redone_and_then_remembered(runs_model, monkeypatch):
    corners = 30 * np.eye(3).repeat(300, axis=0)
    drops = Frame.from_arrays(corners + 3 * np.random.default_rng(0).random((900, 3)), [99] * 3)
    model = replace(runs_model, lens=runs_model.lens.with_rule(1))
    calls = counting(monkeypatch, (kernel, "list_pairs"))
    view = model.place(drops).view
    assert calls["list_pairs"] == 2 and view.mean_neighbors == 299
    expected = reference.three_body(519, drops.positions, drops.box.matrix, 6.0, 12)
    np.testing.assert_allclose(view.histograms[519], expected, atol=1e-4)
    model.place(drops)
    assert calls["list_pairs"] == 3


def test_a_fit_describes_small_frames_once_and_large_ones_only_at_the_sample(
    runs, runs_model, monkeypatch
):
    calls = counting(monkeypatch, (kernel, "list_pairs"))
    monkeypatch.setattr(fit, "_fit_map", lambda _, rows, *__: seen.append(rows) or next(maps))
    seen, maps = [], cycle([runs_model.local_map, runs_model.global_map])
    fit_morphology(runs[::7], training_sites=800)
    assert calls["list_pairs"] == 8
    monkeypatch.setattr(fit, "_MOST_KEPT_BYTES", 0)
    fit_morphology(runs[::7], training_sites=800)
    assert calls["list_pairs"] == 8 + 16 and seen[0].shape == (800, 432)
    for kept, sampled in zip(seen[:2], seen[2:], strict=True):
        np.testing.assert_allclose(sampled, kept, atol=1e-7)


def test_users_of_64_bit_jax_and_of_pickle_get_the_same_place(runs, runs_model):
    expected = runs_model.place(runs[30]).coordinates
    with jax.enable_x64(True):
        found = pickle.loads(pickle.dumps(runs_model)).place(runs[30]).coordinates
    np.testing.assert_array_equal(found, expected)
