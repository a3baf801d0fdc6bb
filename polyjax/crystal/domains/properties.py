"""The crystalline domains of one frame."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from polyjax.arguments import checked
from polyjax.crystal.domains.linking import link_beads
from polyjax.crystal.domains.segments import Segment, Segments, find_segments
from polyjax.defaults import defaults
from polyjax.descriptors import Strands
from polyjax.descriptors.correlation import pair_correlation
from polyjax.descriptors.scale import MAX_CHORD, bond_length, find_repeats
from polyjax.device import to_device
from polyjax.errors import PolyjaxError, check_range
from polyjax.system.chains import Chains
from polyjax.system.frame import Frame

SMALLEST_DOMAIN: int = defaults("experiment/crystal_ae")["smallest_domain"]


@dataclass(frozen=True)
class DomainRule:
    link_distance: float
    chord: int
    smallest: int = SMALLEST_DOMAIN
    """Beads."""

    def __post_init__(self) -> None:
        check_range("smallest_domain", self.smallest, 1, 10**9)

    @property
    def shortest_stem(self) -> int:
        return max(4, self.chord + 1)


class Domains(NamedTuple):
    """Numbered from 1, largest first."""

    of_bead: Int[np.ndarray, " beads"]
    """0 outside every domain."""
    sizes: Int[np.ndarray, " domains"]
    directors: Float[np.ndarray, "domains 3"]
    nematic_order: Float[np.ndarray, " domains"]
    """The largest eigenvalue of the Q tensor."""
    segments: Segments
    segment_of_bead: Int[np.ndarray, " beads"]

    @classmethod
    def from_links(
        cls,
        roots: Int[np.ndarray, " slots"],
        directions: Float[np.ndarray, "3 slots"],
        chains: Chains,
        n_beads: int,
        rule: DomainRule,
    ) -> "Domains":
        """From the result of `link_beads` on the strands of these chains."""
        sizes = np.bincount(roots + 1, chains.site_sizes).astype(int)
        sizes[0] = 0
        largest = np.flatnonzero(sizes >= rule.smallest)
        largest = largest[np.argsort(-sizes[largest], kind="stable")]
        numbers = np.zeros(len(sizes), int)
        numbers[largest] = np.arange(1, len(largest) + 1)
        headings, sizes = numbers[roots + 1], sizes[largest]
        of_bead = chains.by_row(headings.astype(np.int32), n_beads, 0)

        inside = np.flatnonzero(headings)
        domain, units = headings[inside] - 1, directions[:, inside]
        moments = np.zeros((len(sizes), 3, 3))
        for row, column in zip(*np.tril_indices(3), strict=True):
            moments[:, row, column] = np.bincount(domain, units[row] * units[column]) / np.bincount(
                domain
            )
        values, vectors = np.linalg.eigh(moments)
        directors = vectors[:, :, -1]
        directors *= np.sign(np.take_along_axis(directors, np.abs(directors).argmax(1)[:, None], 1))

        headings[inside] *= np.where((directors.T[:, domain] * units).sum(axis=0) < 0, -1, 1)
        segments = find_segments(chains, headings, rule.shortest_stem)
        segment_of_bead = chains.by_row(segments.kinds.astype(np.int32), n_beads, 0)
        return cls(of_bead, sizes, directors, 1.5 * values[:, -1] - 0.5, segments, segment_of_bead)

    def table(self) -> dict[str, np.ndarray]:
        """A row for each domain."""
        domain, lengths = self.segments.stem_domains - 1, self.segments.stem_lengths
        stems, longest = np.bincount(domain, minlength=len(self.sizes)), np.zeros_like(self.sizes)
        np.maximum.at(longest, domain, lengths)
        return {
            "beads": self.sizes,
            **{f"director_{axis}": self.directors[:, index] for index, axis in enumerate("xyz")},
            "nematic_order": self.nematic_order,
            "stems": stems,
            "mean_stem": np.bincount(domain, lengths, len(stems)) / np.where(stems, stems, np.nan),
            "longest_stem": longest,
        }

    def chain_table(self) -> dict[str, np.ndarray]:
        """A row for each strand."""
        return {
            f"{kind.name.lower()}s": self.segments.counts[:, kind] for kind in list(Segment)[1:]
        }


@checked
def find_domains(
    frame: Frame,
    labels: ArrayLike,
    link_distance: float | None = None,
    chord: int | None = None,
    smallest: int = SMALLEST_DOMAIN,
) -> Domains:
    """Connect crystalline beads that are close and point the same way, across periodic faces too.

    Args:
        frame: With its chains.
        labels: Shape (beads,). Beads labelled 1 are crystalline; any scheme's labels serve.
        link_distance: In the units of the frame. By default, the first minimum of g(r) between
            chains. A model has its own, as `model.link_distance`.
        chord: The bonds that make a bead's direction; by default the backbone's period.
        smallest: The fewest beads of a domain.

    Returns:
        The domains, numbered from 1 with the largest first.

    >>> rods = np.mgrid[:4, :4, :20].reshape(3, -1).T * [1.0, 1.0, 0.5]
    >>> frame = Frame.from_arrays(rods, [9, 9, 12], molecules=np.arange(320) // 20 + 1)
    >>> find_domains(frame, np.ones(320), link_distance=1.2).sizes.tolist()
    [320]
    """
    chord = chord or find_repeats([frame])[0].chord
    if link_distance is None:
        link_distance = pair_correlation(frame, bond_length(frame), chord=chord).link_distance
    check_range("chord", chord, 1, MAX_CHORD)
    if np.shape(labels) not in ((), (len(frame),)):
        raise PolyjaxError(f"The labels have shape {np.shape(labels)}.", "Give one for each bead.")
    rule = DomainRule(link_distance, chord, smallest)
    chains = frame.chains.select(frame.chains.lengths > rule.chord)
    flags = np.broadcast_to(labels, len(frame)).astype(np.int8)
    (positions, cell), strands = to_device(frame, link_distance), Strands.from_chains(chains)
    links = link_beads(
        strands.sites(positions, cell),
        cell,
        strands,
        flags,
        np.ones(len(chains.rows), bool),
        link_distance,
        rule.chord,
    )
    roots, directions = jax.device_get(links)
    return Domains.from_links(roots, directions, chains, len(frame), rule)
