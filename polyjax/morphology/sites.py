"""Sites: the coarse particles whose environments are described."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from polyjax.arguments import checked
from polyjax.defaults import defaults
from polyjax.descriptors.scale import bond_length
from polyjax.device import padded_size, rounded_up
from polyjax.errors import PolyjaxError
from polyjax.morphology.molecules import Molecules
from polyjax.neighbors.pairs import padded_rows
from polyjax.runtime.xla import AnyArray
from polyjax.system.cell import Cell, wrap
from polyjax.system.chains import Chains
from polyjax.system.frame import Frame

PLACES = ("centre", "last")


class SiteTable(NamedTuple):
    """A frame's topology, as a walk along the beads of each site. Rows of zeros pad it."""

    members: Int[AnyArray, "sites width"]
    """Rows of the frame."""
    weights: Float[AnyArray, "sites width"]
    """How much of the site lies at each member or beyond it."""


@checked
@dataclass(frozen=True)
class SiteRule:
    """One site for each block of consecutive beads, at their `centre` or at the `last` of them.

    A chain is cut into as many blocks of nearly equal size as come closest to `beads_per_site`.
    """

    beads_per_site: int = defaults("experiment/morphology")["beads_per_site"]
    site: str = defaults("experiment/morphology")["site"]

    def __post_init__(self) -> None:
        if self.beads_per_site < 1:
            raise PolyjaxError(f"beads_per_site is {self.beads_per_site}.", "Give 1 or more.")
        if self.site not in PLACES:
            raise PolyjaxError(f"site is {self.site!r}.", f"Choose {' or '.join(PLACES)}.")

    @checked
    def sites(self, frame: Frame) -> Frame:
        """A frame of sites, numbered along the chains; with one bead per site, the frame itself.

        >>> chain = Frame.from_arrays(np.outer(range(4), [1, 0, 0]), [9, 9, 9], molecules=[1] * 4)
        >>> SiteRule(beads_per_site=2).sites(chain).positions[:, 0].tolist()
        [0.5, 2.5]
        """
        if self.beads_per_site == 1:
            return frame
        frame, cell = self.traced(frame), frame.box.periodic_cell(frame.positions, 1.0)
        with jax.enable_x64(True):
            positions = site_positions(padded_positions(frame), cell, self.table(frame))
        return self.frame_at(frame, np.asarray(positions))

    def traced(self, frame: Frame, molecules: Molecules | None = None) -> Frame:
        """With the chains that sites are cut from: for molecules that have none, their id order."""
        if molecules is None and (self.beads_per_site == 1 or chains_if_any(frame) is not None):
            return frame
        molecules = Molecules.of(frame) if molecules is None else molecules
        chains = molecules.chains if self.beads_per_site == 1 else molecules.strands
        return frame if chains is None else frame.with_chains(chains)

    def table(self, frame: Frame) -> SiteTable:
        """Which beads make each site of this frame, or of any with the same topology."""
        if self.beads_per_site == 1:
            rows, shares, site = np.arange(len(frame)), np.ones(len(frame)), np.arange(len(frame))
        else:
            rows, shares, site = self._shares(self._checked_chains(self.traced(frame)))
        sizes = np.bincount(site)
        place = np.arange(len(site)) - (np.cumsum(sizes) - sizes)[site]
        shape = padded_rows(len(sizes)), rounded_up(int(sizes.max()), 1)
        members, weights = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        members[site, place], weights[site, place] = rows, shares
        return SiteTable(members, weights[:, ::-1].cumsum(axis=1)[:, ::-1])

    def frame_at(self, frame: Frame, positions: Float[np.ndarray, "sites 3"]) -> Frame:
        if self.beads_per_site == 1:
            return frame
        chains = np.repeat(np.arange(len(frame.chains)), self._counts(frame.chains))
        wrapped, ids = frame.box.wrap(positions[: len(chains)]), np.arange(1, len(chains) + 1)
        return Frame(wrapped, frame.box, ids, frame.step, molecules=chains + 1)

    def site_of(self, chains: Chains) -> Int[np.ndarray, " beads"]:
        """For each entry of the chains' rows."""
        counts = self._counts(chains)
        strand = chains.strand_of
        place = np.arange(len(strand)) - chains.starts[strand]
        within = (2 * place + 1) * counts[strand] // (2 * chains.lengths[strand])
        return (np.cumsum(counts) - counts)[strand] + within

    def _counts(self, chains: Chains) -> Int[np.ndarray, " strands"]:
        return np.maximum(np.floor(chains.lengths / self.beads_per_site + 0.5), 1).astype(int)

    def _shares(
        self, chains: Chains
    ) -> tuple[Int[np.ndarray, " n"], Float[np.ndarray, " n"], Int[np.ndarray, " n"]]:
        """Along the chains: each row, what it weighs, and its site. A ring counts as one bead."""
        site = self.site_of(chains)
        is_last = np.append(site[1:] != site[:-1], True)
        shares = (is_last | (self.site == "centre")) / chains.site_sizes
        if chains.companions is None:
            return chains.rows, shares, site
        rows, sizes = np.vstack([chains.rows, chains.companions]).T, chains.site_sizes
        is_used = np.arange(rows.shape[1]) < sizes[:, None]
        return rows[is_used], shares.repeat(sizes), site.repeat(sizes)

    def _checked_chains(self, frame: Frame) -> Chains:
        try:
            chains = frame.chains
        except PolyjaxError as error:
            raise PolyjaxError(
                str(error), "If each particle is a site, give beads_per_site=1."
            ) from None
        if len(chains) == 0:
            raise PolyjaxError(
                "No two bonded beads form a chain.",
                "If each particle is a site, give beads_per_site=1.",
            )
        return chains


@jax.jit
def site_positions(
    positions: Float[Array, "beads 3"], cell: Cell, table: SiteTable
) -> Float[Array, "sites 3"]:
    """Each step of the walk takes the nearest image, which makes the site whole. Padding is NaN."""
    along, weights = positions.T[:, table.members], table.weights
    steps = wrap(jnp.diff(along), cell)
    return (along[..., 0] + (steps * weights[:, 1:]).sum(axis=2) / weights[:, 0]).T


def padded_positions(frame: Frame) -> Float[np.ndarray, "rows 3"]:
    missing = padded_size(len(frame)) - len(frame)
    return np.pad(frame.positions.astype(float, copy=False), ((0, missing), (0, 0)))


def chains_if_any(frame: Frame) -> Chains | None:
    """None for bare particles."""
    try:
        return frame.chains if len(frame.chains) else None
    except PolyjaxError:
        return None


def bond_if_any(frame: Frame) -> float | None:
    """The median bond length, or None for bare particles."""
    return None if chains_if_any(frame) is None else bond_length(frame)
