"""The two networks. Products run at full float32 precision, so a GPU's labels match a CPU's."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

LATENT_SIZE = 2

_Dense = partial(nn.Dense, precision="highest", kernel_init=nn.initializers.glorot_uniform())


def _elu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Twice as fast as Flax's, whose `expm1` is exact to digits that do not count here."""
    return jnp.where(x > 0, x, jnp.exp(jnp.where(x > 0, 0, x)) - 1)


class Autoencoder(nn.Module):
    """size -> `depth` layers of `width` -> 2 -> the same back, with an ELU after every layer."""

    size: int
    width: int
    depth: int
    hidden_bias: bool

    def setup(self) -> None:
        hidden = [self.width] * self.depth
        self.encoder = [_Dense(n, use_bias=self.hidden_bias) for n in [*hidden, LATENT_SIZE]]
        self.decoder = [*(_Dense(n, use_bias=self.hidden_bias) for n in hidden), _Dense(self.size)]

    def encode(self, x: Float[Array, "rows size"]) -> Float[Array, "rows 2"]:
        for layer in self.encoder:
            x = _elu(layer(x))
        return x

    def __call__(self, x: Float[Array, "rows size"]) -> Float[Array, "rows size"]:
        x = self.encode(x)
        for layer in self.decoder:
            x = _elu(layer(x))
        return x


def encode_by_all(
    autoencoder: Autoencoder, members: PyTree, x: Float[Array, "rows size"]
) -> Float[Array, "members rows 2"]:
    """With the parameters of an ensemble on a leading axis."""
    return jnp.asarray(jax.vmap(partial(autoencoder.apply, x=x, method="encode"))(members))


class Classifier(nn.Module):
    """A multilayer perceptron that gives one logit per row."""

    width: int
    depth: int

    @nn.compact
    def __call__(self, x: Float[Array, "rows size"]) -> Float[Array, " rows"]:
        for _ in range(self.depth):
            x = _elu(_Dense(self.width)(x))
        return _Dense(1)(x)[:, 0]
