"""Maps of aggregate morphology, after Statt, Kleeblatt and Reinhart, Soft Matter (2021)."""

from polyjax.morphology.aggregates import Aggregates, find_aggregates
from polyjax.morphology.fit import fit_morphology
from polyjax.morphology.lens import Lens
from polyjax.morphology.model import MorphologyModel, Placement

__all__ = [
    "Aggregates",
    "Lens",
    "MorphologyModel",
    "Placement",
    "find_aggregates",
    "fit_morphology",
]
