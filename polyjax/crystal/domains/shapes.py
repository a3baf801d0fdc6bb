"""The shape of each domain: how far it extends, and how its chains tilt against its faces."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.ndimage import minimum_filter

from polyjax.crystal.domains.properties import Domains
from polyjax.crystal.domains.stems import Stems
from polyjax.crystal.kinetics.runs import MOST_KEPT
from polyjax.descriptors.correlation import pairs_on_host
from polyjax.system.box import Box
from polyjax.system.grid import Grid

FEWEST_STEMS = 12
"""Of a domain whose faces can be told."""
PARALLEL = 0.5
"""The least nematic order of a domain whose chains run side by side."""
NOTABLE_NEIGHBOR = 0.1
"""Of a domain's beads; a smaller one does not hinder its growth."""

_PerDomain = Float[np.ndarray, " domains"]
_PROBED_STEMS, _PROBED_LINKS = 64, 4  # the faces are followed around so many stems, so far
_CONTACT = 0.7  # of the link distance: about that between two stems
_MOST_NEAR = 20_000  # beads; where there are more, a sample of them shows the contacts
_MOSTLY, _OUT_OF_REGISTER = 0.7, 0.22
_ENDLESS = 0.9  # of the box along the director: such stems meet their own images


class Shapes(NamedTuple):
    """NaN marks what a domain does not have, such as the radius of one that spans the box."""

    radius: _PerDomain
    """Across the director."""
    height: _PerDomain
    """From end to end along the director."""
    is_free: Bool[np.ndarray, " domains"]
    """Whether it touches neither its own image nor another domain."""
    normals: Float[np.ndarray, "domains 3"]
    thickness: _PerDomain
    """Along the normal."""
    thickness_error: _PerDomain
    tilt: _PerDomain
    """Of the director against the normal, in degrees."""
    tilt_error: _PerDomain

    @classmethod
    def measure(
        cls,
        positions: Float[np.ndarray, "rows 3"],
        box: Box,
        domains: Domains,
        link_distance: float,
    ) -> "Shapes":
        rows, stems = np.flatnonzero(domains.of_bead), domains.stems
        group, count = domains.of_bead[rows] - 1, len(domains.sizes)
        whole, gaps = made_whole(positions[rows], group, count, box, link_distance)
        sizes = np.bincount(group, minlength=count)
        centres = np.column_stack([np.bincount(group, x, count) / sizes for x in whole.T])
        offsets = whole - centres[group]
        along = np.einsum("ij,ij->i", offsets, domains.directors[group]) ** 2
        across = np.maximum(np.einsum("ij,ij->i", offsets, offsets) - along, 0)
        spans = (gaps < link_distance).any(axis=1)
        radius, half = (
            np.where(spans, np.nan, _extent(squares, group, sizes, dimensions))
            for squares, dimensions in ((across, 2), (along, 1))
        )
        is_free = ~spans & ~_touch(positions[rows], group, sizes, box, link_distance)
        faces = np.full((count, 7), np.nan)
        for domain in range(min(count, MOST_KEPT)):
            own = stems.domains == domain + 1
            if own.sum() >= FEWEST_STEMS and domains.nematic_order[domain] > PARALLEL:
                faces[domain] = _faces(stems, own, domains.directors[domain], box, link_distance)
        return cls(radius, 2 * half, is_free, faces[:, :3], *faces[:, 3:].T)

    def table(self) -> dict[str, np.ndarray]:
        """Columns for domains.csv."""
        names = "radius", "height", "thickness", "thickness_error", "tilt", "tilt_error"
        return {name: getattr(self, name) for name in names}


def made_whole(
    positions: Float[np.ndarray, "beads 3"],
    group: Int[np.ndarray, " beads"],
    count: int,
    box: Box,
    link_distance: float,
) -> tuple[Float[np.ndarray, "beads 3"], Float[np.ndarray, "groups 3"]]:
    """Each group cut out of the box at its widest gap along each cell vector; and those gaps."""
    fractions, gaps = box.fractional(positions - box.origin), np.full((count, 3), np.inf)
    for axis in np.flatnonzero(box.periodic):
        bins = int(np.clip(6 * box.heights[axis] / link_distance, 16, 1024))
        is_filled, places = np.zeros((count, bins), bool), np.arange(2 * bins)
        is_filled[group, np.floor(fractions[:, axis] * bins).astype(int) % bins] = True
        latest = np.maximum.accumulate(np.where(np.tile(is_filled, 2), places, 0), axis=1)
        empty = (places - latest)[:, bins:]
        gaps[:, axis] = empty.max(axis=1) / bins * box.heights[axis]
        cut = (empty.argmax(axis=1) + 0.5)[group] / bins
        fractions[:, axis] = (fractions[:, axis] - cut) % 1 + cut
    return fractions @ box.matrix + box.origin, gaps


def _extent(
    squares: np.ndarray, group: np.ndarray, sizes: np.ndarray, dimensions: int
) -> _PerDomain:
    """The outer radius of squared distances in one or two dimensions, from two of their moments.

    This is exact for a ball, an ellipsoid and a cylinder alike, and stray beads hardly move it.
    """
    first, second = (np.bincount(group, squares**n, len(sizes)) / sizes for n in (1, 2))
    farthest = np.zeros(len(sizes))
    np.maximum.at(farthest, group, squares)
    room = np.maximum((dimensions + 2) * first**2 - dimensions * second, 1e-30)
    return np.sqrt(np.minimum(2 * first * second / room, farthest))


def _touch(
    positions: Float[np.ndarray, "beads 3"],
    group: Int[np.ndarray, " beads"],
    sizes: Int[np.ndarray, " domains"],
    box: Box,
    link_distance: float,
) -> Bool[np.ndarray, " domains"]:
    """Whether each domain has beads within the link distance of a notable other's."""
    touches = np.zeros(len(sizes), bool)
    if len(sizes) < 2:
        return touches
    # Only beads in cells beside another domain's need their distances.
    grid = Grid.around(positions, box, _CONTACT * link_distance, margin=1)
    is_near = np.zeros(len(group), bool)
    for keys in (group.astype(np.int32), -group.astype(np.int32)):
        lowest = np.full(np.prod(grid.shape), len(sizes), np.int32)
        np.minimum.at(lowest, grid.of_beads, keys)
        lowest = minimum_filter(lowest.reshape(grid.shape), 3, mode="wrap").ravel()
        is_near |= lowest[grid.of_beads] < keys
    if len(near := np.random.default_rng(0).permutation(np.flatnonzero(is_near))[:_MOST_NEAR]):
        own, other = (
            group[near[each]] for each in pairs_on_host(positions[near], box, link_distance)[:2]
        )
        touches[own[(own != other) & (sizes[other] > NOTABLE_NEIGHBOR * sizes[own])]] = True
    return touches


def _faces(
    stems: Stems, own: np.ndarray, director: np.ndarray, box: Box, link_distance: float
) -> np.ndarray:
    """The normal, the thickness and the tilt of one domain, with the errors of the latter two.

    Stems that lie side by side are shifted along the director by tan(tilt) times their distance.
    That holds locally, so the lamella may be bent by a little, or span the box in any direction.
    """
    centres, beads = stems.centres[own], stems.beads[own]
    lengths = np.abs(stems.vectors[own] @ director)
    typical = np.average(lengths, weights=beads)
    if typical * np.abs(box.fractional(director[None]) * box.periodic).max() > _ENDLESS:
        return np.full(7, np.nan)
    # The centres of fragments say nothing of the faces.
    is_whole = lengths > 0.6 * typical
    centres = centres[is_whole]
    plane = np.linalg.svd(director[None]).Vh[1:]
    probes = centres[:: len(centres) // _PROBED_STEMS + 1]
    apart = box.minimum_image((centres - probes[:, None]).reshape(-1, 3))
    aside, shift = apart @ plane.T, apart @ director
    distance = np.linalg.norm(aside, axis=1)
    is_beyond = np.abs(np.abs(shift) - 0.75 * typical) < np.tile(lengths[is_whole], len(probes)) / 2
    goes_on = [
        (is_beyond & (distance < link_distance) & side).reshape(len(probes), -1).any(axis=1)
        for side in (shift < 0, shift > 0)
    ]
    # Further out, which image is the nearest would depend on the shift.
    narrowest = np.where(box.periodic, box.heights, np.inf).min()
    is_near = distance < np.clip(0.38 * narrowest, link_distance, _PROBED_LINKS * link_distance)
    probe = np.flatnonzero(is_near) // len(centres)
    aside, shift, slope = aside[is_near], shift[is_near], np.zeros(2)
    for _ in range(4):  # the next lamella of a stack lies a stem or more along the director
        is_level = np.abs(shift - aside @ slope) < 0.6 * typical
        slope = np.linalg.lstsq(aside[is_level], shift[is_level])[0]
    normal = (director - slope @ plane) / np.sqrt(1 + slope @ slope)
    cosine = normal @ director
    lever = np.sqrt(np.mean(aside[is_level] ** 2) * min(len(probes), len(centres))) + 1e-30
    roughness = np.std((shift - aside @ slope)[is_level])
    if np.mean(goes_on) > _MOSTLY and roughness > _OUT_OF_REGISTER * typical:
        return np.full(7, np.nan)  # the chains end anywhere within the crystal, and at no face
    slope_error = max(roughness / lever, _scatter_of_patches(aside, shift, probe, is_level))
    mean = lengths.mean()
    spread = lengths.std() / np.sqrt(len(lengths))
    thickness_error = np.hypot(spread, mean * cosine**2 * np.hypot(*slope) * slope_error)
    # Noise in the other direction only ever adds to the size of a slope.
    steepness = np.sqrt(np.maximum(slope @ slope - slope_error**2, 0))
    tilt, tilt_error = np.degrees([np.arctan(steepness), slope_error * cosine**2])
    return np.array([*normal, mean * cosine, thickness_error * cosine, tilt, tilt_error])


def _scatter_of_patches(
    aside: Float[np.ndarray, "pairs 2"],
    shift: Float[np.ndarray, " pairs"],
    probe: Int[np.ndarray, " pairs"],
    is_level: Bool[np.ndarray, " pairs"],
) -> float:
    """The error of a slope that differs from place to place, as on a wavy face."""
    aside, shift, probe = aside[is_level], shift[is_level], probe[is_level]
    residuals = shift - aside @ np.linalg.lstsq(aside, shift)[0]
    pulls = np.array([np.bincount(probe, each * residuals) for each in aside.T])
    return float(np.sqrt(2 * (pulls**2).sum()) / ((aside**2).sum() + 1e-30))
