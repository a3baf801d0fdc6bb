"""Every setting of every experiment, as plain dataclasses. None means: choose from the data."""

from dataclasses import dataclass, field
from typing import Any

from polyjax.crystal import ROBUST, Method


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
