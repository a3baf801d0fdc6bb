"""Which beads are crystalline, after Bhardwaj, Sommer and Werner, Macromolecules 57, 9711."""

from polyjax.crystal.domains.properties import Domains, find_domains
from polyjax.crystal.fit import fit_crystal
from polyjax.crystal.kernel import CrystalFrame, Parameters, Problem, Status, analyze_frame
from polyjax.crystal.kinetics.nucleation import FirstPassage, first_passage
from polyjax.crystal.labels import SCHEMES, Labels, Thresholds
from polyjax.crystal.method import PAPER, ROBUST, Method
from polyjax.crystal.model import CrystalModel
from polyjax.crystal.probe import Probe
from polyjax.system.tracking import Tracker

__all__ = [
    "PAPER",
    "ROBUST",
    "SCHEMES",
    "CrystalFrame",
    "CrystalModel",
    "Domains",
    "FirstPassage",
    "Labels",
    "Method",
    "Parameters",
    "Probe",
    "Problem",
    "Status",
    "Thresholds",
    "Tracker",
    "analyze_frame",
    "find_domains",
    "first_passage",
    "fit_crystal",
]
