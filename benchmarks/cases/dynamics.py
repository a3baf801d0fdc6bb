"""Both molecular models beside LAMMPS, from the samples' melt and formed aggregates.

LAMMPS gets our angle fit as a table, and list settings that suit each model.
"""

import re
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

import polyjax
from benchmarks.systems import replica
from benchmarks.timing import Row, beside, measure, require, skipped
from polyjax import md, samples
from polyjax.md import COPOLYMER, PVA, Langevin, NoseHoover, Schedule, Simulation
from polyjax.md.engine import Thermo
from polyjax.md.fields import fitted_angle
from polyjax.md.force_field import ForceField
from polyjax.md.integrators import Integrator
from polyjax.md.lammps import write_states

STEPS = 1000

_KOKKOS = "-k on g 1 -sf kk -pk kokkos newton on neigh half"

_PVA_INPUT = """
special_bonds lj 0 0 1
pair_style lj96/cut 1.0188
pair_coeff * * 0.37775 0.89
bond_style harmonic
bond_coeff 1 1000 0.5
angle_style table linear 181
angle_coeff 1 angle.table FIT
neighbor 0.5 bin
neigh_modify every 1 delay 0 check yes
comm_modify cutoff 1.6
fix 1 all npt temp 0.9 0.9 1 iso 8 8 10
"""
_COPOLYMER_INPUT = """
special_bonds fene
pair_style lj/cut 1.122462048
pair_coeff * * 1 1
pair_coeff 1 1 1 1 3.0
bond_style fene
bond_coeff 1 30 1.5 1 1
neighbor 0.6 bin
neigh_modify every 2 delay 6 check yes
fix 1 all nve
fix 2 all langevin 0.5 0.5 10 11
"""


class System(NamedTuple):
    frame: polyjax.Frame
    field: ForceField
    integrator: Integrator
    temperature: float
    lammps_input: str


def melt(n_beads: int) -> System:
    frame = replica(polyjax.read(samples.PVA_TRAJECTORY)[0], n_beads)
    return System(frame, PVA, NoseHoover(), 0.9, _PVA_INPUT)


def aggregate(name: str) -> System:
    (path,) = (run for run in samples.COPOLYMER_RUNS if run.name.startswith(name))
    return System(polyjax.read(path)[-1], COPOLYMER, Langevin(), 0.5, _COPOLYMER_INPUT)


def batch_of(system: System, n_beads: int) -> Simulation:
    runs = max(n_beads // len(system.frame), 1)
    return Simulation(
        [system.frame] * runs, system.field, system.integrator, system.temperature, range(runs)
    )


def pva_melt(n_beads: int, repeats: int) -> Iterator[Row]:
    """One large system."""
    return _compare(melt(n_beads), n_beads, repeats)


def _aggregates(name: str, n_beads: int, repeats: int) -> Iterator[Row]:
    """A batch of small systems."""
    return _compare(aggregate(name), n_beads, repeats)


micelles, liquid = (partial(_aggregates, name) for name in ("spherical_micelle", "liquid"))


def own_field(n_beads: int, repeats: int) -> Iterator[Row]:
    """Kremer and Grest's melt from its energies, beside the same model with written-out forces."""
    field = md.kremer_grest()
    start = Simulation([md.melt(field, n_beads // 50, 50, 0.85)], field, Langevin(1.0), 1.0, [0])
    start.push_off()
    start.run(Schedule.of((1.0, 1000)))
    (frame,) = start.frames()
    frame = replace(frame, types=np.full(n_beads, "2"))
    script = _COPOLYMER_INPUT.replace("pair_coeff 1 1 1 1 3.0\n", "").replace("0.5 0.5", "1 1")
    script = script.replace("neighbor 0.6", "neighbor 0.4").replace("2 delay 6", "1 delay 0")
    system = System(frame, field, Langevin(), 1.0, script)
    ours, *peers = _compare(system, n_beads, repeats)
    built_in = system._replace(field=replace(COPOLYMER, pairs=COPOLYMER.pairs[:1]))
    other = next(_compare(built_in, n_beads, repeats))
    yield from (ours, *peers, beside(other | {"method": "built-in forces"}, ours))


def biased(n_beads: int, repeats: int) -> Iterator[Row]:
    """CG-PVA under an umbrella on the count of crystalline beads, for a tenth of the steps."""
    frame = melt(n_beads).frame
    umbrella = md.Umbrellas(md.crystalline_count(frame), [0.1 * len(frame)], 0.02)
    simulation = Simulation([frame], PVA, NoseHoover(), 0.9, [0], bias=umbrella)
    before, hold = simulation.coordinates()[0], Schedule.of((0.9, 1))

    def check(_: Thermo) -> None:
        require(simulation.coordinates()[0] > 1.5 * before, "the count has not risen")

    row = measure(
        "polyjax", lambda: simulation.run(hold, simulation.step + STEPS // 10), check, repeats
    )
    yield _with_rate(row, len(frame) // 10)


def kokkos(name: str, n_beads: int, repeats: int, ours: Row) -> Iterator[Row]:
    """LAMMPS on a GPU, with the batch joined into one box. It has no GPU form of PVA's laws."""
    method, system = "LAMMPS, Kokkos", aggregate(name)
    if shutil.which("lmp") is None or "KOKKOS package API: CUDA" not in _lammps(["-h"]):
        yield skipped(method, "not installed")
        return
    joined = system._replace(frame=replica(system.frame, n_beads))
    start = batch_of(system, 1).run(Schedule.of((system.temperature, 1)), 0)
    yield _beside_lammps(joined, start, ours, repeats, _KOKKOS) | {"method": method}


def angle_table() -> str:
    angles = np.radians(np.arange(181))
    energy, slope = fitted_angle(jnp.cos(angles))
    rows = zip(energy.tolist(), np.radians(slope * np.sin(angles)).tolist(), strict=True)
    return "FIT\nN 181\n\n" + "".join(f"{n + 1} {n} {e} {f}\n" for n, (e, f) in enumerate(rows))


def _lammps(options: list[str], script: str = "", folder: str | None = None) -> str:
    return subprocess.run(
        ["lmp", *options], input=script, cwd=folder, text=True, capture_output=True, check=True
    ).stdout


def with_lammps(system: System, repeats: int, options: str = "") -> tuple[np.ndarray, Row]:
    """The start's energies per bead, and LAMMPS's own timing of its loops."""
    style = "angle" if system.field.angle else "bond"
    script = (
        f"units lj\natom_style {style}\nread_data start.data\n{system.lammps_input}"
        f"pair_modify shift yes\nvelocity all create {system.temperature} 1 mom yes\n"
        "timestep 0.01\nthermo_style custom step evdwl ebond eangle\n" + f"run {STEPS}\n" * repeats
    )
    with tempfile.TemporaryDirectory() as folder:
        write_states(batch_of(system, 1), [Path(folder, "start.data")])
        Path(folder, "angle.table").write_text(angle_table())
        log = _lammps(options.split(), script, folder)
    energies = np.array(re.findall(r"Step.*\n\s*0(.*)", log)[0].split(), float)
    loops = list(map(float, re.findall(r"Loop time of (\S+)", log)))
    times = dict.fromkeys(("seconds", "cpu_seconds"), round(statistics.median(loops), 5))
    return energies, {
        "method": "LAMMPS",
        **times,
        "seconds_range": round(max(loops) - min(loops), 5),
    }


def _with_rate(row: Row, n_beads: int) -> Row:
    if "seconds" not in row:
        return row
    return row | {"bead_steps_per_second": round(STEPS * n_beads / row["seconds"])}


def _beside_lammps(
    system: System, start: Thermo, ours: Row, repeats: int, options: str = ""
) -> Row:
    energies, peer = with_lammps(system, max(repeats, 1), options)
    require(np.allclose(np.ravel(start[2:5]), energies, rtol=2e-3), "LAMMPS has other energies")
    return _with_rate(beside(peer, ours), len(system.frame))


def _compare(system: System, n_beads: int, repeats: int) -> Iterator[Row]:
    temperature, simulation = system.temperature, batch_of(system, n_beads)
    hold, starts = Schedule.of((temperature, 1)), []

    def run() -> Thermo:
        if not starts:
            starts.append(simulation.run(hold, 0))
        return simulation.run(hold, simulation.step + STEPS)

    def check(end: Thermo) -> None:
        require(np.allclose(end.T, temperature, rtol=0.1), f"it ends at T = {end.T}")
        require(np.allclose(end.E_pair, starts[0].E_pair, rtol=0.1), "the pair energy has drifted")

    yield (ours := _with_rate(measure("polyjax", run, check, repeats), simulation.n_beads))
    if shutil.which("lmp") is None:
        yield skipped("LAMMPS", "not installed")
    elif simulation.n_beads > min(len(system.frame), 10**5):
        yield skipped("LAMMPS", "run on one small system only")
    else:
        yield _beside_lammps(system, starts[0], ours, repeats)
