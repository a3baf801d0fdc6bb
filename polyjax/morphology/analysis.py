"""The steps that the loop takes each frame through."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from polyjax.io import Trajectory
from polyjax.io.annotated import AnnotatedFrame, Columns, Record
from polyjax.io.text import located
from polyjax.morphology.aggregates import AXES, Aggregates, aggregates_in
from polyjax.morphology.cores import Surroundings
from polyjax.morphology.exchange import follow_chains
from polyjax.morphology.frames import FrameKey, sequence_of
from polyjax.morphology.kernel import Environments
from polyjax.morphology.lens import PAPER_CUTOFF, KernelInputs, Lens, paper_scale
from polyjax.morphology.maps import Palette
from polyjax.morphology.measures import (
    RADII,
    MeasuredBeads,
    PairCounts,
    classical_measures,
    surface_measures,
)
from polyjax.morphology.model import Fetched, MorphologyModel, Placement, fetch_places, placement_of
from polyjax.morphology.molecules import Molecules
from polyjax.morphology.profiles import density_profile
from polyjax.morphology.sites import chains_if_any
from polyjax.morphology.sizes import SizeDistribution
from polyjax.system.frame import Frame
from polyjax.system.tracking import Event

FRAME_TABLES = "aggregates.csv", "aggregate_events.csv", "composition.csv", "profiles.csv"

_SITE_REACH = 1.25  # of r_cut, which the paper chose as about the size of a chain
_BIN = 0.5  # of a profile, in the paper's units


class ReadFrame(NamedTuple):
    """One frame, with its chains traced and its bonds measured."""

    number: int
    frame: Frame
    molecules: Molecules
    r_cut: float
    scale: float
    """Of the paper's lengths."""
    inputs: KernelInputs | None
    """For the map, if there is one."""
    beads: MeasuredBeads | None
    """For the classical measures, if they are wanted."""


class PlacedFrame(NamedTuple):
    """One frame's results, on the host."""

    frame: Frame
    placement: Placement | None
    aggregates: Aggregates
    radius: float
    """For drawing a bead."""
    of_site: Int[np.ndarray, " sites"]
    """The aggregate of each site."""
    annotated: AnnotatedFrame


@dataclass(frozen=True, eq=False)
class MorphologyAnalysis:
    """The steps of each frame, as `analysis.loop.Analysis` describes them."""

    trajectory: Trajectory
    lens: Lens
    model: MorphologyModel | None
    first: Molecules
    """Those of the first frame, which later ones mostly share."""
    sticky_types: list[str]
    with_measures: bool
    are_trajectories: bool | None
    kept: dict[int, Environments]
    """The frames that the fit has described already."""

    def read(self, indices: Sequence[int]) -> Iterator[ReadFrame]:
        molecules, lens = self.first, self.lens
        for index, frame in zip(indices, self.trajectory[list(indices)], strict=True):
            with located(self._file(index)):
                molecules = Molecules.of(frame, molecules)
                frame, bond = lens.rule.traced(frame, molecules), molecules.bond_length(frame)
                own = None if chains_if_any(frame) is None else bond
                inputs = None if self.model is None else lens.inputs(frame, own)
                r_cut = lens.cutoff_for(frame, own) if inputs is None else inputs.r_cut
            scale, beads = r_cut / PAPER_CUTOFF if bond is None else paper_scale(bond), None
            if self.with_measures:
                beads = MeasuredBeads.of(frame, molecules, self.sticky_types, scale)
            yield ReadFrame(index, frame, molecules, r_cut, scale, inputs, beads)

    def on_device(self, item: ReadFrame) -> tuple[Fetched | None, PairCounts | None]:
        with located(self._file(item.number)):
            counts = None if item.beads is None else item.beads.count_pairs()
            if self.model is None or item.inputs is None:
                return None, jax.device_get(counts)
            known = self.kept.pop(item.number, None)
            return (fetched := fetch_places(self.model, item.inputs, known, counts)), fetched.also

    def on_host(
        self, item: ReadFrame, arrays: tuple[Fetched | None, PairCounts | None]
    ) -> PlacedFrame:
        (fetched, counts), frame, molecules = arrays, item.frame, item.molecules
        around, types = Surroundings(frame, molecules), self.sticky_types
        if not set(types) & set(molecules.types):  # a file of another polymer
            types = around.core_types().types
        with located(self._file(item.number)):
            placed = fetched and placement_of(self.lens, frame, item.r_cut, fetched)
            sites = placed.view.sites if placed else self.lens.rule.sites(frame)
            found = aggregates_in(around, types, _SITE_REACH * item.r_cut)
        sizes = SizeDistribution.of(found)
        profile = density_profile(frame, found, sizes.dominant, _BIN * item.scale)
        measures = {"sites": len(sites), "r_cut": item.r_cut}
        measures |= _of_the_chains(found, sizes) | profile.measures
        record: Record = {
            "entry": [frame.step, len(frame), sequence_of(molecules)],
            "sticky_types": self.sticky_types,
            "members": [len(found.of_chain), len(found.of_block)],
            "sizes": list(sizes),
            "bridges_span": str(AXES[found.bridges.spans @ [1, 2, 4]]),
            "profile": profile.record(),
            "measures": measures,
        }
        if item.beads is not None and counts is not None:
            measures |= classical_measures(item.beads, counts) | surface_measures(found.shapes)
            correlation = item.scale * RADII, item.beads.pair_correlation(counts)
            record["correlation"] = np.array(correlation).tolist()
        columns = self._on_the_map(placed, record) if placed else {}
        tables = {"composition.csv": found.composition(), "profiles.csv": profile.table()}
        table = item.inputs.table if item.inputs else self.lens.rule.table(frame)
        of_site = found.of_bead[table.members[: len(sites), 0]]
        annotated = AnnotatedFrame(
            sites, columns, record, tables={"aggregates.csv": found.table()} | tables, source=frame
        )
        return PlacedFrame(frame, placed, found, _radius(item), of_site, annotated)

    def groups(self, placed: PlacedFrame) -> Int[np.ndarray, " blocks"]:
        return placed.aggregates.of_block + 1

    def annotate(
        self,
        index: int,
        placed: PlacedFrame,
        names: list[int],
        events: list[Event],
        before: Int[np.ndarray, " blocks"] | None,
    ) -> AnnotatedFrame:
        each, found = placed.annotated, placed.aggregates
        named = np.pad(np.array(names, int), (0, len(found.chains) - len(names) + 1))
        happened, counts = follow_chains(
            found.chain_of_block, before, named[found.of_block], events
        )
        each.record["measures"] |= counts
        composition = dict(each.tables["composition.csv"])
        tables: dict[str, Any] = {
            "aggregates.csv": {**each.tables["aggregates.csv"], "aggregate": named[:-1]},
            "aggregate_events.csv": happened,
            "composition.csv": {"aggregate": named[composition.pop("number")], **composition},
        }
        where = {"file": str(self._file(index)), "step": each.frame.step}

        def located_rows(rows: dict[str, Any]) -> dict[str, Any]:
            count = len(next(iter(rows.values())))
            return {key: np.full(count, value) for key, value in where.items()} | rows

        profiles = located_rows(dict(each.tables["profiles.csv"]))
        return each._replace(
            columns={**each.columns, "aggregate": named[placed.of_site]},
            tables={name: located_rows(rows) for name, rows in tables.items()}
            | {"profiles.csv": {name: profiles[name] for name in [*list(profiles)[1:], "file"]}},
        )

    def continues(self, index: int, placed: PlacedFrame, before: Record) -> bool:
        """Steps that rise by 1 are taken for an index into unrelated snapshots, unless declared."""
        record, entries = placed.annotated.record, self.trajectory.entries
        now, earlier = (FrameKey("", *each["entry"]) for each in (record, before))
        is_alike = now.follows(earlier) and record["members"] == before["members"]
        is_later = (
            now.step > earlier.step + 1 if self.are_trajectories is None else self.are_trajectories
        )
        is_same_run = entries[index].run == entries[index - 1].run
        return is_same_run and is_alike and is_later

    def _on_the_map(self, placed: Placement, record: Record) -> Columns:
        """Adds the frame's place to its record, and gives the columns of its sites."""
        assert self.model is not None
        record |= {"coordinates": placed.coordinates.tolist(), "novelty": placed.novelty}
        record["measures"]["neighbors"] = placed.view.mean_neighbors
        if self.model.global_map is None:  # it is fitted to these, once all frames have passed
            stored = placed.histogram.astype("<f4").tobytes()
            record["histogram"] = base64.b64encode(stored).decode()
        colors = self._palette(placed.local).T.round(3)
        return {
            **{f"local{axis}": values for axis, values in enumerate(placed.local.T)},
            "novelty": placed.site_novelty,
            **dict(zip(("Color.R", "Color.G", "Color.B"), colors, strict=True)),
        }

    def _file(self, index: int) -> Path:
        return self.trajectory.entries[index].source.path

    @cached_property
    def _palette(self) -> Palette:
        assert self.model is not None
        return Palette.of(self.model.local_map)


def _of_the_chains(found: Aggregates, sizes: SizeDistribution) -> dict[str, float]:
    room = found.box.volume - sum(each.volume for each in found.shapes)
    free, bridges = sum(sizes.sizes.get("free", [])), found.bridges
    return {
        "free_concentration": free / room if room > 0 and not found.phase else np.nan,
        "bridge_fraction": bridges.bridge_fraction,
        "loop_fraction": bridges.loop_fraction,
        "dangling_fraction": bridges.dangling_fraction,
    }


def _radius(item: ReadFrame) -> float:
    return 0.23 * item.r_cut if item.molecules.bonds is None else 0.75 * item.scale
