"""From snapshots to a map of their aggregates: read, fit, place, measure."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from polyjax import samples
from polyjax.analysis.arguments import resolve_call
from polyjax.analysis.loop import Loop
from polyjax.analysis.result import Result, check_figure_settings, new_result
from polyjax.config import MorphologySettings
from polyjax.device import device_name
from polyjax.errors import PolyjaxError, check_choice
from polyjax.io import Trajectory
from polyjax.io.annotated import FORMATS
from polyjax.io.inputs import describe_unit, select_frames
from polyjax.io.reading import TrajectoryLike
from polyjax.io.tables import csv_bytes
from polyjax.io.text import located
from polyjax.io.trajectory import evenly_spaced
from polyjax.models import check_as_trained, earlier_model
from polyjax.morphology import Lens, MorphologyModel
from polyjax.morphology.analysis import FRAME_TABLES, MorphologyAnalysis
from polyjax.morphology.averages import AVERAGE_TABLES, average_runs, average_tables
from polyjax.morphology.cores import Surroundings, choose_core_types, named_types
from polyjax.morphology.fit import FEWEST_FRAMES, fit_local_map, with_global_map
from polyjax.morphology.frames import FrameTable
from polyjax.morphology.kernel import Environments
from polyjax.morphology.lens import PAPER_CUTOFF
from polyjax.morphology.maps import FEWEST_FOR_NAMES, Similarity
from polyjax.morphology.molecules import Molecules
from polyjax.morphology.records import GlobalMap, correlation_table, histograms_in, join_records
from polyjax.morphology.summary import notes_on_map, summarise
from polyjax.report.morphology.sections import morphology_sections, shown_frames
from polyjax.report.morphology.snapshots import MorphologySnapshots
from polyjax.store.recorder import Recorder, describe_pass
from polyjax.store.workspace import has_outgrown
from polyjax.system.frame import Frame

NAME = "morphology"
TABLE, CORRELATION_TABLE = "morphology.csv", "pair_correlation.csv"
TABLES = TABLE, CORRELATION_TABLE, *FRAME_TABLES, *AVERAGE_TABLES

_FRAMES_FOR_CORES = 5
_MOST_HELD_BEADS = 400_000  # in each of those; larger frames are read again
_SAMPLE_NOTE = (
    "This is the sample: small runs of the eight archetypes' sequences. Five of them were drawn "
    "into their shapes and then let go."
)

_log = logging.getLogger(__name__)


def analyze_morphology(trajectory: TrajectoryLike, **settings: Any) -> Result:
    """Find and name the aggregates in every frame, and map the frames by their similarity.

    This is `experiment=morphology`, with the same numbers. It writes nothing, and holds only a few
    frames in memory. The method is that of Statt, Kleeblatt and Reinhart, Soft Matter (2021).

    Args:
        trajectory: A path, a glob or a list of them; a trajectory from `polyjax.read`; an
            MDAnalysis Universe or AtomGroup; or frames. A global map needs 8 different frames.
        **settings: The command's keys, such as `seed`, `r_cut` or `beads_per_site`, with lengths
            in the units of the trajectory. Keys of `data` go by their short names: `topology`,
            `frames`, `types`, `molecules`, `runs` and `periodic`. `model` takes a model or its
            folder.

    Returns:
        A result with a table for each CSV file of the command, such as `aggregates`, `morphology`
        and `profiles`. One frame is named without fitting a map, unless `fit_map=True`.

    >>> result = analyze_morphology(
    ...     samples.COPOLYMER_RUNS, frames="::2", training_sites=3000, measures=False
    ... )
    >>> result.tables["morphology"][["Z0", "Z1"]].shape
    (28, 2)
    """
    chosen, whole, model = resolve_call(MorphologySettings, MorphologyModel, trajectory, settings)
    return run_analysis(
        chosen, whole, model, Recorder({"experiment": NAME, "settings": asdict(chosen)})
    )


def run_analysis(
    settings: MorphologySettings,
    whole: Trajectory,
    given: MorphologyModel | None,
    recorder: Recorder,
) -> Result:
    with recorder.stage("prepare"):
        trajectory = select_frames(whole, settings.data.frames).holding([0, -1])
        _check(settings)
        if settings.sticky_type is None and len(trajectory[0]) <= _MOST_HELD_BEADS:
            trajectory = trajectory.holding(evenly_spaced(len(trajectory), _FRAMES_FOR_CORES))
        with located(trajectory.entries[0].source.path):
            first = Molecules.of(trajectory[0])
        sticky_types, sticky_notes = _sticky_types(settings, trajectory, first)
        targets, names = _frame_tables(settings, trajectory)
        is_mapped = given is not None or (
            len(trajectory) > 1 if settings.fit_map is None else settings.fit_map
        )
        if (recorder.first_record or {}).get("sticky_types", sticky_types) != sticky_types:
            recorder.forget_frames()  # the frames that have come since show the cores better
        earlier = _earlier_maps(recorder, len(trajectory), given) if is_mapped else None
        lens = _lens(
            settings, trajectory[0], given or earlier, is_mapped or first.bonds is not None
        )
        r_cut = lens.cutoff_for(trajectory[0])
        _log.info(
            f"Frames: {len(trajectory):,}. Device: {device_name()}. {describe_unit(trajectory)}\n"
            f"r_cut={r_cut:g} beads_per_site={lens.rule.beads_per_site} "
            f"site={lens.rule.site}"
        )

    with recorder.stage("fit"):
        kept, model = dict[int, Environments](), given or earlier
        if model is None and is_mapped:
            model = fit_local_map(
                trajectory, lens, settings.training_sites, settings.seed, recorder.checkpoints, kept
            )
        if model is not None and earlier is None:
            recorder.keep_model(model.save)

    with recorder.stage("place"):
        placing = model and replace(model, lens=lens)
        wanted = sticky_types, settings.measures, settings.trajectories
        analysis = MorphologyAnalysis(trajectory, lens, placing, first, *wanted, kept)
        loop = Loop(analysis, recorder, f"sites.{settings.sites_format}")
        start = loop.run("Placing frames", (snapshots := MorphologySnapshots(placing)).watch)
        records = loop.records
        kept.clear()  # of the frames that an earlier attempt has recorded
        if model is not None:
            lens.check_not_empty(max(record["measures"]["neighbors"] for record in records))
            if given is None and model.global_map is None:
                model = with_global_map(model, histograms_in(records), recorder.checkpoints)

    placed = join_records(records, trajectory, model, settings.trajectories, settings.alpha)
    placed = _aligned_and_named(placed, targets, names, settings.published is not None)
    if placed.fitted is not None:
        recorder.keep_model(placed.fitted.save)
    notes = [_SAMPLE_NOTE] * (set(whole.files) == set(samples.COPOLYMER_RUNS))
    notes += first.notes + sticky_notes + notes_on_map(placed)
    found, averages = summarise(placed), average_runs(placed)
    if len(averages) == 1:
        found |= averages[0].summary(trajectory.unit)
    summary = recorder.summarise(
        found | describe_pass(trajectory, start, notes),
        **asdict(lens.rule),
        r_cut=r_cut,
        bins=lens.bins,
        fit_map=is_mapped and given is None,
        sticky_type=sticky_types[0] if len(sticky_types) == 1 else sticky_types,
        alpha=found["periphery_alpha"] if settings.alpha is None else settings.alpha,
        trajectories=bool(placed.trajectories or settings.trajectories),
    )
    tables = {TABLE: placed.table()} | average_tables(averages, trajectory.unit)
    if len(placed.correlations):
        tables[CORRELATION_TABLE] = correlation_table(placed)
    files = {name: partial(csv_bytes, table) for name, table in tables.items()}
    shown = snapshots.choose(shown_frames(placed), loop.measure)
    draw = partial(morphology_sections, summary, placed, averages, shown)
    return new_result("Morphology", summary, placed.fitted, loop, files, draw)


def _check(settings: MorphologySettings) -> None:
    check_choice("sites_format", settings.sites_format, FORMATS)
    check_figure_settings(settings.figures, settings.figure_column)
    if settings.alpha is not None and not settings.alpha >= 0:
        raise PolyjaxError(f"alpha is {settings.alpha}.", "Give 0, for the convex hull, or more.")
    if settings.align_to and settings.published:
        raise PolyjaxError(
            "Both align_to and published are given.", "A map can follow only one of them."
        )


def _sticky_types(
    settings: MorphologySettings, frames: Trajectory, first: Molecules
) -> tuple[list[str], list[str]]:
    """Those that are given or else that the run shows, and then a note that says so."""
    present: set[str] = set()

    def surroundings(count: int) -> Iterator[Surroundings]:
        molecules, indices = first, evenly_spaced(len(frames), count)
        for index, frame in zip(indices, frames[indices], strict=True):
            with located(frames.entries[index].source.path):
                molecules = Molecules.of(frame, molecules)
            present.update(molecules.types)
            yield Surroundings(frame, molecules)

    if settings.sticky_type is not None:
        list(surroundings(2))
        return named_types(settings.sticky_type, sorted(present)), []
    names, _, why = choose_core_types(surroundings(_FRAMES_FOR_CORES))
    if len(present) < 2 or first.bonds is None:
        return names, []
    if names == sorted(present):
        return names, [
            "No type keeps to itself, so all are taken as cores; sticky_type= names fewer."
        ]
    return names, [
        f"Beads of type {', '.join(names)} are taken as the sticky ones, which form the cores; "
        f"{why}. sticky_type= names others."
    ]


def _frame_tables(
    settings: MorphologySettings, trajectory: Trajectory
) -> tuple[FrameTable | None, FrameTable | None]:
    """The places on another map, and the names. They are read first, so that errors come early."""
    other, fewest = (
        settings.published or settings.align_to,
        FEWEST_FOR_NAMES if settings.published else 3,
    )
    return (
        FrameTable.read(Path(other), ("z0", "z1"), fewest, trajectory) if other else None,
        FrameTable.read(Path(settings.landmarks), ("name",), 1, trajectory)
        if settings.landmarks
        else None,
    )


def _earlier_maps(
    recorder: Recorder, n_frames: int, given: MorphologyModel | None
) -> MorphologyModel | None:
    """The maps as an earlier attempt fitted them, unless the frames have outgrown them."""
    model = earlier_model(MorphologyModel, recorder)
    if model is not None:
        seen = model.training["frames"]
        may_gain_map = model.global_map is None and n_frames >= FEWEST_FRAMES and n_frames > seen
        if given or not (may_gain_map or has_outgrown(n_frames, seen)):
            return replace(model, alignment=Similarity.identity(), landmarks=[])
    recorder.forget_frames()
    return None


def _lens(
    settings: MorphologySettings, first: Frame, model: MorphologyModel | None, has_chains: bool
) -> Lens:
    if model is not None:
        check_as_trained({"r_cut": settings.r_cut, "bins": settings.bins}, model.lens)
        return model.lens.with_rule(settings.beads_per_site, settings.site)
    keys = ("r_cut", "beads_per_site", "site", "bins")
    given = {key: value for key in keys if (value := getattr(settings, key)) is not None}
    if not has_chains:  # only a map needs to be told that bare particles are meant
        given.setdefault("beads_per_site", 1)
    lens, share = Lens.for_frame(first, **given), settings.scaled.r_cut / PAPER_CUTOFF
    if "r_cut" in given or share == 1:
        return lens
    return replace(lens, r_cut=round(lens.r_cut * share, 12), cutoff_is_default=False)


def _aligned_and_named(
    placed: GlobalMap, targets: FrameTable | None, names: FrameTable | None, is_published: bool
) -> GlobalMap:
    rows = targets.match(placed.entries) if targets else {}
    # Bare sites have no sequence of their own.
    entries = [
        entry._replace(sequence=entry.sequence or rows.get(index, {}).get("sequence", ""))
        for index, entry in enumerate(placed.entries)
    ]
    named = names.match(placed.entries) if names else {}
    placed = replace(placed, entries=entries)
    if placed.has_map and rows:
        placed = placed.aligned(
            {index: (row["z0"], row["z1"]) for index, row in rows.items()}, is_published
        )
    if placed.has_map and named:
        placed = placed.named({index: row["name"] for index, row in named.items()})
    return placed
