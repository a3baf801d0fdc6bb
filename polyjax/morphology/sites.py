"""Sites: the coarse particles whose environments are described."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from polyjax.arguments import checked
from polyjax.defaults import defaults
from polyjax.errors import PolyjaxError
from polyjax.system.chains import Chains
from polyjax.system.frame import Frame

PLACES = ("centre", "last")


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
        chains = self.checked_chains(frame)
        whole = chains.unwrapped(frame.centred_on(chains).positions, frame.box)
        block = self.site_of(chains)
        sizes = np.bincount(block)
        firsts = np.cumsum(sizes) - sizes
        centres = np.add.reduceat(whole, firsts) / sizes[:, None]
        return Frame(
            frame.box.wrap(centres if self.site == "centre" else whole[firsts + sizes - 1]),
            frame.box,
            ids=np.arange(1, len(sizes) + 1),
            step=frame.step,
            molecules=chains.strand_of[firsts] + 1,
        )

    def site_of(self, chains: Chains) -> Int[np.ndarray, " beads"]:
        """For each entry of the chains' rows."""
        counts = np.maximum(np.floor(chains.lengths / self.beads_per_site + 0.5), 1).astype(int)
        strand = chains.strand_of
        place = np.arange(len(strand)) - chains.starts[strand]
        within = (2 * place + 1) * counts[strand] // (2 * chains.lengths[strand])
        return (np.cumsum(counts) - counts)[strand] + within

    def checked_chains(self, frame: Frame) -> Chains:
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


def chains_if_any(frame: Frame) -> Chains | None:
    """None for bare particles."""
    try:
        return frame.chains if len(frame.chains) else None
    except PolyjaxError:
        return None
