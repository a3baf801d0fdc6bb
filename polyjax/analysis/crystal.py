"""From a trajectory to crystal labels, curves and figures: read, train, label, measure."""

import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from heapq import nlargest
from typing import Any

import numpy as np

from polyjax.analysis.arguments import resolve_call
from polyjax.analysis.loop import Loop
from polyjax.analysis.result import Result, check_figure_settings, new_result
from polyjax.analysis.thermo import Temperatures
from polyjax.config import CrystalSettings
from polyjax.crystal import CrystalModel, Probe, Thresholds
from polyjax.crystal.analysis import CrystalAnalysis, RunFrame
from polyjax.crystal.domains.properties import check_smallest
from polyjax.crystal.fit import train_model
from polyjax.crystal.lamellae.hermans import parse_axis
from polyjax.crystal.measures import Measures
from polyjax.crystal.polymer import PolymerFrames, with_key_frames
from polyjax.crystal.records import FRAME_TABLES, join_records
from polyjax.crystal.results import RUN_TABLES, CrystalResults
from polyjax.crystal.sampling import shows_more
from polyjax.crystal.summary import notes_on_schemes, summarise
from polyjax.descriptors.scale import bond_length, length_scale
from polyjax.device import check_cutoff, device_name
from polyjax.errors import UnseenPhase, check_choice
from polyjax.io import Trajectory
from polyjax.io.annotated import FORMATS, Columns
from polyjax.io.formats.lammps_data import viewer_topology
from polyjax.io.inputs import describe_unit, select_frames
from polyjax.io.reading import TrajectoryLike
from polyjax.io.tables import csv_bytes
from polyjax.io.text import located
from polyjax.models import check_as_trained, earlier_model
from polyjax.report.crystal.sections import crystal_sections
from polyjax.report.crystal.snapshots import Snapshots
from polyjax.store.recorder import Recorder, describe_pass
from polyjax.store.workspace import has_outgrown
from polyjax.system.frame import Frame

NAME = "crystal_ae"
BONDS = "bonds.data"
TABLES = *RUN_TABLES, *FRAME_TABLES

_log = logging.getLogger(__name__)


def analyze_crystal(trajectory: TrajectoryLike, **settings: Any) -> Result:
    """Find the crystalline beads in every frame of a run, and follow the crystal through time.

    This is `experiment=crystal_ae`, with the same numbers. It writes nothing, and holds only a few
    frames in memory. The method is that of Bhardwaj, Sommer and Werner, Macromolecules 57, 9711,
    with a test for a lattice.

    Args:
        trajectory: A path, a glob or a list of them; a trajectory from `polyjax.read`; an
            MDAnalysis Universe or AtomGroup; or frames.
        **settings: The command's keys, such as `seed`, `R_max`, `chord` or `method="paper"`, with
            lengths in the units of the trajectory. Keys of `data` go by their short names:
            `topology`, `frames`, `thermo`, `types`, `molecules`, `runs`, `periodic` and `dt`.
            `model` takes a model or its folder, and `method` a `Method` too.

    Returns:
        A result with the tables `crystallinity`, `measures`, `domains`, `events`, `chains`,
        `stems`, `growth`, `scattering`, `fibre_pattern`, `pair_correlation` and,
        for a ramp, `heat_capacity`.

    >>> from polyjax import samples
    >>> result = analyze_crystal(samples.PVA_TRAJECTORY, frames="::11")
    >>> result.tables["crystallinity"]["ae"].round(1).tolist()
    [0.0, 0.1, 0.3]
    """
    chosen, whole, model = resolve_call(CrystalSettings, CrystalModel, trajectory, settings)
    return run_analysis(
        chosen, whole, model, Recorder({"experiment": NAME, "settings": asdict(chosen)})
    )


def run_analysis(
    settings: CrystalSettings,
    whole: Trajectory,
    given: CrystalModel | None,
    recorder: Recorder,
    parts: Callable[[int], Columns] | None = None,
) -> Result:
    """For the merge of a split run, `parts` gives the arrays of each labelled frame."""
    check_choice("labels_format", settings.labels_format, FORMATS)
    trajectory = select_frames(whole, settings.data.frames)
    check_figure_settings(settings.figures, settings.figure_column)
    parse_axis(settings.axis)
    thermo = Temperatures.of(settings, whole, trajectory)

    def go_through_frames(search: bool) -> Result:
        analysis = prepare(settings, trajectory, given, recorder, search)
        loop = Loop(analysis, recorder, f"labels.{settings.labels_format}")
        if parts is not None:
            loop.from_parts = partial(analysis.from_arrays, parts)
        with recorder.stage("label"):
            pictured: list[Snapshots] = []
            start = loop.run("Labelling frames", partial(_watch, pictured), analysis.recount)
        return _conclude(settings, analysis, loop, start, pictured, thermo)

    try:
        return go_through_frames(search=False)
    except UnseenPhase:
        if given is not None:
            raise
    _log.info("A frame holds a phase that the training frames lacked, so training begins again.")
    recorder.forget_frames()
    return go_through_frames(search=True)


def prepare(
    settings: CrystalSettings,
    trajectory: Trajectory,
    given: CrystalModel | None,
    recorder: Recorder,
    search: bool = False,
) -> CrystalAnalysis:
    """Choose what the settings leave open, and train a model unless there is one."""
    with recorder.stage("prepare"):
        alike, key_frames = with_key_frames(trajectory)
        with located(trajectory.sources[0].path):
            _ = key_frames[0].chains
        earlier = earlier_model(CrystalModel, recorder)
        if earlier and not given and _is_outgrown(earlier, alike):
            _log.info("The frames have outgrown the model, so training begins again.")
            earlier = None
        probe = _probe(
            settings, key_frames, given or (earlier if earlier and not earlier.only_phase else None)
        )
        # New frames may show a crystal by another chord than the melt suggested.
        if earlier is None or earlier.probe.descriptor != probe.descriptor:
            recorder.forget_frames()
            earlier = None
        model = earlier or given
        frames = PolymerFrames(alike, model.probe if model else probe)
        frames.check_no_solvent()
        thresholds = _thresholds(
            settings, model.thresholds if model else Thresholds.for_chord(probe.descriptor.chord)
        )
        link_distance = (model and model.link_distance) or frames.correlation.link_distance
        link_distance = _length(settings, "link_distance", link_distance, frames.first)
        radius = settings.scaled.compactness_radius * frames.probe.scale
        radius = _length(settings, "compactness_radius", radius, frames.first)
        check_smallest(settings.smallest_domain)
        _announce(trajectory, frames, link_distance)

    with recorder.stage("train"):
        checkpoints = replace(recorder.checkpoints, prefix="again-" * search)
        model = model or train_model(frames, settings.method, settings.seed, checkpoints, search)
        model = replace(model, thresholds=thresholds, link_distance=link_distance)
        if earlier is None:
            recorder.keep_model(model.save)
    trajectory = replace(trajectory, held=alike.held)
    return CrystalAnalysis(
        trajectory, model, frames, radius, settings.smallest_domain, settings.local_order
    )


def _is_outgrown(model: CrystalModel, trajectory: Trajectory) -> bool:
    seen = model.training.get("of_frames", 0)  # 0.3 did not record it
    if not seen or has_outgrown(len(trajectory), seen):
        return True
    return shows_more(PolymerFrames(trajectory, model.probe), seen, model.training["core_counts"])


def used_settings(analysis: CrystalAnalysis) -> dict[str, Any]:
    model = analysis.model
    return asdict(model.probe.descriptor) | {
        "sl_threshold": model.thresholds.sl,
        "ao_threshold": model.thresholds.ao,
        "compactness_radius": analysis.compactness_radius,
        "link_distance": analysis.link_distance,
        "method": model.training["method"],
    }


def _watch(pictured: list[Snapshots], index: int, measured: RunFrame) -> None:
    """Only the run with the most crystal is pictured, so the best so far and the latest stay."""
    run, labelled = measured
    if not pictured or pictured[-1].run.span != run.span:
        pictured[:] = [*nlargest(1, pictured, key=lambda each: each.most_crystal), Snapshots(run)]
    pictured[-1].watch(index, labelled)


def _conclude(
    settings: CrystalSettings,
    analysis: CrystalAnalysis,
    loop: Loop,
    start: int,
    pictured: list[Snapshots],
    thermo: Temperatures,
) -> Result:
    """From the records of all frames to the measures, the tables and the report."""
    trajectory, model = analysis.trajectory, analysis.model
    with loop.recorder.stage("measure"):
        times, spans = trajectory.times, trajectory.run_spans
        runs = [join_records(loop.records, span, times, thermo.temperatures) for span in spans]
        featured = max(runs, key=lambda run: run.kinetics.fraction[:, 0].max())
        kept = [each for each in pictured if each.run.span.start == featured.first_frame]
        snapshots = kept[0] if kept else Snapshots(analysis.run_of(featured.first_frame))
        labelled, *shown = snapshots.choose(featured.kinetics, loop.measure)
        measures = Measures(trajectory.unit or "length unit", trajectory.time_unit)
        is_box_fixed = len(featured.box_volumes) > 1 and not np.ptp(featured.box_volumes)
        measures.of_record(*thermo.of_run[featured.number], is_box_fixed, settings.pressure)
        frames, link_distance = snapshots.run.frames, analysis.link_distance
        axis = parse_axis(settings.axis)
        results = CrystalResults.of(
            runs, featured, labelled, frames, link_distance, measures, axis, settings.seed
        )

    system = {
        "fingerprint_size": model.probe.descriptor.size,
        "bond_length": model.probe.bond_length,
        "scale": model.probe.scale,
        "beads": len(frames.first),
        "strands": len(frames.first.chains),
        "time_unit": trajectory.time_unit,
    }
    passed = describe_pass(trajectory, start, frames.notes + notes_on_schemes(featured.kinetics))
    summary = loop.recorder.summarise(
        summarise(runs, featured) | measures.summary() | system | passed,
        **used_settings(analysis),
        axis=results.axis.tolist(),
    )
    summary["settings"]["data"]["thermo"] = thermo.source
    files = {name: partial(csv_bytes, table) for name, table in results.tables().items()}
    files[BONDS] = partial(viewer_topology, frames.first)
    draw = partial(crystal_sections, summary, model, results, *shown)
    return new_result("Crystallinity", summary, model, loop, files, draw)


def _probe(settings: CrystalSettings, key_frames: list[Frame], model: CrystalModel | None) -> Probe:
    keys = ("R_max", "dr", "n_max", "chord", "trans_angle")
    given = {key: value for key in keys if (value := getattr(settings, key)) is not None}
    if model is not None:
        check_as_trained(given, model.probe.descriptor)
        model.probe.check_same_polymer(key_frames)
        return model.probe
    scale = length_scale(bond_length(key_frames[0]))
    scaled = {key: round(getattr(settings.scaled, key) * scale, 12) for key in ("R_max", "dr")}
    probe = Probe.for_frames(key_frames, **scaled | given)
    check_cutoff(key_frames[0], probe.descriptor.R_max)
    return probe


def _length(settings: CrystalSettings, key: str, default: float, frame: Frame) -> float:
    length = default if getattr(settings, key) is None else getattr(settings, key)
    with located(key):
        check_cutoff(frame, length)
    return length


def _thresholds(settings: CrystalSettings, defaults: Thresholds) -> Thresholds:
    return Thresholds(
        defaults.sl if settings.sl_threshold is None else settings.sl_threshold,
        defaults.ao if settings.ao_threshold is None else settings.ao_threshold,
    )


def _announce(trajectory: Trajectory, frames: PolymerFrames, link_distance: float) -> None:
    probe, descriptor, first = frames.probe, frames.probe.descriptor, frames.first
    _log.info(
        f"Runs: {len(trajectory.run_spans):,}. Frames: {len(trajectory):,}. Beads: {len(first):,}, "
        f"of which {frames.n_analysed:,} are analysed. Strands: {len(first.chains):,}. "
        f"Device: {device_name()}.\n"
        f"{describe_unit(frames.trajectory)} Bond length {probe.bond_length:.3g}, scale "
        f"{probe.scale:g}: R_max={descriptor.R_max:g} dr={descriptor.dr:g} "
        f"n_max={descriptor.n_max} chord={descriptor.chord} link_distance={link_distance:g}"
    )
