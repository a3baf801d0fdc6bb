"""experiment=copolymer_md: sticky copolymers aggregate, many sequences and replicas at a time."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from polyjax.analysis import morphology
from polyjax.cli.dynamics import Dynamics, dynamics_of, given, one_or_all
from polyjax.cli.parts import share_of
from polyjax.cli.simulating import MAX_RUNS, Run, SimulationTask
from polyjax.cli.starting import COPOLYMER_FIELD
from polyjax.config import CopolymerMdSettings
from polyjax.defaults import defaults_of_all_choices
from polyjax.errors import PolyjaxError, check_range
from polyjax.io.tables import read_column
from polyjax.io.text import located
from polyjax.md import COPOLYMER, ForceField, Simulation, copolymer_solution, with_sequence
from polyjax.md.continuing import Start
from polyjax.md.sequences import checked_sequence
from polyjax.md.starts import check_start
from polyjax.morphology.frames import sequence_of
from polyjax.morphology.molecules import Molecules
from polyjax.store.workspace import Workspace, suggest
from polyjax.system.frame import Frame

NAME = "copolymer_md"

_LONGEST_NAME = 100


@dataclass(frozen=True)
class SequenceRun(Run):
    """Its seeds follow from what it is, so that it does not depend on the others."""

    noise_seed: int
    sequence: str
    replica: int
    start_file: str


def run(settings: CopolymerMdSettings, folder: Path) -> None:
    task = Solutions(settings)
    task.runs = [task.runs[index] for index in share_of(settings, len(task.runs))]
    task.write_to(folder, [settings.sequences])
    suggest(morphology.NAME, task.as_input(folder, "*.gsd"))


class Solutions(SimulationTask[CopolymerMdSettings, SequenceRun]):
    NAME = NAME
    DEFAULTS = defaults_of_all_choices(f"experiment/{NAME}") | {"field": COPOLYMER_FIELD}
    BUILT_BY = "n_chains", "density"

    def list_runs(self) -> list[SequenceRun]:
        """Every start with every sequence, as often as there are replicas."""
        settings, starts, sequences = self.settings, self.starts, _sequences(self.settings)
        most = MAX_RUNS // max(len(sequences), 1) // max(len(starts), 1)
        check_range("replicas", settings.replicas, 1, most)
        runs: list[SequenceRun] = []
        for number, (path, (start, dynamics, _)) in enumerate(starts.items(), start=1):
            lettered = start._replace(frame=replace(start.frame, types=start.frame.monomers))
            with located(path):
                check_start(start.frame, COPOLYMER)
                own = sequences or [_own_sequence(start.frame)]
                for each in own:
                    with_sequence(start.frame, each)
            for each in own:
                stem = _stem(each) + f"-start{number}" * (len(starts) > 1)
                runs += self._replicas(stem, each, dynamics, lettered, str(path))
        if not starts:
            dynamics = dynamics_of(settings, None, self.DEFAULTS)
            for each in sequences or [self.DEFAULTS["sequence"]]:
                runs += self._replicas(_stem(each), each, dynamics, None, "")
        return runs

    def first_frame(self, run: SequenceRun) -> Frame:
        if run.start is None:
            n_chains = run.n_beads // len(run.sequence)
            return copolymer_solution(run.sequence, n_chains, self._density(run), run.seed)
        # A start's own chains may be stored in either direction.
        is_switched = self.settings.sequence or self.settings.sequences
        return with_sequence(run.start.frame, run.sequence) if is_switched else run.start.frame

    def force_field(self, dynamics: Dynamics) -> ForceField:
        return COPOLYMER

    def prepare(self, simulation: Simulation, runs: list[SequenceRun]) -> None:
        super().prepare(simulation, runs)
        simulation.reseed([run.noise_seed for run in runs])

    def work(self, workspace: Workspace) -> dict[str, Any]:
        (columns, summary), runs = self.simulate(workspace), self.runs
        plan, sequence = self.plan(runs[0]), one_or_all(run.sequence for run in runs)
        del columns["E_angle"], summary["final"]["E_angle"]
        for name in ["sequence", "replica"] + ["start_file"] * bool(self.starts):
            columns[name] = np.repeat([getattr(run, name) for run in runs], len(plan.thermo_steps))
        which = runs[0].sequence[:60] if len(runs) == 1 else f"{len(runs):,} systems"
        answer = (
            f"{which} ran for {plan.schedule.steps:,} steps, to a mean E_pair of "
            f"{summary['final']['E_pair']:.3g} per bead."
        )
        return self.conclude(
            workspace,
            columns,
            {"answer": answer} | summary,
            sequence=sequence if self.settings.sequences is None else None,
            n_chains=one_or_all(run.n_beads // len(run.sequence) for run in runs),
            chain_length=one_or_all(len(run.sequence) for run in runs),
            density=one_or_all(map(self._density, runs)),
        )

    def _replicas(
        self, stem: str, sequence: str, dynamics: Dynamics, start: Start | None, start_file: str
    ) -> Iterator[SequenceRun]:
        settings, is_shared = self.settings, self.settings.shared_start and not start
        if settings.chain_length not in (None, len(sequence)):
            raise PolyjaxError(
                f"chain_length is {settings.chain_length}, and the sequence has "
                f"{len(sequence)} letters.",
                "Give a sequence= of that length; it sets chain_length.",
            )
        if is_shared and settings.replicas > 1 and not dynamics.has_noise:
            raise PolyjaxError(
                "Without noise, replicas that share a start would all be the same run.",
                "Leave out shared_start, or choose integrator=langevin with some friction.",
            )
        n_chains = (self.DEFAULTS | given(settings))["n_chains"]
        n_beads = len(start.frame) if start else n_chains * len(sequence)
        # Tells starts apart, so that a continuation does not replay its first leg's noise.
        origin = [zlib.crc32(start.frame.positions.tobytes())] if start else []
        for replica in range(1, settings.replicas + 1):
            file = stem + f"-{replica}" * (settings.replicas > 1) + ".gsd"
            own = _seed(dynamics.seed, sequence, replica, *origin)
            seed = _seed(dynamics.seed) if is_shared else own
            yield SequenceRun(
                file, dynamics, start, n_beads, seed, own + 1, sequence, replica, start_file
            )

    def _density(self, run: SequenceRun) -> float:
        if run.start is not None:
            return round(run.n_beads / run.start.frame.box.volume, 6)
        return (self.DEFAULTS | given(self.settings))["density"]


def _seed(*identity: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(identity).encode()).digest()[:8])


def _stem(sequence: str) -> str:
    if len(sequence) <= _LONGEST_NAME:
        return sequence
    return f"{sequence[:_LONGEST_NAME]}-{_seed(sequence):x}"


def _own_sequence(start: Frame) -> str:
    if not (sequence := sequence_of(Molecules.of(start))):
        raise PolyjaxError("The chains share no one sequence.", "Give one: sequence=AABB...")
    return checked_sequence(sequence)


def _sequences(settings: CopolymerMdSettings) -> list[str]:
    if settings.sequences is None:
        given = settings.sequence if isinstance(settings.sequence, list) else [settings.sequence]
        if any(Path(str(each)).suffix.lower() in (".csv", ".txt") for each in given):
            raise PolyjaxError("sequence names a file.", "Give a file as sequences=FILE.")
        sequences = [checked_sequence(str(each)) for each in given if each is not None]
    elif settings.sequence is None:
        sequences = []
        for line, cell in read_column(Path(settings.sequences), "sequence"):
            with located(f"{settings.sequences}, line {line}"):
                sequences.append(checked_sequence(cell))
    else:
        raise PolyjaxError("Both sequence and sequences are given.", "Give one of them.")
    check_range("The number of sequences", len(sequences), 0, MAX_RUNS)
    for sequence, count in Counter(sequences).most_common(1):
        if count > 1:
            raise PolyjaxError(
                f"The sequence {sequence} is given {count} times.",
                "Give it once; replicas= repeats every sequence.",
            )
    return sequences
