"""Forces and energies of linear chains and rings, for any `ForceField`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from polyjax.md.pair_list import ListPlan, PairList, separation
from polyjax.runtime.xla import fusion_barrier, sum_together, take
from polyjax.system.cell import Cell, dot
from polyjax.system.chains import Chains

Law = Callable[[Array], tuple[Array, Array]]
"""From r^2 to the energy and the repulsion over r; or from a cosine to energy and slope."""


class PairTerm(NamedTuple):
    law: Law
    cutoff: float
    closest: float
    """Within this, at an energy above 50, the force rises no further."""
    strongest: float
    """A power of two above the energy, the force and the virial from `closest` on."""
    plan: ListPlan
    sticky_only: bool = False

    @property
    def reach(self) -> float:
        return self.cutoff + self.plan.skin


@dataclass(frozen=True)
class ForceField:
    pairs: tuple[PairTerm, ...]
    excluded_bonds: int
    """Beads at most this many bonds apart have no pair terms."""
    bond: Law
    bond_length: float
    longest_bond: float
    """Beyond this, a bond has broken."""
    angle: Law | None = None


class Group(NamedTuple):
    """The beads between which a pair term acts, padded with the row after the last."""

    members: Int[Array | np.ndarray, " members"]
    place_of: Int[Array | np.ndarray, " beads"]
    """Where each bead stands among the members, or after the last."""
    excluded: Int[Array | np.ndarray, "exclusions members"]

    def positions(self, positions: Float[Array, "3 beads"]) -> Float[Array, "3 members"]:
        return positions.at[:, self.members].get(mode="fill")


class Topology(NamedTuple):
    """Who is bonded to whom. At the end of a chain, a bead names itself."""

    following: Int[Array | np.ndarray, " beads"]
    preceding: Int[Array | np.ndarray, " beads"]
    groups: tuple[Group, ...]
    """One for each pair term."""

    @classmethod
    def of(
        cls, field: ForceField, chains: Chains, sticky: Bool[np.ndarray, " beads"], n_sticky: int
    ) -> "Topology":
        """`n_sticky` is the most in any simulation of the batch."""
        rows = np.arange(len(sticky))
        following, preceding = rows.copy(), rows.copy()
        first, second = chains.bonds.T
        following[first], preceding[second] = second, first
        near = [rows]
        for link in (following, preceding):
            walked = rows
            for _ in range(field.excluded_bonds):
                near.append(walked := link[walked])

        def group(chosen: np.ndarray, size: int) -> Group:
            members = np.pad(chosen, (0, size - len(chosen)), constant_values=len(rows))
            place_of = np.full(len(rows), size)
            place_of[chosen] = np.arange(len(chosen))
            return Group(members, place_of, place_of[np.take(near, members, axis=1, mode="clip")])

        return cls(
            following,
            preceding,
            tuple(
                group(rows[sticky], max(n_sticky, 1))
                if term.sticky_only
                else group(rows, len(rows))
                for term in field.pairs
            ),
        )


class Forces(NamedTuple):
    force: Float[Array, "3 beads"]
    virial: Float[Array, ""]
    """The sum of r . f, which is 3 V times the pressure without its kinetic part."""
    longest_bond: Float[Array, ""]


class Energies(NamedTuple):
    """Per bead."""

    pair: Float[Array, ""]
    bond: Float[Array, ""]
    angle: Float[Array, ""]


def forces(
    field: ForceField,
    topology: Topology,
    lists: Sequence[PairList],
    positions: Float[Array, "3 beads"],
    cell: Cell,
    closest: Float[Array, ""] | float = 0.0,
) -> Forces:
    """With `closest`, overlaps are pushed apart: no pair repels harder than at that distance.

    Nothing sticks meanwhile, so that aggregation begins at step 0.
    """
    total = _bonded_forces(field, topology, positions, cell)
    force, virial = total.force, total.virial
    for term, group, listed in zip(field.pairs, topology.groups, lists, strict=True):
        *sums, work = _sum_pairs(term, group, listed, positions, cell, closest, False)
        on_beads = jnp.stack(sums).at[:, group.place_of].get(mode="fill", fill_value=0)
        force += jnp.where(closest > 0, 0, on_beads) if term.sticky_only else on_beads
        virial += work.sum() / 2
    return total._replace(force=force, virial=virial)


def energies(
    field: ForceField,
    topology: Topology,
    lists: Sequence[PairList],
    positions: Float[Array, "3 beads"],
    cell: Cell,
) -> Energies:
    pair = jnp.zeros(())
    for term, group, listed in zip(field.pairs, topology.groups, lists, strict=True):
        (sums,) = _sum_pairs(term, group, listed, positions, cell, 0.0, True)
        pair += sums.sum() / (2 * positions.shape[1])

    bonds = _bonds(topology, positions, cell)
    bond = jnp.where(bonds.exist, field.bond(dot(bonds.ahead, bonds.ahead))[0], 0)
    angle = 0.0 if field.angle is None else field.angle(bonds.cosine)[0]
    return Energies(pair, bond.mean(), jnp.where(bonds.have_angle, angle, 0).mean())


def _sum_pairs(
    term: PairTerm,
    group: Group,
    pairs: PairList,
    positions: Float[Array, "3 beads"],
    cell: Cell,
    closest: Float[Array, ""] | float,
    as_energy: bool,
) -> list[Float[Array, " members"]]:
    """Each member's energy, or else its force along each axis and its virial.

    Terms are rounded to 23 bits and summed as integers. That vectorises, keeps action equal to
    reaction, and makes a trajectory independent of the order and the room of the lists.
    """
    aligner = np.float32(3 * term.strongest)  # adding it rounds a term into the mantissa's low bits

    def add_rows(stored: tuple[list[Array], list[Array], Cell, Array]) -> list[Array]:
        own, members, cell, least = stored
        x, y, z = separation(
            [axis[:, None] for axis in own], [take(axis, pairs.partners) for axis in members], cell
        )
        squared = x * x + y * y + z * z
        acts = (squared < term.cutoff**2) & (squared > 0)
        energy, repulsion = (
            jnp.where(acts, each, 0) for each in term.law(jnp.maximum(squared, least))
        )
        terms = [energy] if as_energy else [repulsion * each for each in (x, y, z, squared)]
        return sum_together(
            [(each + aligner).view(jnp.int32) - aligner.view(np.int32) for each in terms]
        )

    members = list(group.positions(positions) if term.sticky_only else positions)
    own = [take(axis, pairs.owners) for axis in members]
    rows = fusion_barrier((own, members, cell, jnp.maximum(closest, term.closest) ** 2), add_rows)
    sums = jax.ops.segment_sum(jnp.stack(rows, axis=1), pairs.owners, len(members[0]))
    return list(jnp.where(jnp.isnan(members[0]), 0, sums.T) * np.spacing(aligner))


class _Bonds(NamedTuple):
    """From each bead to the next and to the one before."""

    ahead: Float[Array, "3 beads"]
    behind: Float[Array, "3 beads"]
    exist: Bool[Array, " beads"]
    have_angle: Bool[Array, " beads"]

    @property
    def inverse_lengths(self) -> Float[Array, " beads"]:
        return 1 / jnp.sqrt(dot(self.ahead, self.ahead) * dot(self.behind, self.behind))

    @property
    def cosine(self) -> Float[Array, " beads"]:
        return jnp.clip(dot(self.ahead, self.behind) * self.inverse_lengths, -1, 1)


def _bonds(topology: Topology, positions: Float[Array, "3 beads"], cell: Cell) -> _Bonds:
    ahead, behind = (
        jnp.stack(separation([take(axis, link) for axis in positions], list(positions), cell))
        for link in (topology.following, topology.preceding)
    )
    rows = jnp.arange(positions.shape[1])
    exist = topology.following != rows
    return _Bonds(ahead, behind, exist, exist & (topology.preceding != rows))


def _bonded_forces(
    field: ForceField, topology: Topology, positions: Float[Array, "3 beads"], cell: Cell
) -> Forces:
    def strengths(bonds: _Bonds) -> tuple[Array, Array]:
        repulsion = field.bond(dot(bonds.ahead, bonds.ahead))[1]
        slope = 0.0 if field.angle is None else field.angle(bonds.cosine)[1]
        return jnp.where(bonds.exist, repulsion, 0), jnp.where(bonds.have_angle, slope, 0)

    def on_ends(stored: tuple[_Bonds, tuple[Array, Array]]) -> tuple[Array, Array]:
        bonds, (repulsion, slope) = stored

        def bending(arm: Array, other: Array) -> Array:
            # In cosines there is no singular point at 180 degrees, the crystal's ground state.
            gradient = other * bonds.inverse_lengths - bonds.cosine / dot(arm, arm) * arm
            return jnp.where(bonds.have_angle & (field.angle is not None), -slope * gradient, 0)

        on_next = repulsion * bonds.ahead + bending(bonds.ahead, bonds.behind)
        return on_next, bending(bonds.behind, bonds.ahead)

    def received(given: Array, giver: Array | np.ndarray) -> Array:
        is_bonded = giver != jnp.arange(len(giver))
        return (
            jnp.stack([jnp.where(is_bonded, take(axis, jnp.asarray(giver)), 0) for axis in given])
            - given
        )

    bonds = fusion_barrier((positions, cell), lambda stored: _bonds(topology, *stored))
    repulsion, slope = fusion_barrier(bonds, strengths)
    on_next, on_previous = fusion_barrier((bonds, (repulsion, slope)), on_ends)
    force = received(on_next, topology.preceding)
    if field.angle is not None:
        force += received(on_previous, topology.following)
    squared = dot(bonds.ahead, bonds.ahead)
    return Forces(force, (repulsion * squared).sum(), jnp.sqrt(squared.max()))
