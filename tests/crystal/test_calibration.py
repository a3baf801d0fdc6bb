"""Every entry of measures.csv on a few of the benchmark's cases, with its effect and without."""

from functools import cache
from itertools import chain

import pytest

from benchmarks.calibration import frames, kinetics, records
from benchmarks.calibration.cases import tally
from polyjax.crystal.measures import UNITS, coverage

# The bundles would each train a model of their own.
_FRAMES = [family for family in frames.FAMILIES if "bundle" not in family.name]
_CASES = {
    kinetics.NUCLEATION + kinetics.GROWTH + kinetics.AVRAMI: (kinetics.FAMILIES, 20),
    frames.STEMS + frames.LAYERS + frames.OTHERS: (_FRAMES, 10),
    ("heat_capacity_peak", "heat_capacity_peak_T"): (records.FAMILIES, 25),
}


@cache
def tallies(names):
    families, count = _CASES[names]
    return tally(chain.from_iterable(family.cases(range(count)) for family in families))


def tally_of(name, is_present):
    (names,) = (each for each in _CASES if name in each)
    return tallies(names)[name, is_present]


@pytest.mark.parametrize("name", UNITS)
def test_without_its_effect_a_number_is_left_out(name):
    absent = tally_of(name, False)
    assert absent.cases >= 10 and absent.given <= 0.05 * absent.cases


@pytest.mark.parametrize("name", UNITS)
def test_with_its_effect_the_range_covers_the_truth(name):
    present, claim = tally_of(name, True), coverage(name)
    assert present.given >= max(present.cases / 3, 8)
    sampling = (claim * (1 - claim) / present.given) ** 0.5
    assert present.within(1) >= claim - 2.5 * sampling
    assert present.within(0.1) < 0.7, "the range is ten times too wide"
