"""A chunk of steps for a batch of simulations, as one pure function."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int

from polyjax.md.forces import ForceField, Forces, Group, PairTerm, Topology, energies, forces
from polyjax.md.integrators import Conditions, Integrator, State
from polyjax.md.pair_list import NeighborCapacity, PairList, build_list, separation
from polyjax.runtime.parallel import on_shards
from polyjax.runtime.xla import wide_jit
from polyjax.system.cell import Cell, heights

_RUNS = "runs"


class Chunk(NamedTuple):
    """Steps with a linear ramp of the temperature."""

    steps: int | Int[Array, ""]
    dt: float | Float[Array, ""]
    first_temperature: float | Float[Array, ""]
    temperature_per_step: float | Float[Array, ""]
    into_ramp: int | Int[Array, ""]
    """The steps of the ramp before this chunk: how a run is cut up must not change its rounding."""
    closest: float | Float[Array, ""]
    """Above zero, overlaps are being pushed off: see `forces`."""


class Thermo(NamedTuple):
    """Energies are per bead."""

    T: Float[Array | np.ndarray, "*runs"]
    density: Float[Array | np.ndarray, "*runs"]
    E_pair: Float[Array | np.ndarray, "*runs"]
    E_bond: Float[Array | np.ndarray, "*runs"]
    E_angle: Float[Array | np.ndarray, "*runs"]
    pressure: Float[Array | np.ndarray, "*runs"]


class Outcome(NamedTuple):
    """How a chunk went. The runs of a device stop after the first step that fails in any."""

    steps: Int[Array | np.ndarray, "*runs"]
    roomy: Bool[Array | np.ndarray, "*runs"]
    needed: Int[Array | np.ndarray, "*runs terms 2"]
    longest_bond: Float[Array | np.ndarray, "*runs"]
    """NaN if any position is."""
    heights: Float[Array | np.ndarray, "*runs 3"]
    thermo: Thermo


class _Listing(NamedTuple):
    """A pair list, and the positions and cell that it was made for."""

    pairs: PairList
    positions: Float[Array, "3 members"]
    cell: Cell


class _Loop(NamedTuple):
    step: Int[Array, ""]
    state: State
    forces: Forces
    listings: list[_Listing]


@wide_jit("field", "integrator", "rooms", "mesh")
def advance(
    states: State,
    topologies: Topology,
    chunk: Chunk,
    field: ForceField,
    integrator: Integrator,
    rooms: tuple[NeighborCapacity, ...],
    mesh: Mesh,
) -> tuple[State, Outcome]:
    """Run a batch, sharded along the first axis. The result counts only if the outcome is sound."""
    one = partial(_advance, field=field, integrator=integrator, rooms=rooms)
    batch = jax.vmap(one, in_axes=(0, 0, None), axis_name=_RUNS)
    return on_shards(batch, mesh, n_sharded=2, n_shared=1)(states, topologies, chunk)


def _advance(
    state: State,
    topology: Topology,
    chunk: Chunk,
    field: ForceField,
    integrator: Integrator,
    rooms: tuple[NeighborCapacity, ...],
) -> tuple[State, Outcome]:
    terms = list(zip(field.pairs, topology.groups, rooms, strict=True))

    def is_roomy(loop: _Loop) -> Bool[Array, ""]:
        checks = [
            _fits(term, room, each)
            for (term, _, room), each in zip(terms, loop.listings, strict=True)
        ]
        return jnp.stack(checks).all()

    def goes_on(loop: _Loop) -> Bool[Array, ""]:
        sound = is_roomy(loop) & (loop.forces.longest_bond < field.longest_bond)
        return (loop.step < chunk.steps) & ~_in_any_run(~sound)

    def step(loop: _Loop) -> _Loop:
        # Step -1 takes no time: it finds the first forces with the same compiled code as the rest.
        conditions = Conditions(
            jnp.where(loop.step < 0, 0, chunk.dt),
            chunk.first_temperature + chunk.temperature_per_step * (chunk.into_ramp + loop.step),
            jnp.where(chunk.closest > 0, 0.0, 1.0),
        )
        state = integrator.before_forces(loop.state, loop.forces, conditions)
        state = state._replace(key=jnp.where(loop.step < 0, loop.state.key, state.key))
        listings = [
            _refresh(*term, each, state) for term, each in zip(terms, loop.listings, strict=True)
        ]
        lists = [each.pairs for each in listings]
        acting = forces(field, topology, lists, state.positions, state.cell, chunk.closest)
        return _Loop(
            loop.step + 1, integrator.after_forces(state, acting, conditions), acting, listings
        )

    no_forces = Forces(jnp.zeros_like(state.momenta), jnp.zeros(()), jnp.zeros(()))
    start = _Loop(jnp.array(-1), state, no_forces, [_unbuilt(*term) for term in terms])
    end = lax.while_loop(goes_on, step, start)
    return end.state, Outcome(
        end.step,
        is_roomy(end),
        jnp.stack([each.pairs.needed for each in end.listings]),
        end.forces.longest_bond,
        heights(end.state.cell),
        _thermo(field, integrator, topology, end),
    )


def _in_any_run(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    """One answer for the batch, or `vmap` would do the work whenever any one run asks for it."""
    return lax.pmax(flag.astype(int), _RUNS) > 0


def _unbuilt(term: PairTerm, group: Group, room: NeighborCapacity) -> _Listing:
    """In a cell of infinite size, which the first check finds to have shrunk."""
    size = len(group.members)
    pairs = PairList(
        *(jnp.zeros(shape, int) for shape in (room.rows, (room.rows, term.plan.width), 2))
    )
    return _Listing(pairs, jnp.zeros((3, size)), 1e9 * jnp.eye(3))


def _refresh(
    term: PairTerm, group: Group, room: NeighborCapacity, old: _Listing, state: State
) -> _Listing:
    """The list, rebuilt if a pair could have come within the cutoff from beyond its reach."""
    positions = group.positions(state.positions)
    x, y, z = separation(list(positions), list(old.positions), old.cell)
    farthest = jnp.sqrt(jnp.nanmax(x * x + y * y + z * z, initial=0))
    shrunk = old.cell[0, 0] / state.cell[0, 0]
    is_stale = _in_any_run(term.cutoff * shrunk + 2 * farthest > term.reach)

    def rebuild(_: object) -> tuple[Bool[Array, ""], _Listing]:
        pairs = build_list(
            positions, state.cell, jnp.asarray(group.excluded), term.reach, term.plan.width, room
        )
        return jnp.array(False), _Listing(pairs, positions, state.cell)

    # A loop that runs once or never, because a branch would copy the list at every step.
    return lax.while_loop(lambda carried: carried[0], rebuild, (is_stale, old))[1]


def _fits(term: PairTerm, room: NeighborCapacity, listing: _Listing) -> Bool[Array, ""]:
    sides, grid = heights(listing.cell), np.array(room.grid)
    wide_bins = (sides >= grid * term.reach) | (grid <= 3)  # with three, all are searched
    holds = listing.pairs.needed <= jnp.array([room.per_bin, room.rows])
    return wide_bins.all() & holds.all()


def _thermo(field: ForceField, integrator: Integrator, topology: Topology, loop: _Loop) -> Thermo:
    state = loop.state
    n_beads = state.positions.shape[1]
    lists = [each.pairs for each in loop.listings]
    return Thermo(
        state.twice_kinetic / integrator.degrees_of_freedom(n_beads),
        n_beads / state.volume,
        *energies(field, topology, lists, state.positions, state.cell),
        (state.twice_kinetic + loop.forces.virial) / (3 * state.volume),
    )
