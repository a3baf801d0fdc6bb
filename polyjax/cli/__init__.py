"""The experiments: each reads its input, calls a method, and writes results and a report."""

from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple


class Experiment(NamedTuple):
    """By names, so that a command imports only the experiment that it runs."""

    settings_name: str
    module: str
    example: str

    @property
    def settings(self) -> type:
        return getattr(import_module("polyjax.config"), self.settings_name)

    def run(self, settings: Any, folder: Path) -> None:
        import_module(f"polyjax.cli.{self.module}").run(settings, folder)


EXPERIMENTS = {
    "crystal_ae": Experiment(
        "CrystalSettings",
        "crystal_ae",
        "data.path=cooling.lammpstrj output=results",
    ),
    "morphology": Experiment(
        "MorphologySettings",
        "morphology",
        "'data.path=snapshots/*.gsd' output=map",
    ),
    "crystal_md": Experiment(
        "CrystalMdSettings",
        "crystal_md",
        "n_chains=70 chain_length=100 T_start=0.9 T_end=0.7 steps=200000 output=cooling",
    ),
    "copolymer_md": Experiment(
        "CopolymerMdSettings",
        "copolymer_md",
        "sequence=BBBBBBBBAAAAAAAAAAAA replicas=2 output=micelles",
    ),
    "sequences": Experiment(
        "SequencesSettings",
        "sequences",
        "sampling=kmeans count=16 output=chosen",
    ),
    "inspect": Experiment(
        "InspectSettings",
        "inspection",
        "data.path=cooling.lammpstrj",
    ),
}
