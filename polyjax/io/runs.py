"""What a run is: the order of files, repeated frames, restarts, and separate runs."""

from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from polyjax.errors import PolyjaxError, check_choice
from polyjax.io.lammps_pieces import join_pieces
from polyjax.io.source import Source
from polyjax.system.frame import Frame

JOINED, SEPARATE = "joined", "separate"

# A jump between two runs: in box sides, where chance gives 0.49, and in moves between frames.
_LEAST_JUMP, _LEAST_MOVES = 0.25, 4


class Entry(NamedTuple):
    """A frame's place in its file, and its run."""

    source: Source
    place: int
    run: int = 0

    @property
    def step(self) -> int:
        return (self.source.steps[self.place] or 0) if self.source.steps else self.read().step

    @property
    def time(self) -> float | None:
        return self.source.times[self.place] if self.source.times else None

    def read(self) -> Frame:
        return self.source.read_frame(self.place)


_Frames = list[Entry]


def arrange(sources: list[Source], runs: str | None) -> tuple[_Frames, list[str]]:
    """The frames to use, in order, and notes on those left out.

    Steps decide wherever they can. Frames are read only where files overlap or are out of order.
    """
    if runs is not None:
        check_choice("data.runs", runs, (JOINED, SEPARATE))
    notes: list[str] = []
    files = [_of_file(source) for source in (sources if runs == SEPARATE else join_pieces(sources))]
    if runs == SEPARATE:
        found = files
    elif runs is None and (run := _by_steps(files, notes)):
        found = [run]
    else:
        found = _as_given(files, runs == JOINED, notes)
    return [entry._replace(run=number) for number, run in enumerate(found) for entry in run], notes


def _of_file(source: Source) -> _Frames:
    """A restart that appends to its file writes an earlier frame again, and goes on from there.

    Many frames with one step are no restart, but come from a converter that numbers none.
    """
    steps = [step or 0 for step in source.steps]
    if not steps or (len(set(steps)) == 1 and len(steps) > 3):
        return [Entry(source, place) for place in range(len(source))]
    twins, latest, stage_start = {}, dict[int, int](), 0
    for place, step in enumerate(steps):
        if place and step <= steps[place - 1]:
            if step == steps[place - 1] or (step > steps[stage_start] and step in latest):
                twins[place] = latest[step]
            else:
                latest, stage_start = {}, place
        latest[step] = place
    copies = _find_copies(source, twins)
    kept: list[int] = []
    for place, step in enumerate(steps):
        if place not in copies:
            kept.append(place)
        elif twins[place] == place - 1:
            source.notes.append(f"{source.path}: step {step} is there twice, and is used once.")
        else:
            while kept and kept[-1] > twins[place]:
                kept.pop()
            source.notes.append(
                f"{source.path}: a restart goes back to step {step}, and its frames are used."
            )
    return [Entry(source, place) for place in kept]


def _find_copies(source: Source, twins: dict[int, int]) -> set[int]:
    """In one pass through the file, which may be compressed."""
    copies, originals, wanted = set(), dict[int, Frame](), set(twins.values())
    places = sorted(wanted | set(twins))
    with suppress(PolyjaxError):  # a damaged frame is named when it is used, and can be left out
        for place, frame in zip(places, source.read(places) if places else [], strict=True):
            if place in twins and _is_copy(frame, originals.pop(twins[place])):
                copies.add(place)
            if place in wanted:
                originals[place] = frame
    return copies


def _by_steps(files: list[_Frames], notes: list[str]) -> _Frames | None:
    """The files as one run in the order of their steps, or None if they cannot be one."""
    # Some formats cannot tell step 0 from none, so one such frame may be the first of its kind.
    unnumbered = sum(len(file) for file in files if not file[0].source.has_steps)
    if unnumbered > (len({file[0].source.FORMAT for file in files}) == 1):
        return None
    if all(before[-1].step < after[0].step for before, after in pairwise(files)):
        return [entry for file in files for entry in file]
    order = sorted(range(len(files)), key=lambda at: (files[at][0].step, files[at][-1].step))
    run, found, previous = list(files[order[0]]), [], order[0]
    if order != sorted(order):
        found.append("The files are read in the order of their steps, not of their names.")
    for at in order[1:]:
        before, file = files[previous], files[at]
        if file[0].step == before[0].step:
            if not _repeats(file, before):
                return None
        elif not _may_follow(file, before):
            return None
        elif at < previous and file[-1].step < before[-1].step:
            found.append(f"{file[0].source.path} is replaced by {before[0].source.path}.")
            continue
        found += _cut_back(run, file[0])
        run += file
        previous = at
    notes += found
    return run


def _as_given(files: list[_Frames], is_joined: bool, notes: list[str]) -> list[_Frames]:
    """The files in their own order. Only a copy of a frame shows here that they overlap."""
    runs = [list(files[0])]
    numbered = files[0] if files[0][0].source.has_steps else None
    for before, file in pairwise(files):
        first, run = file[0], runs[-1]
        if first.source.has_steps and numbered:
            follows = first.step > numbered[-1].step
            twin = _at_step(before, first.step) if first.step > before[0].step else None
        else:
            follows, twin = len(file) == 1 or len(before) == 1, None
        may_share_frame = not follows and (is_joined or not first.source.has_steps)
        may_share_frame &= len(file) > 1 or first.step == before[-1].step
        if twin and _are_copies(first, twin):
            notes += _cut_back(run, first)
            run += file
        elif may_share_frame and _are_copies(first, before[-1]):
            notes.append(
                f"{first.source.path} begins with the frame before it, which is used once."
            )
            run += file[1:]
        elif follows or is_joined:
            run += file
        else:
            runs.append(list(file))
            numbered = None
        numbered = file if first.source.has_steps else numbered
    return runs


def _cut_back(run: _Frames, first: Entry) -> list[str]:
    """Drop the frames that a later file replaces, but none from before the step count restarted."""
    dropped: _Frames = []
    while run and first.step <= run[-1].step <= (dropped or run)[-1].step:
        dropped.append(run.pop())
    if not dropped:
        return []
    old, new = dropped[0].source.path, first.source.path
    if len(dropped) == 1 and dropped[0].step == first.step:
        return [f"Step {first.step} is in {old} and in {new}, and is used once."]
    return [f"{new} restarts at step {first.step}, and replaces {len(dropped)} frames of {old}."]


def _at_step(file: _Frames, step: int) -> Entry | None:
    return next((entry for entry in reversed(file) if entry.step == step), None)


def _repeats(file: _Frames, before: _Frames) -> bool:
    """Of files that begin at one step. Replicas may share their first frame, but not their last."""
    twin = _at_step(file, before[-1].step)
    return twin is not None and _are_copies(twin, before[-1])


def _may_follow(file: _Frames, before: _Frames) -> bool:
    """Not if the beads differ, or have jumped much further than they do from frame to frame."""
    earlier = [entry.place for entry in before if entry.step <= file[0].step]
    overlaps = file[0].step <= before[-1].step
    with suppress(PolyjaxError):  # a damaged frame is named when it is used
        *older, old = before[0].source.read(earlier[-2:] if overlaps else earlier[:1])
        new = file[0].read()
        if not np.array_equal(old.ids, new.ids) or (
            old.types is not None
            and new.types is not None
            and type(before[0].source) is type(file[0].source)
            and not np.array_equal(old.types, new.types)
        ):
            return False
        if older and len(older[0]) == len(old):
            return _distance(old, new) < max(_LEAST_JUMP, _LEAST_MOVES * _distance(older[0], old))
    return True


def _distance(first: Frame, second: Frame) -> float:
    """How far the median bead has moved against the first one, in box sides."""
    shifts = second.positions - first.positions
    moves = second.box.minimum_image(shifts - shifts[0])
    return float(np.median(np.linalg.norm(second.box.fractional(moves), axis=1)))


def _are_copies(first: Entry, second: Entry) -> bool:
    with suppress(PolyjaxError):
        return _is_copy(first.read(), second.read())
    return False


def _is_copy(frame: Frame, before: Frame) -> bool:
    """A restart writes its first frame again, perhaps wrapped into the box anew."""
    if not np.array_equal(before.ids, frame.ids):
        return False
    shifts = frame.positions - before.positions
    moves = frame.box.minimum_image(shifts)
    is_rewrapped = (shifts != moves).any(axis=1)  # and so rounded anew
    return not moves[~is_rewrapped].any() and bool(
        np.abs(moves).max() < 1e-4 * frame.box.heights.min()
    )
