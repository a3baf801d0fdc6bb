"""The experiments: each reads its input, calls a method, and writes results and a report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from polyjax.config import (
    CopolymerMdSettings,
    CrystalMdSettings,
    CrystalSettings,
    InspectSettings,
    MorphologySettings,
    RunSettings,
    SequencesSettings,
)
from polyjax.tasks import copolymer_md, crystal_ae, crystal_md, inspection, morphology, sequences


class Experiment(NamedTuple):
    settings: type[RunSettings]
    run: Callable[[Any, Path], None]
    """Takes the settings and the result folder."""
    example: str


EXPERIMENTS = {
    "crystal_ae": Experiment(
        CrystalSettings,
        crystal_ae.run,
        "data.path=cooling.lammpstrj output=results",
    ),
    "morphology": Experiment(
        MorphologySettings,
        morphology.run,
        "'data.path=snapshots/*.gsd' output=map",
    ),
    "crystal_md": Experiment(
        CrystalMdSettings,
        crystal_md.run,
        "n_chains=70 chain_length=100 T_start=0.9 T_end=0.7 steps=200000 output=cooling",
    ),
    "copolymer_md": Experiment(
        CopolymerMdSettings,
        copolymer_md.run,
        "sequence=BBBBBBBBAAAAAAAAAAAA replicas=2 output=micelles",
    ),
    "sequences": Experiment(
        SequencesSettings,
        sequences.run,
        "sampling=kmeans count=16 output=chosen",
    ),
    "inspect": Experiment(
        InspectSettings,
        inspection.run,
        "data.path=cooling.lammpstrj",
    ),
}
