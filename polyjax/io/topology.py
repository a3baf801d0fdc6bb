"""What a frame takes from a topology file: bonds and names, and a box if it has none."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.io.borrowed_box import borrows_box
from polyjax.system.frame import Frame, rows_of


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

    if frame.type_labels is None and topology.type_labels is not None:
        frame = with_type_labels(frame, topology.type_labels)
    return replace(
        frame,
        bonds=bonds,
        types=filled(frame.types, topology.types),
        molecules=filled(frame.molecules, topology.molecules),
        box=topology.box if borrows_box(frame, topology) else frame.box,
    )


def with_type_labels(frame: Frame, labels: Mapping[str, str]) -> Frame:
    """Name the types that are given by number."""
    if frame.types is None:
        return replace(frame, type_labels=labels)
    kinds, kind_of = np.unique(frame.types, return_inverse=True)
    names = np.array([labels.get(kind, kind) for kind in kinds.tolist()])
    return replace(frame, types=names[kind_of], type_labels=labels)


def with_guessed_bonds(frame: Frame, guessed: Frame) -> Frame:
    is_same = np.array_equal(frame.ids, guessed.ids) and np.array_equal(
        frame.type_names, guessed.type_names
    )
    return replace(frame, bonds=guessed.bonds) if is_same and frame.bonds is None else frame
