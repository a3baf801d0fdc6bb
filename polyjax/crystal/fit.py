"""Learning the `ae` and `sf` labels from a trajectory, without any given labels."""

from dataclasses import asdict
from functools import partial

import jax
import numpy as np
import optax
from jaxtyping import Float
from scipy.special import expit

from polyjax.crystal.frames import ChainFrames, FirstAndLast
from polyjax.crystal.labels import CLASSIFIER, Thresholds, Weights
from polyjax.crystal.method import ROBUST, Method
from polyjax.crystal.model import CrystalModel
from polyjax.crystal.order import environment_order, legendre, phase_boundary, shell_volumes
from polyjax.crystal.probe import Probe
from polyjax.crystal.sampling import survey
from polyjax.descriptors import Descriptor
from polyjax.errors import PolyjaxError
from polyjax.io.trajectory import Frames
from polyjax.learn.clustering import Mixture, fit_mixture, ward_split
from polyjax.learn.networks import Autoencoder, encode_by_all
from polyjax.learn.training import Examples, Schedule, train
from polyjax.runtime.progress import NO_CHECKPOINTS, Checkpoints, track
from polyjax.runtime.xla import in_float32

_CLASSIFIER_SCHEDULE = Schedule(epochs=20, batch_size=100, learning_rate=5e-3)
_BOUNDARY_WIDTH = 0.05  # about half the spacing of components: one astride the boundary counts half

_encode = jax.jit(encode_by_all, static_argnums=0)
_posteriors = jax.jit(jax.vmap(Mixture.posterior))


def fit_crystal(
    frames: Frames,
    probe: Probe | None = None,
    method: Method = ROBUST,
    thresholds: Thresholds | None = None,
    seed: int = 0,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> CrystalModel:
    """Train a model on a trajectory or a list of frames.

    Args:
        probe: The descriptor to use; by default `Probe.for_frames` of the first and the last.
    """
    ends = FirstAndLast.of(frames)
    series = ChainFrames.prepare(ends, probe or Probe.for_frames([ends.first, ends.last]))
    return fit_series(series, method, thresholds, seed, checkpoints)


@in_float32
def fit_series(
    series: ChainFrames,
    method: Method,
    thresholds: Thresholds | None,
    seed: int,
    checkpoints: Checkpoints,
) -> CrystalModel:
    probe, descriptor = series.probe, series.probe.descriptor
    found = survey(series, method, seed, checkpoints)

    features = legendre(found.sample)
    order = environment_order(found.sample, descriptor)
    column_scale = _column_scale(descriptor, method)
    inputs = features * column_scale
    keys = jax.random.split(jax.random.key(seed), method.members + 1)

    autoencoder = Autoencoder(descriptor.size, method.width, method.depth, method.hidden_bias)
    autoencoders, autoencoder_loss = train(
        autoencoder,
        optax.squared_error,
        *_split(inputs, inputs, method),
        method.schedule,
        keys[1:],
        checkpoints,
    )
    latents = np.asarray(_encode(autoencoder, autoencoders, inputs))
    mixtures = _fit_mixtures(latents, min(method.components, len(inputs) // 10), seed, checkpoints)
    boundary = phase_boundary(found.order_histogram)

    (clusters,) = checkpoints.remember("ward", lambda: [ward_split(inputs)])
    is_crystal = clusters == np.argmax([order[clusters == cluster].mean() for cluster in (0, 1)])
    classifiers, classifier_loss = train(
        CLASSIFIER,
        optax.sigmoid_binary_cross_entropy,
        *_split(inputs, is_crystal.astype(np.float32), method),
        _CLASSIFIER_SCHEDULE,
        keys[:1],
        checkpoints,
    )

    conformation = features[:, descriptor.n_shells :]
    weights = Weights(
        column_scale,
        autoencoders,
        mixtures,
        _name_components(mixtures, latents, order, boundary),
        jax.tree.map(lambda members: np.asarray(members)[0], classifiers),
        _principal_axis(conformation),
        conformation.mean(axis=0),
    )
    return CrystalModel(
        probe,
        thresholds or Thresholds.for_chord(descriptor.chord),
        autoencoder,
        weights,
        only_phase=None if all(found.phases) else "crystal" if found.phases.crystal else "melt",
        needs_lattice=method.lattice,
        losses={"autoencoder": autoencoder_loss, "classifier": classifier_loss},
        training={
            "method": asdict(method),
            "seed": seed,
            "frames": found.frames,
            "beads": len(inputs),
            "boundary": boundary if method.components > 2 else None,
        },
    )


def _column_scale(descriptor: Descriptor, method: Method) -> Float[np.ndarray, " size"]:
    """Unweighted, the many noisy conformation columns drown the few that tell crystal from melt."""
    if method.conformation_weight is None:
        return np.ones(descriptor.size, np.float32)
    pairs = descriptor.size - descriptor.n_shells
    weights = np.append(shell_volumes(descriptor), [method.conformation_weight / pairs] * pairs)
    return (np.sqrt(weights / weights.max()) * 1.2).astype(np.float32)


def _split(inputs: np.ndarray, targets: np.ndarray, method: Method) -> tuple[Examples, Examples]:
    """Training and validation rows. A small sample is repeated, so that it gets as many steps."""
    held_out = len(inputs) // 5
    rows = np.resize(np.arange(held_out, len(inputs)), method.beads * 4 // 5)
    return Examples(inputs[rows], targets[rows]), Examples(inputs[:held_out], targets[:held_out])


def _fit_mixtures(
    latents: Float[np.ndarray, "members rows 2"],
    components: int,
    seed: int,
    checkpoints: Checkpoints,
) -> Mixture:
    if not np.isfinite(latents).all():
        raise PolyjaxError(
            "The autoencoder's training diverged.", "Lower method.schedule.learning_rate."
        )
    seeds = np.random.SeedSequence(seed).generate_state(len(latents)).tolist()
    members = [
        checkpoints.remember(
            f"mixture-{member}", partial(fit_mixture, latent, max(components, 2), seeds[member])
        )
        for member, latent in enumerate(track(latents, "Fitting mixtures"))
    ]
    return Mixture(*map(np.stack, zip(*members, strict=True)))


def _name_components(
    mixtures: Mixture,
    latents: Float[np.ndarray, "members rows 2"],
    order: Float[np.ndarray, " rows"],
    boundary: float,
) -> Float[np.ndarray, "members components"]:
    """How crystalline each component is, by the mean order of its beads; of two, the higher is."""
    shares = np.asarray(_posteriors(mixtures, latents))
    mean_order = order @ shares / (shares.sum(axis=1) + 1e-30)
    if mean_order.shape[1] == 2:
        return np.eye(2, dtype=np.float32)[mean_order.argmax(axis=1)]
    return expit((mean_order - boundary) / _BOUNDARY_WIDTH).astype(np.float32)


def _principal_axis(rows: Float[np.ndarray, "rows size"]) -> Float[np.ndarray, " size"]:
    axis = np.linalg.eigh(np.cov(rows.T)).eigenvectors[:, -1]
    return (axis if axis.sum() > 0 else -axis).astype(np.float32)
