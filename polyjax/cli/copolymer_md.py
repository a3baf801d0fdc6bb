"""experiment=copolymer_md: sticky copolymers aggregate, many sequences and replicas at a time."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polyjax.analysis import morphology
from polyjax.cli.dynamics import (
    Dynamics,
    check_used,
    dynamics_of,
    identity_of,
    one_or_all,
    used_dynamics,
)
from polyjax.cli.parts import share_of
from polyjax.cli.simulating import (
    MAX_RUNS,
    TABLE,
    Batch,
    as_input,
    in_batches,
    plan_of,
    result_files,
    simulate,
    used_settings,
)
from polyjax.cli.starting import COPOLYMER_FIELD, Starts, announce_starts, read_starts
from polyjax.config import CopolymerMdSettings
from polyjax.defaults import defaults_of_all_choices
from polyjax.errors import PolyjaxError, check_range
from polyjax.io import read
from polyjax.io.tables import read_column, write_table
from polyjax.io.text import located
from polyjax.md import COPOLYMER, Simulation, copolymer_solution, with_sequence
from polyjax.md.continuing import Start
from polyjax.md.schedule import Stage
from polyjax.md.sequences import checked_sequence
from polyjax.md.starts import COPOLYMER_DENSITY, check_start
from polyjax.morphology.frames import sequence_of
from polyjax.report.simulation import MOST_SHOWN, write_simulation_report
from polyjax.store.folder import REPORT
from polyjax.store.workspace import Workspace, run_in, suggest
from polyjax.system.frame import Frame

NAME = "copolymer_md"

_DEFAULTS: dict[str, Any] = defaults_of_all_choices(f"experiment/{NAME}") | {
    "field": COPOLYMER_FIELD
}
_HOLD = Stage(*(_DEFAULTS[key] for key in Stage._fields))
_LONGEST_NAME = 100


class _Run(NamedTuple):
    file: str
    sequence: str
    replica: int
    n_beads: int
    dynamics: Dynamics
    start: Start | None = None
    start_file: str = ""
    keeps_types: bool = False
    """Without a new sequence: its chains may be stored in either direction."""


def run(settings: CopolymerMdSettings, folder: Path) -> None:
    starts = read_starts(settings, ("n_chains", "density"), _DEFAULTS)
    runs = _runs(settings, starts)
    check_used(settings, [run.dynamics for run in runs])
    runs = [runs[index] for index in share_of(settings, len(runs))]
    for example in {(len(run.sequence), run.dynamics.shared): run for run in runs}.values():
        _begin(settings, [example])  # refuses bad settings before anything is written
    dynamics, files = [run.dynamics for run in runs], [run.file for run in runs]
    command, content = identity_of(
        settings, [s.start for s in starts.values()], dynamics, _DEFAULTS
    )
    run_in(
        folder,
        NAME,
        command,
        [*starts, settings.topology, settings.sequences],
        result_files(files, bool(starts)),
        partial(_simulate, settings, starts, runs),
        content=content,
    )
    suggest(morphology.NAME, as_input(folder, files, "*.gsd"))


def _simulate(
    settings: CopolymerMdSettings, starts: Starts, runs: list[_Run], workspace: Workspace
) -> dict[str, Any]:
    notes = announce_starts(settings, starts, _HOLD)
    batches = [
        Batch(
            {run.file: run.dynamics for run in batch},
            sum(run.n_beads for run in batch),
            plan_of(settings, _HOLD, batch[0].start),
            partial(_begin, settings, batch),
        )
        for batch in in_batches(
            runs,
            lambda run: (run.n_beads, (run.start and run.start.temperature, run.dynamics.shared)),
            workspace.checkpoints,
        )
    ]
    plan = batches[0].plan
    columns, summary = simulate(batches, workspace)
    del columns["E_angle"], summary["final"]["E_angle"]
    for name in ["sequence", "replica"] + ["start_file"] * (settings.start is not None):
        columns[name] = np.repeat([getattr(run, name) for run in runs], len(plan.thermo_steps))
    write_table(workspace.results / TABLE, columns)
    which = runs[0].sequence[:60] if len(runs) == 1 else f"{len(runs):,} systems"
    answer = (
        f"{which} ran for {plan.schedule.steps:,} steps, to a mean E_pair of "
        f"{summary['final']['E_pair']:.3g} per bead."
    )
    summary = workspace.summarise(
        {"answer": answer, "notes": notes} | summary,
        **used_settings(settings, [batch.plan for batch in batches]),
        **used_dynamics(settings, [run.dynamics for run in runs]),
        sequence=one_or_all(run.sequence for run in runs) if settings.sequences is None else None,
        n_chains=one_or_all(run.n_beads // len(run.sequence) for run in runs),
        chain_length=one_or_all(len(run.sequence) for run in runs),
        density=one_or_all(_density(settings, run) for run in runs),
    )
    last = {run.file: read(workspace.results / run.file)[-1] for run in runs[:MOST_SHOWN]}
    write_simulation_report(workspace.results / REPORT, summary, columns, last)
    return summary


def _begin(
    settings: CopolymerMdSettings, runs: list[_Run]
) -> tuple[Simulation, Callable[[], None]]:
    """A run's seeds follow from what it is, so that it does not depend on the others."""
    own_seeds = [_seed(run.dynamics.seed, run.sequence, run.replica, *_origin(run)) for run in runs]
    dynamics, is_shared = runs[0].dynamics, settings.shared_start and settings.start is None
    if is_shared and settings.replicas > 1 and not dynamics.has_noise:
        raise PolyjaxError(
            "Without noise, replicas that share a start would all be the same run.",
            "Leave out shared_start, or choose integrator=langevin with some friction.",
        )
    start_seeds = [_seed(dynamics.seed)] * len(runs) if is_shared else own_seeds
    simulation = Simulation(
        [_first_frame(settings, run, seed) for run, seed in zip(runs, start_seeds, strict=True)],
        COPOLYMER,
        dynamics.make_integrator(),
        plan_of(settings, _HOLD, runs[0].start).schedule.temperature(0),
        start_seeds,
        dynamics.dt,
        [run.start and run.start.momenta for run in runs],
        thermostats=[run.start and run.start.thermostat for run in runs],
    )

    def prepare() -> None:
        if settings.start is None:
            simulation.push_off()
        simulation.reseed([seed + 1 for seed in own_seeds])

    return simulation, prepare


def _first_frame(settings: CopolymerMdSettings, run: _Run, seed: int) -> Frame:
    if run.start is None:
        n_chains = run.n_beads // len(run.sequence)
        return copolymer_solution(run.sequence, n_chains, _density(settings, run), seed)
    return run.start.frame if run.keeps_types else with_sequence(run.start.frame, run.sequence)


def _density(settings: CopolymerMdSettings, run: _Run) -> float:
    if run.start is not None:
        return round(run.n_beads / run.start.frame.box.volume, 6)
    return COPOLYMER_DENSITY if settings.density is None else settings.density


def _origin(run: _Run) -> list[int]:
    """Tells starts apart, so that a continuation does not replay its first leg's noise."""
    return [] if run.start is None else [zlib.crc32(run.start.frame.positions.tobytes())]


def _seed(*identity: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(identity).encode()).digest()[:8])


def _runs(settings: CopolymerMdSettings, starts: Starts) -> list[_Run]:
    """Every start with every sequence, as often as there are replicas."""
    sequences = _sequences(settings)
    check_range(
        "replicas", settings.replicas, 1, MAX_RUNS // max(len(sequences), 1) // max(len(starts), 1)
    )
    systems = []
    for number, (path, (start, dynamics, _)) in enumerate(starts.items(), start=1):
        with located(path):
            check_start(frame := start.frame, COPOLYMER)
            for each in sequences or [_own_sequence(frame)]:
                with_sequence(frame, each)
                stem = _stem(each) + f"-start{number}" * (len(starts) > 1)
                lettered = start._replace(frame=replace(frame, types=frame.monomers))
                systems.append(
                    _Run(stem, each, 1, len(frame), dynamics, lettered, str(path), not sequences)
                )
    if not starts:
        n_chains = _DEFAULTS["n_chains"] if settings.n_chains is None else settings.n_chains
        dynamics = dynamics_of(settings, None, _DEFAULTS)
        systems = [
            _Run(_stem(each), each, 1, n_chains * len(each), dynamics)
            for each in sequences or [_DEFAULTS["sequence"]]
        ]
    for system in systems:
        if settings.chain_length not in (None, len(system.sequence)):
            raise PolyjaxError(
                f"chain_length is {settings.chain_length}, and the sequence has "
                f"{len(system.sequence)} letters.",
                "Give a sequence= of that length; it sets chain_length.",
            )
    return [
        system._replace(
            file=system.file + f"-{replica}" * (settings.replicas > 1) + ".gsd", replica=replica
        )
        for system, replica in product(systems, range(1, settings.replicas + 1))
    ]


def _stem(sequence: str) -> str:
    if len(sequence) <= _LONGEST_NAME:
        return sequence
    return f"{sequence[:_LONGEST_NAME]}-{_seed(sequence):x}"


def _own_sequence(start: Frame) -> str:
    if not (sequence := sequence_of(start, start.chains)):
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
