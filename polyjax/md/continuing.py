"""What a GSD frame holds beside its positions, so that a later run can go on from it."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.io import read
from polyjax.io.hoomd_gsd import GsdFile, append_frame
from polyjax.system.frame import Frame

_T_SET = "particles/T_set"


class Start(NamedTuple):
    """A frame to simulate from, and what its file says of the run that made it."""

    frame: Frame
    momenta: Float[np.ndarray, "beads 3"] | None = None
    temperature: float | None = None


def append_state(
    path: Path, frame: Frame, momenta: Float[np.ndarray, "beads 3"], temperature: float
) -> None:
    """Add a frame to a GSD file, with its velocities and the set temperature under `log/`."""
    columns = {"velocity": momenta, "T_set": np.full(len(frame), temperature, np.float32)}
    # gsd cannot read a file whose first frame lacks them, as in a run that version 0.2 began.
    is_bare = path.exists() and _T_SET not in _snapshot(path, 0).log
    append_frame(path, frame, {} if is_bare else columns)


def read_start(path: Path | str, topology: str | None = None, index: int = -1) -> Start:
    """A file's frame with its images, momenta and temperature, as far as the file records them.

    Those of polyjax's GSD files are read, and the velocities of HOOMD's, whose temperature is
    then the kinetic one.

    Args:
        path: Any trajectory or structure that `polyjax.read` opens.
        topology: A file with the bonds, where that one has none.
        index: The frame; by default the last.
    """
    trajectory = read(path, topology)
    frame, source = trajectory[index], trajectory.sources[0]
    if not isinstance(source, GsdFile):
        return Start(frame)
    snapshot = _snapshot(source.path, index)
    particles, log = snapshot.particles, snapshot.log
    frame = replace(frame, positions=frame.positions + particles.image @ frame.box.matrix)
    if _T_SET in log:
        return Start(frame, log["particles/velocity"], float(str(log[_T_SET][0])))
    # gsd fills in what a frame leaves out from the first, whose velocities are not this one's.
    is_inherited = index % len(source) and np.array_equal(
        particles.velocity, _snapshot(source.path, 0).particles.velocity
    )
    if is_inherited or not particles.velocity.any():
        return Start(frame)
    momenta = particles.velocity * np.sqrt(particles.mass)[:, None]  # as for beads of mass 1
    if not np.isfinite(momenta).all():
        raise PolyjaxError(
            f"{source.path} has a velocity that is not a number.", "Give another start."
        )
    return Start(frame, momenta, float(f"{np.mean(momenta**2):.3g}"))


def _snapshot(path: Path, index: int) -> Any:
    import gsd.hoomd  # the rest of polyjax works without it

    with gsd.hoomd.open(path) as snapshots:
        return snapshots[index]
