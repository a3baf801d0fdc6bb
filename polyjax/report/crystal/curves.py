"""Figures of what changes from frame to frame."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator

from polyjax.crystal import SCHEMES
from polyjax.crystal.counts import COMPACTNESS_BINS
from polyjax.crystal.kinetics.fractions import Kinetics
from polyjax.report.page import INK, panels

COLORS = {"ae": "#0b5fa5", "sf": "#e69f00", "sl": "#009e73", "ao": "#cc79a7", "oriented": "#6b5b4b"}
FRACTION = "crystalline beads (%)"
_OVER_LINES: dict = {"frameon": True, "framealpha": 0.9, "edgecolor": "none"}


def crystallinity(kinetics: Kinetics) -> Figure:
    percent, spread = 100 * kinetics.fraction, 100 * kinetics.spread
    oriented = 100 * kinetics.oriented
    top = max(percent.max(), oriented.max(), 1)
    if len(percent) == 1:
        figure, (axes,) = panels(1, 1, 2.2)
        shares = [*percent[0], oriented[0]]
        bars = axes.barh([*COLORS], shares, xerr=[spread[0], 0, 0, 0, 0], color=COLORS.values())
        axes.bar_label(bars, fmt="%.1f", padding=4)
        axes.set(xlabel="beads (%)", xlim=(0, 1.15 * top))
        axes.invert_yaxis()
        return figure

    figure, (linear, on_log) = panels(1, 2, 3.8, width_ratios=[3, 2], sharex=True)
    times = _by_scheme(linear, kinetics, percent, "beads (%)")
    linear.fill_between(
        times, percent[:, 0] - spread, percent[:, 0] + spread, color=COLORS["ae"], alpha=0.3, lw=0
    )
    linear.set_ylim(-0.02 * top, 1.08 * top)
    _by_scheme(on_log, kinetics, np.where(percent > 0, percent, np.nan), "beads (%)")
    linear.plot(times, oriented, "s--", label="oriented", **_line("oriented"))
    on_log.plot(times, np.where(oriented > 0, oriented, np.nan), "s--", **_line("oriented"))
    logarithmic(on_log, 50 / kinetics.n_beads, 100)
    _mark_events(linear, kinetics, times)
    linear.legend(**_OVER_LINES)
    return figure


def against_temperature(kinetics: Kinetics, temperature: np.ndarray) -> Figure:
    figure, (left, right) = panels(1, 2, 3.4, sharex=True)
    for scheme, fraction in zip(SCHEMES, kinetics.fraction.T, strict=True):
        left.plot(temperature, 100 * fraction, "o-", label=scheme, **_line(scheme))
    right.plot(temperature, kinetics.specific_volume, "o-", color=INK)
    left.set(xlabel="temperature (simulation units)", ylabel=FRACTION)
    right.set(xlabel="temperature (simulation units)", ylabel="volume per bead (length unit³)")
    _mark_events(left, kinetics, temperature)
    _mark_events(right, kinetics, temperature)
    left.legend(**_OVER_LINES)
    return figure


def survival_and_growth(kinetics: Kinetics) -> Figure:
    """Survival is left out if nothing is crystalline in the end."""
    rows = 2 if kinetics.frame_counts.counts[-1, 0] else 1
    figure, (*survival, growth, relative) = panels(rows, 2, 3.2 * rows, sharex=True)
    if survival:
        survivors, ratio = survival
        _by_scheme(survivors, kinetics, np.asarray(kinetics.survivors), "survivors Nₛ (beads)")
        _by_scheme(ratio, kinetics, kinetics.survival[0], "fₛ (times chance)", kinetics.survival[1])
        ratio.axhline(1, color=INK, lw=0.6)
    _by_scheme(growth, kinetics, kinetics.growth, "growth ΔN (beads per frame)")
    change, error = kinetics.relative_growth
    _by_scheme(relative, kinetics, change, "Δf (per frame)", error)
    for axes in (growth, relative):
        axes.axhline(0, color=INK, lw=0.6)
    figure.axes[0].legend()
    return figure


def compactness(kinetics: Kinetics, frame: int) -> Figure:
    several = len(kinetics.steps) > 1
    figure, axes = panels(1, 1 + several, 3.4)
    edges = np.linspace(0, 1, COMPACTNESS_BINS + 1)
    means = np.asarray(kinetics.frame_counts.compactness)
    histograms = np.asarray(kinetics.frame_counts.compactness_histogram)[frame]
    for scheme, counts, mean in zip(SCHEMES, histograms, means[frame], strict=True):
        if counts.any():
            axes[0].stairs(
                100 * counts / counts.sum(),
                edges,
                label=f"{scheme}: mean {mean:.2f}",
                **_line(scheme),
            )
    axes[0].set(
        xlabel="crystalline share of a bead's neighbours", ylabel="share of crystalline beads (%)"
    )
    axes[0].legend(loc="upper left")
    if several:
        _by_scheme(axes[1], kinetics, means, "mean compactness (share)")
        axes[1].set_ylim(0, 1.02)
    return figure


def training_loss(losses: dict[str, np.ndarray]) -> Figure:
    figure, both = panels(1, 2, 3.0)
    measures = {"autoencoder": "mean squared error (P₂²)", "classifier": "cross-entropy (nats)"}
    for axes, (network, measure) in zip(both, measures.items(), strict=True):
        loss = losses[network].astype(float).clip(min=1e-12)
        epochs = np.arange(1, loss.shape[1] + 1)
        for column, (name, color) in enumerate(
            {"training": INK, "validation": COLORS["sf"]}.items()
        ):
            axes.plot(epochs, loss[..., column].T, color=color, lw=1, alpha=0.7)[0].set_label(name)
        axes.set(title=network, xlabel="epoch", ylabel=measure)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        logarithmic(axes, 0.7 * loss.min(), 1.4 * loss.max())
    both[0].legend()
    return figure


def time_axis(axes: Axes, steps: np.ndarray) -> np.ndarray:
    """Label the x axis and return its values: the steps if they rise, else the frame numbers."""
    rising = (np.diff(steps) > 0).all()
    axes.set_xlabel("time (MD steps)" if rising else "frame")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return steps if rising else np.arange(len(steps))


def _by_scheme(
    axes: Axes, kinetics: Kinetics, values: np.ndarray, label: str, errors: np.ndarray | None = None
) -> np.ndarray:
    times = time_axis(axes, kinetics.steps)
    marker = "o-" if len(times) <= 100 else "-"
    for column, scheme in enumerate(SCHEMES):
        error = None if errors is None else errors[:, column]
        axes.errorbar(
            times,
            values[:, column],
            error,
            fmt=marker,
            label=scheme,
            elinewidth=0.6,
            **_line(scheme),
        )
    axes.set_ylabel(label)
    return times


def _line(scheme: str) -> dict:
    is_main = scheme == "ae"
    return {"color": COLORS[scheme], "lw": 1.8 if is_main else 1, "zorder": 3 if is_main else 2}


def logarithmic(axes: Axes, low: float, high: float) -> None:
    axes.set_ylim(low, high)
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
    if high < 100 * low:
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))


def _mark_events(axes: Axes, kinetics: Kinetics, x: np.ndarray) -> None:
    if kinetics.onset is not None:
        axes.axvline(x[kinetics.onset], color=INK, lw=0.8, ls="--", label="onset")
    if kinetics.steepest is not None and len(x) > 2:
        middle = x[kinetics.steepest : kinetics.steepest + 2].mean()
        axes.axvline(middle, color=INK, lw=0.8, ls=":", label="steepest growth")
