"""What has become of the chains of each aggregate since the frame before."""

from typing import Any

import numpy as np
from jaxtyping import Int

from polyjax.morphology.domains.finding import members_of
from polyjax.system.tracking import Event

_WORDS = {"merger": "fusion", "split": "fission"}

_Names = Int[np.ndarray, " blocks"]


def follow_chains(
    chain: _Names, before: _Names | None, now: _Names, events: list[Event]
) -> tuple[dict[str, Any], dict[str, float]]:
    """The columns of aggregate_events.csv, and the frame's counts for morphology.csv.

    `before` and `now` name each block's aggregate, or are 0 if it is free. A chain is *exchanged*
    if it has left its aggregate by itself, and not in a fusion or a fission.
    """
    kinds = [_WORDS.get(each.kind, each.kind) for each in events]
    counts: dict[str, float] = {f"{kind}s": kinds.count(kind) for kind in _WORDS.values()}
    table: dict[str, Any] = {
        "kind": kinds,
        "aggregate": [each.domain for each in events],
        "other": [each.other for each in events],
        "chains": [],
    }
    if before is None:
        return table, counts
    old, new = (members_of(each - 1, chain) for each in (before, now))
    size = max(before.max(), now.max()) + 1
    chains = np.bincount(old[0] + 1, minlength=size)
    chains = np.where(chains > 0, chains, np.bincount(new[0] + 1, minlength=size))
    family = np.arange(size)
    for each in events:
        if each.other is not None:
            family[family == family[each.domain]] = family[each.other]
    were, are = (family[name + 1] * (chain.max() + 1) + own for name, own in (old, new))
    share = float(np.isin(were, are, invert=True).mean()) if len(were) else np.nan
    return table | {"chains": chains[table["aggregate"]].tolist()}, counts | {"exchanged": share}
