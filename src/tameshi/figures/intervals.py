"""Forest plots: a row per arm, policy or pair, with an estimate and its confidence interval."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tameshi.figures.lift import draw_lift_over_time, label_lifts
from tameshi.figures.lines import MAX_LEGEND_ENTRIES, get_line_style
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import (
    BLACK,
    COLOURS,
    GREY,
    REFERENCE_STYLE,
    truncate_label,
    truncate_labels,
)

MAX_ROWS = 40


def draw_fit(context: PlotContext, fit: Any) -> None:
    ax, translate, analysis = context.ax, context.translate, fit.analysis
    rows = _limit_rows(context, fit.rows.sort_values("expected_loss", kind="stable"))
    _draw_intervals(context, rows.estimate, rows.low, rows.high, translate("Estimate"), BLACK)
    if analysis.strata.by or "propensity" in analysis.log.extras:
        label = translate("As logged")
        context.draw_points(ax, rows["mean"], range(len(rows)), label, color=GREY, marker="x")
    label_rows(ax, rows.index)
    _format_reward_axis(context, fit.confidence, fit.problem.is_binary(), translate("Mean"))
    if len(context.panels) > 1:
        draw_lift_over_time(context, context.panels[1], fit, rows.index)
    elif rows.lift_low.notna().any():
        label_lifts(context, ax, fit, rows)


def draw_comparison(context: PlotContext, comparison: Any) -> None:
    ax, translate, rows = context.ax, context.translate, _limit_rows(context, comparison.rows)
    for mask, label, colour in (
        (rows.is_clear, translate("clearly different"), COLOURS[0]),
        (~rows.is_clear, translate("cannot be told apart"), GREY),
    ):
        if mask.any():
            group = rows[["difference", "low", "high"]].where(mask, axis=0)
            _draw_intervals(context, group.difference, group.low, group.high, label, colour)
    ax.axvline(0, color=BLACK, linewidth=1)
    label_rows(ax, [" − ".join(truncate_label(x, 32) for x in pair) for pair in rows.index], 70)
    if comparison.is_bandit:
        label = translate("Difference in total reward")
    else:
        label = translate("Difference in final return")
    percent = 100 * comparison.confidence
    note = translate("The intervals hold all together, at {percent:g}%.", percent=percent)
    ax.set_xlabel(f"{label}\n{note}")


def draw_replay(context: PlotContext, replay: Any) -> None:
    ax, translate, rows = context.ax, context.translate, _limit_rows(context, replay.rows)
    _draw_intervals(context, rows.value, rows.low, rows.high, translate("Estimate"), COLOURS[0])
    if "ips" in rows and rows.ips.notna().any():
        _draw_intervals(context, rows.ips, rows.ips_low, rows.ips_high, "IPS", COLOURS[1], 0.2)
    context.legend[translate("The log itself")] = ax.axvline(replay.logged, **REFERENCE_STYLE)
    label_rows(ax, rows.index)
    x_max = 5 * max(rows.high.min(), rows.value.max())
    if replay.is_binary and rows.high.max() > x_max:
        ax.set_xlim(0, x_max)  # one very wide interval would make the others unreadable
    _format_reward_axis(context, replay.confidence, replay.is_binary, translate("Reward per pull"))


def draw_plan(context: PlotContext, plan: Any) -> None:
    (gain_ax, day_ax), translate = context.panels, context.translate
    rows = _limit_rows(context, plan.rows, MAX_LEGEND_ENTRIES)
    names = [translate(rows.index[0]), *rows.index[1:]]
    label = translate("Mean, with its 95% interval")
    _draw_intervals(context, rows.gain, rows.gain_low, rows.gain_high, label, BLACK)
    y, label = range(1, len(rows)), translate("Bad case (5th percentile)")
    context.draw_points(gain_ax, rows.gain_p5[1:], y, label, color=GREY, marker="<")
    gain_ax.axvline(0, color=GREY, linewidth=1)
    label_rows(gain_ax, names, 32)
    if plan.is_binary:
        gain_ax.set_xlabel(translate("Conversions gained over an even split"))
    else:
        gain_ax.set_xlabel(translate("Reward gained over an even split"))
    for index, name in enumerate(truncate_labels(names)):
        curve = plan.decided_by_day.iloc[:, index]
        context.draw_line(day_ax, curve.index, curve, name, **get_line_style(index))
    y_max = min(max(1.2 * rows.decided.max(), 0.05), 1.02)
    day_ax.set(xlim=(0, plan.test.days), ylim=(-0.02 * y_max, y_max))
    day_ax.set(xlabel=translate("Day"), ylabel=translate("Tests that have named a winner"))
    day_ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    day_ax.yaxis.set_major_formatter(PercentFormatter(1))


def draw_live_agent(context: PlotContext, agent: Any) -> None:
    (pull_ax, estimate_ax), translate, legend = context.panels, context.translate, context.legend
    rows = _limit_rows(context, agent.rows.sort_values("pulls", ascending=False, kind="stable"))
    y, reward_count = np.arange(len(rows)), rows.pulls - rows.waiting
    legend[translate("Rewarded")] = pull_ax.barh(y, reward_count, 0.6, color=COLOURS[0])
    legend[translate("Waiting")] = pull_ax.barh(y, rows.waiting, 0.6, reward_count, color="#BBBBBB")
    estimate_ax.plot(rows.estimate.where(reward_count > 0), y, "o", color=BLACK)
    label_rows(pull_ax, rows.index)
    label_rows(estimate_ax, range(len(rows)))
    estimate_ax.tick_params(labelleft=False)
    pull_ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    pull_ax.set_xlabel(translate("Pulls"))
    estimate_ax.set_xlabel(translate("Estimate"))


def draw_match(context: PlotContext, match: Any) -> None:
    ax, translate, rows = context.ax, context.translate, match.rows
    _draw_intervals(context, rows.share, rows.low, rows.high, translate("As played"), COLOURS[0])
    if "exact" in rows:
        context.draw_points(ax, rows.exact, range(3), translate("Exact"), color=BLACK, marker="x")
    label_rows(ax, match.format_outcomes(translate))
    _format_reward_axis(context, match.confidence, is_rate=True)
    ax.set_xlim(-0.02, 1.02)


def _limit_rows(context: PlotContext, rows: Any, limit: int = MAX_ROWS) -> Any:
    if len(rows) > limit:
        note = context.translate("the top {shown} of {count:,}", shown=limit, count=len(rows))
        context.ax.set_title(note, loc="left")
    return rows.head(limit)


def _draw_intervals(
    context: PlotContext, x: Any, low: Any, high: Any, label: str, colour: str, offset: float = 0
) -> None:
    y = np.arange(len(x)) + offset
    context.ax.hlines(y, low, high, color=colour)
    context.draw_points(context.ax, x, y, label, color=colour, markersize=5)


def label_rows(ax: Axes, names: Any, max_length: int = 48) -> None:
    ax.set_yticks(range(len(names)), truncate_labels(names, max_length))
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(False, axis="y")


def _format_reward_axis(
    context: PlotContext, confidence: float, is_rate: bool, label: str = ""
) -> None:
    if is_rate:
        context.ax.xaxis.set_major_formatter(PercentFormatter(1))
        label = context.translate("Rate")
    note = context.translate("Bars are {percent:g}% intervals", percent=100 * confidence)
    context.ax.set_xlabel(f"{label} · {note}")
