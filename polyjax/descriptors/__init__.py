"""From geometry to one row of numbers per bead."""

from polyjax.descriptors.fingerprint import Description, Descriptor, describe, fingerprints
from polyjax.descriptors.histograms import three_body, three_body_histograms
from polyjax.descriptors.strands import Strands

__all__ = [
    "Description",
    "Descriptor",
    "Strands",
    "describe",
    "fingerprints",
    "three_body",
    "three_body_histograms",
]
