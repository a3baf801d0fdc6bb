"""What `crystal_ae` writes and remembers of each frame."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from polyjax.crystal import SCHEMES, Tracker
from polyjax.crystal.counts import FrameCounts
from polyjax.crystal.frames import ChainFrames
from polyjax.crystal.kinetics import Kinetics
from polyjax.crystal.labelling import Analyse, LabelledFrame
from polyjax.crystal.nuclei import EVENTS, MOST_KEPT, Nuclei
from polyjax.crystal.segments import Segment
from polyjax.crystal.tracking import Event
from polyjax.io.tables import Table
from polyjax.results.streaming import Analysed, Record

NUCLEI_TABLES = "domains.csv", "events.csv", "chains.csv"

Thermometer = Callable[[np.ndarray], np.ndarray]


def label_frames(
    series: ChainFrames, analyse: Analyse, indices: range, before: Record | None
) -> Iterator[Analysed]:
    tracker = Tracker()
    if before is not None and indices:
        (previous,) = analyse([indices.start - 1])
        tracker = Tracker(
            np.array([0, *before["names"]])[previous.domains.of_bead], before["named"]
        )
    for analysis in analyse(indices):
        frame, domains = series.with_molecules(analysis.frame), analysis.domains
        names, events = tracker.follow(domains.of_bead)
        record = {
            "step": frame.step,
            "specific_volume": frame.box.volume / len(frame),
            "tally": [values.tolist() for values in analysis.tally],
            "names": names,
            "named": tracker.named,
            "sizes": domains.sizes[:MOST_KEPT].tolist(),
            "events": [sum(event.kind == kind for event in events) for kind in EVENTS],
            "segment_counts": domains.segments.counts.sum(axis=0).tolist(),
            "segment_beads": np.bincount(domains.segments.kinds, minlength=len(Segment)).tolist(),
        }
        chains = series.chains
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
                "beads": chains.lengths,
            }
            | domains.chain_table(),
        )
        yield Analysed(
            frame,
            _columns(analysis, np.asarray(tracker.of_bead)),
            record,
            {
                name: _at_step(frame.step, rows)
                for name, rows in zip(NUCLEI_TABLES, tables, strict=True)
            },
        )


def histories(
    records: list[Record], n_beads: int, thermometer: Thermometer | None
) -> tuple[Kinetics, Nuclei]:
    def column(key: str) -> np.ndarray:
        return np.array([record[key] for record in records])

    steps = column("step")
    kinetics = Kinetics(
        steps,
        column("specific_volume"),
        None if thermometer is None else thermometer(steps),
        FrameCounts(*map(np.array, zip(*(record["tally"] for record in records), strict=True))),
        n_beads,
    )
    return kinetics, Nuclei(
        steps,
        np.array([len(record["names"]) for record in records]),
        [dict(zip(record["names"], record["sizes"], strict=False)) for record in records],
        *map(column, ("named", "events", "segment_counts", "segment_beads")),
    )


def _at_step(step: int, rows: dict[str, Any]) -> Table:
    return {"step": np.full(len(next(iter(rows.values()))), step)} | rows


def _columns(analysis: LabelledFrame, domain_names: np.ndarray) -> dict[str, np.ndarray]:
    labels, left_out = analysis.labels, np.less(analysis.labels.ae, 0)

    def filled(values: Any, missing: int = -1) -> np.ndarray:
        """Viewers choke on NaN."""
        return np.where(left_out, missing, values)

    columns = {
        **dict(zip(SCHEMES, map(np.asarray, labels.schemes), strict=True)),
        "probability": filled(labels.probability.round(4)),
        "latent0": filled(labels.latent[:, 0], 0),
        "latent1": filled(labels.latent[:, 1], 0),
        "orientation": filled(analysis.orientation),
        "stem": analysis.stem_length,
        "domain": filled(domain_names),
        "segment": filled(analysis.domains.segment_of_bead),
    }
    if analysis.local_order is not None:
        columns |= {name: filled(values) for name, values in analysis.local_order._asdict().items()}
    return columns | {
        "lattice": filled(labels.lattice.round(3)),
        "oriented": np.asarray(labels.oriented),
    }
