"""experiment=morphology: from snapshots to a map of their aggregates, and a report."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from polyjax import samples
from polyjax.config import MorphologySettings
from polyjax.device import device_name
from polyjax.errors import PolyjaxError, check_choice
from polyjax.io import Trajectory
from polyjax.io.annotated import FORMATS
from polyjax.io.tables import write_table
from polyjax.models import load_model_of
from polyjax.morphology import MorphologyModel, fit_morphology
from polyjax.morphology.alignment import FEWEST_FOR_NAMES, POOR_DISPARITY
from polyjax.morphology.frames import Entry, find_trajectories
from polyjax.morphology.global_map import GlobalMap
from polyjax.morphology.measures import RADII, TITLES, classical_measures
from polyjax.report.morphology.rendering import Palette
from polyjax.report.morphology.sections import write_morphology_report
from polyjax.results.growth import MODEL
from polyjax.results.inputs import describe_unit, open_trajectory, select_frames
from polyjax.results.streaming import Analysed, Record, describe_pass, stream
from polyjax.results.workspace import REPORT, Workspace, run_in
from polyjax.runtime import store
from polyjax.runtime.parallel import on_devices
from polyjax.system.frame import Frame
from polyjax.tasks.morphology_inputs import (
    catalogue,
    check_sticky_type,
    choose_lens,
    earlier_map,
    match_table,
)

NAME = "morphology"
TABLE = "morphology.csv"
CORRELATION_TABLE = "pair_correlation.csv"

_AMPLE_FRAMES = 32  # twice the global map's neighbours
_SAMPLE_NOTE = (
    "This is the sample: short runs of the eight archetypes' sequences. A file is named after the "
    "morphology that its sequence forms in the end, which it may not have reached."
)

_log = logging.getLogger(__name__)


def run(settings: MorphologySettings, folder: Path) -> None:
    check_choice("sites_format", settings.sites_format, FORMATS)
    if settings.alpha is not None and not settings.alpha >= 0:
        raise PolyjaxError(f"alpha is {settings.alpha}.", "Give 0, for the convex hull, or more.")
    if settings.align_to and settings.published:
        raise PolyjaxError(
            "Both align_to and published are given.", "A map can follow only one of them."
        )
    whole = open_trajectory(settings.data, samples.COPOLYMER_RUNS)
    trajectory = select_frames(whole, settings.data.frames)
    others = (
        settings.data.topology,
        settings.model,
        settings.align_to,
        settings.published,
        settings.landmarks,
    )
    inputs = [*(source.path for source in whole.sources), *others]
    results = MODEL, TABLE, CORRELATION_TABLE, REPORT, f"sites.{settings.sites_format}"
    work = partial(_analyse, settings, trajectory)
    run_in(folder, NAME, settings, inputs, results, work, trajectory)


def _analyse(
    settings: MorphologySettings, trajectory: Trajectory, workspace: Workspace
) -> dict[str, Any]:
    results = workspace.results
    with workspace.stage("prepare"):
        stored = None if settings.model is None else load_model_of(MorphologyModel, settings.model)
        stored = stored or earlier_map(workspace, len(trajectory))
        first = trajectory[0]
        lens = choose_lens(settings, first, stored)
        entries = catalogue(trajectory, lens)
        targets = match_table(settings.align_to, entries, ("z0", "z1"), fewest=3)
        targets |= match_table(settings.published, entries, ("z0", "z1"), FEWEST_FOR_NAMES)
        names = match_table(settings.landmarks, entries, ("name",), fewest=1)
        check_sticky_type(settings.sticky_type, first)
        for index, row in targets.items():  # bare sites have no sequence of their own
            entries[index] = entries[index]._replace(
                sequence=entries[index].sequence or row.get("sequence", "")
            )
        _log.info(
            f"Frames: {len(trajectory):,}. Device: {device_name()}. {describe_unit(trajectory)}\n"
            f"r_cut={lens.cutoff_for(first):g} beads_per_site={lens.rule.beads_per_site} "
            f"site={lens.rule.site}"
        )

    with workspace.stage("fit"):
        model = stored or fit_morphology(
            trajectory, lens, settings.training_sites, settings.seed, workspace.checkpoints
        )
        if not (results / MODEL).exists():
            model.save(results / MODEL)
        placing = replace(model, lens=lens)

    with workspace.stage("place"):
        place = partial(_place, trajectory, placing, settings)
        sites_path = results / f"sites.{settings.sites_format}"
        records, start = stream(
            place, len(trajectory), sites_path, workspace.journal, "Placing frames"
        )
        lens.check_not_empty(max(record["measures"]["neighbors"] for record in records))

    with workspace.stage("report"):
        atlas = _atlas(placing, entries, records, settings)
        if atlas.has_map and targets:
            places = {index: (row["z0"], row["z1"]) for index, row in targets.items()}
            atlas = atlas.aligned(places, is_published=settings.published is not None)
        if atlas.has_map and names:
            atlas = atlas.named({index: row["name"] for index, row in names.items()})
        store.remove(results / MODEL)  # it was saved without its alignment and its landmarks
        replace(atlas.model, lens=model.lens).save(results / MODEL)
        write_table(results / TABLE, atlas.table())
        correlations = np.array(
            [record["correlation"] for record in records if "correlation" in record]
        )
        if len(correlations):
            _write_correlations(results / CORRELATION_TABLE, entries, correlations)

        summary = workspace.summarise(
            atlas.findings() | describe_pass(trajectory, start, _notes(settings, atlas))
        )
        summary["settings"] |= asdict(lens.rule) | {
            "r_cut": lens.cutoff_for(first),
            "bins": lens.bins,
            "alpha": summary["periphery_alpha"] if settings.alpha is None else settings.alpha,
            "trajectories": bool(atlas.trajectories or settings.trajectories),
        }
        write_morphology_report(results / REPORT, summary, atlas, trajectory, correlations)
    return summary


def _place(
    trajectory: Trajectory,
    model: MorphologyModel,
    settings: MorphologySettings,
    indices: range,
    _before: Record | None,
) -> Iterator[Analysed]:
    palette = Palette.of(model.local_map)

    def place(frame: Frame) -> Analysed:
        placed = model.place(frame)
        view = placed.view
        measures = {"sites": len(view.sites), "neighbors": view.mean_neighbors, "r_cut": view.r_cut}
        record = {
            "coordinates": placed.coordinates.tolist(),
            "novelty": placed.novelty,
            "measures": measures,
        }
        if settings.measures:
            classical, correlation, scale = classical_measures(
                frame, view.r_cut, settings.sticky_type
            )
            record |= {
                "measures": measures | classical,
                "correlation": [(scale * RADII).tolist(), correlation.tolist()],
            }
        columns = {
            **{f"local{axis}": values for axis, values in enumerate(placed.local.T)},
            "novelty": placed.site_novelty,
            **dict(
                zip(
                    ("Color.R", "Color.G", "Color.B"), palette(placed.local).T.round(3), strict=True
                )
            ),
        }
        return Analysed(view.sites, columns, record, source=frame)

    return on_devices(place, trajectory[list(indices)])


def _atlas(
    model: MorphologyModel,
    entries: list[Entry],
    records: list[dict[str, Any]],
    settings: MorphologySettings,
) -> GlobalMap:
    measures = {
        name: np.array([record["measures"].get(name, np.nan) for record in records], float)
        for name in ("sites", "neighbors", "r_cut", *TITLES)
    }
    return GlobalMap(
        model,
        entries,
        np.array([record["coordinates"] for record in records]),
        np.array([record["novelty"] for record in records]),
        measures,
        find_trajectories(entries, settings.trajectories),
        settings.alpha,
    )


def _write_correlations(path: Path, entries: list[Entry], correlations: np.ndarray) -> None:
    rows = [entry for entry in entries for _ in RADII]
    columns: dict[str, list] = {
        "file": [entry.file for entry in rows],
        "step": [entry.step for entry in rows],
    }
    write_table(path, {**columns, "r": correlations[:, 0].ravel(), "g": correlations[:, 1].ravel()})


def _notes(settings: MorphologySettings, atlas: GlobalMap) -> list[str]:
    notes = [_SAMPLE_NOTE] if settings.data.path is None else []
    if atlas.has_map and (fitted := len(atlas.model.training_coordinates)) < _AMPLE_FRAMES:
        notes.append(
            f"The map was fitted on only {fitted} different frames. It spreads so few evenly, so "
            "its distances and its periphery mean little."
        )
    cutoffs = atlas.measures["r_cut"]
    if np.ptp(cutoffs):
        notes.append(
            f"The frames differ in bond length, so r_cut follows it, from {cutoffs.min():.3g} to "
            f"{cutoffs.max():.3g}."
        )
    if atlas.disparity is not None and atlas.disparity > POOR_DISPARITY:
        notes.append(
            "This map and the one it was aligned to agree poorly (disparity "
            f"{atlas.disparity:.2f}), so no names were taken from it."
        )
    return notes
