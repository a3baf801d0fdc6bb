"""The types of all settings. Their values and meanings stand in `configs/`.

None means that a setting was not given, so that a stored model, a start or the data decide.
"""

from dataclasses import dataclass, field
from typing import Any

from polyjax.crystal import ROBUST, Method
from polyjax.defaults import defaults
from polyjax.io.inputs import DataSettings
from polyjax.store.command import RunSettings

AUTO = "auto"
"""In place of None, for a setting whose null turns off what a start has."""

_CRYSTAL, _MORPHOLOGY, _SIMULATION, _COPOLYMER, _SEQUENCES = (
    defaults(f"experiment/{name}")
    for name in ("crystal_ae", "morphology", "simulation", "copolymer_md", "sequences")
)


@dataclass
class PartSettings(RunSettings):
    parts: int | None = None
    part: int | None = None


@dataclass
class CrystalDataSettings(DataSettings):
    thermo: Any = None


@dataclass
class CrystalLengths:
    R_max: float = _CRYSTAL["scaled"]["R_max"]
    dr: float = _CRYSTAL["scaled"]["dr"]
    compactness_radius: float = _CRYSTAL["scaled"]["compactness_radius"]


@dataclass
class CrystalSettings(PartSettings):
    data: CrystalDataSettings = field(default_factory=CrystalDataSettings)
    model: str | None = None
    method: Method = ROBUST
    scaled: CrystalLengths = field(default_factory=CrystalLengths)
    R_max: float | None = None
    dr: float | None = None
    n_max: int | None = None
    chord: int | None = None
    trans_angle: float | None = None
    sl_threshold: int | None = None
    ao_threshold: float | None = None
    compactness_radius: float | None = None
    link_distance: float | None = None
    smallest_domain: int = _CRYSTAL["smallest_domain"]
    local_order: bool = _CRYSTAL["local_order"]
    T_start: float | None = None
    T_end: float | None = None
    pressure: float | None = None
    axis: Any = None
    labels_format: str = _CRYSTAL["labels_format"]
    merge: str | None = None
    figures: str | None = None
    figure_column: str = _CRYSTAL["figure_column"]


@dataclass
class InspectSettings(RunSettings):
    data: DataSettings = field(default_factory=DataSettings)


@dataclass
class MorphologyLengths:
    r_cut: float = _MORPHOLOGY["scaled"]["r_cut"]


@dataclass
class MorphologySettings(RunSettings):
    data: DataSettings = field(default_factory=DataSettings)
    model: str | None = None
    fit_map: bool | None = None
    scaled: MorphologyLengths = field(default_factory=MorphologyLengths)
    r_cut: float | None = None
    bins: int | None = None
    beads_per_site: int | None = None
    site: str | None = None
    training_sites: int = _MORPHOLOGY["training_sites"]
    align_to: str | None = None
    published: str | None = None
    landmarks: str | None = None
    alpha: float | None = None
    trajectories: bool | None = None
    measures: bool = _MORPHOLOGY["measures"]
    sticky_type: Any = None
    sites_format: str = _MORPHOLOGY["sites_format"]
    figures: str | None = None
    figure_column: str = _MORPHOLOGY["figure_column"]


@dataclass
class SimulationSettings(RunSettings):
    seed: int | None = None  # type: ignore[assignment]
    n_chains: int | None = None
    chain_length: int | None = None
    start: Any = None
    topology: str | None = None
    new_momenta: bool = _SIMULATION["new_momenta"]
    T_start: float | None = None
    T_end: float | None = None
    steps: int | None = None
    schedule: Any = None
    dt: float | None = None
    frames: int = _SIMULATION["frames"]
    frame_spacing: str = _SIMULATION["frame_spacing"]
    thermo_every: int | None = None
    integrator: str | None = None
    pressure: float | None = None
    friction: float | None = None


@dataclass
class CrystalMdSettings(SimulationSettings):
    equilibration_steps: int | None = None
    angle_table: str | None = AUTO
    angle_keyword: str | None = None
    field: str | None = None
    bending: float | None = None
    density: float | None = None
    replicas: int = defaults("experiment/crystal_md")["replicas"]
    umbrella_centres: Any = AUTO
    umbrella_stiffness: float | None = None


@dataclass
class CopolymerMdSettings(SimulationSettings, PartSettings):
    sequence: Any = None
    sequences: str | None = None
    replicas: int = _COPOLYMER["replicas"]
    shared_start: bool = _COPOLYMER["shared_start"]
    density: float | None = None


@dataclass
class SequencesSettings(RunSettings):
    chain_length: int = _SEQUENCES["chain_length"]
    n_sticky: int | None = None
    sampling: str | None = None
    count: int | None = None
    candidates: int | None = None
    steps: int = _SEQUENCES["steps"]
