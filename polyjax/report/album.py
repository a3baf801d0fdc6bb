"""Keeping what the report will draw."""

from collections.abc import Iterator, Sequence

from polyjax.crystal.domains import Domains
from polyjax.crystal.labelling import Analyse, LabelledFrame, Labeller
from polyjax.report.crystal.pictures import Snapshot

_SHORT_RUN = 32  # frames; beyond it, analysing three again costs under a tenth


class Album:
    """A short run's snapshots are taken as its frames pass, so that none is analysed again."""

    def __init__(self, labeller: Labeller) -> None:
        self.labeller, self.chains = labeller, labeller.series.first.chains
        self._taken = {len(labeller.series) - 1: Snapshot.take(labeller.last, self.chains, None)}

    def watch(self, analyse: Analyse, indices: Sequence[int]) -> Iterator[LabelledFrame]:
        for index, analysis in zip(indices, analyse(indices), strict=True):
            if len(self.labeller.series) <= _SHORT_RUN and index not in self._taken:
                self._take(index, analysis)
            yield analysis

    def snapshots(self, indices: Sequence[int]) -> list[Snapshot]:
        missing = [index for index in indices if index not in self._taken]
        for index, analysis in zip(missing, self.labeller.analyse(missing), strict=True):
            self._take(index, analysis)
        return [self._taken[index] for index in indices]

    def feature(self, index: int) -> tuple[Snapshot, Domains]:
        """A frame cut through its own crystal, where the others follow the last frame's."""
        (analysis,) = self.labeller.analyse([index])
        if analysis is not self.labeller.last:
            self._taken[index] = Snapshot.take(analysis, self.chains, None)
        return self._taken[index], analysis.domains

    def _take(self, index: int, analysis: LabelledFrame) -> None:
        self._taken[index] = Snapshot.take(
            analysis, self.chains, self._taken[len(self.labeller.series) - 1].cut
        )
