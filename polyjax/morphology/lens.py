"""How a frame is seen: its sites, and their histograms at the polymer's own scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Float

from polyjax.arguments import checked
from polyjax.defaults import defaults
from polyjax.descriptors.histograms import check_bins, check_neighbors
from polyjax.descriptors.scale import length_scale
from polyjax.device import check_cutoff, mean_neighbors
from polyjax.errors import PolyjaxError
from polyjax.morphology.kernel import SearchStatus
from polyjax.morphology.sites import (
    SiteRule,
    SiteTable,
    bond_if_any,
    padded_positions,
)
from polyjax.neighbors.pairs import likely_pairs, with_capacity
from polyjax.runtime.xla import AnyArray
from polyjax.system.frame import Frame

PAPER_CUTOFF: float = defaults("experiment/morphology")["scaled"]["r_cut"]
FEWEST_NEIGHBORS, MOST_NEIGHBORS = 1, 1000
"""The mean counts between which a cutoff that the user did not choose is believed."""

_PAPER_BOND_LENGTH = 0.97

_Result = TypeVar("_Result")


class KernelInputs(NamedTuple):
    """The first four arguments of `place_frame`, padded to sizes that like frames share."""

    positions: Float[np.ndarray, "beads 3"]
    cell: Float[np.ndarray, "3 3"]
    table: SiteTable
    r_cut: float
    """In the frame's own units."""

    @property
    def n_sites(self) -> int:
        return int(np.count_nonzero(self.table.weights[:, 0]))


class SiteHistograms(NamedTuple):
    """One frame through a lens."""

    sites: Frame
    histograms: Float[AnyArray, "rows size"]
    """A row per site, and then rows of zeros up to a round size."""
    mean_neighbors: float
    r_cut: float
    """In the frame's own units."""


@dataclass(frozen=True)
class Lens:
    """The whole definition of the local descriptor."""

    rule: SiteRule
    r_cut: float
    bins: int
    bond_length: float | None
    """Of the frames that `r_cut` is meant for, or None if they were bare sites."""
    cutoff_is_default: bool
    expects_bare_sites: bool
    """If so, chains are refused until the user says how to turn them into sites."""

    @classmethod
    @checked
    def for_frame(
        cls,
        frame: Frame,
        r_cut: float | None = None,
        beads_per_site: int = SiteRule.beads_per_site,
        site: str = SiteRule.site,
        bins: int = defaults("experiment/morphology")["bins"],
    ) -> "Lens":
        """The settings that are given, and the rest from the frame.

        Args:
            frame: Of chains, or of bare sites.
            r_cut: The radius of a site's neighbourhood, in the units of the frame. By default it
                is the paper's 6, times the frame's bond length over 0.97.
            beads_per_site: The consecutive beads that make a site; 1 for bare sites.
            site: Whether a site lies at the `centre` of its beads, or at the `last`.
            bins: Per axis of a three-body histogram.

        >>> from polyjax import read, samples
        >>> Lens.for_frame(read(samples.COPOLYMER_RUNS[0])[0]).r_cut
        6.0
        """
        rule = SiteRule(beads_per_site, site)
        length = bond_if_any(rule.traced(frame))
        cutoff = round(PAPER_CUTOFF * paper_scale(length), 12) if r_cut is None else r_cut
        return cls(rule, cutoff, bins, length, r_cut is None, length is None)

    @checked
    def with_rule(self, beads_per_site: int | None = None, site: str | None = None) -> "Lens":
        """The same lens for input that needs another site rule, while the maps stay.

        A lens for bare sites takes any rule, which says how those sites were made. A lens for
        chains keeps its own, and takes only `beads_per_site=1`, for frames of bare sites.
        """
        size = self.rule.beads_per_site if beads_per_site is None else beads_per_site
        rule = SiteRule(size, site or self.rule.site)
        if self.bond_length is None:
            is_untold = self.expects_bare_sites and beads_per_site is None
            return replace(self, rule=rule, expects_bare_sites=is_untold)
        if rule == self.rule or size == self.rule.beads_per_site == 1:
            return self
        if size > 1:
            raise PolyjaxError(
                f"beads_per_site={size} site={rule.site} is given, but the model was fitted with "
                f"beads_per_site={self.rule.beads_per_site} site={self.rule.site}.",
                _RULE_REMEDY,
            )
        return replace(self, rule=rule, expects_bare_sites=True)

    def cutoff_for(self, frame: Frame, bond: float | None = None) -> float:
        """Histograms have no unit, so the cutoff follows the bond length into other units.

        `bond` is the frame's bond length, if you have measured it already.
        """
        if (bond := bond or bond_if_any(self.rule.traced(frame))) is None:
            return self.r_cut
        if self.expects_bare_sites and self.bond_length is not None:
            raise PolyjaxError(
                f"beads_per_site=1 is given for the chains of step {frame.step}, but the model was "
                "fitted on sites of several beads.",
                _RULE_REMEDY,
            )
        if self.expects_bare_sites:
            raise PolyjaxError(
                f"The model was fitted on bare sites, and step {frame.step} has bonded chains.",
                "Say how its sites were made, as in beads_per_site=10 site=last (or site=centre).",
            )
        if self.bond_length is None:
            return self.r_cut * (paper_scale(bond) if self.cutoff_is_default else 1)
        ratio = bond / self.bond_length
        if abs(ratio - 1) <= 0.05:
            return self.r_cut
        return PAPER_CUTOFF * paper_scale(bond) if self.cutoff_is_default else self.r_cut * ratio

    @checked
    def inputs(self, frame: Frame, bond: float | None = None) -> KernelInputs:
        """A frame as `place_frame` takes it. `bond` is as for `cutoff_for`."""
        check_bins(self.bins)
        frame = self.rule.traced(frame)
        r_cut, table = self.cutoff_for(frame, bond), self.rule.table(frame)
        # Before any work, each site's first bead stands for it.
        sites = self.rule.frame_at(frame, frame.positions[table.members[:, 0]])
        cell = frame.box.periodic_cell(frame.positions, r_cut)
        self._check_crowding(mean_neighbors(len(sites), cell, r_cut), r_cut)
        check_cutoff(sites, r_cut)
        return KernelInputs(padded_positions(frame), cell, table, float(r_cut))

    def checked_neighbors(self, status: SearchStatus, r_cut: float) -> float:
        check_neighbors(int(status.most_neighbors), r_cut)
        self._check_crowding(mean := int(status.n_pairs) / int(status.n_sites), r_cut)
        return mean

    def check_not_empty(self, most_mean_neighbors: float) -> None:
        """Given the highest mean count over all frames."""
        # Bonds tell the unit, so chains with few neighbours are merely dilute.
        is_guessed = self.cutoff_is_default and (
            self.bond_length is None or self.expects_bare_sites
        )
        if is_guessed and most_mean_neighbors < FEWEST_NEIGHBORS:
            raise PolyjaxError(
                f"Within r_cut={self.r_cut:g}, a site has {most_mean_neighbors:.2g} neighbours on "
                "average at most.",
                _UNITS_REMEDY,
            )

    def _check_crowding(self, neighbors: float, r_cut: float) -> None:
        if self.cutoff_is_default and neighbors > MOST_NEIGHBORS:
            raise PolyjaxError(
                f"Within r_cut={r_cut:g}, a site has {neighbors:,.0f} neighbours on average.",
                _UNITS_REMEDY,
            )


_RULE_REMEDY = "Leave out beads_per_site and site to apply the model, or model= to fit a new one."
_UNITS_REMEDY = (
    "The file is probably in other units. Fit a map with r_cut= of about six bond lengths in those "
    "units; a stored model needs a file with bonds, or one in its own units."
)


def paper_scale(length: float | None) -> float:
    """What the paper's lengths are multiplied by, for this bond length."""
    return 1.0 if length is None else length_scale(length, _PAPER_BOND_LENGTH)


def run_on_device(
    work: Callable[[KernelInputs, int], tuple[_Result, int]],
    inputs: KernelInputs,
    counts: dict[int, int],
) -> _Result:
    """Send the inputs, and run `work(sent, capacity)` as `with_capacity` does.

    `counts` keeps the pairs of the last frame of each size. The mean density says little of
    aggregates, so without it many frames would be done twice.
    """
    with jax.enable_x64(True):
        sent = jax.device_put((*inputs[:3], np.float32(inputs.r_cut)))
    size, r_cut = len(inputs.table.members), inputs.r_cut
    likely = max(likely_pairs(inputs.n_sites, inputs.cell, r_cut), counts.get(size, 0))
    result, counts[size] = with_capacity(partial(work, KernelInputs(*sent)), likely, r_cut)
    return result
