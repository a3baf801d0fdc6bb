"""What a frame gets beyond its own file: a topology, guessed bonds and open sides."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.io.formats.lammps_data import with_type_labels
from polyjax.io.formats.source import Source
from polyjax.io.infer.box import (
    Sides,
    borrows_box,
    check_box_fits,
    crossed_sides,
    find_open_sides,
    with_sides,
)
from polyjax.io.infer.subsets import ids_of_subset
from polyjax.io.runs import StoredFrame
from polyjax.io.text import located
from polyjax.system.frame import Frame, rows_of

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Additions:
    """All slices of a trajectory share one, so that each choice is made once, and alike."""

    topology: Frame | None
    guessed: Frame | None
    """A frame whose bonds, found from distances, serve all frames of the same atoms."""
    periodic: Sides | None
    last_of_run: dict[int, StoredFrame]
    notes: list[str]
    _subsets: dict[tuple[Source, int], np.ndarray] = field(default_factory=dict)
    _sides: dict[int, Sides] = field(default_factory=dict)

    def add_to(self, stored: Frame, entry: StoredFrame) -> Frame:
        frame = self._with_bonds(stored, entry.source)
        if self.periodic is not None:
            frame = with_sides(frame, self.periodic)
        else:
            box = frame.box.opened_if_flat(frame.positions)
            if box.is_stated and not entry.source.records_sides:
                sides = np.logical_and(box.periodic, self._sides_of_run(frame, entry))
                if tuple(sides) != box.periodic:
                    sides |= crossed_sides(frame) & box.periodic
                box = replace(box, periodic=tuple(sides.tolist()))
            frame = frame if box.periodic == frame.box.periodic else replace(frame, box=box)
        if self.topology is not None and borrows_box(stored, self.topology):
            check_box_fits(frame, self.topology)
        return frame

    def _with_bonds(self, frame: Frame, source: Source) -> Frame:
        if (topology := self.topology) is not None:
            if not source.HAS_IDS and len(frame) == len(topology):
                frame = replace(frame, ids=topology.ids)
            elif not source.HAS_IDS and frame.ids[-1] == len(frame) < len(topology):
                if (key := (source, len(frame))) not in self._subsets:
                    with located(source.path):
                        self._subsets[key] = ids_of_subset(frame, topology)
                frame = replace(frame, ids=self._subsets[key])
            frame = with_topology(frame, topology)
        return frame if self.guessed is None else with_guessed_bonds(frame, self.guessed)

    def _sides_of_run(self, frame: Frame, entry: StoredFrame) -> Sides:
        """From its last frame, since a freshly packed start may overlap across periodic faces."""
        if entry.run not in self._sides:
            last = self.last_of_run[entry.run]
            if last != entry:
                with suppress(PolyjaxError):  # a damaged frame is named when it is used
                    frame = self._with_bonds(last.read(), last.source)
            is_open = find_open_sides(frame)
            self._sides[entry.run] = tuple((~is_open).tolist())
            if is_open.any():
                self.notes.append(
                    f"{last.source.path}: the beads show that the box is open along "
                    f"{' and '.join(np.array([*'xyz'])[is_open])}. If it is not, set data.periodic."
                )
                _log.warning(self.notes[-1])
        return self._sides[entry.run]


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


def with_guessed_bonds(frame: Frame, guessed: Frame) -> Frame:
    is_same = np.array_equal(frame.ids, guessed.ids) and np.array_equal(
        frame.type_names, guessed.type_names
    )
    return replace(frame, bonds=guessed.bonds) if is_same and frame.bonds is None else frame
