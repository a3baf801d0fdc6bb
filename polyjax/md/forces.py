"""Forces and energies of linear chains and rings, for any `ForceField`."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from polyjax.md.force_field import ForceField, PairTerm
from polyjax.md.pair_list import PairList, axes_at, position_table, separation
from polyjax.runtime.xla import fusion_barrier, sum_together, take
from polyjax.system.cell import Cell
from polyjax.system.chains import Chains

_FORCE, _TOTALS = ("x", "y", "z"), ("energy", "virial")


class Topology(NamedTuple):
    """Who is bonded to whom. At the end of a chain, a bead names itself."""

    following: Int[Array | np.ndarray, " beads"]
    preceding: Int[Array | np.ndarray, " beads"]
    excluded: tuple[Int[Array | np.ndarray, "exclusions _members"], ...]
    """For each pair term: the beads between which it acts, padded with -1, and below each of them
    the beads that are too near along its chain."""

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

        everyone = np.array(near)
        padding = (0, 0), (0, max(n_sticky, 1) - int(sticky.sum()))
        only_sticky = np.pad(everyone[:, sticky], padding, constant_values=-1)
        excluded = (only_sticky if term.sticky_only else everyone for term in field.pairs)
        return cls(following, preceding, tuple(excluded))


class Forces(NamedTuple):
    """Per bead, so that a step can reduce several quantities in one pass."""

    force: Float[Array, "3 beads"]
    virial: Float[Array, " beads"]
    """Its sum, that of r . f, is 3 V times the pressure without the kinetic part."""
    bond_squared: Float[Array, " beads"]


class Energies(NamedTuple):
    """Per bead."""

    pair: Float[Array, ""]
    bond: Float[Array, ""]
    angle: Float[Array, ""]
    virial: Float[Array, ""]


class Softening(NamedTuple):
    """How each pair term is weakened while overlaps are pushed apart."""

    least_squared: list[Float[Array, ""]]
    """No pair repels harder than at this r^2."""
    weights: list[Float[Array, ""]]
    """Nothing sticks meanwhile, so that aggregation begins at step 0."""

    @classmethod
    def of(cls, field: ForceField, closest: Float[Array, ""] | float = 0.0) -> "Softening":
        """With `closest` at zero, the forces are the field's own."""
        return cls(
            [jnp.maximum(closest, term.closest) ** 2 for term in field.pairs],
            [jnp.where((closest > 0) & term.sticky_only, 0.0, 1.0) for term in field.pairs],
        )


def forces(
    field: ForceField,
    topology: Topology,
    lists: Sequence[PairList],
    positions: Float[Array, "3 beads"],
    cell: Cell,
    softening: Softening,
    with_virial: bool = True,
) -> Forces:
    """The virial is left at zero unless it is asked for."""
    force, virial, bond_squared = _bonded_forces(field, topology, positions, cell)
    quantities = _FORCE + ("virial",) * with_virial
    for term, listed, least, weight in zip(field.pairs, lists, *softening, strict=True):
        sums = _sum_pairs(term, listed, positions, cell, least, quantities)
        force = [total + weight * part for total, part in zip(force, sums[:3], strict=True)]
        virial = virial + sums[3] / 2 if with_virial else jnp.zeros_like(virial)
    # Fused with the stacking, the integrator would be cut into many kernels.
    return Forces(lax.optimization_barrier(fusion_barrier(force, jnp.stack)), virial, bond_squared)


def energies(
    field: ForceField,
    topology: Topology,
    lists: Sequence[PairList],
    positions: Float[Array, "3 beads"],
    cell: Cell,
) -> Energies:
    sums = [
        _sum_pairs(term, listed, positions, cell, least, _TOTALS)
        for term, listed, least, _ in zip(field.pairs, lists, *Softening.of(field), strict=True)
    ]
    pair, virial = jnp.array(sums).mean(axis=2).sum(axis=0) / 2
    bonds = _bonds(topology, positions, cell)
    squared = _dot(bonds.ahead, bonds.ahead)
    bond, repulsion = (jnp.where(bonds.exist, each, 0) for each in field.bond(squared))
    angle = jnp.where(bonds.have_angle, field.angle(bonds.cosine)[0] if field.angle else 0.0, 0)
    return Energies(pair, bond.mean(), angle.mean(), virial + (repulsion * squared).mean())


def _sum_pairs(
    term: PairTerm,
    pairs: PairList,
    positions: Float[Array, "3 beads"],
    cell: Cell,
    least_squared: Float[Array, ""],
    quantities: Sequence[str],
) -> list[Float[Array, " beads"]]:
    """Each bead's sums of `energy`, `virial`, or the force along `x`, `y` or `z`.

    Terms are rounded to 23 bits and summed as integers. That vectorises, keeps action equal to
    reaction, and makes a trajectory independent of the order and the capacity of the lists.
    """
    aligner = np.float32(3 * term.strongest)  # adding it rounds a term into the mantissa's low bits

    def add_rows(stored: tuple[list[Array], list[Array], Cell, Array]) -> list[Array]:
        own, table, cell, least = stored
        x, y, z = separation([axis[:, None] for axis in own], axes_at(table, pairs.partners), cell)
        squared = x * x + y * y + z * z
        acts = (squared < term.cutoff**2) & (squared > 0)
        levelled = jnp.maximum(squared, least)
        energy, repulsion = (jnp.where(acts, each, 0) for each in term.law(levelled))
        factors = {"x": x, "y": y, "z": z, "virial": squared}
        terms = [energy if name == "energy" else repulsion * factors[name] for name in quantities]
        return sum_together(
            [(each + aligner).view(jnp.int32) - aligner.view(np.int32) for each in terms]
        )

    own = axes_at(table := position_table(positions), pairs.owners)
    rows = fusion_barrier((own, table, cell, least_squared), add_rows)
    return [pairs.sum_rows(each) * np.spacing(aligner) for each in rows]


class _Bonds(NamedTuple):
    """From each bead to the next and to the one before. Stacking the axes would cost a pass."""

    ahead: list[Float[Array, " beads"]]
    behind: list[Float[Array, " beads"]]
    exist: Bool[Array, " beads"]
    have_angle: Bool[Array, " beads"]

    @property
    def inverse_lengths(self) -> Float[Array, " beads"]:
        return 1 / jnp.sqrt(_dot(self.ahead, self.ahead) * _dot(self.behind, self.behind))

    @property
    def cosine(self) -> Float[Array, " beads"]:
        return jnp.clip(_dot(self.ahead, self.behind) * self.inverse_lengths, -1, 1)


def _dot(a: Sequence[Array], b: Sequence[Array]) -> Float[Array, " beads"]:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _bonds(topology: Topology, positions: Float[Array, "3 beads"], cell: Cell) -> _Bonds:
    ahead, behind = (
        separation(axes_at(position_table(positions), jnp.asarray(link)), list(positions), cell)
        for link in (topology.following, topology.preceding)
    )
    rows = jnp.arange(positions.shape[1])
    exist = topology.following != rows
    return _Bonds(ahead, behind, exist, exist & (topology.preceding != rows))


def _bonded_forces(
    field: ForceField, topology: Topology, positions: Float[Array, "3 beads"], cell: Cell
) -> tuple[list[Float[Array, " beads"]], Float[Array, " beads"], Float[Array, " beads"]]:
    """The fields of `Forces`, with the axes apart."""

    def strengths(bonds: _Bonds) -> tuple[Array, ...]:
        """The force on the next bead is `ahead` times the first, and `behind` times the second;
        that on the one before is `ahead` times the second, and `behind` times the third."""
        squared = _dot(bonds.ahead, bonds.ahead)
        repulsion = jnp.where(bonds.exist, field.bond(squared)[1], 0)
        if field.angle is None:
            return repulsion, repulsion * squared, squared
        # In cosines there is no singular point at 180 degrees, the crystal's ground state.
        slope = field.angle(bonds.cosine)[1]
        along, across, back = (
            jnp.where(bonds.have_angle, slope * each, 0)
            for each in (
                bonds.cosine / squared,
                -bonds.inverse_lengths,
                bonds.cosine / _dot(bonds.behind, bonds.behind),
            )
        )
        return repulsion + along, across, back, repulsion * squared, squared

    def on_ends(stored: tuple[_Bonds, list[Array]]) -> list[list[Array]]:
        bonds, (along, *bending) = stored
        if not bending:
            return [[along * ahead for ahead in bonds.ahead]]
        arms = list(zip(bonds.ahead, bonds.behind, strict=True))
        return [[a * ahead + b * behind for ahead, behind in arms] for a, b in pairwise(stored[1])]

    def received(given: Array, giver: Array | np.ndarray) -> Array:
        is_bonded = giver != jnp.arange(len(giver))
        return jnp.where(is_bonded, take(given, jnp.asarray(giver)), 0) - given

    bonds = fusion_barrier((positions, cell), lambda stored: _bonds(topology, *stored))
    *factors, virial, squared = fusion_barrier(bonds, strengths)
    ends, virial, squared = lax.optimization_barrier(
        (fusion_barrier((bonds, factors), on_ends), virial, squared)
    )
    givers = topology.preceding, topology.following
    force = [reduce(jnp.add, map(received, given, givers)) for given in zip(*ends, strict=True)]
    return force, virial, squared
