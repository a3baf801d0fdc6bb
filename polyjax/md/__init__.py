"""Molecular dynamics of both papers' models. The only part that needs jax-md."""

from polyjax.md.fields import COPOLYMER, PVA
from polyjax.md.integrators import Langevin, NoseHoover
from polyjax.md.schedule import Schedule
from polyjax.md.sequences import all_sequences, random_sequences
from polyjax.md.simulation import Simulation
from polyjax.md.starts import copolymer_solution, pva_melt, with_sequence

__all__ = [
    "COPOLYMER",
    "PVA",
    "Langevin",
    "NoseHoover",
    "Schedule",
    "Simulation",
    "all_sequences",
    "copolymer_solution",
    "pva_melt",
    "random_sequences",
    "with_sequence",
]
