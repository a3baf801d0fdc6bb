"""What the beads show of their box: which sides are open, and whether a borrowed box still fits."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse
from scipy.spatial import KDTree

from polyjax.errors import PolyjaxError
from polyjax.system.chains import Bonds, bond_graph
from polyjax.system.frame import Frame, rows_of

Sides = tuple[bool, ...]

_FEWEST_BEADS = 20
_HARD_CORE = 0.3  # of the median distance to the nearest bead; ideal chains come closer
_COINCIDING, _OVERLAPPING = 0.05, 0.5  # of the smallest distance within the box
_WIDEST_GAP, _WIDEST_GAP_SHARE = 7, 0.3  # bonds, beyond which no bead sees across; of the side
_SURFACE = 1.5  # bonds
_SHRINK_WRAP_MARGINS = 1e-5, 1e-3  # of the side; LAMMPS leaves 1e-4 of the first one

_ASK_FOR_BOX = (
    "Save the trajectory with its box, as a LAMMPS `dump custom` or as extended XYZ with Lattice=. "
    'If it has none, say so in each title line of an XYZ file: pbc="F F F".'
)

_MOST_COMPARED, _FEWEST_CONTACTS = 20_000, 100  # beads; pairs
_CLOSEST_SHARE, _MOST_EXCESS, _LEAST_SHARE_KEPT = 0.01, 4, 0.6
_FEWEST_ACROSS, _MOST_ERRORS, _MOST_BIAS = 30, 5, 0.1  # bonds; standard errors; of the span
_SMALL_MOVE = 0.05  # of the box

_Distances = Float[np.ndarray, "_"]


def parse_sides(periodic: object) -> Sides | None:
    """
    >>> parse_sides([True, True, False])
    (True, True, False)
    """
    if periodic is None:
        return None
    flags = np.array(periodic, object)
    if flags.shape != (3,) or any(flag not in (True, False) for flag in flags):
        raise PolyjaxError(
            f"data.periodic is {periodic!r}.",
            "Give one boolean for each of x, y and z, as in 'data.periodic=[true,true,false]'.",
        )
    return tuple(map(bool, flags))


def with_sides(frame: Frame, periodic: Sides) -> Frame:
    if any(periodic) and not frame.box.is_stated:
        raise PolyjaxError(
            f"data.periodic makes a side periodic, and step {frame.step} has no box.",
            "Leave it out, or save the trajectory with its box.",
        )
    return replace(frame, box=replace(frame.box, periodic=periodic))


def find_open_sides(frame: Frame) -> Bool[np.ndarray, "3"]:
    """The sides that the box calls periodic, and its beads show to be open."""
    box, is_open = frame.box, np.zeros(3, bool)
    if len(frame) < _FEWEST_BEADS:
        return is_open
    fractions = box.fractional(frame.positions - box.origin)
    extents = np.ptp(fractions, axis=0)
    may_be_open = np.array(box.periodic) & (extents > 0.5) & (extents < 1.001)
    is_crossed = crossed_sides(frame)
    may_be_open &= ~is_crossed
    for axis in np.flatnonzero(may_be_open).tolist():
        along = fractions[:, axis]
        is_open[axis] = _is_shrink_wrapped(frame, axis, along) or _overlaps(frame, axis, along)
        is_open[axis] |= is_crossed.sum() == 2 and _ends_at_walls(frame, axis, along)
    return is_open


def crossed_sides(frame: Frame) -> Bool[np.ndarray, "3"]:
    """Those across which beads are bonded, as their positions are written."""
    first, second = known_bonds(frame).T
    steps = frame.box.fractional(frame.positions[second] - frame.positions[first])
    return (np.abs(steps) >= 0.5).any(axis=0)


def known_bonds(frame: Frame) -> Bonds:
    """Those that the frame lists, or that `mol` and id order trace; or else none."""
    with suppress(PolyjaxError):
        return frame.chains.bonds if frame.bonds is None else frame.bonds
    return np.empty((0, 2), int)


def _ends_at_walls(frame: Frame, axis: int, along: Float[np.ndarray, " beads"]) -> bool:
    """Whether chains cross every plane right up to these faces, and then turn back.

    Layers of extended chains end at the faces instead, and a free surface thins out before them.
    """
    bonds = known_bonds(frame)
    bond = np.median(np.linalg.norm(frame.bond_vectors(bonds), axis=1)) / frame.box.heights[axis]
    lows, highs = (np.sort(each) for each in np.sort(along[bonds]).T)
    gap = 1 - (highs[-1] - lows[0])
    if gap > min(_WIDEST_GAP * bond, _WIDEST_GAP_SHARE):
        return False
    planes = np.linspace(lows[0] + _SURFACE * bond, highs[-1] - _SURFACE * bond)
    cut = np.searchsorted(lows, planes) - np.searchsorted(highs, planes)
    is_end = np.bincount(bonds.ravel(), minlength=len(frame)) == 1
    is_inside = (along[is_end] > planes[0]) & (along[is_end] < planes[-1])
    is_filled = cut.min() >= max(_FEWEST_BEADS, np.median(cut) / 4)
    return bool(is_filled and 4 * is_inside.sum() >= len(is_inside))


def _spacing(frame: Frame, axis: int) -> float:
    """The mean distance between beads, as a share of that side."""
    return float((frame.box.volume / len(frame)) ** (1 / 3) / frame.box.heights[axis])


def _is_shrink_wrapped(frame: Frame, axis: int, along: Float[np.ndarray, " beads"]) -> bool:
    """LAMMPS's boundary `s` leaves the same thin margin on both faces."""
    below, above, (least, most) = along.min(), 1 - along.max(), _SHRINK_WRAP_MARGINS
    is_thin = least < below < min(most, 0.01 * _spacing(frame, axis))
    # Positions that were rounded to a few decimals can give equal margins by chance.
    return bool(
        is_thin and abs(above / below - 1) < 1e-6 and not _is_rounded(frame.positions[:, axis])
    )


def _is_rounded(values: Float[np.ndarray, " beads"]) -> bool:
    return any(
        np.abs(values - rounded).max() < 1e-11
        for rounded in (values.round(6), values.astype(np.float32))
    )


def _overlaps(frame: Frame, axis: int, along: Float[np.ndarray, " beads"]) -> bool:
    """Whether beads come much closer across these faces than they do inside the box."""
    depth = 2 * _spacing(frame, axis)
    is_low, is_high = along < along.min() + depth, along > along.max() - depth
    near = frame.positions[is_low | is_high]
    if len(near) < _FEWEST_BEADS:
        return False
    nearest = KDTree(near).query(near, k=2)[0][:, 1]
    if (core := nearest.min()) <= _HARD_CORE * np.median(nearest):
        return False
    images = KDTree(frame.positions[is_low] + frame.box.matrix[axis])
    across = images.query(frame.positions[is_high], distance_upper_bound=core)[0] / core
    return bool(across.min() < _COINCIDING or (across < _OVERLAPPING).sum() >= 3)


def borrows_box(frame: Frame, topology: Frame) -> bool:
    return not frame.box.is_stated and topology.box.is_stated


def check_box_fits(frame: Frame, topology: Frame) -> None:
    """Of a frame that has the topology's box and bonds."""
    if frame.bonds is not None and len(frame.bonds):
        bonds = rows_of(frame.ids, topology.ids)[frame.bonds]
        _check_bonds_close(frame, np.linalg.norm(topology.bond_vectors(bonds), axis=1))
    within, across = _contacts(frame)
    if len(within) >= _FEWEST_CONTACTS and (
        _images_overlap(within, across) or _images_part(frame, topology, len(across) / len(within))
    ):
        raise PolyjaxError(
            f"Step {frame.step} has no box, and its chains do not pack into the topology's: the "
            "box has changed, as it does at constant pressure.",
            _ASK_FOR_BOX,
        )


def _check_bonds_close(frame: Frame, expected: Float[np.ndarray, " bonds"]) -> None:
    """A box that has changed since the topology shows in the bonds that cross its faces."""
    first, second = np.asarray(frame.bonds).T
    written = frame.positions[second] - frame.positions[first]
    nearest = frame.box.minimum_image(written)
    crosses, typical = (written != nearest).any(axis=1), np.median(expected)
    if not 0.5 < np.median(np.linalg.norm(written, axis=1)) / typical < 2:
        raise PolyjaxError(
            f"Step {frame.step} has no box, and is in other units than the topology.", _ASK_FOR_BOX
        )
    misfits = (np.linalg.norm(nearest, axis=1) - expected) ** 2
    across, within = (
        np.sqrt(misfits[each].sum() / (each.sum() or 1)) for each in (crosses, ~crosses)
    )
    if across > 2 * within + 0.02 * typical or _are_strained(frame, written, nearest):
        raise PolyjaxError(
            f"Step {frame.step} has no box, and its bonds do not close across that of the "
            "topology.",
            _ASK_FOR_BOX,
        )


def _are_strained(
    frame: Frame, written: Float[np.ndarray, "bonds 3"], nearest: Float[np.ndarray, "bonds 3"]
) -> bool:
    """Soft bonds hide a small change one by one, but not in the mean of those across a face."""
    spans = np.abs(frame.box.fractional(nearest))
    crosses = np.abs(frame.box.fractional(written - nearest)) > 0.5
    for span, is_across in zip(spans.T, crosses.T, strict=True):
        if _FEWEST_ACROSS <= is_across.sum() < len(span) / 2:
            # A bond meets a plane in proportion to its span.
            inside = span[~is_across]
            mean = np.average(inside, weights=inside + 1e-30)
            error = np.sqrt(
                np.average((inside - mean) ** 2, weights=inside + 1e-30) / is_across.sum()
            )
            if abs(span[is_across].mean() - mean) > _MOST_ERRORS * error + _MOST_BIAS * mean:
                return True
    return False


def _images_overlap(within: _Distances, across: _Distances) -> bool:
    too_close = (across < 0.99 * np.quantile(within, _CLOSEST_SHARE)).sum()
    expected = (_CLOSEST_SHARE + 1 / len(within)) * len(across)
    return bool(too_close > _MOST_EXCESS * expected + 5)


def _images_part(frame: Frame, topology: Frame, share_across: float) -> bool:
    """A solid that has shrunk overlaps nowhere, but has lost its contacts across the faces."""
    shifts = frame.positions - topology.positions[rows_of(frame.ids, topology.ids)]
    moves = frame.box.minimum_image(shifts)
    if np.median(np.linalg.norm(frame.box.fractional(moves), axis=1)) > _SMALL_MOVE:
        return False
    within, across = _contacts(replace(frame, positions=frame.positions - moves))
    is_clear = len(across) >= _FEWEST_CONTACTS
    return is_clear and share_across * len(within) < _LEAST_SHARE_KEPT * len(across)


def _contacts(frame: Frame) -> tuple[_Distances, _Distances]:
    """Distances of close beads that are not bonded: those written in one image, and the others.

    The first are right in any box, and the others only in the true one. That tests an unwrapped
    frame, in which no bond crosses a face.
    """
    box = frame.box
    fractions = box.fractional(frame.positions - box.origin)
    images = np.round(fractions) * box.periodic  # centred on a corner, where all faces meet
    reach = np.abs((fractions - images) * box.periodic).max(axis=1)
    is_near = reach <= np.quantile(reach, min(_MOST_COMPARED / len(frame), 1))
    part, images = frame.select(is_near), images[is_near]
    positions = part.positions - images @ box.matrix
    tree = KDTree(positions)
    shell = np.median(tree.query(positions[::10], k=[min(9, len(part))])[0])
    first, second = tree.query_pairs(shell, output_type="ndarray").T
    if not len(first):
        return np.empty(0), np.empty(0)
    if part.bonds is not None:
        graph = bond_graph(part.bonds[:, 0], part.bonds[:, 1], len(part))
        graph = graph + sparse.eye_array(len(part), dtype=bool)
        is_contact = ~(graph @ graph @ graph)[first, second]
    else:
        is_contact = np.take(part.molecules, first) != np.take(part.molecules, second)  # type: ignore[arg-type]
    distances = np.linalg.norm(positions[first] - positions[second], axis=1)
    crosses = (images[first] != images[second]).any(axis=1)
    return distances[is_contact & ~crosses], distances[is_contact & crosses]
