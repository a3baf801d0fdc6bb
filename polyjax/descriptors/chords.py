"""Looking for a chord along which some chains are packed in parallel, whatever the rest do."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from jaxtyping import Float
from scipy import sparse

from polyjax.descriptors.correlation import nearby_stems
from polyjax.system.chains import Chains
from polyjax.system.frame import Frame

_LONGEST = 12  # bonds; any helix is nearly straight over so many
_PACKED = 0.7  # the order, on the P2 scale, of a site inside a crystal
_SEEN = 0.75  # of the best chord's order: with less, a chord misses part of that crystal
_AS_GOOD = 0.93  # of it
_FEWEST_SITES, _FEWEST_NEIGHBORS = 5, 8


def chord_of_packed_stems(
    frames: Sequence[Frame], bond_length: float, own: int, longest: int
) -> int | None:
    """The shortest chord up to `longest` that shows parallel stems which the chord `own` hides."""
    chords = list(range(1, min(longest, _LONGEST) + 1))
    if chords == [own]:
        return None
    of_frame = partial(
        _orders, chains=frames[0].chains, bond_length=bond_length, chords=[*chords, own]
    )
    with ThreadPoolExecutor() as pool:
        orders = np.hstack(list(pool.map(of_frame, dict.fromkeys(frames))))
    missed = (orders.max(axis=0) > _PACKED) & (orders[-1] < _SEEN * orders.max(axis=0))
    if missed.sum() < max(_FEWEST_SITES, (orders[-1] > _PACKED).sum()):
        return None
    means = orders[:-1, missed].mean(axis=1)
    return chords[np.argmax(means >= _AS_GOOD * means.max())]


def _orders(
    frame: Frame, chains: Chains, bond_length: float, chords: list[int]
) -> Float[np.ndarray, "chords sites"]:
    """For each chord, the mean P2 between a site's direction and those of the stems around it."""
    pairs = nearby_stems(frame, bond_length, chains)
    i, j = pairs.i[pairs.is_other_stem], pairs.j[pairs.is_other_stem]
    around = sparse.coo_array((np.ones(len(i), np.float32), (i, j)), (len(pairs.slots),) * 2)
    counts = np.bincount(i, minlength=len(pairs.slots))

    whole, strand = (
        chains.unwrapped(frame.centred_on(chains).positions, frame.box),
        chains.strand_of[pairs.slots],
    )
    first, last = chains.starts[strand], (chains.starts + chains.lengths - 1)[strand]
    spans = np.array(chords)[:, None]
    starts = np.maximum(np.minimum(pairs.slots - spans // 2, last - spans), first)
    vectors = (whole[np.minimum(starts + spans, last)] - whole[starts]).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True).clip(min=1e-30)
    dyads = np.einsum("csa,csb->scab", vectors, vectors)
    sums = (around @ dyads.reshape(len(dyads), -1)).reshape(dyads.shape)
    cos_squared = np.einsum("scab,scab->cs", dyads, sums) / np.maximum(counts, 1)
    return (1.5 * cos_squared - 0.5)[:, counts >= _FEWEST_NEIGHBORS]
