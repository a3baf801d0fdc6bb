"""How well any threshold on a classical measure could give the `ae` labels: ROC curves."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from polyjax.crystal.snapshots import Snapshot


class Roc(NamedTuple):
    """The shares of amorphous and of crystalline beads that pass a falling threshold."""

    false: Float[np.ndarray, " thresholds"]
    true: Float[np.ndarray, " thresholds"]
    scheme: tuple[float, float]
    """The same two shares by the scheme's own labels."""

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.true, self.false))


def roc_curves(snapshot: Snapshot) -> dict[str, Roc]:
    """Against `ae`, on the snapshot's sample of beads. `sf` has no threshold, and so one point."""
    points = snapshot.points
    is_crystal = np.asarray(points.ae) == 1
    if is_crystal.all() or not is_crystal.any():
        return {}
    scores = {"sf": points.sf, "sl": snapshot.trans_runs, "ao": snapshot.orientation}
    curves = {}
    for name, score in scores.items():
        marked = np.asarray(getattr(points, name)) == 1
        own = float(marked[~is_crystal].mean()), float(marked[is_crystal].mean())
        rank = np.unique(-np.asarray(score, float), return_inverse=True)[1] + 1
        false, true = (
            np.bincount(rank, each).cumsum() / each.sum() for each in (~is_crystal, is_crystal)
        )
        curves[name] = Roc(false, true, own)
    return curves
