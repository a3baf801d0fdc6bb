"""Which atoms of the topology a file holds, when it has fewer and gives no ids."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Int

from polyjax.errors import PolyjaxError
from polyjax.io.infer.box import known_bonds
from polyjax.system.backbone import molecule_of
from polyjax.system.chains import Bonds
from polyjax.system.frame import Frame

_MOST_KINDS = 20


def ids_of_subset(frame: Frame, topology: Frame) -> Int[np.ndarray, " beads"]:
    """Of the groups that people save, the one with the most bonds that all fit the positions."""
    bonds, fitting = known_bonds(topology), []
    for keep in _usual_groups(topology, bonds, len(frame)):
        if keep.sum() == len(frame) and _has_names(frame, topology, keep):
            own = bonds[keep[bonds].all(axis=1)]
            if len(own) and _bonds_fit(frame, topology, own, keep):
                fitting.append((len(own), keep))
    most = max((count for count, _ in fitting), default=0)
    best, names = [keep for count, keep in fitting if count == most], topology.type_names
    if not best or any(not np.array_equal(names[keep], names[best[0]]) for keep in best):
        raise PolyjaxError(
            f"it holds {len(frame):,} atoms without ids, and its bonds do not show which of the "
            f"topology's {len(topology):,} they are.",
            "Give a data.topology of these atoms alone, or save the trajectory with ids or with "
            "all atoms.",
        )
    return topology.ids[best[0]]


def _usual_groups(topology: Frame, bonds: Bonds, size: int) -> Iterator[Bool[np.ndarray, " beads"]]:
    rows = np.arange(len(topology))
    molecule = molecule_of(bonds, len(rows))
    sizes, names = np.bincount(molecule)[molecule], topology.type_names
    kinds = np.unique(names)[:_MOST_KINDS]

    # A block of rows, from where the kind of molecule changes.
    firsts = np.flatnonzero(np.diff(molecule, prepend=-1))
    changes = (np.diff(sizes[firsts]) != 0) | (names[firsts[1:]] != names[firsts[:-1]])
    for start in [0, *firsts[1:][changes][:_MOST_KINDS], len(rows) - size]:
        yield (rows >= start) & (rows < start + size)
    is_heavy = ~np.char.startswith(names, "H")
    yield is_heavy
    for least in np.unique(sizes)[-_MOST_KINDS:]:
        yield from (sizes == least, sizes >= least, (sizes >= least) & is_heavy)
    for kind in kinds:
        yield from (names == kind, names != kind)


def _has_names(frame: Frame, topology: Frame, keep: Bool[np.ndarray, " beads"]) -> bool:
    """True too where the two files name their types in different ways."""
    if frame.types is None or not np.isin(frame.type_names, topology.type_names).all():
        return True
    return np.array_equal(frame.type_names, topology.type_names[keep])


def _bonds_fit(
    frame: Frame, topology: Frame, bonds: Bonds, keep: Bool[np.ndarray, " beads"]
) -> bool:
    """By ratios, since the topology may have another unit, or no positions."""
    box = frame.box if frame.box.is_stated or not topology.box.is_stated else topology.box
    first, second = (np.cumsum(keep) - 1)[bonds].T
    vectors = box.minimum_image(frame.positions[second] - frame.positions[first])
    lengths = np.linalg.norm(vectors, axis=1)
    expected = np.linalg.norm(topology.bond_vectors(bonds), axis=1)
    typical, usual = np.median(lengths), np.median(expected)
    spread = 1.5 * expected.max() / usual if usual else 0
    is_short = typical < max(0.25 * box.heights.min(), 1.5 * usual)
    return bool(is_short and lengths.max() < max(2, spread) * typical)
