"""Following domains from frame to frame, by the beads that they share."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from polyjax.arguments import checked


class Event(NamedTuple):
    kind: str
    """birth, split (from `other`), merger (into `other`) or death."""
    domain: int
    other: int | None
    beads: int
    """The size on appearing, or the last before disappearing."""


class Tracker:
    """Gives each domain a number that it keeps through time. None is ever used again.

    >>> tracker = Tracker()
    >>> tracker.follow(np.array([1, 1, 1, 0, 2, 2]))
    ([1, 2], [])
    >>> tracker.follow(np.array([1, 1, 1, 1, 1, 1]))
    ([1], [Event(kind='merger', domain=2, other=1, beads=2)])
    """

    def __init__(self, of_bead: Int[np.ndarray, " beads"] | None = None, named: int = 0) -> None:
        self.of_bead = of_bead  # the names in the last frame, and 0 outside every domain
        self.named = named

    @checked
    def follow(self, numbers: Int[np.ndarray, " beads"]) -> tuple[list[int], list[Event]]:
        """The names of the next frame's domains 1, 2, ..., and what has happened since.

        Each old domain goes on in the new one that has the most of its beads. Where several go on
        in one, the greatest contributor gives its name, and the others have merged into it.

        Args:
            numbers: Shape (beads,). Each bead's domain in this frame, from 1, or 0 for none.
        """
        before = np.zeros_like(numbers) if self.of_bead is None else self.of_bead
        sizes, old_sizes = np.bincount(numbers).tolist(), np.bincount(before)
        shared = (before > 0) & (numbers > 0)
        pairs, overlaps = np.unique(
            before[shared].astype(np.int64) * len(sizes) + numbers[shared], return_counts=True
        )
        heirs: dict[int, int] = {}
        names: dict[int, int] = {}
        parents: dict[int, int] = {}
        for pair in pairs[np.argsort(-overlaps, kind="stable")].tolist():
            old, new = divmod(pair, len(sizes))
            parents.setdefault(new, old)
            if heirs.setdefault(old, new) == new:
                names.setdefault(new, old)

        events = []
        for old in (np.flatnonzero(old_sizes[1:]) + 1).tolist():
            if old not in heirs:
                events.append(Event("death", old, None, int(old_sizes[old])))
            elif names[heirs[old]] != old:
                events.append(Event("merger", old, names[heirs[old]], int(old_sizes[old])))
        for new in range(1, len(sizes)):
            if new not in names:
                self.named = names[new] = self.named + 1
                kind = "split" if new in parents else "birth"
                events.append(Event(kind, self.named, parents.get(new), sizes[new]))

        in_order = [names[new] for new in range(1, len(sizes))]
        is_first, self.of_bead = self.of_bead is None, np.array([0, *in_order], np.int32)[numbers]
        return in_order, [] if is_first else events
