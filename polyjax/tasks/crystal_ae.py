"""experiment=crystal_ae: from a trajectory to crystal labels, curves and a report."""

import logging
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from polyjax import samples
from polyjax.config import CrystalSettings
from polyjax.crystal import CrystalModel, Probe, Thresholds
from polyjax.crystal.analysis import Analyst
from polyjax.crystal.domains import DomainRule
from polyjax.crystal.findings import findings
from polyjax.crystal.fit import fit_series
from polyjax.crystal.series import Ends, Series
from polyjax.descriptors import Descriptor
from polyjax.descriptors.packing import packing
from polyjax.device import check_cutoff, device_name
from polyjax.errors import PolyjaxError, check_choice
from polyjax.frame import Frame
from polyjax.io import Trajectory
from polyjax.io.annotated import FORMATS
from polyjax.io.tables import read_temperatures, write_table
from polyjax.io.text import located
from polyjax.models import load_model_of
from polyjax.report.crystal import write_crystal_report
from polyjax.tasks.crystal_frames import NUCLEI_TABLES, Thermometer, histories, label_frames
from polyjax.tasks.inputs import check_as_trained, describe_unit, open_trajectory, select_frames
from polyjax.tasks.streaming import describe_pass, stream
from polyjax.tasks.workspace import MODEL, REPORT, Workspace, run_in

NAME = "crystal_ae"
TABLE, CORRELATION_TABLE = "crystallinity.csv", "pair_correlation.csv"

_LEAST_SOUND_RADIUS = 0.6  # of the default

_log = logging.getLogger(__name__)


def run(settings: CrystalSettings, folder: Path) -> None:
    check_choice("labels_format", settings.labels_format, FORMATS)
    whole = open_trajectory(settings.data, samples.PVA_TRAJECTORY)
    trajectory = select_frames(whole, settings.data.frames)
    thermometer = _thermometer(settings, whole)
    files = [source.path for source in whole.sources]
    inputs = [*files, settings.data.topology, settings.data.thermo, settings.model]
    results = (
        MODEL,
        TABLE,
        CORRELATION_TABLE,
        *NUCLEI_TABLES,
        REPORT,
        f"labels.{settings.labels_format}",
    )
    run_in(
        folder,
        NAME,
        settings,
        inputs,
        results,
        partial(_analyse, settings, trajectory, thermometer),
    )


def _analyse(
    settings: CrystalSettings,
    trajectory: Trajectory,
    thermometer: Thermometer | None,
    workspace: Workspace,
) -> dict[str, Any]:
    results = workspace.results
    with workspace.stage("prepare"):
        stored = None if settings.model is None else load_model_of(CrystalModel, settings.model)
        series = _series(settings, trajectory, stored)
        probe, chord = series.probe, series.probe.descriptor.chord
        thresholds = _thresholds(
            settings, stored.thresholds if stored else Thresholds.for_chord(chord)
        )
        packed = packing(series.last, probe.bond_length, series.chains)
        radius = _length(settings, "compactness_radius", probe.compactness_radius, series.first)
        link_distance = _length(settings, "link_distance", packed.link_distance, series.first)
        rule = DomainRule(link_distance, chord, settings.smallest_domain)
        _announce(trajectory, series, rule)

    with workspace.stage("train"):
        if not (results / MODEL).exists():
            model = stored or fit_series(
                series, settings.method, thresholds, settings.seed, workspace.checkpoints
            )
            replace(model, thresholds=thresholds).save(results / MODEL)
        model = load_model_of(CrystalModel, results / MODEL)

    with workspace.stage("label"):
        analyst = Analyst(model, series, radius, rule, settings.local_order)
        labels_path = results / f"labels.{settings.labels_format}"
        records, start = stream(
            partial(label_frames, analyst),
            len(series),
            labels_path,
            workspace.journal,
            "Labelling frames",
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
            | describe_pass(trajectory, start, _notes(probe))
        )
        summary["settings"] |= asdict(probe.descriptor) | {
            "sl_threshold": thresholds.sl,
            "ao_threshold": thresholds.ao,
            "compactness_radius": radius,
            "link_distance": link_distance,
            "method": model.training["method"],
        }
        write_crystal_report(results / REPORT, summary, kinetics, nuclei, packed, analyst)
    return summary


def _series(
    settings: CrystalSettings, trajectory: Trajectory, stored: CrystalModel | None
) -> Series:
    keys = ("R_max", "dr", "n_max", "chord", "trans_angle")
    given = {key: value for key in keys if (value := getattr(settings, key)) is not None}
    ends = Ends.of(trajectory)
    with located(trajectory.sources[0].path):
        _ = ends.first.chains
    if stored is None:
        series = Series.prepare(ends, Probe.for_frames([ends.first, ends.last], **given))
        check_cutoff(ends.first, series.probe.descriptor.R_max)
        return series
    check_as_trained(given, stored.probe.descriptor)
    return stored.series(ends)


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


def _thermometer(settings: CrystalSettings, whole: Trajectory) -> Thermometer | None:
    """The temperature at given steps, and NaN outside those that the user's record covers."""
    ramp = [value for value in (settings.T_start, settings.T_end) if value is not None]
    if len(ramp) == 1 or (ramp and settings.data.thermo is not None):
        raise PolyjaxError(
            "The temperature is given in part, or twice.",
            "Give both T_start and T_end, or data.thermo alone.",
        )
    if ramp:
        steps, temperatures = np.array([whole[0].step, whole[-1].step]), np.array(ramp)
        if steps[0] >= steps[1]:
            raise PolyjaxError(
                f"T_start and T_end need rising steps, but these run from {steps[0]} to "
                f"{steps[1]}.",
                "Leave both out.",
            )
    elif settings.data.thermo is not None or settings.data.path is None:
        steps, temperatures = read_temperatures(Path(settings.data.thermo or samples.PVA_THERMO))
    else:
        return None
    return lambda at: np.interp(at, steps, temperatures, left=np.nan, right=np.nan)


def _notes(probe: Probe) -> list[str]:
    radius, default = probe.descriptor.R_max, Descriptor.scaled(probe.scale).R_max
    if radius >= _LEAST_SOUND_RADIUS * default:
        return []
    return [
        f"R_max={radius:g} is only {radius / probe.bond_length:.1f} bonds, where a bead sees "
        "little but its own chain, so ae, sf and ao take straight chain for crystal. The default "
        f"for this polymer is {default:g}."
    ]


def _announce(trajectory: Trajectory, series: Series, rule: DomainRule) -> None:
    probe, descriptor, first = series.probe, series.probe.descriptor, series.first
    _log.info(
        f"Frames: {len(trajectory):,}. Beads: {len(first):,}, of which {series.n_analysed:,} are "
        f"analysed. Strands: {len(first.chains):,}. Device: {device_name()}.\n"
        f"{describe_unit(trajectory)} Bond length {probe.bond_length:.3g}, scale {probe.scale:g}: "
        f"R_max={descriptor.R_max:g} dr={descriptor.dr:g} n_max={descriptor.n_max} "
        f"chord={descriptor.chord} link_distance={rule.link_distance:g}"
    )
