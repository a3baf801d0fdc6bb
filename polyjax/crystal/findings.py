"""The headline results of a trajectory, in numbers and in one sentence."""

from typing import Any

import numpy as np

from polyjax.crystal.kinetics import Kinetics
from polyjax.crystal.labels import SCHEMES


def findings(kinetics: Kinetics) -> dict[str, Any]:
    def by_scheme(values: np.ndarray) -> dict[str, Any]:
        return dict(zip(SCHEMES, values.tolist(), strict=True))

    def moment(frame: int | None) -> dict[str, Any] | None:
        if frame is None:
            return None
        temperature = None if kinetics.temperature is None else float(kinetics.temperature[frame])
        return {"frame": frame, "step": int(kinetics.steps[frame]), "T": temperature}

    return {
        "answer": _answer(kinetics),
        "crystal_found": kinetics.phases.crystal,
        "melt_found": kinetics.phases.melt,
        "final_fraction": by_scheme(kinetics.fraction[-1]),
        "final_spread": float(kinetics.spread[-1]),
        "final_compactness": by_scheme(np.asarray(kinetics.tallies.compactness)[-1]),
        "final_shared_beads": by_scheme(
            np.array([by_scheme(row) for row in np.asarray(kinetics.tallies.shared)[-1]])
        ),
        "onset": moment(kinetics.onset),
        "steepest_growth": moment(kinetics.steepest),
        "frames": len(kinetics.steps),
        "analysed_beads": kinetics.n_beads,
    }


def _answer(kinetics: Kinetics) -> str:
    fraction, peak, onset = kinetics.fraction[:, 0], kinetics.peak, kinetics.onset
    single = len(fraction) == 1
    anywhere = "in this frame" if single else f"in any of the {len(fraction):,} frames"

    def when(frame: int) -> str:
        known = kinetics.temperature is not None and np.isfinite(
            temperature := kinetics.temperature[frame]
        )
        return f"step {kinetics.steps[frame]:,}" + (f" (T = {temperature:.3g})" if known else "")

    if not kinetics.phases.crystal:
        return f"There is no crystal {anywhere}."
    if not kinetics.phases.melt:
        return f"There is no melt {anywhere}: {fraction[-1]:.1%} of the beads are crystalline."
    if single:
        return f"In this frame, {fraction[0]:.1%} of the beads are crystalline."
    if fraction[-1] < fraction[peak] / 2:
        return (
            f"The crystal melts, from {fraction[peak]:.1%} of the beads at {when(peak)} "
            f"to {fraction[-1]:.1%} at {when(-1)}."
        )
    end = f"{fraction[-1]:.1%} of the beads at {when(-1)}"
    if onset is None:
        return f"The crystal goes from {fraction[0]:.1%} at {when(0)} to {end}."
    if onset == len(fraction) - 1:
        return f"A crystal forms after {when(-2)} and holds {end}."
    survived = kinetics.tallies.survivors[onset, 0] / kinetics.tallies.counts[onset, 0]
    return (
        f"Crystal appears at {when(onset)} and grows to {end}, when {survived:.0%} of "
        "the beads in those first nuclei are crystalline still."
    )
