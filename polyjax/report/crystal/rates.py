"""The report's sections on the published numbers, on separate runs, and on rates."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes

from polyjax.crystal import SCHEMES
from polyjax.crystal.calorimetry.heat import CP, CV, ENERGY, HeatCapacity
from polyjax.crystal.kinetics.nucleation import COVERAGE
from polyjax.crystal.measures import coverage
from polyjax.crystal.results import CrystalResults
from polyjax.report.crystal.curves import COLORS, FRACTION, time_axis
from polyjax.report.page import FAINT, INK, Section, Table, panels

NAMES = {
    "nucleation_rate": "Nucleation rate",
    "critical_size": "Critical size",
    "zeldovich_factor": "Zeldovich factor",
    "growth_rate_across": "Growth of the radius, across the chains",
    "growth_rate_along": "Growth of the height, along the chains",
    "avrami_exponent": "Avrami exponent",
    "half_time": "Half-time",
    "stem_length": "Mean stem length",
    "lamellar_thickness": "Lamellar thickness",
    "chain_tilt": "Chain tilt",
    "adjacent_reentry": "Adjacent re-entry",
    "long_period": "Long period",
    "interphase": "Interphase",
    "hermans_crystal": "Hermans' factor of the crystal",
    "hermans_amorphous": "Hermans' factor of the rest",
    "heat_capacity_peak": "Peak of the heat capacity",
    "heat_capacity_peak_T": "Temperature of that peak",
}

_MOST_LINES = 60
_HEATS = {
    CP: "the enthalpy",
    CV: "the energy at constant volume",
    ENERGY: "the energy, without P V,",
}


def numbers_section(results: CrystalResults) -> Section:
    measures = results.measures
    rows = [
        (
            title,
            f"{measures.found[name]} {measures.unit(name)}"
            + "; 95%" * (coverage(name) == COVERAGE),
        )
        for name, title in NAMES.items()
        if name in measures.found
    ]
    missing = [name for name in NAMES if name in measures.left_out]
    rows += [
        ("; ".join(NAMES[name] for name in names), f"Left out. {reason}")
        for reason, names in groupby(missing, measures.left_out.get)
    ]
    axis = ", ".join(f"{round(x, 2) + 0:g}" for x in results.axis)
    where = f" of run {results.featured.number}" * (len(results.runs) > 1)
    temperature = results.featured.kinetics.temperature
    is_assumed = temperature is None and (measures.passage or measures.tracks or measures.avrami)
    return Section(
        "The numbers",
        "Each range is one standard error, unless it is marked as a 95% interval. Stems, lamellae "
        f"and orientation are those at step {results.structure.step:,}{where}, with Hermans' "
        f"factors about ({axis}). measures.csv has this table."
        + " No temperature was given; the melt shows no sign that it changes."
        * bool(is_assumed),
        table=Table([], rows),
    )


def runs_section(results: CrystalResults) -> Section:
    figure, (share, size) = panels(1, 2, 3.6, sharex=True)
    runs = results.runs
    for axes, curves, label in (
        (share, [100 * run.kinetics.fraction[:, 0] for run in runs], FRACTION),
        (size, [run.nuclei.largest for run in runs], "largest domain (beads)"),
    ):
        times = [time_axis(axes, run.kinetics.steps) for run in runs]
        for x, y in list(zip(times, curves, strict=True))[:_MOST_LINES]:
            axes.plot(x, y, ".-" if len(x) < 3 else "-", color=FAINT, lw=0.9)
        featured = runs.index(results.featured)
        axes.plot(
            times[featured],
            curves[featured],
            color=INK,
            lw=0.9,
            label=f"run {runs[featured].number}",
        )
        _draw_mean(axes, times, curves)
        axes.set_ylabel(label)
    share.legend()
    return Section(
        "The runs",
        "A grey line for each run, and their mean with its standard error, for as long as all of "
        f"them last. The sections on single frames and domains show run "
        f"{results.featured.number}, which has the most crystal.",
        figure,
    )


def _draw_mean(axes: Axes, times: list[np.ndarray], curves: list[np.ndarray]) -> None:
    first, last = max(each[0] for each in times), min(each[-1] for each in times)
    shared = times[0][(times[0] >= first) & (times[0] <= last)]
    values = np.array([np.interp(shared, x, y) for x, y in zip(times, curves, strict=True)])
    mean, error = values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))
    axes.plot(shared, mean, ".-", color=COLORS["ae"], lw=2, label="mean")
    axes.fill_between(shared, mean - error, mean + error, color=COLORS["ae"], alpha=0.25, lw=0)


def rate_sections(results: CrystalResults) -> Iterator[Section]:
    measures = results.measures
    time, length = f"time ({measures.time_unit})", measures.length_unit
    if passage := measures.passage:
        figure, (axes,) = panels(1, 1, 3.2)
        axes.plot(passage.sizes, passage.mean_times, "o", color=COLORS["ae"], label="measured")
        axes.plot(passage.sizes, passage.fitted, color=INK, lw=1, label="fit")
        axes.axhline(passage.waiting_time, color=INK, lw=0.8, ls=":", label="waiting time")
        if np.isfinite(passage.critical_size):
            axes.axvline(passage.critical_size, color=INK, lw=0.8, ls="--", label="critical size")
        axes.set(xlabel="size of the largest domain (beads)", ylabel=f"mean {time}", ylim=(0, None))
        axes.legend()
        yield Section(
            "First passage",
            "The mean time at which a run's largest domain first reaches each size. "
            f"{passage.nucleated} of the {len(results.runs)} runs nucleate; any others count for "
            "as long as they waited. The slope after the rise is the time that growth takes.",
            figure,
        )
    if measures.tracks:
        figure, (across, along) = panels(1, 2, 3.2, sharex=True)
        for track in measures.tracks[:_MOST_LINES]:
            across.plot(track.times, track.radius, ".-", lw=1)
            along.plot(track.times, track.height, ".-", lw=1)
        across.set(xlabel=time, ylabel=f"radius across the chains ({length})", ylim=(0, None))
        along.set(xlabel=time, ylabel=f"height along the chains ({length})", ylim=(0, None))
        yield Section(
            "Growth rates",
            "A line for each domain, for as long as it touches neither another nor its own image. "
            "The height has two faces that advance, and the radius one. growth.csv has the slopes.",
            figure,
        )
    if measures.avrami:
        figure, (axes,) = panels(1, 1, 3.2)
        for fit in measures.avrami[:_MOST_LINES]:
            (dots,) = axes.plot(fit.log_times, fit.seen, "o")
            axes.plot(fit.log_times, fit.fitted, color=dots.get_color(), lw=1)
        axes.set(xlabel="ln(t - t₀)", ylabel="ln(-ln(1 - X/X∞))")
        yield Section(
            "Avrami plot",
            "X is the crystalline share, and t₀ the fitted start. The slope is the exponent.",
            figure,
        )
    if measures.heat:
        yield _heat_section(measures.heat)
    if np.isfinite(results.decay[2:, 0]).any():
        yield _decay_section(results.decay)


def _heat_section(heat: HeatCapacity) -> Section:
    figure, (axes,) = panels(1, 1, 3.0)
    axes.errorbar(*heat.curve, fmt=".-", color=COLORS["ae"], lw=1, elinewidth=0.5)
    axes.set(xlabel="temperature", ylabel=f"{heat.kind} ({heat.unit})")
    axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
    return Section(
        "Heat capacity",
        f"The change of {_HEATS[heat.kind]} with the temperature, in windows as narrow as the "
        f"noise allows. Over the whole ramp it is {heat.mean} {heat.unit}. The peak in the table "
        "comes from a fit, so it may lie above these means.",
        figure,
    )


def _decay_section(decay: np.ndarray) -> Section:
    figure, (axes,) = panels(1, 1, 2.8)
    for scheme, shares in zip(SCHEMES, decay.T, strict=True):
        axes.plot(100 * shares, ".-", color=COLORS[scheme], label=scheme)
    axes.set(xlabel="frames since", ylabel="still crystalline (%)", ylim=(0, 102))
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend(ncols=4)
    return Section(
        "Decay of new crystalline beads",
        "Of a sample of the beads that have just turned crystalline, the share that stays so "
        "without a break. A steep fall shows labels that flicker, or nuclei that dissolve.",
        figure,
    )
