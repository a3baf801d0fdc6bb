"""Files in and out: one module per format."""

from polyjax.io.reading import read
from polyjax.io.trajectory import Trajectory

__all__ = ["Trajectory", "read"]
