"""The skeleton of both simulations: from their runs, batch by batch, to a result folder."""

import glob
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from jaxtyping import Float

from polyjax.cli.dynamics import Dynamics, check_used, identity_of, one_or_all, used_dynamics
from polyjax.cli.starting import announce_starts, read_starts
from polyjax.config import CopolymerMdSettings, CrystalMdSettings, SimulationSettings
from polyjax.device import device_name
from polyjax.errors import PolyjaxError
from polyjax.io import read
from polyjax.io.tables import write_table
from polyjax.md import ForceField, Schedule, Simulation, Umbrellas
from polyjax.md.continuing import Start
from polyjax.md.engine import Thermo
from polyjax.md.free_energy import FreeEnergy
from polyjax.md.lammps import SCRIPT, tables_of, write_script, write_states
from polyjax.md.recording import Plan, record
from polyjax.md.schedule import Stage, frame_steps, thermo_steps
from polyjax.md.simulation import beads_per_batch
from polyjax.report.simulation import MOST_SHOWN, write_simulation_report
from polyjax.runtime.parallel import devices, shares
from polyjax.runtime.progress import meter
from polyjax.store.checkpoints import Checkpoints
from polyjax.store.command import Inputs
from polyjax.store.folder import REPORT
from polyjax.store.workspace import Workspace, run_in
from polyjax.system.frame import Frame

TABLE = "thermo.csv"
MAX_RUNS = 100_000

_Settings = TypeVar("_Settings", CrystalMdSettings, CopolymerMdSettings)
_Run = TypeVar("_Run", bound="Run")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    file: str
    dynamics: Dynamics
    start: Start | None
    n_beads: int
    seed: int
    """Of its random chains and its momenta."""

    @property
    def kind(self) -> tuple[object, ...]:
        """What the runs of a batch must share. Under umbrellas, they have one coordinate."""
        start, is_free = self.start, self.dynamics.umbrella_centre is None
        chains = None if is_free or not start else start.frame.chains.bonds.tobytes()
        return self.n_beads, start and start.temperature, self.dynamics.shared, chains


class SimulationTask(ABC, Generic[_Settings, _Run]):
    """An experiment lists its runs, says how they begin, and puts their end into words."""

    NAME: str
    DEFAULTS: dict[str, Any]
    BUILT_BY: tuple[str, ...]
    """The settings that build chains, which a start replaces."""

    def __init__(self, settings: _Settings) -> None:
        self.settings: _Settings = settings
        self.stage = Stage(*(self.DEFAULTS[key] for key in Stage._fields))
        self.starts = read_starts(settings, self.BUILT_BY, self.DEFAULTS)
        self.runs = self.list_runs()
        check_used(settings, [run.dynamics for run in self.runs])

    @abstractmethod
    def list_runs(self) -> list[_Run]: ...

    @abstractmethod
    def first_frame(self, run: _Run) -> Frame: ...

    @abstractmethod
    def force_field(self, dynamics: Dynamics) -> ForceField: ...

    @abstractmethod
    def work(self, workspace: Workspace) -> dict[str, Any]:
        """`simulate`, add the experiment's own results, and `conclude`."""

    def bias(self, runs: list[_Run], frame: Frame) -> Umbrellas | None:
        return None

    def prepare(self, simulation: Simulation, runs: list[_Run]) -> None:
        """Before the first step, unless the batch resumes."""
        if not self.starts:
            simulation.push_off()

    def plan(self, run: _Run) -> Plan:
        """The plans of runs may differ in their temperatures, and in nothing else."""
        return _plan(self.settings, self.stage, run.start)

    def write_to(
        self, folder: Path, inputs: Inputs, results: Sequence[str] = (), **used: Any
    ) -> None:
        """With the experiment's own inputs and results, and settings that identify it."""
        for run in {(run.n_beads, run.dynamics.shared): run for run in self.runs}.values():
            self._begin([run])  # refuses bad settings before anything is written
        starts = [each.start for each in self.starts.values()]
        dynamics = [run.dynamics for run in self.runs]
        command, content = identity_of(self.settings, starts, dynamics, self.DEFAULTS)
        run_in(
            folder,
            self.NAME,
            replace(command, **used),
            [*self.starts, self.settings.topology, *inputs],
            [*self._result_files(), *results],
            self.work,
            content=content,
        )

    def as_input(self, folder: Path, pattern: str) -> dict[str, object]:
        """The settings by which an analysis reads these runs, and no others in the folder."""
        trajectories = [run.file for run in self.runs]
        if len(trajectories) == 1:
            return {"data.path": folder / trajectories[0]}
        path: Path | str = Path(glob.escape(str(folder)), pattern)
        if {each.name for each in folder.glob(pattern)} != set(trajectories):
            names = (str(folder / each).replace("'", "\\'") for each in trajectories)
            path = "[" + ",".join(f"'{name}'" for name in names) + "]"
        return {"data.path": path, "data.runs": "separate"}

    def simulate(self, workspace: Workspace) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Run the batches in turn. Returns the columns of thermo.csv, and what a summary says."""
        notes = announce_starts(self.settings, self.starts, self.stage)
        batches, plan = list(self._batches(workspace.checkpoints)), self.plan(self.runs[0])
        n_beads = sum(run.n_beads for run in self.runs)
        _log.info(
            f"Runs: {len(self.runs):,}. Beads: {n_beads:,}. Steps: {plan.schedule.steps:,}. "
            f"Device: {device_name()}. The first steps wait for compilation."
        )
        parts, first_steps, resumed_from = [], [], 0
        scripted: list[object] = []
        with (
            workspace.stage("simulate"),
            meter("Simulating", "bead-steps", n_beads * plan.all_steps) as bar,
        ):
            for number, runs in enumerate(batches):
                workspace.note(folder := f"batch-{number}")
                paths = {workspace.results / run.file: run.dynamics._asdict() for run in runs}
                simulation, own = self._begin(runs), self.plan(runs[0])
                prepare = partial(self.prepare, simulation, runs)
                rows, resumed = record(
                    simulation, prepare, own, paths, workspace.path / folder, bar
                )
                write_states(simulation, [path.with_suffix(".data") for path in paths])
                _write_scripts(simulation, runs, own.schedule, workspace.results, scripted)
                parts.append(_columns(simulation, runs, own, rows))
                first_steps += simulation.first_steps
                resumed_from = resumed_from if resumed is None else max(resumed, 0)

        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if all(run.dynamics.umbrella_centre is None for run in self.runs):
            del columns["coordinate"]
        return columns, {
            "notes": notes,
            "runs": len(self.runs),
            "beads": n_beads,
            "runs_per_device": np.sum([shares(len(runs)) for runs in batches], axis=0).tolist(),
            "frames": len(plan.frame_steps),
            "first_step": one_or_all(first_steps),
            "schedule": [list(stage) for stage in plan.schedule.stages],
            "final": _final_means(columns, plan),
            "resumed_from": resumed_from,
        }

    def conclude(
        self,
        workspace: Workspace,
        columns: dict[str, np.ndarray],
        summary: dict[str, Any],
        profile: FreeEnergy | None = None,
        **used: Any,
    ) -> dict[str, Any]:
        """Write the table and the report. `used` has values for the settings that were left out."""
        settings, results = self.settings, workspace.results
        write_table(results / TABLE, columns)
        plans = [self.plan(next(runs)) for _, runs in groupby(self.runs, attrgetter("kind"))]
        used |= used_dynamics(settings, [run.dynamics for run in self.runs])
        used["thermo_every"] = settings.thermo_every or plans[0].thermo_steps[1]
        if settings.schedule is None:
            ramps = zip(*(plan.schedule.stages[0] for plan in plans), strict=True)
            used |= zip(Stage._fields, map(one_or_all, ramps), strict=True)
        summary = workspace.summarise(summary, **used)
        last = {run.file: read(results / run.file)[-1] for run in self.runs[:MOST_SHOWN]}
        write_simulation_report(results / REPORT, summary, columns, last, profile)
        return summary

    def _begin(self, runs: list[_Run]) -> Simulation:
        frames, dynamics = list(map(self.first_frame, runs)), runs[0].dynamics
        return Simulation(
            frames,
            self.force_field(dynamics),
            dynamics.make_integrator(),
            self.plan(runs[0]).schedule.temperature(0),
            [run.seed for run in runs],
            dynamics.dt,
            [run.start and run.start.momenta for run in runs],
            self.bias(runs, frames[0]),
            [run.start and run.start.thermostat for run in runs],
        )

    def _batches(self, checkpoints: Checkpoints) -> Iterator[list[_Run]]:
        """For each device, as many like runs as fit a CPU's cache, or fill a GPU."""
        room = checkpoints.fix("beads-per-device", beads_per_batch())
        n_devices = checkpoints.fix("devices", len(devices()))
        for _, alike in groupby(self.runs, attrgetter("kind")):
            runs = list(alike)
            size = max(room // runs[0].n_beads, 1) * n_devices
            yield from (runs[first : first + size] for first in range(0, len(runs), size))

    def _result_files(self) -> list[str]:
        """Only runs that have starts can differ so that each needs a script of its own."""
        files: list[str] = [run.file for run in self.runs]
        scripts: list[str] = [
            SCRIPT,
            *(_named(each, ".lammps") for each in files[1:] if self.starts),
        ]
        states: list[str] = [_named(each, ".data") for each in files]
        return [*files, TABLE, REPORT, *states, *scripts, *map(tables_of, scripts)]


def _named(trajectory: str, suffix: str) -> str:
    return str(Path(trajectory).with_suffix(suffix))


def _plan(settings: SimulationSettings, default: Stage, start: Start | None) -> Plan:
    """Where the settings give no temperature, that of the start is held, or else the default."""
    if start is not None and start.temperature is not None:
        default = Stage(start.temperature, start.temperature, default.steps)
    first, last, steps = ramp = settings.T_start, settings.T_end, settings.steps
    if settings.schedule is not None and ramp != (None, None, None):
        raise PolyjaxError(
            "schedule is given beside T_start, T_end or steps.",
            "Give the schedule alone; a preset's keys are cleared as in steps=null.",
        )
    if settings.schedule is not None:
        listed = isinstance(settings.schedule, list)
        schedule = Schedule.of(*(settings.schedule if listed else [settings.schedule]))
    else:
        if last is None:
            last = default.T_end if first is None else first  # a T_start alone is held
        first = default.T_start if first is None else first
        schedule = Schedule.of((first, last, default.steps if steps is None else steps))
    return Plan(
        schedule,
        frame_steps(schedule.steps, settings.frames, settings.frame_spacing),
        thermo_steps(schedule.steps, settings.thermo_every),
    )


def _columns(
    simulation: Simulation,
    runs: Sequence[Run],
    plan: Plan,
    rows: Float[np.ndarray, "runs rows quantities"],
) -> dict[str, np.ndarray]:
    """A batch's part of thermo.csv."""
    measured, steps = rows.reshape(-1, rows.shape[-1]).T, plan.thermo_steps
    thermo = Thermo(*measured[: len(Thermo._fields)])
    return {
        "step": np.add.outer(simulation.first_steps, steps).ravel(),
        **thermo._asdict(),
        "E_total": thermo.E_pair + thermo.E_bond + thermo.E_angle + 1.5 * thermo.T,
        "T_set": np.tile(list(map(plan.schedule.temperature, steps)), len(runs)),
        "time": simulation.times(steps).ravel(),
        "file": np.repeat([run.file for run in runs], len(steps)),
        "coordinate": measured[-1] if simulation.bias else np.full_like(thermo.T, np.nan),
    }


def _write_scripts(
    simulation: Simulation,
    runs: Sequence[Run],
    schedule: Schedule,
    folder: Path,
    first: list[object],
) -> None:
    """in.lammps for the very first run, which is noted in `first`, and one for each unlike it."""
    last = schedule.temperature(schedule.steps)
    for number, run in enumerate(runs):
        unbiased = run.dynamics._replace(
            umbrella_centre=None, umbrella_stiffness=None, umbrella_radius=None
        )
        own = [unbiased.shared, last, simulation.first_steps[number]]
        if own != first:
            script = _named(run.file, ".lammps") if first else SCRIPT
            write_script(simulation, last, folder / script, _named(run.file, ".data"), number)
            first[:] = first or own


def _final_means(columns: dict[str, np.ndarray], plan: Plan) -> dict[str, float]:
    """Over the last twentieth of the steps, and over all runs."""
    late = np.resize(np.array(plan.thermo_steps) >= 0.95 * plan.schedule.steps, len(columns["T"]))
    return {name: float(columns[name][late].mean()) for name in Thermo._fields}
