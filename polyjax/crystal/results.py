"""All that an analysis has found once the frames have passed, for the tables and the report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from polyjax.crystal.kinetics.runs import Run, decay_of_new_beads
from polyjax.crystal.lamellae.hermans import main_axis
from polyjax.crystal.lamellae.structure import Structure
from polyjax.crystal.measures import Measures
from polyjax.crystal.polymer import PolymerFrames
from polyjax.crystal.records import LabelledFrame
from polyjax.descriptors.correlation import correlations_in_polymer
from polyjax.system.filled import FilledSpace

RUN_TABLES = (
    "crystallinity.csv",
    "measures.csv",
    "growth.csv",
    "pair_correlation.csv",
    "scattering.csv",
    "fibre_pattern.csv",
    "heat_capacity.csv",  # only of a ramp
)


@dataclass(frozen=True, eq=False)
class CrystalResults:
    runs: list[Run]
    featured: Run
    """The run with the most crystal. What follows is of its frames, unless it needs all runs."""
    correlations: dict[str, Float[np.ndarray, " bins"]]
    """The columns of pair_correlation.csv."""
    structure: Structure
    decay: Float[np.ndarray, "lags 4"]
    axis: Float[np.ndarray, "3"]
    """Of Hermans' factors."""
    measures: Measures

    @classmethod
    def of(
        cls,
        runs: list[Run],
        featured: Run,
        labelled: LabelledFrame,
        polymer: PolymerFrames,
        link_distance: float,
        measures: Measures,
        axis: Float[np.ndarray, "3"] | None,
        seed: int,
    ) -> "CrystalResults":
        """`labelled` is the featured frame."""
        measures.of_runs(runs, seed)
        measures.of_frame(labelled, axis, bond_length := polymer.probe.bond_length)
        frame, chains = labelled.frame, polymer.chains
        space = FilledSpace.of(frame, chains, link_distance)
        is_crystal = np.asarray(labelled.labels.ae)[chains.rows] == 1
        correlations = correlations_in_polymer(frame, bond_length, chains, is_crystal, space)
        return cls(
            runs,
            featured,
            correlations,
            Structure.of(labelled, link_distance, correlations),
            decay_of_new_beads(runs),
            main_axis(labelled.moments) if axis is None else axis,
            measures,
        )

    def tables(self) -> dict[str, dict[str, Any]]:
        of_runs = [run.table(self.axis) for run in self.runs]
        curves = {name: np.concatenate([each[name] for each in of_runs]) for name in of_runs[0]}
        if np.isnan(curves["time"]).all():
            del curves["time"]
        structure, heat = self.structure, self.measures.heat
        of_featured = [self.correlations, structure.table(), structure.fibre_table()]
        tables = [curves, self.measures.table(), self.measures.growth_table()] + [
            table | {"run": np.full(len(next(iter(table.values()))), self.featured.number)}
            for table in of_featured + ([heat.table()] if heat else [])
        ]
        return dict(zip(RUN_TABLES, tables, strict=False))
