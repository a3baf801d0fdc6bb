"""The settings that a run goes on with: those given, or else its start's, or else the defaults."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from polyjax.config import AUTO, SimulationSettings
from polyjax.errors import PolyjaxError, check_choice
from polyjax.io.formats.lammps_table import read_angle_table
from polyjax.md import Langevin, NoseHoover
from polyjax.md.continuing import Start

_Settings = TypeVar("_Settings", bound=SimulationSettings)

_BELONGS_TO = {
    "friction": ("integrator", "langevin"),
    "pressure": ("integrator", "nose_hoover"),
    "bending": ("field", "kremer_grest"),
    "angle_table": ("field", "pva"),
    "angle_keyword": ("field", "pva"),
}
_NULL_IS_A_VALUE = ("angle_table", "umbrella_centres")


class Dynamics(NamedTuple):
    """Of one run, which stores them in its file. Those of another integrator or field are None."""

    integrator: str
    dt: float
    seed: int
    field: str
    friction: float | None = None
    pressure: float | None = None
    bending: float | None = None
    angle_table: str | None = None
    angle_keyword: str | None = None
    angle_rows: tuple[tuple[float, ...], ...] | None = None
    """The table itself, so that a continuation does not need its file."""
    umbrella_centre: float | None = None
    umbrella_stiffness: float | None = None
    umbrella_radius: float | None = None
    """That of the count, over the first side of the box, with which it scales."""

    @property
    def shared(self) -> "Dynamics":
        """What the runs of a batch must have in common."""
        return self._replace(seed=0, umbrella_centre=None if self.umbrella_centre is None else 0)

    @property
    def has_noise(self) -> bool:
        return bool(self.friction)

    def make_integrator(self) -> Langevin | NoseHoover:
        if self.friction is not None:
            return Langevin(self.friction)
        assert self.pressure is not None
        return NoseHoover(self.pressure)


def given(settings: SimulationSettings) -> dict[str, Any]:
    """The settings that the user has not left to a start or to the defaults."""
    return {
        key: value
        for key, value in vars(settings).items()
        if value != (AUTO if key in _NULL_IS_A_VALUE else None)
    }


def dynamics_of(
    settings: SimulationSettings, start: Start | None, defaults: dict[str, Any]
) -> Dynamics:
    """`defaults` has a value for each setting that the experiment knows."""
    own, recorded = given(settings), start.settings if start else {}
    known = {*defaults, "angle_rows", "umbrella_centre", "umbrella_radius"} & {*Dynamics._fields}
    values = {key: value for key, value in defaults.items() if value != AUTO}
    values |= {key: value for key, value in recorded.items() if value is not None}
    if "angle_table" in own:
        values |= {"angle_keyword": None, "angle_rows": None}
    elif own.get("angle_keyword", values.get("angle_keyword")) != values.get("angle_keyword"):
        values["angle_rows"] = None
    values = {key: value for key, value in (values | own).items() if key in known}
    if not hasattr(settings, "field"):  # the experiment is the choice of field
        values = {key: values[key] for key in values if hasattr(settings, key)}
        values["field"] = defaults["field"]
    check_choice("integrator", values["integrator"], ("langevin", "nose_hoover"))
    values |= {key: None for key, (kind, name) in _BELONGS_TO.items() if values[kind] != name}
    values["angle_rows"] = _angle_rows(values, "angle_table" in own)
    return Dynamics(**values)


def _angle_rows(values: dict[str, Any], is_given: bool) -> tuple[tuple[float, ...], ...] | None:
    table, keyword = values.get("angle_table"), values.get("angle_keyword")
    if table is None:
        if keyword is not None:
            raise PolyjaxError("angle_keyword is given without a table.", "Add angle_table=FILE.")
        return None
    if (rows := values.get("angle_rows")) is None:
        if not (is_given or Path(table).is_file()):
            raise PolyjaxError(
                f"The start ran with the angle table {table}, which is not there.",
                "Give it as angle_table=FILE, or angle_table=null for the fitted potential.",
            )
        rows = read_angle_table(Path(table), keyword).tolist()
    return tuple(map(tuple, rows))


def check_used(settings: SimulationSettings, runs: Sequence[Dynamics]) -> None:
    """Refuse a setting that would have no effect on any run."""
    for key, (kind, name) in _BELONGS_TO.items():
        if given(settings).get(key) is not None and all(getattr(r, kind) != name for r in runs):
            raise PolyjaxError(
                f"{key} belongs to another integrator or field than {getattr(runs[0], kind)}.",
                f"Choose {kind}={name}, or leave it out.",
            )


def assumed(settings: SimulationSettings, start: Start, dynamics: Dynamics) -> dict[str, Any]:
    """The defaults that a run takes for what its start does not record."""
    if start.settings:
        return {}
    keys = "field", "bending", "integrator", "friction", "pressure", "dt"
    left = [key for key in keys if hasattr(settings, key) and key not in given(settings)]
    return {key: value for key in left if (value := getattr(dynamics, key)) is not None}


def used_dynamics(settings: SimulationSettings, runs: Sequence[Dynamics]) -> dict[str, Any]:
    """By the keys of the settings, for a summary."""
    keys = [key for key in Dynamics._fields if hasattr(settings, key)]
    return {key: one_or_all(getattr(run, key) for run in runs) for key in keys}


def identity_of(
    settings: _Settings, starts: Iterable[Start], runs: Sequence[Dynamics], defaults: dict[str, Any]
) -> tuple[_Settings, str]:
    """The settings and the content by which `run_in` knows a command.

    They say what is run, however it was asked for: a default is left out though it was given, and
    what a start has brought is put in.
    """
    unset, used = type(settings)(), used_dynamics(settings, runs)
    # A seed of 0 is the same as none, unless it takes the place of a start's.
    is_other_seed = settings.seed or any(start.settings.get("seed") for start in starts)
    used["seed"] = settings.seed if is_other_seed else None
    differ = [key for key, value in used.items() if isinstance(value, list)]
    for key, value in used.items():
        if value is None or key in differ or (key != "seed" and value == defaults[key]):
            used[key] = getattr(unset, key)
    centres = given(settings).get("umbrella_centres")
    if hasattr(settings, "umbrella_centres"):
        used["umbrella_centres"] = AUTO if centres is None else centres
    has_brought_umbrella = centres is None and any(r.umbrella_centre is not None for r in runs)
    return replace(settings, **used), repr(runs) if differ or has_brought_umbrella else ""


def one_or_all(values: Iterable[Any]) -> Any:
    """The value that all runs share, or else a list of the different ones."""
    different = list(dict.fromkeys(values))
    return different[0] if len(different) == 1 else different
