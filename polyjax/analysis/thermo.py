"""The temperatures and energies of the analysed frames, as the settings give them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from polyjax import samples
from polyjax.config import CrystalSettings
from polyjax.errors import PolyjaxError
from polyjax.io import Trajectory
from polyjax.io.energies import Energies, read_energies
from polyjax.io.reading import find_files
from polyjax.io.thermo import ramp_temperatures, recorded_temperatures


def thermo_files(settings: CrystalSettings) -> list[Path]:
    given = settings.data.thermo
    if given is None:
        return []
    return find_files([str(each) for each in (given if isinstance(given, list) else [given])])


@dataclass(frozen=True, eq=False)
class Thermo:
    source: Any
    """`data.thermo` as it is used."""
    temperatures: Float[np.ndarray, " frames"] | None
    records: dict[int, Path]
    """Of each run, by its number."""

    @classmethod
    def of(cls, settings: CrystalSettings, whole: Trajectory, analysed: Trajectory) -> "Thermo":
        ramp = [each for each in (settings.T_start, settings.T_end) if each is not None]
        source, files, spans = settings.data.thermo, thermo_files(settings), whole.run_spans
        if len(ramp) == 1 or (ramp and files):
            raise PolyjaxError(
                "The temperature is given in part, or twice.",
                "Give both T_start and T_end, or data.thermo alone.",
            )
        if not ramp and not files:
            if set(whole.files) != {samples.PVA_TRAJECTORY}:
                return cls(None, None, {})
            source, files = str(samples.PVA_THERMO), [samples.PVA_THERMO]
        if len(files) not in (0, 1, len(spans)):
            raise PolyjaxError(
                f"data.thermo names {len(files)} files, and the frames make {len(spans)} "
                f"run{'s' * (len(spans) > 1)}.",
                "Give one record for each run, in their order, or one for all.",
            )
        records, of_frame, wanted = {}, dict[Any, float](), set(analysed.runs.tolist())
        for place, span in enumerate(spans):
            run = whole[span.start : span.stop]
            if (number := run.entries[0].run) not in wanted:
                continue
            if files:
                records[number] = files[place % len(files)]
                values = recorded_temperatures(run, records[number])
            else:
                values = ramp_temperatures(run, *ramp)
            of_frame.update(zip(run.entries, values, strict=True))
        return cls(source, np.array([of_frame[each] for each in analysed.entries]), records)

    def energies(self, run: Trajectory, pressure: float | None) -> Energies | None:
        record = self.records.get(run.entries[0].run)
        return None if record is None else read_energies(record, run.files[0], pressure)
