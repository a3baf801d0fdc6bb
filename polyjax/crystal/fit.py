"""Learning the `ae` and `sf` labels from a trajectory, without any given labels."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial

import jax
import numpy as np
import optax
from jaxtyping import Array, Float, Key, UInt32
from scipy.special import expit

from polyjax.arguments import checked
from polyjax.crystal.labels import CLASSIFIER, Thresholds, Weights
from polyjax.crystal.method import ROBUST, Method
from polyjax.crystal.model import CrystalModel
from polyjax.crystal.order import environment_order, legendre, phase_boundary, shell_volumes
from polyjax.crystal.polymer import PolymerFrames, with_key_frames
from polyjax.crystal.probe import Probe
from polyjax.crystal.sampling import draw_sample, take_rows
from polyjax.descriptors import Descriptor
from polyjax.errors import PolyjaxError, check_seed
from polyjax.io.reading import TrajectoryLike, as_trajectory
from polyjax.learn.clustering import Mixture, fit_mixtures, ward_split
from polyjax.learn.networks import Autoencoder, encode_by_all
from polyjax.learn.training import Examples, TrainingSchedule, train
from polyjax.runtime.xla import in_float32
from polyjax.store.checkpoints import NO_CHECKPOINTS, Checkpoints

_CLASSIFIER_SCHEDULE = TrainingSchedule(epochs=20, batch_size=100, learning_rate=5e-3)
_BOUNDARY_WIDTH = 0.05  # about half the spacing of components: one astride the boundary counts half

_encode = jax.jit(encode_by_all, static_argnums=0)
_posteriors = jax.jit(jax.vmap(Mixture.posterior))


@checked
def fit_crystal(
    frames: TrajectoryLike,
    probe: Probe | None = None,
    method: Method = ROBUST,
    thresholds: Thresholds | None = None,
    seed: int = 0,
) -> CrystalModel:
    """Train a model that labels crystalline beads, after Bhardwaj, Sommer and Werner.

    Args:
        frames: A trajectory, a path, or a list of frames of the same chains.
        probe: The descriptor to use. By default its lengths and its chord come from the frames.
        method: `ROBUST`, `PAPER`, or a changed copy of one.
        thresholds: Of the schemes `sl` and `ao`, which are not learned.
        seed: Of all randomness.

    Returns:
        The model, whose `label` takes any frame of the same polymer.

    >>> from polyjax import read, samples
    >>> frames = read(samples.PVA_TRAJECTORY)
    >>> model = fit_crystal(frames)
    >>> round(float((model.label(frames[-1]).ae == 1).mean()), 1)
    0.3
    """
    check_seed(seed)
    trajectory, key_frames = with_key_frames(as_trajectory(frames))
    chain_frames = PolymerFrames(trajectory, probe or Probe.for_frames(key_frames))
    model = train_model(chain_frames, method, seed, NO_CHECKPOINTS, search=True)
    return replace(model, thresholds=thresholds or model.thresholds)


@in_float32
def train_model(
    frames: PolymerFrames, method: Method, seed: int, checkpoints: Checkpoints, search: bool
) -> CrystalModel:
    """With `search`, all frames are looked through for a phase that the training frames lack."""
    descriptor, column_scale = (
        frames.probe.descriptor,
        _column_scale(frames.probe.descriptor, method),
    )
    sample = draw_sample(frames, method, seed, checkpoints, search)
    inputs = _network_inputs(sample.fingerprints, jax.device_put(column_scale))
    classifier_key, autoencoder_keys = _keys(jax.device_put(np.uint32(seed)), method.members)

    # Ward's clustering and the mixtures are scikit-learn's, and see the sample on the host.
    fingerprints = jax.device_get(sample.fingerprints)[: sample.size]
    features, order = (
        legendre(fingerprints),
        environment_order(fingerprints, shell_volumes(descriptor)),
    )
    autoencoder = Autoencoder(descriptor.size, method.width, method.depth, method.hidden_bias)
    with ThreadPoolExecutor(1) as host:  # which would otherwise wait for the device
        ward = host.submit(ward_split, features * column_scale)
        autoencoders, autoencoder_loss = train(
            autoencoder,
            optax.squared_error,
            *_split(inputs, inputs, sample.size),
            method.schedule,
            autoencoder_keys,
            checkpoints,
        )

    latents = jax.device_get(_encode(autoencoder, autoencoders, inputs))
    components = min(method.components, sample.size // 10)
    mixtures = _fit_mixtures(latents[:, : sample.size], components, seed, checkpoints)
    boundary = phase_boundary(sample.order_histogram)
    clusters = ward.result()
    is_crystal = clusters == np.argmax([order[clusters == cluster].mean() for cluster in (0, 1)])

    targets = jax.device_put(np.resize(is_crystal, len(inputs)).astype(np.float32))
    classifiers, classifier_loss = train(
        CLASSIFIER,
        optax.sigmoid_binary_cross_entropy,
        *_split(inputs, targets, sample.size),
        _CLASSIFIER_SCHEDULE,
        classifier_key,
        checkpoints,
    )

    conformation = features[:, descriptor.n_shells :]
    weights = Weights(
        column_scale,
        jax.device_get(autoencoders),
        mixtures,
        _name_components(mixtures, latents, order, boundary),
        jax.tree.map(lambda members: members[0], jax.device_get(classifiers)),
        _principal_axis(conformation),
        conformation.mean(axis=0),
    )
    return CrystalModel(
        frames.probe,
        Thresholds.for_chord(descriptor.chord),
        autoencoder,
        weights,
        only_phase=None if all(sample.phases) else "crystal" if sample.phases.crystal else "melt",
        needs_lattice=method.lattice,
        link_distance=frames.correlation.link_distance,
        losses={"autoencoder": autoencoder_loss, "classifier": classifier_loss},
        training={
            "method": asdict(method),
            "seed": seed,
            "frames": sample.frames,
            "of_frames": len(frames),
            "core_counts": sample.core_counts.tolist(),
            "beads": sample.size,
            "boundary": boundary if method.components > 2 else None,
        },
    )


@jax.jit
def _network_inputs(
    fingerprints: Float[Array, "rows size"], column_scale: Float[Array, " size"]
) -> Float[Array, "rows size"]:
    return legendre(fingerprints) * column_scale


@partial(jax.jit, static_argnums=1)
def _keys(seed: UInt32[Array, ""], members: int) -> tuple[Key[Array, "1"], Key[Array, " members"]]:
    keys = jax.random.split(jax.random.key(seed), members + 1)
    return keys[:1], keys[1:]


def _column_scale(descriptor: Descriptor, method: Method) -> Float[np.ndarray, " size"]:
    """Unweighted, the many noisy conformation columns drown the few that tell crystal from melt."""
    if method.conformation_weight is None:
        return np.ones(descriptor.size, np.float32)
    pairs = descriptor.size - descriptor.n_shells
    weights = np.append(shell_volumes(descriptor), [method.conformation_weight / pairs] * pairs)
    return (np.sqrt(weights / weights.max()) * 1.2).astype(np.float32)


def _split(inputs: Array, targets: Array, size: int) -> tuple[Examples, Examples]:
    """Training and validation rows, of the first `size`. A small sample is repeated."""
    training = np.resize(np.arange(size // 5, size), len(inputs) * 4 // 5)
    validation = np.arange(len(inputs) // 5)
    parts = jax.device_put([(training, None), (validation, validation < size // 5)])
    first, second = (
        Examples(take_rows(inputs, rows), take_rows(targets, rows), counts)
        for rows, counts in parts
    )
    return first, second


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
    fit = partial(fit_mixtures, latents, max(components, 2), seeds)
    return Mixture(*checkpoints.remember("mixtures", fit))


def _name_components(
    mixtures: Mixture,
    latents: Float[np.ndarray, "members rows 2"],
    order: Float[np.ndarray, " sampled"],
    boundary: float,
) -> Float[np.ndarray, "members components"]:
    """How crystalline each component is, by the mean order of its beads; of two, the higher is."""
    shares = jax.device_get(_posteriors(*jax.device_put((mixtures, latents))))[:, : len(order)]
    mean_order = order @ shares / (shares.sum(axis=1) + 1e-30)
    if mean_order.shape[1] == 2:
        return np.eye(2, dtype=np.float32)[mean_order.argmax(axis=1)]
    return expit((mean_order - boundary) / _BOUNDARY_WIDTH).astype(np.float32)


def _principal_axis(rows: Float[np.ndarray, "rows size"]) -> Float[np.ndarray, " size"]:
    axis = np.linalg.eigh(np.cov(rows.T)).eigenvectors[:, -1]
    return (axis if axis.sum() > 0 else -axis).astype(np.float32)
