"""The volume that the polymer fills, and what is normalised by it."""

from dataclasses import replace

import numpy as np
import pytest

from polyjax import Box, analyze_crystal
from polyjax.descriptors.correlation import correlations_in_polymer, pair_correlation
from polyjax.system.filled import FilledSpace
from tests.crystal.built import from_corner, grown
from tests.systems import chain_frame, dump_text, walks

LINK = 1.5


def cut_out(frame, keep, sides, periodic=(True,) * 3):
    wrapped = replace(frame, positions=frame.box.wrap(frame.positions) - frame.box.origin)
    bonds = frame.chains.bonds
    bonds = bonds[np.linalg.norm(np.diff(wrapped.positions[bonds], axis=1)[:, 0], axis=1) < 1]
    part = replace(wrapped, bonds=bonds).select(keep(wrapped.positions))
    return replace(part, box=Box(np.diag(sides), periodic=periodic))


@pytest.mark.parametrize("shape", ["film", "film between walls", "droplet"])
@pytest.mark.parametrize("room", [1.3, 100])
def test_vacuum_is_no_melt(sample, shape, room):
    melt = sample[0]
    sides, volume = melt.box.heights, melt.box.volume / len(melt)
    if shape == "droplet":
        frame = cut_out(melt, lambda x: np.linalg.norm(x - 7, axis=1) < 7, room * sides)
    else:
        periodic = True, True, shape == "film"
        frame = cut_out(melt, lambda x: x[:, 2] < 12, sides * [1, 1, room], periodic)
    chains = frame.chains
    space = FilledSpace.of(frame, chains, LINK)
    assert space.specific_volume == pytest.approx(volume, rel=0.02)
    assert space.volume == pytest.approx(volume * len(chains.rows), rel=0.03)
    g = correlations_in_polymer(frame, 0.5, chains, np.zeros(len(chains.rows), bool), space)
    assert g["g"][-30:].mean() == pytest.approx(1, abs=0.04) and np.isnan(g["g_crystal"]).all()


@pytest.mark.parametrize("density", [0.01, 0.2, 2])
@pytest.mark.parametrize("stiffness", [0, 5])
def test_chains_at_random_places_fill_their_box_however_dilute(density, stiffness):
    cell = np.cbrt(8000 / density) * np.eye(3)
    frame = chain_frame(walks(80, 100, cell, stiffness=stiffness), cell, 100)
    assert FilledSpace.of(frame, frame.chains, LINK).volume == frame.box.volume


@pytest.mark.parametrize("link", [1.3, 1.45, 1.6])
def test_the_planes_of_a_thin_crystal_do_not_beat_against_the_grid(link):
    layers = np.mgrid[:30, :5, :60].reshape(3, -1).T * [1, 0.87, 0.5]
    frame = chain_frame(layers, [30, 40, 30], 60)
    space = FilledSpace.of(frame, frame.chains, link)
    assert space.specific_volume == pytest.approx(0.435, rel=0.1)


def test_a_single_layer_has_no_volume():
    layer = np.mgrid[:30, :1, :60].reshape(3, -1).T * [1, 1, 0.5]
    frame = chain_frame(layer, [30, 40, 30.5], 60)
    assert not FilledSpace.of(frame, frame.chains, LINK).is_resolved


def test_the_rate_in_a_film_does_not_depend_on_the_vacuum(sample_model, tmp_path):
    def frame(run, step, wait):
        def is_inside(centres, cell):
            radius = (4 + step - wait) * (step >= wait)
            return (
                np.linalg.norm(from_corner(centres + np.array([0, 0, 12]), cell), axis=1) < radius
            )

        bulk = grown(is_inside, 1000 * step, seed=run)[0]
        return replace(bulk, box=Box(bulk.box.matrix * [1, 1, 5]))

    for run, wait in enumerate([2, 5, 11]):
        frames = (frame(run, step, wait) for step in range(wait + 3))
        (tmp_path / f"{run}.dump").write_text("".join(map(dump_text, frames)))
    rate = analyze_crystal(tmp_path / "*", model=sample_model).summary["measures"][
        "nucleation_rate"
    ]
    assert rate["value"] == pytest.approx(1 / (6000 * 20 * 20 * 24 * np.sqrt(0.75)), rel=0.2)


@pytest.mark.parametrize("side", [40, 1000])
def test_the_link_distance_does_not_depend_on_the_vacuum(sample, side):
    crystal = sample[-1]
    drop = cut_out(crystal, lambda x: np.linalg.norm(x - 7, axis=1) < 7, [side] * 3)
    bulk, alone = (pair_correlation(each, 0.5) for each in (crystal, drop))
    assert alone.link_distance == pytest.approx(bulk.link_distance, rel=0.07)
    assert alone.stem_spacing == pytest.approx(bulk.stem_spacing, rel=0.03)
