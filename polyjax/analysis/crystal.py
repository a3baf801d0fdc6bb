"""From a trajectory to crystal labels, curves and figures: read, train, label, measure."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from polyjax.analysis.arguments import resolve_call
from polyjax.analysis.thermo import Thermo
from polyjax.config import CrystalSettings
from polyjax.crystal import CrystalModel, Probe, Thresholds, Tracker
from polyjax.crystal.domains import DomainRule
from polyjax.crystal.findings import RUN_TABLES, Findings
from polyjax.crystal.fit import train_model
from polyjax.crystal.frames import ChainFrames, with_key_frames
from polyjax.crystal.hermans import parse_axis
from polyjax.crystal.labelling import LabelledFrame, Labeller, Labellers
from polyjax.crystal.measures import Measures
from polyjax.crystal.records import FRAME_TABLES, annotate, join_records, with_survivors
from polyjax.crystal.sampling import shows_more
from polyjax.crystal.snapshots import Snapshots
from polyjax.crystal.summary import notes_on_schemes, summarise
from polyjax.descriptors.scale import bond_length, length_scale
from polyjax.device import check_cutoff, device_name
from polyjax.errors import UnseenPhase, check_choice
from polyjax.io import Trajectory
from polyjax.io.annotated import FORMATS, AnnotatedFrame, Columns, Record
from polyjax.io.lammps_writing import viewer_topology
from polyjax.io.reading import TrajectoryLike
from polyjax.io.text import located
from polyjax.report.crystal.sections import crystal_sections
from polyjax.results.computed import ComputedResult
from polyjax.results.growth import has_outgrown
from polyjax.results.inputs import check_as_trained, describe_unit, select_frames
from polyjax.results.recorder import Recorder, describe_pass
from polyjax.results.result import Result, check_figure_settings
from polyjax.system.frame import Frame

NAME = "crystal_ae"
BONDS = "bonds.data"
TABLES = *RUN_TABLES, *FRAME_TABLES

Label = Callable[[Labeller, Iterable[int]], Iterator[LabelledFrame]]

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
    label: Label = Labeller.label,
) -> ComputedResult:
    """`label` gives the labelled frames, which the merge of a split run has on disk."""
    check_choice("labels_format", settings.labels_format, FORMATS)
    trajectory = select_frames(whole, settings.data.frames)
    check_figure_settings(settings.figures, settings.figure_column)
    parse_axis(settings.axis)
    thermo = Thermo.of(settings, whole, trajectory)

    def go_through_frames(search: bool) -> ComputedResult:
        labellers = prepare(settings, trajectory, given, recorder, search)
        result = _label_frames(settings, labellers, label, thermo, recorder)
        result.summary["settings"]["data"]["thermo"] = thermo.source
        return result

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
) -> Labellers:
    """Choose what the settings leave open, and train a model unless there is one."""
    with recorder.stage("prepare"):
        alike, key_frames = with_key_frames(trajectory)
        with located(trajectory.sources[0].path):
            _ = key_frames[0].chains
        earlier = recorder.earlier_model(CrystalModel)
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
        frames = ChainFrames(alike, model.probe if model else probe)
        frames.check_no_solvent()
        thresholds = _thresholds(
            settings, model.thresholds if model else Thresholds.for_chord(probe.descriptor.chord)
        )
        link_distance = (model and model.link_distance) or frames.correlation.link_distance
        link_distance = _length(settings, "link_distance", link_distance, frames.first)
        radius = settings.scaled.compactness_radius * frames.probe.scale
        radius = _length(settings, "compactness_radius", radius, frames.first)
        rule = DomainRule(link_distance, probe.descriptor.chord, settings.smallest_domain)
        _announce(trajectory, frames, rule)

    with recorder.stage("train"):
        checkpoints = replace(recorder.checkpoints, prefix="again-" * search)
        model = model or train_model(frames, settings.method, settings.seed, checkpoints, search)
        model = replace(model, thresholds=thresholds, link_distance=link_distance)
        if earlier is None:
            recorder.keep_model(model)
    return Labellers(trajectory, Labeller(model, frames, radius, rule, settings.local_order))


def _is_outgrown(model: CrystalModel, trajectory: Trajectory) -> bool:
    seen = model.training.get("of_frames", 0)  # 0.3 did not record it
    if not seen or has_outgrown(len(trajectory), seen):
        return True
    return shows_more(ChainFrames(trajectory, model.probe), seen, model.training["core_counts"])


def used_settings(labeller: Labeller) -> dict[str, Any]:
    model = labeller.model
    return asdict(model.probe.descriptor) | {
        "sl_threshold": model.thresholds.sl,
        "ao_threshold": model.thresholds.ao,
        "compactness_radius": labeller.compactness_radius,
        "link_distance": labeller.rule.link_distance,
        "method": model.training["method"],
    }


def _label_frames(
    settings: CrystalSettings,
    labellers: Labellers,
    label: Label,
    thermo: Thermo,
    recorder: Recorder,
) -> ComputedResult:
    trajectory, template = labellers.trajectory, labellers.template
    # Only the run with the most crystal is pictured, so only its snapshots are kept.
    pictured: list[tuple[float, Snapshots]] = []

    def annotated(indices: range, before: Record | None) -> Iterator[AnnotatedFrame]:
        for labeller, own in labellers.by_run(indices):
            tracker, snapshots, most = Tracker(), Snapshots(labeller), 0.0
            if own[0] and before is not None:
                (previous,) = label(labeller, [own[0] - 1])
                names = np.array([0, *before["names"]])
                tracker = Tracker(names[previous.domains.of_bead], before["named"])
            labelled = snapshots.watch(own, label(labeller, own))
            for each in annotate(labeller.frames, labelled, tracker, labeller.rule.link_distance):
                most = max(most, each.record["counts"]["shared"][0][0] / each.record["analysed"])
                yield each
            pictured[:] = [max([*pictured, (most, snapshots)], key=lambda each: each[0])]

    def recount(record: Record, columns: Columns) -> Record:
        labeller = labellers.of_frame(int(np.argmax(run_numbers == record["run"])))
        return with_survivors(record, columns, labeller.last.labels)

    with recorder.stage("label"):
        name, run_numbers = f"labels.{settings.labels_format}", trajectory.runs
        records, start = recorder.record_frames(
            annotated, len(trajectory), name, "Labelling frames", recount
        )

    with recorder.stage("measure"):
        times = trajectory.times
        runs = [join_records(records, span, times, thermo.temperatures) for span in labellers.spans]
        featured = max(runs, key=lambda run: run.kinetics.fraction[:, 0].max())
        kept = [each for _, each in pictured if each.labeller.first_frame == featured.first_frame]
        snapshots = kept[0] if kept else Snapshots(labellers.of_frame(featured.first_frame))
        measures = Measures(trajectory.unit or "length unit", trajectory.time_unit)
        is_box_fixed = len(featured.box_volumes) > 1 and not np.ptp(featured.box_volumes)
        measures.of_record(*thermo.of_run[featured.number], is_box_fixed, settings.pressure)
        axis = parse_axis(settings.axis)
        findings = Findings.of(runs, featured, snapshots, measures, axis, settings.seed)

    model, frames = template.model, snapshots.labeller.frames
    system = {
        "fingerprint_size": model.probe.descriptor.size,
        "bond_length": model.probe.bond_length,
        "scale": model.probe.scale,
        "beads": len(frames.first),
        "strands": len(frames.first.chains),
        "time_unit": trajectory.time_unit,
    }
    passed = describe_pass(trajectory, start, frames.notes + notes_on_schemes(featured.kinetics))
    summary = recorder.summarise(
        summarise(runs, featured) | findings.measures.summary() | system | passed,
        **used_settings(template),
        axis=findings.axis.tolist(),
    )
    draw = partial(crystal_sections, summary, model, findings)
    return ComputedResult(
        summary,
        model,
        "Crystallinity",
        findings.tables(),
        draw,
        name,
        annotated,
        records,
        recorder,
        {BONDS: partial(viewer_topology, frames.first)},
    )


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


def _announce(trajectory: Trajectory, frames: ChainFrames, rule: DomainRule) -> None:
    probe, descriptor, first = frames.probe, frames.probe.descriptor, frames.first
    _log.info(
        f"Runs: {len(trajectory.run_spans):,}. Frames: {len(trajectory):,}. Beads: {len(first):,}, "
        f"of which {frames.n_analysed:,} are analysed. Strands: {len(first.chains):,}. "
        f"Device: {device_name()}.\n"
        f"{describe_unit(frames.trajectory)} Bond length {probe.bond_length:.3g}, scale "
        f"{probe.scale:g}: R_max={descriptor.R_max:g} dr={descriptor.dr:g} "
        f"n_max={descriptor.n_max} chord={descriptor.chord} link_distance={rule.link_distance:g}"
    )
