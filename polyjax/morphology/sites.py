"""Sites: the coarse particles whose environments are described."""

from dataclasses import dataclass

import numpy as np

from polyjax.defaults import defaults
from polyjax.errors import PolyjaxError
from polyjax.system.chains import Chains
from polyjax.system.frame import Frame

PLACES = ("centre", "last")


@dataclass(frozen=True)
class SiteRule:
    """One site for each block of consecutive beads, at their `centre` or at the `last` of them."""

    beads_per_site: int = defaults("experiment/morphology")["beads_per_site"]
    site: str = defaults("experiment/morphology")["site"]

    def __post_init__(self) -> None:
        if self.beads_per_site < 1:
            raise PolyjaxError(f"beads_per_site is {self.beads_per_site}.", "Give 1 or more.")
        if self.site not in PLACES:
            raise PolyjaxError(f"site is {self.site!r}.", f"Choose {' or '.join(PLACES)}.")

    def sites(self, frame: Frame) -> Frame:
        """A frame of sites, numbered along the chains; with one bead per site, the frame itself.

        >>> chain = Frame.from_arrays(np.outer(range(4), [1, 0, 0]), [9, 9, 9], molecules=[1] * 4)
        >>> SiteRule(beads_per_site=2).sites(chain).positions[:, 0].tolist()
        [0.5, 2.5]
        """
        if self.beads_per_site == 1:
            return frame
        chains = self.checked_chains(frame)
        blocks = chains.unwrapped(frame.centred_on(chains).positions, frame.box).reshape(
            -1, self.beads_per_site, 3
        )
        positions = blocks.mean(axis=1) if self.site == "centre" else blocks[:, -1]
        return Frame(
            frame.box.wrap(positions),
            frame.box,
            ids=np.arange(1, len(blocks) + 1),
            step=frame.step,
            molecules=chains.strand_of[:: self.beads_per_site] + 1,
        )

    def checked_chains(self, frame: Frame) -> Chains:
        try:
            chains = frame.chains
        except PolyjaxError as error:
            raise PolyjaxError(
                str(error), "If each particle is a site, give beads_per_site=1."
            ) from None
        uneven = chains.lengths[chains.lengths % self.beads_per_site != 0]
        if len(uneven) or len(chains) == 0:
            common = int(np.gcd.reduce(chains.lengths)) or 1
            divisors = [str(size) for size in range(1, min(common, 50) + 1) if common % size == 0]
            raise PolyjaxError(
                f"beads_per_site={self.beads_per_site} does not divide a chain of "
                f"{uneven.max(initial=1)} beads.",
                f"Give one that divides every chain: {', '.join(divisors)}.",
            )
        return chains


def chains_if_any(frame: Frame) -> Chains | None:
    """None for bare particles."""
    try:
        return frame.chains if len(frame.chains) else None
    except PolyjaxError:
        return None
