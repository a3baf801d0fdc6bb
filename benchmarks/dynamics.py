"""Both molecular models beside serial LAMMPS, from the samples' melt and formed aggregates.

LAMMPS gets our angle fit as a table, and the list settings that the samples were made with.

    python -m benchmarks.dynamics [--steps 2000] [--output FILE]
"""

import re
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

import polyjax
from benchmarks.timing import beside, main, measure
from polyjax import samples
from polyjax.md import COPOLYMER, PVA, Langevin, NoseHoover, Schedule, Simulation
from polyjax.md.angles import fitted_angle
from polyjax.md.forces import ForceField
from polyjax.md.integrators import Integrator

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
    name: str
    frame: polyjax.Frame
    field: ForceField
    integrator: Integrator
    temperature: float
    lammps_input: str


def systems() -> Iterator[System]:
    melt = polyjax.read(samples.PVA_TRAJECTORY)[0]
    yield System("PVA melt", melt, PVA, NoseHoover(), 0.9, _PVA_INPUT)
    for name in ("spherical_micelle", "liquid"):
        (path,) = (run for run in samples.COPOLYMER_RUNS if run.name.startswith(name))
        yield System(name, polyjax.read(path)[-1], COPOLYMER, Langevin(), 0.5, _COPOLYMER_INPUT)


def data_file(frame: polyjax.Frame, with_angles: bool) -> str:
    bonds = frame.chains.bonds + 1
    joined = np.flatnonzero(bonds[:-1, 1] == bonds[1:, 0])
    sections = {
        "Atoms": zip(frame.molecules, frame.types, *frame.positions.T, strict=True),
        "Bonds": ((1, *bond) for bond in bonds),
        "Angles": ((1, *bonds[each], bonds[each + 1, 1]) for each in joined),
    }
    counts = {"atoms": len(frame), "bonds": len(bonds), "angles": len(joined)}
    if not with_angles:
        del sections["Angles"], counts["angles"]
    lines = ["", *(f"{count} {name}" for name, count in counts.items())]
    lines += ["2 atom types", "1 bond types", "1 angle types" * with_angles]
    for axis, low, side in zip("xyz", frame.box.origin, np.diag(frame.box.matrix), strict=True):
        lines.append(f"{low} {low + side} {axis}lo {axis}hi")
    for title, rows in sections.items():
        lines += ["", title, "", *(" ".join(map(str, (n, *row))) for n, row in enumerate(rows, 1))]
    return "\n".join(lines) + "\n"


def angle_table() -> str:
    angles = np.radians(np.arange(181))
    energy, slope = fitted_angle(jnp.cos(angles))
    rows = zip(energy.tolist(), np.radians(slope * np.sin(angles)).tolist(), strict=True)
    return "FIT\nN 181\n\n" + "".join(f"{n + 1} {n} {e} {f}\n" for n, (e, f) in enumerate(rows))


def with_lammps(system: System, steps: int, repeats: int) -> tuple[np.ndarray, dict[str, float]]:
    """The start's energies per bead, and LAMMPS's own timing of its loops."""
    script = (
        f"units lj\natom_style angle\nread_data start.data\nmass * 1\n{system.lammps_input}"
        f"pair_modify shift yes\nvelocity all create {system.temperature} 1 mom yes\n"
        "timestep 0.01\nthermo_style custom step evdwl ebond eangle\n" + f"run {steps}\n" * repeats
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "start.data").write_text(
            data_file(system.frame, system.field.angle is not None)
        )
        Path(folder, "angle.table").write_text(angle_table())
        log = subprocess.run(
            ["lmp"], input=script, cwd=folder, text=True, capture_output=True, check=True
        ).stdout
    energies = np.array(re.findall(r"Step.*\n\s*0(.*)", log)[0].split(), float)
    seconds = statistics.median(map(float, re.findall(r"Loop time of (\S+)", log)))
    return energies, {"seconds": seconds, "cpu_seconds": seconds}


def compare_system(system: System, steps: int, repeats: int) -> Iterator[dict[str, Any]]:
    simulation = Simulation(
        [system.frame], system.field, system.integrator, system.temperature, [0]
    )
    hold = Schedule.of((system.temperature, 1))
    start, _ = measure(lambda: simulation.run(hold, 0), 1)
    end, timing = measure(lambda: simulation.run(hold, simulation.step + steps), repeats)
    if not abs(end.T[0] / system.temperature - 1) < 0.1:
        raise SystemExit(f"{system.name} ends at T = {end.T[0]:.3g}")
    work = steps * len(system.frame)
    row = {"system": system.name, "bead_steps": work}
    yield row | {"method": "polyjax", "per_second": round(work / timing["seconds"]), **timing}

    if shutil.which("lmp") is None:
        yield row | {"method": "LAMMPS", "skipped": "lmp is not installed"}
        return
    energies, peer = with_lammps(system, steps, repeats)
    if not np.allclose(np.ravel(start[2:5]), energies, rtol=2e-3, atol=1e-4):
        raise SystemExit(f"polyjax and LAMMPS differ on the energies of {system.name}")
    yield row | {
        "method": "LAMMPS",
        "per_second": round(work / peer["seconds"]),
        **beside(peer, timing),
    }


def compare(steps: int, repeats: int) -> Iterator[dict[str, Any]]:
    for system in systems():
        yield from compare_system(system, steps, repeats)


if __name__ == "__main__":
    main(__doc__, compare, "steps", [2000], {})
