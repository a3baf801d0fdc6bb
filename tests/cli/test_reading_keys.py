"""data.runs and data.periodic on the command line."""

import json
from pathlib import Path

import numpy as np

from tests.io.files import MISREAD, frame_at, write_dump, write_frames


def inspected(command, *arguments):
    assert command("experiment=inspect", "output=seen", "overwrite=true", *arguments) is None
    return json.loads(Path("seen/summary.json").read_text())


def test_replicas_are_counted_unless_joined(command):
    for seed in range(2):
        write_dump(Path(f"{seed}.dump"), [0, 10], seed=seed)
    assert inspected(command, "data.path=*.dump")["runs"] == 2
    assert "runs" not in inspected(command, "data.path=*.dump", "data.runs=joined")


def test_open_sides_are_given_as_a_list(command):
    arguments = f"data.path={MISREAD / 'skipline.data'}", "data.periodic=[true,false,true]"
    assert "open in y" in inspected(command, *arguments)["answer"]


def test_inspect_opens_the_file_of_every_processor(command):
    for processor in range(30):
        write_frames(Path(f"{processor}.dump"), [frame_at(0).select(np.arange(30) == processor)])
    found = inspected(command, "data.path=*.dump")
    assert (found["frames"], found["beads"]) == (1, 30)
