"""Sorting integers, and finding places among sorted ones."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from polyjax.runtime.xla import sum_together, take

_FEW_COMPARISONS = 2**17  # they take no longer than the steps of a loop


def bisect(
    ascending: Int[Array, " n"],
    values: Int[Array, "*shape"],
    within: tuple[Int[Array, "..."], Int[Array, "..."]] | None = None,
) -> Int[Array, "*shape"]:
    """The first place whose entry is not below each value; sooner if it lies `within` a range."""
    if not within and ascending.size * values.size <= _FEW_COMPARISONS:
        return sum_together([(ascending < values[..., None]).astype(jnp.int32)])[0]
    start, stop = within or (0, len(ascending))
    is_cpu = jax.default_backend() == "cpu"
    steps: int | Array = len(ascending).bit_length()
    if within and is_cpu:  # a GPU would wait for the host after each step
        steps = 32 - lax.clz(jnp.int32(jnp.max(stop - start)))

    def advance(step: Int[Array, ""] | int, place: Int[Array, "*shape"]) -> Int[Array, "*shape"]:
        trial = jnp.minimum(place + jnp.left_shift(1, steps - 1 - step).astype(place.dtype), stop)
        return jnp.where(take(ascending, jnp.maximum(trial - 1, 0)) < values, trial, place)

    # Unrolled, it is one launch on a GPU; a CPU would repeat it inside each of its users.
    return lax.fori_loop(0, steps, advance, jnp.zeros_like(values) + start, unroll=not is_cpu)


def sort_with_rows(keys: Int[Array, "*n"]) -> tuple[Int[Array, "*n"], Int[Array, "*n"]]:
    """Sorted keys and their rows. A CPU sorts both in one word three times as fast as apart."""
    with jax.enable_x64(True):
        rows = lax.broadcasted_iota(jnp.int64, keys.shape, keys.ndim - 1)
        words = lax.sort(keys.astype(jnp.int64) << 32 | rows, is_stable=False)
        return (words >> 32).astype(jnp.int32), words.astype(jnp.int32)
