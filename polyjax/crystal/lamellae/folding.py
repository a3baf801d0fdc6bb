"""The stems of a frame's large domains: their length and tilt, and how they fold."""

import numpy as np
from jaxtyping import Bool

from polyjax.crystal.domains.properties import Domains
from polyjax.crystal.domains.shapes import FEWEST_STEMS, PARALLEL, Shapes
from polyjax.crystal.domains.stems import Segment, Stems
from polyjax.estimates import Estimate, NotMeasurable

_LARGE = 0.25  # of the beads of the largest domain
_UNSURE_BEADS = 0.7  # at the two ends of a stem
_FEWEST_LOOPS, _LONGEST_LAG = 6, 100

_Chosen = Bool[np.ndarray, " domains"]


def large_domains(domains: Domains, stems: Stems, shapes: Shapes) -> _Chosen:
    """Those that all numbers here are means over. If any has faces, all have."""
    if len(stems.beads) == 0:
        raise NotMeasurable("There are no stems.")
    if domains.nematic_order[0] <= PARALLEL:
        raise NotMeasurable("The chains wander over the lattice, and form no stems.")
    chosen = (domains.sizes >= _LARGE * domains.sizes[0]) & (domains.nematic_order > PARALLEL)
    if chosen[stems.domains - 1].sum() < FEWEST_STEMS / 2:
        raise NotMeasurable(f"The large domains have fewer than {FEWEST_STEMS // 2} stems.")
    return chosen & ~np.isnan(shapes.thickness) if np.isfinite(shapes.thickness[0]) else chosen


def stem_length(stems: Stems, chosen: _Chosen) -> Estimate:
    lengths = stems.lengths[chosen[stems.domains - 1]]
    return Estimate.mean(lengths).widened(face_error(stems, chosen))


def face_error(stems: Stems, chosen: _Chosen) -> float:
    """A bead at a face may belong to either phase, in all stems alike, so this does not average."""
    own = chosen[stems.domains - 1]
    return float(_UNSURE_BEADS * stems.lengths[own].sum() / (stems.beads[own] - 1).sum())


def thickness_and_tilt(stems: Stems, shapes: Shapes, chosen: _Chosen) -> tuple[Estimate, Estimate]:
    """Each domain counts by its stems, so these are means over the stems as their length is."""
    counts = np.bincount(stems.domains - 1, minlength=len(chosen))
    if np.isnan(shapes.thickness[0]):
        raise NotMeasurable(
            "The crystal goes on beyond its stems, or they cross the box: it has no faces."
            if counts[0] >= FEWEST_STEMS
            else f"The largest domain has fewer than {FEWEST_STEMS} stems."
        )
    shares = counts[chosen] / counts[chosen].sum()
    thickness, tilt = (
        Estimate.of(shares @ values[chosen], np.linalg.norm(shares * errors[chosen]))
        for values, errors in (
            (shapes.thickness, shapes.thickness_error),
            (shapes.tilt, shapes.tilt_error),
        )
    )
    return thickness.widened(face_error(stems, chosen)), tilt.within(0, 90)


def adjacent_reentry(stems: Stems, chosen: _Chosen) -> Estimate:
    """With Wilson's interval. Successive loops are alike, so they count as fewer."""
    is_adjacent = stems.is_adjacent[(stems.followed_by == Segment.LOOP) & chosen[stems.domains - 1]]
    if (loops := len(is_adjacent)) < _FEWEST_LOOPS:
        raise NotMeasurable(
            f"Fewer than {_FEWEST_LOOPS} loops fold back into their domain."
            if loops
            else "No chain folds back into its domain."
        )
    share, count = is_adjacent.mean(), float(loops)
    if 0 < share < 1:
        excess = is_adjacent - share
        lags = range(1, min(loops // 8, _LONGEST_LAG) + 1)
        alike = np.array([excess[lag:] @ excess[:-lag] for lag in lags]) / (excess @ excess)
        count /= 1 + 2 * alike[np.cumprod(alike > 0) > 0].sum()
    middle = (share * count + 0.5) / (count + 1)
    reach = np.sqrt(share * (1 - share) * count + 0.25) / (count + 1)
    return Estimate(float(share), float(middle - reach), float(middle + reach)).within(0, 1)
