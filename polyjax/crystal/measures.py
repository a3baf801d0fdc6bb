"""The numbers that a paper reports, each with its uncertainty or the reason why it is left out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float

from polyjax.crystal.calorimetry.heat import HeatCapacity
from polyjax.crystal.calorimetry.ramps import find_ramp
from polyjax.crystal.kinetics.avrami import Avrami, count_nuclei, fit_avrami
from polyjax.crystal.kinetics.conditions import clocks
from polyjax.crystal.kinetics.growth import Track, growth_rates, growth_tracks
from polyjax.crystal.kinetics.nucleation import COVERAGE, FirstPassage, first_passage
from polyjax.crystal.kinetics.runs import Run
from polyjax.crystal.lamellae.folding import (
    adjacent_reentry,
    face_error,
    large_domains,
    stem_length,
    thickness_and_tilt,
)
from polyjax.crystal.lamellae.hermans import PHASES, hermans_estimate
from polyjax.crystal.lamellae.stack import NO_LAYERS, Profile
from polyjax.crystal.records import LabelledFrame
from polyjax.estimates import STANDARD, Estimate, NotMeasurable
from polyjax.io.formats.thermo_records import Rows

UNITS = {
    "nucleation_rate": "1/({length}³ {time})",
    "critical_size": "beads",
    "zeldovich_factor": "1/bead",
    "growth_rate_across": "{length}/{time}",
    "growth_rate_along": "{length}/{time}",
    "avrami_exponent": "",
    "half_time": "{time}",
    "stem_length": "{length}",
    "lamellar_thickness": "{length}",
    "chain_tilt": "degrees",
    "adjacent_reentry": "share of loops",
    "long_period": "{length}",
    "interphase": "{length}",
    "hermans_crystal": "",
    "hermans_amorphous": "",
    "heat_capacity_peak": "{heat}",
    "heat_capacity_peak_T": "temperature",
}

_OF_NUCLEATION = "nucleation_rate", "critical_size", "zeldovich_factor"


def coverage(name: str) -> float:
    """How often the range of a measure should hold the truth."""
    return COVERAGE if name in _OF_NUCLEATION else STANDARD


@dataclass(eq=False)
class Measures:
    """Filled in by its `of_...` methods. The curves behind the numbers are kept for the report."""

    length_unit: str
    time_unit: str
    found: dict[str, Estimate] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    passage: FirstPassage | None = None
    tracks: list[Track] = field(default_factory=list)
    avrami: list[Avrami] = field(default_factory=list)
    profile: Profile | None = None
    heat: HeatCapacity | None = None

    def of_runs(self, runs: Sequence[Run], seed: int) -> None:
        of_growth, of_avrami = (
            ("growth_rate_across", "growth_rate_along"),
            ("avrami_exponent", "half_time"),
        )
        with self._trying(*_OF_NUCLEATION, *of_growth, *of_avrami):
            times = clocks(runs)
            with self._trying(*_OF_NUCLEATION):
                self._nucleation(runs, times, seed)
            with self._trying(*of_growth):
                self.tracks = growth_tracks(runs, times)
                self.found.update(zip(of_growth, growth_rates(self.tracks), strict=True))
            self._avrami(runs, times)

    def of_frame(
        self, labelled: LabelledFrame, axis: Float[np.ndarray, "3"] | None, bond_length: float
    ) -> None:
        """Without an `axis`, Hermans' factors are about the one that the chains prefer."""
        domains, stems, shapes = labelled.domains, labelled.domains.stems, labelled.shapes
        for phase, name in enumerate(PHASES):
            with self._trying(f"hermans_{name}"):
                self.found[f"hermans_{name}"] = hermans_estimate(
                    labelled.moments, axis, phase, domains
                )
        of_lamellae = "lamellar_thickness", "chain_tilt", "long_period", "interphase"
        with self._trying("stem_length", "adjacent_reentry", *of_lamellae):
            chosen = large_domains(domains, stems, shapes)
            self.found["stem_length"] = stem_length(stems, chosen)
            with self._trying("adjacent_reentry"):
                self.found["adjacent_reentry"] = adjacent_reentry(stems, chosen)
            thickness, self.found["chain_tilt"] = thickness_and_tilt(stems, shapes, chosen)
            self.found["lamellar_thickness"] = thickness
            if np.isfinite(shapes.radius[0]):  # it does not meet its own image
                raise NotMeasurable(NO_LAYERS)
            ae = np.asarray(labelled.labels.ae)
            self.profile = Profile.along(
                shapes.normals[0],
                labelled.frame.positions[ae >= 0],
                ae[ae >= 0] == 1,
                labelled.frame.box,
                bond_length,
            )
            self.found["interphase"] = self.profile.interphase.widened(face_error(stems, chosen))
            self.found["long_period"] = self.profile.long_period

    def of_record(
        self,
        stages: list[Rows],
        span: tuple[float, float],
        is_box_fixed: bool,
        pressure: float | None,
    ) -> None:
        """`span` is that of the analysed frames, on the clock of the record."""
        with self._trying("heat_capacity_peak", "heat_capacity_peak_T"):
            if not stages:
                raise NotMeasurable("No data.thermo is given.")
            self.heat = HeatCapacity.along(find_ramp(stages, *span), is_box_fixed, pressure)
            self.found["heat_capacity_peak_T"] = self.heat.peak_temperature
            self.found["heat_capacity_peak"] = self.heat.peak_height

    def unit(self, name: str) -> str:
        heat = self.heat.unit if self.heat else "energy/temperature"
        return UNITS[name].format(length=self.length_unit, time=self.time_unit, heat=heat)

    def summary(self) -> dict[str, Any]:
        return {
            "measures": {
                name: self.found[name]._asdict() | {"unit": self.unit(name)}
                for name in UNITS
                if name in self.found
            },
            "left_out": {name: self.left_out[name] for name in UNITS if name in self.left_out},
        }

    def table(self) -> dict[str, Any]:
        """The columns of measures.csv."""
        values = np.array([self.found.get(name, [np.nan] * 3) for name in UNITS])
        return {
            "measure": list(UNITS),
            **dict(zip(Estimate._fields, values.T, strict=True)),
            "unit": list(map(self.unit, UNITS)),
            "left_out": [self.left_out.get(name) for name in UNITS],
            "coverage": [round(coverage(name), 2) for name in UNITS],
        }

    def growth_table(self) -> dict[str, Any]:
        """The columns of growth.csv."""
        rows = [
            (
                t.domain,
                t.times[0],
                t.times[-1],
                t.across.value,
                t.across.error,
                t.along.value,
                t.along.error,
                t.run,
            )
            for t in self.tracks
        ]
        names = "domain", "start", "end", "across", "across_error", "along", "along_error", "run"
        return {name: [row[column] for row in rows] for column, name in enumerate(names)}

    @contextmanager
    def _trying(self, *names: str) -> Iterator[None]:
        try:
            yield
        except NotMeasurable as reason:
            for name in set(names) - set(self.found):
                self.left_out.setdefault(name, str(reason))

    def _nucleation(self, runs: Sequence[Run], times: list[np.ndarray], seed: int) -> None:
        if len({run.kinetics.n_beads for run in runs}) > 1:
            raise NotMeasurable("The runs differ in size, and so in how long they wait.")
        # Of the melt, before the crystal has shrunk it.
        volumes = np.concatenate([run.volumes[: run.kinetics.onset] for run in runs])
        if np.isnan(volumes).mean() > 0.5:
            raise NotMeasurable("The melt is too thin to have a volume.")
        sizes = [run.nuclei.largest for run in runs]
        passage = self.passage = first_passage(times, sizes, float(np.nanmean(volumes)), seed)
        self.found["nucleation_rate"] = passage.estimate("rate")
        if np.isnan(passage.critical_size):
            raise NotMeasurable(
                "Nuclei pass the critical size between two frames, or before they are seen: save "
                "frames more often, or lower smallest_domain."
            )
        self.found["critical_size"] = passage.estimate("critical_size")
        self.found["zeldovich_factor"] = passage.estimate("zeldovich")

    def _avrami(self, runs: Sequence[Run], times: list[np.ndarray]) -> None:
        reasons = []
        for run, clock in zip(runs, times, strict=True):
            try:
                self.avrami.append(
                    fit_avrami(clock, run.kinetics.fraction[:, 0], count_nuclei(run))
                )
            except NotMeasurable as reason:
                reasons.append(reason)
        if len(reasons) > len(self.avrami):  # the few that fit would be no fair sample
            self.avrami.clear()
            raise reasons[0]
        for name, fits in (
            ("avrami_exponent", [each.exponent for each in self.avrami]),
            ("half_time", [each.half_time for each in self.avrami]),
        ):
            self.found[name] = Estimate.mean([e.value for e in fits], [e.error for e in fits])
