"""Langevin and Nose-Hoover NPT dynamics, from jax-md's parts.

A step is split where the forces are needed, so that the lists can be rebuilt there. jax-md's own
NPT step is not used: it evaluates all pairs twice, and shifts fractional coordinates with the box.
"""

from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt32

from polyjax.errors import check_range
from polyjax.md.forces import Forces
from polyjax.system.cell import to_fractional

_Scalar = Float[Array, ""]
_CHAIN_LENGTH = 3


@cache
def _jax_md() -> ModuleType:
    """Imported at the first step: that takes seconds, and starts the JAX back end."""
    with jax.ensure_compile_time_eval():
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

    def moved(self, displacement: Float[Array, "3 beads"]) -> "State":
        positions = self.positions + to_fractional(displacement, self.cell)
        crossed = jnp.rint(positions)
        return self._replace(
            positions=positions - crossed, images=self.images + crossed.astype(int)
        )

    @property
    def twice_kinetic(self) -> _Scalar:
        return (self.momenta**2).sum()

    @property
    def volume(self) -> _Scalar:
        return jnp.diagonal(self.cell).prod()


class Conditions(NamedTuple):
    """What a step is told from outside."""

    dt: Float[Array, ""] | float
    temperature: Float[Array, ""] | float
    settled: Float[Array, ""] | float = 1.0
    """0 while overlaps are pushed off: the box is held, and only fresh momenta remove heat."""


@dataclass(frozen=True)
class Langevin:
    """Friction and noise, then velocity Verlet. In this order, as in LAMMPS, T comes out exact."""

    friction: float = 0.1

    def __post_init__(self) -> None:
        check_range("friction", self.friction, 0, 1000)

    def degrees_of_freedom(self, n_beads: int) -> int:
        return 3 * n_beads

    def before_forces(self, state: State, forces: Forces, conditions: Conditions) -> State:
        dt, simulate = conditions.dt, _jax_md()
        beads = simulate.NVTLangevinState(None, state.momenta, forces.force, 1.0, state.key)
        beads = simulate.stochastic_step(beads, dt, conditions.temperature, self.friction)
        beads = simulate.momentum_step(beads, dt / 2)
        return state.moved(dt * beads.momentum)._replace(momenta=beads.momentum, key=beads.rng)

    def after_forces(self, state: State, forces: Forces, conditions: Conditions) -> State:
        return state._replace(momenta=state.momenta + conditions.dt / 2 * forces.force)


@dataclass(frozen=True)
class NoseHoover:
    """Isotropic NPT after Martyna, Tobias and Klein, in the form of LAMMPS's `fix npt`."""

    pressure: float = 8.0
    temperature_damping: float = 1.0
    pressure_damping: float = 10.0

    def __post_init__(self) -> None:
        check_range("pressure", self.pressure, -100, 1000)

    def degrees_of_freedom(self, n_beads: int) -> int:
        return 3 * n_beads - 3

    def before_forces(self, state: State, forces: Forces, conditions: Conditions) -> State:
        state = self._push_box(self._exchange_heat(state, conditions), forces, conditions)
        dt = conditions.dt
        momenta = state.momenta * self._drag(state, dt) + dt / 2 * forces.force
        stretch = jnp.expm1(dt / 2 * state.strain_rate)
        state = state._replace(momenta=momenta, cell=state.cell + stretch * state.cell)
        state = state.moved(dt * momenta)
        return state._replace(cell=state.cell + stretch * state.cell)

    def after_forces(self, state: State, forces: Forces, conditions: Conditions) -> State:
        dt = conditions.dt
        momenta = (state.momenta + dt / 2 * forces.force) * self._drag(state, dt)
        state = self._push_box(state._replace(momenta=momenta), forces, conditions)
        return self._exchange_heat(state, conditions)

    def _drag(self, state: State, dt: _Scalar | float) -> _Scalar:
        return jnp.exp(-dt / 2 * (1 + 1 / state.momenta.shape[1]) * state.strain_rate)

    def _box_mass(self, state: State, conditions: Conditions) -> _Scalar | float:
        return 3 * (state.momenta.shape[1] + 1) * conditions.temperature * self.pressure_damping**2

    def _push_box(self, state: State, forces: Forces, conditions: Conditions) -> State:
        kinetic = (1 + 1 / state.momenta.shape[1]) * state.twice_kinetic
        excess = kinetic + forces.virial - 3 * self.pressure * state.volume
        rate = state.strain_rate + conditions.dt / 2 * excess / self._box_mass(state, conditions)
        return state._replace(strain_rate=rate * conditions.settled)

    def _exchange_heat(self, state: State, conditions: Conditions) -> State:
        def half_step(bath: int, freedom: int, twice_kinetic: Array, tau: float) -> list[Array]:
            chain = _jax_md().nose_hoover_chain(conditions.dt, _CHAIN_LENGTH, 1, 1, tau)
            links = chain.initialize(freedom, twice_kinetic / 2, conditions.temperature)
            factor, links = chain.half_step(
                1.0, links.set(momentum=state.baths[bath]), conditions.temperature
            )
            return [factor, links.momentum * conditions.settled]

        freedom = self.degrees_of_freedom(state.momenta.shape[1])
        box_kinetic = self._box_mass(state, conditions) * state.strain_rate**2
        cooling, bead_bath = half_step(0, freedom, state.twice_kinetic, self.temperature_damping)
        damping, box_bath = half_step(1, 1, box_kinetic, self.pressure_damping)
        return state._replace(
            momenta=state.momenta * cooling,
            strain_rate=state.strain_rate * damping,
            baths=jnp.stack([bead_bath, box_bath]),
        )


Integrator = Langevin | NoseHoover
