"""The temperatures and energies of the analysed frames, as the settings give them."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from polyjax import samples
from polyjax.config import CrystalSettings
from polyjax.errors import PolyjaxError
from polyjax.io import Trajectory
from polyjax.io.formats.thermo_records import Rows, read_record
from polyjax.io.reading import find_files
from polyjax.io.thermo import match_records, ramp_temperatures, records_by_run


def thermo_files(settings: CrystalSettings) -> list[Path]:
    given = settings.data.thermo
    if given is None:
        return []
    return find_files([str(each) for each in (given if isinstance(given, list) else [given])])


@dataclass(frozen=True, eq=False)
class Temperatures:
    source: Any
    """`data.thermo` as it is used."""
    temperatures: Float[np.ndarray, " frames"] | None
    of_run: defaultdict[int, tuple[list[Rows], tuple[float, float]]]
    """By a run's number: the stages of its records, and the span of its frames on their clock."""

    @classmethod
    def of(
        cls, settings: CrystalSettings, whole: Trajectory, analysed: Trajectory
    ) -> "Temperatures":
        ramp = [each for each in (settings.T_start, settings.T_end) if each is not None]
        source, files = settings.data.thermo, thermo_files(settings)
        if len(ramp) == 1 or (ramp and files):
            raise PolyjaxError(
                "The temperature is given in part, or twice.",
                "Give both T_start and T_end, or data.thermo alone.",
            )
        of_run = defaultdict[int, tuple[list[Rows], tuple[float, float]]](lambda: ([], (0, 0)))
        if not ramp and not files:
            if set(whole.files) != {samples.PVA_TRAJECTORY}:
                return cls(None, None, of_run)
            source, files = str(samples.PVA_THERMO), [samples.PVA_THERMO]
        by_run = records_by_run(whole, list(map(read_record, files))) if files else []
        of_frame, numbers = dict[Any, float](), analysed.runs
        for place, span in enumerate(whole.run_spans):
            run = whole[span.start : span.stop]
            if (number := run.entries[0].run) not in numbers:
                continue
            if files:
                values, stages = match_records(run, by_run[place])
                own = analysed[np.flatnonzero(numbers == number).tolist()]
                clock = own.times if by_run[place][0].is_by_time else own.steps
                of_run[number] = stages, (float(clock.min()), float(clock.max()))
            else:
                values = ramp_temperatures(run, *ramp)
            of_frame.update(zip(run.entries, values, strict=True))
        return cls(source, np.array([of_frame[each] for each in analysed.entries]), of_run)
