"""The four label schemes, as one pure function of a measured frame."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Int8, PyTree

from polyjax.arguments import checked
from polyjax.crystal.lattice import LatticeTest
from polyjax.crystal.measurement import Measurement
from polyjax.crystal.order import ALIGNED, legendre
from polyjax.defaults import defaults
from polyjax.device import by_device
from polyjax.errors import PolyjaxError
from polyjax.learn.clustering import Mixture
from polyjax.learn.networks import Autoencoder, Classifier, encode_by_all
from polyjax.neighbors.columns import places_of
from polyjax.runtime.xla import AnyArray, fusion_barrier, map_rows, sum_together, take, wide_jit

SCHEMES = ("ae", "sf", "sl", "ao")

CLASSIFIER = Classifier(width=16, depth=2)

_MARGIN_WIDTH = 0.015  # of the lattice's amplitude, over which a bead's probability turns
_NO_SAY = 1e-6  # in a probability


@checked
@dataclass(frozen=True)
class Thresholds:
    """The two schemes that are not learned."""

    sl: int = defaults("experiment/crystal_ae")["sl_threshold"]
    """The fewest trans beads in a crystalline stem."""
    ao: float = defaults("experiment/crystal_ae")["ao_threshold"]
    """The mean cos^2 that a crystalline bead exceeds."""

    def __post_init__(self) -> None:
        if self.sl < 1:
            raise PolyjaxError(f"sl_threshold is {self.sl}.", "Give a number of beads, 1 or more.")
        if not 0 < self.ao < 1:
            raise PolyjaxError(f"ao_threshold is {self.ao}.", "Give a mean cos^2 between 0 and 1.")

    @classmethod
    @checked
    def for_chord(cls, chord: int) -> "Thresholds":
        """A stem spans five chords at least: 15 atoms of a helix are common in its melt."""
        return cls(sl=max(cls.sl, 5 * chord))


class Weights(NamedTuple):
    """All that was learned."""

    column_scale: Float[AnyArray, " size"]
    """What the networks' P2 inputs are multiplied by."""
    autoencoders: PyTree
    mixtures: Mixture
    crystallinity: Float[AnyArray, "members components"]
    """How crystalline each component of each mixture is, from 0 to 1."""
    classifier: PyTree
    conformation_axis: Float[AnyArray, " pairs"]
    """The first principal component of the conformation, pointing to straighter chains."""
    conformation_mean: Float[AnyArray, " pairs"]


class Labels(NamedTuple):
    """Per bead: 1 is crystalline, 0 amorphous, and -1 (or NaN) not analysed."""

    ae: Int8[AnyArray, " beads"]
    sf: Int8[AnyArray, " beads"]
    sl: Int8[AnyArray, " beads"]
    ao: Int8[AnyArray, " beads"]
    probability: Float[AnyArray, " beads"]
    """Of `ae` crystal: the mean over the ensemble."""
    latent: Float[AnyArray, "beads 2"]
    """Of the ensemble's first member."""
    z_conf: Float[AnyArray, " beads"]
    lattice: Float[AnyArray, " beads"]
    """The amplitude of the Bragg peaks around a bead: about 0.25 in a fluid, and 1 at most."""
    oriented: Int8[AnyArray, " beads"]
    """1 for a bead that is aligned with its surroundings, but on no lattice."""
    member_fractions: Float[AnyArray, " members"]
    """The crystalline fraction by each member alone."""

    @property
    def schemes(self) -> tuple[Int8[AnyArray, " beads"], ...]:
        return self.ae, self.sf, self.sl, self.ao

    def trimmed(self, n_beads: int) -> "Labels":
        return Labels._make([*(each[:n_beads] for each in self[:-1]), self.member_fractions])


class LabelArrays(NamedTuple):
    """All that the labels take from a model, as an argument of kernels."""

    weights: Weights
    sl: Int[AnyArray, ""]
    ao: Float[AnyArray, ""]
    has_seen: Bool[AnyArray, "2"]
    """Crystal, and melt. For a model that saw only one, the learned schemes have one answer."""
    needs_lattice: Bool[AnyArray, ""]


@wide_jit("autoencoder")
def assign_labels(
    fingerprints: Float[Array, "beads size"],
    measurement: Measurement,
    lattice: LatticeTest,
    model: LabelArrays,
    autoencoder: Autoencoder,
) -> Labels:
    weights, analysed = model.weights, measurement.stem_length >= 0

    def describe(rows: Float[Array, "rows size"]) -> tuple[Array, ...]:
        features = legendre(rows)
        inputs, first = (
            features * weights.column_scale,
            jax.tree.map(lambda each: each[:1], weights.autoencoders),
        )
        logit = jnp.asarray(CLASSIFIER.apply(weights.classifier, inputs))
        conformation = features[:, -len(weights.conformation_axis) :] - weights.conformation_mean
        return (
            jnp.where(model.has_seen.all(), logit > 0, model.has_seen[0]),
            encode_by_all(autoencoder, first, inputs)[0],
            (conformation * weights.conformation_axis).sum(axis=1),
        )

    def vote(
        rows: Int[Array, " rows"],
    ) -> tuple[Float[Array, " rows"], Bool[Array, "rows members"]]:
        inputs = legendre(take(fingerprints, rows)) * weights.column_scale
        votes = fusion_barrier(
            encode_by_all(autoencoder, weights.autoencoders, inputs).mT,  # a row per coordinate
            lambda stored: jax.vmap(Mixture.expectation)(
                weights.mixtures, stored.mT, weights.crystallinity
            ),
        )
        votes = jnp.where(model.has_seen.all(), votes, model.has_seen[0])
        return votes.mean(axis=0).clip(0, 1), votes.T > 0.5

    batch = by_device(cpu=1024, accelerator=2**18)
    classified, latent, z_conf = map_rows(describe, fingerprints, batch)
    at_most, at_least = (
        jnp.where(model.needs_lattice, jax.nn.sigmoid(margin / _MARGIN_WIDTH), otherwise)
        for margin, otherwise in ((lattice.margin_if_aligned, 1), (lattice.margin, 0))
    )
    # The ensemble is the costly part, and is asked only where the lattice leaves it a say.
    is_open = measurement.packed & (at_most - at_least > _NO_SAY)
    rows, before = places_of(is_open)
    probability, votes = (each[before[:-1]] for each in map_rows(vote, rows, batch, before[-1]))
    probability = jnp.clip(jnp.where(is_open, probability, 0), at_least, at_most)
    votes = votes.T & is_open & (at_most > 0.5) | (at_least > 0.5)
    is_aligned = measurement.packed & (measurement.order > ALIGNED)
    oriented = is_aligned & (lattice.margin_if_aligned <= 0)
    crystalline = (
        probability > 0.5,
        classified & measurement.packed,
        measurement.stem_length >= model.sl,
        measurement.orientation > model.ao,
    )
    ae, sf, sl, ao, oriented = (
        jnp.where(analysed, flags, -1).astype(jnp.int8) for flags in (*crystalline, oriented)
    )
    (by_member,) = sum_together([votes.astype(jnp.int32)])
    return Labels(
        ae,
        sf,
        sl,
        ao,
        probability=jnp.where(analysed, probability, math.nan),
        latent=latent,
        z_conf=z_conf,
        lattice=lattice.amplitude,
        oriented=oriented,
        member_fractions=by_member / analysed.sum(),
    )
