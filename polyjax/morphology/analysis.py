"""The steps that the loop takes each frame through."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from polyjax.io import Trajectory
from polyjax.io.annotated import AnnotatedFrame, Record
from polyjax.io.text import located
from polyjax.morphology.aggregates import Aggregates, find_aggregates
from polyjax.morphology.contacts import Contacts
from polyjax.morphology.frames import sequence_of
from polyjax.morphology.maps import Palette
from polyjax.morphology.measures import RADII, classical_measures
from polyjax.morphology.model import MorphologyModel, Placement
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
