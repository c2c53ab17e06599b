"""The estimate of a mean against the number of samples, compared with its closed form."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from tameshi.core.errors import InputError
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import BLACK, COLOURS, GREY, format_step_axis, truncate_label
from tameshi.measures.expectation import compute_closed_form, find_closed_form_rows

MAX_ARMS, MAX_TRACES = 4, 3


def check_closed_form(data: xr.Dataset) -> None:
    if len(find_closed_form_rows(data)) < data.sizes["policy"]:
        raise InputError("only round-robin has a closed form; select it with policy=", "figure")
    if data.sizes["arm"] > MAX_ARMS:
        raise InputError(f"this shows at most {MAX_ARMS} arms; draw 'estimates'", "figure")


def draw_expectation(context: PlotContext) -> None:
    translate, steps = context.translate, context.data.arm_step
    all_exact = compute_closed_form(context.all_data)
    for arm, ax in enumerate(context.panels):
        data = context.data.isel(arm=arm)
        exact = all_exact.sel(policy=context.data.policy).isel(arm=arm)
        trace_style: Any = {"color": COLOURS[5], "linewidth": 0.6}
        if paths := _get_trace_paths(context.data, arm):
            ax.add_collection(LineCollection(paths, alpha=0.8, **trace_style))
            context.draw_line(ax, [], [], translate("One run"), **trace_style)
        mean, std, true_mean = data.estimate, data.estimate_std, float(data.true_mean)
        context.draw_line(ax, steps, mean, translate("Mean"), color=COLOURS[0], linewidth=2.2)
        label = translate("Mean ± 2σ of runs")
        context.draw_band(ax, steps, mean - 2 * std, mean + 2 * std, label, COLOURS[0])
        label = translate("Closed form: mean and ± 2σ")
        for sigmas in (-2, 0, 2):
            curve = exact["mean"] + sigmas * exact["std"]
            context.draw_line(ax, steps, curve, label, color=COLOURS[1], ls="--", lw=1)
        context.draw_hline(ax, true_mean, translate("True mean"), color=BLACK, ls=":", lw=1.2)
        _set_shared_limits(ax, all_exact.isel(arm=arm), true_mean)
        format_step_axis(ax, steps, translate("Step"))
        ax.set_ylabel(translate("Estimate"))
        if len(context.panels) > 1:
            name = translate("Arm {name}", name=truncate_label(data.arm.item(), 16))
            ax.text(0.98, 0.03, name, color=GREY, ha="right", transform=ax.transAxes)


def _get_trace_paths(data: xr.Dataset, arm: int) -> list[Any]:
    traces = zip(data.trace_arm.values[:MAX_TRACES], data.trace_estimate.values, strict=False)
    steps = data.trace_step.values
    return [np.column_stack([steps, estimates])[arms == arm] for arms, estimates in traces]


def _set_shared_limits(ax: Axes, exact: xr.Dataset, true_mean: float) -> None:
    """All policies get the same y limits, so that their bias and variance can be compared."""
    std = exact["std"].isel(arm_step=slice(exact.sizes["arm_step"] // 100, None)).max().item()
    low = min(exact["mean"].min().item(), true_mean - 3.5 * std)
    high = max(exact["mean"].max().item(), true_mean + 3.5 * std)
    if low < high:
        ax.set_ylim(low - 0.03 * (high - low), high + 0.03 * (high - low))
