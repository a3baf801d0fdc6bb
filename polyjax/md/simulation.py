"""A batch of simulations under way: the host's side, which checks every chunk of steps."""

import math
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from polyjax.arguments import checked
from polyjax.defaults import defaults
from polyjax.device import by_device
from polyjax.errors import BlowUp, PolyjaxError, check_range
from polyjax.md.bias import Bias, BiasInputs, measure_coordinates
from polyjax.md.engine import Chunk, Outcome, Thermo, advance
from polyjax.md.force_field import ForceField, check_pair_terms
from polyjax.md.forces import Topology
from polyjax.md.integrators import Integrator, NoseHoover, State
from polyjax.md.pair_list import NeighborCapacity
from polyjax.md.schedule import Schedule
from polyjax.md.starts import check_box, check_start
from polyjax.runtime.parallel import gather, mesh_for, scatter
from polyjax.runtime.xla import in_float32
from polyjax.system.box import Box
from polyjax.system.frame import Frame

DEFAULT_DT: float = defaults("experiment/simulation")["dt"]
BYTES_PER_BEAD = 1500
"""What a batch of the papers' systems may take of a GPU's memory; `make gpu-check` holds it."""

_Tree = TypeVar("_Tree")
# Hardening ten times as fast traps one bond in a thousand across another, where it stays.
_HARDENING_ROUNDS, _SETTLING_ROUNDS, _PUSH_OFF_STEPS, _PUSH_OFF_DT = 40, 5, 40, 0.005
_LONGEST_INTERVAL = 32
# A quarter of what JAX has on a 40 GB card. Dense aggregates of A beads need longer lists.
_BATCH_BYTES = 7 * 10**9


def beads_per_batch() -> int:
    """How many beads to give each device at once: what a CPU's cache or a GPU's memory suits.

    >>> beads_per_batch() >= 2**15
    True
    """
    return by_device(cpu=2**15, accelerator=_BATCH_BYTES // BYTES_PER_BEAD)


@checked
class Simulation:
    """Systems of equally many beads, which run as one batch. Each ends as it would alone.

    Args:
        frames: The starts, with their bonds. Beads of type A, or 1, are the sticky ones.
        field: The force field, such as `PVA` or `COPOLYMER`.
        integrator: `Langevin` or `NoseHoover`.
        temperature: Of the first momenta and of `push_off`, in reduced units.
        seeds: One for each start. With the start's step, it draws the momenta and the noise, so a
            continuation has fresh noise though its seed is the same.
        dt: The time step, in reduced units.
        momenta: For each start, an array (beads, 3) to go on with, or None to draw new ones at
            `temperature`.
        bias: One more energy, as a JAX function of the positions (beads, 3), or `Umbrellas`. It
            sees unwrapped positions in the start's own box, scaled back to it if the box changes.
            It does not act during `push_off`, and is no part of the reported energies.
        thermostats: For each start, a row of `thermostats()` for `NoseHoover` to go on with, or
            None to begin at rest.

    `step` counts the steps of the schedule. The frames count on from the steps and the times of
    their starts.

    >>> from polyjax import md
    >>> starts = [md.pva_melt(5, 20, seed=seed) for seed in (0, 1)]
    >>> Simulation(starts, md.PVA, md.NoseHoover(), 0.9, seeds=[0, 1]).momenta().shape
    (2, 100, 3)
    """

    @in_float32
    def __init__(
        self,
        frames: Sequence[Frame],
        field: ForceField,
        integrator: Integrator,
        temperature: float,
        seeds: Sequence[int],
        dt: float = DEFAULT_DT,
        momenta: Sequence[Float[np.ndarray, "beads 3"] | None] | Float[np.ndarray, "_ _ 3"] = (),
        bias: Callable[[Array], Array] | Bias | None = None,
        thermostats: Sequence[Float[np.ndarray, "7"] | None] | Float[np.ndarray, "runs 7"] = (),
    ) -> None:
        check_range("dt", dt, 1e-6, 1)
        if len({len(frame) for frame in frames}) != 1 or len(seeds) != len(frames):
            raise PolyjaxError(
                "The starts differ in size, or in number from the seeds.",
                "Give one seed for each start, and a Simulation for each size.",
            )
        for frame in frames:
            check_start(frame, field)
        check_pair_terms(field, max(len(frame) / frame.box.volume for frame in frames))
        self.field, self.integrator, self.dt = field, integrator, dt
        self.step = 0
        self._starts, self._seeds, self._temperature = frames, seeds, temperature
        sticky = [_sticky_beads(frame, field) for frame in frames]
        most = max(int(each.sum()) for each in sticky)
        self._mesh = mesh_for(len(frames))
        self._topologies = self._stack(
            [Topology.of(field, f.chains, s, most) for f, s in zip(frames, sticky, strict=True)]
        )
        self._given_momenta = _for_each(frames, "momenta", momenta, (len(frames[0]), 3))
        moving = thermostats if isinstance(integrator, NoseHoover) else ()
        moving = _for_each(frames, "thermostats", moving, (7,))
        self.states = State(*self._stack(list(map(_first_state, frames, moving))))
        self.reseed(seeds)
        self._draw_momenta(0, self._given_momenta)
        self.capacities = self._planned_capacities(
            np.min([frame.box.heights for frame in frames], axis=0)
        )
        self._work_since_fitting = 0
        self.bias = bias if bias is None or isinstance(bias, Bias) else Bias(bias)
        self._bias_inputs: BiasInputs | None = None
        if self.bias is not None:
            self._bias_inputs = self._stack(self.bias.inputs(frames))

    @property
    def n_beads(self) -> int:
        """In the whole batch."""
        return len(self._starts) * len(self._starts[0])

    @checked
    def reseed(self, seeds: Sequence[int]) -> None:
        """New noise from here on: replicas can share a start and then part."""
        keys = np.array([self._entropy(r, seed).generate_state(2) for r, seed in enumerate(seeds)])
        self.states = self.states._replace(key=scatter(keys, self._mesh))

    def push_off(self) -> None:
        """Part overlapping beads, by a repulsion that hardens while the heat is taken away."""
        capacities, core = self.capacities, self.field.pairs[0]
        distances = np.linspace(
            0.97 * (core.core or core.cutoff), core.closest, _HARDENING_ROUNDS
        ).tolist()
        for number, closest in enumerate(distances + [core.closest] * _SETTLING_ROUNDS, start=1):
            self._advance(Chunk(_PUSH_OFF_STEPS, _PUSH_OFF_DT, self._temperature, 0.0, 0, closest))
            self._draw_momenta(number)
        self.capacities = capacities  # the overlaps were the most crowded that it gets

    @checked
    def run(self, schedule: Schedule, until: int | None = None) -> Thermo:
        """Go on to a step of the schedule, by default its last, and measure each run there."""
        until = schedule.steps if until is None else until
        if (highest := max(max(stage[:2]) for stage in schedule.stages)) > self.field.hottest:
            raise PolyjaxError(
                f"At T = {highest:g}, beads come closer than this force field is exact.",
                f"Give from_energies a highest_energy of {20 * highest:g}.",
            )
        while True:
            start, stop, temperature, slope = schedule.ramp_at(self.step)
            steps = min(until, stop) - self.step
            chunk = Chunk(steps, float(self.dt), temperature, slope, self.step - start, 0.0)
            thermo = self._advance(chunk)
            self.step += steps
            if self.step >= until:
                return thermo

    def frames(self) -> list[Frame]:
        """Each run as it is now, unwrapped, in a box centred on the origin.

        With a bias, the box has the centre and the axes of the start's, as the bias sees them.
        """
        states = self._fetch(self.states)
        cells = np.asarray(states.cell, float)
        fractions = np.asarray(states.positions, float) + np.asarray(states.images)
        frames = []
        times = self.times([self.step])[:, 0].tolist()
        for start, fraction, cell, time in zip(self._starts, fractions, cells, times, strict=True):
            centre = np.zeros(3)
            if self.bias is not None:
                cell = start.box.matrix * cell[0, 0] / np.float32(start.box.upright[0, 0])
                centre = start.box.origin + start.box.matrix.sum(axis=0) / 2
            frames.append(
                replace(
                    start,
                    positions=centre + fraction.T @ cell,
                    box=Box(cell, centre - cell.sum(axis=0) / 2),
                    step=start.step + self.step,
                    time=time,
                    bonds=start.chains.bonds if start.bonds is None else start.bonds,
                )
            )
        return frames

    def coordinates(self) -> Float[np.ndarray, " runs"]:
        """Of each run now: the coordinate of `Umbrellas`, or the energy of a plain bias."""
        if self.bias is None or self._bias_inputs is None:
            raise PolyjaxError("This simulation has no bias.", "Give it one with bias=.")
        return np.asarray(
            self._fetch(measure_coordinates(self.states, self._bias_inputs, self.bias))
        )

    def momenta(self) -> Float[np.ndarray, "runs beads 3"]:
        """Of each run as it is now. They equal the velocities, since all masses are 1."""
        return np.ascontiguousarray(np.asarray(self._fetch(self.states.momenta)).mT)

    def thermostats(self) -> Float[np.ndarray, "runs 7"]:
        """Of each run now: the box's strain rate, and the momenta of both Nose-Hoover chains."""
        rates, baths = self._fetch((self.states.strain_rate, self.states.baths))
        return np.column_stack([rates, np.reshape(baths, (-1, 6))])

    def times(self, steps: Sequence[int]) -> Float[np.ndarray, "runs steps"]:
        """At these steps of the schedule. A start without a time is taken to have had this `dt`."""
        first = [each.step * self.dt if each.time is None else each.time for each in self._starts]
        return np.add.outer(first, np.multiply(steps, float(self.dt))).round(9)

    @property
    def first_steps(self) -> list[int]:
        """The step of each run's start."""
        return [start.step for start in self._starts]

    def checkpoint(self) -> dict[str, np.ndarray]:
        """With `step`, all that `restore` needs, on any number of devices."""
        return self._fetch(self.states)._asdict()

    def restore(self, step: int, arrays: Mapping[str, Any]) -> None:
        self.states = scatter(State(*(arrays[name] for name in State._fields)), self._mesh)
        self.step = step

    def _advance(self, chunk: Chunk) -> Thermo:
        """Run the chunk, again and with more capacity until its lists were complete throughout."""
        while True:
            states, outcome = advance(*self._arguments(chunk))
            outcome = self._fetch(outcome)
            self._check_sound(outcome)
            if outcome.lists_complete.all():
                break
            self.capacities = self._grown_capacities(outcome)
        self.states = states
        self._work_since_fitting += int(chunk.steps) * self.n_beads
        if self._work_since_fitting > by_device(cpu=10**9, accelerator=10**11):
            self._release_spare_capacity(outcome)
        return outcome.thermo

    def _arguments(self, chunk: Chunk) -> tuple[Any, ...]:
        integrator = jax.tree.map(float, self.integrator)  # a whole number would be compiled anew
        model = self.field, integrator, self.capacities, self._interval(chunk)
        biased = (self.bias, self._bias_inputs) if self.bias and chunk.closest == 0 else ()
        return self.states, self._topologies, chunk, *model, self._mesh, *biased

    def _interval(self, chunk: Chunk) -> int | None:
        """The steps that a list lasts, if the fastest bead on a device flies straight on."""
        if jax.default_backend() == "cpu":  # asking after each step costs nothing there
            return None
        temperature = chunk.first_temperature + chunk.temperature_per_step * chunk.into_ramp
        fastest = np.sqrt(max(temperature, 1e-6) * (2 * np.log(self.n_beads / self._mesh.size) + 3))
        skin = min(term.plan.skin for term in self.field.pairs)
        return min(int(skin / 2 / (fastest * self.dt)) + 1, _LONGEST_INTERVAL)

    def _check_sound(self, outcome: Outcome) -> None:
        intact = outcome.longest_bond < self.field.longest_bond
        intact &= np.isfinite(np.array(outcome.thermo)).all(axis=0)
        if not intact.all():
            run = int(intact.argmin())
            raise self._blow_up(run, int(outcome.steps[run]), float(outcome.longest_bond[run]))
        check_box(np.min(outcome.heights, axis=0), self.field, BlowUp)

    def _blow_up(self, run: int, steps: int, length: float) -> BlowUp:
        step = self.step + steps
        when = f"at step {self.first_steps[run] + step:,}" if step >= 0 else "while equilibrating"
        which = f"Run {run + 1} of the batch" if len(self._starts) > 1 else "The simulation"
        is_broken = self.field.longest_bond <= length < np.inf
        found = (
            f"a bond stretched to {length:.3g}" if is_broken else "an energy or a force diverged"
        )
        cause = (
            f"dt={self.dt:g} is probably too long. Give dt={DEFAULT_DT:g} or less."
            if self.dt > DEFAULT_DT
            else "The temperature is probably too high for this time step, or beads overlap in "
            f"the start. Give dt={self.dt / 2:g}, or a relaxed start."
        )
        if self.bias is not None:
            cause = (
                "The bias is probably too stiff, or it or its gradient is NaN there, as that of a "
                f"length is at zero. Soften it, or give dt={self.dt / 2:g}."
            )
        elif math.isfinite(self.field.hottest) and not is_broken:
            cause = f"One of your energies may give NaN there. Or else: {cause}"
        return BlowUp(f"{which} blew up {when}: {found}.", cause)

    def _stack(self, runs: list[Any]) -> Any:
        return scatter(jax.tree.map(lambda *arrays: np.stack(arrays), *runs), self._mesh)

    def _fetch(self, batch: _Tree) -> _Tree:
        return gather(batch, self._mesh, len(self._starts))

    def _planned_capacities(self, heights: Float[np.ndarray, "3"]) -> tuple[NeighborCapacity, ...]:
        return tuple(
            NeighborCapacity.planned(term.plan, heights, term.reach, excluded.shape[-1])
            for term, excluded in zip(self.field.pairs, self._topologies.excluded, strict=True)
        )

    def _grown_capacities(self, outcome: Outcome) -> tuple[NeighborCapacity, ...]:
        heights, needs = np.min(outcome.heights, axis=0), np.max(outcome.needed, axis=0).tolist()
        return tuple(
            capacity._replace(grid=tuple(map(min, capacity.grid, planned.grid))).holding(*needed)
            for capacity, planned, needed in zip(
                self.capacities, self._planned_capacities(heights), needs, strict=True
            )
        )

    def _release_spare_capacity(self, outcome: Outcome) -> None:
        """Seldom, because other shapes are compiled anew."""
        needs = np.max(outcome.needed, axis=0).tolist()
        self.capacities = tuple(
            capacity.fitting(*needed)
            for capacity, needed in zip(self.capacities, needs, strict=True)
        )
        self._work_since_fitting = 0

    def _entropy(self, run: int, *seed: int) -> np.random.SeedSequence:
        """Where a run has come to is part of it, or a continuation would replay its noise."""
        step, momenta = self._starts[run].step + max(self.step, 0), self._given_momenta[run]
        history = [step] * (step > 0)
        if momenta is not None:
            history.append(zlib.crc32(momenta.tobytes()))
        return np.random.SeedSequence(list(map(int, seed)), spawn_key=history)

    def _draw_momenta(self, draw: int, given: Sequence[np.ndarray | None] = ()) -> None:
        shape = self.states.momenta.shape[1:]
        entropies = (self._entropy(run, seed, draw) for run, seed in enumerate(self._seeds))
        drawn = np.array([np.random.default_rng(each).normal(size=shape) for each in entropies])
        drawn -= drawn.mean(axis=2, keepdims=True)
        drawn *= np.sqrt(self._temperature / (drawn**2).mean(axis=(1, 2), keepdims=True))
        for run, own in enumerate(given):
            if own is not None:
                drawn[run] = own.T
        self.states = self.states._replace(momenta=scatter(drawn.astype(np.float32), self._mesh))


def _sticky_beads(frame: Frame, field: ForceField) -> Bool[np.ndarray, " beads"]:
    if not any(term.sticky_only for term in field.pairs):
        return np.zeros(len(frame), bool)
    letters = frame.monomers
    if letters is None or not np.isin(letters, ["A", "B"]).all():
        raise PolyjaxError(
            "The start's types are not A and B, or 1 and 2.", "Set them with `with_sequence`."
        )
    return letters == "A"


def _for_each(
    frames: Sequence[Frame], name: str, given: Iterable[np.ndarray | None], shape: tuple[int, ...]
) -> list[np.ndarray | None]:
    arrays: list[np.ndarray | None] = [
        None if each is None else np.array(each, np.float32) for each in given
    ]
    is_sound = all(a is None or (a.shape == shape and np.isfinite(a).all()) for a in arrays)
    if not is_sound or len(arrays) not in (0, len(frames)):
        raise PolyjaxError(
            f"The {name} do not fit the starts, or are not finite.",
            f"Give an array of shape {shape}, or None, for each of the {len(frames)} starts.",
        )
    return arrays or [None] * len(frames)


def _first_state(frame: Frame, thermostat: Float[np.ndarray, "7"] | None) -> tuple[np.ndarray, ...]:
    """The fields of a `State`, but for the momenta and the key."""
    thermostat = np.zeros(7, np.float32) if thermostat is None else thermostat
    fractions = frame.box.fractional(frame.positions - frame.box.origin).T - 0.5
    fractions -= np.rint(fractions)
    whole = np.empty_like(frame.positions)
    whole[frame.chains.rows] = frame.chains.unwrapped(frame.positions, frame.box)
    images = np.rint(frame.box.fractional(whole - frame.box.origin).T - 0.5 - fractions)
    return (
        fractions.astype(np.float32),
        images.astype(np.int32),
        np.zeros(images.shape, np.float32),
        frame.box.upright.astype(np.float32),
        np.zeros(2, np.uint32),
        thermostat[:1].reshape(()),
        thermostat[1:].reshape(2, 3),
    )
