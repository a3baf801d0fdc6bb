"""From geometry to one row of numbers per bead."""

from polyjax.descriptors.fingerprint import Description, Descriptor, describe, fingerprints
from polyjax.descriptors.strands import Strands

__all__ = ["Description", "Descriptor", "Strands", "describe", "fingerprints"]
