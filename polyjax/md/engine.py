"""A chunk of steps for a batch of simulations, as one pure function.

An outer loop builds the pair lists and checks them, and an inner one takes steps on them. A step
is taken only while no pair can have crossed the skin, so how often lists are built never changes a
trajectory.
"""

from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int

from polyjax.md.bias import Bias, BiasInputs
from polyjax.md.force_field import ForceField
from polyjax.md.forces import Softening, Topology, energies, forces
from polyjax.md.integrators import Integrator, State, StepConditions
from polyjax.md.pair_list import NeighborCapacity, PairList, build_list, separation
from polyjax.runtime.parallel import on_shards
from polyjax.runtime.xla import wide_jit
from polyjax.system.cell import Cell, heights

_RUNS = "runs"
_ROUNDING = 1e-3  # of the skin is left unused, for the error of positions in float32


class Chunk(NamedTuple):
    """Steps with a linear ramp of the temperature."""

    steps: int | Int[Array, ""]
    dt: float | Float[Array, ""]
    first_temperature: float | Float[Array, ""]
    temperature_per_step: float | Float[Array, ""]
    into_ramp: int | Int[Array, ""]
    """The steps of the ramp before this chunk: how a run is cut up must not change its rounding."""
    closest: float | Float[Array, ""]
    """Above zero, overlaps are being pushed off: see `Softening`."""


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
    lists_complete: Bool[Array | np.ndarray, "*runs"]
    needed: Int[Array | np.ndarray, "*runs terms 3"]
    longest_bond: Float[Array | np.ndarray, "*runs"]
    """NaN if any position is."""
    heights: Float[Array | np.ndarray, "*runs 3"]
    thermo: Thermo


class _Loop(NamedTuple):
    """Within a step: the beads have moved, and wait for their forces."""

    step: Int[Array, ""]
    state: State
    longest_bond: Float[Array, ""]
    stop: Int[Array, ""]
    """The chunk's last step; or this one, once in any run the lists are stale or a bond broken."""


class _Lists(NamedTuple):
    pairs: list[PairList]
    complete: Bool[Array, ""]


@wide_jit("field", "capacities", "interval", "mesh", "bias", share_scratch=False)
def advance(
    states: State,
    topologies: Topology,
    chunk: Chunk,
    field: ForceField,
    integrator: Integrator,
    capacities: tuple[NeighborCapacity, ...],
    interval: int | None,
    mesh: Mesh,
    bias: Bias | None = None,
    bias_inputs: BiasInputs | None = None,
) -> tuple[State, Outcome]:
    """Run a batch, sharded along the first axis. The result counts only if the outcome is sound.

    Lists are built once in `interval` steps, of which any that come after the skin is used up take
    no time: the device never has to ask the host. With None, they are built when it is used up.
    """
    one = partial(_advance, field=field, capacities=capacities, interval=interval, bias=bias)
    batch = jax.vmap(one, in_axes=(0, 0, 0, None, None), axis_name=_RUNS)
    sharded = on_shards(batch, mesh, n_sharded=3, n_shared=2)
    return sharded(states, topologies, bias_inputs, chunk, integrator)


def _advance(
    state: State,
    topology: Topology,
    bias_inputs: BiasInputs | None,
    chunk: Chunk,
    integrator: Integrator,
    field: ForceField,
    capacities: tuple[NeighborCapacity, ...],
    interval: int | None,
    bias: Bias | None,
) -> tuple[State, Outcome]:
    softening = lax.optimization_barrier(Softening.of(field, chunk.closest))  # not in each step

    def conditions(step: Int[Array, ""], is_taken: Bool[Array, ""]) -> list[StepConditions]:
        """Of this step and the next."""
        steps = step + jnp.arange(2)
        dt = jnp.where(is_taken & (steps >= 0) & (steps < chunk.steps), chunk.dt, 0)
        ramp = chunk.first_temperature + chunk.temperature_per_step * (chunk.into_ramp + steps)
        both = lax.optimization_barrier(jnp.stack([dt, ramp], axis=1))
        settled = jnp.where(chunk.closest > 0, 0.0, 1.0)
        return [StepConditions(each[0], each[1], settled) for each in both]

    def step(lists: _Lists, listed: State, loop: _Loop) -> _Loop:
        """The end of one step and the beginning of the next, which share their forces."""
        state, is_taken = loop.state, loop.step < loop.stop
        ending, beginning = conditions(loop.step, is_taken)
        number = lax.optimization_barrier(loop.step + is_taken)
        where = field, topology, lists.pairs, state.positions, state.cell
        acting = forces(*where, softening, integrator.needs_virial)
        if bias is not None and bias_inputs is not None:
            acting = acting._replace(force=acting.force + bias.force(state, bias_inputs))
        state = integrator.after_forces(state, acting, ending)
        state = integrator.before_forces(state, acting, beginning)

        x, y, z = separation(list(state.positions), list(listed.positions), listed.cell)
        longest, farthest = map(jnp.sqrt, _maxima(acting.bond_squared, x * x + y * y + z * z))
        longest = jnp.where(loop.longest_bond < field.longest_bond, longest, loop.longest_bond)
        holds = _within_skin(field, farthest, listed.cell, state.cell)
        holds &= longest < field.longest_bond
        return _Loop(number, state, longest, jnp.where(_in_all_runs(holds), loop.stop, number))

    def on_new_lists(carried: tuple[_Loop, _Lists]) -> tuple[_Loop, _Lists]:
        loop = carried[0]
        lists = _build_lists(field, topology, capacities, loop.state)
        loop = loop._replace(stop=jnp.where(_in_all_runs(lists.complete), chunk.steps, loop.step))
        one_step = partial(step, lists, loop.state)
        if interval is None:
            return lax.while_loop(lambda loop: loop.step < loop.stop, one_step, loop), lists
        return lax.fori_loop(0, interval, lambda _, loop: one_step(loop), loop), lists

    def goes_on(carried: tuple[_Loop, _Lists]) -> Bool[Array, ""]:
        loop, lists = carried
        is_sound = lists.complete & (loop.longest_bond < field.longest_bond)
        return (loop.step < chunk.steps) & _in_all_runs(is_sound)

    # Step -1 takes no time: it finds the first forces with the same compiled code as the rest.
    start = _Loop(jnp.array(-1), state, jnp.zeros(()), jnp.array(-1))
    empty = [
        PairList.empty(capacity, term.plan.width, state.positions.shape[1])
        for term, capacity in zip(field.pairs, capacities, strict=True)
    ]
    unbuilt = _Lists(empty, jnp.array(True))
    end, lists = lax.while_loop(goes_on, on_new_lists, (start, unbuilt))
    return end.state, Outcome(
        end.step,
        lists.complete,
        jnp.stack([each.needed for each in lists.pairs]),
        end.longest_bond,
        heights(end.state.cell),
        _thermo(field, integrator, topology, lists, end.state),
    )


def _maxima(*values: Float[Array, " beads"]) -> list[Float[Array, ""]]:
    """In one pass. Unsigned, the bits of squares are in their order, and NaN is the greatest."""
    bits = lax.reduce(
        [each.view(jnp.uint32) for each in values],
        [np.uint32(0)] * len(values),
        lambda left, right: list(map(jnp.maximum, left, right)),
        dimensions=(0,),
    )
    return [each.view(jnp.float32) for each in bits]


def _in_all_runs(flag: Bool[Array, ""]) -> Bool[Array, ""]:
    """One answer for the batch, so that its runs stay in step."""
    return lax.pmin(flag.astype(int), _RUNS) > 0


def _build_lists(
    field: ForceField, topology: Topology, capacities: tuple[NeighborCapacity, ...], state: State
) -> _Lists:
    lists, complete = [], jnp.array(True)
    for term, excluded, capacity in zip(field.pairs, topology.excluded, capacities, strict=True):
        where = state.positions, state.cell, jnp.asarray(excluded)
        lists.append(pairs := build_list(*where, term.reach, term.plan.width, capacity))
        columns = np.array(capacity.grid[:2])
        # With three columns, all are searched.
        complete &= ((heights(state.cell)[:2] >= columns * term.reach) | (columns <= 3)).all()
        complete &= (pairs.needed <= jnp.array(capacity[1:])).all()
    return _Lists(lists, complete)


def _within_skin(
    field: ForceField, farthest: Float[Array, ""], listed: Cell, cell: Cell
) -> Bool[Array, ""]:
    """No pair can have come within its cutoff from beyond the reach of its list."""
    shrunk = listed[0, 0] / cell[0, 0]
    skins = (term.reach - term.cutoff * shrunk for term in field.pairs)
    return 2 * farthest <= (1 - _ROUNDING) * reduce(jnp.minimum, skins)


def _thermo(
    field: ForceField, integrator: Integrator, topology: Topology, lists: _Lists, state: State
) -> Thermo:
    n_beads = state.positions.shape[1]
    per_bead = energies(field, topology, lists.pairs, state.positions, state.cell)
    return Thermo(
        state.twice_kinetic / integrator.degrees_of_freedom(n_beads),
        n_beads / state.volume,
        per_bead.pair,
        per_bead.bond,
        per_bead.angle,
        (state.twice_kinetic + n_beads * per_bead.virial) / (3 * state.volume),
    )
