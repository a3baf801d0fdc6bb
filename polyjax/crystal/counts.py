"""The few numbers that are kept of each labelled frame."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from polyjax.crystal.labels import Labels
from polyjax.crystal.lattice import LatticeTest
from polyjax.crystal.measurement import Measurement
from polyjax.crystal.order import MELT_CORE
from polyjax.descriptors import Strands
from polyjax.neighbors import neighbor_sums
from polyjax.runtime.xla import sum_together, wide_jit

COMPACTNESS_BINS = 20


class FrameCounts(NamedTuple):
    """Counts by scheme, for one frame or, along a leading axis, for many."""

    shared: Int[Array | np.ndarray, "*frames 4 4"]
    """Beads that two schemes both call crystalline; on the diagonal, that one does."""
    survivors: Int[Array | np.ndarray, "*frames 4"]
    """Beads that are crystalline here and in the last frame."""
    compactness: Float[Array | np.ndarray, "*frames 4"]
    """The mean crystalline share of a crystalline bead's neighbours, or NaN."""
    compactness_histogram: Int[Array | np.ndarray, "*frames 4 bins"]
    member_fractions: Float[Array | np.ndarray, "*frames members"]
    core_counts: Int[Array | np.ndarray, "*frames 2"]
    """Beads that are surely crystal, and surely not."""
    oriented: Int[Array | np.ndarray, "*frames"]
    without_lattice: Int[Array | np.ndarray, "*frames 4"]
    """Beads that a scheme calls crystalline, though they lie on no lattice."""

    @property
    def counts(self) -> Int[np.ndarray, "*frames 4"]:
        return np.diagonal(self.shared, axis1=-2, axis2=-1)


@wide_jit("needs_lattice")
def count_labels(
    measurement: Measurement,
    strands: Strands,
    labels: Labels,
    lattice: LatticeTest,
    last: Int[Array, "4 beads"],
    needs_lattice: bool,
) -> FrameCounts:
    """`last` holds the schemes' labels of the last frame."""
    crystalline, at_end = jnp.stack(labels.schemes) == 1, last == 1
    along_strands = crystalline[:, strands.rows]
    # The neighbours are counted already, so this search can leave out all the melt.
    sums, _ = neighbor_sums(
        lambda _, other: other,
        jnp.where(along_strands.any(axis=0), measurement.sites, jnp.nan).T,
        measurement.cell,
        measurement.compactness_radius[None],
        list(along_strands.astype(jnp.float32)),
        check_range=False,
    )
    # In integers, so that a share on the edge of a bin falls the same way on every device.
    slots = strands.slot_of_rows(len(labels.ae))
    alike = sums[slots, 0].T.astype(jnp.int32)
    neighbors = jnp.maximum(measurement.close_neighbors[slots], 1)
    bins = jnp.minimum(alike * COMPACTNESS_BINS // neighbors, COMPACTNESS_BINS - 1)
    counted = jnp.where(crystalline, bins, -1)
    histogram = sum_together(
        [(counted == each).astype(jnp.int32) for each in range(COMPACTNESS_BINS)]
    )
    has_none = lattice.margin_if_aligned <= 0
    is_melt = (labels.ae == 0) & (has_none | (measurement.order < MELT_CORE))
    by_lattice = jnp.stack([(lattice.is_sure & crystalline[0]).sum(), is_melt.sum()])
    return FrameCounts(
        shared=jnp.stack(
            sum_together([(crystalline & row).astype(jnp.int32) for row in crystalline])
        ),
        survivors=(crystalline & at_end).sum(axis=1),
        compactness=(alike / neighbors).mean(axis=1, where=crystalline),
        compactness_histogram=jnp.stack(histogram, axis=1),
        member_fractions=labels.member_fractions,
        core_counts=by_lattice if needs_lattice else measurement.core_counts,
        oriented=(labels.oriented == 1).sum(),
        without_lattice=(crystalline & has_none).sum(axis=1),
    )
