"""Stems, shapes and stacks, from the true labels of built crystals."""

from dataclasses import replace

import numpy as np
import pytest

from polyjax import Box, PolyjaxError, analyze_crystal
from polyjax.crystal import find_domains
from polyjax.crystal.domains.shapes import Shapes
from polyjax.crystal.domains.stems import Segment
from polyjax.crystal.lamellae.hermans import direction_moments, hermans_estimate, parse_axis
from polyjax.crystal.lamellae.stack import Profile
from polyjax.descriptors.strands import Strands, trace_backbone
from polyjax.device import to_device
from tests.crystal.built import folded_stack, from_corner, grown
from tests.systems import chain_frame, rods, walks

LINK = 1.35


def measured(frame, truth):
    domains = find_domains(frame, truth, LINK, chord=1)
    return domains.stems, Shapes.measure(frame.positions, frame.box, domains, LINK)


@pytest.mark.parametrize(
    ("tilt", "skip", "is_turned"), [(0, 1, False), (30, 1, True), (20, 2, False)]
)
def test_a_stack_gives_back_what_it_was_built_with(tilt, skip, is_turned):
    frame, truth = folded_stack(21, tilt, period=18, skip=skip)
    if is_turned:
        turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3))).Q
        frame = replace(frame, positions=frame.positions @ turn, box=Box(frame.box.matrix @ turn))
    stems, shapes = measured(frame, truth)
    assert len(stems.beads) == 288 and np.median(stems.lengths) == pytest.approx(10, abs=0.55)
    assert shapes.tilt[:2] == pytest.approx([tilt] * 2, abs=1.5)
    assert shapes.thickness[:2] == pytest.approx([10 * np.cos(np.radians(tilt))] * 2, abs=0.55)
    assert np.isnan(shapes.radius[:2]).all() and not shapes.is_free.any()
    loops = stems.followed_by == Segment.LOOP
    assert loops.sum() == 288 - 24 * skip and stems.is_adjacent[loops].mean() == (skip == 1)
    profile = Profile.along(shapes.normals[0], frame.positions, truth, frame.box, 0.5)
    assert profile.long_period.value == pytest.approx(18) and profile.interphase.value < 1


def test_the_interphase_is_the_distance_from_a_tenth_to_nine_tenths():
    random = np.random.default_rng(0)
    positions = random.random((200_000, 3)) * 60
    chance = np.clip((6 - np.abs(positions[:, 2] % 20 - 10)) / 4 + 0.5, 0, 1)
    where = positions, random.random(len(chance)) < chance, Box.from_array([60] * 3), 0.5
    profile = Profile.along(np.array([0.1, 0, 0.995]), *where)
    assert profile.interphase.value == pytest.approx(3.2, abs=0.2)
    assert profile.long_period.value == pytest.approx(20)
    with pytest.raises(PolyjaxError, match="not lie in flat layers"):
        Profile.along(np.array([1.0, 0, 0]), *where)


def test_a_layer_with_a_hole_does_not_cross_the_box_and_vacuum_is_no_period():
    positions, normal = np.random.default_rng(0).random((100_000, 3)) * 40, np.array([0.0, 0, 1])
    layers = np.abs(positions[:, 2] % 20 - 10) < 5
    film = Profile.along(normal, positions, layers, Box.from_array([40, 40, 100]), 0.5)
    assert film.long_period.value == pytest.approx(20, abs=0.1)
    discs = layers & (np.linalg.norm(positions[:, :2] - 20, axis=1) < 20.5)
    with pytest.raises(PolyjaxError, match="cross the box"):
        Profile.along(normal, positions, discs, Box.from_array([40] * 3), 0.5)


def test_one_lamella_has_no_long_period_and_endless_stems_no_thickness():
    frame, truth = folded_stack(21, 0, period=36, lamellae=1)
    with pytest.raises(PolyjaxError, match="one lamella"):
        _ = Profile.along(np.array([0.0, 0, 1]), frame.positions, truth, frame.box, 0.5).long_period
    assert np.isnan(measured(rods(), 1)[1].thickness).all()


def test_domains_that_touch_are_not_free():
    def ball(centres, cell):
        return np.linalg.norm(from_corner(centres, cell), axis=1) < radius

    for radius, is_free in ((6, True), (9.6, False)):
        shapes = measured(*grown(ball, 0))[1]
        assert shapes.is_free[0] == is_free
        assert np.isnan(shapes.radius[0]) or shapes.radius[0] == pytest.approx(radius, abs=0.4)


@pytest.mark.parametrize(("radius", "is_free"), [(3, True), (5.4, False)])
def test_a_crystal_that_spans_the_box_hinders_only_what_it_touches(radius, is_free):
    def disc_and_wall(centres, cell):
        x, y, z = from_corner(centres, cell).T
        return ((np.hypot(x, y) < radius) & (np.abs(z) < 3)) | (np.abs(x) > 5.5)

    frame, truth = grown(disc_and_wall, 0)
    domains = find_domains(frame, truth, LINK, chord=1)
    x = from_corner(frame.positions, np.diag(frame.box.matrix))[:, 0]
    # Parallel crystals that touch would be one domain, so the two are told apart here.
    of_bead = np.where(np.abs(x) > 5.25, 1, 2) * truth
    each = {
        name: np.resize(getattr(domains, name), (2, *getattr(domains, name).shape[1:]))
        for name in ("directors", "nematic_order")
    }
    domains = domains._replace(of_bead=of_bead, sizes=np.bincount(of_bead)[1:], **each)
    shapes = Shapes.measure(frame.positions, frame.box, domains, LINK)
    assert shapes.is_free.tolist() == [False, is_free]


def test_hermans_factor_is_p2_of_each_phase():
    directions = np.random.default_rng(0).normal(size=(3, 8000))
    directions[:, ::2] = [[0.6], [0], [0.8]]
    frame = chain_frame(walks(80, 100, 20 * np.eye(3)), [20, 20, 20], 100)
    backbone = trace_backbone(*to_device(frame, 1), Strands.from_chains(frame.chains), 1)
    units, phases = directions / np.linalg.norm(directions, axis=0), 1 - np.arange(8000) % 2
    moments = np.asarray(direction_moments(backbone, units, phases), float)
    for phase, block in np.ndindex(2, 16):
        own = np.array_split(units[:, phases == phase], 16, axis=1)[block]
        np.testing.assert_allclose(moments[block, phase], own @ own.T, atol=1e-4)
    domains = find_domains(rods(), 1, LINK, chord=1)
    assert hermans_estimate(moments, parse_axis("Z"), 1, domains).value == pytest.approx(0.46)
    assert hermans_estimate(moments, parse_axis([0, 2, 0]), 1, domains).value == pytest.approx(-0.5)
    melt = hermans_estimate(moments, parse_axis("x"), 0, domains)
    assert abs(melt.value) < 3 * melt.error < 0.04
    with pytest.raises(PolyjaxError, match="axis is"):
        parse_axis([0, 0, 0])


def test_a_crystal_in_a_blend_is_no_layer(shared):
    files = (shared / "generated" / "crystals" / f"blend4.7.{kind}.gz" for kind in ("dump", "data"))
    summary = analyze_crystal(next(files), topology=next(files)).summary
    assert all(
        "cross the box" in summary["left_out"][name] for name in ("long_period", "interphase")
    )
