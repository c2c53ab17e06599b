"""Regret against the tuned parameters: a curve for one, or a heat map of the first two."""

from typing import Any

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import BLACK, COLOURS, GREY, get_spaced_indices

_WINNER_STYLE: Any = {"marker": "*", "markersize": 16, "color": COLOURS[1], "mec": "white"}


def draw_tuning(context: PlotContext, tuning: Any) -> None:
    """Draw only the initial grid, whose values are evenly spaced on each parameter's scale."""
    rows = tuning.rows.reset_index()
    for parameter in tuning.axes:
        rows = rows[rows[parameter.name].isin(parameter.values)]
    (_draw_curve if len(tuning.axes) == 1 else _draw_heat_map)(context, tuning, rows)
    for parameter, axis in zip(tuning.axes, (context.ax.xaxis, context.ax.yaxis), strict=False):
        count = len(parameter.values)
        ticks = get_spaced_indices(count, 7 if count % 6 == 1 else 9)
        axis.set_ticks(ticks, [str(parameter.values[index]) for index in ticks])
        axis.set_label_text(parameter.name)


def _draw_curve(context: PlotContext, tuning: Any, rows: Any) -> None:
    ax, translate, (parameter,) = context.ax, context.translate, tuning.axes
    rows = rows.set_index(parameter.name).loc[list(parameter.values)]
    x, label = range(len(parameter.values)), translate("Regret in the search")
    context.draw_line(ax, x, rows.regret, label, color=BLACK, marker="o", markersize=3)
    band = ax.fill_between(x, rows.regret_low, rows.regret_high, color=GREY, alpha=0.25, lw=0)
    context.legend[translate("95% interval for the mean")] = band
    position, regret = _get_position(parameter, tuning.point[0]), tuning.rows.regret[tuning.point]
    context.draw_points(ax, [position], [regret], translate("Winner"), **_WINNER_STYLE)
    ax.set(ylabel=translate("Regret"), ylim=(0, None))


def _draw_heat_map(context: PlotContext, tuning: Any, rows: Any) -> None:
    """Each cell shows the minimum over any further parameters."""
    ax, translate, (x_parameter, y_parameter, *_) = context.ax, context.translate, tuning.axes
    cells = rows.groupby([y_parameter.name, x_parameter.name], sort=False).regret.min().unstack()
    cells = cells.loc[list(y_parameter.values), list(x_parameter.values)].to_numpy()
    is_log = 0 < 3 * cells.min() < cells.max()
    norm, (y, x) = LogNorm() if is_log else Normalize(), map(np.arange, cells.shape)
    mesh = ax.pcolormesh(x, y, cells, cmap="viridis_r", norm=norm, shading="nearest")
    colorbar = ax.figure.colorbar(mesh, ax=ax, label=translate("Regret in the search"), aspect=30)
    if is_log:
        colorbar.ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
        colorbar.ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        colorbar.ax.yaxis.set_minor_formatter(NullFormatter())
    best_x, best_y = map(_get_position, (x_parameter, y_parameter), tuning.point, strict=False)
    context.draw_points(ax, [best_x], [best_y], translate("Winner"), clip_on=False, **_WINNER_STYLE)
    ax.grid(False)


def _get_position(parameter: Any, value: Any) -> float:
    """The index of `value` in the grid, interpolated if it lies between grid points."""
    if value in parameter.values:
        return float(parameter.values.index(value))
    return float(np.interp(value, parameter.values, range(len(parameter.values))))
