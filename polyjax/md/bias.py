"""Energies that push a simulation: any function of the positions, or umbrellas on a coordinate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from polyjax.arguments import checked
from polyjax.descriptors import Descriptor
from polyjax.descriptors.scale import bond_length, length_scale
from polyjax.descriptors.smooth import smooth_order
from polyjax.errors import PolyjaxError
from polyjax.md.integrators import State
from polyjax.runtime.xla import in_float32, wide_jit
from polyjax.system.box import Box
from polyjax.system.cell import to_cartesian
from polyjax.system.frame import Frame

Coordinate = Callable[[Float[Array, "beads 3"]], Float[Array, ""]]

_CRYSTAL_ORDER, _ORDER_WIDTH, _RADIUS = 0.45, 0.08, 0.8


@dataclass(frozen=True, eq=False)
class _InBox:
    """A coordinate with periodic images of its own, which must see every run scaled to that box."""

    function: Coordinate
    box: Box

    def __call__(self, positions: Float[Array | np.ndarray, "beads 3"]) -> Float[Array, ""]:
        return self.function(positions)  # type: ignore[arg-type]


class BiasInputs(NamedTuple):
    """Of one run."""

    matrix: Float[Array | np.ndarray, "*runs 3 3"]
    centre: Float[Array | np.ndarray, "*runs 3"]
    """Those of the start's box, or of the coordinate's own."""
    rotation: Float[Array | np.ndarray, "*runs 3 3"]
    """From the axes of the start to those of the upright cell, times its first side."""
    parameters: Float[Array | np.ndarray, "*runs _"]


class Bias:
    """An energy that is its own coordinate."""

    def __init__(self, coordinate: Coordinate) -> None:
        self.coordinate = coordinate

    def energy(self, value: Float[Array, ""], parameters: Array | np.ndarray) -> Float[Array, ""]:
        return value

    def parameters(self, n_runs: int) -> Float[np.ndarray, "runs _"]:
        return np.zeros((n_runs, 1))

    @in_float32
    def inputs(self, frames: Sequence[Frame]) -> list[BiasInputs]:
        positions = jax.ShapeDtypeStruct(frames[0].positions.shape, np.float32)
        try:
            jax.eval_shape(jax.grad(self.coordinate), positions)
        except (TypeError, ValueError, IndexError, jax.errors.JAXTypeError) as error:
            raise PolyjaxError(
                f"The bias cannot be differentiated: {str(error).splitlines()[0]}",
                f"Give a jax.numpy function from positions {positions.shape} to one number.",
            ) from None
        found = []
        for frame, own in zip(frames, self.parameters(len(frames)), strict=True):
            box = self.coordinate.box if isinstance(self.coordinate, _InBox) else frame.box
            shapes = (each.upright / each.upright[0, 0] for each in (box, frame.box))
            if np.abs(np.subtract(*shapes)).max() > 1e-4:
                raise PolyjaxError(
                    "The coordinate was made for a box of another shape than the start's.",
                    "Make it from the start.",
                )
            rotation = np.linalg.solve(box.matrix, box.upright) * box.upright[0, 0]
            arrays = box.matrix, box.origin + box.matrix.sum(axis=0) / 2, rotation, own
            found.append(BiasInputs(*(each.astype(np.float32) for each in arrays)))
        return found

    def force(self, state: State, inputs: BiasInputs) -> Float[Array, "3 beads"]:
        """It depends on the fractional coordinates alone, and so adds nothing to the pressure."""
        energy, gradient = jax.value_and_grad(
            lambda positions: self.energy(self.coordinate(positions), inputs.parameters)
        )(_positions(state, inputs))
        force = -to_cartesian(gradient.T, jnp.asarray(inputs.rotation) / state.cell[0, 0])
        return jnp.where(jnp.isfinite(energy), force, jnp.nan)


@checked
class Umbrellas(Bias):
    """A spring k/2 (s - centre)^2 on a coordinate s, with a centre of its own for each run.

    Args:
        coordinate: A JAX function from positions (beads, 3) to one number, s.
        centres: One for each run of the simulation.
        stiffness: k, in energy per s squared: one for all, or one for each.

    >>> Umbrellas(lambda x: x[0, 2], centres=[1, 2], stiffness=10).energies([1.0]).tolist()
    [[0.0], [5.0]]
    """

    def __init__(self, coordinate: Coordinate, centres: ArrayLike, stiffness: ArrayLike) -> None:
        super().__init__(coordinate)
        self.centres = np.array(centres, float, ndmin=1)
        springs = np.array(stiffness, float, ndmin=1)
        is_sound = np.isfinite(self.centres).all() and np.isfinite(springs).all()
        if not is_sound or (springs < 0).any() or springs.shape not in ((1,), self.centres.shape):
            raise PolyjaxError(
                f"The umbrellas have the centres {self.centres} and the stiffness {springs}.",
                "Give a list of centres, and a positive stiffness for all of them or for each.",
            )
        self.stiffness = np.broadcast_to(springs, self.centres.shape)

    def energy(self, value: Float[Array, ""], parameters: Array | np.ndarray) -> Float[Array, ""]:
        return parameters[1] / 2 * (value - parameters[0]) ** 2

    def energies(self, values: ArrayLike) -> Float[np.ndarray, "windows values"]:
        """What each window's spring would give for each of these values of the coordinate."""
        return self.stiffness[:, None] / 2 * (np.asarray(values) - self.centres[:, None]) ** 2

    def parameters(self, n_runs: int) -> Float[np.ndarray, "runs _"]:
        if n_runs != len(self.centres):
            raise PolyjaxError(
                f"There are {len(self.centres)} umbrellas for {n_runs} runs.",
                "Give a start and a seed for each centre.",
            )
        return np.column_stack([self.centres, self.stiffness])


@checked
def crystalline_count(
    frame: Frame, R_max: float | None = None, chord: int | None = None
) -> Coordinate:
    """A smooth count of the crystalline beads, as a coordinate for `Umbrellas`.

    A bead counts for 1 / (1 + exp((0.45 - order) / 0.08)), with the order of `smooth_order`. So
    a melt has a count of about 1% of its beads.

    Args:
        frame: It gives the chains and the box.
        R_max: As for `polyjax.smooth_order`, but by default 0.8 times as long: in a wider sphere,
            a push on the count aligns the chains without packing them.
        chord: As for `polyjax.smooth_order`.

    >>> from polyjax import read, samples
    >>> frame = read(samples.PVA_TRAJECTORY)[-1]
    >>> round(float(crystalline_count(frame)(frame.positions)) / len(frame), 1)
    0.4
    """
    order = smooth_order(frame, count_radius(frame) if R_max is None else R_max, chord)
    return _InBox(
        lambda x: jax.nn.sigmoid((order(x) - _CRYSTAL_ORDER) / _ORDER_WIDTH).sum(), frame.box
    )


def count_radius(frame: Frame) -> float:
    """The default `R_max` of `crystalline_count`."""
    return _RADIUS * Descriptor.scaled(length_scale(bond_length(frame))).R_max


@wide_jit("bias")
def measure_coordinates(states: State, inputs: BiasInputs, bias: Bias) -> Float[Array, " runs"]:
    return jax.vmap(lambda *run: bias.coordinate(_positions(*run)))(states, inputs)


def _positions(state: State, inputs: BiasInputs) -> Float[Array, "beads 3"]:
    return (
        to_cartesian(state.positions + state.images, jnp.asarray(inputs.matrix)).T + inputs.centre
    )
