"""All that an analysis has found once the frames have passed, for the tables and the report."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from polyjax.crystal.agreement import Roc, roc_curves
from polyjax.crystal.hermans import main_axis
from polyjax.crystal.measures import Measures
from polyjax.crystal.runs import Run, decay_of_new_beads
from polyjax.crystal.snapshots import Snapshot, Snapshots
from polyjax.crystal.structure import Structure
from polyjax.descriptors.correlation import PairCorrelation
from polyjax.io.energies import Energies

RUN_TABLES = (
    "crystallinity.csv",
    "measures.csv",
    "growth.csv",
    "pair_correlation.csv",
    "scattering.csv",
    "fibre_pattern.csv",
)


@dataclass(frozen=True, eq=False)
class Findings:
    runs: list[Run]
    featured: Run
    """The run with the most crystal. What follows is of its frames, unless it needs all runs."""
    snapshots: dict[int, Snapshot]
    scenes: dict[int, Snapshot]
    """Those and some more, for the 3D view."""
    correlation: PairCorrelation
    structure: Structure
    roc: dict[str, Roc]
    decay: Float[np.ndarray, "lags 4"]
    axis: Float[np.ndarray, "3"]
    """Of Hermans' factors."""
    measures: Measures

    @classmethod
    def of(
        cls,
        runs: list[Run],
        featured: Run,
        snapshots: Snapshots,
        measures: Measures,
        energies: Energies | None,
        axis: Float[np.ndarray, "3"] | None,
        seed: int,
    ) -> "Findings":
        labeller, index = snapshots.labeller, featured.kinetics.featured
        labelled, (chosen, scenes) = snapshots.whole(index), snapshots.choose(featured.kinetics)
        axis = main_axis(labelled.moments) if axis is None else axis
        measures.of_runs(runs, seed)
        measures.of_frame(labelled, axis, labeller.frames.probe.bond_length)
        measures.of_record(energies)
        return cls(
            runs,
            featured,
            chosen,
            scenes,
            labeller.frames.correlation,
            Structure.of(labelled, labeller),
            roc_curves(chosen[index]),
            decay_of_new_beads(runs),
            axis,
            measures,
        )

    def tables(self) -> dict[str, dict[str, Any]]:
        of_runs = [run.table(self.axis) for run in self.runs]
        curves = {name: np.concatenate([each[name] for each in of_runs]) for name in of_runs[0]}
        if np.isnan(curves["time"]).all():
            del curves["time"]
        correlation = dict(zip(("r", "g", "g_between_chains"), self.correlation[:3], strict=True))
        correlation |= {f"g_{name}": g for name, g in self.structure.correlations.items()}
        of_one_frame = [
            table | {"run": np.full(len(next(iter(table.values()))), self.featured.number)}
            for table in (correlation, self.structure.table(), self.structure.fibre_table())
        ]
        tables = curves, self.measures.table(), self.measures.growth_table(), *of_one_frame
        return dict(zip(RUN_TABLES, tables, strict=True))
