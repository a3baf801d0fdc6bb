"""Handing a run over to LAMMPS: a data file, the force field as tables, and an input script."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float

from polyjax.arguments import checked
from polyjax.errors import PolyjaxError
from polyjax.io.formats.lammps_data import data_file
from polyjax.md.force_field import ForceField, Law, PairTerm
from polyjax.md.integrators import Integrator, Langevin
from polyjax.md.simulation import Simulation
from polyjax.system.frame import Frame

SCRIPT, TABLES = "in.lammps", "field.table"

_ROWS = 4000


@checked
def write_lammps(
    simulation: Simulation, temperature: float, folder: str | os.PathLike[str]
) -> None:
    """Write what LAMMPS needs to go on from a simulation as it is now, without its bias.

    In the folder, `lmp -in in.lammps` continues `run-1.data`, and `-var data run-2.data` another
    run. Positions, velocities and energies are the same; the thermostat starts anew. LAMMPS
    writes its frames to `run-1.data.lammpstrj`, and its last state to `run-1.data.next.data`.

    Args:
        simulation: With any force field.
        temperature: To be held.
        folder: A new or empty one.

    >>> import tempfile
    >>> from polyjax import md
    >>> melt = md.Simulation([md.pva_melt(5, 20)], md.PVA, md.NoseHoover(), 0.9, seeds=[0])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_lammps(melt, 0.9, folder)
    ...     sorted(os.listdir(folder))
    ['field.table', 'in.lammps', 'run-1.data']
    """
    (target := Path(folder).expanduser()).mkdir(parents=True, exist_ok=True)
    if any(target.iterdir()):
        raise PolyjaxError(f"{target} is not empty.", "Give a new folder.")
    names = [f"run-{number + 1}.data" for number in range(len(simulation.first_steps))]
    write_states(simulation, [target / name for name in names])
    write_script(simulation, temperature, target / SCRIPT, names[0])


def write_states(simulation: Simulation, paths: Sequence[Path]) -> None:
    """A data file for each run."""
    for path, frame, momenta in zip(paths, simulation.frames(), simulation.momenta(), strict=True):
        with path.open("wb") as file:
            file.writelines(_data(frame, momenta, simulation.field))


def tables_of(script: str) -> str:
    return TABLES if script == SCRIPT else str(Path(script).with_suffix(".table"))


def write_script(
    simulation: Simulation, temperature: float, script: Path, data: str, run: int = 0
) -> None:
    """An input script that goes on from a run's data file, and its tables beside it."""
    table = tables_of(script.name)
    field = simulation.field
    plain = [term for term in field.pairs if not term.sticky_only]
    tables = [_pair_table("PAIR", plain), _bond_table(field)]
    has_sticky = len(plain) < len(field.pairs)
    excluded = [int(bonds > field.excluded_bonds) for bonds in (1, 2, 3)]
    lines = [
        f"# Continues a run of polyjax: lmp -in {script.name} [-var data FILE] [-var steps N]",
        f"variable data index {data}",
        f"variable first_step index {simulation.first_steps[run] + simulation.step}",
        "variable steps index 10000",
        "variable every index 1000",
        "units lj",
        f"atom_style {'angle' if field.angle else 'bond'}",
        "special_bonds lj {} {} {}".format(*excluded),
        "read_data ${data}",
        f"pair_style table spline {_ROWS}",
        f"pair_coeff * * {table} PAIR",
        *[f"pair_coeff 1 1 {table} STICKY"] * has_sticky,
        f"bond_style table spline {_ROWS}",
        f"bond_coeff 1 {table} BOND",
    ]
    if has_sticky:
        tables.append(_pair_table("STICKY", field.pairs))
    if field.angle:
        tables.append(_angle_table(field.angle))
        lines += [f"angle_style table spline {_ROWS}", f"angle_coeff 1 {table} ANGLE"]
    lines += [
        f"comm_modify cutoff {max(2 * field.longest_bond, *(t.reach for t in field.pairs)):.4g}",
        "neigh_modify every 1 delay 0 check yes",
        "reset_timestep ${first_step}",
        f"timestep {simulation.dt:g}",
        *_fixes(simulation.integrator, temperature),
        "thermo_style custom step temp density epair ebond eangle press",
        "thermo ${every}",
        "dump 1 all custom ${every} ${data}.lammpstrj id mol type xu yu zu",
        "dump_modify 1 sort id first yes",
        "run ${steps}",
        "write_data ${data}.next.data nocoeff",
    ]
    script.write_text("\n".join(lines) + "\n")
    script.with_name(table).write_text("\n".join(tables))


def _fixes(integrator: Integrator, temperature: float) -> list[str]:
    held = f"{temperature:g} {temperature:g}"
    if not isinstance(integrator, Langevin):
        pressure = (
            f"{integrator.pressure:g} {integrator.pressure:g} {integrator.pressure_damping:g}"
        )
        return [f"fix 1 all npt temp {held} {integrator.temperature_damping:g} iso {pressure}"]
    if integrator.friction == 0:
        return ["fix 1 all nve"]
    return [
        "# The noise follows from the state, so that each run and each leg has its own.",
        "variable seed index $(1+floor(1e8*abs(sin(1e6*gyration(all)))):%.0f)",
        "fix 1 all nve",
        f"fix 2 all langevin {held} {1 / integrator.friction:g} ${{seed}}",
    ]


def _pair_table(name: str, terms: Sequence[PairTerm]) -> str:
    closest, cutoff = min(term.closest for term in terms), max(term.cutoff for term in terms)
    # Pairs seldom come within `closest`, and LAMMPS stops if one is below its table.
    r = np.linspace(0.7 * closest, cutoff, _ROWS)
    total = np.zeros((2, _ROWS))
    for term in terms:
        inside = np.clip(r, term.closest, term.cutoff * (1 - 1e-6))
        energy, repulsion = _evaluate(term.law, inside**2)
        energy += repulsion * (inside**2 - r**2) / 2  # where the force has levelled off
        total += np.where(r <= term.cutoff, [energy, repulsion], 0)
    return _table(name, r, total[0], _consistent(r, total[0], total[1] * r))


def _bond_table(field: ForceField) -> str:
    r = np.linspace(0.02, 0.99, _ROWS) * field.longest_bond
    energy, repulsion = _evaluate(field.bond, r**2)
    is_sound = energy - np.nanmin(energy) < 1e4
    r = np.linspace(r[is_sound][0], r[is_sound][-1], _ROWS)
    energy, repulsion = _evaluate(field.bond, r**2)
    return _table("BOND", r, energy, _consistent(r, energy, repulsion * r))


def _angle_table(law: Law) -> str:
    angles = np.linspace(0, np.pi, _ROWS)
    energy, slope = _evaluate(law, np.cos(angles))
    return _table("ANGLE", np.degrees(angles), energy, slope * np.sin(angles) * math.radians(1))


def _evaluate(law: Law, points: np.ndarray) -> Float[np.ndarray, "2 points"]:
    with jax.enable_x64(True):  # LAMMPS takes differences between the rows
        return np.array(jax.jit(law)(points), float)


def _consistent(
    r: Float[np.ndarray, " rows"],
    energy: Float[np.ndarray, " rows"],
    force: Float[np.ndarray, " rows"],
) -> Float[np.ndarray, " rows"]:
    """LAMMPS warns of a force that is not between the slopes on its two sides, as at its peak."""
    slopes = -np.diff(energy) / np.diff(r)
    before, after, inner = slopes[:-1], slopes[1:], force[1:-1]
    is_between = (inner - before) * (inner - after) < 0
    return np.r_[force[0], np.where(is_between, inner, (before + after) / 2), force[-1]]


def _table(name: str, *columns: np.ndarray) -> str:
    rows = (
        f"{n} {x:.17g} {e:.17g} {f:.17g}\n"
        for n, (x, e, f) in enumerate(zip(*columns, strict=True), 1)
    )
    return f"{name}\nN {_ROWS}\n\n" + "".join(rows)


def _data(frame: Frame, momenta: np.ndarray, field: ForceField) -> Iterator[bytes]:
    bonds = frame.chains.bonds
    following = np.full(len(frame), -1)
    following[bonds[:, 0]] = bonds[:, 1]
    angles = np.column_stack([bonds, following[bonds[:, 1]]])[following[bonds[:, 1]] >= 0]
    groups = {"bond": bonds} | ({"angle": angles} if field.angle else {})
    has_sticky = any(term.sticky_only for term in field.pairs)
    types = np.where(has_sticky & (frame.monomers != "A"), np.full(len(frame), 2), 1)
    return data_file(frame, "angle" if field.angle else "bond", types, groups, velocities=momenta)
