"""Choosing sequences that differ in how they behave, by short runs of five-chain clusters."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from polyjax.defaults import defaults
from polyjax.device import by_device
from polyjax.md.fields import COPOLYMER, COPOLYMER_TEMPERATURE
from polyjax.md.integrators import Langevin
from polyjax.md.schedule import Schedule
from polyjax.md.simulation import Simulation
from polyjax.md.starts import copolymer_cluster, with_sequence
from polyjax.runtime.parallel import devices
from polyjax.store.checkpoints import NO_CHECKPOINTS, Checkpoints

BURST_STEPS: int = defaults("experiment/sequences")["steps"]

_CHAINS = 5
_SAMPLES = 10
_FRICTION = 1.0  # removes the heat of collapse within a burst, which the usual 0.1 would not


def burst_features(
    sequences: Sequence[str],
    steps: int = BURST_STEPS,
    seed: int = 0,
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> Float[np.ndarray, "sequences 2"]:
    """E_pair per bead and the chains' radius of gyration, over the second half of a burst.

    All sequences get one start and one noise, so that they differ by their letters alone.
    """
    length = len(sequences[0])
    cluster = copolymer_cluster(_CHAINS, length, seed)
    schedule = Schedule.of((COPOLYMER_TEMPERATURE, steps))
    most = max(by_device(cpu=2500, accelerator=10**6) // len(cluster), 1) * len(devices())
    most = checkpoints.fix("bursts-at-once", most)
    batches = np.array_split(np.arange(len(sequences)), -(-len(sequences) // most))

    def burst(chosen: Int[np.ndarray, " runs"]) -> Float[np.ndarray, "runs 2"]:
        filled = np.resize(chosen, len(batches[0]))  # one size, so one compilation
        starts = [with_sequence(cluster, sequences[index]) for index in filled]
        simulation = Simulation(
            starts, COPOLYMER, Langevin(_FRICTION), COPOLYMER_TEMPERATURE, [seed] * len(starts)
        )
        simulation.push_off()
        samples = []
        for step in np.linspace(steps / 2, steps, _SAMPLES).astype(int).tolist():
            energy = simulation.run(schedule, step).E_pair
            chains = np.array([f.positions for f in simulation.frames()]).reshape(-1, length, 3)
            radii = np.sqrt(chains.var(axis=1).sum(axis=1)).reshape(-1, _CHAINS)
            samples.append(np.column_stack([energy, radii.mean(axis=1)]))
        return np.mean(samples, axis=0)[: len(chosen)]

    def bursts(missing: list[int]) -> Iterator[list[np.ndarray]]:
        return ([burst(batches[index])] for index in missing)

    found = checkpoints.remember_each("bursts", range(len(batches)), bursts, "Batches of bursts")
    return np.vstack([features for (features,) in found])


def spread_out(features: Float[np.ndarray, "rows 2"], count: int, seed: int = 0) -> list[int]:
    """The row nearest to the centre of each of `count` k-means clusters."""
    standardised = scale(features)
    with threadpool_limits(1):  # threads would add in varying order
        centres = KMeans(count, random_state=seed).fit(standardised).cluster_centers_
    chosen: list[int] = []
    for centre in centres:
        squared = ((standardised - centre) ** 2).sum(axis=1)
        squared[chosen] = np.inf
        chosen.append(int(squared.argmin()))
    return sorted(chosen)
