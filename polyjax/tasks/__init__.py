"""The experiments: each reads its input, calls a method, and writes results and a report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from polyjax.config import CrystalSettings, MorphologySettings, RunSettings
from polyjax.tasks import crystal_ae, morphology


class Experiment(NamedTuple):
    settings: type[RunSettings]
    run: Callable[[Any, Path], None]
    """Takes the settings and the result folder."""
    purpose: str
    example: str


EXPERIMENTS = {
    crystal_ae.NAME: Experiment(
        CrystalSettings,
        crystal_ae.run,
        "Learn which beads are crystalline, and follow the crystal through time",
        "data.path=cooling.lammpstrj output=results",
    ),
    morphology.NAME: Experiment(
        MorphologySettings,
        morphology.run,
        "Learn a map of aggregate morphologies, and place every frame on it",
        "'data.path=snapshots/*.gsd' output=map",
    ),
}
