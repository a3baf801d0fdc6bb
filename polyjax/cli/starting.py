"""The files of `start=`: reading them, and saying what they leave open."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from polyjax.cli.dynamics import Dynamics, assumed, dynamics_of
from polyjax.config import CopolymerMdSettings, CrystalMdSettings, SimulationSettings
from polyjax.errors import PolyjaxError
from polyjax.io.reading import find_files
from polyjax.md import Schedule
from polyjax.md.continuing import Start, read_start
from polyjax.md.schedule import Stage
from polyjax.store.folder import read_summary

COPOLYMER_FIELD = "copolymer"

_log = logging.getLogger(__name__)


class Origin(NamedTuple):
    start: Start
    dynamics: Dynamics
    wants_new_momenta: bool


Starts = dict[Path, Origin]


def read_starts(
    settings: CrystalMdSettings | CopolymerMdSettings,
    built_by: Sequence[str],
    defaults: dict[str, Any],
) -> Starts:
    """The last frame of each file of `start`, which replaces the settings that build chains."""
    if settings.start is None:
        if settings.topology is not None:
            raise PolyjaxError("topology is given without a start.", "Add start=FILE.")
        return {}
    if unused := [key for key in built_by if getattr(settings, key) is not None]:
        raise PolyjaxError(
            f"{unused[0]} is given beside a start, which has chains and a box of its own.",
            f"Leave it out, or give {unused[0]}=null.",
        )
    paths = settings.start if isinstance(settings.start, list) else [settings.start]
    starts = {}
    for file in find_files([str(path) for path in paths]):
        start = _last_of(file, settings.topology)
        dynamics = dynamics_of(settings, start, defaults)
        # Without noise, only new momenta can make another seed give another run.
        must_part = not dynamics.has_noise and dynamics.seed != start.settings.get("seed", 0)
        draws = settings.new_momenta or settings.replicas > 1 or must_part
        if draws:
            start = start._replace(momenta=None, thermostat=None)
        starts[file] = Origin(start, dynamics, draws)
    return starts


def _last_of(file: Path, topology: str | None) -> Start:
    start, summary = read_start(file, topology), read_summary(file.parent)
    if start.settings or "schedule" not in summary or file.name not in summary["results"]:
        return start
    twin = file.with_suffix(".gsd")
    # A data file is the run's last state, as written for LAMMPS. The trajectory knows the rest.
    whole = _last_of(twin, None) if file.suffix == ".data" and twin.exists() else None
    if whole and whole.frame.step == start.frame.step and len(whole.frame) == len(start.frame):
        return whole._replace(frame=replace(start.frame, time=whole.frame.time))
    return _with_summary(start, file, summary)


def _with_summary(start: Start, file: Path, summary: dict[str, Any]) -> Start:
    """Versions 0.2 and 0.3 kept in the summary beside a file what is now in the file."""
    if start.temperature is None:
        schedule = Schedule.of(*summary["schedule"])
        start = start._replace(temperature=schedule.temperature(start.frame.step))
    used = summary["settings"]
    own = {key: used[key] for key in Dynamics._fields if key in used}
    if any(isinstance(value, list) for value in own.values()):  # the runs differ
        return start
    if summary["experiment"] == "copolymer_md":
        own = {"field": COPOLYMER_FIELD, "integrator": "langevin"} | own
    else:
        own = {"field": "pva", "integrator": "nose_hoover"} | own
    if (centres := used.get("umbrella_centres")) is not None:
        number = int((re.findall(r"\d+", file.stem) or [1])[0]) - 1
        centres = centres if isinstance(centres, list) else [centres]
        own["umbrella_centre"] = centres[number * len(centres) // summary["runs"]]
    time = start.frame.step * used["dt"] if start.frame.time is None else start.frame.time
    return start._replace(frame=replace(start.frame, time=time), settings=own)


def announce_starts(settings: SimulationSettings, starts: Starts, default: Stage) -> list[str]:
    """Say what the run has to choose for itself, since a start does not record it."""
    notes, is_given = [], settings.T_start is not None or settings.schedule is not None
    at_rest = [
        path for path, (start, _, new) in starts.items() if start.momenta is None and not new
    ]
    if at_rest:
        notes.append(f"No velocities were read from {_some(at_rest)}, so new ones are drawn.")
    unknown: dict[str, list[Path]] = {}
    for path, (start, dynamics, _) in starts.items():
        taken = {} if is_given or start.temperature else {"T_start": default.T_start}
        if taken := taken | assumed(settings, start, dynamics):
            words = " ".join(f"{key}={value}" for key, value in taken.items())
            unknown.setdefault(words, []).append(path)
    notes += [
        f"Not all settings were read from {_some(paths)}, so these defaults are used: {words}. "
        "If that run had others, give them."
        for words, paths in unknown.items()
    ]
    for note in notes:
        _log.warning(note)
    return notes


def _some(paths: Sequence[Path]) -> str:
    return f"{paths[0]}" + f" and {len(paths) - 1:,} more" * (len(paths) > 1)
