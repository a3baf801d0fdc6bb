"""Label-free analysis of polymer simulations, in JAX."""

from polyjax.analysis.crystal import analyze_crystal
from polyjax.analysis.morphology import analyze_morphology
from polyjax.crystal import fit_crystal
from polyjax.descriptors import fingerprints, three_body
from polyjax.descriptors.scattering import structure_factor
from polyjax.descriptors.smooth import smooth_order
from polyjax.errors import PolyjaxError
from polyjax.io import Trajectory, read
from polyjax.models import load_model
from polyjax.morphology import fit_morphology
from polyjax.neighbors import neighbor_list
from polyjax.results.result import Result
from polyjax.results.saved import load_result
from polyjax.system.box import Box
from polyjax.system.frame import Frame
from polyjax.version import __version__

__all__ = [
    "Box",
    "Frame",
    "PolyjaxError",
    "Result",
    "Trajectory",
    "__version__",
    "analyze_crystal",
    "analyze_morphology",
    "fingerprints",
    "fit_crystal",
    "fit_morphology",
    "load_model",
    "load_result",
    "neighbor_list",
    "read",
    "smooth_order",
    "structure_factor",
    "three_body",
]
