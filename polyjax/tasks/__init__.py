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
    crystal_md.NAME: Experiment(
        CrystalMdSettings,
        crystal_md.run,
        "Cool or hold a melt of coarse-grained PVA",
        "n_chains=70 chain_length=100 T_start=0.9 T_end=0.7 steps=200000 output=cooling",
    ),
    copolymer_md.NAME: Experiment(
        CopolymerMdSettings,
        copolymer_md.run,
        "Let sticky A/B copolymers aggregate, for one sequence or many",
        "sequence=BBBBBBBBAAAAAAAAAAAA replicas=2 output=micelles",
    ),
    sequences.NAME: Experiment(
        SequencesSettings,
        sequences.run,
        "List or sample A/B sequences for copolymer_md",
        "sampling=kmeans count=16 output=chosen",
    ),
    inspection.NAME: Experiment(
        InspectSettings,
        inspection.run,
        "Say what a file holds, and what an analysis of it will cost",
        "data.path=cooling.lammpstrj",
    ),
}
