"""Small files for the readers' tests."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from polyjax import Box
from polyjax.io.formats.thermo_records import read_record
from polyjax.io.thermo import match_records
from tests.systems import chain_frame, dump_text, walks

MISREAD = Path(__file__).parents[1] / "data" / "misread"
RECORDS = MISREAD.with_name("records")
BOX = Box(12 * np.eye(3))


def frame_at(step, seed=0, branch=0):
    """Three chains that start as `seed` says and move a little, in a way that `branch` sets."""
    start = walks(3, 10, BOX.matrix, seed)
    moves = np.random.default_rng([step, branch]).normal(0, 0.02, start.shape)
    return replace(chain_frame(BOX.wrap(start + moves).round(5), BOX, 10), step=step)


def write_dump(path, steps, **how):
    return write_frames(path, [frame_at(step, **how) for step in steps])


def write_frames(path, frames):
    path.write_text("".join(map(dump_text, frames)))
    return path


def write_xtc(path, steps, times):
    from MDAnalysis.lib.formats.libmdaxdr import XTCFile

    with XTCFile(str(path), "w") as file:
        for step, time in zip(steps, times, strict=True):
            stored = (step + 2**31) % 2**32 - 2**31
            file.write(frame_at(step).positions, BOX.matrix, stored, time)
    return path


def xyz_text(positions, title=""):
    return f"{len(positions)}\n{title}\n" + "".join(f"1 {x} {y} {z}\n" for x, y, z in positions)


def recorded_temperatures(trajectory, path):
    runs = (trajectory[span.start : span.stop] for span in trajectory.run_spans)
    return np.concatenate([match_records(run, [read_record(Path(path))])[0] for run in runs])
