"""The headline results of a trajectory, in numbers and in one sentence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from polyjax.crystal.kinetics.fractions import Kinetics
from polyjax.crystal.kinetics.runs import Run
from polyjax.crystal.labels import SCHEMES
from polyjax.estimates import Estimate

_NOTABLY_ORIENTED = 0.1  # of the beads; a melt or a crystal's fringe has a few percent
_NOTABLY_MARKED = 0.01


def summarise(runs: Sequence[Run], featured: Run) -> dict[str, Any]:
    """Of several runs, the final shares are means, and the details are the featured run's."""
    by_run = [summarise_run(run.kinetics) | run.nuclei.summary() for run in runs]
    summary = by_run[runs.index(featured)] | {"runs": len(runs)}
    if len(runs) == 1:
        return summary
    finals = np.array([run.kinetics.fraction[-1] for run in runs])
    with_crystal = sum(each["crystal_found"] for each in by_run)
    mean = Estimate.mean(100 * finals[:, 0])
    answer = (
        f"There is crystal in {with_crystal} of the {len(runs)} runs. They end with {mean}% of the "
        f"beads crystalline, from {finals[:, 0].min():.1%} to {finals[:, 0].max():.1%}."
        if with_crystal
        else f"There is no crystal in any of the {len(runs)} runs."
    )
    return summary | {
        "answer": answer + _on_orientation(featured.kinetics),
        "melt_found": any(each["melt_found"] for each in by_run),
        "crystal_found": with_crystal > 0,
        "final_fraction": dict(zip(SCHEMES, finals.mean(axis=0).tolist(), strict=True)),
        "final_oriented": float(np.mean([each["final_oriented"] for each in by_run])),
        "frames": sum(each["frames"] for each in by_run),
        "featured_run": featured.number,
        "by_run": [{"run": run.number} | each for run, each in zip(runs, by_run, strict=True)],
    }


def summarise_run(kinetics: Kinetics) -> dict[str, Any]:
    def by_scheme(values: np.ndarray) -> dict[str, Any]:
        return dict(zip(SCHEMES, values.tolist(), strict=True))

    def moment(frame: int | None) -> dict[str, Any] | None:
        if frame is None:
            return None
        temperature = None if kinetics.temperature is None else float(kinetics.temperature[frame])
        return {"frame": frame, "step": int(kinetics.steps[frame]), "T": temperature}

    return {
        "answer": _answer(kinetics) + _on_orientation(kinetics),
        "crystal_found": kinetics.phases.crystal,
        "melt_found": kinetics.phases.melt,
        "final_fraction": by_scheme(kinetics.fraction[-1]),
        "final_oriented": float(kinetics.oriented[-1]),
        "final_spread": float(kinetics.spread[-1]),
        "final_compactness": by_scheme(np.asarray(kinetics.frame_counts.compactness)[-1]),
        "final_shared_beads": by_scheme(
            np.array([by_scheme(row) for row in np.asarray(kinetics.frame_counts.shared)[-1]])
        ),
        "onset": moment(kinetics.onset),
        "steepest_growth": moment(kinetics.steepest),
        "frames": len(kinetics.steps),
        "analysed_beads": kinetics.n_beads,
    }


def notes_on_schemes(kinetics: Kinetics) -> list[str]:
    """Name the schemes whose crystal is mostly on no lattice, in the frame where that is most."""
    wrong, marked = np.asarray(kinetics.frame_counts.without_lattice), kinetics.frame_counts.counts
    shares = np.where(2 * wrong > marked, wrong / kinetics.n_beads, 0).max(axis=0)
    found = [
        f"{scheme} ({share:.0%})"
        for scheme, share in zip(SCHEMES, shares, strict=True)
        if share > _NOTABLY_MARKED
    ]
    if not found:
        return []
    return [
        "Some schemes mark beads that lie on no lattice, up to these shares of all beads: "
        f"{', '.join(found)}. They follow the paper, which takes aligned chains for crystal."
    ]


def _on_orientation(kinetics: Kinetics) -> str:
    frame = int(kinetics.oriented.argmax())
    if kinetics.oriented[frame] < _NOTABLY_ORIENTED:
        return ""
    when = f" at step {kinetics.steps[frame]:,}" if len(kinetics.steps) > 1 else ""
    share = f"{kinetics.oriented[frame]:.0%} of the beads{when}"
    if kinetics.phases.crystal:
        return f" {share} are oriented: aligned, but on no lattice."
    return f" The system is oriented: {share} are aligned, but lie on no lattice."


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
    survived = kinetics.survivors[onset, 0] / kinetics.frame_counts.counts[onset, 0]
    return (
        f"Crystal appears at {when(onset)} and grows to {end}, when {survived:.0%} of "
        "the beads in those first nuclei are crystalline still."
    )
