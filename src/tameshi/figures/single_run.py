"""Figures of one step of a walk-through, and of a person's score."""

from typing import Any

import numpy as np

from tameshi.figures.intervals import MAX_ROWS, label_rows
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import BLACK, COLOURS, GREY, get_spaced_indices, truncate_label

_MAX_POSTERIORS, _MAX_TICKS = 30, 20
_HIGHLIGHT = "#FDEBD9"


def draw_choice(context: PlotContext, choice: Any) -> None:
    ax, translate, legend, rows = context.ax, context.translate, context.legend, choice.rows
    x, size = np.arange(len(rows)), 7 if len(rows) <= _MAX_POSTERIORS else 3
    highlight = ax.axvspan(choice.arm - 0.5, choice.arm + 0.5, color=_HIGHLIGHT, zorder=0)
    means = ax.hlines(rows.true_mean, x - 0.4, x + 0.4, color=BLACK, linestyles="--", linewidth=1)
    legend |= {translate("Pulled"): highlight, translate("True mean, which it cannot see"): means}
    style: Any = {"markersize": size, "zorder": 3}
    context.draw_points(ax, x, rows.estimate, translate("Estimate"), color=COLOURS[0], **style)
    scores = rows.score.where(abs(rows.score) < 1e12)
    if choice.score_is == "bound" and scores.notna().any():
        ax.vlines(x, rows.estimate, scores, color=COLOURS[0], alpha=0.35, linewidth=size)
        label = translate("Estimate + bonus")
        context.draw_points(ax, x, scores, label, marker="v", color=COLOURS[1], **style)
    for arm, posterior in enumerate(
        choice.get_posteriors() if len(rows) <= _MAX_POSTERIORS else ()
    ):
        if posterior:
            y = np.linspace(posterior.ppf(0.002), posterior.ppf(0.998), 80)
            width = 0.38 * (density := posterior.pdf(y).clip(max=1e9)) / density.max()
            violin = ax.fill_betweenx(
                y, arm - width, arm + width, color=COLOURS[0], alpha=0.2, lw=0
            )
            legend[translate("Posterior")] = violin
    if choice.score_is == "draw" and scores.notna().any():
        label = translate("Draw from the posterior")
        context.draw_points(ax, x, scores, label, marker="D", color=COLOURS[1], **style)
    ticks = get_spaced_indices(len(rows), _MAX_TICKS)
    labels = [truncate_label(name, max(80 // len(ticks), 4)) for name in rows.index[ticks]]
    if len(rows) <= _MAX_TICKS:
        labels = [f"{label}\nn={pulls}" for label, pulls in zip(labels, rows.pulls, strict=True)]
    ax.set_xticks(ticks, labels)
    ax.set_xlim(-0.5, len(rows) - 0.5)
    ax.set(xlabel=translate("Arm"), ylabel=translate("Reward per pull"))
    ax.grid(False, axis="x")


def draw_score(context: PlotContext, score: Any) -> None:
    ax, totals = context.ax, score.rows.total_reward.to_numpy()[:MAX_ROWS]
    names = [context.translate(score.rows.index[0]), *score.rows.index[1:]]
    order = np.argsort(-totals, kind="stable")
    bars = ax.barh(range(len(order)), totals[order], 0.6, color=np.where(order, GREY, COLOURS[1]))
    ax.bar_label(bars, fmt="{:.4g}", padding=3)
    label_rows(ax, [names[row] for row in order], 32)
    ax.margins(x=0.1)
    ax.set_xlabel(context.translate("Total reward"))
