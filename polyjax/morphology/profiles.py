"""The density of each type across a brush or a layer, or about round aggregates."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from polyjax.morphology.aggregates import Aggregates
from polyjax.system import profiles
from polyjax.system.frame import Frame

_MOST_BINS, _MOST_BEADS = 400, 2**17
_BEHIND = 0.05  # of the box, which a brush's profile shows behind its plane
_ROUND = "micelle", "drop", "vesicle"


class DensityProfile(NamedTuple):
    geometry: str
    """`brush`, `layer` or `radial`; empty if the frame has no profile."""
    places: Float[np.ndarray, " bins"]
    types: list[str]
    densities: Float[np.ndarray, "types bins"]
    measures: dict[str, float]

    def record(self) -> list[Any]:
        """For the journal, with the digits that count."""
        rounded = np.vectorize(lambda value: float(f"{value:.5g}"), otypes=[float])
        return [
            self.geometry,
            rounded(self.places).tolist(),
            self.types,
            rounded(self.densities).tolist(),
        ]

    @classmethod
    def from_record(cls, record: list[Any]) -> "DensityProfile":
        geometry, places, types, densities = record
        return cls(
            geometry, np.array(places), types, np.reshape(densities, (len(types), len(places))), {}
        )

    def table(self) -> dict[str, Any]:
        return {
            "position": np.tile(self.places, len(self.types)),
            "type": np.repeat(self.types, len(self.places)),
            "density": self.densities.ravel(),
            "geometry": [self.geometry] * self.densities.size,
        }


def density_profile(frame: Frame, found: Aggregates, dominant: str, width: float) -> DensityProfile:
    """Of all beads, the solvent too, in bins about so wide. `dominant` is a kind."""
    box, molecules, domains = frame.box, found.molecules, found.domains
    chosen = np.flatnonzero([each.kind == dominant for each in found.shapes])
    layers = chosen[np.linalg.matrix_rank(domains.windings[chosen]) == 2] if len(chosen) else chosen
    rows, measures = np.arange(len(frame)), dict[str, float]()

    def across(orders: Int[np.ndarray, "3"], zero: float, before: float) -> profiles.Bins:
        wide = max(width, profiles.period_of(box, orders) / _MOST_BINS)
        return profiles.slices(frame.positions, box, orders, wide, zero, before)

    if (brush := found.grafting) is not None:
        orders = brush.sense * np.eye(3, dtype=int)[brush.axis]
        zero = brush.sense * brush.level - float(box.fractional(box.origin[None])[0] @ orders)
        geometry, bins = "brush", across(orders, zero, _BEHIND)
    elif dominant == "sheet" and len(layers):
        orders = _normal_of(domains.windings[layers[0]])
        own = frame.positions[(found.of_bead == layers[0]) & found.sticky]
        middle = np.exp(2j * np.pi * box.fractional(own - box.origin) @ orders).sum()
        geometry, bins = "layer", across(orders, float(np.angle(middle) / (2 * np.pi)), 0.5)
        if len(layers) == 1 and not found.phase:
            polymer = bins.sums(molecules.of_bead >= 0) / bins.volumes
            measures = _coexisting(bins.places, polymer, found.shapes[layers[0]].thickness)
    elif dominant in _ROUND and domains.shapes is not None:
        centres = domains.shapes.centres
        if len(frame) > _MOST_BEADS:
            rows = np.random.default_rng(0).choice(len(frame), _MOST_BEADS, replace=False)
        members = rows[np.isin(found.of_bead[rows], chosen)]
        apart = found.whole[members] - centres[found.of_bead[members]]
        reach = float(np.linalg.norm(apart, axis=1).max(initial=0)) + 2 * width
        wide = max(width, reach / _MOST_BINS)
        bins = profiles.shells(frame.positions[rows], box, centres[chosen], wide, reach)
        geometry, bins = "radial", bins._replace(volumes=bins.volumes * len(rows) / len(frame))
    else:
        return DensityProfile("", np.empty(0), [], np.empty((0, 0)), {})
    densities = bins.densities(molecules.type_of[rows], len(molecules.type_names))
    return DensityProfile(geometry, bins.places, molecules.type_names, densities, measures)


def _normal_of(windings: Float[np.ndarray, "3 3"]) -> Int[np.ndarray, "3"]:
    """The Miller indices of the plane in which these ways round the box lie."""
    normals = np.rint(np.cross(windings, np.roll(windings, 1, axis=0))).astype(int)
    normal = normals[np.abs(normals).sum(axis=1).argmax()]
    return normal // np.gcd.reduce(normal) * np.sign(normal[np.abs(normal).argmax()])


def _coexisting(
    places: Float[np.ndarray, " bins"], density: Float[np.ndarray, " bins"], thickness: float
) -> dict[str, float]:
    """In the middle half of a slab, and in the middle two thirds of the space beside it."""
    depth = np.abs(places)
    parts = {
        "dense_density": depth < thickness / 4,
        "dilute_density": depth > thickness / 2 + (depth.max() - thickness / 2) / 3,
    }
    return {name: float(density[part].mean()) for name, part in parts.items() if part.any()}
