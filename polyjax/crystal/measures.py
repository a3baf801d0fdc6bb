"""The numbers that a paper reports, each with its uncertainty or the reason why it is left out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float

from polyjax.crystal.growth import Avrami, Track, fit_avrami, growth_rates, growth_tracks
from polyjax.crystal.heat import HeatCapacity, heat_capacity
from polyjax.crystal.hermans import PHASES, hermans_estimate
from polyjax.crystal.labelling import LabelledFrame
from polyjax.crystal.passage import FirstPassage, first_passage
from polyjax.crystal.runs import Run, clocks
from polyjax.crystal.segments import Segment
from polyjax.crystal.shapes import FEWEST_STEMS, PARALLEL
from polyjax.crystal.stack import Profile
from polyjax.estimates import Estimate, NotMeasurable
from polyjax.io.energies import Energies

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
    "heat_capacity_peak": "energy/temperature",
    "heat_capacity_peak_T": "temperature",
}

_NOTABLE_NUCLEUS = 0.05  # of the beads of the frame's largest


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
    has_enthalpy: bool = False

    def of_runs(self, runs: Sequence[Run], seed: int) -> None:
        with self._trying("nucleation_rate", "critical_size", "zeldovich_factor"):
            self._nucleation(runs, seed)
        with self._trying("growth_rate_across", "growth_rate_along"):
            self.tracks = growth_tracks(runs, clocks(runs))
            rates = growth_rates(self.tracks)
            self.found["growth_rate_across"], self.found["growth_rate_along"] = rates
        with self._trying("avrami_exponent", "half_time"):
            self._avrami(runs)

    def of_frame(
        self, labelled: LabelledFrame, axis: Float[np.ndarray, "3"], bond_length: float
    ) -> None:
        stems, shapes, frame = labelled.stems, labelled.shapes, labelled.frame
        for phase, name in enumerate(PHASES):
            with self._trying(f"hermans_{name}"):
                self.found[f"hermans_{name}"] = hermans_estimate(labelled.moments, axis, phase)
        of_lamellae = "lamellar_thickness", "chain_tilt", "long_period", "interphase"
        with self._trying("stem_length", "adjacent_reentry", *of_lamellae):
            if len(stems.beads) < 2:
                raise NotMeasurable("There are no stems.")
            if labelled.domains.nematic_order[0] <= PARALLEL:
                raise NotMeasurable("The chains wander over the lattice, and form no stems.")
            self.found["stem_length"] = Estimate.mean(stems.lengths)
            with self._trying("adjacent_reentry"):
                if not (loops := int((stems.followed_by == Segment.LOOP).sum())):
                    raise NotMeasurable("No chain folds back into its domain.")
                likely = (stems.is_adjacent.sum() + 1) / (loops + 2)  # never quite 0 or 1
                self.found["adjacent_reentry"] = Estimate.of(
                    stems.is_adjacent.sum() / loops, np.sqrt(likely * (1 - likely) / loops)
                )
            if np.isnan(shapes.thickness[0]):
                raise NotMeasurable(
                    "The crystal goes on beyond its stems, or they cross the box: it has no faces."
                    if (stems.domains == 1).sum() >= FEWEST_STEMS
                    else f"The largest domain has fewer than {FEWEST_STEMS} stems."
                )
            sizes = labelled.domains.sizes
            large = ~np.isnan(shapes.thickness) & (sizes >= sizes[0] / 4)
            for name, values, errors in (
                ("lamellar_thickness", shapes.thickness, shapes.thickness_error),
                ("chain_tilt", shapes.tilt, shapes.tilt_error),
            ):
                self.found[name] = Estimate.mean(values[large], errors[large])
            ae = np.asarray(labelled.labels.ae)
            self.profile = Profile.along(
                shapes.normals[0],
                frame.positions[ae >= 0],
                ae[ae >= 0] == 1,
                frame.box,
                bond_length,
            )
            self.found["interphase"] = self.profile.interphase
            self.found["long_period"] = self.profile.long_period

    def of_record(self, energies: Energies | None) -> None:
        with self._trying("heat_capacity_peak", "heat_capacity_peak_T"):
            if energies is None:
                raise NotMeasurable("There is no data.thermo with the energy of this run.")
            self.heat = heat_capacity(energies.temperatures, energies.values)
            self.has_enthalpy = energies.is_enthalpy
            height, self.found["heat_capacity_peak_T"] = self.heat.peak
            if not energies.is_enthalpy:
                raise NotMeasurable(
                    "The record gives no enthalpy; for one in reduced units, give pressure=."
                )
            self.found["heat_capacity_peak"] = height

    def unit(self, name: str) -> str:
        return UNITS[name].format(length=self.length_unit, time=self.time_unit)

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

    def _nucleation(self, runs: Sequence[Run], seed: int) -> None:
        times = clocks(runs)
        if len({run.kinetics.n_beads for run in runs}) > 1:
            raise NotMeasurable("The runs differ in size, and so in how long they wait.")
        # Of the melt, before the crystal has shrunk it.
        volume = np.mean([run.volumes[: run.kinetics.onset].mean() for run in runs])
        sizes = [run.nuclei.largest for run in runs]
        passage = self.passage = first_passage(times, sizes, float(volume), seed)
        self.found["nucleation_rate"] = passage.estimate("rate")
        if np.isnan(passage.critical_size):
            raise NotMeasurable(
                "Nuclei are beyond the critical size when they are first seen: save frames more "
                "often, or lower smallest_domain."
            )
        self.found["critical_size"] = passage.estimate("critical_size")
        self.found["zeldovich_factor"] = passage.estimate("zeldovich")

    def _avrami(self, runs: Sequence[Run]) -> None:
        reasons = []
        for run, clock in zip(runs, clocks(runs), strict=True):
            try:
                self.avrami.append(fit_avrami(clock, run.kinetics.fraction[:, 0], _nuclei(run)))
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


def _nuclei(run: Run) -> int:
    """The most domains that grow at one time, without the specks that flicker around them."""
    most = 0
    for count, sizes, later in zip(
        run.nuclei.counts, run.nuclei.sizes, run.nuclei.sizes[1:], strict=False
    ):
        least = _NOTABLE_NUCLEUS * max(sizes.values(), default=0)
        growing = sum(least < size < later.get(name, 0) for name, size in sizes.items())
        most = max(most, round(growing * count / max(len(sizes), 1)))
    return most
