"""What a run is: the order of files, repeated frames, restarts, and separate runs."""

from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from polyjax.errors import PolyjaxError, check_choice
from polyjax.io.formats.lammps_pieces import join_pieces
from polyjax.io.formats.source import Source
from polyjax.system.frame import Frame

JOINED, SEPARATE = "joined", "separate"

_ROUNDING = 0.01  # of the beads' spacing: above that of an XTC file, and below a glass's vibration
_CLEARLY_CLOSER = 0.75
_MOST_MOVES = 2  # between frames; two runs that parted one frame ago are up to 1.4 apart
_CHANCE = 0.25  # box sides; unrelated frames are 0.49 apart, but a few chains may be much less


class StoredFrame(NamedTuple):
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


_Frames = list[StoredFrame]


def arrange(sources: list[Source], runs: str | None) -> tuple[_Frames, list[str]]:
    """The frames to use, in order, and notes on those left out.

    Steps decide wherever they can. Frames are read only where files overlap or are out of order,
    and none is left out unless their positions show a copy or a restart.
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
        return [StoredFrame(source, place) for place in range(len(source))]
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
    return [StoredFrame(source, place) for place in kept]


def _find_copies(source: Source, twins: dict[int, int]) -> set[int]:
    """In one pass through the file, which may be compressed."""
    copies, originals, wanted = set(), dict[int, Frame](), set(twins.values())
    places = sorted(wanted | set(twins))
    with suppress(PolyjaxError):  # a damaged frame is named when it is used, and can be left out
        for place, frame in zip(places, source.read(places) if places else [], strict=True):
            if place in twins and is_copy(frame, originals.pop(twins[place])):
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
    if _are_interleaved(files, order):
        return None
    run, found, starts = list(files[order[0]]), [], {files[order[0]][0].step}
    if order != sorted(order):
        found.append("The files are read in the order of their steps, not of their names.")
    for previous, at in pairwise(order):
        file = files[at]
        if file[0].step > run[-1].step:
            if not _are_one_system(files[previous][0], file[0]):
                return None
            run += file
        elif (overlap := _absorb(run, file, starts)) is not None:
            found += overlap
        elif at < previous and _is_abandoned(file, files, run):
            found.append(f"{file[0].source.path} is replaced by {run[-1].source.path}.")
        else:
            return None
        starts.add(file[0].step)
    notes += found
    return run


def _as_given(files: list[_Frames], is_joined: bool, notes: list[str]) -> list[_Frames]:
    """The files in their own order."""
    runs, starts, doubts = [list(files[0])], {files[0][0].step}, list[str]()
    numbered = files[0] if files[0][0].source.has_steps else None
    for before, file in pairwise(files):
        first, run = file[0], runs[-1]
        if first.source.has_steps and numbered:
            follows = first.step > numbered[-1].step
            overlaps = not follows and first.step > before[0].step
        else:
            follows, overlaps = len(file) == 1 or len(before) == 1, False
        may_share_frame = not follows and (is_joined or not first.source.has_steps)
        may_share_frame &= len(file) > 1 or first.step == before[-1].step
        if overlaps and (overlap := _absorb(run, file, starts)) is not None:
            notes += overlap
        elif may_share_frame and _are_copies(first, before[-1]):
            notes.append(
                f"{first.source.path} begins with the frame before it, which is used once."
            )
            run += file[1:]
        elif follows or is_joined:
            run += file
        else:
            runs.append(list(file))
            numbered, starts = None, set()
            is_doubtful = overlaps and not doubts and _are_one_system(before[0], first)
            doubts += is_doubtful * [
                f"{first.source.path} begins within {before[0].source.path}, but its positions "
                "show no restart, so it is a run of its own."
            ]
        starts.add(first.step)
        numbered = runs[-1][-1:] if first.source.has_steps else numbered
    notes += doubts
    return runs


def _absorb(run: _Frames, file: _Frames, starts: set[int]) -> list[str] | None:
    """Put a file into a run that it overlaps, and return notes; None if it may be another run.

    Args:
        starts: The first steps of the run's files. Replicas may share such a frame, but no other.
    """
    stage = run[len(run) - _rising([-entry.step for entry in reversed(run)]) :]
    own = file[: _rising([entry.step for entry in file])]
    old, first, at_step = stage[-1].source.path, file[0], {entry.step: entry for entry in stage}
    common = [entry for entry in own if entry.step in at_step]
    last = common[-1] if common else None
    is_telling = last and (last.step > first.step or 1 in (len(file), len(stage)))
    if last and is_telling and _are_copies(last, at_step[last.step]):
        if len(common) < len(file):
            merged = at_step | {entry.step: entry for entry in own}
            run[-len(stage) :] = [merged[step] for step in sorted(merged)] + file[len(own) :]
        replaced, verb = common, "repeats"
    elif first.step not in starts and first.step > stage[0].step and _restarts(file, stage):
        replaced, verb = [entry for entry in stage if entry.step >= first.step], "replaces"
        run[-len(replaced) :] = file
    else:
        return None
    if [entry.step for entry in replaced] == [first.step]:
        return [f"Step {first.step} is in {old} and in {first.source.path}, and is used once."]
    return [f"From step {first.step}, {first.source.path} {verb} {len(replaced)} frames of {old}."]


def _rising(steps: list[int]) -> int:
    """How many steps there are before the count starts again."""
    return next((n for n, (a, b) in enumerate(pairwise(steps), 1) if b <= a), len(steps))


def _restarts(file: _Frames, stage: _Frames) -> bool:
    """Of a file that begins after the stage's first frame, and not after its last."""
    first = file[0]
    at = min(range(len(stage)), key=lambda at: abs(stage[at].step - first.step))
    if stage[at].step == first.step and _are_copies(first, stage[at]):
        return True
    if at > 0 and len(file) > 1 and _are_one_system(stage[at], first):
        with suppress(PolyjaxError):  # a damaged frame is named when it is used
            frames = (each.read() for each in (first, stage[at], stage[at - 1], stage[0]))
            return shares_history(*frames)
    return False


def _is_abandoned(file: _Frames, files: list[_Frames], run: _Frames) -> bool:
    """Whether it goes on from a frame that a restart has replaced, and ends before that restart."""
    others = (entry for each in files if each[0].step < file[0].step for entry in each)
    replaced = (entry for entry in others if entry.step == file[0].step and entry not in run)
    return file[-1].step < run[-1].step and any(_are_copies(file[0], each) for each in replaced)


def _are_interleaved(files: list[_Frames], order: list[int]) -> bool:
    """Whether steps would put another run's file between two that belong together."""
    for at, following in pairwise(order):
        last, between = files[at][-1], files[following][0]
        if at + 1 < len(files) and last.step < between.step < files[at + 1][0].step:
            with suppress(PolyjaxError):  # a damaged frame is named when it is used
                if is_closer(files[at + 1][0].read(), between.read(), last.read()):
                    return True
    return False


def _are_one_system(first: StoredFrame, second: StoredFrame) -> bool:
    with suppress(PolyjaxError):  # a damaged frame is named when it is used
        old, new = first.read(), second.read()
        is_alike = old.types is None or new.types is None or np.array_equal(old.types, new.types)
        return np.array_equal(old.ids, new.ids) and (is_alike or not _same_format(first, second))
    return True


def _are_copies(first: StoredFrame, second: StoredFrame) -> bool:
    with suppress(PolyjaxError):
        frame, other, same_format = first.read(), second.read(), _same_format(first, second)
        is_alike = not same_format or np.array_equal(frame.type_names, other.type_names)
        return is_alike and is_copy(frame, other, same_format)
    return False


def _same_format(first: StoredFrame, second: StoredFrame) -> bool:
    return first.source.FORMAT == second.source.FORMAT


def is_copy(frame: Frame, other: Frame, same_format: bool = True) -> bool:
    """Perhaps rounded or wrapped anew, and in another format perhaps with another origin."""
    if not np.array_equal(other.ids, frame.ids):
        return False
    shifts = frame.positions - other.positions
    box = frame.box if any(frame.box.periodic) else other.box
    moves = box.minimum_image(shifts if same_format else shifts - shifts[0])
    steps = np.linalg.norm(box.minimum_image(np.diff(frame.positions[:1000], axis=0)), axis=1)
    spacing = np.min(
        [(box.volume / len(frame)) ** (1 / 3), np.median(steps) if len(steps) else np.inf]
    )
    return bool(np.abs(moves).max() <= _ROUNDING * spacing)


def is_closer(near: Frame, far: Frame, frame: Frame) -> bool:
    """Whether `near` is clearly closer to the frame than `far` is."""
    return _distance(near, frame) < min(_CLEARLY_CLOSER * _distance(far, frame), _CHANCE)


def shares_history(frame: Frame, twin: Frame, neighbour: Frame, first: Frame) -> bool:
    """Whether a frame comes from a restart of the run that has `twin` at about its step.

    A replica is no closer to the twin than the run's `first` frame is, even if both have one
    start, and even in a solid. A restart is, and is about as close as the twin's `neighbour`.
    """
    is_near = _distance(frame, twin) <= _MOST_MOVES * _distance(neighbour, twin)
    return is_near and is_closer(frame, first, twin)


def _distance(one: Frame, other: Frame) -> float:
    """How far the median bead is from itself, in box sides: the box's own change does not count."""
    if not np.array_equal(one.ids, other.ids):
        return np.inf
    first, second = (each.box.fractional(each.positions - each.box.origin) for each in (one, other))
    moves = second - first
    return float(np.median(np.linalg.norm(moves - np.round(moves) * other.box.periodic, axis=1)))
