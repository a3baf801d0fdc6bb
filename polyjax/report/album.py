"""Keeping what the report will draw."""

from collections.abc import Iterator, Sequence

from polyjax.crystal.analysis import Analyse, Analysis, Analyst
from polyjax.crystal.domains import Domains
from polyjax.report.crystal_snapshots import Snapshot

_SHORT_RUN = 32  # frames; beyond it, analysing three again costs under a tenth


class Album:
    """A short run's snapshots are taken as its frames pass, so that none is analysed again."""

    def __init__(self, analyst: Analyst) -> None:
        self.analyst, self.chains = analyst, analyst.series.first.chains
        self._taken = {len(analyst.series) - 1: Snapshot.take(analyst.last, self.chains, None)}

    def watch(self, analyse: Analyse, indices: Sequence[int]) -> Iterator[Analysis]:
        for index, analysis in zip(indices, analyse(indices), strict=True):
            if len(self.analyst.series) <= _SHORT_RUN and index not in self._taken:
                self._take(index, analysis)
            yield analysis

    def snapshots(self, indices: Sequence[int]) -> list[Snapshot]:
        missing = [index for index in indices if index not in self._taken]
        for index, analysis in zip(missing, self.analyst.analyse(missing), strict=True):
            self._take(index, analysis)
        return [self._taken[index] for index in indices]

    def feature(self, index: int) -> tuple[Snapshot, Domains]:
        """A frame cut through its own crystal, where the others follow the last frame's."""
        (analysis,) = self.analyst.analyse([index])
        if analysis is not self.analyst.last:
            self._taken[index] = Snapshot.take(analysis, self.chains, None)
        return self._taken[index], analysis.domains

    def _take(self, index: int, analysis: Analysis) -> None:
        self._taken[index] = Snapshot.take(
            analysis, self.chains, self._taken[len(self.analyst.series) - 1].cut
        )
