"""Where the stems of a frame lie, how long they are, and where each chain goes next."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from polyjax.crystal.domains.properties import Domains
from polyjax.crystal.domains.segments import Segment
from polyjax.system.box import Box
from polyjax.system.chains import Chains


class Stems(NamedTuple):
    domains: Int[np.ndarray, " stems"]
    """From 1, largest first."""
    first_rows: Int[np.ndarray, " stems"]
    beads: Int[np.ndarray, " stems"]
    vectors: Float[np.ndarray, "stems 3"]
    """From the first bead to the last."""
    centres: Float[np.ndarray, "stems 3"]
    followed_by: Int[np.ndarray, " stems"]
    """A `Segment`."""
    is_adjacent: Bool[np.ndarray, " stems"]
    """Whether a loop leads to a stem in the first shell of neighbours."""

    @property
    def lengths(self) -> Float[np.ndarray, " stems"]:
        return np.linalg.norm(self.vectors, axis=1)

    @classmethod
    def locate(
        cls,
        positions: Float[np.ndarray, "rows 3"],
        box: Box,
        chains: Chains,
        domains: Domains,
        link_distance: float,
    ) -> "Stems":
        segments = domains.segments
        beads, strand = segments.stem_lengths, chains.strand_of[segments.stem_starts]
        firsts, stem = np.cumsum(beads) - beads, np.repeat(np.arange(len(beads)), beads)
        begin, length = chains.starts[strand][stem], chains.lengths[strand][stem]
        slots = (segments.stem_starts - firsts)[stem] + np.arange(len(stem))
        rows = chains.rows[begin + (slots - begin) % length]  # a stem may go on round its ring

        along = positions[rows]
        walk = np.cumsum(box.minimum_image(np.diff(along, axis=0, prepend=along[:1])), axis=0)
        vectors = walk[firsts + beads - 1] - walk[firsts]
        centres = along[firsts] - walk[firsts] + np.add.reduceat(walk, firsts) / beads[:, None]

        onward = box.minimum_image(centres[segments.next_stems] - centres)
        aside = np.cross(onward, domains.directors[segments.stem_domains - 1])
        is_adjacent = (segments.after_stems == Segment.LOOP) & (
            np.linalg.norm(aside, axis=1) < link_distance
        )
        is_adjacent &= segments.next_stems != np.arange(len(beads))
        kinds = segments.after_stems
        return cls(segments.stem_domains, rows[firsts], beads, vectors, centres, kinds, is_adjacent)
