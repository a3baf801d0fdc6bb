"""Fitting the default ensemble to the sample, from reading its frames to the finished model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polyjax
from benchmarks.timing import Row, measure, require
from polyjax.crystal import ROBUST, CrystalModel
from polyjax.samples import PVA_TRAJECTORY


def compare(members: int, repeats: int) -> Iterator[Row]:
    frames = polyjax.read(PVA_TRAJECTORY)

    def check(model: CrystalModel) -> None:
        first, last = (model.label(frames[index]).ae.mean() for index in (0, -1))
        require(first < 0.001 and 0.28 < last < 0.38, f"the crystal grows from {first} to {last}")

    fit = partial(polyjax.fit_crystal, frames, method=replace(ROBUST, members=members))
    yield measure("polyjax", fit, check, repeats)
