"""All that is computed for a frame on the device, as one pure function."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from polyjax.crystal.counts import FrameCounts, count_labels
from polyjax.crystal.domains.properties import Domains, measure_domains
from polyjax.crystal.labels import Labels, assign_labels
from polyjax.crystal.lamellae.hermans import direction_moments
from polyjax.crystal.lattice import LatticeTest, find_lattice
from polyjax.crystal.measurement import Measurement, measure_frame
from polyjax.crystal.order import quorum
from polyjax.descriptors.strands import Backbone, Strands, trace_backbone
from polyjax.learn.networks import Autoencoder
from polyjax.runtime.xla import AnyArray, wide_jit
from polyjax.system.cell import Cell


class Problem(IntEnum):
    """Why the results of a frame cannot be believed."""

    NONE = 0
    BROKEN_BOND = 1
    """A bond spans half the box or several typical bonds, or a position is NaN."""
    NARROW_BOX = 2
    """Across the aligned chains, the box is so narrow that their images form a lattice."""
    UNSEEN_PHASE = 3
    """The model was trained on melt alone, or on crystal alone, and the frame has the other."""


class Status(NamedTuple):
    """A pure function cannot raise, so it says here what `CrystalModel.label` would refuse."""

    problem: Int[AnyArray, ""]
    """A `Problem`; 0 if there is none."""
    broken_row: Int[AnyArray, ""]
    """The bead before the first broken bond, or -1."""
    stem_spacing: Float[AnyArray, ""]
    """In the units of the positions."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Parameters:
    """A model's weights and settings as arrays, so that another model needs no new code."""

    probe: Any
    labels: Any
    link_distance: Any
    autoencoder: Autoencoder = field(metadata={"static": True})
    smallest_domain: int = field(metadata={"static": True})


class CrystalFrame(NamedTuple):
    """The results of one frame. Rows after the frame's last bead are padding, labelled -1."""

    labels: Labels
    orientation: Float[AnyArray, " beads"]
    """The mean cos^2 to the directions around a bead, from which `ao` comes."""
    stem_length: Int[AnyArray, " beads"]
    """The trans beads in a row around it, from which `sl` comes."""
    directions: Float[AnyArray, "3 slots"]
    """Of the chains, in the order of `strands.rows`."""
    counts: FrameCounts
    """By scheme: `counts` of crystalline beads, those `shared`, and their `compactness`."""
    domains: Domains
    """With their stems."""
    moments: Float[AnyArray, "blocks 2 3 3"]
    """Sums of u u over the directions u of the amorphous and the crystalline beads, in blocks."""
    status: Status


def analyze_frame(
    positions: Float[Array, "rows 3"], cell: Cell, strands: Strands, parameters: Parameters
) -> CrystalFrame:
    """Label a frame, and find its domains and stems, as a pure function for `jit` and `vmap`.

    Called by itself, it runs a few compiled stages in a row and waits for none of them. Training
    and `CrystalModel.label` use the first stages too, and so share their code.

    Args:
        positions: Shape (rows, 3), in the units of the model, wrapped or not. Rows that belong to
            no strand, such as padding, are not read.
        cell: Shape (3, 3), with the cell vectors as rows.
        strands: The chains.
        parameters: The model. `CrystalModel.inputs` gives all four arguments.

    Returns:
        Arrays on the device, of shapes that depend only on those of the arguments.

    >>> from polyjax import fit_crystal, read, samples
    >>> frames = read(samples.PVA_TRAJECTORY)
    >>> found = jax.device_get(analyze_frame(*fit_crystal(frames).inputs(frames[-1])))
    >>> int(found.status.problem), int((found.domains.sizes > 0).sum())
    (0, 2)
    """
    backbone, probe = trace_backbone(positions, cell, strands), parameters.probe
    measurement, lattice, labels, status = label_backbone(backbone, parameters)
    radius, needs_lattice = probe.compactness_radius, parameters.labels.needs_lattice
    counts = count_labels(backbone, measurement, labels, lattice, radius, needs_lattice)
    domains = measure_domains(
        backbone,
        measurement.columns,
        measurement.directions,
        labels.ae,
        measurement.aligned,
        parameters.link_distance,
        probe.own.descriptor.chord,
        parameters.smallest_domain,
    )
    return CrystalFrame(
        labels,
        measurement.orientation,
        measurement.stem_length,
        measurement.directions,
        counts,
        domains,
        direction_moments(backbone, measurement.directions, labels.ae),
        status,
    )


def label_backbone(
    backbone: Backbone, parameters: Parameters
) -> tuple[Measurement, LatticeTest, Labels, Status]:
    model = parameters.labels
    fingerprints, measurement = measure_frame(backbone, parameters.probe)
    lattice = find_lattice(backbone, measurement, parameters.probe.own.descriptor.chord)
    labels = assign_labels(fingerprints, measurement, lattice, model, parameters.autoencoder)
    return measurement, lattice, labels, _status(measurement, lattice, model.has_seen)


@wide_jit()
def _status(measurement: Measurement, lattice: LatticeTest, has_seen: Bool[Array, "2"]) -> Status:
    is_present = measurement.core_counts >= quorum((measurement.stem_length >= 0).sum())
    problems = {
        Problem.BROKEN_BOND: measurement.broken_row >= 0,
        Problem.NARROW_BOX: lattice.is_box_too_narrow,
        Problem.UNSEEN_PHASE: (is_present & ~has_seen).any(),
    }
    problem = jnp.select(list(problems.values()), list(problems), Problem.NONE)
    return Status(problem, measurement.broken_row, lattice.spacing)
