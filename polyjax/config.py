"""Every setting of every experiment, as plain dataclasses. None means: choose from the data."""

from dataclasses import dataclass, field
from typing import Any

from polyjax.crystal import ROBUST, Method
from polyjax.crystal.domains import SMALLEST_DOMAIN
from polyjax.md import Langevin, NoseHoover
from polyjax.md.bursts import BURST_STEPS
from polyjax.md.simulation import DEFAULT_DT
from polyjax.morphology.fit import TRAINING_SITES


@dataclass
class DataSettings:
    path: Any = None
    """A file, a glob or a list of them; by default a sample."""
    topology: str | None = None
    frames: str | None = None
    """start:stop:step, as a Python slice."""
    types: Any = None
    """A type or a list of them: only these beads are read."""
    molecules: Any = None
    """The same for molecule numbers, and ranges such as 1-20."""
    runs: str | None = None
    """joined: the files are stages of one run, in the order given. separate: each is a run."""
    periodic: Any = None
    """Three booleans, for formats that do not record open sides."""


@dataclass
class RunSettings:
    output: str | None = None
    overwrite: bool = False
    seed: int = 0


@dataclass
class PartSettings(RunSettings):
    parts: int | None = None
    """The jobs that the work is split over."""
    part: int | None = None
    """Which of them this is, from 0."""


@dataclass
class CrystalDataSettings(DataSettings):
    thermo: str | None = None
    """Temperatures: a CSV file with step and T, a LAMMPS log or fix ave/time file, or an .xvg."""


@dataclass
class CrystalSettings(PartSettings):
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
    link_distance: float | None = None
    smallest_domain: int = SMALLEST_DOMAIN
    local_order: bool = False
    """Adds the columns p2, q4, q6, q4_avg and q6_avg to the labels."""
    T_start: float | None = None
    T_end: float | None = None
    labels_format: str = "lammpstrj"
    merge: str | None = None
    """The output of a split run, whose parts are to be joined."""


@dataclass
class InspectSettings(RunSettings):
    data: DataSettings = field(default_factory=DataSettings)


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


@dataclass
class SimulationSettings(RunSettings):
    n_chains: int | None = None
    chain_length: int | None = None
    start: Any = None
    """A file whose last frame is the start, in place of random chains."""
    topology: str | None = None
    """The start's bonds, where it has none."""
    new_momenta: bool = False
    """Draws the momenta from the seed, though the start has some."""
    T_start: float | None = None
    T_end: float | None = None
    steps: int | None = None
    schedule: Any = None
    """In place of the last three, a list of [T_start, T_end, steps] and [T, steps]."""
    dt: float = DEFAULT_DT
    frames: int = 20
    """After the one at step 0."""
    frame_spacing: str = "linear"
    thermo_every: int | None = None


@dataclass
class CrystalMdSettings(SimulationSettings):
    pressure: float = NoseHoover.pressure
    equilibration_steps: int | None = None
    angle_table: str | None = None
    angle_keyword: str | None = None
    """Which table of that file, if it has several."""


@dataclass
class CopolymerMdSettings(SimulationSettings, PartSettings):
    sequence: Any = None
    """Letters A and B, or a list of such sequences."""
    sequences: str | None = None
    """A file with a sequence in each row."""
    replicas: int = 1
    shared_start: bool = False
    density: float | None = None
    friction: float = Langevin.friction


@dataclass
class SequencesSettings(RunSettings):
    chain_length: int = 20
    n_sticky: int | None = None
    """The A beads of a chain; by default three in five."""
    sampling: str | None = None
    """all, random or kmeans; by default random if there is a count."""
    count: int | None = None
    candidates: int | None = None
    """How many sequences, drawn at random, k-means chooses from."""
    steps: int = BURST_STEPS


def flatten(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under the dotted keys that the command line uses."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
