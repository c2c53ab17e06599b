"""The final outcome against a swept parameter."""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

import xarray as xr
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from tameshi.core.errors import InputError
from tameshi.core.translation import mark_translatable
from tameshi.figures.lines import MAX_LEGEND_ENTRIES, get_line_style
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import truncate_labels
from tameshi.measures.common import compute_margin_of_error, is_bandit, parse_settings
from tameshi.measures.learning import get_prediction_mask, summarize_learners

_FINAL_RETURN = mark_translatable("Final return")


def draw_sweep(context: PlotContext) -> None:
    data, ax, translate = context.data, context.ax, context.translate
    name, parameters = find_swept_parameter(data), parse_settings(data)
    metric, means, stds = _select_metric(data)
    margins = compute_margin_of_error(stds, data.sizes["run"], 0.95)
    groups, all_x = _group_rows_into_curves(data, name), []
    labels = truncate_labels(_get_curve_label(data, name, rows) for rows in groups)
    for index, rows in enumerate(groups):
        style, label = get_line_style(index), labels[index] if index < MAX_LEGEND_ENTRIES else ""
        if len(rows) == 1:
            context.draw_hline(ax, means[rows[0]], label, color=style["color"], linestyle="--")
            continue
        x, y = [parameters[row][name] for row in rows], means[rows]
        context.draw_line(ax, x, y, label, marker="o" * (len(x) <= 30), markersize=4, **style)
        label = translate("95% interval for the mean")
        context.draw_band(ax, x, y - margins[rows], y + margins[rows], label, style["color"])
        all_x += x
    if min(all_x) > 0 and max(all_x) >= 30 * min(all_x):
        ax.set_xscale("log")
        ax.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    y_min = None if metric == _FINAL_RETURN else 0
    ax.set(xlabel=name, ylabel=translate(metric), ylim=(y_min, None))


def draw_parameter_study(context: PlotContext) -> None:
    """Draw each policy's reward against its own swept parameter, on one shared x axis."""
    data, ax = context.data[["reward_per_step"]].isel(step=[-1]), context.ax
    labels, curves = [], []
    for entry in dict.fromkeys(data.entry.values):
        subset, name = data.isel(policy=data.entry.values == entry), ""
        with suppress(InputError):
            name = find_swept_parameter(subset)
        parameters, rewards = parse_settings(subset), subset.reward_per_step.values[:, -1]
        for rows in _group_rows_into_curves(subset, name):
            labels.append(_get_curve_label(subset, name, rows) + f": {name}" * (len(rows) > 1))
            curves.append(([parameters[row].get(name) for row in rows], rewards[rows]))
    labels = truncate_labels(labels)
    for index, (x, y) in enumerate(curves):
        style, label = get_line_style(index), labels[index] if index < MAX_LEGEND_ENTRIES else ""
        if len(x) > 1:
            context.draw_line(ax, x, y, label, marker="o", markersize=4, **style)
        else:
            context.draw_hline(ax, y[0], label, color=style["color"], linestyle="--")
    if ax.dataLim.x0 > 0:
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter(_format_fraction)
    ax.set_xlabel(context.translate("Each policy's own parameter"))
    ax.set_ylabel(context.translate("Reward per step"))


def _format_fraction(tick: float, _position: Any) -> str:
    return f"1/{1 / tick:.0f}" if 0 < tick < 1 and (1 / tick).is_integer() else f"{tick:g}"


def _group_rows_into_curves(data: xr.Dataset, name: str) -> list[list[int]]:
    """Group the rows that differ only in parameter `name`, and sort each group by its value."""
    parameters, groups = parse_settings(data), defaultdict(list)
    for row, setting in enumerate(parameters):
        others = setting | {name: None} if _is_number(setting.get(name)) else setting
        groups[int(data.entry.values[row]), json.dumps(others)].append(row)
    return [sorted(rows, key=lambda i: parameters[i].get(name) or 0) for rows in groups.values()]


def _select_metric(data: xr.Dataset) -> tuple[str, Any, Any]:
    """The name of the metric on the y axis, and its mean and standard deviation over runs."""
    if is_bandit(data):
        return mark_translatable("Regret"), data.regret.values[:, -1], data.regret_std.values[:, -1]
    rows = summarize_learners(data.rename(policy="learner"), 0.95)
    if get_prediction_mask(data).all() and rows.error.notna().all():
        metric = mark_translatable("RMS error of the values")
        return metric, rows.error.to_numpy(), rows.error_std.to_numpy()
    return _FINAL_RETURN, rows.final_return.to_numpy(), rows.final_return_std.to_numpy()


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def find_swept_parameter(data: xr.Dataset) -> str:
    """The numeric parameter with the most distinct values within one entry of the experiment."""
    values = defaultdict(set)
    for entry, setting in zip(data.entry.values, parse_settings(data), strict=True):
        for name, value in setting.items():
            if _is_number(value):
                values[entry, name].add(value)
    key = max(values, key=lambda key: len(values[key]), default=None)
    if key is None or len(values[key]) < 2:
        message = "no parameter is swept; give one a list, as in epsilon = [0.01, 0.1]"
        raise InputError(message, "figure")
    return str(key[1])


def _get_curve_label(data: xr.Dataset, name: str, rows: list[int]) -> str:
    """The label of the curve's first row, without parameter `name`, which is on the x axis."""
    label = str(data.policy.values[rows[0]])
    if len(rows) == 1:
        return label
    stem, _, arguments = label.rpartition(" (")
    others = [item for item in arguments.rstrip(")").split(", ") if not item.startswith(f"{name}=")]
    return f"{stem} ({', '.join(others)})" if others else stem
