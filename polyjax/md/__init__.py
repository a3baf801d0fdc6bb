"""Molecular dynamics of both papers' models and of users' own. The only part that needs jax-md."""

from polyjax.md.bias import Umbrellas, crystalline_count
from polyjax.md.fields import COPOLYMER, PVA, kremer_grest
from polyjax.md.force_field import ForceField
from polyjax.md.free_energy import free_energy
from polyjax.md.integrators import Langevin, NoseHoover
from polyjax.md.lammps import write_lammps
from polyjax.md.schedule import Schedule
from polyjax.md.sequences import all_sequences, random_sequences
from polyjax.md.simulation import Simulation
from polyjax.md.starts import copolymer_solution, melt, pva_melt, with_sequence

__all__ = [
    "COPOLYMER",
    "PVA",
    "ForceField",
    "Langevin",
    "NoseHoover",
    "Schedule",
    "Simulation",
    "Umbrellas",
    "all_sequences",
    "copolymer_solution",
    "crystalline_count",
    "free_energy",
    "kremer_grest",
    "melt",
    "pva_melt",
    "random_sequences",
    "with_sequence",
    "write_lammps",
]
