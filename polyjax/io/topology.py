"""What a frame takes from a topology file: bonds and names, and a box if it has none."""

from dataclasses import replace

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.frame import Frame, rows_of

_ASK_FOR_BOX = (
    "Save the trajectory with its box, as a LAMMPS `dump custom` or as extended XYZ with Lattice=. "
    'If it has none, say so in each title line of an XYZ file: pbc="F F F".'
)


def with_topology(frame: Frame, topology: Frame) -> Frame:
    """Take the bonds, and whatever else the frame lacks, by id."""
    source = rows_of(frame.ids, topology.ids)
    if (source < 0).any():
        raise PolyjaxError(
            f"Bead {frame.ids[source.argmin()]} at step {frame.step} is not in the topology.",
            "Give the topology of this very system.",
        )
    bonds = topology.bonds
    if bonds is not None and len(frame) < len(topology):
        bonds = rows_of(topology.ids, frame.ids)[bonds]
        bonds = bonds[(bonds >= 0).all(axis=1)]

    def filled(own: np.ndarray | None, other: np.ndarray | None) -> np.ndarray | None:
        return other[source] if own is None and other is not None else own

    completed = replace(
        frame,
        bonds=bonds,
        types=filled(frame.types, topology.types),
        molecules=filled(frame.molecules, topology.molecules),
        box=topology.box if borrows_box(frame, topology) else frame.box,
    )
    if completed.box is not frame.box and bonds is not None and len(bonds):
        _check_box_fits(completed, np.linalg.norm(topology.bond_vectors(source[bonds]), axis=1))
    return completed


def with_guessed_bonds(frame: Frame, guessed: Frame) -> Frame:
    is_same = np.array_equal(frame.ids, guessed.ids) and np.array_equal(
        frame.type_names, guessed.type_names
    )
    return replace(frame, bonds=guessed.bonds) if is_same and frame.bonds is None else frame


def borrows_box(frame: Frame, topology: Frame) -> bool:
    return not frame.box.is_stated and topology.box.is_stated


def _check_box_fits(frame: Frame, expected: np.ndarray) -> None:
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
