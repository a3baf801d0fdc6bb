"""Training an ensemble of networks: a `scan` over epochs, under a sharded `vmap` over members."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int, Key, PRNGKeyArray, PyTree, UInt32

from polyjax.runtime.parallel import mesh_for, on_shards, on_this_device, replicate, shard
from polyjax.runtime.progress import track
from polyjax.store.checkpoints import NO_CHECKPOINTS, Checkpoints

_MOST_LEGS = 20  # the scan pauses this often to show progress and save a checkpoint


@dataclass(frozen=True)
class TrainingSchedule:
    """How Adam runs."""

    epochs: int
    batch_size: int
    learning_rate: float
    final_rate_share: float = 0.0
    """Where a cosine decay of the rate ends; 1 is no decay."""
    patience: int = 25
    """The rate halves after this many epochs with no gain in validation loss."""
    l2: float = 0.0


class Examples(NamedTuple):
    inputs: Float[Array | np.ndarray, "rows size"]
    targets: Float[Array | np.ndarray, "rows ..."]
    counts: Bool[Array | np.ndarray, " rows"] | None = None
    """Of validation rows: False for padding, by which samples of any size share their code."""


class _State(NamedTuple):
    weights: Float[Array, "*members weights"]
    """As one vector, so that the optimiser is a few kernels and not a few per layer."""
    adam: PyTree
    plateau: PyTree


def train(
    network: nn.Module,
    loss: Callable[..., Array],
    training: Examples,
    validation: Examples,
    schedule: TrainingSchedule,
    keys: Key[Array, " members"],
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> tuple[PyTree, Float[np.ndarray, "members epochs 2"]]:
    """Train one network per key to lower the mean of `loss(outputs, targets)`.

    Returns:
        The parameters, with the members on a leading axis, and each epoch's training and
        validation loss.
    """
    name, mesh = type(network).__name__.lower(), mesh_for(len(keys))
    trainer = _Trainer(network, loss, schedule, *training.inputs.shape)
    start, seeds = trainer.start(keys, len(keys) + -len(keys) % mesh.size)
    leaves, layout = jax.tree.flatten(start)
    seeds, data = shard(seeds, mesh), replicate((training, validation), mesh)

    def advance(leaves: list, epochs: np.ndarray) -> list[Array]:
        states = shard(jax.tree.unflatten(layout, leaves), mesh)
        return jax.tree.leaves(trainer.run_leg(mesh, states, seeds, replicate(epochs, mesh), data))

    history = []
    leg = -(-schedule.epochs // _MOST_LEGS)
    for first in track(range(0, schedule.epochs, leg), f"Training {name}"):
        epochs = np.arange(first, min(first + leg, schedule.epochs))
        step = f"{name}-{first}-of-{len(seeds)}"
        *leaves, losses = checkpoints.remember(step, partial(advance, leaves, epochs))
        history.append(jax.device_get(losses)[: len(keys)])
    weights = on_this_device(jax.tree.unflatten(layout, leaves).weights)
    return trainer.parameters(weights, len(keys)), np.hstack(history)


@dataclass(frozen=True)
class _Trainer:
    """All that is compiled in. Equal trainers share their code, as the jobs of a sweep do."""

    network: nn.Module
    loss: Callable[..., Array]
    schedule: TrainingSchedule
    n_rows: int
    size: int

    @partial(jax.jit, static_argnums=(0, 2))
    def start(
        self, keys: Key[Array, " members"], count: int
    ) -> tuple[_State, UInt32[Array, "_ 2"]]:
        """Members are repeated up to `count`, so that the devices have equally many."""

        def start_member(key: PRNGKeyArray) -> _State:
            weights, _ = ravel_pytree(self._initialise(key))
            return _State(weights, self._adam.init(weights), self._plateau.init(weights))

        repeated = keys[np.arange(count) % len(keys)]
        # Under `vmap`, the random numbers would take four times as long to compile.
        return lax.map(start_member, repeated), jax.random.key_data(repeated)

    @partial(jax.jit, static_argnums=(0, 1))
    def run_leg(self, mesh: Mesh, *arguments: PyTree) -> tuple[_State, Array]:
        ensemble = jax.vmap(self._run_epochs, in_axes=(0, 0, None, None))
        return on_shards(ensemble, mesh, n_sharded=2, n_shared=2)(*arguments)

    @partial(jax.jit, static_argnums=(0, 2))
    def parameters(self, weights: Float[Array, "members weights"], count: int) -> PyTree:
        return jax.vmap(self._unflatten)(weights[:count])

    @property
    def _batch_shape(self) -> tuple[int, int]:
        batch_size = min(self.schedule.batch_size, self.n_rows)
        return self.n_rows // batch_size, batch_size

    @property
    def _adam(self) -> optax.GradientTransformation:
        schedule = self.schedule
        steps = schedule.epochs * self._batch_shape[0]
        rate = optax.cosine_decay_schedule(schedule.learning_rate, steps, schedule.final_rate_share)
        return optax.chain(optax.add_decayed_weights(2 * schedule.l2), optax.adam(rate))

    @property
    def _plateau(self) -> optax.GradientTransformationExtraArgs:
        return optax.contrib.reduce_on_plateau(factor=0.5, patience=self.schedule.patience)

    @cached_property
    def _unflatten(self) -> Callable[[Array], PyTree]:
        shapes = jax.eval_shape(lambda: self._initialise(jax.random.key(0)))
        return ravel_pytree(jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes))[1]

    def _initialise(self, key: PRNGKeyArray) -> PyTree:
        return self.network.init(key, jnp.zeros((1, self.size)))

    def _mean_loss(self, weights: Array, examples: Examples) -> Float[Array, ""]:
        outputs = self.network.apply(self._unflatten(weights), examples.inputs)
        losses = self.loss(outputs, examples.targets)
        return losses.T.mean(where=examples.counts)

    def _run_batch(self, state: _State, batch: Examples) -> tuple[_State, Float[Array, ""]]:
        value, gradient = jax.value_and_grad(self._mean_loss)(state.weights, batch)
        change, adam = self._adam.update(gradient, state.adam, state.weights)
        return _State(state.weights + state.plateau.scale * change, adam, state.plateau), value

    def _run_epochs(
        self,
        state: _State,
        seed: UInt32[Array, "2"],
        epochs: Int[Array, " epochs"],
        data: tuple[Examples, Examples],
    ) -> tuple[_State, Float[Array, "epochs 2"]]:
        training, validation = data

        def run_epoch(state: _State, epoch: Int[Array, ""]) -> tuple[_State, Float[Array, "2"]]:
            order = jax.random.permutation(jax.random.fold_in(seed, epoch), self.n_rows)
            rows = order[: math.prod(self._batch_shape)].reshape(self._batch_shape)
            batches = jax.tree.map(lambda column: column[rows], training)
            state, losses = lax.scan(self._run_batch, state, batches)
            held_out = self._mean_loss(state.weights, validation)
            _, plateau = self._plateau.update(state.weights, state.plateau, value=held_out)
            return state._replace(plateau=plateau), jnp.stack([losses.mean(), held_out])

        return lax.scan(run_epoch, state, epochs)
