"""A frame as one pure function."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from polyjax import Box, fit_crystal
from polyjax.analysis.crystal import prepare
from polyjax.analysis.loop import Loop
from polyjax.config import CrystalSettings
from polyjax.crystal import Problem, analyze_frame, find_domains
from polyjax.store.recorder import Recorder
from tests.systems import chain_frame, rods


def test_under_a_users_jit_and_vmap_it_gives_what_a_plain_call_does(sample, sample_model):
    """Without padding too. Compiled otherwise, rounding may move a bead at a crystal's edge."""
    frames = sample[[8, -1]]
    *_, parameters = (inputs := [sample_model.inputs(frame) for frame in frames])[0]
    positions, cells = (jnp.stack([each[part] for each in inputs]) for part in (0, 1))
    strands = sample_model.probe.descriptor.strands(sample[0].chains)
    batched = jax.jit(jax.vmap(analyze_frame, (0, 0, None, None)))
    batch = jax.device_get(batched(positions[:, :7000], cells, strands, parameters))
    for number, frame in enumerate(frames):
        alone = jax.device_get(analyze_frame(*inputs[number]))
        found = jax.tree.map(lambda each: each[number], batch)  # noqa: B023
        assert found.status.problem == Problem.NONE and (alone.labels.ae[7000:] == -1).all()
        assert (np.array(found.labels.schemes) != sample_model.label(frame).schemes).sum() <= 4
        np.testing.assert_allclose(found.counts.shared, alone.counts.shared, atol=4)
        domains, expected = (each.domains.trimmed(frame.chains, 7000) for each in (found, alone))
        assert len(domains.sizes) > 0 and (domains.of_bead != expected.of_bead).sum() <= 4
        np.testing.assert_allclose(domains.directors, expected.directors, atol=0.01)
        assert domains.stems.lengths.sum() == pytest.approx(expected.stems.lengths.sum(), abs=3)


def test_its_domains_are_those_of_its_labels(sample, sample_model):
    found = jax.device_get(analyze_frame(*sample_model.inputs(frame := sample[-1])))
    expected = find_domains(frame, found.labels.ae[:7000], sample_model.link_distance)
    assert (found.domains.of_bead[:7000] != expected.of_bead).mean() < 0.002
    assert found.counts.counts[0] == (found.labels.ae == 1).sum() > 2000


def test_the_status_names_what_a_model_would_refuse(sample, sample_model):
    def status(model, frame, edit=lambda positions: positions):
        positions, *others = model.inputs(frame)
        return jax.device_get(analyze_frame(edit(positions), *others).status)

    for shift in (5.0, np.nan):
        broken = status(sample_model, sample[0], lambda x, by=shift: x.at[150, 0].add(by))
        assert (broken.problem, broken.broken_row) == (Problem.BROKEN_BOND, 149)
    narrow = chain_frame(rods().positions[:30], [1.3, 1.3, 15.4], 30)
    assert status(sample_model, narrow).problem == Problem.NARROW_BOX
    of_melt = replace(sample_model, only_phase="melt")
    assert status(of_melt, sample[0]).problem == Problem.NONE
    assert status(of_melt, sample[-1]).problem == Problem.UNSEEN_PHASE


def test_another_size_in_other_units_trains_and_is_analysed_without_compiling(
    sample, sample_model, compilations
):
    analyze_frame(*sample_model.inputs(sample[-1]))
    frame = sample[-1].select(sample[-1].molecules > 3)
    other = replace(frame, positions=3 * frame.positions, box=Box(3 * frame.box.matrix))
    probe = sample_model.probe.for_frame(other)
    fit_crystal([sample[-1]])
    with compilations() as names:
        found = jax.device_get(analyze_frame(*fit_crystal([other], probe).inputs(other)))
    assert not names and 0.2 < (found.labels.ae[: len(other)] == 1).mean() < 0.5


def test_each_frame_is_sent_once_and_fetched_once(sample, sample_model, monkeypatch, compilations):
    """The guard catches what moves unasked, and the counts what is asked for."""
    sent, fetched, put, get = [], [], jax.device_put, jax.device_get

    def counted(function, calls, kind):
        def call(arrays, *where):
            if any(isinstance(each, kind) and each.size for each in jax.tree.leaves(arrays)):
                calls.append(arrays)
            return function(arrays, *where)

        return call

    analysis = prepare(CrystalSettings(), sample, sample_model, Recorder({}))
    loop = Loop(analysis, Recorder({}), "labels.lammpstrj")
    list(loop.measure([0]))
    monkeypatch.setattr(jax, "device_put", counted(put, sent, np.ndarray))
    monkeypatch.setattr(jax, "device_get", counted(get, fetched, jax.Array))
    jax.config.update("jax_transfer_guard", "disallow")  # for all threads
    try:
        with compilations() as names:
            fractions = [each.crystallinity for _, each in loop.measure(range(1, 20, 6))]
    finally:
        jax.config.update("jax_transfer_guard", "allow")
    assert len(sent) == len(fetched) == 4 and not names
    assert fractions == sorted(fractions) and fractions[-1] > 0.2
