"""Label-free analysis of polymer simulations, in JAX."""

from polyjax.crystal import fit_crystal
from polyjax.descriptors import fingerprints, three_body
from polyjax.errors import PolyjaxError
from polyjax.io import Trajectory, read
from polyjax.models import load_model
from polyjax.morphology import fit_morphology
from polyjax.neighbors import neighbor_list
from polyjax.system.box import Box
from polyjax.system.frame import Frame

__version__ = "0.2.0"

__all__ = [
    "Box",
    "Frame",
    "PolyjaxError",
    "Trajectory",
    "fingerprints",
    "fit_crystal",
    "fit_morphology",
    "load_model",
    "neighbor_list",
    "read",
    "three_body",
]
