"""A set of frames on the map, and what can be said of them together."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from polyjax.morphology.alignment import ARCHETYPES, POOR_DISPARITY, procrustes
from polyjax.morphology.census import Census
from polyjax.morphology.frames import Entry
from polyjax.morphology.model import NOVELTY_LIMIT, MorphologyModel
from polyjax.morphology.periphery import Periphery, periphery

_PerFrame = Float[np.ndarray, " frames"]


@dataclass(frozen=True, eq=False)
class GlobalMap:
    model: MorphologyModel
    entries: list[Entry]
    coordinates: Float[np.ndarray, "frames 2"]
    novelty: _PerFrame
    measures: dict[str, _PerFrame]
    trajectories: list[range]
    alpha: float | None = None
    disparity: float | None = None
    correlations: Float[np.ndarray, "_ 2 _"] = field(default_factory=lambda: np.empty((0, 2, 0)))
    """r and g(r) of each frame, if they were measured."""
    censuses: list[Census] = field(default_factory=list)

    @property
    def has_map(self) -> bool:
        return self.model.global_map is not None

    @property
    def outside(self) -> Bool[np.ndarray, " frames"]:
        return self.novelty > NOVELTY_LIMIT

    @cached_property
    def periphery(self) -> Periphery | None:
        return periphery(self.coordinates, self.alpha) if self.has_map else None

    @cached_property
    def names(self) -> list[str | None]:
        """By the nearest landmark. A frame outside what the map has seen gets none."""
        pairs = zip(self.coordinates, self.outside, strict=True)
        return [None if outside else self.model.name_at(point) for point, outside in pairs]

    def aligned(self, targets: dict[int, tuple[float, float]], is_published: bool) -> "GlobalMap":
        """Moved onto another map, given that map's coordinates for some of the frames."""
        move, disparity = procrustes(
            self.coordinates[list(targets)], np.array(list(targets.values()))
        )
        landmarks = [
            _landmark(name, move(np.array([place]))[0]) for name, *place in self.model.landmarks
        ]
        if is_published and disparity <= POOR_DISPARITY:
            landmarks = list(ARCHETYPES)
        model = replace(self.model, alignment=self.model.alignment.then(move), landmarks=landmarks)
        return replace(self, model=model, coordinates=move(self.coordinates), disparity=disparity)

    def named(self, names: dict[int, str]) -> "GlobalMap":
        """With these frames as its landmarks."""
        landmarks = [_landmark(name, self.coordinates[frame]) for frame, name in names.items()]
        return replace(self, model=replace(self.model, landmarks=landmarks))

    def table(self) -> dict[str, Any]:
        """The columns of morphology.csv."""
        columns: dict[str, Any] = {
            "file": [entry.file for entry in self.entries],
            "step": [entry.step for entry in self.entries],
            "Z0": self.coordinates[:, 0],
            "Z1": self.coordinates[:, 1],
            "novelty": self.novelty,
            "outside": self.outside.astype(int),
            "periphery": [None] * len(self.entries)
            if self.periphery is None
            else self.periphery.on_it.astype(int),
            "sequence": [entry.sequence for entry in self.entries],
        }
        columns |= ({"archetype": self.names} if self.model.landmarks else {}) | self.measures
        rows = [each.row() for each in self.censuses]
        return columns | {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}

    @property
    def last_frames(self) -> list[int]:
        """The end of each trajectory, and every frame that is in none."""
        passed = {index for run in self.trajectories for index in run[:-1]}
        return [index for index in range(len(self.entries)) if index not in passed]


def _landmark(name: str, place: Float[np.ndarray, "2"]) -> tuple[str, float, float]:
    return name, float(place[0]), float(place[1])
