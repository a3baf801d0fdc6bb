"""What a GSD frame holds beside its positions, so that a later run can go on from it."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.frame import Frame
from polyjax.io.hoomd_gsd import GsdFile, append_frame
from polyjax.io.trajectory import Trajectory


class Start(NamedTuple):
    """A frame to simulate from, and what its file says of the run that made it."""

    frame: Frame
    momenta: Float[np.ndarray, "beads 3"] | None = None
    temperature: float | None = None


def append_state(
    path: Path, frame: Frame, momenta: Float[np.ndarray, "beads 3"], temperature: float
) -> None:
    """Add a frame to a GSD file, with its velocities and the set temperature under `log/`."""
    set_point = np.full(len(frame), temperature, np.float32)
    append_frame(path, frame, {"velocity": momenta, "T_set": set_point})


def read_start(trajectory: Trajectory, index: int) -> Start:
    """A frame with its images, momenta and temperature, as far as its file records them.

    Those of polyjax's GSD files are read, and the velocities of HOOMD's, whose temperature is
    then the kinetic one. All beads have mass 1.
    """
    frame, (source, place) = trajectory[index], trajectory.entries[index]
    if not isinstance(source, GsdFile):
        return Start(frame)
    import gsd.hoomd  # the rest of polyjax works without it

    with gsd.hoomd.open(source.path) as snapshots:
        particles, log = snapshots[place].particles, snapshots[place].log
        # What a frame leaves out is filled in from the first, whose velocities are not its own.
        is_own = snapshots.file.chunk_exists(place, "particles/velocity")
    frame = replace(frame, positions=frame.positions + particles.image @ frame.box.matrix)
    if "particles/T_set" in log:
        return Start(frame, log["particles/velocity"], float(str(log["particles/T_set"][0])))
    if not (is_own and particles.velocity.any()):
        return Start(frame)
    momenta = particles.velocity * np.sqrt(particles.mass)[:, None]
    if not np.isfinite(momenta).all():
        raise PolyjaxError(
            f"{source.path} has a velocity that is not a number.", "Give another start."
        )
    return Start(frame, momenta, float(f"{np.mean(momenta**2):.3g}"))
