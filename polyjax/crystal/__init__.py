"""Which beads are crystalline, after Bhardwaj, Sommer and Werner, Macromolecules 57, 9711."""

from polyjax.crystal.fit import fit_crystal
from polyjax.crystal.labels import SCHEMES, Labels, Thresholds
from polyjax.crystal.method import PAPER, ROBUST, Method
from polyjax.crystal.model import CrystalModel
from polyjax.crystal.probe import Probe

__all__ = [
    "PAPER",
    "ROBUST",
    "SCHEMES",
    "CrystalModel",
    "Labels",
    "Method",
    "Probe",
    "Thresholds",
    "fit_crystal",
]
