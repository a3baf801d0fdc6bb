"""Training an ensemble of networks: a `scan` over epochs, under a sharded `vmap` over members."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int, Key, PRNGKeyArray, PyTree, UInt32

from polyjax.parallel import gather, mesh_for, on_shards, scatter
from polyjax.progress import NO_CHECKPOINTS, Checkpoints, track

_MOST_LEGS = 20  # the scan pauses this often to show progress and save a checkpoint


@dataclass(frozen=True)
class Schedule:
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
    schedule: Schedule,
    keys: Key[Array, " members"],
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> tuple[PyTree, Float[np.ndarray, "members epochs 2"]]:
    """Train one network per key to lower the mean of `loss(outputs, targets)`.

    Returns:
        The parameters, with the members on a leading axis, and each epoch's training and
        validation loss.
    """
    name = type(network).__name__.lower()
    mesh, members = mesh_for(len(keys)), len(keys)
    seeds = scatter(jax.random.key_data(keys), mesh)
    batch_size = min(schedule.batch_size, len(training.inputs))
    batches = len(training.inputs) // batch_size

    initialise = partial(network.init, x=jnp.asarray(training.inputs[:1]))
    shapes = jax.eval_shape(initialise, keys[0])
    _, unflatten = ravel_pytree(jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes))
    rate = optax.cosine_decay_schedule(
        schedule.learning_rate, schedule.epochs * batches, alpha=schedule.final_rate_share
    )
    adam = optax.chain(optax.add_decayed_weights(2 * schedule.l2), optax.adam(rate))
    plateau = optax.contrib.reduce_on_plateau(factor=0.5, patience=schedule.patience)

    def mean_loss(weights: Array, examples: Examples) -> Float[Array, ""]:
        return loss(network.apply(unflatten(weights), examples.inputs), examples.targets).mean()

    def start(key: PRNGKeyArray) -> _State:
        weights, _ = ravel_pytree(initialise(key))
        return _State(weights, adam.init(weights), plateau.init(weights))

    def run_batch(state: _State, batch: Examples) -> tuple[_State, Float[Array, ""]]:
        value, gradient = jax.value_and_grad(mean_loss)(state.weights, batch)
        change, adam_state = adam.update(gradient, state.adam, state.weights)
        return _State(
            state.weights + state.plateau.scale * change, adam_state, state.plateau
        ), value

    def run_epochs(
        state: _State,
        seed: UInt32[Array, "2"],
        epochs: Int[Array, " epochs"],
        data: tuple[Examples, Examples],
    ) -> tuple[_State, Float[Array, "epochs 2"]]:
        def run_epoch(state: _State, epoch: Int[Array, ""]) -> tuple[_State, Float[Array, "2"]]:
            order = jax.random.permutation(jax.random.fold_in(seed, epoch), len(data[0].inputs))
            rows = order[: batches * batch_size].reshape(batches, batch_size)
            state, losses = lax.scan(run_batch, state, jax.tree.map(lambda a: a[rows], data[0]))
            held_out = mean_loss(state.weights, data[1])
            _, plateau_state = plateau.update(state.weights, state.plateau, value=held_out)
            return state._replace(plateau=plateau_state), jnp.stack([losses.mean(), held_out])

        return lax.scan(run_epoch, state, epochs)

    ensemble = jax.vmap(run_epochs, in_axes=(0, 0, None, None))
    run_leg = jax.jit(on_shards(ensemble, mesh, n_sharded=2, n_shared=2))
    leaves, layout = jax.tree.flatten(jax.jit(jax.vmap(start))(keys))

    def advance(leaves: list, epochs: np.ndarray) -> list[np.ndarray]:
        states = scatter(jax.tree.unflatten(layout, leaves), mesh)
        advanced = run_leg(states, seeds, epochs, (training, validation))
        return gather(jax.tree.leaves(advanced), mesh, members)

    history = []
    leg = -(-schedule.epochs // _MOST_LEGS)
    for first in track(range(0, schedule.epochs, leg), f"Training {name}"):
        epochs = np.arange(first, min(first + leg, schedule.epochs))
        *leaves, losses = checkpoints.remember(f"{name}-{first}", partial(advance, leaves, epochs))
        history.append(losses)
    weights = jax.tree.unflatten(layout, leaves).weights
    return jax.jit(jax.vmap(unflatten))(weights), np.hstack(history)
