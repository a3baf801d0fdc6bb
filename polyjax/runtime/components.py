"""Connected components on the device."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from polyjax.runtime.xla import take

_Roots = Int[Array, " nodes"]


def merged(roots: _Roots, partners: Int[Array, "links nodes"]) -> _Roots:
    """Each node's lowest relative, given that from earlier links and some partners for each node.

    The higher root of each link is hooked to the lower, and paths are shortened, until none differ.
    """

    def shortened(state: tuple[_Roots, _Roots]) -> tuple[_Roots, _Roots]:
        return state[1], take(state[1], take(state[1], state[1]))

    def hook(state: tuple[_Roots, Array]) -> tuple[_Roots, Array]:
        roots, others = state
        hooked = roots.at[jnp.maximum(roots, others)].min(
            jnp.minimum(roots, others), mode="promise_in_bounds", wrap_negative_indices=False
        )
        roots = lax.while_loop(lambda r: (r[0] != r[1]).any(), shortened, (roots, hooked))[1]
        return roots, take(roots, partners)

    start = roots, take(roots, partners)
    return lax.while_loop(lambda state: (state[0] != state[1]).any(), hook, start)[0]
