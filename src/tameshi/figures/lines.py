"""One line per policy or learner, distinguished by colour and line style."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import (
    COLORMAP,
    COLOURS,
    LINE_STYLES,
    downsample_indices,
    format_step_axis,
    get_spaced_indices,
    truncate_labels,
)
from tameshi.measures.common import compute_mean_interval, is_bandit

MAX_LEGEND_ENTRIES = 2 * len(COLOURS)
MAX_BANDS = len(COLOURS)


def compare(
    context: PlotContext, values: Any, label: str, interval: str = "", log: bool = True
) -> None:
    """Draw one line per policy or learner against the step or episode.

    Parameters
    ----------
    context : PlotContext
        The argument of the figure function.
    values : xarray.DataArray
        Its dimensions are the policy and then the step or episode.
    label : str
        The y axis label, shown as given. `context.translate` translates a built-in phrase.
    interval : str, optional
        The name of a dataset variable whose 95% confidence interval is drawn as a band.
    log : bool
        Whether the x axis is logarithmic, from 50 steps up.
    """
    ax, data, translate = context.ax, context.data, context.translate
    steps = values[values.dims[1]]
    indices = downsample_indices(len(steps)) if len(values) > MAX_LEGEND_ENTRIES else slice(None)
    for curve, (name, style) in zip(values.values, _assign_line_styles(data), strict=True):
        context.draw_line(ax, steps.values[indices], curve[indices], name, **style)
    if interval and len(values) <= MAX_BANDS:
        name = translate("95% interval for the mean")
        for low, high, colour in zip(*compute_mean_interval(data, interval), COLOURS, strict=False):
            context.draw_band(ax, steps, low, high, name, colour)
    format_step_axis(ax, steps, translate("Step") if is_bandit(data) else translate("Episode"), log)
    ax.set_ylabel(label)


def _assign_line_styles(data: xr.Dataset) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each policy's label and style. A long sweep uses a colormap and labels a few lines."""
    labels, entries = truncate_labels(data.policy.values), data.entry.values
    if len(labels) <= MAX_LEGEND_ENTRIES:
        yield from ((label, get_line_style(row)) for row, label in enumerate(labels))
        return
    for index, entry in enumerate(dict.fromkeys(entries)):
        rows = np.flatnonzero(entries == entry)
        labelled = get_spaced_indices(len(rows), 5) if index < MAX_LEGEND_ENTRIES else []
        for position, row in enumerate(rows):
            if len(rows) == 1:
                style = get_line_style(index + len(COLOURS)) | {"linewidth": 2, "zorder": 3}
            else:
                style = get_line_style(index * len(COLOURS)) | {"linewidth": 1}
                style["color"] = COLORMAP(position / (len(rows) - 1))
            yield labels[row] if position in labelled else "", style


def get_line_style(index: int) -> dict[str, Any]:
    cycle, colour_index = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour_index], "linestyle": LINE_STYLES[cycle % len(LINE_STYLES)]}
