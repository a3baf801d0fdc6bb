"""A file without a box gets the topology's, if its beads show that the box has not changed."""

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.spatial import KDTree

from polyjax.chains import bond_graph
from polyjax.errors import PolyjaxError
from polyjax.frame import Frame, rows_of

_ASK_FOR_BOX = (
    "Save the trajectory with its box, as a LAMMPS `dump custom` or as extended XYZ with Lattice=. "
    'If it has none, say so in each title line of an XYZ file: pbc="F F F".'
)

_MOST_COMPARED, _FEWEST_CONTACTS = 20_000, 100  # beads; pairs
_CLOSEST_SHARE, _MOST_EXCESS = 0.01, 4


def borrows_box(frame: Frame, topology: Frame) -> bool:
    return not frame.box.is_stated and topology.box.is_stated


def check_box_fits(frame: Frame, topology: Frame) -> None:
    """Of a frame that has the topology's box and bonds."""
    if frame.bonds is not None and len(frame.bonds):
        bonds = rows_of(frame.ids, topology.ids)[frame.bonds]
        _check_bonds_close(frame, np.linalg.norm(topology.bond_vectors(bonds), axis=1))
    if _images_overlap(frame):
        raise PolyjaxError(
            f"Step {frame.step} has no box, and its chains overlap in that of the topology: the "
            "box has changed, as it does at constant pressure.",
            _ASK_FOR_BOX,
        )


def _check_bonds_close(frame: Frame, expected: Float[np.ndarray, " bonds"]) -> None:
    """A box that has changed since the topology shows in the bonds that cross its faces."""
    first, second = np.transpose(frame.bonds)  # type: ignore[arg-type]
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
    if across > 2 * within + 0.02 * typical:
        raise PolyjaxError(
            f"Step {frame.step} has no box, and its bonds do not close across that of the "
            "topology.",
            _ASK_FOR_BOX,
        )


def _images_overlap(frame: Frame) -> bool:
    """Beads that were written in one image keep their distance in any box; others only in theirs.

    This tests unwrapped frames, in which no bond crosses a face.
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
        return False
    if part.bonds is not None:
        graph = bond_graph(part.bonds[:, 0], part.bonds[:, 1], len(part))
        graph = graph + sparse.eye_array(len(part), dtype=bool)
        is_contact = ~(graph @ graph @ graph)[first, second]
    else:
        is_contact = np.take(part.molecules, first) != np.take(part.molecules, second)  # type: ignore[arg-type]
    distances = np.linalg.norm(positions[first] - positions[second], axis=1)
    crosses = (images[first] != images[second]).any(axis=1)
    within, across = distances[is_contact & ~crosses], distances[is_contact & crosses]
    if len(within) < _FEWEST_CONTACTS:
        return False
    too_close = (across < 0.99 * np.quantile(within, _CLOSEST_SHARE)).sum()
    expected = (_CLOSEST_SHARE + 1 / len(within)) * len(across)
    return bool(too_close > _MOST_EXCESS * expected + 5)
