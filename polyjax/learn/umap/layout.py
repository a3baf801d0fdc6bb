"""Drawing a fuzzy graph: a spectral start, then attraction along edges and repulsion at large."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree
from scipy.optimize import curve_fit

from polyjax.learn.umap.graph import Graph

_Points = Float[Array, "dimensions rows"]

_NEGATIVES_PER_EDGE = 5
_PARTNERS = 32  # rows that repel each row in one epoch
_LARGEST_FORCE = 4.0
_FILTER_DEGREE, _FILTER_ROUNDS = 8, 30


def similarity_curve(min_dist: float) -> tuple[float, float]:
    """a and b of 1 / (1 + a d^2b), fitted to a plateau up to `min_dist` and a decay beyond."""
    distance = np.linspace(0, 3, 300)[1:]
    (a, b), _ = curve_fit(
        lambda d, a, b: 1 / (1 + a * d ** (2 * b)),
        distance,
        np.minimum(np.exp(min_dist - distance), 1),
    )
    return float(a), float(b)


def spectral_start(graph: Graph, guess: _Points) -> _Points:
    """The graph's smoothest functions, filtered out of a guess such as the principal components.

    On a graph in several pieces those are constant on each, which puts the pieces where the guess
    had them. A little of the guess is kept, to give them an inside.
    """
    root = jnp.sqrt(graph.degrees)

    def adjacency(vector: Float[Array, " rows"]) -> Float[Array, " rows"]:
        return graph.times(vector / root) / root

    def chebyshev(vector: Float[Array, " rows"], edge: Float[Array, ""]) -> Float[Array, " rows"]:
        """Amplify the eigenvectors above `edge`, and none below."""

        def step(order: Int[Array, ""], pair: tuple[Array, Array]) -> tuple[Array, Array]:
            before, now = pair
            shifted = (2 * adjacency(now) + (1 - edge) * now) / (1 + edge)
            return now, jnp.where(order == 0, shifted, 2 * shifted - before)

        return lax.fori_loop(0, _FILTER_DEGREE, step, (vector, vector))[1]

    def orthonormal(vectors: _Points) -> _Points:
        basis = [root / jnp.linalg.norm(root)]  # the trivial eigenvector
        for vector in vectors:
            for earlier in basis:
                vector -= (vector * earlier).sum() * earlier
            basis.append(vector / (jnp.linalg.norm(vector) + 1e-30))
        return jnp.stack(basis[1:])

    def refine(_: Int[Array, ""], vectors: _Points) -> _Points:
        lowest = (vectors[-1] * adjacency(vectors[-1])).sum()
        return orthonormal(
            lax.map(partial(chebyshev, edge=(2 * lowest - 1).clip(0, 0.99)), vectors)
        )

    vectors = lax.fori_loop(0, _FILTER_ROUNDS, refine, orthonormal(guess * root))
    return 3 * _standardised(vectors / root) + 0.1 * _standardised(guess)


def optimise_layout(
    graph: Graph, start: _Points, curve: tuple[float, float], epochs: int, key: PRNGKeyArray
) -> _Points:
    """Minimise UMAP's loss with all rows moving at once, by Adam, so that the result is repeatable.

    Each row is repelled by those a random number of rows further on, which takes slices and no
    gathering. The rows must therefore be in random order.
    """
    a, b = curve
    n_rows = start.shape[1]
    partners = min(_PARTNERS, n_rows - 1)
    repulsion_weight = _NEGATIVES_PER_EDGE * graph.degrees / partners
    adam = optax.adam(optax.linear_schedule(1.0, 0.0, epochs), b1=0.5, b2=0.9)

    def attraction(points: _Points) -> _Points:
        offsets = [axis - axis[graph.neighbors] for axis in points]
        squared = sum(offset**2 for offset in offsets) + 1e-12
        power = a * jnp.exp(b * jnp.log(squared))
        pulls = [
            2 * graph.weights * _clipped(2 * b * power / (squared * (1 + power)) * each)
            for each in offsets
        ]
        return jnp.stack([graph.sum_edges(pull, -pull) for pull in pulls])

    def repulsion(points: _Points, shifts: Int[Array, " partners"]) -> _Points:
        doubled = jnp.hstack([points, points])
        others = jax.vmap(lambda shift: lax.dynamic_slice_in_dim(doubled, shift, n_rows, axis=1))(
            shifts
        )
        offsets = points - others
        squared = (offsets**2).sum(axis=1, keepdims=True)
        strength = 2 * b / ((1e-3 + squared) * (1 + a * jnp.exp(b * jnp.log(squared + 1e-12))))
        return repulsion_weight * _clipped(strength * offsets).sum(axis=0)

    def run_epoch(
        state: tuple[_Points, PyTree], key: PRNGKeyArray
    ) -> tuple[tuple[_Points, PyTree], None]:
        points, adam_state = state
        shifts = 1 + (jax.random.randint(key, (partners,), 0, n_rows - 1))
        change, adam_state = adam.update(attraction(points) - repulsion(points, shifts), adam_state)
        return (points + change, adam_state), None

    (points, _), _ = lax.scan(run_epoch, (start, adam.init(start)), jax.random.split(key, epochs))
    return points - points.mean(axis=1, keepdims=True)


def _clipped(force: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return force.clip(-_LARGEST_FORCE, _LARGEST_FORCE)


def _standardised(points: _Points) -> _Points:
    return (points - points.mean(axis=1, keepdims=True)) / (
        points.std(axis=1, keepdims=True) + 1e-30
    )
