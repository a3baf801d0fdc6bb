"""What is written and remembered of each placed frame, and the map that those records make."""

import base64
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float

from polyjax.io import Trajectory
from polyjax.io.annotated import AnnotatedFrame, Record
from polyjax.io.text import located
from polyjax.morphology.frames import Entry, find_trajectories, sequence_of
from polyjax.morphology.global_map import GlobalMap
from polyjax.morphology.measures import RADII, TITLES, classical_measures
from polyjax.morphology.model import MorphologyModel
from polyjax.morphology.palette import Palette
from polyjax.morphology.sites import chains_if_any
from polyjax.morphology.snapshots import Snapshots
from polyjax.runtime.parallel import on_devices
from polyjax.system.frame import Frame


def annotate(
    trajectory: Trajectory,
    indices: range,
    model: MorphologyModel,
    sticky_type: str | None,
    snapshots: Snapshots,
) -> Iterator[AnnotatedFrame]:
    """Place these frames and, given a `sticky_type`, take their classical measures."""
    palette, files = Palette.of(model.local_map), trajectory.files

    def place(numbered: tuple[int, Frame]) -> AnnotatedFrame:
        index, frame = numbered
        with located(files[index]):
            placed = model.place(frame)
        snapshots.watch(index, frame, placed)
        view = placed.view
        measures = {"sites": len(view.sites), "neighbors": view.mean_neighbors, "r_cut": view.r_cut}
        record = {
            "entry": [frame.step, len(frame), sequence_of(frame, chains_if_any(frame))],
            "coordinates": placed.coordinates.tolist(),
            "novelty": placed.novelty,
            "measures": measures,
        }
        if model.global_map is None:  # that map is fitted to these, once all frames have passed
            record["histogram"] = base64.b64encode(
                placed.histogram.astype("<f4").tobytes()
            ).decode()
        if sticky_type is not None:
            classical, correlation, scale = classical_measures(frame, view.r_cut, sticky_type)
            record |= {
                "measures": measures | classical,
                "correlation": [(scale * RADII).tolist(), correlation.tolist()],
            }
        colors = palette(placed.local).T.round(3)
        columns = {
            **{f"local{axis}": values for axis, values in enumerate(placed.local.T)},
            "novelty": placed.site_novelty,
            **dict(zip(("Color.R", "Color.G", "Color.B"), colors, strict=True)),
        }
        return AnnotatedFrame(view.sites, columns, record, source=frame)

    return on_devices(place, zip(indices, trajectory[list(indices)], strict=True))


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
        for name in ("sites", "neighbors", "r_cut", *TITLES)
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
