"""The data that a command analyses when it is given none."""

from pathlib import Path

PVA_TRAJECTORY = Path(__file__).with_name("pva_cooling.lammpstrj.gz")
"""70 CG-PVA chains of 100 beads in LAMMPS: a melt is stretched once, nucleates and crystallises."""

PVA_THERMO = Path(__file__).with_name("pva_thermo.csv")
