"""experiment=morphology: `analyze_morphology`, in a folder that it can resume in."""

from pathlib import Path
from typing import Any

from polyjax import samples
from polyjax.analysis.morphology import NAME, TABLES, run_analysis
from polyjax.config import MorphologySettings
from polyjax.io.inputs import open_trajectory, select_frames, with_ends_held
from polyjax.models import load_model_of
from polyjax.morphology import MorphologyModel
from polyjax.store.folder import FIGURES, REPORT
from polyjax.store.models import MODEL
from polyjax.store.workspace import Workspace, run_in


def run(settings: MorphologySettings, folder: Path) -> None:
    whole = with_ends_held(open_trajectory(settings.data, samples.COPOLYMER_RUNS), settings.data)
    model = None if settings.model is None else load_model_of(MorphologyModel, settings.model)
    tables = settings.align_to, settings.published, settings.landmarks
    inputs = [
        *(source.path for source in whole.sources),
        settings.data.topology,
        settings.model,
        *tables,
    ]

    def analyse(workspace: Workspace) -> dict[str, Any]:
        return run_analysis(settings, whole, model, workspace).finish_in(workspace)

    results = MODEL, *TABLES, REPORT, FIGURES, f"sites.{settings.sites_format}"
    run_in(
        folder, NAME, settings, inputs, results, analyse, select_frames(whole, settings.data.frames)
    )
