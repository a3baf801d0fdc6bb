"""Fit the model that names the kinds of aggregates: python -m benchmarks.fit_kinds [SYSTEMS]

It takes about six minutes on two cores, and replaces the weights that polyjax comes with.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import jax
import jax.numpy as jnp
import numpy as np
import optax
from threadpoolctl import threadpool_limits

from benchmarks import known_melts
from benchmarks.known_aggregates import Known, crumpled, solution
from polyjax.morphology.cores import Surroundings
from polyjax.morphology.domains.finding import commonest, find_domains
from polyjax.morphology.domains.kinds import FORMS, WEIGHTS, Features, Weights, logits
from polyjax.morphology.molecules import Molecules
from polyjax.runtime.parallel import cores

FIRST_SEED = 1_000_000
"""The accuracy benchmark and the tests use lower ones."""

_SYSTEMS, _MEMBERS, _STEPS, _BATCH = 3900, 4, 6000, 96
_BRICKS, _WIDTHS = 96, (24, 48)  # the most bricks of a domain; of the two parts of the model
_WHOLE = 0.85  # of what was built: a shape that falls apart has no known kind

Example = tuple[np.ndarray, np.ndarray, np.ndarray, int]


def system(seed: int) -> Known:
    melt = known_melts.melt
    rarer = [melt, melt, partial(melt, name="HEX"), partial(melt, name="HPL"), known_melts.stack]
    rarer += [known_melts.sponge, *[partial(solution, maker=crumpled)] * 2]
    return rarer[seed % 26](seed) if seed % 26 < len(rarer) else solution(seed, 8)


def examples(seed: int) -> list[Example]:
    """A domain's row, the rows and volumes of its fullest bricks, and its kind."""
    with threadpool_limits(1):
        frame, kinds, of_bead, phase, *_ = system(seed)
        molecules = Molecules.of(frame)
        core, whole = molecules.are_of("A"), molecules.made_whole(frame)
        domains = find_domains(Surroundings(frame, molecules), core, whole)
    if domains.shapes is None:
        return []
    features = Features.of(domains.shapes)
    piece, built = domains.blocks.piece[domains.blocks.of_core], of_bead[core].astype(int)
    if phase:
        is_right = (domains.chains > 0.1 * domains.chains[0]).sum() == len(kinds)
        chosen = dict.fromkeys(range(min(len(kinds), 3) * is_right), kinds[0])
    else:
        shares = np.bincount(built, piece == (own := commonest(built, piece)[0])[built])
        is_whole = shares > _WHOLE * np.bincount(built, piece >= 0)
        chosen = {own[n]: kinds[n] for n in np.flatnonzero(is_whole & (own < len(domains.chains)))}
    found = []
    for number, kind in chosen.items():
        own = np.flatnonzero((features.domain == number) & (features.volume > 0))
        rows = features.of_domain[number], features.of_brick[own], features.volume[own]
        found += [(*rows, FORMS.index(kind if kind in FORMS else "lump"))] * bool(len(own))
    return found


def batches(found: list[Example], seed: int) -> list[tuple[Features, np.ndarray]]:
    """Each has whole domains, and is padded to one size."""
    random, made = np.random.default_rng(seed), []
    order, room = list(random.permutation(len(found))), _BATCH * _BRICKS
    while len(order) >= _BATCH:
        taken, size = [], 0
        while len(taken) < _BATCH and size + len(found[order[-1]][2]) <= room:
            taken.append(found[order.pop()])
            size += len(taken[-1][2])
        rows, bricks, volumes, labels = zip(*taken, strict=True)
        domain = np.repeat(np.arange(len(taken)), list(map(len, volumes)))
        features = Features(
            np.pad(rows, ((0, _BATCH - len(taken)), (0, 0))),
            np.pad(np.vstack(bricks), ((0, room - size), (0, 0))),
            np.pad(np.concatenate(volumes), (0, room - size)),
            np.pad(domain, (0, room - size), constant_values=-1),
        )
        made.append((features, np.pad(labels, (0, _BATCH - len(taken)), constant_values=-1)))
    return made


def fit_member(found: list[Example], seed: int) -> Weights:
    (narrow, wide), random = _WIDTHS, np.random.default_rng(seed)
    shapes = {
        "brick": (found[0][1].shape[1], narrow),
        "brick_2": (narrow, narrow),
        "domain": (2 * narrow + len(found[0][0]), wide),
        "domain_2": (wide, wide),
        "kind": (wide, len(FORMS)),
    }
    weights = {name: random.normal(0, (2 / size[0]) ** 0.5, size) for name, size in shapes.items()}
    weights |= {f"{name}_bias": np.zeros(size[1]) for name, size in shapes.items()}
    optimiser = optax.adamw(optax.cosine_onecycle_schedule(_STEPS, 0.01), weight_decay=0.05)

    def loss(weights: Weights, features: Features, labels: jax.Array, key: jax.Array) -> jax.Array:
        # Noise keeps the model from leaning on small differences, which real systems do not share.
        noisy = features._replace(
            of_domain=features.of_domain + 0.08 * jax.random.normal(key, features.of_domain.shape)
        )
        targets = optax.smooth_labels(jax.nn.one_hot(labels, len(FORMS)), 0.005)
        return optax.softmax_cross_entropy(logits(weights, noisy), targets).mean(where=labels >= 0)

    @jax.jit
    def step(weights: Weights, state: optax.OptState, *batch: jax.Array) -> tuple:
        updates, state = optimiser.update(jax.grad(loss)(weights, *batch), state, weights)
        return optax.apply_updates(weights, updates), state

    weights = jax.tree.map(lambda each: jnp.asarray(each, jnp.float32), weights)
    state, left = optimiser.init(weights), []
    for key in jax.random.split(jax.random.key(seed), _STEPS):
        left = left or batches(found, random.integers(2**32))
        weights, state = step(weights, state, *left.pop(), key)
    return jax.device_get(weights)


def main(systems: int = _SYSTEMS) -> None:
    with ProcessPoolExecutor(cores(), get_context("spawn")) as pool:
        seeds = range(FIRST_SEED, FIRST_SEED + systems)
        found = [each for some in pool.map(examples, seeds, chunksize=20) for each in some]
        print(dict(zip(FORMS, np.bincount([each[3] for each in found]).tolist(), strict=True)))
        members = list(pool.map(fit_member, [found] * _MEMBERS, range(_MEMBERS)))
    np.savez_compressed(WEIGHTS, **jax.tree.map(lambda *each: np.stack(each), *members))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
