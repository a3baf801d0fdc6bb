"""Files in and out. `formats/` knows each file, and `infer/` adds what a file leaves out."""

from polyjax.io.reading import read
from polyjax.io.trajectory import Trajectory

__all__ = ["Trajectory", "read"]
