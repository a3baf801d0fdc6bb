"""Where the stems of a frame lie, how long they are, and where each chain goes next."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from polyjax.crystal.domains.segments import Segment, Threading
from polyjax.descriptors.strands import Backbone
from polyjax.runtime.xla import AnyArray, group_sums
from polyjax.system.cell import dot, wrap


class Stems(NamedTuple):
    domains: Int[AnyArray, " stems"]
    """From 1, largest first; 0 in padding."""
    first_rows: Int[AnyArray, " stems"]
    beads: Int[AnyArray, " stems"]
    vectors: Float[AnyArray, "stems 3"]
    """From the first bead to the last."""
    centres: Float[AnyArray, "stems 3"]
    """In any periodic image, and from the origin of the positions on the device."""
    followed_by: Int[AnyArray, " stems"]
    """A `Segment`."""
    is_adjacent: Bool[AnyArray, " stems"]
    """Whether a loop leads to a stem in the first shell of neighbours."""

    @property
    def lengths(self) -> Float[np.ndarray, " stems"]:
        return np.linalg.norm(np.asarray(self.vectors, float), axis=1)


def locate_stems(
    backbone: Backbone,
    threading: Threading,
    directors: Float[Array, "3 domains"],
    link_distance: Float[Array, ""],
) -> Stems:
    spans, cell, following = threading.spans, backbone.cell, threading.following
    beads, domains = spans.beads, jnp.abs(spans.headings)
    # Each bond moves all beads after it, and so the centre by their share.
    later = 1 - (threading.place + 1) / beads[threading.stem_of]
    terms = jnp.vstack([backbone.bonds, backbone.bonds * later])
    stem = jnp.where(threading.place + 1 < beads[threading.stem_of], threading.stem_of, len(beads))
    vectors, offsets = jnp.split(group_sums(terms, stem, len(beads), jnp.abs(cell).sum()), 2)
    centres = backbone.sites[:, spans.starts] + offsets

    onward = wrap(centres[:, following] - centres, cell)
    aside = jnp.cross(onward, directors[:, domains - 1], axis=0)
    is_adjacent = (threading.after == Segment.LOOP) & (dot(aside, aside) < link_distance**2)
    is_adjacent &= following != jnp.arange(len(beads))
    first_rows = backbone.strands.rows[spans.starts]
    return Stems(domains, first_rows, beads, vectors.T, centres.T, threading.after, is_adjacent)
