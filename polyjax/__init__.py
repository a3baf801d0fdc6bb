"""Label-free analysis of polymer simulations, in JAX."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from polyjax.version import __version__

if TYPE_CHECKING:
    from polyjax.analysis.crystal import analyze_crystal
    from polyjax.analysis.morphology import analyze_morphology
    from polyjax.analysis.result import Result, load_result
    from polyjax.crystal import fit_crystal
    from polyjax.descriptors import fingerprints, three_body
    from polyjax.descriptors.scattering import structure_factor
    from polyjax.descriptors.smooth import smooth_order
    from polyjax.errors import PolyjaxError
    from polyjax.io import Trajectory, read
    from polyjax.models import load_model
    from polyjax.morphology import fit_morphology
    from polyjax.neighbors import neighbor_list
    from polyjax.system.box import Box
    from polyjax.system.frame import Frame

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

_HOMES = {
    "analyze_crystal": "analysis.crystal",
    "analyze_morphology": "analysis.morphology",
    "fit_crystal": "crystal",
    "fingerprints": "descriptors",
    "three_body": "descriptors",
    "structure_factor": "descriptors.scattering",
    "smooth_order": "descriptors.smooth",
    "PolyjaxError": "errors",
    "Trajectory": "io",
    "read": "io",
    "load_model": "models",
    "fit_morphology": "morphology",
    "neighbor_list": "neighbors",
    "Result": "analysis.result",
    "load_result": "analysis.result",
    "Box": "system.box",
    "Frame": "system.frame",
}


def __getattr__(name: str) -> Any:
    """Names are imported at their first use, so that `--help` need not wait for JAX."""
    if name in _HOMES:
        return getattr(import_module(f"polyjax.{_HOMES[name]}"), name)
    if name.isidentifier() and find_spec(f"polyjax.{name}"):
        return import_module(f"polyjax.{name}")
    raise AttributeError(f"module 'polyjax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
