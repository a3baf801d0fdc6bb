"""The data that a command analyses when it is given none."""

from pathlib import Path

PVA_TRAJECTORY = Path(__file__).with_name("pva_cooling.lammpstrj.gz")
"""70 CG-PVA chains of 100 beads in LAMMPS: a melt is stretched once, nucleates and crystallises."""

PVA_THERMO = Path(__file__).with_name("pva_thermo.csv")

COPOLYMER_RUNS = sorted(Path(__file__).with_name("copolymer").glob("*.gz"))
"""Short LAMMPS runs of the eight archetypes' sequences: 200 chains of 20, seven frames each.

A file is named after the morphology that its sequence forms in the end, not what it has reached.
"""
