"""What a kernel may cost, and which of its costs exceed that."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.gpu_check.hlo import Program


class Budget(NamedTuple):
    megabytes: float
    """Of scratch memory; with `counts_data`, of the arguments and results too."""
    launches: int
    """In one pass of any loop."""
    waits: int
    """In one pass of any loop."""
    branches: int = 0
    """In the whole program."""
    step_launches: int | None = None
    """In a time step, which is the last loop within a loop. It may never wait."""
    counts_data: bool = False
    fuses_pairs: bool = False
    """Whether the array over candidate pairs must stay inside its kernel."""
    open_loops: int | None = None
    """In the whole program: loops whose trips depend on the data, and which therefore wait."""
    single_launches: int | None = None
    """Outside all loops."""


def broken(budget: Budget, program: Program, megabytes: float) -> Iterator[str]:
    """A sentence for each cost that is over the budget."""
    loops = program.passes()[1:]
    limits = {
        "MB of memory": (megabytes, budget.megabytes),
        "launches in a pass": (max((each.launches for each in loops), default=0), budget.launches),
        "waits in a pass": (max((each.waits for each in loops), default=0), budget.waits),
        "branches": (sum(each.branches for each in program.passes()), budget.branches),
    }
    if budget.open_loops is not None:
        limits["loops that wait"] = sum(each.trips is None for each in loops), budget.open_loops
    if budget.single_launches is not None:
        limits["launches outside loops"] = program.passes()[0].launches, budget.single_launches
    if budget.step_launches is not None:
        step = loops[-1]
        limits["launches in a step"] = step.launches, budget.step_launches
        limits["waits in a step"] = step.waits, 0
        if step.depth != 2:
            yield "The steps are not a plain loop within the loop that builds the lists."
    for name, (found, limit) in limits.items():
        if found > limit:
            yield f"It has {found:,.0f} {name}, and the budget is {limit:,.0f}."
    written, largest = program.largest_arrays()
    if budget.fuses_pairs and 2 * written > largest:
        yield f"It writes an array of {written:,} values, for {largest:,} candidate pairs."
