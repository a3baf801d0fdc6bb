"""Positional order: how well each bead and its surroundings sit on the planes of a lattice.

The chains are thinned to points about one stem spacing apart. A few of those become the centres of
spheres, each sphere is searched for Bragg peaks, and every point takes the mean over the spheres
that hold it. docs/crystal-method.md gives the reasons for each constant.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from polyjax.descriptors import bragg
from polyjax.descriptors.strands import (
    Backbone,
    BondCount,
    Strands,
    bond_vectors,
    chord_vectors,
    unit,
)
from polyjax.device import by_device
from polyjax.neighbors.columns import Columns, places_of, select_beads, sort_into_columns
from polyjax.neighbors.spheres import Spheres, beads_around
from polyjax.neighbors.tiles import Tiles, fold_columns
from polyjax.runtime.tiling import ceil_divide
from polyjax.runtime.xla import fusion_barrier, group_sums, sum_together, take
from polyjax.system.cell import Cell, dot, heights

NARROWEST_BOX = 2.5
"""In stem spacings, across the chains. In a narrower one, a chain's images are its lattice."""

_CENTRES_APART = 2.6  # stem spacings
_CAPACITY = 448  # points in a sphere, which holds 200 to 390 at the density of the crystal
_PARALLEL, _ALIKE = 0.6, 0.8  # cos^2 to a sphere's axis: of its stems, and of those that set it
_LEAST_FILLING = (0.08, 0.3)  # of a sphere: by stems, and by all points
_CHANCE_POWER = (6.0, 10.0)  # a peak's over the mean: what chance often reaches, and hardly ever
_SPHERE_WIDTH = 5.7  # of a square that holds as many stems as a sphere does by its weights
_NOISE, _SIGNIFICANT = 0.3, 0.46  # amplitudes: in a dense nematic, and beyond any fluid
_DOUBT = 0.3  # the support at which a point's own phase counts half
_MOST_ROUNDS, _LEAST_NEARNESS = 3, 0.004
_STEPS = 2**16  # scattered terms are integers, which add up alike in any order

_PerSlot = Float[Array, " slots"]
_Sums = Int[Array, "rows 2 5"]


class Peaks(NamedTuple):
    """The two strongest Bragg peaks around each slot."""

    amplitude: _PerSlot
    """Their mean, from 0 to 1."""
    in_phase: _PerSlot
    """1 if the slot's own stretch of chain lies on their planes, and 0 if anywhere. Where the
    peaks are too weak to have planes, it is the amplitude."""
    filling: _PerSlot
    """The share of the surroundings that aligned chains fill."""


class LatticeOrder(NamedTuple):
    of_stems: Peaks
    """Among aligned, parallel chains alone, so that a small nucleus stands out of its melt."""
    of_all: Peaks
    """Among all beads, whichever way their chains point."""
    spacing: Float[Array, ""]
    """The distance between stems, if they were packed hexagonally at the frame's density."""
    is_box_too_narrow: Bool[Array, ""]
    """Whether most of the aligned chains could not be judged."""


class _Points(NamedTuple):
    """A row per slot, with lengths in stem spacings."""

    positions: Float[Array, "3 rows"]
    """On the axis of the chain; NaN for a slot that is thinned out."""
    directions: Float[Array, "3 rows"]
    aligned: Bool[Array, " rows"]
    ranks: Int[Array, " rows"]
    cell: Cell
    full_weight: Float[Array, ""]
    """Of a sphere that is filled at the frame's density."""
    is_box_too_narrow: Bool[Array, ""]


def lattice_order(
    backbone: Backbone, chord: BondCount, aligned: Bool[Array, " slots"], density: _PerSlot
) -> LatticeOrder:
    """`density` is the number of slots per volume around each, or NaN where it is not packed."""
    points, is_point, stride, spacing = _thinned(backbone, chord, aligned, density)
    sums = _sums_over_spheres(points)
    of_stems, of_all = _order_along_chains(sums, is_point, backbone.strands, stride)
    return LatticeOrder(of_stems, of_all, spacing, points.is_box_too_narrow)


def _thinned(
    backbone: Backbone, chord: BondCount, aligned: Bool[Array, " slots"], density: _PerSlot
) -> tuple[_Points, Bool[Array, " slots"], Int[Array, ""], Float[Array, ""]]:
    """The points, their slots, the bonds from one to the next, and the stem spacing."""
    strands, (on_axis, chords) = backbone.strands, _chain_axes(backbone, chord)
    rises = jnp.sqrt(dot(chords, chords)) / chord
    spacing, rise = _stem_spacing(density, rises, aligned)
    stride = jnp.clip(jnp.ceil(spacing / rise - 0.25), 1, 16).astype(jnp.int32)
    # Counted from the middle of a strand, so that it does not matter which end comes first.
    from_middle = jnp.abs(2 * strands.place - (strands.length - 1))
    is_point = ((from_middle + stride) // 2 % stride == 0) & ~jnp.isnan(density)
    point_density = 2 / math.sqrt(3) * spacing / (rise * stride)
    directions, cell = unit(chords), backbone.cell / spacing
    is_narrow = _narrowness(cell, directions).max(axis=0) > _SPHERE_WIDTH / NARROWEST_BOX

    points = _Points(
        jnp.where(is_point, on_axis / spacing, jnp.nan),
        directions,
        aligned,
        _ranks(backbone.sites / spacing, cell, strands),
        cell,
        point_density * 8 * math.pi / 15 * bragg.RADIUS**3,
        2 * (aligned & is_narrow).sum() > aligned.sum(),
    )
    return points, is_point, stride, spacing


def _chain_axes(
    backbone: Backbone, chord: BondCount
) -> tuple[Float[Array, "3 slots"], Float[Array, "3 slots"]]:
    """Each slot's place on its helix's axis, which is a mean over its chord; and that chord."""
    strands = backbone.strands
    start = strands.keep_within(strands.place - chord // 2, 0, chord)
    slot, (whole, between) = strands.slot_at(start), chord_vectors(backbone.bonds, strands, chord)
    middle, chords = (backbone.sites + between / chord)[:, slot], whole[:, slot]
    on_axis = middle + chords * (strands.place - start - (chord - 1) / 2) / chord
    # A zig-zag is thin, and beads on a lattice must stay where they are.
    return jnp.where(chord <= 2, backbone.sites, on_axis), chords


def _stem_spacing(
    density: _PerSlot, rises: _PerSlot, aligned: Bool[Array, " slots"]
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """And the rise per bond. The denser beads count most, since a surface halves the density."""
    packed = ~jnp.isnan(density)
    density, rises = (jnp.where(packed, each, 0) for each in (density, rises))
    scales = jnp.stack([density.max(), rises.max()]) + 1e-30
    density, rises = density / scales[0], rises / scales[1]
    weights = density**2 * jnp.where(aligned, 1, 1e-3)  # the aligned beads, if there are any
    # The last digit of the spacing chooses the centres, so padding must not change it.
    sums = group_sums(jnp.stack([weights, weights * density, weights * rises]))[:, 0]
    typical, rise = jnp.where(packed.any(), scales * sums[1:] / sums[0], 1)
    return jnp.sqrt(2 / math.sqrt(3) / (typical * rise)), rise


def _ranks(
    positions: Float[Array, "3 slots"], cell: Cell, strands: Strands
) -> Int[Array, " slots"]:
    """As good as random, but taken from the chain's shape, and so not from the beads' numbers."""
    bonds = bond_vectors(positions, cell, strands)
    middle = strands.keep_within(strands.place, 1, 1)
    across = bonds[:, strands.slot_at(middle - 1)] + bonds[:, strands.slot_at(middle)]
    by_shape = (jnp.sqrt(dot(across, across)) * 512 % 1 * 2**8).astype(jnp.int32)
    slot = jnp.arange(len(middle), dtype=jnp.uint32)
    return by_shape << 22 | (slot * jnp.uint32(2654435761) >> 10).astype(jnp.int32)  # for ties


def _sums_over_spheres(points: _Points) -> _Sums:
    """Round after round, while some points are not well inside a sphere of their own kind."""
    n_rows = len(points.ranks)
    columns = sort_into_columns(points.positions, points.cell, bragg.RADIUS)
    batch = by_device(cpu=64, accelerator=2048)

    def uncovered(sums: _Sums) -> Bool[Array, " rows"]:
        nearness = jnp.where(points.aligned, sums[:, 0, 0], sums[:, 1, 0])
        return ~jnp.isnan(points.positions[0]) & (nearness < _LEAST_NEARNESS * _STEPS)

    def add_round(state: tuple[Array, _Sums, Array]) -> tuple[Array, _Sums, Array]:
        eligible = take(state[2], columns.order)
        is_beaten = _beaten(points, select_beads(columns, eligible))
        centres, before = places_of(eligible & ~take(is_beaten, columns.order))
        count = jnp.minimum(before[-1], n_rows // 2)

        def add_batch(number: Int[Array, ""], sums: _Sums) -> _Sums:
            chosen = lax.dynamic_slice_in_dim(centres, number * batch, batch)
            spheres = beads_around(columns, chosen, jnp.float32(bragg.RADIUS), _CAPACITY)
            terms = _judge(spheres, columns.order[chosen], points)
            is_centre = number * batch + jnp.arange(batch) < count
            rows = jnp.where(is_centre[:, None], spheres.rows, n_rows)
            steps = [jnp.round(term * _STEPS).astype(jnp.int32) for term in terms]
            return sums.at[rows].add(fusion_barrier(steps, _by_point), mode="drop")

        sums = lax.fori_loop(0, ceil_divide(count, batch), add_batch, state[1])
        return state[0] + 1, sums, uncovered(sums)

    start = jnp.int32(0), jnp.zeros((n_rows, 2, 5), jnp.int32), ~jnp.isnan(points.positions[0])
    return lax.while_loop(lambda now: (now[0] < _MOST_ROUNDS) & now[2].any(), add_round, start)[1]


def _beaten(points: _Points, rivals: Columns) -> Bool[Array, " rows"]:
    """Aligned points compete only with each other, so that no nucleus goes without a sphere."""

    def visit(defeats: Int[Array, " rows"], tiles: Tiles) -> Int[Array, " rows"]:
        own, other = tiles.own.attributes, tiles.other.attributes
        is_rival = (tiles.distance_squared < reach * reach) & ((own ^ other) >= 0)
        (higher,) = sum_together([(is_rival & (other > own)).astype(jnp.int32)])
        return defeats.at[tiles.rows].add(higher, mode="drop")

    reach = jnp.float32(_CENTRES_APART)
    ranks = points.ranks - points.aligned * 2**30  # the sign tells the kind
    return fold_columns(visit, jnp.zeros_like(ranks), rivals._replace(cutoff=reach), ranks) > 0


def _judge(
    spheres: Spheres, centres: Int[Array, " spheres"], points: _Points
) -> tuple[Float[Array, "2 spheres points"], ...]:
    """What each sphere adds to the sums of its points, among stems and among all."""
    offsets, is_listed = jnp.stack(spheres.offsets), spheres.rows < len(points.aligned)
    rows = jnp.where(is_listed, spheres.rows, 0)
    window = is_listed * jnp.maximum(1 - dot(offsets, offsets) / bragg.RADIUS**2, 0)
    directions = jnp.stack([take(each, rows) for each in points.directions])

    # Along the stems or, where chains wander over a lattice, along one of its rows.
    axes = points.directions[:, centres]
    for _ in range(2):
        cosines = dot(directions, axes[..., None])
        axes = unit((window * (cosines**2 > _ALIKE) * cosines * directions).sum(axis=2))
    among_stems = points.aligned[centres, None]
    reached = jnp.stack(
        [window * among_stems * (dot(directions, axes[..., None]) ** 2 > _PARALLEL), window]
    )
    weights = reached.at[0].multiply(take(points.aligned, rows))
    searched = jnp.where(among_stems, weights[0], weights[1])
    waves, n_stems = bragg.strongest_waves(offsets, searched, axes)

    factors = bragg.phase_factors(waves, offsets)[:, :, None]
    sums = (weights * factors).sum(axis=4, keepdims=True)
    lengths = jnp.sqrt((sums**2).sum(axis=0))
    least = points.full_weight * jnp.array(_LEAST_FILLING)[:, None, None]
    amplitudes = lengths / jnp.maximum(weights.sum(axis=2, keepdims=True), least)
    # Any thin sheet lies on one plane.
    amplitudes *= jnp.clip(2 * bragg.count_planes(waves, offsets, searched) - 4, 0, 1)[
        :, None, :, None
    ]
    amplitude = _beyond_chance(amplitudes.mean(axis=0), n_stems, _narrowness(points.cell, axes))
    shares = sums * amplitudes / (lengths + 1e-9) / (amplitudes.sum(axis=0) + 1e-9)
    in_phase = sum(factors[part, wave] * shares[part, wave] for part, wave in np.ndindex(2, 2))

    # A sphere that looks along no row of the lattice is blind, and must not outvote the others.
    nearness = (reached * (amplitude + 0.05)) ** 2
    support = reached * jnp.clip((amplitude - _SIGNIFICANT) / 0.1, 0, 1)
    aligned = jnp.stack([weights[0], window * take(points.aligned, rows)]).sum(
        axis=2, keepdims=True
    )
    filling = jnp.minimum(aligned / points.full_weight, 1)
    return nearness, nearness * amplitude, nearness * filling, support, support * in_phase


def _by_point(terms: list[Int[Array, "2 spheres points"]]) -> Int[Array, "spheres points 2 5"]:
    return jnp.moveaxis(jnp.stack(terms, axis=-1), 0, 2)


def _narrowness(cell: Cell, axes: Float[Array, "3 n"]) -> Float[Array, "3 n"]:
    """How many copies of the box a sphere spans across each axis, for each cell vector."""
    sines = jnp.sqrt(jnp.maximum(1 - dot(unit(cell.T)[..., None], axes[:, None]) ** 2, 0))
    return jnp.maximum(_SPHERE_WIDTH * sines / heights(cell)[:, None], 1)


def _beyond_chance(
    amplitude: Float[Array, "2 spheres 1"],
    n_stems: Float[Array, " spheres"],
    narrowness: Float[Array, "3 spheres"],
) -> Float[Array, "2 spheres 1"]:
    """Any few chains lie on some lattice, and so do the periodic images of any chains."""
    copies = narrowness.prod(axis=0)
    strongest = amplitude.max(axis=0)[:, 0]
    trust = jnp.interp(strongest**2 * n_stems / copies, jnp.array(_CHANCE_POWER), jnp.arange(2.0))
    ceiling = (_NOISE + (1 - _NOISE) * trust**2) * (
        narrowness.max(axis=0) <= _SPHERE_WIDTH / NARROWEST_BOX
    )
    excess = jnp.minimum(_NOISE * (jnp.sqrt(copies) - 1), 0.9)[:, None]
    return jnp.clip((amplitude - excess) / (1 - excess), 0, ceiling[:, None])


def _order_along_chains(
    sums: _Sums, is_point: Bool[Array, " slots"], strands: Strands, stride: Int[Array, ""]
) -> tuple[Peaks, Peaks]:
    """From the points to all slots. One point may be in phase by chance; three in a row are not."""
    slot = jnp.arange(len(is_point))
    before = lax.cummax(jnp.where(is_point, slot, -1))
    after = lax.cummin(jnp.where(is_point, slot, len(slot)), reverse=True)

    def sums_at(near: Int[Array, " slots"]) -> Float[Array, "5 2 slots"]:
        place = strands.place + near - slot
        counts = (place >= 0) & (place < strands.length) & (jnp.abs(near - slot) <= stride)
        return counts * sums[near].T / _STEPS

    nearness, amplitude, filling, *own = sums_at(before) + sums_at(after)
    reach = jnp.minimum(stride, strands.length)
    beside = [
        strands.slot_at(strands.keep_within(strands.place + side, 0, 0)) for side in (-reach, reach)
    ]
    support, in_phase = (each + (each[:, beside[0]] + each[:, beside[1]]) / 2 for each in own)
    nearness += 16 / _STEPS  # at a sphere's very edge, the sums are only rounding
    amplitude = amplitude / nearness
    in_phase = (in_phase + _DOUBT * amplitude) / (support + _DOUBT)
    of_stems, of_all = map(Peaks, amplitude, in_phase, filling / nearness)
    return of_stems, of_all
