"""The crystal report's 3D view."""

import numpy as np

from polyjax.crystal.kinetics.runs import Run
from polyjax.report.crystal.curves import COLORS
from polyjax.report.crystal.snapshots import Snapshot
from polyjax.report.page import FAINT, Section
from polyjax.report.view import DISTINCT_COLORS, Scene, View


def view_section(run: Run, snapshots: dict[int, Snapshot]) -> Section:
    """The largest domains of the featured frame keep their colours through time."""
    scenes = []
    colored = list(run.nuclei.sizes[run.kinetics.featured])[: len(DISTINCT_COLORS)]
    for index, snapshot in snapshots.items():
        labels, ranks = snapshot.cloud_labels.T
        by_rank = [
            colored.index(name) + 2 if name in colored else 1 for name in run.nuclei.sizes[index]
        ]
        by_domain = np.array([1, *by_rank, 1])[ranks.clip(max=len(by_rank) + 1)] * (labels == 1)
        classes = {"label": labels, "domain": by_domain}
        scenes.append(Scene(f"step {snapshot.step:,}", snapshot.cloud, classes))
    legends = {
        "label": [
            ("amorphous", FAINT),
            ("crystalline", COLORS["ae"]),
            ("oriented", COLORS["oriented"]),
        ],
        "domain": [
            ("amorphous", FAINT),
            ("other crystal", "#5f6b78"),
            *zip((f"domain {name}" for name in colored), DISTINCT_COLORS, strict=False),
        ],
    }
    return Section(
        "The box in 3D",
        "Drag to turn the box, and move the slider to go through time. A click on a name in the "
        "legend hides those beads. In a large system, only a sample of the beads is shown.",
        view=View(scenes, legends, list(snapshots).index(run.kinetics.featured)),
    )
