"""The thermo output in a LAMMPS log."""

import re
from collections.abc import Iterator

from polyjax.io import text

_RUN_START = re.compile(r"\s*(Per MPI rank memory|Memory usage per processor)")
_RUN_END = re.compile(r"\s*(LAMMPS \(|Loop time of)")
_MULTI_TITLE = re.compile(r"\s*-+\s+Step\s+(\d+)\s+-")
_KEYWORD = re.compile(r"[A-Za-z][\w/\[\]]*")


def is_log(lines: list[str]) -> bool:
    return any(_RUN_START.match(line) or _RUN_END.match(line) for line in lines)


def thermo_blocks(lines: list[str]) -> Iterator[tuple[list[str], list[list[float]]]]:
    """The heading and rows of each run, in the thermo styles one, custom, yaml and multi."""
    is_cut = not lines[-1].endswith(("\n", "\r"))  # the run may still be writing
    run: list[str] = []
    for line in lines[:-1] if is_cut else lines:
        if _RUN_START.match(line) or _RUN_END.match(line):
            yield _block(run)
            run = []
        run.append(line)
    yield _block(run)


def _block(lines: list[str]) -> tuple[list[str], list[list[float]]]:
    if any(map(_MULTI_TITLE.match, lines)):
        return ["Step", "Temp"], list(_multi_rows(lines))
    header: list[str] = []
    rows: list[list[float]] = []
    is_run, is_interrupted = bool(lines and _RUN_START.match(lines[0])), False
    for line in lines:
        if yaml := re.match(r"\s*(?:keywords:|- \[)(.*)", line):
            line = re.sub(r"[][',]", " ", yaml[1])
        words = text.words(line)
        if not header:
            is_heading = len(words) > 1 and all(map(_KEYWORD.fullmatch, words))
            header = words if is_heading and (is_run or "Step" in words) else []
        elif len(row := text.numbers(words)) == len(header):
            # Other output may be bare numbers too, as SHAKE's is in older versions.
            if not (is_interrupted and rows and row[0] <= rows[-1][0]):
                rows.append(row)
                is_interrupted = False
        elif "stats" in words:
            is_interrupted = True
    return header, rows


def _multi_rows(lines: list[str]) -> Iterator[list[float]]:
    step = None
    for line in lines:
        if title := _MULTI_TITLE.match(line):
            step = float(title[1])
        elif step is not None and (value := re.search(r"\bTemp\s+=\s+(\S+)", line)):
            yield [step, *(text.numbers([value[1]]) or [float("nan")])]
