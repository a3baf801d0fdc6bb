"""The headline results of a map, in numbers and in one sentence."""

from collections import Counter
from typing import Any

import numpy as np

from polyjax.morphology.fit import FEWEST_FRAMES
from polyjax.morphology.maps import POOR_DISPARITY
from polyjax.morphology.records import GlobalMap
from polyjax.morphology.sizes import DOUBT, listed

_AMPLE_FRAMES = 32  # twice the global map's neighbours


def summarise(placed: GlobalMap) -> dict[str, Any]:
    return {
        "answer": _on_kinds(placed),
        "on_the_map": _on_the_map(placed),
        "dominant_kinds": _dominant_kinds(placed),
        "phases": dict(Counter(filter(None, _phases(placed))).most_common()),
        "global_map": placed.has_map,
        "frames": len(placed.entries),
        "frames_outside": int(placed.outside.sum()),
        "mean_neighbors": float(placed.measures["neighbors"].mean()),
        "trajectories": len(placed.trajectories),
        "periphery_area": placed.periphery and placed.periphery.area,
        "periphery_alpha": placed.periphery and placed.periphery.alpha,
        "disparity": placed.disparity,
        "archetypes": dict(Counter(filter(None, placed.names)).most_common()),
    }


def _dominant_kinds(placed: GlobalMap) -> dict[str, int]:
    return dict(
        Counter(placed.distributions[each].dominant for each in placed.last_frames).most_common()
    )


def _phases(placed: GlobalMap) -> list[str]:
    return [placed.distributions[each].phase for each in placed.last_frames]


def _on_kinds(placed: GlobalMap) -> str:
    ends = placed.last_frames
    if len(ends) == 1:
        where = (
            f"At step {placed.entries[-1].step:,}, the run" if placed.trajectories else "This frame"
        )
        last = placed.distributions[-1]
        return f"{where} holds {last.in_words()}. {last.doubt_in_words()}".strip()
    are_runs = len(ends) == len(placed.trajectories)
    (first, count), *others = _dominant_kinds(placed).items()
    ending = "s" * (count == 1)
    verb, link = (f"end{ending} mostly as", " as") if are_runs else (f"hold{ending} mostly", "")
    parts = [
        f"{count:,} {verb} {_plural(first)}",
        *(f"{n:,}{link} {_plural(k)}" for k, n in others),
    ]
    phases = [f"{n:,} {name}" for name, n in Counter(filter(None, _phases(placed))).most_common()]
    doubtful = sum(placed.distributions[each].confidence < DOUBT for each in ends)
    return (
        f"Of the {len(ends):,} {'runs' if are_runs else 'snapshots'}, {listed(parts)}."
        + (f" The melts' phases are {listed(phases)}." if phases else "")
        + f" The kinds are in doubt in {doubtful:,} of them." * bool(doubtful)
    )


def _plural(kind: str) -> str:
    return {"free": "free chains", "melt": "a melt"}.get(kind, f"{kind}s")


def _on_the_map(placed: GlobalMap) -> str:
    count, outside = len(placed.entries), int(placed.outside.sum())
    if placed.fitted is None:
        return "No map is fitted. model= places frames on a stored one, and fit_map=true fits one."
    if not placed.has_map and placed.model.training["frames"] >= FEWEST_FRAMES:
        return (
            f"Only the local environments are mapped: fewer than {FEWEST_FRAMES} of the "
            "training frames differ. Check that they are not copies, and that r_cut is long "
            f"enough: a site has {placed.measures['neighbors'].mean():.2g} neighbours on "
            "average."
        )
    if not placed.has_map:
        return (
            "Only the local environments are mapped: a global map needs at least "
            f"{FEWEST_FRAMES} different frames, and this model was fitted on "
            f"{placed.model.training['frames']}. Fit on more frames, or place these on a stored "
            "map with model=."
        )
    common = Counter(filter(None, placed.names)).most_common(3)
    if count == 1:
        z0, z1 = placed.coordinates[0]
        nearest = f", nearest to {common[0][0]}" if common else ""
        side = "outside" if outside else "within"
        place = f"Z = ({z0:.2f}, {z1:.2f}){nearest}"
        return f"The frame lies at {place}, {side} what the map has seen."
    kinds = (
        ", most often near " + ", ".join(f"{name} ({n})" for name, n in common) if common else ""
    )
    strays = (
        f"; {outside:,} of them lie{'s' * (outside == 1)} outside what it has seen"
        if outside
        else ""
    )
    runs = len(placed.trajectories)
    origin = (
        f" from {runs:,} trajector{'y' if runs == 1 else 'ies'}"
        if sum(map(len, placed.trajectories)) == count
        else ""
    )
    return f"{count:,} frames{origin} are placed on the map{kinds}{strays}."


def notes_on_map(placed: GlobalMap) -> list[str]:
    if placed.fitted is None:
        return []
    notes = [] if placed.has_map and not placed.outside.any() else [_on_the_map(placed)]
    if placed.has_map and (fitted := len(placed.model.training_coordinates)) < _AMPLE_FRAMES:
        notes.append(
            f"The map was fitted on only {fitted} different frames. It spreads so few evenly, so "
            "its distances and its periphery mean little."
        )
    cutoffs = placed.measures["r_cut"]
    if np.ptp(cutoffs):
        notes.append(
            f"The frames differ in bond length, so r_cut follows it, from {cutoffs.min():.3g} to "
            f"{cutoffs.max():.3g}."
        )
    if placed.disparity is not None and placed.disparity > POOR_DISPARITY:
        notes.append(
            "This map and the one it was aligned to agree poorly (disparity "
            f"{placed.disparity:.2f}), so no names were taken from it."
        )
    return notes
