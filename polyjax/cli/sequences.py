"""experiment=sequences: all sequences of a composition, or a sample of them."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from polyjax.cli import copolymer_md
from polyjax.config import SequencesSettings
from polyjax.defaults import defaults
from polyjax.errors import PolyjaxError, check_choice, check_range
from polyjax.io.tables import write_table
from polyjax.md.bursts import burst_features, spread_out
from polyjax.md.schedule import MAX_STEPS
from polyjax.md.sequences import all_sequences, count_sequences, longest_block, random_sequences
from polyjax.report.sequences import write_sequences_report
from polyjax.store.folder import REPORT
from polyjax.store.workspace import Workspace, run_in, suggest

NAME = "sequences"
TABLE, BURSTS = "sequences.csv", "bursts.csv"

_COUNT = defaults(f"experiment/{NAME}")["count"]
_CANDIDATES_PER_CHOICE = 16


def run(settings: SequencesSettings, folder: Path) -> None:
    sampling = settings.sampling or ("all" if settings.count is None else "random")
    check_choice("sampling", sampling, ("all", "random", "kmeans"))
    is_given = settings.candidates is not None or settings.steps != SequencesSettings.steps
    if (sampling == "all" and settings.count is not None) or (sampling != "kmeans" and is_given):
        raise PolyjaxError(
            f"sampling={sampling} has no use for a setting that is given.",
            "count goes with random and kmeans; candidates and steps go with kmeans.",
        )
    check_range("steps", settings.steps, 20, MAX_STEPS)
    work = partial(_choose, settings, sampling)
    run_in(folder, NAME, settings, [], (TABLE, BURSTS, REPORT), work)
    suggest(copolymer_md.NAME, {"sequences": folder / TABLE})


def _choose(settings: SequencesSettings, sampling: str, workspace: Workspace) -> dict[str, Any]:
    length, seed = settings.chain_length, settings.seed
    n_sticky = round(0.6 * length) if settings.n_sticky is None else settings.n_sticky
    total = count_sequences(length, n_sticky)
    count = min(_COUNT, total) if settings.count is None else settings.count
    check_range("count", count, 1, total)
    bursts, resumed_from = None, len(list(workspace.path.glob("bursts-[0-9]*.npz")))
    with workspace.stage("sample"):
        if sampling == "all":
            table = _table(all_sequences(length, n_sticky))
        elif sampling == "random":
            table = _table(random_sequences(count, length, n_sticky, seed))
        else:
            pool = settings.candidates
            pool = min(_CANDIDATES_PER_CHOICE * count, total) if pool is None else pool
            check_range("candidates", pool, count, total)
            candidates = sorted(random_sequences(pool, length, n_sticky, seed))
            features = burst_features(candidates, settings.steps, seed, workspace.checkpoints)
            bursts = _table(candidates) | dict(
                zip(("E_pair", "Rg"), features.T.tolist(), strict=True)
            )
            write_table(workspace.results / BURSTS, bursts)
            chosen = spread_out(features, count, seed)
            table = {name: [values[row] for row in chosen] for name, values in bursts.items()}
    write_table(workspace.results / TABLE, table)

    how = {"all": "", "random": ", drawn at random", "kmeans": ", spread by k-means"}[sampling]
    summary = workspace.summarise(
        {
            "answer": f"{len(table['sequence']):,} sequences of {n_sticky} A and "
            f"{length - n_sticky} B{how}.",
            "sequences": len(table["sequence"]),
            "by_longest_B": dict(sorted(Counter(table["longest_B"]).items())),
            "resumed_from": resumed_from,
        },
        sampling=sampling,
        n_sticky=n_sticky,
        count=len(table["sequence"]),
        candidates=bursts and len(bursts["sequence"]),
    )
    write_sequences_report(workspace.results / REPORT, summary, table, bursts)
    return summary


def _table(sequences: list[str]) -> dict[str, list]:
    return {"sequence": sequences} | {
        f"longest_{letter}": [longest_block(sequence, letter) for sequence in sequences]
        for letter in "AB"
    }
