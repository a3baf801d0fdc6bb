"""The report of `morphology`: which figures it shows, and what they mean."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from polyjax.morphology.averages import Averages
from polyjax.morphology.domains.finding import FEWEST_CHAINS
from polyjax.morphology.model import NOVELTY_LIMIT
from polyjax.morphology.records import GlobalMap
from polyjax.report.morphology import examples, kinds, maps
from polyjax.report.morphology.averages import average_sections
from polyjax.report.morphology.rendering import render
from polyjax.report.morphology.snapshots import MorphologySnapshot
from polyjax.report.page import Section, Table, input_row
from polyjax.runtime.progress import track

_MOST_LISTED = 20


def shown_frames(placed: GlobalMap) -> list[int]:
    """Those that the report needs a snapshot of."""
    return sorted(
        {
            *examples.example_frames(placed),
            *kinds.portrayed_frames(placed),
            *kinds.viewed_frames(placed),
            *(maps.pictured_frames(placed) if placed.has_map else []),
        }
    )


def morphology_sections(
    summary: dict[str, Any],
    placed: GlobalMap,
    averages: list[Averages],
    snapshots: dict[int, MorphologySnapshot],
) -> list[Section]:
    featured, settings = examples.example_frames(placed), summary["settings"]
    drawn = {*featured, *(maps.pictured_frames(placed) if placed.has_map else [])}
    pictures = {
        index: render(each.spheres, each.colors, each.radius, 640 if index in featured else 400)
        for index, each in track(snapshots.items(), "Drawing frames", len(snapshots))
        if index in drawn
    }
    correlations = placed.correlations[featured] if len(placed.correlations) else None
    colors = "their sites' local environments" if placed.fitted else "their aggregates, or grey"
    return [
        Section(
            "What to trust",
            "The kinds come from the shape of each aggregate's core, by a small model that was "
            "fitted to generated shapes and not to your data. An aggregate between two kinds, "
            "such as a long micelle, has a low confidence: look at its picture. A young run need "
            "not show what the system forms in the end."
            + " The map only says which frames are alike."
            * placed.has_map,
        ),
        *kinds.kind_sections(placed, snapshots),
        *average_sections(placed, averages, summary["length_unit"]),
        kinds.view_section(placed, snapshots),
        *_the_map(summary, placed, pictures),
        Section(
            "Examples",
            f"The core beads, or bare sites, in the colours of {colors}. Each periodic box is "
            "shifted so that its faces cut through as little as they can.",
            examples.gallery(
                [(examples.title_of(placed, each), pictures[each]) for each in featured]
            ),
        ),
        *_analyses(placed, with_novelty=settings["model"] is not None),
        *_local_sections(placed, [snapshots[each] for each in featured]),
        *_details(summary, placed, correlations),
    ]


def _the_map(
    summary: dict[str, Any], placed: GlobalMap, pictures: dict[int, np.ndarray]
) -> Iterator[Section]:
    if placed.has_map:
        figure, spots = maps.global_map(
            placed,
            {each: pictures[each] for each in sorted(maps.pictured_frames(placed))},
            with_training=summary["settings"]["model"] is not None,
        )
        caption = (
            f"{summary['on_the_map']} Each has the colour of its dominant kind, and a picture "
            "where there is room. Similar aggregates lie together; the axes have no unit. Point at "
            "a frame for its file, step and sequence."
        )
        if placed.periphery is not None:
            caption += (
                " The purest morphologies lie on the periphery, an alpha shape (alpha "
                f"{placed.periphery.alpha:.2g}) of area {placed.periphery.area:.3g}."
            )
        if placed.disparity is not None:
            caption += f" Aligned to the given map, it has a disparity of {placed.disparity:.2f}."
        yield Section("The global map", caption, figure, hotspots=spots)
    if placed.outside.any():
        strays = np.argsort(-placed.novelty)[: min(placed.outside.sum(), _MOST_LISTED)]
        yield Section(
            "Frames outside what the map has seen",
            "Their novelty, the distance from the training data over its own spacing, is above "
            f"{NOVELTY_LIMIT:g}. They are drawn beside the least different frames, which may be "
            "quite unlike them. Fit a map that includes them.",
            table=Table(
                ["step", "novelty", "file"],
                [
                    [
                        placed.entries[each].step,
                        f"{placed.novelty[each]:.1f}",
                        placed.entries[each].file,
                    ]
                    for each in strays
                ],
            ),
        )


def _analyses(placed: GlobalMap, with_novelty: bool) -> Iterator[Section]:
    if placed.has_map and placed.trajectories:
        yield Section(
            "Trajectories",
            "Each line is a run, from an open circle to a full one, over the training frames in "
            "grey. The shading is the density of a panel's frames, halving from one contour to "
            "the next.",
            maps.trajectory_maps(placed),
        )
    if placed.has_map and len(placed.entries) > 1:
        yield Section(
            "Classical measures on the map",
            "The global map, coloured by each measure that the input allows; lengths are in the "
            "file's units. Chain measures are means over chains. The area, the volume and the "
            "genus are summed over the aggregates' cores.",
            maps.measure_maps(placed, with_novelty),
        )


def _local_sections(placed: GlobalMap, shown: list[MorphologySnapshot]) -> Iterator[Section]:
    if placed.fitted is None:
        return
    yield Section(
        "The local map, which is the colour key",
        "Three views of the training sites; the axes have no unit. Sites with similar "
        "three-body histograms lie together. Hue goes round the centre of the first view, and "
        "brightness follows local2.",
        examples.local_map(placed.fitted),
    )
    yield Section(
        "Histograms of the examples",
        "Blue: the three-body histogram of the frame's most typical site, over the distance d "
        "between two neighbours, the path l between them through the site, and the angle θ. "
        "Orange: all of the frame's sites on the local map, from the low end of each axis to the "
        "high. Darker is more likely.",
        examples.histograms(shown),
    )


def _details(
    summary: dict[str, Any], placed: GlobalMap, correlations: np.ndarray | None
) -> Iterator[Section]:
    if correlations is not None and np.isfinite(correlations[:, 1]).any():
        yield Section(
            "Pair correlation of the examples",
            "The density of particles at a distance r from one, over the mean density in the box.",
            examples.pair_correlations(correlations),
        )
    settings = summary["settings"]
    sticky = ", ".join(np.atleast_1d(settings["sticky_type"]))
    rows = [input_row(summary["files"]), ("Frames", f"{summary['frames']:,}")]
    methods = (
        f"Aggregates were identified with polyjax {summary['versions']['polyjax']}, as the "
        "connected regions in which the blurred density of "
        f"{f'the beads of type {sticky}' if sticky else 'the beads'} is high, and which hold "
        f"blocks of at least {FEWEST_CHAINS} chains. Each was named from the shape of that region "
        "by a model fitted to generated shapes."
    )
    if summary["phases"]:
        methods += " Phases were named by the Bragg peaks of the composition."
    if placed.fitted is not None:
        training, keys = placed.fitted.training, ("r_cut", "bins", "beads_per_site", "site")
        descriptor = " ".join(f"{key}={settings[key]}" for key in keys)
        rows += [
            ("Descriptor", f"{descriptor}; {summary['mean_neighbors']:.3g} neighbours per site"),
            (
                "Model",
                f"{settings['model'] or 'fitted'}: {training['frames']:,} frames, "
                f"{training['sites']:,} sites, seed {training['seed']}",
            ),
        ]
        methods += (
            " The frames were mapped after Statt, Kleeblatt and Reinhart, Soft Matter (2021): "
            f"sites of {settings['beads_per_site']} beads were described by three-body histograms "
            f"of {settings['bins']} bins within {settings['r_cut']:g}, and embedded by UMAP "
            f"(McInnes, Healy and Melville), fitted on {training['sites']:,} sites with seed "
            f"{training['seed']}."
        )
    yield Section("This run", "summary.json has every setting.", table=Table([], rows))
    yield Section("Methods", methods)
