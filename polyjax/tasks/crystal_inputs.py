"""What `crystal_ae` takes from its settings, and from the data where they are silent."""

from pathlib import Path

import numpy as np

from polyjax import samples
from polyjax.config import CrystalSettings
from polyjax.crystal import CrystalModel, Probe, Thresholds
from polyjax.crystal.frames import ChainFrames, FirstAndLast
from polyjax.device import check_cutoff
from polyjax.errors import PolyjaxError
from polyjax.io import Trajectory
from polyjax.io.text import located
from polyjax.io.thermo import ramp_temperatures, recorded_temperatures
from polyjax.results.inputs import check_as_trained, select_frames
from polyjax.system.frame import Frame
from polyjax.tasks.crystal_frames import Thermometer


def choose_series(
    settings: CrystalSettings, trajectory: Trajectory, stored: CrystalModel | None
) -> ChainFrames:
    keys = ("R_max", "dr", "n_max", "chord", "trans_angle")
    given = {key: value for key in keys if (value := getattr(settings, key)) is not None}
    ends = FirstAndLast.of(trajectory)
    with located(trajectory.sources[0].path):
        _ = ends.first.chains
    if stored is None:
        series = ChainFrames.prepare(ends, Probe.for_frames([ends.first, ends.last], **given))
        check_cutoff(ends.first, series.probe.descriptor.R_max)
        return series
    check_as_trained(given, stored.probe.descriptor)
    return stored.series(ends)


def choose_length(settings: CrystalSettings, key: str, default: float, frame: Frame) -> float:
    length = default if getattr(settings, key) is None else getattr(settings, key)
    with located(key):
        check_cutoff(frame, length)
    return length


def choose_thresholds(settings: CrystalSettings, defaults: Thresholds) -> Thresholds:
    return Thresholds(
        defaults.sl if settings.sl_threshold is None else settings.sl_threshold,
        defaults.ao if settings.ao_threshold is None else settings.ao_threshold,
    )


def choose_thermometer(settings: CrystalSettings, whole: Trajectory) -> Thermometer | None:
    """The temperature at the analysed frames' steps, and NaN where the user's record has none."""
    ramp = [value for value in (settings.T_start, settings.T_end) if value is not None]
    if len(ramp) == 1 or (ramp and settings.data.thermo is not None):
        raise PolyjaxError(
            "The temperature is given in part, or twice.",
            "Give both T_start and T_end, or data.thermo alone.",
        )
    if not ramp and settings.data.thermo is None and settings.data.path is not None:
        return None
    analysed = select_frames(whole, settings.data.frames)
    analysed.check_one_run()
    run = whole[np.flatnonzero(whole.runs == analysed.runs[0]).tolist()]
    of_run = (
        ramp_temperatures(run, *ramp)
        if ramp
        else recorded_temperatures(run, Path(settings.data.thermo or samples.PVA_THERMO))
    )
    of_frame = dict(zip(run.entries, of_run, strict=True))
    steps, temperatures = analysed.steps, np.array([of_frame[each] for each in analysed.entries])
    of_step = dict(zip(steps.tolist(), temperatures, strict=True))

    def at(wanted: np.ndarray) -> np.ndarray:
        if np.array_equal(wanted, steps):  # a step may come twice, in different stages
            return temperatures
        return np.array([of_step.get(step, np.nan) for step in wanted.tolist()])

    return at
