"""Per-arm figures of one policy: a curve per arm for a few arms, or else arms on the x axis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import (
    BLACK,
    COLOURS,
    GREY,
    REFERENCE_STYLE,
    create_colour_scale,
    format_step_axis,
    get_spaced_indices,
    truncate_label,
    truncate_labels,
)
from tameshi.measures.bandit import get_oracle_reward

MAX_CURVES, MAX_UNSORTED_ARMS, MAX_LAYERS = 6, 12, 100


def draw_total_reward(context: PlotContext) -> None:
    data, ax, translate = context.data, context.ax, context.translate
    steps = np.append(0, data.arm_step)
    layers, colours = _group_layers(context, np.pad(data.arm_reward.values, ((1, 0), (0, 0))).T)
    if (layers[:, -1] >= 0).all():
        handles: Any = ax.stackplot(
            steps, layers, colors=colours, alpha=0.8, edgecolor="white", linewidth=0.2
        )
    else:  # negative rewards cannot be stacked
        pairs = zip(layers, colours, strict=True)
        handles = [ax.plot(steps, layer, color=colour, lw=2.5)[0] for layer, colour in pairs]
    if _has_few_arms(context):
        context.legend |= dict(zip(_get_arm_labels(context), handles, strict=True))
    label = translate("Total reward")
    context.draw_line(ax, data.step, data.total_reward, label, color=BLACK, linewidth=1)
    bound_label = translate("Upper bound: always the best arm")
    context.draw_line(ax, data.step, get_oracle_reward(data), bound_label, **REFERENCE_STYLE)
    format_step_axis(ax, steps, translate("Step"))
    ax.set_ylabel(label)


def draw_pulls(context: PlotContext) -> None:
    _sort_arms_if_many(context)
    data, ax = context.data, context.ax
    if _has_few_arms(context):
        _draw_arm_curves(context, ax, data.pulls, log=False)
    else:
        pulls, colours = data.pulls.values[-1], _map_means_to_colours(context, data.true_mean)
        if len(pulls) <= MAX_LAYERS:
            ax.bar(range(len(pulls)), pulls, color=colours)
        else:
            ax.vlines(range(len(pulls)), 0, pulls, colours)
        _format_arm_axis(context, ax)
    ax.set_ylim(bottom=0)
    ax.set_ylabel(context.translate("Pulls"))


def draw_estimates(context: PlotContext) -> None:
    _sort_arms_if_many(context)
    _draw_estimate_panel(context, context.ax)
    context.ax.set_ylabel(context.translate("Estimate"))


def draw_estimate_spread(context: PlotContext) -> None:
    _sort_arms_if_many(context)
    data, translate = context.data, context.translate
    mean_ax, std_ax, range_ax = context.panels
    mean, std = data.estimate.values, data.estimate_std.values
    low, high, label = mean - 3 * std, mean + 3 * std, translate("Mean ± 3σ of runs")
    _draw_estimate_panel(context, mean_ax)
    _draw_estimate_panel(context, range_ax)
    if _has_few_arms(context):
        _draw_arm_curves(context, std_ax, data.estimate_std)
        for arm, colour in enumerate(COLOURS[: data.sizes["arm"]]):
            context.draw_band(range_ax, data.arm_step, low[:, arm], high[:, arm], label, colour)
    else:
        _draw_arm_points(context, std_ax, std[-1])
        if context.has_multiple_runs:
            x = range(data.sizes["arm"])
            context.legend[label] = range_ax.vlines(x, low[-1], high[-1], COLOURS[0], alpha=0.3)
    context.format_std_panel(std_ax)
    mean_ax.set_ylabel(translate("Mean"))
    std_ax.set_ylabel(translate("Standard deviation"))
    range_ax.set_ylabel(label)


def _draw_estimate_panel(context: PlotContext, ax: Axes) -> None:
    data, label = context.data, context.translate("True mean")
    true_means = np.broadcast_to(data.get("true_mean_then", data.true_mean), data.estimate.shape)
    if _has_few_arms(context):
        _draw_arm_curves(context, ax, data.estimate)
        for means, colour in zip(true_means.T, COLOURS, strict=False):
            ax.plot(data.arm_step, means, color=colour, linestyle="--", linewidth=1)
        context.draw_line(ax, [], [], label, color=GREY, linestyle="--", linewidth=1)
    else:
        _draw_arm_points(context, ax, data.estimate.values[-1], context.translate("Estimate"))
        size = np.clip(200 / data.sizes["arm"], 3, 14)
        style = {"color": COLOURS[1], "marker": "_", "markersize": size, "markeredgewidth": 1.5}
        context.draw_points(ax, range(data.sizes["arm"]), true_means[-1], label, **style)


def _has_few_arms(context: PlotContext) -> bool:
    return context.data.sizes["arm"] <= MAX_CURVES


def _sort_arms_if_many(context: PlotContext) -> None:
    if context.data.sizes["arm"] > MAX_UNSORTED_ARMS:
        context.data = context.data.sortby("true_mean")


def _get_arm_labels(context: PlotContext) -> list[str]:
    names = truncate_labels(context.data.arm.values)
    return [context.translate("Arm {name}", name=name) for name in names]


def _draw_arm_curves(context: PlotContext, ax: Axes, values: Any, log: bool = True) -> None:
    for arm, label in enumerate(_get_arm_labels(context)):
        context.draw_line(ax, values.arm_step, values[:, arm], label, color=COLOURS[arm])
    is_stationary = "oracle_reward" not in context.data
    format_step_axis(ax, values.arm_step, context.translate("Step"), log and is_stationary)


def _draw_arm_points(context: PlotContext, ax: Axes, values: Any, label: str = "") -> None:
    size = np.clip(200 / len(values), 2.5, 5)
    context.draw_points(ax, range(len(values)), values, label, color=COLOURS[0], markersize=size)
    _format_arm_axis(context, ax)


def _format_arm_axis(context: PlotContext, ax: Axes) -> None:
    names, step = context.data.arm.values, int(context.data.arm_step[-1])
    is_sorted = len(names) > MAX_UNSORTED_ARMS
    ticks = get_spaced_indices(len(names), 6 if is_sorted else len(names))
    labels = [truncate_label(name, 16) for name in names[ticks]]
    rotation: Any = {"rotation": 40, "ha": "right"} if sum(map(len, labels)) > 30 else {}
    ax.set_xticks(ticks, labels, **rotation)
    ax.grid(axis="x", visible=False)
    if is_sorted:
        ax.set_xlabel(context.translate("Arm, by true mean, at step {step:,}", step=step))
    else:
        ax.set_xlabel(context.translate("Arm, at step {step:,}", step=step))


def _group_layers(context: PlotContext, arm_rewards: Any) -> tuple[Any, Any]:
    """Return layers and colours. Many arms are sorted by true mean and summed into `MAX_LAYERS`."""
    if _has_few_arms(context):
        return arm_rewards, COLOURS[: len(arm_rewards)]
    means = context.data.true_mean.values
    groups = np.array_split(np.argsort(means), min(len(means), MAX_LAYERS))
    colours = _map_means_to_colours(context, [means[group].mean() for group in groups])
    return np.array([arm_rewards[group].sum(axis=0) for group in groups]), colours


def _map_means_to_colours(context: PlotContext, means: Any) -> Any:
    all_means = np.append(context.data.true_mean, context.best_mean)
    scale = create_colour_scale(all_means.min(), all_means.max())
    context.colorbars.append((scale, context.translate("True mean")))
    return scale.to_rgba(np.asarray(means))
