"""What `morphology` checks and looks up before its work begins."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from polyjax.config import MorphologySettings
from polyjax.errors import PolyjaxError
from polyjax.io import Trajectory
from polyjax.io.text import located
from polyjax.morphology import Lens, MorphologyModel
from polyjax.morphology.alignment import Similarity
from polyjax.morphology.fit import FEWEST_FRAMES
from polyjax.morphology.frames import Entry, read_frame_table, sequence_of
from polyjax.morphology.sites import chains_if_any
from polyjax.results.inputs import check_as_trained
from polyjax.results.workspace import Workspace
from polyjax.runtime.progress import track
from polyjax.system.frame import Frame


def earlier_map(workspace: Workspace, n_frames: int) -> MorphologyModel | None:
    """The maps as an earlier attempt fitted them, unless new frames may now give a global one."""

    def still_serves(model: MorphologyModel, _done: int) -> bool:
        could_have_more = n_frames >= FEWEST_FRAMES and n_frames > model.training["frames"]
        return model.global_map is not None or not could_have_more

    model = workspace.earlier_model(MorphologyModel, still_serves)
    return model and replace(model, alignment=Similarity.identity(), landmarks=[])


def choose_lens(settings: MorphologySettings, first: Frame, stored: MorphologyModel | None) -> Lens:
    if stored is not None:
        check_as_trained({"r_cut": settings.r_cut, "bins": settings.bins}, stored.lens)
        return stored.lens.with_rule(settings.beads_per_site, settings.site)
    keys = ("r_cut", "beads_per_site", "site", "bins")
    return Lens.for_frame(
        first, **{key: value for key in keys if (value := getattr(settings, key)) is not None}
    )


def catalogue(trajectory: Trajectory, lens: Lens) -> list[Entry]:
    """Read every frame once, so that a bad one stops the run before the work and not after."""
    entries = []
    for file, frame in zip(trajectory.files, track(trajectory, "Checking frames"), strict=True):
        with located(file):
            lens.cutoff_for(frame)
            lens.rule.sites(frame)
        entries.append(
            Entry(str(file), frame.step, len(frame), sequence_of(frame, chains_if_any(frame)))
        )
    return entries


def check_sticky_type(sticky_type: str, first: Frame) -> None:
    names = first.monomers
    present = [] if names is None else np.unique(names).tolist()
    if sticky_type not in (MorphologySettings.sticky_type, *present):
        raise PolyjaxError(
            f"sticky_type is {sticky_type!r}, and the first frame's types are {present}.",
            "Give one of those; LAMMPS's types 1, 2, ... are called A, B, ...",
        )


def match_table(
    path: str | None, entries: list[Entry], needed: tuple[str, ...], fewest: int
) -> dict[int, dict]:
    """The rows of a user's table, by the frames that they name."""
    if path is None:
        return {}
    matches = read_frame_table(Path(path), entries, needed)
    if len(matches) < fewest:
        others = [entry for index, entry in enumerate(entries) if index not in matches]
        missed = "".join(
            f" One that it misses has file {entry.file}, step {entry.step} and sequence "
            f"{entry.sequence or 'unknown'}."
            for entry in others[-1:]
        )
        raise PolyjaxError(
            f"{path} names {len(matches)} of the frames, and must name at least {fewest}.",
            f"Give more frames that it lists.{missed}",
        )
    return matches
