"""Clusters, found by scikit-learn on a sample and applied on the device."""

import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from threadpoolctl import threadpool_limits

from polyjax.process import undisturbed
from polyjax.runtime.parallel import cores


class Mixture(NamedTuple):
    """Gaussians in the plane."""

    log_peaks: Float[Array | np.ndarray, "*members components"]
    """Each weighted component's log density at its mean, up to a common constant."""
    means: Float[Array | np.ndarray, "*members components 2"]
    whitening: Float[Array | np.ndarray, "*members components 2 2"]
    """Upper triangular: turns an offset from the mean into standard deviations."""

    def posterior(
        self, points: Float[Array | np.ndarray, "rows 2"]
    ) -> Float[Array, "rows components"]:
        return jax.nn.softmax(jax.vmap(partial(_log_density, points), out_axes=1)(*self))

    def expectation(
        self, points: Float[Array, "rows 2"], values: Float[Array | np.ndarray, " components"]
    ) -> Float[Array, " rows"]:
        """`posterior(points) @ values`. Written out by component, it vectorises over the rows."""
        logs = list(map(partial(_log_density, points), *self))
        highest = reduce(jnp.maximum, logs)
        weights = [jnp.exp(each - highest) for each in logs]
        return reduce(jnp.add, map(jnp.multiply, weights, values)) / reduce(jnp.add, weights)


@partial(jax.jit, inline=True)  # traced once, and not for every component
def _log_density(
    points: Float[Array | np.ndarray, "rows 2"], log_peak: Any, mean: Any, whitening: Any
) -> Float[Array, " rows"]:
    """Of one weighted component."""
    x, y = points[:, 0] - mean[0], points[:, 1] - mean[1]
    u, v = x * whitening[0, 0], x * whitening[0, 1] + y * whitening[1, 1]
    return jnp.asarray(log_peak - (u * u + v * v) / 2)


@undisturbed()
def fit_mixtures(
    members: Float[np.ndarray, "members rows 2"], components: int, seeds: Sequence[int]
) -> Mixture:
    """Full covariances, with a floor relative to the spread, since a latent has no unit."""
    # scikit-learn takes a second to import, and a stored model does without it.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    def fit(points: Float[np.ndarray, "rows 2"], seed: int) -> tuple[np.ndarray, ...]:
        floor = 1e-4 * points.var(axis=0).sum() + 1e-12
        with threadpool_limits(1, "openmp"):  # which each thread has of its own
            fitted = GaussianMixture(components, reg_covar=floor, random_state=seed).fit(points)
        whitening = fitted.precisions_cholesky_
        log_peaks = np.log(fitted.weights_ * whitening[:, 0, 0] * whitening[:, 1, 1])
        return log_peaks, fitted.means_, whitening

    # A thread for each fit is faster at this size, and adds in the same order on every machine.
    # A perfect lattice has fewer distinct points than components, which does no harm.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ThreadPoolExecutor(cores()) as pool,
    ):
        fits = list(pool.map(fit, members.astype(float), seeds))
    return Mixture(*(np.array(each, np.float32) for each in zip(*fits, strict=True)))


@undisturbed()
def ward_split(rows: Float[np.ndarray, "rows size"]) -> Int[np.ndarray, " rows"]:
    """The two top clusters of Ward's hierarchy. Memory grows with the square of the rows."""
    from sklearn.cluster import AgglomerativeClustering

    return AgglomerativeClustering(n_clusters=2, linkage="ward").fit_predict(rows)
