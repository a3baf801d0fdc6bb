"""The report's sections on domains, and on how the chains pack."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from polyjax.crystal.domains.stems import Segment
from polyjax.crystal.kinetics.runs import EVENTS, Nuclei
from polyjax.crystal.results import CrystalResults
from polyjax.descriptors import Descriptor
from polyjax.report.crystal.curves import time_axis
from polyjax.report.crystal.pictures import boxes
from polyjax.report.crystal.snapshots import Snapshot
from polyjax.report.page import FAINT, INK, Section, Table, panels
from polyjax.report.view import DISTINCT_COLORS

_OTHER_DOMAINS = "#5f6b78"
_SEGMENT_COLORS = {
    Segment.STEM: "#0b5fa5",
    Segment.LOOP: "#e69f00",
    Segment.TIE: "#d1495b",
    Segment.TAIL: "#9cc3a8",
    Segment.FREE: "#dde2e7",
}


def nuclei_sections(
    nuclei: Nuclei, snapshot: Snapshot, featured: int, settings: dict[str, Any]
) -> Iterator[Section]:
    if not nuclei.counts[featured]:
        return
    colors = dict(zip(nuclei.sizes[featured], DISTINCT_COLORS, strict=False))
    table = snapshot.domains
    rows = [
        [
            name,
            f"{table['beads'][row]:,}",
            "({:.2f}, {:.2f}, {:.2f})".format(
                *(table[f"director_{axis}"][row].round(2) + 0 for axis in "xyz")
            ),
            f"{table['nematic_order'][row]:.2f}",
            f"{table['stems'][row]:,}",
            f"{table['mean_stem'][row]:.1f}" if table["stems"][row] else "",
        ]
        for row, name in enumerate(colors)
    ]
    others = [_OTHER_DOMAINS] * (len(table["beads"]) - len(colors))
    yield Section(
        "Domains",
        f"The largest at step {snapshot.step:,}, coloured by size: blue, orange, green, red and "
        f"so on. domains.csv has all {len(table['beads']):,}. A domain is at least "
        f"{settings['smallest_domain']} ae beads, linked where they lie within "
        f"{settings['link_distance']:g} and point the same way, also across the faces of the box.",
        boxes([snapshot], by_domain=[*colors.values(), *others]),
        Table(["domain", "beads", "director", "nematic order", "stems", "mean stem (beads)"], rows),
    )
    if len(nuclei.steps) > 1:
        totals = ", ".join(
            f"{kind}s {n:,}" for kind, n in zip(EVENTS, nuclei.events.sum(0), strict=True)
        )
        yield Section(
            "Nuclei over time",
            "Left: each domain is followed by the beads that it keeps; a dashed line marks the "
            f"birth of the largest. Over the run: {totals}. Right: stems lie in a domain, loops "
            "fold back into it, ties lead on to another, tails end a chain, and free chains have "
            "no stem.",
            _over_time(nuclei, colors),
        )


def _over_time(nuclei: Nuclei, colors: dict[int, str]) -> Figure:
    figure, (sizes, shares) = panels(1, 2, 3.8, sharex=True)
    times = time_axis(sizes, nuclei.steps)
    tracks: dict[int, list[tuple[int, int]]] = {}
    for time, frame in zip(times, nuclei.sizes, strict=True):
        for name, size in frame.items():
            tracks.setdefault(name, []).append((time, size))
    for name in {*colors, *sorted(tracks, key=lambda name: len(tracks[name]))[-200:]}:
        style = {"color": colors[name], "zorder": 3} if name in colors else {"color": FAINT}
        sizes.plot(*np.transpose(tracks[name]), ".-", lw=1.2, **style)
    largest = np.where(nuclei.largest > 0, nuclei.largest, np.nan)
    sizes.plot(times, largest, color=INK, lw=4, alpha=0.18, label="the largest")
    if nuclei.onset is not None:
        sizes.axvline(times[nuclei.onset], color=INK, lw=0.8, ls="--")
    sizes.set(ylabel="domain size (beads)", yscale="log")
    sizes.yaxis.set_major_formatter("{x:g}")
    sizes.legend(loc="lower right")

    percent = 100 * nuclei.segment_beads / nuclei.segment_beads.sum(axis=1, keepdims=True)
    shares.stackplot(
        time_axis(shares, nuclei.steps),
        percent.T[list(_SEGMENT_COLORS)],
        colors=list(_SEGMENT_COLORS.values()),
        labels=[kind.name.lower() for kind in _SEGMENT_COLORS],
    )
    shares.set(ylabel="beads (%)", ylim=(0, 100))
    shares.legend(loc="upper left", bbox_to_anchor=(1, 1), reverse=True)
    return figure


def correlation_section(
    results: CrystalResults, descriptor: Descriptor, link_distance: float
) -> Section:
    columns, radii = results.correlations, results.correlations["r"]
    figure, (axes, by_label) = panels(1, 2, 3.0, sharex=True)
    for shell, edge in enumerate(descriptor.edges[:-1]):
        axes.axvspan(edge, edge + descriptor.dr, color=FAINT, alpha=0.15 + 0.2 * (shell % 2), lw=0)
    axes.plot(radii, columns["g"], color=INK, lw=1, label="all beads")
    axes.plot(radii, columns["g_between_chains"], color=DISTINCT_COLORS[0], label="between chains")
    axes.axvline(link_distance, color=DISTINCT_COLORS[0], ls="--", lw=0.8, label="link distance")
    top = 2 * max(np.nanmax(columns["g_between_chains"]), np.nanmedian(columns["g"]), 1)
    axes.set(
        xlabel=f"r ({results.measures.length_unit})", ylabel="g(r)", xlim=(0, None), ylim=(0, top)
    )
    for name, color in zip(("amorphous", "crystal"), DISTINCT_COLORS[1::-1], strict=True):
        if np.isfinite(values := columns[f"g_{name}"]).any():
            by_label.plot(radii, values, color=color, label=name)
    by_label.set(xlabel=axes.get_xlabel(), ylabel="g(r) between chains")
    by_label.legend()
    axes.legend(loc="upper right")
    return Section(
        "Pair correlation",
        f"At step {results.structure.step:,}. Left: g(r) of the backbone; the peaks of bonded "
        "beads may be cut off, and the grey bands are the fingerprint's shells. Right: around the "
        "beads of each ae label.",
        figure,
    )
