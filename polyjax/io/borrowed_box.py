"""A file without a box gets the topology's, if its beads show that the box has not changed."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.spatial import KDTree

from polyjax.errors import PolyjaxError
from polyjax.system.chains import bond_graph
from polyjax.system.frame import Frame, rows_of

_ASK_FOR_BOX = (
    "Save the trajectory with its box, as a LAMMPS `dump custom` or as extended XYZ with Lattice=. "
    'If it has none, say so in each title line of an XYZ file: pbc="F F F".'
)

_MOST_COMPARED, _FEWEST_CONTACTS = 20_000, 100  # beads; pairs
_CLOSEST_SHARE, _MOST_EXCESS, _LEAST_SHARE_KEPT = 0.01, 4, 0.6
_FEWEST_ACROSS, _MOST_ERRORS, _MOST_BIAS = 30, 5, 0.1  # bonds; standard errors; of the span
_SMALL_MOVE = 0.05  # of the box

_Distances = Float[np.ndarray, "_"]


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
