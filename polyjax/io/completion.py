"""What a frame gets beyond its own file: a topology, guessed bonds and open sides."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from polyjax.errors import PolyjaxError
from polyjax.io.borrowed_box import borrows_box, check_box_fits
from polyjax.io.runs import Entry
from polyjax.io.sides import Sides, crossed_sides, find_open_sides, with_sides
from polyjax.io.source import Source
from polyjax.io.subsets import ids_of_subset
from polyjax.io.text import located
from polyjax.io.topology import with_guessed_bonds, with_topology
from polyjax.system.frame import Frame

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Completion:
    """All slices of a trajectory share one, so that each choice is made once, and alike."""

    topology: Frame | None
    guessed: Frame | None
    """A frame whose bonds, found from distances, serve all frames of the same atoms."""
    periodic: Sides | None
    last_of_run: dict[int, Entry]
    notes: list[str]
    _subsets: dict[tuple[Source, int], np.ndarray] = field(default_factory=dict)
    _sides: dict[int, Sides] = field(default_factory=dict)

    def of(self, stored: Frame, entry: Entry) -> Frame:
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

    def _sides_of_run(self, frame: Frame, entry: Entry) -> Sides:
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
