"""The few numbers that are kept of each labelled frame."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from polyjax.crystal.labels import Labels
from polyjax.crystal.lattice import LatticeTest
from polyjax.crystal.measurement import Measurement
from polyjax.crystal.order import MELT_CORE
from polyjax.descriptors.strands import Backbone
from polyjax.neighbors.columns import Columns, select_beads
from polyjax.neighbors.tiles import Tiles, fold_columns
from polyjax.runtime.xla import AnyArray, sum_together, take, wide_jit

COMPACTNESS_BINS = 20


class FrameCounts(NamedTuple):
    """Counts by scheme, for one frame or, along a leading axis, for many."""

    shared: Int[AnyArray, "*frames 4 4"]
    """Beads that two schemes both call crystalline; on the diagonal, that one does."""
    compactness: Float[AnyArray, "*frames 4"]
    """The mean crystalline share of a crystalline bead's neighbours, or NaN."""
    compactness_histogram: Int[AnyArray, "*frames 4 bins"]
    member_fractions: Float[AnyArray, "*frames members"]
    core_counts: Int[AnyArray, "*frames 2"]
    """Beads that are surely crystal, and surely not."""
    oriented: Int[AnyArray, "*frames"]
    without_lattice: Int[AnyArray, "*frames 4"]
    """Beads that a scheme calls crystalline, though they lie on no lattice."""

    @property
    def counts(self) -> Int[np.ndarray, "*frames 4"]:
        return np.diagonal(self.shared, axis1=-2, axis2=-1)


@wide_jit()
def count_labels(
    backbone: Backbone,
    measurement: Measurement,
    labels: Labels,
    lattice: LatticeTest,
    radius: Float[AnyArray, ""],
    needs_lattice: Bool[AnyArray, ""],
) -> FrameCounts:
    crystalline = jnp.stack(labels.schemes) == 1
    along_strands = [backbone.by_slot(each, False) for each in crystalline]
    # In integers, so that a share on the edge of a bin falls the same way on every device.
    alike = _alike_neighbors(measurement.columns._replace(cutoff=radius), along_strands)
    alike = alike[backbone.slots].T - 1  # less itself
    neighbors = jnp.maximum(measurement.close_neighbors[backbone.slots], 1)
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
        compactness=(alike / neighbors).mean(axis=1, where=crystalline),
        compactness_histogram=jnp.stack(histogram, axis=1),
        member_fractions=labels.member_fractions,
        core_counts=jnp.where(needs_lattice, by_lattice, measurement.core_counts),
        oriented=(labels.oriented == 1).sum(),
        without_lattice=(crystalline & has_none).sum(axis=1),
    )


def _alike_neighbors(columns: Columns, flags: list[Bool[Array, " slots"]]) -> Int[Array, "slots 4"]:
    """For each slot with any flag, the slots within the cutoff that have each."""
    ae, sf, sl, ao = (each.astype(jnp.int32) for each in flags)

    def count(totals: Int[Array, "slots 4"], tiles: Tiles) -> Int[Array, "slots 4"]:
        is_near = tiles.distance_squared < columns.cutoff**2
        sums = sum_together([jnp.where(is_near, each, 0) for each in tiles.other.attributes])
        halves = [half for each in sums for half in (each & 0xFFFF, each >> 16)]
        return totals.at[tiles.rows].add(jnp.stack(halves, axis=-1), mode="drop")

    # The neighbours are counted already, so this search can leave out all the melt.
    flagged = select_beads(columns, take((ae | sf | sl | ao) > 0, columns.order))
    nothing = jnp.zeros((len(ae), 4), jnp.int32)
    return fold_columns(count, nothing, flagged, (ae | sf << 16, sl | ao << 16))
