"""experiment=crystal_ae: from a trajectory to crystal labels, curves and a report."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from polyjax import samples
from polyjax.config import CrystalSettings
from polyjax.crystal import SCHEMES, CrystalModel, Labels, Probe, Thresholds, fit_crystal
from polyjax.crystal.findings import findings
from polyjax.crystal.kinetics import Kinetics
from polyjax.crystal.probe import Measurement
from polyjax.crystal.series import Series
from polyjax.crystal.tally import Tally, tally
from polyjax.descriptors import Descriptor
from polyjax.device import device_name, to_device
from polyjax.errors import PolyjaxError, check_choice
from polyjax.frame import Frame
from polyjax.io import Trajectory
from polyjax.io.annotated import FORMATS
from polyjax.io.tables import read_temperatures, write_table
from polyjax.io.text import located
from polyjax.models import load_model_of
from polyjax.report.crystal import write_crystal_report
from polyjax.tasks.inputs import check_as_trained, open_trajectory, select_frames
from polyjax.tasks.streaming import Analysed, describe_pass, stream
from polyjax.tasks.workspace import MODEL, REPORT, Workspace, run_in

NAME = "crystal_ae"
TABLE = "crystallinity.csv"

_LEAST_SOUND_RADIUS = 0.6  # of the default

_Thermometer = Callable[[np.ndarray], np.ndarray]

_log = logging.getLogger(__name__)


def run(settings: CrystalSettings, folder: Path) -> None:
    check_choice("labels_format", settings.labels_format, FORMATS)
    whole = open_trajectory(settings.data, samples.PVA_TRAJECTORY)
    trajectory = select_frames(whole, settings.data.frames)
    thermometer = _thermometer(settings, whole)
    files = [source.path for source in whole.sources]
    inputs = [*files, settings.data.topology, settings.data.thermo, settings.model]
    results = MODEL, TABLE, REPORT, f"labels.{settings.labels_format}"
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
    thermometer: _Thermometer | None,
    workspace: Workspace,
) -> dict[str, Any]:
    results = workspace.results
    with workspace.stage("prepare"):
        first = trajectory[0]
        with located(trajectory.sources[0].path):
            _ = first.chains
        stored = None if settings.model is None else load_model_of(CrystalModel, settings.model)
        probe = _probe(settings, first, stored)
        thresholds = _thresholds(settings, stored.thresholds if stored else Thresholds())
        radius = (
            probe.compactness_radius
            if settings.compactness_radius is None
            else settings.compactness_radius
        )
        with located("compactness_radius"):
            to_device(first, radius)
        _announce(trajectory, first, probe)

    with workspace.stage("train"):
        if not (results / MODEL).exists():
            model = stored or fit_crystal(
                trajectory, probe, settings.method, thresholds, settings.seed, workspace.checkpoints
            )
            replace(model, thresholds=thresholds).save(results / MODEL)
        model = load_model_of(CrystalModel, results / MODEL)

    with workspace.stage("label"):
        series = model.series(trajectory)
        labels_path = results / f"labels.{settings.labels_format}"
        label = partial(_label, series, model, radius)
        records, start = stream(
            label, len(series), labels_path, workspace.journal, "Labelling frames"
        )

    with workspace.stage("report"):
        steps = np.array([record["step"] for record in records])
        kinetics = Kinetics(
            steps,
            np.array([record["specific_volume"] for record in records]),
            None if thermometer is None else thermometer(steps),
            Tally(*map(np.array, zip(*(record["tally"] for record in records), strict=True))),
            series.n_analysed,
        )
        write_table(results / TABLE, kinetics.table())
        summary = workspace.summarise(
            findings(kinetics)
            | {
                "fingerprint_size": probe.descriptor.size,
                "bond_length": probe.bond_length,
                "scale": probe.scale,
                "beads": len(first),
                "strands": len(first.chains),
            }
            | describe_pass(trajectory, start, _notes(probe))
        )
        summary["settings"] |= asdict(probe.descriptor) | {
            "sl_threshold": thresholds.sl,
            "ao_threshold": thresholds.ao,
            "compactness_radius": radius,
            "method": model.training["method"],
        }
        write_crystal_report(results / REPORT, summary, kinetics, model, series)
    return summary


def _label(
    series: Series, model: CrystalModel, radius: float, indices: range
) -> Iterator[Analysed]:
    ((_, _, last),) = model.label_frames(series, [len(series) - 1])
    for frame, measurement, labels in model.label_frames(series, indices):
        counts = jax.device_get(tally(measurement, series.strands, labels, last, radius))
        record = {
            "step": frame.step,
            "specific_volume": frame.box.volume / len(frame),
            "tally": [values.tolist() for values in counts],
        }
        yield series.with_molecules(frame), _columns(measurement, labels), record


def _columns(measurement: Measurement, labels: Labels) -> dict[str, np.ndarray]:
    labels, orientation, stem_length = jax.device_get(
        (labels, measurement.description.orientation, measurement.description.stem_length)
    )
    # Viewers choke on NaN, and the labels already tell which beads were not analysed.
    return {
        **dict(zip(SCHEMES, labels.schemes, strict=True)),
        "probability": np.nan_to_num(labels.probability.round(4), nan=-1),
        "latent0": np.nan_to_num(labels.latent[:, 0]),
        "latent1": np.nan_to_num(labels.latent[:, 1]),
        "orientation": np.nan_to_num(orientation, nan=-1),
        "stem": np.asarray(stem_length),
    }


def _probe(settings: CrystalSettings, first: Frame, stored: CrystalModel | None) -> Probe:
    keys = ("R_max", "dr", "n_max", "chord", "trans_angle")
    given = {key: value for key in keys if (value := getattr(settings, key)) is not None}
    if stored is None:
        return Probe.for_frame(first, **given)
    check_as_trained(given, stored.probe.descriptor)
    return stored.probe


def _thresholds(settings: CrystalSettings, defaults: Thresholds) -> Thresholds:
    return Thresholds(
        defaults.sl if settings.sl_threshold is None else settings.sl_threshold,
        defaults.ao if settings.ao_threshold is None else settings.ao_threshold,
    )


def _thermometer(settings: CrystalSettings, whole: Trajectory) -> _Thermometer | None:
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


def _announce(trajectory: Trajectory, first: Frame, probe: Probe) -> None:
    descriptor = probe.descriptor
    analysed = Series.of(trajectory, probe, first).n_analysed
    _log.info(
        f"Frames: {len(trajectory):,}. Beads: {len(first):,}, of which {analysed:,} are analysed. "
        f"Strands: {len(first.chains):,}. Device: {device_name()}.\n"
        f"Bond length {probe.bond_length:.3g}, scale {probe.scale:g}: R_max={descriptor.R_max:g} "
        f"dr={descriptor.dr:g} n_max={descriptor.n_max} chord={descriptor.chord}"
    )
