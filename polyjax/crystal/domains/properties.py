"""The crystalline domains of one frame."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int
from numpy.typing import ArrayLike

from polyjax.arguments import checked
from polyjax.crystal.domains.linking import link_beads
from polyjax.crystal.domains.segments import SHORTEST_STEM, Segment, Segments, find_segments
from polyjax.crystal.domains.stems import Stems, locate_stems
from polyjax.crystal.order import legendre
from polyjax.defaults import defaults
from polyjax.descriptors import Strands
from polyjax.descriptors.correlation import pair_correlation
from polyjax.descriptors.scale import MAX_CHORD, bond_length, find_repeats
from polyjax.descriptors.strands import (
    Backbone,
    BondCount,
    directions_along,
    orientation_tensors,
    trace_backbone,
    unit,
)
from polyjax.device import to_device
from polyjax.errors import PolyjaxError, check_range
from polyjax.neighbors.columns import Columns, places_of, sort_into_columns
from polyjax.runtime.sorting import sort_with_rows
from polyjax.runtime.xla import AnyArray, wide_jit
from polyjax.system.cell import dot
from polyjax.system.chains import Chains
from polyjax.system.frame import Frame

SMALLEST_DOMAIN: int = defaults("experiment/crystal_ae")["smallest_domain"]


_SQUARINGS = 20  # of a tensor, which leaves the axis of its largest eigenvalue


class Domains(NamedTuple):
    """Numbered from 1, largest first. On the device, the arrays end in padding."""

    of_bead: Int[AnyArray, " beads"]
    """0 outside every domain."""
    sizes: Int[AnyArray, " domains"]
    """In beads; 0 in padding."""
    directors: Float[AnyArray, "domains 3"]
    nematic_order: Float[AnyArray, " domains"]
    """The largest eigenvalue of the Q tensor."""
    segments: Segments
    segment_of_bead: Int[AnyArray, " beads"]
    stems: Stems
    """For each: its `domains`, `beads`, `first_rows`, and end-to-end `vectors`."""

    def trimmed(self, chains: Chains, n_beads: int) -> "Domains":
        n_domains, n_stems = np.count_nonzero(self.sizes), np.count_nonzero(self.stems.domains)
        kinds, counts = self.segments
        # Copies of what is short, so that the padding can be freed.
        return Domains(
            self.of_bead[:n_beads],
            np.array(self.sizes[:n_domains], int),
            np.array(self.directors[:n_domains], float),
            np.array(self.nematic_order[:n_domains], float),
            Segments(kinds[: len(chains.rows)], np.array(counts[: len(chains)])),
            self.segment_of_bead[:n_beads],
            Stems(*(np.array(each[:n_stems]) for each in self.stems)),
        )

    def table(self) -> dict[str, np.ndarray]:
        """A row for each domain."""
        domain, lengths = self.stems.domains - 1, self.stems.beads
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
    check_smallest(smallest)
    chains = frame.chains.select(frame.chains.lengths > chord)
    backbone = trace_backbone(
        *to_device(frame, link_distance, pad=True), Strands.from_chains(chains, pad=True)
    )
    flags = np.zeros(len(backbone.slots), np.int8)
    flags[: len(frame)] = labels
    flags, link, bonds = jax.device_put((flags, np.float32(link_distance), np.int32(chord)))
    columns, directions, aligned = _as_measured(backbone, link, bonds)
    domains = measure_domains(backbone, columns, directions, flags, aligned, link, bonds, smallest)
    return jax.device_get(domains).trimmed(chains, len(frame))


def check_smallest(smallest: int) -> None:
    check_range("smallest_domain", smallest, 1, 10**9)


@wide_jit("smallest")
def measure_domains(
    backbone: Backbone,
    columns: Columns,
    directions: Float[Array, "3 slots"],
    labels: Int[Array, " beads"],
    aligned: Bool[Array, " slots"],
    link_distance: Float[Array, ""],
    chord: BondCount,
    smallest: int,
) -> Domains:
    """`columns` are the backbone's sites, sorted for any cutoff. `link_beads` tells the rest."""
    crystalline, strands = backbone.by_slot(labels == 1, False), backbone.strands
    columns = columns._replace(cutoff=link_distance)
    roots = link_beads(columns, strands, directions, crystalline, aligned)

    count = min(len(roots), len(labels) // smallest + 1)
    beads = jnp.zeros_like(roots).at[roots].add(crystalline * backbone.sizes)
    large, before = places_of(beads >= smallest)
    sizes = jnp.where(jnp.arange(count) < before[-1], beads[large[:count]], 0)
    fewest, order = sort_with_rows(-sizes)
    number = jnp.zeros_like(order).at[order].set(jnp.arange(count))
    domain = jnp.where(crystalline & (beads[roots] >= smallest), number[before[roots]], count)

    directors, order = _main_axes(orientation_tensors(directions, domain, count))
    heading = jnp.where(dot(directors[:, domain], directions) < 0, -1, 1)
    numbers = jnp.where(domain < count, domain + 1, 0)
    threading = find_segments(strands, heading * numbers, jnp.maximum(SHORTEST_STEM, chord + 1))
    return Domains(
        backbone.by_row(numbers, 0),
        -fewest,
        directors.T,
        legendre(order),
        threading.segments,
        backbone.by_row(threading.segments.kinds.astype(jnp.int32), 0),
        locate_stems(backbone, threading, directors, link_distance),
    )


def _main_axes(
    tensors: Float[Array, "3 3 n"],
) -> tuple[Float[Array, "3 n"], Float[Array, " n"]]:
    """Each tensor's leading eigenvector, with its largest part positive; and that value's share."""

    def normalised(tensors: Float[Array, "3 3 n"]) -> Float[Array, "3 3 n"]:
        return tensors / jnp.maximum(jnp.trace(tensors), 1e-30)

    def squared(_: Int[Array, ""], power: Float[Array, "3 3 n"]) -> Float[Array, "3 3 n"]:
        return normalised(dot(power[:, :, None], power[:, None]))

    tensors = normalised(tensors)
    power = lax.fori_loop(0, _SQUARINGS, squared, tensors)
    axes = unit(jnp.choose(jnp.diagonal(power).argmax(axis=1), list(power), mode="clip"))
    return axes, dot(axes, dot(tensors, axes[:, None]))


@wide_jit()
def _as_measured(
    backbone: Backbone, link_distance: Float[Array, ""], chord: BondCount
) -> tuple[Columns, Float[Array, "3 slots"], Bool[Array, " slots"]]:
    """What the search of a model would have left, for labels that come from elsewhere."""
    columns = sort_into_columns(backbone.sites, backbone.cell, link_distance)
    return columns, directions_along(backbone.bonds, backbone.strands, chord), backbone.sizes > 0
