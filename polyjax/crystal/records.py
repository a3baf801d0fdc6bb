"""What is written and remembered of each labelled frame, and the run that those records make."""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from polyjax.crystal.counts import FrameCounts
from polyjax.crystal.frames import ChainFrames
from polyjax.crystal.kinetics import Kinetics
from polyjax.crystal.labelling import LabelledFrame
from polyjax.crystal.labels import SCHEMES, Labels
from polyjax.crystal.nuclei import EVENTS, MOST_KEPT, Nuclei
from polyjax.crystal.runs import Run
from polyjax.crystal.segments import Segment
from polyjax.io.annotated import AnnotatedFrame, Columns, Record
from polyjax.io.tables import Table
from polyjax.system.chains import Chains
from polyjax.system.filled import FilledSpace
from polyjax.system.tracking import Event, Tracker

FRAME_TABLES = "domains.csv", "events.csv", "chains.csv", "stems.csv"

_SAMPLED_BEADS = 2048  # whose labels each record keeps, to follow single beads through time
_FEWEST_BONDS, _SAMPLED_BONDS = 200, 50_000


def annotate(
    frames: ChainFrames, labelled: Iterable[LabelledFrame], tracker: Tracker, link_distance: float
) -> Iterator[AnnotatedFrame]:
    """Follow the domains through consecutive frames of a run, and lay out each frame's results."""
    chains, run = frames.chains, frames.trajectory.entries[0].run
    firsts = chains.rows[chains.starts]
    bonds = frames.first.chains.bonds if frames.first.bonds is None else frames.first.bonds
    sampled = np.random.default_rng(0).permutation(frames.analysed_rows)[:_SAMPLED_BEADS]
    for each in labelled:
        frame, domains, stems = frames.with_molecules(each.frame), each.domains, each.stems
        names, events = tracker.follow(domains.of_bead)
        molecules = np.asarray(frame.molecules)
        tables: tuple[dict[str, Any], ...] = (
            {"domain": names} | domains.table() | each.shapes.table(),
            {
                name: [event[column] for event in events]
                for column, name in enumerate(Event._fields)
            },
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
        record = {"run": run, "analysed": frames.n_analysed, "names": names, "named": tracker.named}
        record["events"] = [sum(event.kind == kind for event in events) for kind in EVENTS]
        record["joins"] = [[event.domain, event.other] for event in events if event.other]
        record |= _conditions(each, chains, link_distance)
        yield AnnotatedFrame(
            replace(frame, bonds=bonds),
            label_columns(each, names),
            record | _remembered(each, sampled),
            {
                name: _of_frame(frame.step, run, rows)
                for name, rows in zip(FRAME_TABLES, tables, strict=True)
            },
            source=frame,
        )


def _conditions(labelled: LabelledFrame, chains: Chains, link_distance: float) -> Record:
    frame = labelled.frame
    space = FilledSpace.of(frame, chains, link_distance)
    slots = np.arange(0, len(chains.rows) - 1, len(chains.rows) // _SAMPLED_BONDS + 1)
    slots = slots[~np.isin(slots + 1, chains.starts)]
    bonds = np.column_stack([chains.rows[slots], chains.rows[slots + 1]])
    # Where a chain bends it is surely molten, even if a small crystal has gone unlabelled.
    is_molten = (labelled.labels.ae[bonds] == 0) & (labelled.stem_length[bonds] == 0)
    lengths = np.linalg.norm(frame.bond_vectors(bonds[is_molten.all(axis=1)]), axis=1)
    return {
        "box_volume": frame.box.volume,
        "volume": space.volume if space.is_resolved else np.nan,
        "specific_volume": space.specific_volume if space.is_resolved else np.nan,
        "bond_variance": float(lengths.var()) if len(lengths) > _FEWEST_BONDS else np.nan,
    }


def _remembered(labelled: LabelledFrame, sampled: Int[np.ndarray, " beads"]) -> Record:
    frame, domains, shapes = labelled.frame, labelled.domains, labelled.shapes
    extents = np.column_stack([shapes.radius, shapes.height])[:MOST_KEPT].tolist()
    flags = np.array([scheme[sampled] == 1 for scheme in labelled.labels.schemes])
    return {
        "step": frame.step,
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


def with_survivors(record: Record, columns: Columns, last: Labels) -> Record:
    """A frame's record, with its written labels counted against a new last frame."""
    survivors = [int(((columns[name] == 1) & (getattr(last, name) == 1)).sum()) for name in SCHEMES]
    return record | {"counts": record["counts"] | {"survivors": survivors}}


def _of_frame(step: int, run: int, rows: dict[str, Any]) -> Table:
    count = len(next(iter(rows.values())))
    return {"step": np.full(count, step)} | rows | {"run": np.full(count, run)}


def label_columns(labelled: LabelledFrame, names: list[int]) -> dict[str, np.ndarray]:
    """`names` are those that the frame's domains 1, 2, ... keep through time."""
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
