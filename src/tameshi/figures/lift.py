"""Each arm's lift over the control, as a cumulative curve or as a label."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tameshi.core.formatting import format_lift
from tameshi.figures.lines import get_line_style
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import BLACK, truncate_label, truncate_labels

_MAX_CURVES = 5


def draw_lift_over_time(context: PlotContext, ax: Axes, fit: Any, ranked_arms: Any) -> None:
    """The curve at each time uses all the rows up to that time."""
    history, log = fit.lift_over_time(), fit.analysis.log
    is_relative = fit.rows.lift.notna().any()
    name = "lift" if is_relative else "difference"
    arms = ranked_arms.drop(fit.control, errors="ignore")[:_MAX_CURVES]
    for index, (arm, label) in enumerate(zip(arms, truncate_labels(arms), strict=True)):
        curve, style = history.xs(arm, level="name"), get_line_style(index)
        context.draw_line(ax, curve.index, curve[name], label, **style | {"marker": "."})
        low, high = curve[f"{name}_low"], curve[f"{name}_high"].clip(upper=1e30)
        ax.fill_between(curve.index, low, high, color=style["color"], alpha=0.15, linewidth=0)
    ax.axhline(0, color=BLACK, linewidth=1)
    final = fit.rows.loc[arms, [f"{name}_low", f"{name}_high"]].to_numpy()
    if len(bounds := final[np.isfinite(final)]):  # early intervals are too wide to show
        bottom, top = min(bounds.min(), 0), max(bounds.max(), 0)
        floor = -1.05 if is_relative else -np.inf
        ax.set_ylim(max(bottom - (top - bottom), floor), top + (top - bottom))
    if is_relative or log.is_binary:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    if log.has_dates:
        span = log.time[-1] - log.time[0]
        ax.xaxis.set_major_locator(AutoDateLocator(minticks=2, maxticks=7))  # type: ignore[no-untyped-call]
        pattern = "%m/%d\n%H:%M" if span < 3 else "%m/%d" if span < 300 else "%Y/%m"
        ax.xaxis.set_major_formatter(DateFormatter(pattern))  # type: ignore[no-untyped-call]
    else:
        ax.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    translate, control = context.translate, truncate_label(fit.control, 24)
    if is_relative:
        ax.set_ylabel(translate("Lift over {control}", control=control))
    else:
        ax.set_ylabel(translate("Difference from {control}", control=control))
    note = translate("Bands are {percent:g}% intervals", percent=100 * fit.confidence)
    ax.set_xlabel(translate("From the rows up to this time") + f" · {note}")


def label_lifts(context: PlotContext, ax: Axes, fit: Any, rows: Any) -> None:
    """Write each row's lift and interval at the right of `ax`."""
    labels = [
        context.translate("control")
        if name == fit.control
        else f"{format_lift(lift)} [{format_lift(low)}, {format_lift(high)}]"
        for name, lift, low, high in rows[["lift", "lift_low", "lift_high"]].itertuples()
    ]
    axis = ax.secondary_yaxis("right")
    axis.set_yticks(range(len(rows)), labels)
    axis.tick_params(length=0)
    axis.spines["right"].set_visible(False)
