"""From a trajectory to crystal labels, curves and figures: read, train, label, measure."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from polyjax import samples
from polyjax.analysis.arguments import resolve_call
from polyjax.config import CrystalSettings
from polyjax.crystal import CrystalModel, Probe, Thresholds, Tracker
from polyjax.crystal.domains import DomainRule
from polyjax.crystal.fit import train_model
from polyjax.crystal.frames import ChainFrames, with_key_frames
from polyjax.crystal.labelling import LabelledFrame, Labeller
from polyjax.crystal.records import FRAME_TABLES, annotate, join_records, with_survivors
from polyjax.crystal.snapshots import Snapshots
from polyjax.crystal.summary import notes_on_schemes, summarise
from polyjax.descriptors.scale import bond_length, length_scale
from polyjax.device import check_cutoff, device_name
from polyjax.errors import PolyjaxError, UnseenPhase, check_choice
from polyjax.io import Trajectory
from polyjax.io.annotated import FORMATS, AnnotatedFrame, Record
from polyjax.io.reading import TrajectoryLike
from polyjax.io.text import located
from polyjax.io.thermo import ramp_temperatures, recorded_temperatures
from polyjax.report.crystal.sections import crystal_sections
from polyjax.results.computed import ComputedResult
from polyjax.results.inputs import check_as_trained, describe_unit, select_frames
from polyjax.results.recorder import Recorder, describe_pass
from polyjax.results.result import Result
from polyjax.system.frame import Frame

NAME = "crystal_ae"
TABLE, CORRELATION_TABLE = "crystallinity.csv", "pair_correlation.csv"
TABLES = TABLE, CORRELATION_TABLE, *FRAME_TABLES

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
            `topology`, `frames`, `thermo`, `types`, `molecules`, `runs` and `periodic`. `model`
            takes a model or its folder, and `method` a `Method` too.

    Returns:
        A result with the tables `crystallinity`, `domains`, `events`, `chains` and
        `pair_correlation`.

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
    thermo, temperatures = _temperatures(settings, whole, trajectory)

    def go_through_frames(search: bool) -> ComputedResult:
        labeller = prepare(settings, trajectory, given, recorder, search)
        result = _label_frames(settings, labeller, label, temperatures, recorder)
        result.summary["settings"]["data"]["thermo"] = thermo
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
) -> Labeller:
    """Choose what the settings leave open, and train a model unless there is one."""
    with recorder.stage("prepare"):
        trajectory, key_frames = with_key_frames(trajectory)
        with located(trajectory.sources[0].path):
            _ = key_frames[0].chains
        earlier = recorder.earlier_model(CrystalModel)
        probe = _probe(
            settings, key_frames, given or (earlier if earlier and not earlier.only_phase else None)
        )
        # New frames may show a crystal by another chord than the melt suggested.
        if earlier is None or earlier.probe.descriptor != probe.descriptor:
            recorder.forget_frames()
            earlier = None
        model = earlier or given
        frames = ChainFrames(trajectory, model.probe if model else probe)
        thresholds = _thresholds(
            settings, model.thresholds if model else Thresholds.for_chord(probe.descriptor.chord)
        )
        link_distance = (model and model.link_distance) or frames.correlation.link_distance
        link_distance = _length(settings, "link_distance", link_distance, frames.first)
        radius = settings.scaled.compactness_radius * frames.probe.scale
        radius = _length(settings, "compactness_radius", radius, frames.first)
        rule = DomainRule(link_distance, probe.descriptor.chord, settings.smallest_domain)
        _announce(frames, rule)

    with recorder.stage("train"):
        checkpoints = replace(recorder.checkpoints, prefix="again-" * search)
        model = model or train_model(frames, settings.method, settings.seed, checkpoints, search)
        model = replace(model, thresholds=thresholds, link_distance=link_distance)
        if earlier is None:
            recorder.keep_model(model)
    return Labeller(model, frames, radius, rule, settings.local_order)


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
    labeller: Labeller,
    label: Label,
    temperatures: Float[np.ndarray, " frames"] | None,
    recorder: Recorder,
) -> ComputedResult:
    frames, model = labeller.frames, labeller.model

    def annotated(indices: range, before: Record | None) -> Iterator[AnnotatedFrame]:
        tracker = Tracker()
        if before is not None and indices:
            (previous,) = label(labeller, [indices.start - 1])
            tracker = Tracker(
                np.array([0, *before["names"]])[previous.domains.of_bead], before["named"]
            )
        return annotate(frames, snapshots.watch(indices, label(labeller, indices)), tracker)

    with recorder.stage("label"):
        snapshots, name = Snapshots(labeller), f"labels.{settings.labels_format}"
        recount = partial(with_survivors, last=labeller.last.labels)
        records, start = recorder.record_frames(
            annotated, len(frames), name, "Labelling frames", recount
        )

    kinetics, nuclei = join_records(records, frames.n_analysed, temperatures)
    system = {
        "fingerprint_size": model.probe.descriptor.size,
        "bond_length": model.probe.bond_length,
        "scale": model.probe.scale,
        "beads": len(frames.first),
        "strands": len(frames.first.chains),
    }
    passed = describe_pass(frames.trajectory, start, frames.notes + notes_on_schemes(kinetics))
    summary = recorder.summarise(
        summarise(kinetics) | nuclei.summary() | system | passed, **used_settings(labeller)
    )
    tables = {
        TABLE: kinetics.table() | nuclei.table() | {"oriented": kinetics.oriented},
        CORRELATION_TABLE: dict(
            zip(("r", "g", "g_between_chains"), frames.correlation, strict=True)
        ),
    }
    draw = partial(
        crystal_sections,
        summary,
        model,
        kinetics,
        nuclei,
        frames.correlation,
        snapshots.choose(kinetics),
    )
    return ComputedResult(
        summary, model, "Crystallinity", tables, draw, name, annotated, records, recorder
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


def _temperatures(
    settings: CrystalSettings, whole: Trajectory, analysed: Trajectory
) -> tuple[str | None, Float[np.ndarray, " frames"] | None]:
    """The record that is used, if any, and the temperature of each analysed frame."""
    ramp, thermo = (
        [each for each in (settings.T_start, settings.T_end) if each is not None],
        settings.data.thermo,
    )
    if len(ramp) == 1 or (ramp and thermo is not None):
        raise PolyjaxError(
            "The temperature is given in part, or twice.",
            "Give both T_start and T_end, or data.thermo alone.",
        )
    if not ramp and thermo is None:
        if set(whole.files) != {samples.PVA_TRAJECTORY}:
            return None, None
        thermo = str(samples.PVA_THERMO)
    analysed.check_one_run()
    run = whole[np.flatnonzero(whole.runs == analysed.runs[0]).tolist()]
    of_run = (
        ramp_temperatures(run, *ramp)
        if thermo is None
        else recorded_temperatures(run, Path(thermo))
    )
    of_frame = dict(zip(run.entries, of_run, strict=True))
    return thermo, np.array([of_frame[each] for each in analysed.entries])


def _announce(frames: ChainFrames, rule: DomainRule) -> None:
    probe, descriptor, first = frames.probe, frames.probe.descriptor, frames.first
    _log.info(
        f"Frames: {len(frames):,}. Beads: {len(first):,}, of which {frames.n_analysed:,} are "
        f"analysed. Strands: {len(first.chains):,}. Device: {device_name()}.\n"
        f"{describe_unit(frames.trajectory)} Bond length {probe.bond_length:.3g}, scale "
        f"{probe.scale:g}: R_max={descriptor.R_max:g} dr={descriptor.dr:g} "
        f"n_max={descriptor.n_max} chord={descriptor.chord} link_distance={rule.link_distance:g}"
    )
