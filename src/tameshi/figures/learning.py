"""Learning curves: returns, errors and values against the episode."""

import numpy as np
import xarray as xr
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from tameshi.core.errors import InputError
from tameshi.figures.lines import MAX_BANDS, compare
from tameshi.figures.plot_context import PlotContext
from tameshi.figures.style import (
    COLOURS,
    GREY,
    REFERENCE_STYLE,
    format_step_axis,
    get_spaced_indices,
    truncate_label,
)

MAX_CURVES = 6


def draw_returns(context: PlotContext) -> None:
    data, ax, translate = context.data, context.ax, context.translate
    label = translate("Return per episode")
    compare(context, data.episode_return, label, interval="episode_return", log=False)
    if np.isfinite(optimum := float(data.optimal_return)):
        context.draw_hline(ax, optimum, translate("Optimum"), **REFERENCE_STYLE)
    exact_returns = data.exact_return.values if data.sizes["policy"] <= MAX_BANDS else []
    for exact, colour in zip(exact_returns, COLOURS, strict=False):
        if np.isfinite(exact):
            ax.axhline(exact, color=colour, linestyle=":", linewidth=1.4)
            context.draw_line(ax, [], [], translate("If its values were exact"), color=GREY, ls=":")
    # Very low returns in the first episodes would flatten the rest of the curve.
    later = data.episode_return.values[:, data.episode.values > 0.05 * data.episode.values[-1]]
    low, high = np.nanmin([later.min(), *exact_returns]), np.nanmax([later.max(), optimum])
    if ax.get_ylim()[0] < low - (high - low) < low:
        ax.set_ylim(low - 0.4 * (high - low), high + 0.1 * (high - low))


def draw_error(context: PlotContext) -> None:
    errors, ax = context.data.error, context.ax
    compare(context, errors, context.translate("RMS error of the values"), interval="error")
    if errors.min() > 1e-6 * errors.max() and errors.max() > 30 * errors.min():
        ax.set_yscale("log")
        if errors.max() < 1000 * errors.min():
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    else:
        ax.set_ylim(bottom=0)


def check_exact_values(data: xr.Dataset) -> None:
    if data.exact_value.isnull().all():
        raise InputError("this problem's exact values are not known; draw 'returns'", "figure")


def draw_value_curves(context: PlotContext) -> None:
    """Draw up to `MAX_CURVES` states, evenly spaced by the rank of their value."""
    data, ax, translate = context.data, context.ax, context.translate
    states = np.flatnonzero(data.reachable.values)
    order = np.argsort(data.exact_value.fillna(data.value[-1]).values[states], kind="stable")
    states = states[order[get_spaced_indices(len(states), MAX_CURVES)]]
    episodes, legend = data.value_episode, {}
    marker = "o" * (len(episodes) == 1)
    for index, colour in zip(states[::-1], COLOURS, strict=False):
        state = data.isel(state=index)
        label = truncate_label(state.state.item(), 24)
        (legend[label],) = ax.plot(episodes, state.value, color=colour, marker=marker)
        low, high = state.value - state.value_std, state.value + state.value_std
        context.draw_band(ax, episodes, low, high, translate("Mean ± σ of runs"), colour)
        if np.isfinite(exact := float(state.exact_value)):
            ax.axhline(exact, color=colour, linestyle="--", linewidth=1)
            context.draw_line(ax, [], [], translate("Exact value"), color=GREY, ls="--", lw=1)
    # Panels may show different states, so each has its own legend.
    ax.legend(
        legend.values(),
        legend,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        fontsize=8,
        handlelength=1,
    )
    format_step_axis(ax, episodes, translate("Episode"), log=True)
    ax.set_ylabel(translate("Value"))
