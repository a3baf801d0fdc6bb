"""The order of files, restarts, separate runs, and dumps written by each processor."""

from dataclasses import replace

import numpy as np
import pytest

from polyjax import PolyjaxError, read
from polyjax.io.formats import lammps_dump, lammps_pieces
from polyjax.io.formats.hoomd_gsd import append_frame
from tests.io.files import MISREAD, frame_at, write_dump, write_frames, write_xtc, xyz_text
from tests.io.test_lammps_dump import assert_same


def steps_of(trajectory):
    steps = [frame.step for frame in trajectory]
    assert trajectory.steps.tolist() == steps
    return steps


def wandering(steps, parts_at=0, branch=0, pace=0.1, seed=0):
    """Frames of a run whose beads diffuse, with noise of its own from the step `parts_at` on."""
    own, common = (
        np.random.default_rng([seed, n]).normal(0, pace, (99, 30, 3)) for n in (branch, 0)
    )
    moves = np.vstack([0 * own[:1], common[:parts_at], own[parts_at:]]).cumsum(axis=0)
    start = frame_at(0, seed)
    return [replace(start, positions=start.positions + moves[step], step=step) for step in steps]


def names_of(trajectory):
    return "".join(file.name for file in trajectory.files)


def test_a_cooling_run_is_read_in_the_order_of_its_steps(tmp_path):
    for name, steps in {"0.90": [0, 100], "0.77": [100, 200], "0.71": [300, 400]}.items():
        write_dump(tmp_path / f"run_T{name}", steps)
    trajectory = read(tmp_path / "run_T*")
    assert steps_of(trajectory) == [0, 100, 200, 300, 400] and not trajectory.runs.any()


def test_single_gsd_frames_are_in_order_from_step_0(tmp_path):
    for name, step in zip("cba", (0, 100, 200), strict=True):
        append_frame(tmp_path / name, frame_at(step))
    assert names_of(read(tmp_path / "*")) == "cba"


@pytest.mark.parametrize(
    ("files", "steps", "names"),
    [
        ([[0, 10, 20], [20, 30]], [0, 10, 20, 30], "aabb"),
        ([[0, 10, 20, 30], [10, 20]], [0, 10, 20], "abb"),
        ([[0, 10, 20, 30], [18, 28, 38]], [0, 10, 18, 28, 38], "aabbb"),
        ([[0, 10, 20, 30], [30, 40], [20, 30, 40, 50]], [0, 10, 20, 30, 40, 50], "aacccc"),
        ([[0, 50, 0, 10, 20], [10, 30]], [0, 50, 0, 10, 30], "aaabb"),
    ],
)
def test_a_restart_wins_from_its_first_step(tmp_path, files, steps, names):
    for branch, (name, own) in enumerate(zip("abc", files, strict=False)):
        write_frames(tmp_path / name, wandering(own, own[0] * (branch > 0), branch))
    trajectory = read(tmp_path / "*")
    assert (steps_of(trajectory), names_of(trajectory)) == (steps, names)
    assert trajectory.notes and not trajectory.runs.any()


def test_a_restart_that_appends_wins_too(tmp_path):
    later = [frame_at(10), frame_at(20, branch=1), frame_at(30, branch=1)]
    trajectory = read(write_frames(tmp_path / "a", [*map(frame_at, (0, 10, 20)), *later]))
    assert steps_of(trajectory) == [0, 10, 20, 30]
    np.testing.assert_allclose(trajectory[2].positions, later[1].positions)


def test_a_count_that_starts_again_in_a_file_is_one_run(tmp_path):
    trajectory = read(write_dump(tmp_path / "a", [0, 10, 20, 0, 10]))
    assert steps_of(trajectory) == [0, 10, 20, 0, 10] and not trajectory.runs.any()


def test_a_copy_of_a_file_counts_once(tmp_path):
    paths = [write_dump(tmp_path / "a", [0, 10, 20]), write_dump(tmp_path / "b", [0, 10])]
    assert names_of(read(paths)) == "aaa"


def test_replicas_from_one_start_are_separate(tmp_path):
    for branch, name in enumerate("ab"):
        write_frames(tmp_path / name, [frame_at(0), frame_at(10, branch=branch)])
    trajectory = read(tmp_path / "*")
    assert trajectory.runs.tolist() == [0, 0, 1, 1] and trajectory[2:].runs.tolist() == [1, 1]
    assert read(tmp_path / "*", runs="joined").runs.tolist() == [0] * 4


def test_replicas_may_each_have_several_files(tmp_path):
    for number, steps in enumerate([[0, 10], [10, 20], [0, 10], [20, 30]]):
        write_dump(tmp_path / f"{number}", steps, seed=number // 2)
    assert read(tmp_path / "*").runs.tolist() == [0, 0, 0, 1, 1, 1, 1]


def test_an_unrelated_run_is_no_restart(tmp_path):
    paths = [write_dump(tmp_path / "a", [0, 10, 20]), write_dump(tmp_path / "b", [10, 20], seed=2)]
    assert read(paths).runs.tolist() == [0, 0, 0, 1, 1]


def runs_of(tmp_path, *files):
    paths = [write_frames(tmp_path / name, each) for name, each in zip("abcd", files, strict=False)]
    return "".join(map(str, read(paths).runs))


OVERLAPS = [
    ([2, 10, 20, 30], [3, 10, 20, 30]),
    ([0, 10, 20, 30], [20, 30, 40]),
    ([0, 10, 20, 30], [15, 25, 35]),
    ([0, 10, 20, 30], [30, 40]),
    ([0, 10, 20, 30], [20]),
    ([0, 10, 20, 30], [15]),
    ([10], [0, 10, 20]),
    ([10], [10]),
]


@pytest.mark.parametrize(("first", "second"), OVERLAPS)
@pytest.mark.parametrize("kind", ["unrelated", "one start", "small box", "glass"])
def test_replicas_that_overlap_keep_all_their_frames(tmp_path, first, second, kind):
    def replica(steps, n):
        if kind == "glass":
            return [frame_at(step, branch=n) for step in steps]
        return wandering(steps, 0, n, 5 if kind == "small box" else 0.1, n * (kind == "unrelated"))

    found = runs_of(tmp_path, replica(first, 1), replica(second, 2))
    assert found == "0" * len(first) + "1" * len(second)


def test_branches_of_one_run_do_not_replace_each_other(tmp_path):
    branches = [wandering([20, 30, 40], 20, branch) for branch in (1, 2)]
    assert runs_of(tmp_path, wandering([0, 10, 20]), *branches) == "00000111"


def test_a_restart_that_does_not_write_its_first_frame_is_told_by_its_history(tmp_path):
    assert runs_of(tmp_path, wandering(range(0, 70, 10)), wandering([50, 60, 70], 45, 1)) == "0" * 8


@pytest.mark.parametrize(
    ("excerpt", "steps"), [([10], [0, 10, 20, 30]), ([10, 15, 20], [0, 10, 15, 20, 30])]
)
def test_an_excerpt_cuts_nothing_off(tmp_path, excerpt, steps):
    write_frames(tmp_path / "a", wandering([0, 10, 20, 30]))
    for frame in wandering(excerpt):  # in single precision, and around another origin
        append_frame(tmp_path / "b", frame)
    assert steps_of(read(tmp_path / "*")) == steps


def test_two_series_of_snapshots_are_not_shuffled_into_one(tmp_path):
    frames = [*wandering([0, 10]), *wandering([5, 15], seed=1)]
    assert runs_of(tmp_path, *([frame] for frame in frames)) == "0011"


def test_replicas_and_stages_as_lammps_wrote_them(shared):
    assert read(shared / "generated/records/rep?.dump.gz").runs.tolist() == [0] * 4 + [1] * 4
    stages = read(shared / "generated/crystals/c20*.dump.gz")
    assert stages.steps.tolist() == list(range(0, 50_001, 2000)) and not stages.runs.any()


def test_snapshots_of_different_systems_keep_their_order(tmp_path):
    write_dump(tmp_path / "a", [30])
    write_frames(tmp_path / "b", [replace(frame_at(10), ids=np.arange(2, 32))])
    assert steps_of(read(tmp_path / "*")) == [30, 10]


def test_joined_stages_share_a_frame_once_and_separate_ones_keep_all(tmp_path):
    write_dump(tmp_path / "a", [0, 10])
    write_frames(tmp_path / "b", [replace(frame_at(10), step=0), frame_at(5)])
    assert steps_of(read(tmp_path / "*", runs="joined")) == [0, 10, 5]
    write_dump(tmp_path / "b", [10, 20])
    assert read(tmp_path / "*", runs="separate").runs.tolist() == [0, 0, 1, 1]
    with pytest.raises(PolyjaxError, match=r"data\.runs is 'all'"):
        read(tmp_path / "*", runs="all")


def test_frames_without_steps_keep_the_order_of_their_names(tmp_path):
    for number in (10, 2, 1):
        (tmp_path / f"{number}").write_text(xyz_text(frame_at(number).positions))
    trajectory = read(tmp_path / "*")
    assert names_of(trajectory) == "1210" and not trajectory.runs.any()


@pytest.mark.parametrize(("second", "runs"), [([1, 2], [0, 0, 0]), ([2, 3], [0, 0, 1, 1])])
def test_longer_files_without_steps_join_only_by_a_shared_frame(tmp_path, second, runs):
    for name, steps in {"a": [0, 1], "b": second}.items():
        (tmp_path / name).write_text("".join(xyz_text(frame_at(at).positions) for at in steps))
    assert read(tmp_path / "*").runs.tolist() == runs


def test_files_in_order_are_opened_without_parsing_a_frame(tmp_path, monkeypatch):
    paths = [write_dump(tmp_path / "a", [0, 10]), write_dump(tmp_path / "b", [20, 30])]
    monkeypatch.delattr(lammps_dump, "_parse_frame")
    assert read(paths).steps.tolist() == [0, 10, 20, 30]


def test_two_processors_write_one_frame():
    trajectory = read(MISREAD / "sites.*.dump")
    (frame,) = trajectory
    assert len(frame) == 400 and (np.diff(frame.ids) > 0).all() and len(trajectory.sources) == 2


@pytest.mark.parametrize("most_open", [1, 200])
def test_atoms_move_between_processors_and_some_have_none(tmp_path, monkeypatch, most_open):
    monkeypatch.setattr(lammps_pieces, "_MOST_OPEN_FILES", most_open)
    frames = [frame_at(step) for step in (0, 10, 20)]
    owners = [1 + np.arange(30) % 2, np.arange(30) % 3, np.arange(30) // 15]
    for processor in range(3):
        parts = [frame.select(own == processor) for frame, own in zip(frames, owners, strict=True)]
        extra = [frame_at(30)] * (processor == 1)  # written before the job was killed
        write_frames(tmp_path / f"dump.{processor}", parts + extra)
    trajectory = read(tmp_path / "dump.*")
    assert_same(trajectory, frames)
    assert "ends at step 20" in trajectory.notes[0]


def test_a_file_for_each_step_and_processor(tmp_path):
    for step in (0, 10):
        for processor in (0, 1):
            part = frame_at(step).select(np.arange(30) % 2 == processor)
            write_frames(tmp_path / f"dump.{processor}.{step}", [part])
    assert [(frame.step, len(frame)) for frame in read(tmp_path / "*")] == [(0, 30), (10, 30)]


def test_xtc_steps_go_on_rising(tmp_path):
    mda = pytest.importorskip("MDAnalysis")
    assert steps_of(read(MISREAD / "wrapped_step.xtc")) == [2**31 - 1000, 2**31 + 1000]
    steps = [3 * 10**9, 4 * 10**9, 44 * 10**8, 45 * 10**8, 46 * 10**8]
    for name, own in {"b.xtc": steps[:3], "a.xtc": steps[3:]}.items():
        write_xtc(tmp_path / name, own, [0.002 * step for step in own])
    assert steps_of(read(tmp_path / "*.xtc")) == steps
    universe = mda.Universe(str(tmp_path / "b.xtc"), to_guess=())
    assert steps_of(read(universe)) == steps[:3] and read(universe)[0].time == 6e6


@pytest.mark.filterwarnings("ignore")
def test_a_dcd_has_the_same_steps_as_a_universe(tmp_path):
    mda = pytest.importorskip("MDAnalysis")
    universe, path = mda.Universe.empty(30, trajectory=True), str(tmp_path / "run.dcd")
    with mda.Writer(path, 30, istart=500, nsavc=100) as writer:
        for step in range(3):
            universe.atoms.positions = frame_at(step).positions
            writer.write(universe.atoms)
    assert steps_of(read(path)) == steps_of(read(universe.load_new(path))) == [500, 600, 700]
