"""experiment=crystal_ae: `analyze_crystal`, in a folder that it can resume in, or in parts."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from polyjax import samples
from polyjax.analysis.crystal import BONDS, NAME, TABLES, prepare, run_analysis, used_settings
from polyjax.analysis.loop import Loop
from polyjax.analysis.thermo import thermo_files
from polyjax.cli.parts import find_parts, share_of
from polyjax.config import CrystalSettings
from polyjax.crystal import CrystalModel
from polyjax.errors import PolyjaxError
from polyjax.io import Trajectory
from polyjax.io.annotated import AnnotatedFrame, Columns, Record, read_arrays
from polyjax.io.inputs import open_trajectory, select_frames, with_ends_held
from polyjax.models import load_model_of
from polyjax.store.command import identify
from polyjax.store.folder import FIGURES, REPORT
from polyjax.store.journal import JOURNAL, valid_lines
from polyjax.store.models import MODEL
from polyjax.store.recorder import describe_pass
from polyjax.store.workspace import Workspace, run_in

_SAVED = "labelled.arrays"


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
        run_in(folder, NAME, settings, inputs, [_SAVED, JOURNAL], part)
        return

    def analyse(workspace: Workspace) -> dict[str, Any]:
        parts = None
        if settings.merge is not None:
            parts = _from_parts(find_parts(Path(settings.merge), whole_id()), len(trajectory))
        return run_analysis(settings, whole, model, workspace, parts).finish_in(workspace)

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
    analysis = prepare(settings, trajectory, model, workspace)
    loop = Loop(analysis, workspace, _SAVED)

    def save(span: range, _: Record | None) -> Iterator[AnnotatedFrame]:
        """Domains get their names from the frames before, and so only in the merge."""
        measured = loop.measure(share[span.start :])
        return (AnnotatedFrame(each.frame, each.arrays(), {}) for _, each in measured)

    with workspace.stage("label"):
        _, done = workspace.record_frames(save, len(share), _SAVED, "Labelling frames")
    answer = f"Frames {share[0]:,} to {share[-1]:,} are labelled; merge= joins the parts."
    passed = describe_pass(trajectory[share.start : share.stop], done, [])
    return workspace.summarise(
        {"answer": answer, "whole_id": whole_id} | passed, **used_settings(analysis)
    )


def _from_parts(parts: list[Path], n_frames: int) -> Callable[[int], Columns]:
    saved = [
        partial(read_arrays, part / _SAVED, *line["written"][_SAVED][:2])
        for part in parts
        for line in valid_lines(part / JOURNAL, part)
    ]
    if len(saved) < n_frames:
        raise PolyjaxError(
            f"The parts hold {len(saved)} of {n_frames} frames undamaged and from this release.",
            "Run them again with overwrite=true.",
        )
    return lambda index: saved[index]()
