"""What is kept of a few frames for the report's pictures, as the frames pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from polyjax.crystal.analysis import PolymerRun, RunFrame
from polyjax.crystal.kinetics.fractions import Kinetics
from polyjax.crystal.labels import Labels
from polyjax.crystal.records import LabelledFrame
from polyjax.io.trajectory import evenly_spaced
from polyjax.report.view import Cloud
from polyjax.system.box import Box
from polyjax.system.chains import Bonds, Chains
from polyjax.system.frame import Frame

MOST_BONDS = 30_000

_MOST_FRAMES, _SCENES, _MOST_POINTS = 32, 10, 10_000
_SLICE_THICKNESS = 5  # in bonds


@dataclass(frozen=True, eq=False)
class Snapshot:
    """As much of a labelled frame as can be drawn."""

    step: int
    box: Box
    segments: Float[np.ndarray, "bonds 2 3"]
    """Bonds, from the box's origin, nearest first to the plane of the cut."""
    segment_labels: Int[np.ndarray, "bonds 5"]
    """By the four schemes, and as oriented."""
    segment_domains: Int[np.ndarray, " bonds"]
    cut: tuple[int, float]
    """A cell vector, and the fraction of it at which a plane goes through the most crystal."""
    n_in_slice: int
    points: Labels
    """Of a sample of the analysed beads."""
    orientation: Float[np.ndarray, " points"]
    orientation_counts: Int[np.ndarray, " bins"]
    trans_counts: Int[np.ndarray, " lengths"]
    trans_runs: Int[np.ndarray, " points"]
    domains: dict[str, np.ndarray]
    """Their table, largest first."""
    is_partial: bool
    """Whether the frame has more bonds than are kept."""
    cloud: Cloud
    cloud_labels: Int[np.ndarray, "_ 2"]
    """0 for amorphous, 1 for crystalline and 2 for oriented; and the domain."""

    @classmethod
    def take(
        cls, labelled: LabelledFrame, chains: Chains, cut: tuple[int, float] | None
    ) -> "Snapshot":
        frame, labels, orientation, trans_runs = labelled[:4]
        frame, bonds = frame.centred_on(chains), chains.bonds
        analysed = np.flatnonzero(labels.ae >= 0)
        rows = np.random.default_rng(0).choice(
            analysed, min(len(analysed), _MOST_POINTS), replace=False
        )

        box, first = frame.box, bonds[:, 0]
        axis, level = cut or _best_cut(frame, bonds, np.asarray(labels.ae))
        normal = np.linalg.inv(box.matrix)[:, axis]
        offsets = (frame.positions @ normal)[first] - (box.origin @ normal + level)
        distance = np.abs(offsets - np.rint(offsets)) * box.heights[axis]
        shown = np.argpartition(distance, min(len(distance), MOST_BONDS) - 1)[:MOST_BONDS]
        shown = shown[np.argsort(distance[shown])]
        vectors = frame.bond_vectors(bonds[shown])
        starts = box.wrap(frame.positions[first[shown]]) - box.origin
        half_slice = _SLICE_THICKNESS / 2 * np.linalg.norm(vectors, axis=1).mean()
        kinds = np.where(labels.ae == 1, 1, 2 * (labels.oriented == 1))
        cloud = Cloud.of(frame, np.asarray(labels.ae >= 0), kinds == 1)
        return cls(
            frame.step,
            box,
            np.stack([starts, starts + vectors], axis=1),
            np.column_stack(
                [scheme[first[shown]] for scheme in (*labels.schemes, labels.oriented)]
            ),
            labelled.domains.of_bead[first[shown]],
            (axis, level),
            int((distance[shown] < half_slice).sum()),
            Labels._make([*(values[rows] for values in labels[:-1]), labels.member_fractions]),
            orientation[rows],
            np.histogram(orientation[analysed], 50, (0, 1))[0],
            np.bincount(trans_runs[analysed]),
            trans_runs[rows],
            labelled.domains.table(),
            len(bonds) > MOST_BONDS,
            cloud,
            np.column_stack([each[cloud.rows] for each in (kinds, labelled.domains.of_bead)]),
        )


def _best_cut(frame: Frame, bonds: Bonds, labels: Int[np.ndarray, " beads"]) -> tuple[int, float]:
    """The plane should lie along the stems, where they show as lines and not as dots."""
    box, crystalline = frame.box, bonds[labels[bonds[:, 0]] == 1]
    some = crystalline if len(crystalline) else bonds
    some = some[:: len(some) // MOST_BONDS + 1]
    fractions = box.fractional(box.wrap(frame.positions[some[:, 0]]) - box.origin)
    if len(crystalline) == 0:
        return 1, float(np.median(fractions[:, 1]))
    axis = int(
        (np.abs(box.fractional(frame.bond_vectors(some))).mean(axis=0) * box.heights).argmin()
    )
    counts, edges = np.histogram(fractions[:, axis], 12, (0, 1))
    return axis, float(edges[counts.argmax() : counts.argmax() + 2].mean())


class Snapshots:
    """Of a run's evenly spaced frames, and of the most crystalline one if that melts again."""

    def __init__(self, run: PolymerRun) -> None:
        self.run, self._chains = run, run.frames.first.chains
        self.most_crystal = 0.0
        self._spaced = evenly_spaced(len(run.frames), _MOST_FRAMES)
        self._last = Snapshot.take(run.last, self._chains, None)
        self._taken = {self._spaced[-1]: self._last}
        self._peak: dict[int, Snapshot] = {}
        self._whole = {self._spaced[-1]: run.last}

    def watch(self, index: int, labelled: LabelledFrame) -> None:
        """The index is that among the frames of all runs."""
        index, share = index - self.run.span.start, labelled.crystallinity
        if share > max(self.most_crystal, 2 * self.run.last.crystallinity):
            self._peak = {index: Snapshot.take(labelled, self._chains, None)}
            self._whole = {self._spaced[-1]: self.run.last, index: labelled}
        self.most_crystal = max(self.most_crystal, share)
        if index in self._spaced and index not in self._taken:
            self._taken[index] = Snapshot.take(labelled, self._chains, self._last.cut)

    def choose(
        self, kinetics: Kinetics, measure: Callable[[Sequence[int]], Iterator[RunFrame]]
    ) -> tuple[LabelledFrame, dict[int, Snapshot], dict[int, Snapshot]]:
        """The featured frame; the start, the first nuclei, halfway, that frame and the end, by
        their index; and these with some more between them."""
        counts, moments = kinetics.frame_counts.counts[:, 0], {0, self._spaced[-1]}
        if kinetics.phases.crystal:
            halfway = int(np.abs(counts - (counts.min() + counts.max()) / 2).argmin())
            moments |= {kinetics.onset or 0, halfway}
        featured = kinetics.featured
        wanted = {featured} | {self._spaced[np.searchsorted(self._spaced, n)] for n in moments}
        more = wanted | {self._spaced[each] for each in evenly_spaced(len(self._spaced), _SCENES)}
        # Only frames that an earlier attempt labelled can be missing.
        taken = self._taken | self._peak
        missing = sorted(more - {*taken} | {featured} - {*self._whole})
        again = measure([self.run.span[index] for index in missing])
        for index, (_, labelled) in zip(missing, again, strict=True):
            if index == featured:
                self._whole[index] = labelled
            cut = None if index == featured else self._last.cut
            taken[index] = Snapshot.take(labelled, self._chains, cut)
        chosen, scenes = ({n: taken[n] for n in sorted(each)} for each in (wanted, more))
        return self._whole[featured], chosen, scenes
