"""The steps that the loop takes each frame through."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from polyjax.io import Trajectory
from polyjax.io.annotated import AnnotatedFrame, Record
from polyjax.io.text import located
from polyjax.morphology.aggregates import Aggregates, find_aggregates
from polyjax.morphology.contacts import Contacts
from polyjax.morphology.frames import FrameKey, sequence_of
from polyjax.morphology.kernel import Environments
from polyjax.morphology.lens import KernelInputs
from polyjax.morphology.maps import Palette
from polyjax.morphology.measures import RADII, MeasuredBeads, classical_measures
from polyjax.morphology.model import Fetched, MorphologyModel, Placement, fetch_places, placement_of
from polyjax.morphology.sites import chains_if_any
from polyjax.system.frame import Frame
from polyjax.system.tracking import Event

FRAME_TABLES = "aggregates.csv", "aggregate_events.csv"

_EVENTS = {"merger": "fusion", "split": "fission"}
_SITE_REACH = 1.25  # of r_cut, which the paper chose as about the size of a chain


class ReadFrame(NamedTuple):
    """One frame, with its chains traced and its bonds measured."""

    number: int
    contacts: Contacts
    inputs: KernelInputs
    beads: MeasuredBeads | None
    """For the classical measures, if they are wanted."""


class PlacedFrame(NamedTuple):
    """One frame's results, on the host."""

    frame: Frame
    placement: Placement
    aggregates: Aggregates
    scale: float
    annotated: AnnotatedFrame


@dataclass(frozen=True, eq=False)
class MorphologyAnalysis:
    """The steps of each frame, as `analysis.loop.Analysis` describes them."""

    trajectory: Trajectory
    model: MorphologyModel
    sticky_types: list[str]
    with_measures: bool
    are_trajectories: bool | None
    kept: dict[int, Environments]
    """The frames that the fit has described already."""

    def read(self, indices: Sequence[int]) -> Iterator[ReadFrame]:
        for index, frame in zip(indices, self.trajectory[list(indices)], strict=True):
            with located(self._file(index)):
                inputs = self.model.lens.inputs(frame, (contacts := Contacts(frame)).bond_length)
            beads = MeasuredBeads.of(contacts, inputs.r_cut) if self.with_measures else None
            yield ReadFrame(index, contacts, inputs, beads)

    def on_device(self, item: ReadFrame) -> Fetched:
        with located(self._file(item.number)):
            counts = None if item.beads is None else item.beads.count_pairs()
            return fetch_places(self.model, item.inputs, self.kept.pop(item.number, None), counts)

    def on_host(self, item: ReadFrame, fetched: Fetched) -> PlacedFrame:
        contacts, frame, r_cut = item.contacts, item.contacts.frame, item.inputs.r_cut
        sticky_types = self.sticky_types if set(self.sticky_types) & set(contacts.types) else None
        with located(self._file(item.number)):
            placed = placement_of(self.model.lens, frame, r_cut, fetched)
            aggregates = find_aggregates(contacts, sticky_types, _SITE_REACH * r_cut)
        view = placed.view
        measures = {"sites": len(view.sites), "neighbors": view.mean_neighbors, "r_cut": r_cut}
        record = {
            "entry": [frame.step, len(frame), sequence_of(frame, chains_if_any(frame))],
            "coordinates": placed.coordinates.tolist(),
            "novelty": placed.novelty,
            "measures": measures,
            "chains": len(aggregates.of_chain),
            "census": aggregates.sizes_by_kind(),
            "is_bare": contacts.bonds is None,
        }
        if (
            self.model.global_map is None
        ):  # that map is fitted to these, once all frames have passed
            record["histogram"] = base64.b64encode(
                placed.histogram.astype("<f4").tobytes()
            ).decode()
        if (beads := item.beads) is not None:
            classical, correlation = classical_measures(
                contacts, beads, fetched.also, self.sticky_types
            )
            record |= {
                "measures": measures | classical,
                "correlation": [(beads.scale * RADII).tolist(), correlation.tolist()],
            }
        colors = self._palette(placed.local).T.round(3)
        columns = {
            **{f"local{axis}": values for axis, values in enumerate(placed.local.T)},
            "novelty": placed.site_novelty,
            **dict(zip(("Color.R", "Color.G", "Color.B"), colors, strict=True)),
        }
        annotated = AnnotatedFrame(view.sites, columns, record, source=frame)
        return PlacedFrame(frame, placed, aggregates, contacts.scale, annotated)

    def groups(self, placed: PlacedFrame) -> Int[np.ndarray, " chains"]:
        of_chain, count = placed.aggregates.of_chain, len(placed.aggregates.shapes)
        return np.where(of_chain < count, of_chain + 1, 0)  # the free chains come last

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
        where = {"file": str(self._file(index)), "step": each.frame.step}
        return each._replace(
            tables={
                name: {key: [value] * len(rows["kind"]) for key, value in where.items()} | rows
                for name, rows in zip(FRAME_TABLES, tables, strict=True)
            }
        )

    def continues(self, index: int, placed: PlacedFrame, before: Record) -> bool:
        """Steps that rise by 1 are taken for an index into unrelated snapshots, unless declared."""
        record, entries = placed.annotated.record, self.trajectory.entries
        now, earlier = (FrameKey("", *each["entry"]) for each in (record, before))
        is_alike = now.follows(earlier) and record["chains"] == before["chains"]
        is_later = (
            now.step > earlier.step + 1 if self.are_trajectories is None else self.are_trajectories
        )
        is_same_run = entries[index].run == entries[index - 1].run
        return is_same_run and is_alike and is_later

    def _file(self, index: int) -> Path:
        return self.trajectory.entries[index].source.path

    @cached_property
    def _palette(self) -> Palette:
        return Palette.of(self.model.local_map)
