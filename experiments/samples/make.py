"""Simulate the copolymer sample: python -m experiments.samples.make FOLDER [NAME ...]"""

import gzip
import sys
from collections.abc import Callable
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from jax import Array

from polyjax import Frame, md
from polyjax.md.sequences import ARCHETYPES

STEPS, FRAMES, GUIDED_STEPS = 60_000, 7, 10_000

# How far a bead is from the shape, by its offset from the centre of the box.
SHAPES: dict[str, Callable[[Array], Array]] = {
    "vesicle": lambda d: jnp.abs(length(d) - 11) - 1.5,
    "membrane": lambda d: jnp.abs(d[:, 2]) - 2,
    "wormlike_micelle": lambda d: jnp.hypot(length(d[:, :2]) - 13, d[:, 2] + 1e-3) - 2.5,
    "liquid": lambda d: length(d) - 9,
    "structured_liquid": lambda d: length(d) - 9,
}
DENSITIES = {"vesicle": 0.1, "membrane": 0.14, "wormlike_micelle": 0.05, "string": 0.05}


def length(vectors: Array) -> Array:
    return jnp.sqrt((vectors**2).sum(axis=1) + 1e-6)


def guided(start: Frame, distance: Callable[[Array], Array]) -> md.Simulation:
    """Drawn into a shape by a weak, constant pull, and then let go."""
    sides = start.box.heights

    def pull(positions: Array) -> Array:
        offsets = positions % sides - sides / 2
        return 0.25 * jnp.sqrt(1 + jnp.maximum(distance(offsets), 0) ** 2).sum()

    held = md.Simulation([start], md.COPOLYMER, md.Langevin(0.5), 0.5, [0], bias=pull)
    held.push_off()
    held.run(md.Schedule.of((0.9, 0.5, GUIDED_STEPS)))
    return md.Simulation(held.frames(), md.COPOLYMER, md.Langevin(), 0.5, [1])


def dump(frame: Frame, step: int) -> str:
    bounds = "".join(f"0 {side:.4f}\n" for side in frame.box.heights)
    columns = frame.ids, frame.chains.strand_of + 1, 1 + (frame.types == "B")
    rows = np.column_stack([*columns, frame.box.wrap(frame.positions) - frame.box.origin])
    return (
        f"ITEM: TIMESTEP\n{step}\nITEM: NUMBER OF ATOMS\n{len(frame)}\n"
        f"ITEM: BOX BOUNDS pp pp pp\n{bounds}ITEM: ATOMS id mol type x y z\n"
    ) + "".join("{:.0f} {:.0f} {:.0f} {:.2f} {:.2f} {:.2f}\n".format(*row) for row in rows)


def main(folder: str, *names: str) -> None:
    for name in names or ARCHETYPES:
        start = md.copolymer_solution(
            name, 300 if name == "vesicle" else 200, DENSITIES.get(name, 0.125)
        )
        if name in SHAPES:
            simulation, first = guided(start, SHAPES[name]), STEPS // 6
        else:
            simulation, first = md.Simulation([start], md.COPOLYMER, md.Langevin(), 0.5, [0]), STEPS
            simulation.push_off()
        with gzip.open(Path(folder, f"{name}_sequence.lammpstrj.gz"), "wt") as file:
            for step in np.linspace(first, first + STEPS, FRAMES).astype(int).tolist():
                simulation.run(md.Schedule.of((0.5, 2 * STEPS)), step)
                file.write(dump(simulation.frames()[0], step))


if __name__ == "__main__":
    main(*sys.argv[1:])
