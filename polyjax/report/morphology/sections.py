"""The report of `morphology`: which figures it shows, and what they mean."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from polyjax.io import Trajectory
from polyjax.morphology.global_map import GlobalMap
from polyjax.morphology.model import NOVELTY_LIMIT
from polyjax.report.morphology import examples, maps
from polyjax.report.page import Section, Table, house_style, input_row, write_page
from polyjax.runtime.progress import track

_MOST_LISTED = 20


def write_morphology_report(
    path: Path,
    summary: dict[str, Any],
    atlas: GlobalMap,
    trajectory: Trajectory,
    correlations: np.ndarray,
) -> None:
    featured = examples.example_frames(atlas)
    on_map = maps.pictured_frames(atlas) if atlas.has_map else []
    wanted = sorted({*featured, *on_map})
    sticky_type = summary["settings"]["sticky_type"]
    pictures, shown = {}, []
    for index, frame in zip(wanted, track(trajectory[wanted], "Drawing frames"), strict=True):
        placed = atlas.model.place(frame)
        image = examples.picture(
            frame, placed, atlas.model, sticky_type, 640 if index in featured else 400
        )
        if index in on_map:
            pictures[index] = image
        if index in featured:
            shown.append(examples.example(atlas, index, placed, image))
    with house_style():
        sections = [
            *_the_map(summary, atlas, pictures),
            Section(
                "Examples",
                "Sites, or the beads of chains, in the colours of their sites' local "
                f"environments. Where there are {sticky_type} beads, only they are drawn. Each "
                "periodic box is shifted so that its faces cut through as little as they can.",
                examples.gallery(shown),
            ),
            Section(
                "The local map, which is the colour key",
                "Three views of the training sites; the axes have no unit. Sites with similar "
                "three-body histograms lie together. Hue goes round the centre of the first "
                "view, and brightness follows local2.",
                examples.local_map(atlas.model),
            ),
            *_analyses(atlas, with_novelty=summary["settings"]["model"] is not None),
            *_details(summary, atlas, shown, correlations[featured] if len(correlations) else None),
        ]
        write_page(path, "Morphology", summary, sections)


def _the_map(
    summary: dict[str, Any], atlas: GlobalMap, pictures: dict[int, np.ndarray]
) -> Iterator[Section]:
    if atlas.has_map:
        figure, spots = maps.global_map(
            atlas, pictures, with_training=summary["settings"]["model"] is not None
        )
        caption = (
            "Each frame at its place, as a picture where there is room. Similar aggregates lie "
            "together; the axes have no unit. Point at a frame for its file, step and sequence."
        )
        if atlas.periphery is not None:
            caption += (
                " The purest morphologies lie on the periphery, an alpha shape (alpha "
                f"{atlas.periphery.alpha:.2g}) of area {atlas.periphery.area:.3g}."
            )
        if atlas.disparity is not None:
            caption += f" Aligned to the given map, it has a disparity of {atlas.disparity:.2f}."
        yield Section("The global map", caption, figure, hotspots=spots)
    if atlas.outside.any():
        strays = np.argsort(-atlas.novelty)[: min(atlas.outside.sum(), _MOST_LISTED)]
        yield Section(
            "Frames outside what the map has seen",
            "Their novelty, the distance from the training data over its own spacing, is above "
            f"{NOVELTY_LIMIT:g}. They are drawn beside the least different frames, which may be "
            "quite unlike them. Fit a map that includes them.",
            table=Table(
                ["step", "novelty", "file"],
                [
                    [
                        atlas.entries[each].step,
                        f"{atlas.novelty[each]:.1f}",
                        atlas.entries[each].file,
                    ]
                    for each in strays
                ],
            ),
        )


def _analyses(atlas: GlobalMap, with_novelty: bool) -> Iterator[Section]:
    if atlas.has_map and atlas.trajectories:
        yield Section(
            "Trajectories",
            "Each line is a run, from an open circle to a full one, over the training frames in "
            "grey. The shading is the density of a panel's frames, halving from one contour to "
            "the next.",
            maps.trajectory_maps(atlas),
        )
    if atlas.has_map and len(atlas.entries) > 1:
        yield Section(
            "Classical measures on the map",
            "The global map, coloured by each measure that the input allows; lengths are in the "
            "file's units. Chain measures are means over chains. The surface encloses where the "
            "smoothed density is over half its value at a typical particle, and its genus counts "
            "handles less cavities.",
            maps.measure_maps(atlas, with_novelty),
        )


def _details(
    summary: dict[str, Any],
    atlas: GlobalMap,
    shown: list[examples.Example],
    correlations: np.ndarray | None,
) -> Iterator[Section]:
    yield Section(
        "Histograms of the examples",
        "Blue: the three-body histogram of the frame's most typical site, over the distance d "
        "between two neighbours, the path l between them through the site, and the angle θ. "
        "Orange: all of the frame's sites on the local map, from the low end of each axis to the "
        "high. Darker is more likely.",
        examples.histograms(shown),
    )
    if correlations is not None and np.isfinite(correlations[:, 1]).any():
        yield Section(
            "Pair correlation of the examples",
            "The density of particles at a distance r from one, over the mean density in the box.",
            examples.pair_correlations(correlations),
        )
    settings, training = summary["settings"], atlas.model.training
    rows = [
        input_row(summary["files"]),
        (
            "Frames",
            f"{summary['frames']:,}, with {summary['mean_neighbors']:.3g} neighbours per site on "
            "average",
        ),
        (
            "Descriptor",
            " ".join(
                f"{key}={settings[key]}" for key in ("r_cut", "bins", "beads_per_site", "site")
            ),
        ),
        (
            "Model",
            f"{settings['model'] or 'fitted'}: {training['frames']:,} frames, "
            f"{training['sites']:,} sites, seed {training['seed']}",
        ),
    ]
    yield Section(
        "This run",
        "summary.json has every setting. The method follows Statt, Kleeblatt and Reinhart, Soft "
        "Matter (2021).",
        table=Table([], rows),
    )
