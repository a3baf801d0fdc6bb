"""Langevin and Nose-Hoover NPT dynamics.

A step is split where the forces are needed, so that the lists can be rebuilt there. The Langevin
step is jax-md's. Its NPT step evaluates all pairs twice, and its thermostat chain, which the tests
compare with ours, takes a dozen launches on a GPU.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from polyjax.defaults import defaults
from polyjax.errors import check_range
from polyjax.md.forces import Forces
from polyjax.process import undisturbed
from polyjax.runtime.xla import fusion_barrier
from polyjax.system.cell import Cell, dot

_Scalar = Float[Array, ""]


@cache
def _jax_md() -> ModuleType:
    """Imported at the first step: that takes seconds, and starts the JAX back end."""
    with jax.ensure_compile_time_eval(), undisturbed():
        from jax_md import simulate
    return simulate


class State(NamedTuple):
    """All that the future of a simulation depends on."""

    positions: Float[Array, "*runs 3 beads"]
    """Fractions of the cell, from -1/2 to 1/2."""
    images: Int[Array, "*runs 3 beads"]
    momenta: Float[Array, "*runs 3 beads"]
    cell: Float[Array, "*runs 3 3"]
    key: UInt32[Array, "*runs 2"]
    strain_rate: Float[Array, "*runs"]
    baths: Float[Array, "*runs 2 3"]
    """The momenta of the Nose-Hoover chains on the beads and on the box."""

    def moved(self, displacement: Float[Array, "3 beads"], cell: Cell) -> "State":
        """By a displacement that is measured in `cell`, whose matrix is lower triangular."""
        c = displacement[2] / cell[2, 2]
        b = (displacement[1] - c * cell[2, 1]) / cell[1, 1]
        a = (displacement[0] - b * cell[1, 0] - c * cell[2, 0]) / cell[0, 0]
        positions = self.positions + jnp.stack([a, b, c])
        crossed = jnp.rint(positions)
        return self._replace(
            positions=positions - crossed, images=self.images + crossed.astype(int)
        )

    @property
    def twice_kinetic(self) -> _Scalar:
        return dot(self.momenta, self.momenta).sum()

    @property
    def volume(self) -> _Scalar:
        return self.cell[0, 0] * self.cell[1, 1] * self.cell[2, 2]


class StepConditions(NamedTuple):
    """What a step is told from outside."""

    dt: Float[Array, ""] | float
    """Zero must leave the state exactly as it is."""
    temperature: Float[Array, ""] | float
    settled: Float[Array, ""] | float = 1.0
    """0 while overlaps are pushed off: the box is held, and only fresh momenta remove heat."""


@dataclass(frozen=True)
class Langevin:
    """Friction and noise, then velocity Verlet. In this order, as in LAMMPS, T comes out exact.

    Args:
        friction: The rate at which momenta relax, per unit of time. At 0, energy is conserved.

    >>> Langevin(friction=1.0).degrees_of_freedom(100)
    300
    """

    friction: float = defaults("integrator/langevin")["friction"]
    needs_virial: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_range("friction", self.friction, 0, 1000)

    def degrees_of_freedom(self, n_beads: int) -> int:
        return 3 * n_beads

    def before_forces(self, state: State, forces: Forces, conditions: StepConditions) -> State:
        dt, simulate = conditions.dt, _jax_md()
        beads = simulate.NVTLangevinState(None, state.momenta, forces.force, 1.0, state.key)
        beads = simulate.stochastic_step(beads, dt, conditions.temperature, self.friction)
        beads = simulate.momentum_step(beads, dt / 2)
        state = state._replace(momenta=beads.momentum, key=jnp.where(dt > 0, beads.rng, state.key))
        return fusion_barrier(state, lambda state: state.moved(dt * state.momenta, state.cell))

    def after_forces(self, state: State, forces: Forces, conditions: StepConditions) -> State:
        return state._replace(momenta=state.momenta + conditions.dt / 2 * forces.force)


def _with_traced_friction(_: None, values: Sequence[Any]) -> Langevin:
    integrator = object.__new__(Langevin)  # its check cannot look at a traced value
    vars(integrator)["friction"] = values[0]
    return integrator


# The friction is an argument of the compiled code, so that another value compiles nothing.
jax.tree_util.register_pytree_node(
    Langevin, lambda each: ([each.friction], None), _with_traced_friction
)


@jax.tree_util.register_static
@dataclass(frozen=True)
class NoseHoover:
    """Isotropic NPT after Martyna, Tobias and Klein, in the form of LAMMPS's `fix npt`.

    Args:
        pressure: The set pressure, in reduced units.
        temperature_damping: The time in which the thermostat responds, LAMMPS's `Tdamp`.
        pressure_damping: The same for the barostat, LAMMPS's `Pdamp`.

    >>> NoseHoover(pressure=8.0).degrees_of_freedom(100)
    297
    """

    pressure: float = defaults("integrator/nose_hoover")["pressure"]
    temperature_damping: float = 1.0
    pressure_damping: float = 10.0
    needs_virial: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_range("pressure", self.pressure, -100, 1000)

    def degrees_of_freedom(self, n_beads: int) -> int:
        return 3 * n_beads - 3

    def before_forces(self, state: State, forces: Forces, conditions: StepConditions) -> State:
        dt, n_beads = conditions.dt, state.momenta.shape[1]
        kinetic, virial = state.twice_kinetic, forces.virial.sum()
        cooling, rate, baths = self._exchange_heat(state, kinetic, conditions)
        rate = self._push_box(
            state._replace(strain_rate=rate), kinetic * cooling**2, virial, conditions
        )
        scale, stretch = cooling * _drag(rate, n_beads, dt), jnp.expm1(dt / 2 * rate)
        scale, stretch, rate, baths = lax.optimization_barrier((scale, stretch, rate, baths))
        momenta = state.momenta * scale + dt / 2 * forces.force
        halfway = state.cell + stretch * state.cell
        state = state.moved(dt * momenta, halfway)
        return state._replace(
            momenta=momenta,
            cell=halfway + stretch * halfway,
            strain_rate=rate,
            baths=jnp.stack(baths).reshape(2, 3),
        )

    def after_forces(self, state: State, forces: Forces, conditions: StepConditions) -> State:
        dt, n_beads = conditions.dt, state.momenta.shape[1]
        state = state._replace(momenta=state.momenta + dt / 2 * forces.force)
        drag = _drag(state.strain_rate, n_beads, dt)
        kinetic = state.twice_kinetic * drag**2
        rate = self._push_box(state, kinetic, forces.virial.sum(), conditions)
        cooling, rate, baths = self._exchange_heat(
            state._replace(strain_rate=rate), kinetic, conditions
        )
        scalars = lax.optimization_barrier(jnp.stack([drag * cooling, rate, *baths]))
        return state._replace(
            momenta=state.momenta * scalars[0],
            strain_rate=scalars[1],
            baths=scalars[2:].reshape(2, 3),
        )

    def _box_mass(self, state: State, conditions: StepConditions) -> _Scalar | float:
        return 3 * (state.momenta.shape[1] + 1) * conditions.temperature * self.pressure_damping**2

    def _push_box(
        self, state: State, twice_kinetic: _Scalar, virial: _Scalar, conditions: StepConditions
    ) -> _Scalar:
        """The strain rate after half a step."""
        kinetic = (1 + 1 / state.momenta.shape[1]) * twice_kinetic
        excess = kinetic + virial - 3 * self.pressure * state.volume
        rate = state.strain_rate + conditions.dt / 2 * excess / self._box_mass(state, conditions)
        return rate * conditions.settled

    def _exchange_heat(
        self, state: State, twice_kinetic: _Scalar, conditions: StepConditions
    ) -> tuple[_Scalar, _Scalar, list[_Scalar]]:
        """After half a step: the factor on the momenta, the strain rate, and both chains."""
        freedom = self.degrees_of_freedom(state.momenta.shape[1])
        box_kinetic = self._box_mass(state, conditions) * state.strain_rate**2
        cooling, bead_chain = chain_half_step(
            state.baths[0], twice_kinetic, freedom, self.temperature_damping, conditions
        )
        damping, box_chain = chain_half_step(
            state.baths[1], box_kinetic, 1, self.pressure_damping, conditions
        )
        links = [link * conditions.settled for link in bead_chain + box_chain]
        return cooling, state.strain_rate * damping, links


def _drag(strain_rate: _Scalar, n_beads: int, dt: _Scalar | float) -> _Scalar:
    return jnp.exp(-dt / 2 * (1 + 1 / n_beads) * strain_rate)


def chain_half_step(
    chain: Float[Array, " links"],
    twice_kinetic: _Scalar,
    freedom: int,
    damping_time: float,
    conditions: StepConditions,
) -> tuple[_Scalar, list[_Scalar]]:
    """The factor on the thermostatted momenta, and the new momenta of a Nose-Hoover chain."""
    dt, temperature, links = conditions.dt, conditions.temperature, list(chain)
    inverse_mass = 1 / (temperature * damping_time**2)

    def kick(link: int, twice_kinetic: _Scalar) -> _Scalar:
        if link == 0:
            force = twice_kinetic - freedom * temperature
        else:
            force = (
                links[link - 1] ** 2 * inverse_mass / (freedom if link == 1 else 1) - temperature
            )
        if link == len(links) - 1:
            return links[link] + dt / 4 * force
        scale = jnp.exp(-dt / 8 * links[link + 1] * inverse_mass)
        return scale * (scale * links[link] + dt / 4 * force)

    for link in reversed(range(len(links))):
        links[link] = kick(link, twice_kinetic)
    factor = jnp.exp(-dt / 2 * links[0] * inverse_mass / freedom)
    for link in range(len(links)):
        links[link] = kick(link, twice_kinetic * factor**2)
    return factor, links


Integrator = Langevin | NoseHoover
