"""The report of `crystal_ae`: which figures it shows, and what they mean."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from polyjax.crystal import SCHEMES, CrystalModel
from polyjax.crystal.kinetics.fractions import Kinetics
from polyjax.crystal.results import CrystalResults
from polyjax.report.crystal import curves, pictures
from polyjax.report.crystal.nuclei import correlation_section, nuclei_sections
from polyjax.report.crystal.prose import methods_paragraph, trust_section
from polyjax.report.crystal.rates import numbers_section, rate_sections, runs_section
from polyjax.report.crystal.snapshots import MOST_BONDS, Snapshot
from polyjax.report.crystal.structure import roc_curves, roc_section, structure_sections
from polyjax.report.crystal.view import view_section
from polyjax.report.page import Section, Table, input_row


def crystal_sections(
    summary: dict[str, Any],
    model: CrystalModel,
    results: CrystalResults,
    snapshots: dict[int, Snapshot],
    scenes: dict[int, Snapshot],
) -> list[Section]:
    """The `scenes` are the `snapshots` and some more, for the 3D view."""
    kinetics = results.featured.kinetics
    featured, main, settings = kinetics.featured, snapshots[kinetics.featured], summary["settings"]
    first, box, *latent = _overview(
        summary, kinetics, list(snapshots.values()), main, model.needs_lattice
    )
    return [
        trust_section(summary, model, results, snapshots.values()),
        *([runs_section(results)] if len(results.runs) > 1 else []),
        first,
        view_section(results.featured, scenes),
        numbers_section(results),
        box,
        *nuclei_sections(results.featured.nuclei, main, featured, settings),
        *rate_sections(results),
        *structure_sections(results),
        correlation_section(results, model.probe.descriptor, settings["link_distance"]),
        *_analyses(summary, kinetics, model, main, featured),
        *([roc_section(roc, main.step)] if (roc := roc_curves(main)) else []),
        *latent,
        *_provenance(summary, model),
        Section("Methods", methods_paragraph(summary, model, results)),
    ]


def _overview(
    summary: dict[str, Any],
    kinetics: Kinetics,
    snapshots: list[Snapshot],
    main: Snapshot,
    needs_lattice: bool,
) -> Iterator[Section]:
    settings = summary["settings"]
    members = settings["method"]["members"]
    spread = (
        f"The spread on ae is the standard deviation between {members} separately trained "
        f"autoencoders: {100 * kinetics.spread.max():.2f} percentage points at most."
        if members > 1
        else "One autoencoder was trained, so there is no spread to show."
    )
    yield Section(
        "Crystallinity",
        "The share of crystalline beads by four schemes. ae, the main result: an autoencoder and "
        f"a Gaussian mixture, trained without labels{', with a lattice test' * needs_lattice}. "
        "sf: Ward clusters of the fingerprints. sl: "
        f"beads in trans runs of {settings['sl_threshold']} or more. ao: beads whose mean "
        f"cos² to the directions around them exceeds {settings['ao_threshold']:g}. "
        f"Oriented beads are aligned with those around them, but lie on no lattice. {spread}",
        curves.crystallinity(kinetics),
    )
    part = f" Only a slab of {MOST_BONDS:,} bonds is drawn." if main.is_partial else ""
    yield Section(
        "The labelled box",
        "Amorphous bonds are grey, and oriented ones brown. Crystalline ones (ae) are drawn in "
        "front and take the colour "
        "of the axis that they lie along; paler ones are farther away. Lengths are in the file's "
        f"units.{part}",
        pictures.boxes(snapshots),
    )
    yield Section(
        "Latent map",
        f"Each dot is a bead at step {main.step:,}, placed by the first autoencoder; its axes "
        "have no unit. Colour marks what each scheme calls crystalline. On the right are the "
        "mean orientation, and Z_conf, the first principal component of the conformation, which "
        "is high where the chain is straight.",
        pictures.latent_maps(main),
    )
    if len(snapshots) > 1:
        yield Section(
            "The latent map over time",
            "The beads of the frames drawn above. Those that ae calls crystalline are blue.",
            pictures.latent_over_time(snapshots),
        )


def _analyses(
    summary: dict[str, Any], kinetics: Kinetics, model: CrystalModel, main: Snapshot, featured: int
) -> Iterator[Section]:
    several = len(kinetics.steps) > 1
    if several and kinetics.temperature is not None and np.isfinite(kinetics.temperature).any():
        yield Section(
            "Against temperature",
            "Crystallinity and specific volume. A dashed line, if any, marks the onset, where "
            "the ae crystal outgrows fluctuations for good, and a dotted one its steepest growth.",
            curves.against_temperature(kinetics, kinetics.temperature),
        )
    if several and kinetics.phases.crystal:
        yield Section(
            "Survival and growth",
            "Survivors are crystalline both then and in the last frame. fₛ is their share of the "
            "crystal relative to chance, so early nuclei that last lie above 1. ΔN is the change "
            "up to the next frame, and Δf that change over the mean size. Error bars take beads "
            "as independent, so they are a lower limit.",
            curves.survival_and_growth(kinetics),
        )
    if kinetics.phases.crystal and kinetics.frame_counts.counts[featured].any():
        yield Section(
            "Compactness",
            f"For each crystalline bead at step {main.step:,}, the crystalline share of its "
            f"neighbours within {summary['settings']['compactness_radius']:.3g}. Solid domains "
            "lie near 1, and scattered beads near 0.",
            curves.compactness(kinetics, featured),
        )
    shared = np.asarray(kinetics.frame_counts.shared)[featured]
    yield Section(
        "Agreement between schemes",
        f"A slice through the box at step {main.step:,}, by each scheme. The table counts the "
        "beads of the whole box that two schemes both call crystalline, and gives them as a "
        "share of the row's scheme.",
        pictures.slices(main),
        Table(
            ["", *SCHEMES],
            [
                [
                    scheme,
                    *(f"{count:,} ({count / row[own]:.0%})" if row[own] else "0" for count in row),
                ]
                for own, (scheme, row) in enumerate(zip(SCHEMES, shared, strict=True))
            ],
        ),
    )
    yield Section(
        "Trans runs, orientation and lattice",
        f"What sl and ao measure, at step {main.step:,}, with their thresholds; beads in no run "
        "of trans angles are left out. On the right is the amplitude of the Bragg peaks around "
        "each bead, which is about 0.25 in a fluid and over 0.5 in a crystal.",
        pictures.order_distributions(main, model.thresholds),
    )


def _provenance(summary: dict[str, Any], model: CrystalModel) -> Iterator[Section]:
    settings, training = summary["settings"], model.training
    one_phase = (
        f" It has seen {'no' if model.only_phase == 'melt' else 'only'} aligned chains, and "
        "refuses frames that differ in that."
        if model.only_phase
        else ""
    )
    yield Section(
        "Training loss",
        f"A line per network. The model learned from {training['beads']:,} beads, a fifth of them "
        f"held out for validation.{one_phase}",
        curves.training_loss(model.losses),
    )
    rows = [
        input_row(summary["files"]),
        (
            "Frames",
            f"{summary['frames']:,}" + f" of {summary['runs']:,} runs" * (summary["runs"] > 1),
        ),
        (
            "Beads",
            f"{summary['beads']:,}; analysed: {summary['analysed_beads']:,}; strands: "
            f"{summary['strands']:,}",
        ),
        ("Unit of length", summary["length_unit"] or "that of the file"),
        (
            "Bond length",
            f"{summary['bond_length']:.3g}, which scales the paper's lengths by "
            f"{summary['scale']:g}",
        ),
        (
            "Fingerprint",
            " ".join(f"{key}={settings[key]:g}" for key in ("R_max", "dr", "n_max", "chord")),
        ),
        (
            "Model",
            settings["model"] or f"method={training['method']['name']} seed={training['seed']}",
        ),
    ]
    yield Section(
        "This run",
        "summary.json has every setting.",
        table=Table([], rows),
    )
