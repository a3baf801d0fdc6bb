"""The data that a command analyses when it is given none."""

from pathlib import Path

PVA_TRAJECTORY = Path(__file__).with_name("pva_cooling.lammpstrj.gz")
"""70 CG-PVA chains of 100 beads in LAMMPS: a melt is stretched once, nucleates and crystallises."""

PVA_THERMO = Path(__file__).with_name("pva_thermo.csv")

COPOLYMER_RUNS = sorted(Path(__file__).with_name("copolymer").glob("*.gz"))
"""polyjax's runs of the eight archetypes' sequences, with 200 or 300 chains and seven frames each.

Five of them were drawn into their shapes and then let go, as docs/morphology.md tells.
"""
