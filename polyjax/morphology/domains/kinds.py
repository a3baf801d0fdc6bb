"""The kind of each domain, by a small model that was fitted to generated shapes.

`python -m benchmarks.fit_kinds` makes its weights.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from polyjax.morphology.domains.shapes import Shapes
from polyjax.runtime.parallel import PerDevice
from polyjax.runtime.xla import AnyArray, wide_jit

KINDS = ("free", "micelle", "drop", "worm", "network", "sheet", "vesicle", "melt")
FORMS = ("lump", "worm", "network", "sheet", "vesicle")
"""What the model tells apart. A lump or a worm that is deeper than its chains reach is a drop."""
WEIGHTS = Path(__file__).with_name("kinds.npz")

_CURVED = {"micelle": 2, "drop": 2, "worm": 1, "network": 1}  # directions, of the surface
_DEEPEST_MICELLE, _MELT = 1.3, 0.78  # its radius over its chains' reach; of the box
_SHARPNESS = 20  # of those two borders
_LEAST_OF_CHORD = 0.92  # volume over area is more precise, unless a rim adds to the area
_WAYS_ROUND = np.array([0, 1, 1, 3])  # by rank: they lower the Euler number, and are no handles

Weights = dict[str, Float[AnyArray, "..."]]


class Shape(NamedTuple):
    """Of an aggregate's core."""

    kind: str
    confidence: float = np.nan
    runner_up: str = ""
    """The next most likely kind."""
    thickness: float = np.nan
    genus: float = np.nan
    enclosed_volume: float = np.nan
    volume: float = np.nan
    area: float = np.nan


class Features(NamedTuple):
    """What the model sees. None has a unit."""

    of_domain: Float[AnyArray, "domains features"]
    of_brick: Float[AnyArray, "bricks brick_features"]
    volume: Float[AnyArray, " bricks"]
    """Inside each brick, in nodes."""
    domain: Int[AnyArray, " bricks"]
    """-1 for padding."""

    @classmethod
    def of(cls, shapes: Shapes) -> "Features":
        volume, area = shapes.volume / shapes.blur**3, shapes.area / shapes.blur**2 + 1
        rows = [
            *(shapes.rank == np.arange(1, 4)[:, None]),
            np.log(volume).clip(max=9) / 3,
            np.log(area / volume).clip(min=-3),
            np.log(area**1.5 / volume).clip(max=6) / 2,
            *np.arcsinh(shapes.euler).clip(-3, 3) / 2,
            *np.arcsinh(100 * shapes.euler / volume),
            np.nan_to_num(shapes.chord / shapes.blur) / 5,
            *shapes.spread.T.clip(max=6),
        ]
        sums = shapes.sums
        return cls(np.array(rows, np.float32).T, sums.around, sums.volume, shapes.bricks.group)


def logits(weights: Weights, features: Features) -> Float[Array, "domains forms"]:
    """One member's. The bricks of a domain are pooled by their mean and by their highest values."""

    def layer(name: str, x: Array) -> Array:
        return jnp.dot(x, weights[name], precision="highest") + weights[f"{name}_bias"]

    count, volume = len(features.of_domain), features.volume.clip(min=0)[:, None]
    each = jax.nn.relu(layer("brick", features.of_brick))
    each = jnp.minimum(jax.nn.relu(layer("brick_2", each)), 8)
    terms = jnp.hstack([each, jnp.ones_like(volume)]) * volume
    sums = jax.ops.segment_sum(terms, features.domain, count)
    highest = jax.ops.segment_max(each * (volume / 16).clip(max=1), features.domain, count)
    pooled = [sums[:, :-1] / (sums[:, -1:] + 1), highest.clip(min=0), features.of_domain]
    hidden = jax.nn.relu(layer("domain", jnp.hstack(pooled)))
    return layer("kind", jax.nn.relu(layer("domain_2", hidden)))


@wide_jit()
def probabilities(members: Weights, features: Features) -> Float[Array, "domains forms"]:
    """The mean over the members, which differ where they are in doubt."""
    return jax.lax.map(lambda each: jax.nn.softmax(logits(each, features)), members).mean(axis=0)


def name_shapes(
    shapes: Shapes,
    reach: Float[np.ndarray, " domains"],
    has_corona: Bool[np.ndarray, " domains"],
    box_volume: float,
    certainty: Float[np.ndarray, " domains"],
) -> list[Shape]:
    """`reach` is that of each one's chains, and `certainty` that of the domains being there."""
    features, count = Features.of(shapes), len(reach)
    area = shapes.area.clip(min=shapes.blur**2)
    rows = max(len(features.domain) // 8, 1 << count.bit_length())
    padded = features._replace(of_domain=np.pad(features.of_domain, ((0, rows - count), (0, 0))))
    chances = jax.device_get(probabilities(_members().get(), padded))[:count].T.copy()
    # What spans two directions is no worm, and without an opening it is no lump either.
    chances[:2] *= np.array([(shapes.euler[2] < 0) | (shapes.rank < 2), shapes.rank < 2])
    lump, worm, *others = chances / chances.sum(axis=0)
    is_drop = is_above(shapes.radius, _DEEPEST_MICELLE * reach * has_corona * (shapes.rank == 0))
    is_thread = is_above(2 * shapes.volume / area, _DEEPEST_MICELLE * reach)
    is_melt = is_above(shapes.volume, _MELT * box_volume) * (shapes.rank == 3)
    drop = lump * is_drop + worm * is_thread
    forms = np.array([lump * (1 - is_drop), drop, worm * (1 - is_thread), *others])
    chances = np.vstack([forms * (1 - is_melt), is_melt]).T
    second, best = np.argsort(chances, axis=1)[:, -2:].T
    kinds, runners_up = np.array(KINDS[1:])[best], np.array(KINDS[1:])[second]

    # That of a slab, a cylinder or a ball.
    curved = np.minimum([_CURVED.get(each, 0) for each in kinds], 2 - (shapes.rank > 0))
    even = 2 * (curved + 1) * shapes.volume / area
    chord, ball = np.nan_to_num(shapes.chord), np.cbrt(6 / np.pi * shapes.volume)
    seen = np.choose(curved, [np.maximum(even, _LEAST_OF_CHORD * chord), (even + chord) / 2, ball])
    thickness = shapes.unblurred(seen, curved)
    growth = thickness / seen
    # A strand holds at a thin neck, and a wall of ideal chains at a thin spot.
    euler = np.where(curved == 1, shapes.euler[0], shapes.euler[2 - round(shapes.overlap)])
    genus = 1 + (kinds == "vesicle") - euler - _WAYS_ROUND[shapes.rank]
    enclosed = [
        shapes.enclosed_volume(n) if each == "vesicle" else 0.0 for n, each in enumerate(kinds)
    ]
    columns = (
        kinds,
        certainty * chances.max(axis=1).astype(float),
        np.where(chances.max(axis=1) < certainty, runners_up, "free"),
        np.where(kinds == "melt", np.nan, thickness),
        genus.clip(min=0),
        np.array(enclosed),
        shapes.volume * growth ** (curved + 1),
        shapes.area * growth**curved,
    )
    return [Shape(*row) for row in zip(*(each.tolist() for each in columns), strict=True)]


def is_above(values: np.ndarray, border: np.ndarray | float | np.floating) -> np.ndarray:
    """From 0 well below the border to 1 well above it."""
    return 1 / (1 + (border / values).clip(max=10) ** _SHARPNESS)


@cache
def _members() -> PerDevice[Weights]:
    return PerDevice(dict(np.load(WEIGHTS)))
