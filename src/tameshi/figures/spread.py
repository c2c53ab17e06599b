"""Figures of the distribution of one policy's reward over runs."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from tameshi.core.errors import InputError
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.reference_lines import compute_exact_moments
from tameshi.figures.style import BLACK, COLOURS, format_step_axis, get_spaced_indices

MAX_HISTOGRAMS, MAX_BINS = 6, 40


def draw_runs(context: PlotContext) -> None:
    ax, translate, steps = context.ax, context.translate, context.data.trace_step.values
    curves = context.data.trace_reward.values.cumsum(axis=1) / steps
    indices = np.unique(np.geomspace(1, len(steps), 1000).round().astype(int)) - 1
    paths = [np.column_stack([steps[indices], curve[indices]]) for curve in curves]
    style: Any = {"color": COLOURS[5], "linewidth": 0.8}
    ax.add_collection(LineCollection(paths, alpha=np.clip(12 / len(curves), 0.15, 0.9), **style))
    label = translate("One run")
    if len(curves) > 1:
        context.draw_line(ax, [], [], label, **style)
        label = translate("Mean of these {count} runs", count=len(curves))
    context.draw_line(ax, steps, curves.mean(axis=0), label, color=COLOURS[0], linewidth=2)
    context.draw_reward_baselines(ax)
    format_step_axis(ax, steps, translate("Step"), log=True)
    ax.set_ylabel(translate("Reward per step"))


def check_traces(data: xr.Dataset) -> None:
    if not data.sizes["traced_run"]:
        raise InputError("this figure needs traced runs; set it above 0", "traces")


def draw_reward_spread(context: PlotContext) -> None:
    data, translate, steps = context.data, context.translate, context.data.step
    mean_ax, std_ax, range_ax = context.panels
    mean, std = data.reward_per_step, data.reward_per_step_std
    labels = translate("Mean"), translate("Standard deviation"), translate("Mean ± 3σ of runs")
    for ax in (mean_ax, range_ax):
        context.draw_line(ax, steps, mean, labels[0], color=COLOURS[0])
        context.draw_reward_baselines(ax)
    context.draw_line(std_ax, steps, std, color=COLOURS[1])
    if context.has_multiple_runs and (moments := compute_exact_moments(data)):
        style: Any = {"color": BLACK, "linestyle": "-.", "linewidth": 1}
        context.draw_line(mean_ax, steps, moments[0] / steps, translate("Exact"), **style)
        context.draw_line(std_ax, steps, np.sqrt(moments[1]) / steps, **style)
    context.format_std_panel(std_ax)
    context.draw_band(range_ax, steps, mean - 3 * std, mean + 3 * std, labels[2], COLOURS[0])
    for ax, label in zip(context.panels, labels, strict=True):
        format_step_axis(ax, steps, translate("Step"), log=True)
        ax.set_ylabel(label)


def count_histograms(data: xr.Dataset) -> int:
    return min(data.sizes["snapshot_step"], MAX_HISTOGRAMS)


def draw_histograms(context: PlotContext) -> None:
    data, translate = context.data, context.translate
    indices = get_spaced_indices(data.sizes["snapshot_step"], MAX_HISTOGRAMS)
    for ax, index in zip(context.panels, indices, strict=True):
        step, totals = int(data.snapshot_step[index]), data.run_total_reward.values[index]
        counts, edges = np.histogram(totals, _choose_bin_edges(totals))
        bars = ax.stairs(counts, edges / step, fill=True, color=COLOURS[5])
        context.legend[translate("Runs")] = bars
        if context.has_multiple_runs and (std := totals.std(ddof=1)) > 1e-12 * abs(totals[0]):
            z = np.linspace(-3.5, 3.5, 200)
            x = (totals.mean() + z * std) / step
            y = len(totals) * np.diff(edges)[0] * np.exp(-(z**2) / 2) / (std * np.sqrt(2 * np.pi))
            context.draw_line(ax, x, y, translate("Normal curve"), color=BLACK)
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        ax.set_xlabel(translate("Step {step:,}", step=step))
    context.ax.set_ylabel(translate("Runs"))


def _choose_bin_edges(totals: Any) -> Any:
    """Integer totals get an integer bin width, so that every bin spans as many values."""
    low, high = totals.min(), totals.max()
    bin_count = int(np.clip(np.sqrt(len(totals)), 5, MAX_BINS))
    if high - low <= 1e-12 * abs(high):
        return low + np.array([-0.5, 0.5]) * max(1e-6 * abs(high), 1)
    if (totals != totals.round()).any():
        return np.linspace(low, high, bin_count + 1)
    width = np.ceil((high - low + 1) / bin_count)
    return np.arange(low - 0.5, high + width, width)
