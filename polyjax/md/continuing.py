"""What a GSD frame holds beside its positions, so that a later run can go on from it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from polyjax.errors import PolyjaxError
from polyjax.io import read
from polyjax.io.formats.hoomd_gsd import TIME, GsdFile, append_frame
from polyjax.system.frame import Frame

_VELOCITY, _T_SET = "particles/velocity", "particles/T_set"
_THERMOSTAT, _SETTINGS = "polyjax/thermostat", "polyjax/settings"


class Start(NamedTuple):
    """A frame to simulate from, and what its file says of the run that made it."""

    frame: Frame
    momenta: Float[np.ndarray, "beads 3"] | None = None
    temperature: float | None = None
    thermostat: Float[np.ndarray, "7"] | None = None
    """As `Simulation.thermostats` gives it."""
    settings: Mapping[str, Any] = {}
    """The run's field, integrator and so on, by the keys of the command line."""


def append_state(
    path: Path,
    frame: Frame,
    momenta: Float[np.ndarray, "beads 3"],
    temperature: float,
    thermostat: Float[np.ndarray, "7"] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Add a frame to a GSD file, with the rest of a `Start` and its time under `log/`."""
    log = {
        _VELOCITY: momenta,
        _T_SET: np.full(len(frame), temperature, np.float32),
        _THERMOSTAT: thermostat,
        TIME: None if frame.time is None else np.array([frame.time]),
    }
    if path.exists():
        # gsd cannot read a file whose first frame lacks one, as in a run that 0.2 or 0.3 began.
        begun = _snapshot(path, 0).log
        log = {name: values for name, values in log.items() if name in begun}
    elif settings:  # gsd gives them to the later frames too
        log[_SETTINGS] = np.frombuffer(json.dumps(settings).encode(), np.uint8)
    append_frame(path, frame, {name: each for name, each in log.items() if each is not None})


def read_start(path: Path | str, topology: str | None = None, index: int = -1) -> Start:
    """A file's frame with its images and the state of its run, as far as the file records them.

    All is read from polyjax's GSD files. Of HOOMD's, the velocities are, and the temperature is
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
        temperature = float(str(log[_T_SET][0]))
        return Start(frame, log[_VELOCITY], temperature, log.get(_THERMOSTAT), _settings(log, path))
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


def _settings(log: Mapping[str, np.ndarray], path: Path | str) -> dict[str, Any]:
    try:
        return json.loads(log[_SETTINGS].tobytes()) if _SETTINGS in log else {}
    except ValueError:
        raise PolyjaxError(
            f"The settings that {path} records are damaged.", "Copy the file again."
        ) from None


def _snapshot(path: Path, index: int) -> Any:
    import gsd.hoomd  # the rest of polyjax works without it

    with gsd.hoomd.open(path) as snapshots:
        return snapshots[index]
