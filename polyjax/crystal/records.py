"""What is written and remembered of each labelled frame, and the run that those records make."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from jaxtyping import Float

from polyjax.crystal.counts import FrameCounts
from polyjax.crystal.frames import ChainFrames
from polyjax.crystal.kinetics import Kinetics
from polyjax.crystal.labelling import LabelledFrame
from polyjax.crystal.labels import SCHEMES, Labels
from polyjax.crystal.nuclei import EVENTS, MOST_KEPT, Nuclei
from polyjax.crystal.segments import Segment
from polyjax.crystal.tracking import Event, Tracker
from polyjax.io.annotated import AnnotatedFrame, Columns, Record
from polyjax.io.tables import Table

FRAME_TABLES = "domains.csv", "events.csv", "chains.csv"


def annotate(
    frames: ChainFrames, labelled: Iterable[LabelledFrame], tracker: Tracker
) -> Iterator[AnnotatedFrame]:
    """Follow the domains through consecutive frames, and lay out each frame's results."""
    for each in labelled:
        frame, domains = frames.with_molecules(each.frame), each.domains
        names, events = tracker.follow(domains.of_bead)
        record = {
            "step": frame.step,
            "specific_volume": frame.box.volume / len(frame),
            "counts": {name: values.tolist() for name, values in each.counts._asdict().items()},
            "names": names,
            "named": tracker.named,
            "sizes": domains.sizes[:MOST_KEPT].tolist(),
            "events": [sum(event.kind == kind for event in events) for kind in EVENTS],
            "segment_counts": domains.segments.counts.sum(axis=0).tolist(),
            "segment_beads": np.bincount(domains.segments.kinds, minlength=len(Segment)).tolist(),
        }
        chains = frames.chains
        firsts = chains.rows[chains.starts]
        tables: tuple[dict[str, Any], ...] = (
            {"domain": names} | domains.table(),
            {
                name: [event[column] for event in events]
                for column, name in enumerate(Event._fields)
            },
            {
                "mol": np.asarray(frame.molecules)[firsts],
                "first_id": frame.ids[firsts],
                "beads": chains.bead_counts,
            }
            | domains.chain_table(),
        )
        yield AnnotatedFrame(
            frame,
            label_columns(each, names),
            record,
            {
                name: _at_step(frame.step, rows)
                for name, rows in zip(FRAME_TABLES, tables, strict=True)
            },
        )


def join_records(
    records: list[Record], n_beads: int, temperatures: Float[np.ndarray, " frames"] | None
) -> tuple[Kinetics, Nuclei]:
    def column(key: str) -> np.ndarray:
        return np.array([record[key] for record in records])

    steps = column("step")
    kinetics = Kinetics(
        steps,
        column("specific_volume"),
        temperatures,
        FrameCounts(
            *(np.array([each["counts"][name] for each in records]) for name in FrameCounts._fields)
        ),
        n_beads,
    )
    return kinetics, Nuclei(
        steps,
        np.array([len(record["names"]) for record in records]),
        [dict(zip(record["names"], record["sizes"], strict=False)) for record in records],
        *map(column, ("named", "events", "segment_counts", "segment_beads")),
    )


def with_survivors(record: Record, columns: Columns, last: Labels) -> Record:
    """A frame's record, with its written labels counted against a new last frame."""
    survivors = [int(((columns[name] == 1) & (getattr(last, name) == 1)).sum()) for name in SCHEMES]
    return record | {"counts": record["counts"] | {"survivors": survivors}}


def _at_step(step: int, rows: dict[str, Any]) -> Table:
    return {"step": np.full(len(next(iter(rows.values()))), step)} | rows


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
