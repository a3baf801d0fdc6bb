"""experiment=crystal_ae: `analyze_crystal`, in a folder that it can resume in, or in parts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from polyjax import samples
from polyjax.analysis.crystal import (
    BONDS,
    NAME,
    TABLES,
    Label,
    prepare,
    run_analysis,
    used_settings,
)
from polyjax.analysis.thermo import thermo_files
from polyjax.config import CrystalSettings
from polyjax.crystal import CrystalModel
from polyjax.crystal.labelling import LabelledFrame, Labeller
from polyjax.crystal.saved import load_labelled, save_labelled
from polyjax.errors import PolyjaxError
from polyjax.io import Trajectory
from polyjax.models import load_model_of
from polyjax.results.growth import MODEL
from polyjax.results.identity import identify
from polyjax.results.inputs import open_trajectory, select_frames, with_ends_held
from polyjax.results.recorder import FIGURES, REPORT, describe_pass
from polyjax.results.workspace import Workspace, run_in
from polyjax.runtime.progress import is_whole_archive, track
from polyjax.tasks.parts import find_parts, share_of

_SAVED = "labelled-frames"


def run(settings: CrystalSettings, folder: Path) -> None:
    whole = with_ends_held(open_trajectory(settings.data, samples.PVA_TRAJECTORY), settings.data)
    trajectory = select_frames(whole, settings.data.frames)
    files = [source.path for source in whole.sources]
    inputs = [*files, settings.data.topology, *thermo_files(settings), settings.model]
    model = None if settings.model is None else load_model_of(CrystalModel, settings.model)
    # Called only for a split run, since it reads the input once more.
    whole_id = partial(identify, NAME, replace(settings, part=None, parts=None, merge=None), inputs)
    share = share_of(settings, len(trajectory))
    if settings.part is not None:
        if model is None or settings.merge is not None:
            raise PolyjaxError(
                "A part needs a stored model, and cannot merge.",
                "Train one first, as with data.frames=::10, and give it as model=.",
            )
        part = partial(_label_part, settings, trajectory, model, share, whole_id())
        run_in(folder, NAME, settings, inputs, [_SAVED], part)
        return

    def analyse(workspace: Workspace) -> dict[str, Any]:
        label: Label = Labeller.label
        if settings.merge is not None:
            label = _from_parts(find_parts(Path(settings.merge), whole_id()), len(trajectory))
        return run_analysis(settings, whole, model, workspace, label).finish_in(workspace)

    results = MODEL, *TABLES, REPORT, FIGURES, BONDS, f"labels.{settings.labels_format}"
    run_in(folder, NAME, settings, inputs, results, analyse, trajectory)


def _label_part(
    settings: CrystalSettings,
    trajectory: Trajectory,
    model: CrystalModel,
    share: range,
    whole_id: str,
    workspace: Workspace,
) -> dict[str, Any]:
    labellers = prepare(settings, trajectory, model, workspace)
    (folder := workspace.results / _SAVED).mkdir(exist_ok=True)
    missing = [index for index in share if not is_whole_archive(folder / f"{index}.npz")]
    done = len(share) - len(missing)
    with workspace.stage("label"):
        by_run = (labeller.label(own) for labeller, own in labellers.by_run(missing))
        frames = track(chain.from_iterable(by_run), "Labelling frames", len(share), done)
        for index, labelled in zip(missing, frames, strict=True):
            save_labelled(folder / f"{index}.npz", labelled)
    answer = f"Frames {share[0]:,} to {share[-1]:,} are labelled; merge= joins the parts."
    passed = describe_pass(trajectory[share.start : share.stop], done, [])
    return workspace.summarise(
        {"answer": answer, "whole_id": whole_id} | passed, **used_settings(labellers.template)
    )


def _from_parts(parts: list[Path], n_frames: int) -> Label:
    saved = {int(path.stem): path for part in parts for path in part.glob(f"{_SAVED}/[0-9]*.npz")}
    if (whole := sum(map(is_whole_archive, saved.values()))) < n_frames:
        raise PolyjaxError(
            f"The parts hold {whole} of {n_frames} frames undamaged.",
            "Run them again with overwrite=true.",
        )

    def load(labeller: Labeller, indices: Iterable[int]) -> Iterator[LabelledFrame]:
        return (
            load_labelled(saved[labeller.first_frame + index], labeller.last) for index in indices
        )

    return load
