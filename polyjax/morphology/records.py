"""What is written and remembered of each placed frame, and the map that those records make."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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
from polyjax.morphology.model import MorphologyModel
from polyjax.morphology.palette import Palette
from polyjax.morphology.sites import chains_if_any
from polyjax.morphology.snapshots import Snapshot, Snapshots
from polyjax.runtime.parallel import on_devices
from polyjax.system.frame import Frame
from polyjax.system.tracking import Tracker

FRAME_TABLES = "aggregates.csv", "aggregate_events.csv"

_EVENTS = {"merger": "fusion", "split": "fission"}
_SITE_REACH = 1.25  # of r_cut, which the paper chose as about the size of a chain


@dataclass(frozen=True, eq=False)
class Placer:
    """All that is computed for each frame."""

    trajectory: Trajectory
    model: MorphologyModel
    sticky_types: list[str]
    with_measures: bool
    are_trajectories: bool | None
    snapshots: Snapshots

    def annotate(self, indices: range, before: Record | None) -> Iterator[AnnotatedFrame]:
        """Place these frames, and follow their aggregates from the frame before them."""
        files, runs, tracker = self.trajectory.files, self.trajectory.runs, Tracker()
        if before is not None and indices:
            previous = self.aggregates(Contacts(self.trajectory[indices.start - 1]))
            tracker = Tracker(np.array([0, *before["names"]])[_tracked(previous)], before["named"])
        frames = on_devices(self._place, zip(indices, self.trajectory[list(indices)], strict=True))
        for index, (each, aggregates) in zip(indices, frames, strict=True):
            record = each.record
            if (
                before is None
                or runs[index] != runs[index - 1]
                or not self._follows(record, before)
            ):
                tracker = Tracker()
            names, events = tracker.follow(_tracked(aggregates))
            kinds = [_EVENTS.get(event.kind, event.kind) for event in events]
            record |= {"names": names, "named": tracker.named}
            record["measures"] |= {f"{kind}s": kinds.count(kind) for kind in _EVENTS.values()}
            tables: tuple[dict[str, Any], ...] = (
                aggregates.table()
                | {
                    "aggregate": np.pad(
                        np.array(names, int), (0, len(aggregates.chains) - len(names))
                    )
                },
                {"kind": kinds}
                | {
                    name: [event[column] for event in events]
                    for column, name in enumerate(("aggregate", "other", "chains"), 1)
                },
            )
            where = {"file": str(files[index]), "step": each.frame.step}
            yield each._replace(
                tables={
                    name: {key: [value] * len(rows["kind"]) for key, value in where.items()} | rows
                    for name, rows in zip(FRAME_TABLES, tables, strict=True)
                }
            )
            before = record

    def aggregates(self, contacts: Contacts) -> Aggregates:
        is_known = set(self.sticky_types) & set(contacts.types)
        reach = _SITE_REACH * self.model.lens.cutoff_for(contacts.frame)
        return find_aggregates(contacts, self.sticky_types if is_known else None, reach)

    def snapshot(self, index: int) -> Snapshot:
        frame = self.trajectory[index]
        return Snapshot.take(
            frame, self.model.place(frame), self.model, self.aggregates(Contacts(frame))
        )

    def _follows(self, record: Record, before: Record) -> bool:
        """Steps that rise by 1 are taken for an index into unrelated snapshots, unless declared."""
        (step, *system), (earlier, *other) = record["entry"], before["entry"]
        is_later = step > earlier + (self.are_trajectories is None)
        is_alike = system == other and record["chains"] == before["chains"]
        return is_alike and is_later and self.are_trajectories is not False

    def _place(self, numbered: tuple[int, Frame]) -> tuple[AnnotatedFrame, Aggregates]:
        (index, frame), model = numbered, self.model
        with located(self.trajectory.entries[index].source.path):
            placed, contacts = model.place(frame), Contacts(frame)
            aggregates = self.aggregates(contacts)
        self.snapshots.watch(index, frame, placed, model, aggregates)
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
        return AnnotatedFrame(view.sites, columns, record, source=frame), aggregates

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
