"""Records of cooling and heating, with and without a peak of the heat capacity."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit, ndtr

from benchmarks.calibration.cases import Family, Truths, correlated, log_uniform
from polyjax.crystal.measures import Measures
from polyjax.io.formats.thermo_records import make_rows

_Shape = Callable[[np.ndarray], np.ndarray]

# The share of the latent heat that is taken up, against the temperature in widths.
_PEAKS: list[_Shape] = [
    lambda u: expit(1.8 * u),
    ndtr,
    lambda u: np.exp(-np.exp(-u.clip(-9, 9))),
    lambda u: -np.expm1(-np.exp(u.clip(-30, 9))),
    lambda u: 0.5 + u / np.sqrt(4 + u**2) / 2,
]


def _record(random: np.random.Generator, effect: str) -> tuple[Measures, Truths]:
    count = int(log_uniform(random, 100, 3000))
    low, span = random.uniform(0.6, 1.0), random.uniform(0.1, 0.5)
    holds = random.choice([0, 0.25], 2, p=[0.7, 0.3])
    progress = np.linspace(-holds[0], 1 + holds[1], count).clip(0, 1)
    x = progress if random.random() < 0.5 else 1 - progress
    if effect == "hold":
        x = np.full(count, 0.5)
    if effect == "steps":
        x = np.round(x * (stairs := random.integers(3, 30))) / stairs
    place, width = random.uniform(0.3, 0.7), log_uniform(random, 0.012, 0.06)
    bend, step = random.uniform(-0.2, 0.2), random.uniform(0.3, 1) * (effect == "glass")
    noise = log_uniform(random, 0.003, 0.06)
    latent, shape = log_uniform(random, 0.2, 3) * (effect == "peak"), _PEAKS[random.integers(5)]

    def enthalpy(x: np.ndarray) -> np.ndarray:
        scaled = (x - place) / width
        return x + bend * x**2 + step * width * np.logaddexp(0, scaled) + latent * shape(scaled)

    def thermal() -> np.ndarray:
        """Collisions, the swing of a thermostat, and the slow relaxation of the chains."""
        period, memory = random.uniform(4, 40), log_uniform(random, 1, count / 15)
        parts = correlated(random, count, 0.1), correlated(random, count, 2 * period, period)
        return np.sqrt(random.dirichlet([1, 1, 1])) @ [*parts, correlated(random, count, memory)]

    heats = enthalpy(x) + noise * thermal()
    if effect == "transient":
        heats += random.uniform(-0.5, 0.5) * np.exp(-np.linspace(0, 1, count) / width)
    measured = low + span * (x + noise / 2 * thermal() * random.integers(2))
    rows = make_rows(100.0 * np.arange(count), T=measured, enthalpy=4 * span * heats)
    measures = Measures("length", "time")
    measures.of_record([rows], (0, 100.0 * count), False, None)
    fine = np.linspace(0, 1, 20_001)
    slopes = 4 * np.gradient(enthalpy(fine), fine)
    truths = {
        "heat_capacity_peak": slopes.max(),
        "heat_capacity_peak_T": low + span * fine[slopes.argmax()],
    }
    return measures, truths if effect == "peak" else dict.fromkeys(truths)


FAMILIES = [
    Family("a melt on a ramp", partial(_record, effect="none")),
    Family("a glass transition", partial(_record, effect="glass")),
    Family("a ramp that begins out of equilibrium", partial(_record, effect="transient")),
    Family("a melt cooled or heated in steps", partial(_record, effect="steps")),
    Family("a constant temperature", partial(_record, effect="hold")),
    Family("crystallising or melting on a ramp", partial(_record, effect="peak")),
]
