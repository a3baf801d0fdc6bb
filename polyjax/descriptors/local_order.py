"""The classical order parameters of each bead's first shell: P2, and Steinhardt's q4 and q6."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from polyjax.neighbors import Pairs, find_pairs
from polyjax.runtime.xla import wide_jit
from polyjax.system.cell import dot
from polyjax.system.frame import Frame

_PerBead = Float[Array | np.ndarray, " beads"]


class LocalOrder(NamedTuple):
    """A bead without neighbours has 0 throughout."""

    p2: _PerBead
    """The mean P2 between a bead's direction and its neighbours'."""
    q4: _PerBead
    q6: _PerBead
    q4_avg: _PerBead
    """After Lechner and Dellago: q_lm is first averaged over the bead and its neighbours."""
    q6_avg: _PerBead


def local_order(
    frame: Frame, cutoff: float, directions: Float[np.ndarray, "beads 3"]
) -> LocalOrder:
    """Over all beads of the frame that lie within `cutoff`; `directions` are unit vectors."""
    pairs, _, rows = find_pairs(frame, cutoff)
    padded = np.pad(directions.astype(np.float32), ((0, rows - len(frame)), (0, 0)))
    return LocalOrder(
        *(each[: len(frame)] for each in jax.device_get(_local_order(pairs, jnp.asarray(padded.T))))
    )


@wide_jit()
def _local_order(pairs: Pairs, directions: Float[Array, "3 beads"]) -> LocalOrder:
    def add(integers: Array) -> Array:
        return jax.ops.segment_sum(integers, pairs.i, directions.shape[1])  # drops the padding's -1

    counts = add(jnp.ones(len(pairs.i), jnp.int32))
    steps = 2.0**30 / jnp.maximum(counts.max(), 1)

    def summed(values: Array) -> Array:
        """Of values from -1 to 1. As integers, since a GPU adds them in any order."""
        if jnp.iscomplexobj(values):
            return lax.complex(summed(values.real), summed(values.imag))
        return add(jnp.rint(values * steps).astype(jnp.int32)) / steps

    weight = 1 / jnp.maximum(counts, 1)
    vectors = jnp.asarray(pairs.displacement).T
    x, y, z = vectors * lax.rsqrt(jnp.maximum(dot(vectors, vectors), jnp.finfo(jnp.float32).tiny))

    def steinhardt(degree: int) -> Array:
        def add_order(carried: tuple[Array, Array], series: Array) -> tuple[Any, None]:
            total, power = carried
            own = weight * summed(jnp.polyval(series, z) * power)
            averaged = (own + summed(own[pairs.j])) / (counts + 1)
            return (
                total + jnp.abs(jnp.stack([own, averaged])) ** 2,
                power * lax.complex(x, y),
            ), None

        # An order at a time, so that memory holds two numbers per pair and not thirteen.
        first = jnp.zeros((2, len(counts))), jnp.ones(len(z), jnp.complex64)
        return jnp.sqrt(lax.scan(add_order, first, jnp.array(list(_legendre_series(degree))))[0][0])

    cosines = dot(directions[:, pairs.i], directions[:, pairs.j])
    (q4, q4_avg), (q6, q6_avg) = steinhardt(4), steinhardt(6)
    return LocalOrder(weight * summed(1.5 * cosines**2 - 0.5), q4, q6, q4_avg, q6_avg)


def _legendre_series(degree: int) -> Iterator[Float[np.ndarray, " powers"]]:
    """For each order m, the polynomial in z that (x + iy)^m is multiplied by; -m is counted in."""
    legendre = np.polynomial.Legendre.basis(degree).convert(kind=np.polynomial.Polynomial)
    for order in range(degree + 1):
        norm = (2 if order else 1) * math.factorial(degree - order) / math.factorial(degree + order)
        yield np.pad((math.sqrt(norm) * legendre.deriv(order)).coef, (0, order))[::-1]
