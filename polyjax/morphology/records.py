"""The records of all frames, joined into the map and the tables that they make."""

import base64
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from polyjax.io import Trajectory
from polyjax.io.annotated import Record
from polyjax.morphology.frames import FrameKey, find_trajectories
from polyjax.morphology.maps import ARCHETYPES, POOR_DISPARITY, Periphery, periphery, procrustes
from polyjax.morphology.measures import RADII, TITLES
from polyjax.morphology.model import NOVELTY_LIMIT, MorphologyModel
from polyjax.morphology.profiles import DensityProfile
from polyjax.morphology.sizes import SizeDistribution

_OF_THE_CHAINS = (
    *("fusions", "fissions", "exchanged", "free_concentration"),
    *("bridge_fraction", "loop_fraction", "dangling_fraction", "dense_density", "dilute_density"),
)

_PerFrame = Float[np.ndarray, " frames"]


@dataclass(frozen=True, eq=False)
class GlobalMap:
    """A set of frames on the map, and what can be said of them together."""

    fitted: MorphologyModel | None
    """None if the frames were only named."""
    entries: list[FrameKey]
    coordinates: Float[np.ndarray, "frames 2"]
    novelty: _PerFrame
    measures: dict[str, _PerFrame]
    trajectories: list[range]
    alpha: float | None = None
    disparity: float | None = None
    correlations: Float[np.ndarray, "_ 2 _"] = field(default_factory=lambda: np.empty((0, 2, 0)))
    """r and g(r) of each frame, if they were measured."""
    distributions: list[SizeDistribution] = field(default_factory=list)
    profiles: list[DensityProfile] = field(default_factory=list)
    bridges_span: list[str] = field(default_factory=list)

    @property
    def model(self) -> MorphologyModel:
        assert self.fitted is not None
        return self.fitted

    @property
    def has_map(self) -> bool:
        return self.fitted is not None and self.fitted.global_map is not None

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
        return [
            None if outside or not self.fitted else self.model.name_at(point)
            for point, outside in pairs
        ]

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
        return replace(self, fitted=model, coordinates=move(self.coordinates), disparity=disparity)

    def named(self, names: dict[int, str]) -> "GlobalMap":
        """With these frames as its landmarks."""
        landmarks = [_landmark(name, self.coordinates[frame]) for frame, name in names.items()]
        return replace(self, fitted=replace(self.model, landmarks=landmarks))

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
        columns |= {"archetype": self.names} if self.fitted and self.fitted.landmarks else {}
        columns |= self.measures | {"bridges_span": self.bridges_span}
        rows = [each.row() for each in self.distributions]
        return columns | {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}

    @property
    def last_frames(self) -> list[int]:
        """The end of each trajectory, and every frame that is in none."""
        passed = {index for run in self.trajectories for index in run[:-1]}
        return [index for index in range(len(self.entries)) if index not in passed]


def _landmark(name: str, place: Float[np.ndarray, "2"]) -> tuple[str, float, float]:
    return name, float(place[0]), float(place[1])


def histograms_in(records: list[Record]) -> Float[np.ndarray, "frames size"]:
    return np.stack([np.frombuffer(base64.b64decode(each["histogram"]), "<f4") for each in records])


def join_records(
    records: list[Record],
    trajectory: Trajectory,
    model: MorphologyModel | None,
    are_trajectories: bool | None,
    alpha: float | None,
) -> GlobalMap:
    def place_of(record: Record) -> tuple[Any, float]:
        if model is None:
            return [np.nan] * 2, np.nan
        if "histogram" not in record:
            return record["coordinates"], record["novelty"]
        return model.place_histogram(histograms_in([record])[0], record["novelty"])

    entries = [
        FrameKey(str(file), *each["entry"])
        for file, each in zip(trajectory.files, records, strict=True)
    ]
    coordinates, novelty = map(np.array, zip(*map(place_of, records), strict=True))
    measures = {
        name: np.array([record["measures"].get(name, np.nan) for record in records], float)
        for name in ("sites", "neighbors", "r_cut", *TITLES, *_OF_THE_CHAINS)
    }
    correlations = np.array(
        [each["correlation"] for each in records if "correlation" in each]
    ).reshape(-1, 2, len(RADII))
    return GlobalMap(
        model,
        entries,
        coordinates,
        novelty,
        measures,
        find_trajectories(entries, are_trajectories),
        alpha,
        None,
        correlations,
        [SizeDistribution(*each["sizes"]) for each in records],
        [DensityProfile.from_record(each["profile"]) for each in records],
        [each["bridges_span"] for each in records],
    )


def correlation_table(placed: GlobalMap) -> dict[str, Any]:
    rows = [entry for entry in placed.entries for _ in RADII]
    radii, values = placed.correlations.swapaxes(0, 1).reshape(2, -1)
    return {
        "file": [each.file for each in rows],
        "step": [each.step for each in rows],
        "r": radii,
        "g": values,
    }
