"""The report's paragraphs: what to trust, and the methods as a paper would give them."""

from collections.abc import Iterable
from typing import Any

from polyjax.crystal import CrystalModel
from polyjax.crystal.results import CrystalResults
from polyjax.report.crystal.snapshots import Snapshot
from polyjax.report.page import Section

_SMALL_BOX = 4  # times R_max


def trust_section(
    summary: dict[str, Any],
    model: CrystalModel,
    results: CrystalResults,
    snapshots: Iterable[Snapshot],
) -> Section:
    kinetics, settings = results.featured.kinetics, summary["settings"]
    sentences = [
        "The answer counts the beads that the scheme ae calls crystalline: "
        + (
            "they lie on a lattice."
            if model.needs_lattice
            else "they are aligned, on a lattice or not."
        )
    ]
    if settings["method"]["members"] > 1:
        sentences.append(
            f"Its separately trained networks differ by {100 * kinetics.spread.max():.2f} "
            "percentage points at most."
        )
    sentences.append(
        "Where a crystal ends is a matter of definition, so compare shares only within one "
        "scheme. The other three schemes are there for comparison."
    )
    narrowest = min(each.box.heights.min() for each in snapshots)
    if narrowest < _SMALL_BOX * settings["R_max"] and kinetics.phases.crystal:
        sentences.append("The box is small, so a crystal soon feels its own image.")
    measures = results.measures
    sentences.append(
        f"These data support {len(measures.found)} of the numbers that papers give, and the table "
        "below says why they do not support the others."
    )
    return Section("What to trust", " ".join(sentences))


def methods_paragraph(summary: dict[str, Any], model: CrystalModel, results: CrystalResults) -> str:
    settings, unit = summary["settings"], summary["length_unit"] or "length units"
    text = (
        f"Crystalline beads were identified with polyjax {summary['versions']['polyjax']}, after "
        "Bhardwaj, Sommer and Werner, Macromolecules 57, 9711. Each bead was described by the "
        f"alignment of chords of {settings['chord']} bond{'s' * (settings['chord'] > 1)}, in "
        f"shells of {settings['dr']:g} out to {settings['R_max']:g} {unit}, and over "
        f"{settings['n_max']} chords on each side along its chain. These fingerprints were reduced "
        f"to two dimensions by {settings['method']['members']} autoencoders, trained on "
        f"{model.training['beads']:,} beads with seed {model.training['seed']}, and split by "
        "Gaussian mixtures."
        + " A bead had to lie in step with the Bragg peaks of its surroundings as well."
        * model.needs_lattice
        + f" Crystalline beads within {settings['link_distance']:g} {unit} that point the same way "
        f"formed domains of at least {settings['smallest_domain']} beads."
    )
    if results.measures.passage:
        text += (
            f" The nucleation rate came from the mean first-passage times of {len(results.runs)} "
            "runs (Wedekind, Strey and Reguera, 2007), with unfinished runs "
            "treated as censored, and its interval from resampling the runs."
        )
    return text
