"""Every setting of every experiment, as plain dataclasses. None means: choose from the data."""

from dataclasses import dataclass, field
from typing import Any

from polyjax.crystal import ROBUST, Method
from polyjax.morphology.fit import TRAINING_SITES


@dataclass
class DataSettings:
    path: Any = None
    """A file, a glob or a list of them; by default a sample."""
    topology: str | None = None
    frames: str | None = None
    """start:stop:step, as a Python slice."""


@dataclass
class RunSettings:
    output: str | None = None
    overwrite: bool = False
    seed: int = 0


@dataclass
class CrystalDataSettings(DataSettings):
    thermo: str | None = None
    """A CSV file with the columns step and T."""


@dataclass
class CrystalSettings(RunSettings):
    data: CrystalDataSettings = field(default_factory=CrystalDataSettings)
    model: str | None = None
    method: Method = ROBUST
    R_max: float | None = None
    dr: float | None = None
    n_max: int | None = None
    chord: int | None = None
    trans_angle: float | None = None
    sl_threshold: int | None = None
    ao_threshold: float | None = None
    compactness_radius: float | None = None
    T_start: float | None = None
    T_end: float | None = None
    labels_format: str = "lammpstrj"


@dataclass
class MorphologySettings(RunSettings):
    data: DataSettings = field(default_factory=DataSettings)
    model: str | None = None
    r_cut: float | None = None
    bins: int | None = None
    beads_per_site: int | None = None
    site: str | None = None
    training_sites: int = TRAINING_SITES
    align_to: str | None = None
    """A CSV file with another map's Z0 and Z1 for some of the frames."""
    published: str | None = None
    """The same for the paper's own map, whose archetypes then give names."""
    landmarks: str | None = None
    """A CSV file with a name for some of the frames."""
    alpha: float | None = None
    trajectories: bool | None = None
    measures: bool = True
    sticky_type: str = "A"
    sites_format: str = "lammpstrj"


def flatten(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under the dotted keys that the command line uses."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
