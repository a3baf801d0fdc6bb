"""What is written and remembered of each labelled frame, and the run that those records make."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from polyjax.crystal.counts import FrameCounts
from polyjax.crystal.domains.properties import Domains
from polyjax.crystal.domains.segments import Segment
from polyjax.crystal.domains.shapes import Shapes
from polyjax.crystal.domains.stems import Stems
from polyjax.crystal.kinetics.fractions import Kinetics
from polyjax.crystal.kinetics.runs import EVENTS, MOST_KEPT, Nuclei, Run
from polyjax.crystal.labels import SCHEMES, Labels
from polyjax.crystal.lamellae.hermans import Moments
from polyjax.crystal.polymer import PolymerFrames
from polyjax.descriptors.local_order import LocalOrder
from polyjax.io.annotated import AnnotatedFrame, Columns, Record
from polyjax.io.tables import Table
from polyjax.system.box import Box
from polyjax.system.chains import Chains
from polyjax.system.filled import FilledSpace
from polyjax.system.frame import Frame
from polyjax.system.tracking import Event

FRAME_TABLES = "domains.csv", "events.csv", "chains.csv", "stems.csv"

_SAMPLED_BEADS = 2048  # whose labels each record keeps, to follow single beads through time
_FEWEST_BONDS, _SAMPLED_BONDS = 200, 50_000


class Conditions(NamedTuple):
    """What a frame tells of the state of its melt. NaN marks what it does not."""

    box_volume: float
    volume: float
    specific_volume: float
    bond_variance: float

    @classmethod
    def of(
        cls,
        frame: Frame,
        labels: Labels,
        stem_length: Int[np.ndarray, " beads"],
        chains: Chains,
        link_distance: float,
    ) -> "Conditions":
        space = FilledSpace.of(frame, chains, link_distance)
        slots = np.arange(0, len(chains.rows) - 1, len(chains.rows) // _SAMPLED_BONDS + 1)
        slots = slots[~np.isin(slots + 1, chains.starts)]
        bonds = np.column_stack([chains.rows[slots], chains.rows[slots + 1]])
        # Where a chain bends it is surely molten, even if a small crystal has gone unlabelled.
        is_molten = (labels.ae[bonds] == 0) & (stem_length[bonds] == 0)
        lengths = np.linalg.norm(frame.bond_vectors(bonds[is_molten.all(axis=1)]), axis=1)
        return cls(
            frame.box.volume,
            space.volume if space.is_resolved else np.nan,
            space.specific_volume if space.is_resolved else np.nan,
            float(lengths.var()) if len(lengths) > _FEWEST_BONDS else np.nan,
        )


class LabelledFrame(NamedTuple):
    """One frame's results, on the host."""

    frame: Frame
    labels: Labels
    orientation: Float[np.ndarray, " beads"]
    stem_length: Int[np.ndarray, " beads"]
    counts: FrameCounts
    domains: Domains
    stems: Stems
    shapes: Shapes
    moments: Moments
    conditions: Conditions
    local_order: LocalOrder | None

    @property
    def crystallinity(self) -> float:
        return float(self.counts.counts[0] / np.count_nonzero(self.labels.ae >= 0))

    def arrays(self) -> Columns:
        """With the frame's own, so that the merge of a split run need not parse it again."""
        frame, box = self.frame, self.frame.box
        own = {"positions": frame.positions, "types": frame.types, "molecules": frame.molecules}
        own |= {"step": np.array(frame.step), "matrix": box.matrix, "origin": box.origin}
        leaves = {str(n): np.asarray(each) for n, each in enumerate(jax.tree.leaves(self[1:]))}
        return leaves | {name: array for name, array in own.items() if array is not None}

    def with_arrays(self, saved: Columns) -> "LabelledFrame":
        """Another frame of the same run, from its `arrays`."""
        frame = replace(
            self.frame,
            positions=saved["positions"],
            box=Box(saved["matrix"], saved["origin"], self.frame.box.periodic),
            step=int(saved["step"]),
            types=saved.get("types"),
            molecules=saved.get("molecules"),
        )
        like, layout = jax.tree.flatten(self[1:])
        leaves = [saved[str(n)] for n in range(len(like))]
        return LabelledFrame(
            frame, *jax.tree.unflatten(layout, leaves)
        )


def annotate(
    frames: PolymerFrames,
    labelled: LabelledFrame,
    last: Labels,
    names: list[int],
    events: list[Event],
) -> AnnotatedFrame:
    """`names` are those that the frame's domains 1, 2, ... keep through time."""
    chains, run = frames.chains, frames.trajectory.entries[0].run
    frame, domains, stems = frames.with_molecules(labelled.frame), labelled.domains, labelled.stems
    firsts, molecules = chains.rows[chains.starts], np.asarray(frame.molecules)
    tables: tuple[dict[str, Any], ...] = (
        {"domain": names} | domains.table() | labelled.shapes.table(),
        {name: [event[column] for event in events] for column, name in enumerate(Event._fields)},
        {"mol": molecules[firsts], "first_id": frame.ids[firsts], "beads": chains.bead_counts}
        | domains.chain_table(),
        {
            "domain": np.array([0, *names])[stems.domains],
            "molecule": molecules[stems.first_rows],
            "beads": stems.beads,
            "length": stems.lengths,
            "first_id": frame.ids[stems.first_rows],
            "followed_by": np.array([kind.name.lower() for kind in Segment])[stems.followed_by],
            "adjacent": stems.is_adjacent.astype(int),
        },
    )
    record: Record = _remembered(labelled, frames.shuffled_rows[:_SAMPLED_BEADS]) | {
        "run": run,
        "analysed": frames.n_analysed,
        "events": [sum(event.kind == kind for event in events) for kind in EVENTS],
        "joins": [[event.domain, event.other] for event in events if event.other],
    }
    record["counts"]["survivors"] = count_survivors(labelled.labels.schemes, last)
    return AnnotatedFrame(
        replace(frame, bonds=frames.bonds),
        _label_columns(labelled, names),
        record,
        {
            name: _of_frame(frame.step, run, rows)
            for name, rows in zip(FRAME_TABLES, tables, strict=True)
        },
        source=frame,
    )


def _remembered(labelled: LabelledFrame, sampled: Int[np.ndarray, " beads"]) -> Record:
    frame, domains, shapes = labelled.frame, labelled.domains, labelled.shapes
    extents = np.column_stack([shapes.radius, shapes.height])[:MOST_KEPT].tolist()
    flags = np.array([scheme[sampled] == 1 for scheme in labelled.labels.schemes])
    return {
        "step": frame.step,
        **{name: float(value) for name, value in labelled.conditions._asdict().items()},
        "counts": {name: values.tolist() for name, values in labelled.counts._asdict().items()},
        "sizes": domains.sizes[:MOST_KEPT].tolist(),
        "extents": [
            each if free else None for each, free in zip(extents, shapes.is_free, strict=False)
        ],
        "segment_counts": domains.segments.counts.sum(axis=0).tolist(),
        "segment_beads": np.bincount(domains.segments.kinds, minlength=len(Segment)).tolist(),
        "moments": labelled.moments.sum(axis=0).tolist(),
        "sampled": base64.b64encode(np.packbits(flags).tobytes()).decode(),
    }


def join_records(
    records: list[Record],
    span: range,
    times: Float[np.ndarray, " frames"],
    temperatures: Float[np.ndarray, " frames"] | None,
) -> Run:
    """The run that has this span of all frames."""
    own = slice(span.start, span.stop)
    records = records[own]

    def column(key: str) -> np.ndarray:
        return np.array([record[key] for record in records])

    def by_name(key: str) -> list[dict[int, Any]]:
        return [dict(zip(record["names"], record[key], strict=False)) for record in records]

    steps, n_beads = column("step"), records[0]["analysed"]
    kinetics = Kinetics(
        steps,
        column("specific_volume"),
        None if temperatures is None else temperatures[own],
        FrameCounts(
            *(np.array([each["counts"][name] for each in records]) for name in FrameCounts._fields)
        ),
        n_beads,
    )
    nuclei = Nuclei(
        steps,
        np.array([len(record["names"]) for record in records]),
        by_name("sizes"),
        *map(column, ("named", "events", "segment_counts", "segment_beads")),
    )
    packed = np.array([list(base64.b64decode(each["sampled"])) for each in records], np.uint8)
    flags = np.unpackbits(packed, axis=1, count=len(SCHEMES) * min(n_beads, _SAMPLED_BEADS))
    return Run(
        records[0]["run"],
        span.start,
        kinetics,
        nuclei,
        times[own],
        column("box_volume"),
        column("volume"),
        column("bond_variance"),
        by_name("extents"),
        [record["joins"] for record in records],
        column("moments"),
        flags.reshape(len(records), len(SCHEMES), -1).astype(bool),
    )


def count_survivors(schemes: Sequence[Array | np.ndarray], last: Labels) -> list[int]:
    """By scheme, the beads that are crystalline both here and in the last frame."""
    pairs = zip(schemes, last.schemes, strict=True)
    return [int(np.count_nonzero((now == 1) & (at_end == 1))) for now, at_end in pairs]


def _of_frame(step: int, run: int, rows: dict[str, Any]) -> Table:
    count = len(next(iter(rows.values())))
    return {"step": np.full(count, step)} | rows | {"run": np.full(count, run)}


def _label_columns(labelled: LabelledFrame, names: list[int]) -> dict[str, np.ndarray]:
    labels, left_out = labelled.labels, np.less(labelled.labels.ae, 0)

    def filled(values: Any, missing: int = -1) -> np.ndarray:
        """Viewers choke on NaN."""
        return np.where(left_out, missing, values)

    columns = {
        **dict(zip(SCHEMES, map(np.asarray, labels.schemes), strict=True)),
        "probability": filled(labels.probability.round(4)),
        "latent0": filled(labels.latent[:, 0], 0),
        "latent1": filled(labels.latent[:, 1], 0),
        "orientation": filled(labelled.orientation),
        "stem": labelled.stem_length,
        "domain": filled(np.array([0, *names], np.int32)[labelled.domains.of_bead]),
        "segment": filled(labelled.domains.segment_of_bead),
    }
    if labelled.local_order is not None:
        columns |= {name: filled(values) for name, values in labelled.local_order._asdict().items()}
    return columns | {
        "lattice": filled(labels.lattice.round(3)),
        "oriented": np.asarray(labels.oriented),
    }
