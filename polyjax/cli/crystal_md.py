"""experiment=crystal_md: melts along a schedule of temperatures, free or under umbrellas."""

import math
import zlib
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from polyjax.analysis import crystal
from polyjax.cli.dynamics import Dynamics, dynamics_of, given, one_or_all
from polyjax.cli.simulating import MAX_RUNS, TABLE, Run, SimulationTask
from polyjax.cli.starting import COPOLYMER_FIELD
from polyjax.config import CrystalMdSettings
from polyjax.defaults import defaults_of_all_choices
from polyjax.errors import PolyjaxError, check_choice, check_range
from polyjax.estimates import NotMeasurable
from polyjax.io.tables import write_table
from polyjax.io.text import located
from polyjax.md import PVA, Umbrellas, crystalline_count, kremer_grest, melt, pva_melt
from polyjax.md.bias import count_radius
from polyjax.md.continuing import Start
from polyjax.md.fields import TabulatedAngle
from polyjax.md.force_field import ForceField
from polyjax.md.free_energy import FreeEnergy, free_energy
from polyjax.md.recording import Plan
from polyjax.md.schedule import MAX_STEPS
from polyjax.md.starts import check_start
from polyjax.store.workspace import Workspace, suggest
from polyjax.system.frame import Frame

NAME = "crystal_md"
PROFILE = "free_energy.csv"


def run(settings: CrystalMdSettings, folder: Path) -> None:
    task = Melts(settings)
    table = given(settings).get("angle_table")
    task.write_to(folder, [table], [PROFILE], density=task.density(task.runs[0]))
    frames = task.as_input(folder, "trajectory-*.gsd")
    suggest(crystal.NAME, frames | {"data.thermo": folder / TABLE})


class Melts(SimulationTask[CrystalMdSettings, Run]):
    NAME = NAME
    DEFAULTS = defaults_of_all_choices(f"experiment/{NAME}")
    BUILT_BY = "n_chains", "chain_length", "density"

    def list_runs(self) -> list[Run]:
        """Every start under every umbrella, as often as there are replicas."""
        settings = self.settings
        for path, origin in self.starts.items():
            with located(path):
                check_start(origin.start.frame, self.force_field(origin.dynamics))
        systems: list[tuple[Start | None, Dynamics]] = [each[:2] for each in self.starts.values()]
        systems = systems or [(None, dynamics_of(settings, None, self.DEFAULTS))]
        if "umbrella_centres" in given(settings):
            centres = _centres(settings.umbrella_centres, len(self.starts))
            systems = [
                (start, own._replace(umbrella_centre=centre))
                for (start, own), centre in product(systems, centres)
            ]
        check_range("replicas", settings.replicas, 1, MAX_RUNS // len(systems))
        cases = list(product(systems, range(settings.replicas)))
        runs, radii = [], dict[object, float]()
        for number, ((start, own), _) in enumerate(cases):
            file = "trajectory" + f"-{number + 1}" * (len(cases) > 1) + ".gsd"
            n_beads = len(start.frame) if start else math.prod(self._size)
            # So that no other seed gives this run, and no other start its noise.
            origin_seed = zlib.crc32(start.frame.positions.tobytes()) << 64 if start else 0
            run = Run(file, own, start, n_beads, own.seed + number * 2**31 + origin_seed)
            runs.append(
                replace(run, dynamics=own._replace(umbrella_radius=self._radius(run, radii)))
            )
        return runs

    def first_frame(self, run: Run) -> Frame:
        if run.start is not None:
            return run.start.frame
        field, temperature = self.force_field(run.dynamics), self.plan(run).schedule.temperature(0)
        if (density := self.density(run)) is None:
            return pva_melt(*self._size, temperature, run.seed, field)
        return melt(field, *self._size, density, temperature, run.seed)

    def force_field(self, dynamics: Dynamics) -> ForceField:
        if dynamics.field == COPOLYMER_FIELD:
            raise PolyjaxError(
                "This is a run of sticky copolymers.",
                "Continue it with experiment=copolymer_md, or give field=kremer_grest.",
            )
        check_choice("field", dynamics.field, ("pva", "kremer_grest"))
        if dynamics.field == "kremer_grest":
            return kremer_grest(dynamics.bending)
        if dynamics.angle_rows is None:
            return PVA
        return replace(PVA, angle=TabulatedAngle.from_rows(np.array(dynamics.angle_rows)))

    def bias(self, runs: list[Run], frame: Frame) -> Umbrellas | None:
        if (share := runs[0].dynamics.umbrella_radius) is None:
            return None
        radius = share * float(frame.box.upright[0, 0])
        return _umbrellas(runs, crystalline_count(frame, radius, chord=1))

    def plan(self, run: Run) -> Plan:
        if (steps := self.settings.equilibration_steps) is None:
            steps = 0 if run.start else self.DEFAULTS["equilibration_steps"]
        check_range("equilibration_steps", steps, 0, MAX_STEPS)
        return replace(super().plan(run), equilibration_steps=steps)

    def density(self, run: Run) -> float | None:
        """Of a random start of bead-spring chains. That of PVA follows from the temperature."""
        if run.start is None and run.dynamics.field == "kremer_grest":
            return (self.DEFAULTS | given(self.settings))["density"]
        if self.settings.density is not None:
            raise PolyjaxError(
                "density belongs to another integrator or field than pva.",
                "Choose field=kremer_grest, or leave it out.",
            )
        return None

    def work(self, workspace: Workspace) -> dict[str, Any]:
        (columns, summary), runs, profile = self.simulate(workspace), self.runs, None
        if len(runs) == 1:
            del columns["file"]
        if "coordinate" in columns:
            try:
                profile = _profile(runs, columns)
                write_table(workspace.results / PROFILE, profile._asdict())
            except NotMeasurable as reason:
                summary["notes"].append(f"The free energy is left out. {reason}")
        plans = [self.plan(run) for run in {run.kind: run for run in runs}.values()]
        frames = [each.start.frame for each in self.starts.values()] or [self.first_frame(runs[0])]
        centres = one_or_all(run.dynamics.umbrella_centre for run in runs)
        return self.conclude(
            workspace,
            columns,
            {"answer": _answer(summary, plans)} | summary,
            profile,
            umbrella_centres=given(self.settings).get("umbrella_centres", centres),
            n_chains=one_or_all(len(frame.chains) for frame in frames),
            chain_length=one_or_all(n for frame in frames for n in frame.chains.lengths.tolist()),
            equilibration_steps=plans[0].equilibration_steps,
        )

    @property
    def _size(self) -> tuple[int, int]:
        values = self.DEFAULTS | given(self.settings)
        return values["n_chains"], values["chain_length"]

    def _radius(self, run: Run, known: dict[object, float]) -> float | None:
        """New windows of one system all count within the first one's radius, in box sides."""
        if run.dynamics.umbrella_centre is None:
            return None
        if run.dynamics.umbrella_radius is not None:
            return run.dynamics.umbrella_radius
        if (system := (run.dynamics.shared, run.n_beads)) not in known:
            frame = self.first_frame(run)
            known[system] = count_radius(frame) / float(frame.box.upright[0, 0])
        return known[system]


def _centres(given: object, n_starts: int) -> list[Any]:
    centres = given if isinstance(given, list) else [given]
    if given is not None and not (centres and all(type(each) in (int, float) for each in centres)):
        raise PolyjaxError(f"umbrella_centres is {given}.", "Give counts such as [100,150,200].")
    if given is not None and n_starts > 1:
        raise PolyjaxError(f"start names {n_starts} files.", "Umbrellas need one system.")
    return centres


def _umbrellas(runs: list[Run], coordinate: Any) -> Umbrellas:
    springs = np.array([(r.dynamics.umbrella_centre, r.dynamics.umbrella_stiffness) for r in runs])
    return Umbrellas(coordinate, *springs.T)


def _profile(runs: list[Run], columns: dict[str, np.ndarray]) -> FreeEnergy:
    if len({run.kind for run in runs}) > 1:
        raise NotMeasurable("The runs differ in more than the centres of their umbrellas.")
    if np.ptp(columns["T_set"]):
        raise NotMeasurable("The temperature is not constant: give T_start alone.")
    values = columns["coordinate"].reshape(len(runs), -1).T
    return free_energy(values, _umbrellas(runs, np.sum), float(columns["T_set"][0]))


def _answer(summary: dict[str, Any], plans: list[Plan]) -> str:
    schedule = plans[0].schedule
    first, last = (schedule.temperature(step) for step in (0, schedule.steps))
    course = f"at T = {first:g}" if first == last else f"from T = {first:g} to {last:g}"
    if any(plan.schedule != schedule for plan in plans):
        course = "from the temperatures of their starts"
    runs = f" in {summary['runs']:,} runs" * (summary["runs"] > 1)
    return (
        f"{summary['beads']:,} beads{runs} ran for {schedule.steps:,} steps {course}, and end "
        f"at a density of {summary['final']['density']:.4g}."
    )
