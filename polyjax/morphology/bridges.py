"""Chains with several core blocks: whether they loop back, dangle, or bridge two aggregates."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from polyjax.morphology.domains.finding import Domains
from polyjax.system.periodic import join


class Bridges(NamedTuple):
    """The shares are of the chains with several core blocks, and NaN if there are none."""

    bridge_fraction: float
    """With blocks in two aggregates, or in two periodic images of one."""
    loop_fraction: float
    """With all blocks in one."""
    dangling_fraction: float
    """With blocks in one, and a block in none."""
    spans: Bool[np.ndarray, "3"]
    """The cell vectors along which bridged aggregates reach their own image."""
    is_bridge: Bool[np.ndarray, " chains"]


def find_bridges(domains: Domains, n_chains: int) -> Bridges:
    blocks, count = domains.blocks, len(domains.chains)
    held = np.flatnonzero((blocks.piece >= 0) & (blocks.piece < count))
    chain, first = blocks.chain[held], np.zeros(n_chains, int)
    first[chain[::-1]] = held[::-1]
    i, j = blocks.piece[first[chain]], blocks.piece[held]
    images = blocks.images[first[chain]] - blocks.images[held]
    # An endless aggregate is its own image along itself.
    along = domains.windings @ np.linalg.pinv(domains.windings, 1e-9, hermitian=True)
    is_apart = i != j
    moved = np.flatnonzero(~is_apart & images.any(axis=1))
    beside = images[moved] - np.einsum("bij,bj->bi", along[j[moved]], images[moved])
    is_apart[moved] = np.abs(beside).max(axis=1) > 1e-6

    in_all, in_domains, bridging = (
        np.bincount(each, minlength=n_chains) for each in (blocks.chain, chain, chain[is_apart])
    )
    is_bridge, has_several, spans = bridging > 0, in_all > 1, np.zeros(3, bool)
    if is_bridge.any():
        ways = join(count, i[is_apart], j[is_apart], images[is_apart]).windings.sum(axis=0)
        spans = (ways + domains.windings[j[is_apart]].sum(axis=0)).diagonal() > 0
    is_loop = ~is_bridge & (in_domains == in_all)
    states = is_bridge, is_loop, ~is_bridge & ~is_loop & (in_domains > 0)
    bridges, loops, dangling = (
        float(each[has_several].mean()) if has_several.any() else np.nan for each in states
    )
    return Bridges(bridges, loops, dangling, spans, is_bridge)
