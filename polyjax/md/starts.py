"""Starting frames: random chains, which still overlap; and which frames a model can start from."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from polyjax.arguments import checked
from polyjax.defaults import defaults
from polyjax.errors import PolyjaxError, check_range
from polyjax.md.fields import COPOLYMER, PVA
from polyjax.md.force_field import ForceField
from polyjax.md.sequences import checked_sequence
from polyjax.runtime.xla import in_float32
from polyjax.system.cell import dot
from polyjax.system.frame import Frame

MAX_BUILT_BEADS = 10**7
COPOLYMER_DENSITY: float = defaults("experiment/copolymer_md")["density"]

_FREELY_ROTATING_COSINE = 1 / 3  # between consecutive bonds: the tetrahedral angle
_MELT_SOFTENING = 1.1  # in the melt, chains bend as an ideal one does when this much warmer


@checked
def pva_melt(
    n_chains: int,
    chain_length: int,
    temperature: float = 0.9,
    seed: int = 0,
    field: ForceField = PVA,
) -> Frame:
    """Chains with the melt's stiffness and density, so that only local structure has to relax."""
    density = np.clip(2.14 + 0.29 * (0.9 - temperature), 1.5, 2.2)  # at a pressure of 8
    return melt(field, n_chains, chain_length, float(density), _MELT_SOFTENING * temperature, seed)


@checked
def melt(
    field: ForceField,
    n_chains: int,
    chain_length: int,
    density: float,
    temperature: float = 1.0,
    seed: int = 0,
) -> Frame:
    """Random chains for any force field, which overlap until `Simulation.push_off` parts them.

    Args:
        field: It gives the length of the bonds and the stiffness of the chains.
        n_chains: How many chains there are.
        chain_length: The beads of each.
        density: Beads per volume, which sets the side of the cubic box.
        temperature: At which the angles are drawn.
        seed: Of the chains' shapes and places.

    >>> from polyjax.md import kremer_grest
    >>> round(melt(kremer_grest(), n_chains=17, chain_length=50, density=0.85).box.volume)
    1000
    """
    _check_size(n_chains, chain_length)
    check_range("density", density, 1e-9, 1e9)
    check_range("temperature", temperature, 1e-9, 1e9)
    random = np.random.default_rng(seed)
    cosines = np.linspace(-1, 1, 4001, dtype=np.float32)
    energy = np.asarray(field.angle(jnp.asarray(cosines))[0] if field.angle else 0 * cosines, float)
    if field.excluded_bonds < 2:  # so a bead repels the next but one
        apart = field.bond_length**2 * 2 * (1 - cosines)
        core = field.pairs[0]
        felt = np.asarray(core.law(jnp.asarray(apart.clip(min=core.closest**2)))[0])
        energy += np.where(apart < core.cutoff**2, felt, 0)
    weights = np.exp((energy.min() - energy) / temperature)
    bends = -random.choice(cosines, (chain_length - 1, n_chains), p=weights / weights.sum())
    return _scattered(_walks(bends, field.bond_length, random), density, random)


@checked
def copolymer_solution(
    sequence: str, n_chains: int, density: float = COPOLYMER_DENSITY, seed: int = 0
) -> Frame:
    """Freely rotating chains at random places. The positions do not depend on the letters."""
    _check_size(n_chains, len(sequence := checked_sequence(sequence)))
    check_range("density", density, 1e-4, 1.1)
    random = np.random.default_rng(seed)
    chains = _rotating_chains(n_chains, len(sequence), random)
    return with_sequence(_scattered(chains, density, random), sequence)


def copolymer_cluster(n_chains: int, chain_length: int, seed: int = 0) -> Frame:
    """Chains with one centre, in a box so wide that they do not feel their images."""
    chains = _rotating_chains(n_chains, chain_length, np.random.default_rng(seed))
    side = chain_length * COPOLYMER.bond_length + 7
    return _frame(chains - chains.mean(axis=1, keepdims=True) + side / 2, side)


@checked
def with_sequence(frame: Frame, sequence: str) -> Frame:
    """The same chains with other letters, read from each chain's end with the lower id."""
    sequence, chains = checked_sequence(sequence), frame.chains
    if (wrong := chains.lengths[chains.lengths != len(sequence)]).size:
        raise PolyjaxError(
            f"The sequence has {len(sequence)} letters, and the start has a chain of {wrong[0]}.",
            "Give a sequence as long as the chains.",
        )
    types = np.full(len(frame), "B")
    types[chains.rows] = np.tile(list(sequence), len(chains))
    return replace(frame, types=types)


def check_start(frame: Frame, field: ForceField) -> None:
    """Refuse what the force field would simulate as something else than the frame shows."""
    if not all(frame.box.periodic):
        raise PolyjaxError("The box has an open side.", "Give a start that is periodic all round.")
    check_box(frame.box.heights, field)
    chains = frame.chains
    if len(chains.rows) < len(frame):
        row = np.setdiff1d(np.arange(len(frame)), chains.rows)[0]
        raise PolyjaxError(
            f"Bead {frame.ids[row]} is unbonded, or a branch point.",
            "Give a start that holds only linear chains and rings.",
        )
    lengths = np.linalg.norm(frame.bond_vectors(chains.bonds), axis=1)
    if (
        abs(np.median(lengths) / field.bond_length - 1) > field.bond_tolerance
        or lengths.max() >= field.longest_bond
    ):
        raise PolyjaxError(
            f"The start's bonds are {np.median(lengths):.3g} long, and up to {lengths.max():.3g}; "
            f"this model's are {field.bond_length:g}, and break at {field.longest_bond:g}.",
            "Give a start of this model, in its reduced units.",
        )


def check_box(
    heights: Float[np.ndarray, "3"], field: ForceField, error: type[PolyjaxError] = PolyjaxError
) -> None:
    cutoff = max(term.cutoff for term in field.pairs)
    if heights.min() <= 2 * cutoff:
        raise error(
            f"The box is {heights.min():.3g} wide, too small for the cutoff of {cutoff:g}.",
            f"It must exceed {2 * cutoff:g}: simulate more chains (n_chains), or a lower density.",
        )


def _check_size(n_chains: int, chain_length: int) -> None:
    check_range("chain_length", chain_length, 2, MAX_BUILT_BEADS)
    check_range("n_chains", n_chains, 1, MAX_BUILT_BEADS // chain_length)


def _rotating_chains(
    n_chains: int, length: int, random: np.random.Generator
) -> Float[np.ndarray, "chains beads 3"]:
    bends = np.full((length - 1, n_chains), _FREELY_ROTATING_COSINE)
    return _walks(bends, COPOLYMER.bond_length, random)


def _walks(
    bends: Float[np.ndarray, "bonds chains"], bond_length: float, random: np.random.Generator
) -> Float[np.ndarray, "chains beads 3"]:
    """Chains from the origin, with these cosines between consecutive bonds and random torsions."""
    hints = random.normal(size=(len(bends) + 1, 3, bends.shape[1]))
    bonds = bond_length * np.asarray(_directions(bends, hints), float).transpose(2, 0, 1)
    return np.pad(bonds.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))


@in_float32
@jax.jit
def _directions(
    bends: Float[Array, "bonds chains"], hints: Float[Array, "bonds+1 3 chains"]
) -> Float[Array, "bonds 3 chains"]:
    def unit(vector: Array) -> Array:
        return vector / jnp.sqrt(dot(vector, vector))

    def turn(before: Array, bend_and_hint: tuple[Array, Array]) -> tuple[Array, Array]:
        bend, hint = bend_and_hint
        after = unit(
            bend * before + jnp.sqrt(1 - bend**2) * unit(hint - dot(hint, before) * before)
        )
        return after, after

    return lax.scan(turn, unit(hints[0]), (bends, hints[1:]))[1]


def _scattered(
    chains: Float[np.ndarray, "chains beads 3"], density: float, random: np.random.Generator
) -> Frame:
    side = (chains[..., 0].size / density) ** (1 / 3)
    return _frame(chains + side * random.random((len(chains), 1, 3)), side)


def _frame(chains: Float[np.ndarray, "chains beads 3"], side: float) -> Frame:
    first = np.arange(chains[..., 0].size).reshape(chains.shape[:2])[:, :-1].ravel()
    frame = Frame.from_arrays(
        chains.reshape(-1, 3), [side] * 3, np.column_stack([first, first + 1])
    )
    return replace(frame, types=np.full(len(frame), "A"))
