"""What is written and remembered of each placed frame, and the map that those records make."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from polyjax.io import Trajectory
from polyjax.io.annotated import AnnotatedFrame, Record
from polyjax.io.text import located
from polyjax.morphology.aggregates import Aggregates, find_aggregates
from polyjax.morphology.census import Census
from polyjax.morphology.contacts import Contacts
from polyjax.morphology.frames import Entry, find_trajectories, sequence_of
from polyjax.morphology.global_map import GlobalMap
from polyjax.morphology.measures import RADII, TITLES, classical_measures
from polyjax.morphology.model import MorphologyModel, Placement
from polyjax.morphology.palette import Palette
from polyjax.morphology.sites import chains_if_any
from polyjax.system.frame import Frame
from polyjax.system.tracking import Event

FRAME_TABLES = "aggregates.csv", "aggregate_events.csv"

_EVENTS = {"merger": "fusion", "split": "fission"}
_SITE_REACH = 1.25  # of r_cut, which the paper chose as about the size of a chain


class PlacedFrame(NamedTuple):
    """One frame's results, on the host."""

    frame: Frame
    placement: Placement
    aggregates: Aggregates
    annotated: AnnotatedFrame


@dataclass(frozen=True, eq=False)
class MorphologyAnalysis:
    """The steps of each frame, as `analysis.loop.Analysis` describes them."""

    trajectory: Trajectory
    model: MorphologyModel
    sticky_types: list[str]
    with_measures: bool
    are_trajectories: bool | None

    def read(self, indices: Sequence[int]) -> Iterator[tuple[int, Frame]]:
        return zip(indices, self.trajectory[list(indices)], strict=True)

    def on_device(self, item: tuple[int, Frame]) -> Placement:
        with located(self.trajectory.entries[item[0]].source.path):
            return self.model.place(item[1])

    def groups(self, placed: PlacedFrame) -> Int[np.ndarray, " chains"]:
        return _tracked(placed.aggregates)

    def annotate(
        self, index: int, placed: PlacedFrame, names: list[int], events: list[Event]
    ) -> AnnotatedFrame:
        each, aggregates = placed.annotated, placed.aggregates
        kinds = [_EVENTS.get(event.kind, event.kind) for event in events]
        each.record["measures"] |= {f"{kind}s": kinds.count(kind) for kind in _EVENTS.values()}
        free = len(aggregates.chains) - len(names)
        tables: tuple[dict[str, Any], ...] = (
            aggregates.table() | {"aggregate": np.pad(np.array(names, int), (0, free))},
            {"kind": kinds}
            | {
                name: [event[column] for event in events]
                for column, name in enumerate(("aggregate", "other", "chains"), 1)
            },
        )
        where = {"file": str(self.trajectory.entries[index].source.path), "step": each.frame.step}
        return each._replace(
            tables={
                name: {key: [value] * len(rows["kind"]) for key, value in where.items()} | rows
                for name, rows in zip(FRAME_TABLES, tables, strict=True)
            }
        )

    def aggregates(self, contacts: Contacts) -> Aggregates:
        is_known = set(self.sticky_types) & set(contacts.types)
        reach = _SITE_REACH * self.model.lens.cutoff_for(contacts.frame)
        return find_aggregates(contacts, self.sticky_types if is_known else None, reach)

    def continues(self, index: int, placed: PlacedFrame, before: Record) -> bool:
        """Steps that rise by 1 are taken for an index into unrelated snapshots, unless declared."""
        record, entries = placed.annotated.record, self.trajectory.entries
        (step, *system), (earlier, *other) = record["entry"], before["entry"]
        is_later = step > earlier + (self.are_trajectories is None)
        is_alike = system == other and record["chains"] == before["chains"]
        is_same_run = entries[index].run == entries[index - 1].run
        return is_same_run and is_alike and is_later and self.are_trajectories is not False

    def on_host(self, item: tuple[int, Frame], placed: Placement) -> PlacedFrame:
        (index, frame), model = item, self.model
        with located(self.trajectory.entries[index].source.path):
            aggregates = self.aggregates(contacts := Contacts(frame))
        view = placed.view
        measures = {"sites": len(view.sites), "neighbors": view.mean_neighbors, "r_cut": view.r_cut}
        record = {
            "entry": [frame.step, len(frame), sequence_of(frame, chains_if_any(frame))],
            "coordinates": placed.coordinates.tolist(),
            "novelty": placed.novelty,
            "measures": measures,
            "chains": len(aggregates.of_chain),
            "census": aggregates.sizes_by_kind(),
            "is_bare": contacts.bonds is None,
        }
        if model.global_map is None:  # that map is fitted to these, once all frames have passed
            record["histogram"] = base64.b64encode(
                placed.histogram.astype("<f4").tobytes()
            ).decode()
        if self.with_measures:
            classical, correlation, scale = classical_measures(
                contacts, view.r_cut, self.sticky_types
            )
            record |= {
                "measures": measures | classical,
                "correlation": [(scale * RADII).tolist(), correlation.tolist()],
            }
        colors = self._palette(placed.local).T.round(3)
        columns = {
            **{f"local{axis}": values for axis, values in enumerate(placed.local.T)},
            "novelty": placed.site_novelty,
            **dict(zip(("Color.R", "Color.G", "Color.B"), colors, strict=True)),
        }
        annotated = AnnotatedFrame(view.sites, columns, record, source=frame)
        return PlacedFrame(frame, placed, aggregates, annotated)

    @cached_property
    def _palette(self) -> Palette:
        return Palette.of(self.model.local_map)


def _tracked(aggregates: Aggregates) -> Int[np.ndarray, " chains"]:
    """Each chain's aggregate from 1, or 0 if it is free."""
    return np.where(aggregates.of_chain < len(aggregates.shapes), aggregates.of_chain + 1, 0)


def histograms_in(records: list[Record]) -> Float[np.ndarray, "frames size"]:
    return np.stack([np.frombuffer(base64.b64decode(each["histogram"]), "<f4") for each in records])


def join_records(
    records: list[Record],
    trajectory: Trajectory,
    model: MorphologyModel,
    are_trajectories: bool | None,
    alpha: float | None,
) -> GlobalMap:
    def place_of(record: Record) -> tuple[Any, float]:
        if "histogram" not in record:
            return record["coordinates"], record["novelty"]
        return model.place_histogram(histograms_in([record])[0], record["novelty"])

    entries = [
        Entry(str(file), *each["entry"])
        for file, each in zip(trajectory.files, records, strict=True)
    ]
    coordinates, novelty = map(np.array, zip(*map(place_of, records), strict=True))
    measures = {
        name: np.array([record["measures"].get(name, np.nan) for record in records], float)
        for name in ("sites", "neighbors", "r_cut", *TITLES, "fusions", "fissions")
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
        [Census(each["census"], each["is_bare"]) for each in records],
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
