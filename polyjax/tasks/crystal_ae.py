"""experiment=crystal_ae: from a trajectory to crystal labels, curves and a report."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from polyjax import samples
from polyjax.config import CrystalSettings
from polyjax.crystal import CrystalModel, Thresholds
from polyjax.crystal.domains import DomainRule
from polyjax.crystal.fit import fit_series
from polyjax.crystal.frames import ChainFrames
from polyjax.crystal.labelling import LabelledFrame, Labeller
from polyjax.crystal.saved import load_analysis, save_analysis
from polyjax.crystal.summary import findings
from polyjax.descriptors.correlation import PairCorrelation, pair_correlation
from polyjax.device import device_name
from polyjax.errors import PolyjaxError, check_choice
from polyjax.io import Trajectory
from polyjax.io.annotated import FORMATS
from polyjax.io.tables import write_table
from polyjax.models import load_model_of
from polyjax.report.album import Album
from polyjax.report.crystal.sections import write_crystal_report
from polyjax.results.growth import MODEL
from polyjax.results.identity import identify
from polyjax.results.inputs import describe_unit, open_trajectory, select_frames
from polyjax.results.streaming import describe_pass, stream
from polyjax.results.workspace import REPORT, Workspace, run_in
from polyjax.runtime.progress import is_whole_archive, track
from polyjax.tasks.crystal_frames import NUCLEI_TABLES, Thermometer, histories, label_frames
from polyjax.tasks.crystal_growth import recount_survivors, still_serves
from polyjax.tasks.crystal_inputs import (
    choose_length,
    choose_series,
    choose_thermometer,
    choose_thresholds,
)
from polyjax.tasks.parts import find_parts, share_of

NAME = "crystal_ae"
TABLE, CORRELATION_TABLE = "crystallinity.csv", "pair_correlation.csv"

_SAVED = "labelled-frames"

_log = logging.getLogger(__name__)


def run(settings: CrystalSettings, folder: Path) -> None:
    check_choice("labels_format", settings.labels_format, FORMATS)
    whole = open_trajectory(settings.data, samples.PVA_TRAJECTORY)
    trajectory = select_frames(whole, settings.data.frames)
    thermometer = choose_thermometer(settings, whole)
    files = [source.path for source in whole.sources]
    inputs = [*files, settings.data.topology, settings.data.thermo, settings.model]
    # Called only for a split run, since it reads the input once more.
    whole_id = partial(identify, NAME, replace(settings, part=None, parts=None, merge=None), inputs)
    share = share_of(settings, len(trajectory))
    if settings.part is not None:
        if settings.model is None or settings.merge is not None:
            raise PolyjaxError(
                "A part needs a stored model, and cannot merge.",
                "Train one first, as with data.frames=::10, and give it as model=.",
            )
        work = partial(_analyse_part, settings, trajectory, share, whole_id())
        run_in(folder, NAME, settings, inputs, [_SAVED], work)
        return
    parts = [] if settings.merge is None else find_parts(Path(settings.merge), whole_id())
    labels = f"labels.{settings.labels_format}"
    results = MODEL, TABLE, CORRELATION_TABLE, *NUCLEI_TABLES, REPORT, labels
    work = partial(_analyse, settings, trajectory, thermometer, parts)
    run_in(folder, NAME, settings, inputs, results, work, trajectory)


def _prepare(
    settings: CrystalSettings, trajectory: Trajectory, workspace: Workspace
) -> tuple[Labeller, PairCorrelation]:
    with workspace.stage("prepare"):
        stored = None if settings.model is None else load_model_of(CrystalModel, settings.model)
        serves = partial(still_serves, trajectory) if stored is None else lambda *_: True
        stored = workspace.earlier_model(CrystalModel, serves) or stored
        series = choose_series(settings, trajectory, stored)
        probe, chord = series.probe, series.probe.descriptor.chord
        thresholds = choose_thresholds(
            settings, stored.thresholds if stored else Thresholds.for_chord(chord)
        )
        packed = pair_correlation(series.last, probe.bond_length, series.chains)
        radius = choose_length(
            settings, "compactness_radius", probe.compactness_radius, series.first
        )
        link_distance = choose_length(settings, "link_distance", packed.link_distance, series.first)
        rule = DomainRule(link_distance, chord, settings.smallest_domain)
        _announce(trajectory, series, rule)

    with workspace.stage("train"):
        if not (path := workspace.results / MODEL).exists():
            model = stored or fit_series(
                series, settings.method, thresholds, settings.seed, workspace.checkpoints
            )
            replace(model, thresholds=thresholds).save(path)
        model = load_model_of(CrystalModel, path)
    return Labeller(model, series, radius, rule, settings.local_order), packed


def _analyse_part(
    settings: CrystalSettings,
    trajectory: Trajectory,
    share: range,
    whole_id: str,
    workspace: Workspace,
) -> dict[str, Any]:
    labeller, _ = _prepare(settings, trajectory, workspace)
    (folder := workspace.results / _SAVED).mkdir(exist_ok=True)
    missing = [index for index in share if not is_whole_archive(folder / f"{index}.npz")]
    with workspace.stage("label"):
        analyses = track(
            labeller.analyse(missing), "Labelling frames", len(share), len(share) - len(missing)
        )
        for index, analysis in zip(missing, analyses, strict=True):
            save_analysis(folder / f"{index}.npz", analysis)
    answer = f"Frames {share[0]:,} to {share[-1]:,} are labelled; merge= joins the parts."
    passed = describe_pass(trajectory[share.start : share.stop], len(share) - len(missing), [])
    return workspace.summarise({"answer": answer, "whole_id": whole_id} | passed, **_used(labeller))


def _analyse(
    settings: CrystalSettings,
    trajectory: Trajectory,
    thermometer: Thermometer | None,
    parts: list[Path],
    workspace: Workspace,
) -> dict[str, Any]:
    saved = {int(path.stem): path for part in parts for path in part.glob(f"{_SAVED}/[0-9]*.npz")}
    if parts and (whole := sum(map(is_whole_archive, saved.values()))) < len(trajectory):
        raise PolyjaxError(
            f"The parts hold {whole} of {len(trajectory)} frames undamaged.",
            "Run them again with overwrite=true.",
        )
    labeller, packed = _prepare(settings, trajectory, workspace)
    results, model, series = workspace.results, labeller.model, labeller.series
    probe = model.probe

    def load(indices: Iterable[int]) -> Iterator[LabelledFrame]:
        return (load_analysis(saved[index], labeller.last) for index in indices)

    with workspace.stage("label"):
        album = Album(labeller)
        label = partial(
            label_frames, series, partial(album.watch, load if parts else labeller.analyse)
        )
        labels_path = results / f"labels.{settings.labels_format}"
        recount = partial(recount_survivors, labeller.last.labels)
        records, start = stream(
            label, len(series), labels_path, workspace.journal, "Labelling frames", recount
        )

    with workspace.stage("report"):
        kinetics, nuclei = histories(records, series.n_analysed, thermometer)
        write_table(results / TABLE, kinetics.table() | nuclei.table())
        write_table(
            results / CORRELATION_TABLE,
            dict(zip(("r", "g", "g_between_chains"), packed, strict=True)),
        )
        summary = workspace.summarise(
            findings(kinetics)
            | nuclei.findings()
            | {
                "fingerprint_size": probe.descriptor.size,
                "bond_length": probe.bond_length,
                "scale": probe.scale,
                "beads": len(series.first),
                "strands": len(series.first.chains),
            }
            | describe_pass(trajectory, start, series.notes),
            **_used(labeller),
        )
        if thermometer and settings.data.thermo is None and settings.T_start is None:
            summary["settings"]["data"]["thermo"] = str(samples.PVA_THERMO)
        write_crystal_report(results / REPORT, summary, kinetics, nuclei, packed, album)
    return summary


def _used(labeller: Labeller) -> dict[str, Any]:
    model = labeller.model
    return asdict(model.probe.descriptor) | {
        "sl_threshold": model.thresholds.sl,
        "ao_threshold": model.thresholds.ao,
        "compactness_radius": labeller.compactness_radius,
        "link_distance": labeller.rule.link_distance,
        "method": model.training["method"],
    }


def _announce(trajectory: Trajectory, series: ChainFrames, rule: DomainRule) -> None:
    probe, descriptor, first = series.probe, series.probe.descriptor, series.first
    _log.info(
        f"Frames: {len(trajectory):,}. Beads: {len(first):,}, of which {series.n_analysed:,} are "
        f"analysed. Strands: {len(first.chains):,}. Device: {device_name()}.\n"
        f"{describe_unit(trajectory)} Bond length {probe.bond_length:.3g}, scale {probe.scale:g}: "
        f"R_max={descriptor.R_max:g} dr={descriptor.dr:g} n_max={descriptor.n_max} "
        f"chord={descriptor.chord} link_distance={rule.link_distance:g}"
    )
