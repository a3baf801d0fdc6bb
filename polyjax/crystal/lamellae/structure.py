"""A close look at one labelled frame: its scattering, stems and largest domain."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from polyjax.crystal.domains.shapes import made_whole
from polyjax.crystal.lamellae.hermans import main_axis
from polyjax.crystal.records import LabelledFrame
from polyjax.descriptors.powder import powder_and_fibre, standard_errors
from polyjax.descriptors.scattering import Scattering, highest_q
from polyjax.system.chains import bond_graph
from polyjax.system.frame import Frame

_Q_MAX, _BINS = 20, 160  # over the link distance: the chain-to-chain peak is at 8 to 10
_LEAST_Q_MAX = 8.5  # over the distance at which chains touch: that peak is at 6 to 7
_WAVES_PER_BEAD, _FEWEST_WAVES, _MOST_WAVES = 20, 2**20, 2**25
_MOST_SHOWN = 20_000
_LONGEST_SIDE_GROUP = 30


class Structure(NamedTuple):
    step: int
    scattering: dict[str, Scattering]
    """Of the crystal, the rest and the whole."""
    scattering_errors: dict[str, Float[np.ndarray, " _"]]
    fibre_axis: Float[np.ndarray, "3"]
    fibre_pattern: Float[np.ndarray, "along across"]
    """Each axis goes from 0 to the end of the last bin of `scattering`."""
    stem_lengths: Float[np.ndarray, " stems"]
    largest_domain: Float[np.ndarray, "beads 3"]
    """From its centre, with the director as the last axis."""

    @classmethod
    def of(
        cls,
        labelled: LabelledFrame,
        link_distance: float,
        correlations: dict[str, Float[np.ndarray, " _"]],
    ) -> "Structure":
        frame, domains = labelled.frame, labelled.domains
        ae = np.asarray(labelled.labels.ae)
        axis = domains.directors[0] if len(domains.sizes) else main_axis(labelled.moments)
        q_max = _q_max(frame, link_distance, correlations["r"], correlations["g_between_chains"])
        is_crystal = _with_side_groups(frame, ae)
        curves, pattern = powder_and_fibre(frame, [is_crystal, ~is_crystal], q_max, _BINS, axis)
        rows = np.flatnonzero(domains.of_bead == 1)
        whole, _ = made_whole(frame.positions[rows], 0 * rows, 1, frame.box, link_distance)
        whole = np.random.default_rng(0).permutation(whole)[:_MOST_SHOWN]
        basis = np.vstack([np.linalg.svd(axis[None]).Vh[1:], axis])
        groups = {"crystal": is_crystal, "rest": ~is_crystal, "whole": np.ones(len(frame), bool)}
        scattering = dict(zip(groups, curves, strict=True))
        return cls(
            frame.step,
            scattering,
            {name: standard_errors(frame, groups[name], scattering[name]) for name in groups},
            axis,
            pattern,
            labelled.domains.stems.lengths,
            (whole - whole.sum(axis=0) / max(len(whole), 1)) @ basis.T,
        )

    def table(self) -> dict[str, np.ndarray]:
        """The columns of scattering.csv."""
        whole = self.scattering["whole"]
        columns = {"step": np.full(len(whole.q), self.step), "q": whole.q}
        for name, curve in self.scattering.items():
            columns |= {name: curve.S, f"{name}_error": self.scattering_errors[name]}
        return columns | {"count": whole.count}

    def fibre_table(self) -> dict[str, np.ndarray]:
        """The columns of fibre_pattern.csv."""
        along, across = (
            np.indices(self.fibre_pattern.shape).reshape(2, -1) + 0.5
        ) * self.fibre_cell
        values = self.fibre_pattern.ravel()
        columns = {"step": np.full(len(values), self.step), "q_along": along, "q_across": across}
        return {name: each[~np.isnan(values)] for name, each in (columns | {"S": values}).items()}

    @property
    def fibre_cell(self) -> float:
        q = self.scattering["whole"].q
        return float(q[0] + q[-1]) / len(self.fibre_pattern)


def _q_max(
    frame: Frame,
    link_distance: float,
    radii: Float[np.ndarray, " bins"],
    between_chains: Float[np.ndarray, " bins"],
) -> float:
    """Well beyond the chain-to-chain peak where that is cheap, and past it in any box."""
    affordable = float(np.clip(_WAVES_PER_BEAD * len(frame), _FEWEST_WAVES, _MOST_WAVES))
    cheap = min(_Q_MAX / link_distance, highest_q(frame.box, affordable))
    # Closer than a bond, g(r) is only noise.
    shell = np.nan_to_num(between_chains) * (radii > radii[-1] / 10)
    touch = radii[(shell >= shell.max() / 2).argmax()] if shell.any() else link_distance
    return float(f"{max(cheap, _LEAST_Q_MAX / touch):.2g}")


def _with_side_groups(frame: Frame, ae: Int[np.ndarray, " beads"]) -> Bool[np.ndarray, " beads"]:
    """Hydrogens and side groups scatter too, and belong where their backbone does."""
    is_crystal = ae == 1
    if frame.bonds is not None and (ae < 0).any():
        graph = bond_graph(frame.bonds[:, 0], frame.bonds[:, 1], len(frame))
        for _ in range(_LONGEST_SIDE_GROUP):
            if not (joining := (graph @ is_crystal) & (ae < 0) & ~is_crystal).any():
                break
            is_crystal |= joining
    return is_crystal
