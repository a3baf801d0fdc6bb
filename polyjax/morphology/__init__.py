"""Maps of aggregate morphology, after Statt, Kleeblatt and Reinhart, Soft Matter (2021)."""

from polyjax.morphology.aggregates import Aggregates, find_aggregates
from polyjax.morphology.fit import fit_morphology
from polyjax.morphology.kernel import Maps, Places, SearchStatus, place_frame
from polyjax.morphology.lens import KernelInputs, Lens
from polyjax.morphology.model import MorphologyModel, Placement

__all__ = [
    "Aggregates",
    "KernelInputs",
    "Lens",
    "Maps",
    "MorphologyModel",
    "Placement",
    "Places",
    "SearchStatus",
    "find_aggregates",
    "fit_morphology",
    "place_frame",
]
